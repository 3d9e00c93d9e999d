//! How to connect to a server.

use std::process::Command;
use std::time::Duration;

use mcp_host::config::{ToolFilter, Transport};

/// The secret of `cargo mcp login --client-id`, which no child process may inherit.
const CLIENT_SECRET_VARIABLE: &str = "MCP_CLIENT_SECRET";

pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    /// From the server's configuration entry, if it has one.
    pub(crate) tool_filter: ToolFilter,
    pub(crate) timeout: Option<Duration>,
}

pub(crate) enum Endpoint {
    Url {
        url: String,
        headers: Vec<(String, String)>,
    },
    /// Builds the command for each connection.
    Stdio(Box<dyn Fn() -> Command + Send + Sync>),
}

impl Server {
    /// A stdio server from the command line, which inherits the environment.
    pub(crate) fn from_command(
        program: impl Into<std::ffi::OsString>,
        arguments: &[String],
    ) -> Self {
        let (program, arguments) = (program.into(), arguments.to_vec());
        Endpoint::Stdio(Box::new(move || inheriting_command(&program, &arguments))).into()
    }
}

impl From<Endpoint> for Server {
    fn from(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            tool_filter: ToolFilter::default(),
            timeout: None,
        }
    }
}

impl Endpoint {
    /// `None` for a transport that this program does not support.
    pub(super) fn from_transport(transport: Transport) -> Option<Self> {
        match transport {
            Transport::Http { url, headers, .. } => Some(Self::Url { url, headers }),
            Transport::Stdio { .. } => Some(Self::Stdio(Box::new(move || {
                transport
                    .to_command()
                    .expect("a stdio transport has a command")
            }))),
            _ => None,
        }
    }
}

/// A command that inherits every variable except [`CLIENT_SECRET_VARIABLE`].
pub(crate) fn inheriting_command(
    program: impl AsRef<std::ffi::OsStr>,
    arguments: &[String],
) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).env_remove(CLIENT_SECRET_VARIABLE);
    command
}
