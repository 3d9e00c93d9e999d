//! Our client against the official servers.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::support::process::{Service, binary, succeed};
use crate::support::runtime::{Node, Python};

const SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";

pub(super) fn everything() -> Result<()> {
    let (node, client) = (Node::set_up()?, InteropClient::new("everything")?);
    let server = |transport| {
        let mut command = node.tool("mcp-server-everything");
        command.arg(transport);
        command
    };
    client.run_over_stdio(None, SESSIONS, &server("stdio"))?;
    for (name, transport, path) in [
        ("Streamable HTTP", "streamableHttp", "/mcp"),
        ("HTTP+SSE", "sse", "/sse"),
    ] {
        let server = Service::start(
            server(transport)
                .env("NODE_OPTIONS", "--import=./typescript/loopback.ts")
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        )?;
        client.run(None, SESSIONS, name, [server.url(path)])?;
    }
    Ok(())
}

pub(super) fn python() -> Result<()> {
    let (python, client) = (Python::set_up("current")?, InteropClient::new("python")?);
    let script = || python.script("python/current/server.py");
    let server = Service::start(&mut script())?;
    for (pinned, expected) in [(None, STATELESS), (Some(SESSIONS), SESSIONS)] {
        client.run(pinned, expected, "Streamable HTTP", [server.url("/mcp")])?;
        client.run_over_stdio(pinned, expected, &script())?;
    }
    Ok(())
}

/// `interop-client`, with the expectations for one server.
struct InteropClient {
    program: PathBuf,
    server: &'static str,
}

impl InteropClient {
    fn new(server: &'static str) -> Result<Self> {
        Ok(Self {
            program: binary("interop-client")?,
            server,
        })
    }

    fn run_over_stdio(&self, pinned: Option<&str>, expected: &str, server: &Command) -> Result<()> {
        let tokens = std::iter::once(server.get_program()).chain(server.get_args());
        self.run(pinned, expected, "stdio", tokens)
    }

    fn run(
        &self,
        pinned: Option<&str>,
        expected: &str,
        transport: &str,
        target: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<()> {
        let mut client = Command::new(&self.program);
        client.args([self.server, pinned.unwrap_or("auto"), expected]);
        succeed(client.args(target).env_remove("PORT"))?;
        println!("  ok    {expected}, {transport}");
        Ok(())
    }
}
