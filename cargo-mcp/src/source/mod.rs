//! Where a command gets its tools from: a server, or a saved list.

pub(crate) mod host_config;
mod server;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use self::server::{Endpoint, Server, inheriting_command};
use crate::failure::{Failure, Outcome};
use crate::input_file::read;

/// The options of every command that takes a SOURCE.
#[derive(Default, clap::Args)]
pub(crate) struct Options {
    /// Send this header to a URL, as in -H 'Authorization: Bearer TOKEN'
    #[arg(
        short = 'H',
        long = "header",
        value_name = "NAME: VALUE",
        help_heading = "Connection"
    )]
    headers: Vec<String>,
    #[command(flatten)]
    pub(crate) config: host_config::ConfigOptions,
    /// Fail if the server sends nothing for this long [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = "Connection")]
    pub(crate) timeout: Option<Duration>,
    /// A stdio server to start, in place of SOURCE
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub(crate) enum Source {
    Server(Server),
    File(PathBuf),
}

impl Options {
    pub(crate) fn has_command(&self) -> bool {
        !self.command.is_empty()
    }

    pub(crate) fn headers(&self) -> Outcome<Vec<(String, String)>> {
        // What was typed may be a secret, so the message does not repeat it.
        let malformed =
            || Failure::usage("a header needs a colon, as in -H 'Authorization: Bearer TOKEN'");
        let pairs = self
            .headers
            .iter()
            .map(|header| header.split_once(':').ok_or_else(malformed));
        pairs
            .map(|pair| pair.map(|(name, value)| (name.to_owned(), value.to_owned())))
            .collect()
    }

    /// The source that `word` names, or else the command after `--`.
    pub(crate) fn source(&self, word: Option<&str>) -> Outcome<Source> {
        match (word, self.command.split_first()) {
            (Some(word), None) => self.resolve_source(word),
            (None, Some(_)) if !self.headers.is_empty() => Err(Failure::usage(
                "-H is for a URL; a stdio server has no headers",
            )),
            (None, Some((program, arguments))) => {
                Ok(Source::Server(Server::from_command(program, arguments)))
            }
            (Some(word), Some(_)) => Err(Failure::usage(format!(
                "both `{word}` and the command after -- are a SOURCE; pass one"
            ))),
            (None, None) => Err(match self.config.read()? {
                Some(config) => self.config.missing_name_error(&config),
                None => Failure::usage(
                    "there is no SOURCE; pass a URL, a saved list of tools, or -- and a stdio server's command",
                ),
            }),
        }
    }

    pub(crate) fn resolve_source(&self, word: &str) -> Outcome<Source> {
        let scheme = word
            .split_once("://")
            .map(|(scheme, _)| scheme.to_ascii_lowercase());
        let config = match scheme.as_deref() {
            Some("http" | "https") => {
                return Ok(Source::Server(Server::from(Endpoint::Url {
                    url: word.to_owned(),
                    headers: Vec::new(),
                })));
            }
            Some(scheme) => {
                return Err(Failure::usage(format!(
                    "a URL starts with http:// or https://, not {scheme}://"
                )));
            }
            None => self.config.read()?,
        };
        match config {
            Some(config) => match config.get(word) {
                Some(entry) => host_config::server(entry).map(Source::Server),
                // `diff` compares a saved list with a named server.
                None if word == "-" || Path::new(word).is_file() => Ok(Source::File(word.into())),
                None => Err(host_config::unknown_server_error(&config, word)),
            },
            None if word == "-" || Path::new(word).exists() => Ok(Source::File(word.into())),
            None => {
                let port = word
                    .split('/')
                    .next()
                    .and_then(|host| host.rsplit_once(':'));
                let hint = match port.is_some_and(|(_, port)| port.parse::<u16>().is_ok()) {
                    true => format!("for a server, write http://{word}"),
                    false => "a SOURCE is a URL, a saved list of tools, a name with --config FILE, or -- and a command".into(),
                };
                Err(Failure::usage(format!("there is no file `{word}`; {hint}")))
            }
        }
    }

    /// Splits `SOURCE NAME rest...`, or `NAME rest... -- COMMAND`, and checks that it is a server.
    pub(crate) fn split_target<'a>(
        &self,
        words: &'a [String],
        noun: &str,
    ) -> Outcome<(Server, &'a str, &'a [String])> {
        let (source, rest) = match words.split_first() {
            Some((source, rest)) if !self.has_command() => (Some(source.as_str()), rest),
            _ => (None, words),
        };
        let source = self.source(source)?;
        let Some((name, rest)) = rest.split_first() else {
            let position = if self.has_command() {
                "before the --"
            } else {
                "after SOURCE"
            };
            return Err(Failure::usage(format!(
                "there is no {noun}; pass it {position}"
            )));
        };
        match source {
            Source::Server(server) => Ok((server, name, rest)),
            Source::File(path) => Err(host_config::mistaken(&read(&path)?, &path).unwrap_or_else(
                || {
                    Failure::usage(format!(
                        "{} is a file; this needs a server: a URL, or -- and a command",
                        path.display()
                    ))
                },
            )),
        }
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .trim_end_matches('s')
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a positive number of seconds")
}
