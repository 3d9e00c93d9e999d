//! A server with the default limits, in a process whose memory the kernel caps.

use std::net::SocketAddr;
use std::process::Stdio;

use mcp_sdk::{Server, Stream, mcp_tool};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::http_peer::{Post, connect_and_write, listen, server};
use crate::measurements::{MIB, cpu_ticks, run_exclusively};

const CHILD: &str = "MCP_TEST_CAPPED_CHILD";
const CAP: usize = 192 * MIB;
/// Under `Limits::message_bytes`, and over the cap once it is a tree of values.
const BULK: usize = 4 * MIB;

#[mcp_tool]
fn flood() -> impl Stream<Item = String> {
    futures::stream::repeat("x".repeat(10_000))
}

fn tools() -> Server {
    server().tool(FloodTool)
}

async fn serve() {
    assert!(
        Vec::<u8>::new().try_reserve_exact(CAP).is_err(),
        "there is no cap"
    );
    println!("\nlistening on {}", listen(tools()).await);
    tools().serve_stdio().await.unwrap();
}

/// Sends `piece` after `head` until the server has answered, or twice the cap has gone.
async fn send_until_response(address: SocketAddr, head: String, piece: &[u8]) -> String {
    let (mut reader, mut writer) = connect_and_write(address, head.as_bytes())
        .await
        .into_split();
    let send = async {
        for _ in 0..2 * CAP / piece.len() {
            if writer.write_all(piece).await.is_err() {
                break;
            }
        }
        std::future::pending().await
    };
    let mut reply = Vec::new();
    tokio::select! {
        _ = reader.read_to_end(&mut reply) => {}
        () = send => {}
    }
    String::from_utf8(reply).unwrap()
}

/// The test runs itself again as the server.
#[test]
#[ignore = "a resource check"]
fn input_past_each_limit_is_rejected_quickly_under_a_memory_cap() {
    if std::env::var_os(CHILD).is_some() {
        return run_exclusively(serve());
    }
    run_exclusively(async {
        let mut child = Command::new("sh")
            .args([
                "-c",
                &format!(r#"ulimit -v {} && exec "$0" "$@""#, CAP / 1024),
            ])
            .arg(std::env::current_exe().unwrap())
            .args(["under_a_memory_cap", "--ignored", "--nocapture"])
            // glibc would reserve 64 MiB of addresses for each thread.
            .envs([(CHILD, "1"), ("MALLOC_ARENA_MAX", "1")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (process, mut input) = (child.id().unwrap(), child.stdin.take().unwrap());
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut line = async || {
            lines
                .next_line()
                .await
                .unwrap()
                .expect("the server has died")
        };
        let address: SocketAddr = loop {
            if let Some(address) = line().await.strip_prefix("listening on ") {
                break address.parse().unwrap();
            }
        };
        let mut ticks = cpu_ticks(process);
        let mut check = async |name: &str, expected_text: &str, reply: String| {
            assert!(reply.contains(expected_text), "{name}: {reply:.500}");
            let spent = cpu_ticks(process) - std::mem::replace(&mut ticks, cpu_ticks(process));
            println!("{name}: refused in {} ms of CPU", spent * 10);
            assert!(spent < 1000, "{name}");
            assert!(Post::hello().send_to(address).await.contains("hello"));
        };

        let (hello, spaces) = (Post::hello(), " ".repeat(MIB));
        let reply = send_until_response(
            address,
            hello.head("content-length: 1000000000000"),
            spaces.as_bytes(),
        )
        .await;
        check("a declared length", "`Limits::message_bytes`", reply).await;
        let chunk = format!("{MIB:x}\r\n{spaces}\r\n");
        let reply = send_until_response(
            address,
            hello.head("transfer-encoding: chunked"),
            chunk.as_bytes(),
        )
        .await;
        check("an endless body", "`Limits::message_bytes`", reply).await;
        let reply = send_until_response(
            address,
            "POST /mcp HTTP/1.1\r\na: a".to_owned(),
            spaces.as_bytes(),
        )
        .await;
        check("an endless header", "HTTP/1.1 431", reply).await;

        let objects = format!("[{}0]", r#"{"a":0},"#.repeat(BULK / 8));
        let initialize = |path| {
            let post = Post::initialize("2025-11-25").set(path, json!("here"));
            let text = post.json().to_string().replace("\"here\"", &objects);
            post.body(text)
        };
        for (name, expected_text, post) in [
            (
                "nesting",
                "`Limits::nesting`",
                hello.clone().body("[".repeat(30 * MIB)),
            ),
            (
                "a batch",
                "`Limits::batch_length`",
                hello.clone().body(objects.clone()),
            ),
            (
                "capabilities",
                "`Limits::session_bytes`",
                initialize(&["params", "capabilities", "roots"]),
            ),
            (
                "an endless stream",
                "`Limits::aggregated_bytes`",
                Post::call("flood", json!({})),
            ),
        ] {
            check(name, expected_text, post.send_to(address).await).await;
        }

        for _ in 0..CAP / MIB + 1 {
            input.write_all(spaces.as_bytes()).await.unwrap();
        }
        input
            .write_all(&[b"\n", &hello.body[..], b"\n"].concat())
            .await
            .unwrap();
        check("a line on stdio", "`Limits::message_bytes`", line().await).await;
        assert!(line().await.contains("hello"));
        drop(input);
        assert!(child.wait().await.unwrap().success());
    });
}
