//! One HTTP server under wrk: its request, the check of its reply, and a round of load.

use std::fs;
use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::process::{self, Core, Process};
use super::request::{self, Connection};
use super::rounds::RoundResult;
use super::rows::{Implementation, Job};
use crate::support::workspace;

/// Starts the server of `implementation` for `job`. `backend` is the URL of a Redis server, or of the
/// server behind a proxy.
pub(super) fn server(
    implementation: Implementation,
    job: Job,
    backend: Option<&str>,
) -> Result<(Process, SocketAddr)> {
    let tools = match job {
        Job::Call { tools } | Job::List { tools } => tools.to_string(),
        _ => "4".to_owned(),
    };
    let start = |arguments: [&str; 2]| Process::server(implementation, Core::Measured, &arguments);
    match (implementation, job, backend) {
        (_, Job::ProxiedCall, Some(url)) => start(["proxy", url]),
        (Implementation::Baseline, ..) => start(["serve", &save_list(&tools)?]),
        (Implementation::Sdk, _, Some(url)) => start(["redis", url]),
        (Implementation::Sdk, Job::MountedCall, _) => start(["router", &tools]),
        (Implementation::Sdk, Job::ProtectedCall, _) => start(["protected", ""]),
        (Implementation::Sdk, Job::LayeredCall, _) => start(["layered", ""]),
        (Implementation::Sdk, Job::FanOut { .. }, _) => start(["events", ""]),
        (
            Implementation::Sdk,
            Job::ConstrainedCall
            | Job::RowsIn { .. }
            | Job::RowsOut { .. }
            | Job::PacedStream { .. },
            _,
        ) => start(["shapes", ""]),
        _ => start(["serve", &tools]),
    }
}

/// Saves this SDK's list of `tools` tools for the baseline to send, and returns the file's path.
fn save_list(tools: &str) -> Result<String> {
    #[derive(serde::Deserialize)]
    struct Reply {
        result: Box<RawValue>,
    }
    let (_server, address) = Process::server(Implementation::Sdk, Core::Load, &["serve", tools])?;
    let reply =
        Connection::open(address)?.exchange(&request::stateless("tools/list", json!({})))?;
    let path = process::get_output_directory().join("list.json");
    fs::write(&path, serde_json::from_str::<Reply>(&reply)?.result.get())?;
    Ok(path.display().to_string())
}

/// Starts a Redis server on the core of the load, and returns its URL.
pub(super) fn redis() -> Result<(Process, String)> {
    let port = TcpListener::bind("127.0.0.1:0")?
        .local_addr()?
        .port()
        .to_string();
    let mut command = Core::Load.command("redis-server")?;
    command.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]);
    let mut redis = Process::start(command.current_dir(process::get_output_directory()))?;
    while !redis
        .read_line()
        .context("is redis-server installed?")?
        .contains("Ready to accept")
    {}
    Ok((redis, format!("redis://127.0.0.1:{port}")))
}

/// Lines of prose, with the quotes and the odd non-ASCII letter that real text has.
fn generate_prose(bytes: usize) -> String {
    let paragraph = "The quick brown fox jumps over the lazy dog, and the dog does not mind at all.\n\
        Pack my box with five dozen liquor jugs before the last train leaves the café.\n\
        A wizard said \"judge my vow\", and the sphinx of black quartz gave no answer.\n";
    let paragraphs = paragraph.repeat(bytes / paragraph.len());
    paragraphs + &".".repeat(bytes % paragraph.len())
}

