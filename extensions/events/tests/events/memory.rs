//! A server's memory while its subscribers lag or stall.

use mcp_sdk::Server;
use mcp_sdk::client::RawEvents;
use mcp_sdk::server::Limits;
use serde_json::{Value, json};
use test_support::wait_until;

use crate::test_server::*;
use crate::webhooks::RecordingEndpoint;

const MIB: usize = 1 << 20;

/// A push stream that is read only on demand, of tickets whose titles start with consecutive numbers.
struct NumberedStream {
    messages: RawEvents,
    next_number: usize,
    has_gap: bool,
}

impl NumberedStream {
    async fn open(client: &mcp_sdk::Client, cursor: &Value, next_number: usize) -> Self {
        let params = json!({"name": "ticket.opened", "cursor": cursor});
        let mut messages = send_raw(client, "events/stream", &params);
        let (method, active) = read_message(&mut messages).await.unwrap();
        assert_eq!(method, "active");
        Self {
            messages,
            next_number,
            has_gap: active["truncated"] == true,
        }
    }

    /// Reads the tickets below `end`. Asserts their order, and that a gap precedes each omission.
    async fn read_until(&mut self, end: usize) -> usize {
        let mut event_count = 0;
        while self.next_number < end {
            let (method, params) = read_message(&mut self.messages).await.unwrap();
            self.has_gap |= params["truncated"] == true;
            if method == "event" {
                let number: usize = params["data"]["title"].as_str().unwrap()[..4]
                    .parse()
                    .unwrap();
                let expected = self.next_number;
                assert!(
                    number == expected || (self.has_gap && number > expected),
                    "{number}, not {expected}"
                );
                (self.next_number, self.has_gap) = (number + 1, false);
                event_count += 1;
            }
        }
        event_count
    }
}

fn create_title(number: usize, padding_bytes: usize) -> String {
    format!("{number:04}{}", "x".repeat(padding_bytes))
}

#[tokio::test]
async fn a_seeded_load_with_stalled_subscribers_stays_within_the_budget() {
    const BUDGET: usize = 64 * MIB;
    let server = Server::new("desk", "1").limits(Limits::default().memory_bytes(BUDGET));
    let events = create_events()
        .history_bytes(MIB)
        .webhooks(create_webhooks().retry_delays([std::time::Duration::from_secs(600)]));
    let test_server = TestServer::serve(server, events, "127.0.0.1:0").await;
    let (ada, bob) = (
        test_server.connect_as("ada").await,
        test_server.connect_as("bob").await,
    );
    let budget = test_server.server.memory_budget().unwrap();
    let failing_recorder = RecordingEndpoint::start(|body| {
        if body["type"] == "verification" {
            200
        } else {
            503
        }
    })
    .await;
    failing_recorder.subscribe(&ada, json!({})).await.unwrap();
    let first_cursor = call_method(&ada, "events/poll", json!({"name": "ticket.opened"}))
        .await
        .unwrap()["cursor"]
        .take();
    let mut live_stream = NumberedStream::open(&bob, &Value::Null, 0).await;

    let (mut random, mut streams, mut emitted_count) =
        (fastrand::Rng::with_seed(25), Vec::new(), 0);
    for _ in 0..200 {
        match random.u8(..20) {
            0 => streams.push(NumberedStream::open(&ada, &first_cursor, 0).await),
            1 => streams.push(NumberedStream::open(&ada, &Value::Null, emitted_count).await),
            2 if !streams.is_empty() => drop(streams.swap_remove(random.usize(..streams.len()))),
            3 if !streams.is_empty() => {
                let index = random.usize(..streams.len());
                streams[index].read_until(emitted_count).await;
            }
            4 => {
                _ = call_method(
                    &ada,
                    "events/poll",
                    json!({"name": "ticket.opened", "cursor": first_cursor}),
                )
                .await
                .unwrap()
            }
            _ => {
                let padding_bytes = [10, 10, 5000, 100_000][random.usize(..4)];
                test_server
                    .emit_ticket(&create_title(emitted_count, padding_bytes))
                    .await;
                emitted_count += 1;
                assert_eq!(live_stream.read_until(emitted_count).await, 1);
            }
        }
        assert!(budget.used_bytes() <= BUDGET);
    }
    for mut stream in streams {
        stream.read_until(emitted_count).await;
    }
    // Only the history and the subscription's records remain.
    wait_until(async || budget.used_bytes() < MIB + MIB / 8).await;
}

/// The test runs itself again as the server, with the default limits.
#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "a resource check"]
async fn lagging_subscribers_stay_under_a_memory_cap() {
    use std::process::Stdio;

    use tokio::io::{AsyncBufReadExt, BufReader};

    const CHILD_VARIABLE: &str = "MCP_TEST_CAPPED_CHILD";
    const CAP: usize = 512 * MIB;
    const EVENT_COUNT: usize = 70;

    if std::env::var_os(CHILD_VARIABLE).is_some() {
        assert!(
            Vec::<u8>::new().try_reserve_exact(CAP).is_err(),
            "there is no cap"
        );
        let test_server =
            TestServer::serve(Server::new("desk", "1"), create_events(), "127.0.0.1:0").await;
        let polled = call_method(
            &test_server.connect_as("ada").await,
            "events/poll",
            json!({"name": "ticket.opened"}),
        )
        .await;
        for number in 0..EVENT_COUNT {
            test_server
                .emit_ticket(&create_title(number, 200_000))
                .await;
        }
        println!(
            "\nready {}",
            json!([test_server.url, polled.unwrap()["cursor"]])
        );
        return std::future::pending().await;
    }
    let mut child = tokio::process::Command::new("sh")
        .args([
            "-c",
            &format!(r#"ulimit -v {} && exec "$0" "$@""#, CAP / 1024),
        ])
        .arg(std::env::current_exe().unwrap())
        .args(["under_a_memory_cap", "--ignored", "--nocapture"])
        // glibc would reserve 64 MiB of addresses for each thread.
        .envs([(CHILD_VARIABLE, "1"), ("MALLOC_ARENA_MAX", "1")])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let (url, cursor): (String, Value) = loop {
        let line = with_timeout(lines.next_line())
            .await
            .unwrap()
            .expect("the server has exited");
        if let Some(json) = line.strip_prefix("ready ") {
            break serde_json::from_str(json).unwrap();
        }
    };
    let (ada, bob) = (
        connect_with_token(&url, "ada").await,
        connect_with_token(&url, "bob").await,
    );
    let serve_second_caller = async || {
        let mut stream = NumberedStream::open(&bob, &cursor, 0).await;
        assert_eq!(stream.read_until(EVENT_COUNT).await, EVENT_COUNT);
    };

    let streams = (0..150).map(|_| NumberedStream::open(&ada, &cursor, 0));
    let mut streams = futures::future::join_all(streams).await;
    serve_second_caller().await;
    assert_eq!(streams[0].read_until(EVENT_COUNT).await, EVENT_COUNT);
    drop(streams);
    serve_second_caller().await;
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id().unwrap())).unwrap();
    println!(
        "{}",
        status
            .lines()
            .find(|line| line.starts_with("VmHWM"))
            .unwrap()
    );
}
