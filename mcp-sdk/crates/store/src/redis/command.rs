//! A command or a script, and whether it can be resent.

use std::sync::LazyLock;

use redis::aio::ConnectionLike;
use redis::{Arg, Cmd, RedisResult, ToRedisArgs, Value};

pub(super) struct Script {
    source: &'static str,
    hash: LazyLock<String>,
}

macro_rules! script {
    ($file:literal) => {
        Script {
            source: include_str!($file),
            hash: LazyLock::new(|| redis::Script::new(include_str!($file)).get_hash().into()),
        }
    };
}

pub(super) static RECORD: Script = script!("record.lua");
pub(super) static INDEX: Script = script!("index.lua");
pub(super) static SURPLUS: Script = script!("surplus.lua");
pub(super) static COUNT: Script = script!("count.lua");
pub(super) static APPEND: Script = script!("append.lua");

impl Script {
    pub(super) fn with_keys(&self, keys: &[String]) -> Command {
        Command {
            source: Some(self.source),
            ..Command::new("EVALSHA")
                .arg(&*self.hash)
                .arg(keys.len())
                .arg(keys)
        }
    }
}

pub(super) struct Command {
    arguments: Cmd,
    source: Option<&'static str>,
}

impl Command {
    pub(super) fn new(name: &str) -> Self {
        Self {
            arguments: redis::cmd(name),
            source: None,
        }
    }

    pub(super) fn arg(mut self, arg: impl ToRedisArgs) -> Self {
        self.arguments.arg(arg);
        self
    }

    pub(super) fn is_idempotent(&self) -> bool {
        is_idempotent(&self.arguments)
    }

    /// Sends the source to a node that has not cached a script. The `redis` crate would load it on
    /// every node of a cluster, which fails while any node is down.
    pub(super) async fn run(&self, connection: &mut impl ConnectionLike) -> RedisResult<Value> {
        match (self.arguments.query_async(connection).await, self.source) {
            (Err(error), Some(source)) if error.code() == Some("NOSCRIPT") => {
                let mut eval = redis::cmd("EVAL");
                eval.arg(source);
                for argument in iterate_arguments(&self.arguments).skip(2) {
                    eval.arg(argument);
                }
                eval.query_async(connection).await
            }
            (reply, _) => reply,
        }
    }
}

fn iterate_arguments(command: &Cmd) -> impl Iterator<Item = &[u8]> {
    command.args_iter().filter_map(|arg| match arg {
        Arg::Simple(argument) => Some(argument),
        _ => None,
    })
}

/// Whether a command can be resent after its connection broke with no reply. A message would arrive
/// twice. A conditional write that had succeeded would report a conflict, and its caller would
/// apply the change again.
pub(super) fn is_idempotent(command: &Cmd) -> bool {
    let mut arguments = iterate_arguments(command);
    match arguments.next() {
        Some(b"PUBLISH" | b"SPUBLISH") => false,
        Some(b"EVAL" | b"EVALSHA") => {
            let keys = if arguments.nth(1) == Some(b"2") { 2 } else { 1 };
            !matches!(arguments.nth(keys), Some(b"replace" | b"create"))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn publications_and_conditional_writes_are_not_idempotent() {
        for keys in [&["a".to_owned()][..], &["a".to_owned(), "b".to_owned()]] {
            assert!(
                !RECORD
                    .with_keys(keys)
                    .arg("replace")
                    .arg("k")
                    .is_idempotent()
            );
            assert!(
                RECORD
                    .with_keys(keys)
                    .arg("put")
                    .arg("replace")
                    .is_idempotent()
            );
        }
        assert!(!Command::new("SPUBLISH").is_idempotent());
        assert!(Command::new("GET").is_idempotent());
    }
}
