//! The server on a pair of byte streams, and on the standard streams of a real process.

use std::time::Duration;

use mcp_sdk::server::Limits;
use mcp_sdk::{Server, Stream, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::io::{AsyncWriteExt, duplex};

use crate::support::http_peer::{Post, message, server};

#[mcp_tool]
async fn sleep_for(seconds: u64) -> u64 {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    seconds
}

#[mcp_tool]
fn endless() -> impl Stream<Item = u8> {
    futures::stream::repeat(0)
}

fn line(post: Post, id: i64) -> String {
    format!("{}\n", post.set(&["id"], json!(id)).json())
}

/// All that the server writes for `input`.
async fn output(server: Server, input: impl AsRef<[u8]>) -> Vec<Value> {
    let mut output = Vec::new();
    server.serve_io(input.as_ref(), &mut output).await.unwrap();
    let output = String::from_utf8(output).unwrap();
    assert!(!output.contains(['\r', '\u{2028}']));
    output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The id and the error code of each response, by id.
fn outcomes(messages: &[Value]) -> Vec<(Option<i64>, Option<i64>)> {
    let outcome = |message: &Value| (message["id"].as_i64(), message["error"]["code"].as_i64());
    let mut outcomes: Vec<_> = messages.iter().map(outcome).collect();
    outcomes.sort();
    outcomes
}

#[tokio::test]
async fn a_bom_blank_lines_crlf_and_a_missing_last_newline_are_read() {
    let odd = line(Post::call("echo", json!({"text": "\r\u{2028}"})), 2).replace('\n', "\r\n");
    let input = format!(
        "\u{feff}{}\n \r\n{odd}{}",
        line(Post::hello(), 1),
        line(Post::hello(), 3).trim()
    );
    assert_eq!(
        outcomes(&output(server(), input).await),
        [1, 2, 3].map(|id| (Some(id), None))
    );
}

#[tokio::test]
async fn a_bad_line_gets_its_error_and_a_bad_notification_gets_nothing() {
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/other", "params": {"name": 7}});
    let lines = format!(
        "{{\n{notice}\n{}{}",
        line(Post::hello().unset(&["params", "_meta"]), 1),
        line(Post::hello(), 2)
    );
    assert_eq!(
        outcomes(&output(server(), [b"\xff\n", lines.as_bytes()].concat()).await),
        [
            (None, Some(-32700)),
            (None, Some(-32700)),
            (Some(1), Some(-32602)),
            (Some(2), None)
        ]
    );
}

#[tokio::test]
async fn one_connection_serves_a_session_its_batches_and_stateless_calls() {
    let input = [
        line(Post::initialize("2025-03-26"), 1),
        line(Post::hello().in_session(""), 2),
        line(Post::hello(), 3),
        line(Post::initialize("2025-03-26"), 4),
        json!([message("ping", json!({}))]).to_string(),
    ];
    let (batches, singles): (Vec<_>, Vec<_>) = output(server(), input.concat())
        .await
        .into_iter()
        .partition(Value::is_array);
    assert_eq!(
        batches,
        [json!([{"jsonrpc": "2.0", "id": 1, "result": {}}])]
    );
    assert_eq!(
        outcomes(&singles),
        [
            (Some(1), None),
            (Some(2), None),
            (Some(3), None),
            (Some(4), Some(-32600))
        ]
    );
}

#[tokio::test]
async fn an_overlong_line_is_rejected_with_its_id_at_any_position() {
    for length in [2000, 65_500, 200_000] {
        let params = format!(
            r#""method":"a","params":{{"id":8,"text":"{}","a":{{"b":1,"id":9}}}}"#,
            "x".repeat(length)
        );
        let padding = "x".repeat(256 - r#"{"a":"","id":1"#.len());
        for (long, id) in [
            (format!(r#"{{"jsonrpc":"2.0","id":12,{params}}}"#), Some(12)),
            (format!(r#"{{{params},"jsonrpc":"2.0","id":12}}"#), Some(12)),
            (
                format!("{{{params}, \"id\": 12, \"jsonrpc\": \"2.0\"}}\r"),
                Some(12),
            ),
            (format!(r#"{{"a":"{padding}","id":12,{params}}}"#), None),
            (format!("{{{params}}}"), None),
        ] {
            let server = server().limits(Limits::default().message_bytes(1000));
            let messages = output(server, format!("{long}\n{}", line(Post::hello(), 20))).await;
            assert_eq!(outcomes(&messages), [(id, Some(-32600)), (Some(20), None)]);
            assert!(messages[0].to_string().contains("`Limits::message_bytes`"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn calls_run_together_and_each_is_answered_after_the_input_ends() {
    let limits = Limits::default()
        .drain_time(Duration::from_secs(10))
        .concurrent_calls(3);
    let input = [90, 5, 1, 2].map(|seconds| {
        line(
            Post::call("sleep_for", json!({"seconds": seconds})),
            seconds,
        )
    });
    let messages = output(server().tool(SleepForTool).limits(limits), input.concat()).await;
    assert_eq!(
        Value::from_iter(messages.iter().map(|message| message["id"].clone())),
        json!([2, 1, 5, 90])
    );
    assert!(
        messages[0]
            .to_string()
            .contains("`Limits::concurrent_calls`")
    );
    assert!(messages[3].to_string().contains("`Limits::drain_time`"));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_is_an_error_and_one_that_leaves_is_not() {
    for leaves in [false, true] {
        let ((mut input, reader), (writer, output)) = (duplex(4096), duplex(4096));
        let call = line(Post::call("endless", json!({})).live(), 1);
        input.write_all(call.as_bytes()).await.unwrap();
        let _output = (!leaves).then_some(output);
        match server().tool(EndlessTool).serve_io(reader, writer).await {
            Ok(()) => assert!(leaves),
            Err(error) => assert!(!leaves && error.to_string().contains("`Limits::stall_time`")),
        }
    }
}

#[cfg(unix)]
mod process {
    use std::process::Stdio;

    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;

    const CHILD: &str = "MCP_TEST_STDIO_CHILD";

    #[mcp_tool(blocking)]
    fn print_and_read() -> String {
        println!("a whole line");
        print!("half a line");
        // `cat` would take the next message if it shared the server's input.
        let mut shell = std::process::Command::new("sh");
        assert!(
            shell
                .args(["-c", "echo from a child; cat"])
                .status()
                .unwrap()
                .success()
        );
        "quiet".to_owned()
    }

    #[mcp_tool]
    async fn terminate() -> String {
        let signal = format!("kill -TERM {}", std::process::id());
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-c", &signal]).status().unwrap().success());
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        "finished".to_owned()
    }

    /// The test runs itself again as the server, whose tool sends the signal to its own process.
    #[tokio::test]
    async fn a_signal_drains_a_server_on_stdio() {
        if std::env::var_os(CHILD).is_some() {
            let server = server().tool(TerminateTool).shutdown_on_signal();
            return server.serve_stdio().await.unwrap();
        }
        let mut child = tokio::process::Command::new(std::env::current_exe().unwrap())
            .args(["a_signal_drains_a_server_on_stdio", "--nocapture"])
            .env(CHILD, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        let call = line(Post::call("terminate", json!({})), 1);
        input.write_all(call.as_bytes()).await.unwrap();
        let ended = with_timeout(child.wait_with_output()).await.unwrap();
        let output = String::from_utf8(ended.stdout).unwrap();
        assert!(ended.status.success(), "{output}");
        assert!(output.contains(r#""text":"finished""#), "{output}");
    }

    /// The test runs itself again as the server.
    #[tokio::test]
    async fn what_a_tool_prints_or_reads_leaves_the_protocol_intact() {
        if std::env::var_os(CHILD).is_some() {
            // This leaves the first message in the buffer of `Stdin`.
            std::io::stdin().read_line(&mut String::new()).unwrap();
            println!("\nserving");
            server().tool(PrintAndReadTool).serve_stdio().await.unwrap();
            println!("served");
            return;
        }
        let mut child = tokio::process::Command::new(std::env::current_exe().unwrap())
            .args(["what_a_tool_prints_or_reads", "--nocapture"])
            .env(CHILD, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut next = async || with_timeout(lines.next_line()).await.unwrap().unwrap();
        for id in 1..=3 {
            let preamble = if id == 1 { "for the program\n" } else { "" };
            let call = preamble.to_owned() + &line(Post::call("print_and_read", json!({})), id);
            input.write_all(call.as_bytes()).await.unwrap();
            while id == 1 && next().await != "serving" {}
            let reply: Value = serde_json::from_str(&next().await).unwrap();
            assert_eq!(
                (&reply["id"], &reply["result"]["content"][0]["text"]),
                (&json!(id), &json!("quiet"))
            );
        }
        drop(input);
        assert_eq!(next().await, "served");
        let ended = with_timeout(child.wait_with_output()).await.unwrap();
        let errors = String::from_utf8(ended.stderr).unwrap();
        assert!(ended.status.success(), "{errors}");
        for printed in ["a whole line", "half a line", "from a child"] {
            assert_eq!(errors.matches(printed).count(), 3, "{errors}");
        }
    }
}