/// Source code, with something to escape every few bytes. Its lines come in no order that a
/// processor could learn.
fn generate_code(bytes: usize) -> String {
    let lines = [
        "if (a[\"id\"] == \"x\") {\n",
        "\tlog(\"%s\\n\", b);\n",
        "\tf(\"a\", \"bc\");\n",
        "} else {\n",
        "\treturn \"\";\n",
        "}\n",
        "\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let lines = std::iter::repeat_with(|| lines[random.usize(..lines.len())]);
    lines.flat_map(str::chars).take(bytes).collect()
}

/// As `checks/bench/workload` makes them.
fn rows(count: u64) -> Value {
    let row = |id: u64| {
        let status = ["open", "blocked", "closed"][(id % 3) as usize];
        json!({
            "id": id,
            "title": "The export stops at the second page",
            "priority": id % 5 + 1,
            "status": status,
            "owner": id.is_multiple_of(2).then_some("platform"),
            "archived": id.is_multiple_of(7),
        })
    };
    json!({"rows": Vec::from_iter((0..count).map(row))})
}

pub(super) struct Load {
    address: SocketAddr,
    job: Job,
    implementation: Implementation,
}

impl Load {
    pub(super) fn new(address: SocketAddr, job: Job, implementation: Implementation) -> Self {
        Self {
            address,
            job,
            implementation,
        }
    }

    fn is_in_session(&self) -> bool {
        matches!(self.job, Job::SessionCall | Job::RedisSessionCall)
    }

    fn request(&self, connection: &mut Connection) -> Result<String> {
        let call = |params| request::stateless("tools/call", params);
        Ok(match self.job {
            _ if self.is_in_session() => {
                let session = match self.implementation {
                    Implementation::Baseline => "0".repeat(32),
                    _ => connection.initialize()?,
                };
                request::in_session(&session, &request::message("tools/call", &request::add()))
            }
            Job::List { .. } => request::stateless("tools/list", json!({})),
            Job::Echo { bytes } => {
                call(json!({"name": "echo", "arguments": {"text": generate_prose(bytes)}}))
            }
            Job::Stream { items } => call(
                json!({"name": "count", "arguments": {"to": items}, "_meta": {"rs.mcp-sdk/stream": {}}}),
            ),
            Job::PacedStream { items } => call(
                json!({"name": "pace", "arguments": {"to": items}, "_meta": {"rs.mcp-sdk/stream": {}}}),
            ),
            Job::EchoCode { bytes } => {
                call(json!({"name": "echo", "arguments": {"text": generate_code(bytes)}}))
            }
            Job::ConstrainedCall => {
                let arguments = json!({"key": "SDK-1042", "limit": 40, "status": "blocked", "labels": ["bug", "export"]});
                call(json!({"name": "find", "arguments": arguments}))
            }
            Job::RowsIn { rows: count } => call(json!({"name": "save", "arguments": rows(count)})),
            Job::RowsOut { rows } => call(json!({"name": "load", "arguments": {"to": rows}})),
            Job::ProtectedCall => {
                let token = workspace::read(&workspace::root().join("checks/bench/sdk/token.txt"))?;
                call(request::add()).replacen(
                    "\r\n",
                    &format!("\r\nAuthorization: Bearer {}\r\n", token.trim()),
                    1,
                )
            }
            _ => call(request::add()),
        })
    }

    /// A request, in a new session if it needs one, and its reply, which has been checked.
    pub(super) fn probe(&self) -> Result<(String, String)> {
        let mut connection = Connection::open(self.address)?;
        let request = self.request(&mut connection)?;
        let reply = connection.exchange(&request)?;
        check(self.job, &reply)?;
        Ok((request, reply))
    }

    /// Runs wrk for a second.
    pub(super) fn run(&self, (request, reply): &(String, String)) -> Result<RoundResult> {
        let files =
            ["request.txt", "reply.txt"].map(|name| process::get_output_directory().join(name));
        fs::write(&files[0], request)?;
        fs::write(
            &files[1],
            if self.is_in_session() {
                get_result_text(reply)?
            } else {
                reply
            },
        )?;
        // The calls in flight at the end cost CPU and are not counted, so long ones are kept few.
        let connections = match self.job {
            Job::Echo { bytes } if bytes >= 1 << 20 => "2",
            Job::RowsIn { rows } if rows > 1000 => "2",
            Job::Echo { .. }
            | Job::EchoCode { .. }
            | Job::Stream { .. }
            | Job::PacedStream { .. }
            | Job::RowsIn { .. }
            | Job::RowsOut { .. } => "8",
            _ => "32",
        };
        let mut wrk = Core::Load.command("wrk")?;
        wrk.args([
            "--threads",
            "1",
            "--connections",
            connections,
            "--duration",
            "1s",
        ]);
        wrk.arg("--script")
            .arg(workspace::root().join("checks/bench/load.lua"));
        wrk.arg(format!("http://{}/mcp", self.address))
            .arg("--")
            .args(files);
        let stdout = process::output(wrk.args(self.is_in_session().then_some("numbered")))?;
        Ok(serde_json::from_str(
            stdout.lines().last().unwrap_or_default(),
        )?)
    }
}

/// The part of a reply that stays the same from one id to the next.
fn get_result_text(reply: &str) -> Result<&str> {
    let message = request::messages(reply).last();
    let result = message.and_then(|message| message.get(message.find(r#""result":"#)?..));
    result.context("the reply has no result")
}

/// Checks that `reply` is the correct response for `job`.
pub(super) fn check(job: Job, reply: &str) -> Result<()> {
    let messages = request::messages(reply).map(serde_json::from_str);
    let messages: Vec<Value> = messages.collect::<Result<_, _>>()?;
    let last = messages.last().context("the reply is empty")?;
    let (result, text) = (&last["result"], &last["result"]["content"][0]["text"]);
    let is_correct = match job {
        Job::List { tools } => result["tools"].as_array().map(Vec::len) == Some(tools),
        Job::Echo { bytes } => *text == generate_prose(bytes),
        Job::EchoCode { bytes } => *text == generate_code(bytes),
        Job::RowsIn { rows } => result["structuredContent"] == rows,
        Job::RowsOut { rows: count } => result["structuredContent"] == rows(count),
        Job::Stream { items } | Job::PacedStream { items } => {
            let sent = messages
                .iter()
                .filter_map(|message| message["params"]["item"].as_u64());
            sent.eq(0..items) && result["_meta"]["rs.mcp-sdk/count"] == items
        }
        _ => text == "42",
    };
    ensure!(
        is_correct && last["id"] == request::ID && result["isError"] != true,
        "an incorrect response: {reply:.300}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_correct_response_passes_as_json_or_as_an_event() {
        let right = r#"{"id":1000000000,"result":{"content":[{"text":"42"}]}}"#;
        let passes = |reply: &str| check(Job::SessionCall, reply).is_ok();
        assert!(passes(right) && passes(&format!("data: \n\ndata: {right}\nid: 0/1\n\n")));
        assert!(!passes(&right.replace("42", "41")));
        assert!(!passes(&right.replace("]}", r#"],"isError":true}"#)));
        assert!(!passes(r#"{"id":1000000000,"error":{"code":-32602}}"#) && !passes(""));
    }
}
