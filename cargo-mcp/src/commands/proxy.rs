//! `cargo mcp proxy`

use std::num::NonZeroUsize;

use mcp_host::config::{Config, Entry};

use crate::connect;
use crate::failure::{Failure, Outcome};
use crate::input_file::read;
use crate::serve::Serving;
use crate::source::{Options, Source, host_config};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  cargo mcp proxy --listen 127.0.0.1:8080 -- npx -y @modelcontextprotocol/server-everything
  cargo mcp proxy https://example.com/mcp -H 'X-Api-Key: KEY'
  cargo mcp proxy --config .mcp.json --listen 8080";

/// Serve a server on another transport, or a configuration's servers as one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Proxy {
    /// A URL, or a name with --config [default with --config: all its servers]
    source: Option<String>,
    /// Give all anonymous 2026-07-28 callers one session at an older server [default on loopback]
    #[arg(long)]
    share_session: bool,
    /// Give each anonymous 2026-07-28 call a new session at an older server
    #[arg(long, conflicts_with = "share_session")]
    isolate_calls: bool,
    /// The maximum number of connections to each server [default: 64 to a stdio server, 10000 to a URL]
    #[arg(long, value_name = "COUNT")]
    max_connections: Option<NonZeroUsize>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    serving: Serving,
}

impl Proxy {
    pub(super) async fn run(self) -> Outcome {
        if self.serving.has_remote_callers()? && !self.share_session && !self.isolate_calls {
            return Err(Failure::usage(
                "anonymous callers from other machines cannot be distinguished; pass --share-session \
                 if they are all one user, or --isolate-calls to keep no server state between their calls",
            ));
        }
        let config = match self.options.has_command() {
            true => None,
            false => self.options.config.read()?,
        };
        let named_entry =
            (self.source.as_ref().zip(config.as_ref())).and_then(|(name, config)| config.get(name));
        let mut proxy = match (&self.source, &config, named_entry) {
            (None, Some(config), _) => self.build_many(config).await?,
            (.., Some(entry)) => {
                mcp_host::Proxy::new(entry.name(), self.build_source(entry).await?)
            }
            (argument, ..) => match self.options.source(argument.as_deref())? {
                Source::Server(server) => {
                    mcp_host::Proxy::new("upstream", connect::source(server, &self.options).await?)
                }
                Source::File(path) => return Err(describe_file_argument(&path)?),
            },
        };
        if !self.isolate_calls {
            proxy = proxy.share_session();
        }
        if let Some(limit) = self.max_connections {
            proxy = proxy.max_connections(limit.get());
        }
        self.serving.serve(proxy).await
    }

    /// An invalid entry is reported and omitted, so that the others stay usable.
    async fn build_many(&self, config: &Config) -> Outcome<mcp_host::Proxy> {
        if !self.options.headers()?.is_empty() {
            return Err(Failure::usage(
                "-H would go to every server; name one, or put the header in the configuration",
            ));
        }
        let mut servers = Vec::new();
        for entry in config.entries().filter(|entry| entry.is_enabled()) {
            match self.build_source(entry).await {
                Ok(source) => servers.push((entry.name(), source)),
                Err(Failure::Usage(reason)) => {
                    terminal::warning(&format!("a server is omitted: {reason}"))
                }
                Err(failure) => return Err(failure),
            }
        }
        match servers.is_empty() {
            true => Err(Failure::usage(
                "the configuration has no server that can be used",
            )),
            false => Ok(mcp_host::Proxy::many(servers)),
        }
    }

    async fn build_source(&self, entry: &Entry) -> Outcome<mcp_host::Source> {
        let source = connect::source(host_config::server(entry)?, &self.options).await?;
        let source = source.tools(entry.tools().clone());
        Ok(
            match entry.timeout().filter(|_| self.options.timeout.is_none()) {
                Some(timeout) => source.client(move |builder| builder.timeout(timeout)),
                None => source,
            },
        )
    }
}

fn describe_file_argument(path: &std::path::Path) -> Outcome<Failure> {
    let name = path.display();
    Ok(Failure::usage(
        match host_config::mistaken(&read(path)?, path) {
            Some(_) => format!(
                "{name} is a host's configuration; to serve all its servers, write --config {name}"
            ),
            None => format!("{name} is a file; this needs a server: a URL, or -- and a command"),
        },
    ))
}
