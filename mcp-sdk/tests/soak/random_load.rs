//! Callers of every kind at once, chosen by a seed, against a small budget. They keep nothing of what
//! they send or read, so the heap that is measured is the server's.

use std::net::SocketAddr;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use mcp_sdk::server::{Limits, StartedServer};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use crate::callers::{batch, call, discard, open_legacy_session, pad, session, tools, with_tasks};
use crate::http_peer::{Post, connect_and_write};
use crate::measurements::{MIB, heap, run_exclusively, take_peak};

const SECOND: Duration = Duration::from_secs(1);
const BUDGET: usize = 16 * MIB;
const LARGEST: usize = 2 * MIB;
const CALLERS: usize = 24;
const TURNS: usize = 4;
/// As `docs/limits.md` has it: a sixteenth for logs, the largest message five times for the one
/// worker, and the buffers of each connection, of which a caller has two at most.
const OVERHEAD: usize = BUDGET / 16 + 5 * LARGEST + 2 * CALLERS * 256 * 1024;

fn work(random: &mut Rng) -> (&'static str, Value) {
    let size = [100, 50_000, LARGEST / 2, LARGEST][random.usize(..4)];
    match random.u8(..5) {
        0 => ("sleep_for", json!({"ms": random.u64(..400)})),
        1 | 2 => ("blob", json!({"size": size})),
        _ => ("blobs", json!({"count": size / 20_000 + 1, "size": 5000})),
    }
}

/// Reads all, reads a part and hangs up, or stalls and hangs up.
async fn read_randomly(random: &mut Rng, mut reader: impl AsyncReadExt + Unpin) {
    let (max_bytes, stall) =
        [(usize::MAX, 0), (100_000, 0), (0, 700), (100_000, 700)][random.usize(..4)];
    let _ = timeout(SECOND, discard(&mut reader, max_bytes)).await;
    sleep(Duration::from_millis(stall)).await;
}

async fn run_random_caller(random: &mut Rng, address: SocketAddr, server: &StartedServer) {
    let (name, arguments) = work(random);
    let mut post = Post::call(name, arguments.clone());
    if random.bool() {
        post = post.live();
    }
    let post = match random.u8(..7) {
        0 => post,
        1 => post.in_session(&session(address, "2025-11-25").await),
        2 => batch(0..random.usize(1..12), name, &arguments)
            .header("mcp-session-id", session(address, "2025-03-26").await),
        3 => with_tasks(Post::call("job", json!({"size": random.usize(..LARGEST)}))),
        4 => {
            let padding = random.usize(LARGEST / 2..LARGEST - 1000);
            let head = post.head(&format!("content-length: {}", padding + post.body.len()));
            let mut socket = connect_and_write(address, head.as_bytes()).await;
            let _ = timeout(SECOND, pad(&mut socket, padding)).await;
            if random.bool() {
                let _ = timeout(SECOND, socket.write_all(&post.body)).await;
            }
            return read_randomly(random, socket).await;
        }
        5 => {
            let (stream, target) = open_legacy_session(address).await;
            for id in 2..random.usize(3..9) {
                let post = Post::bare(call(id, name, &arguments));
                post.to("POST", &target).send_to(address).await;
            }
            return read_randomly(random, stream).await;
        }
        _ => {
            let (ours, theirs) = tokio::io::duplex(16 * 1024);
            let (reader, writer) = tokio::io::split(theirs);
            tokio::spawn(server.clone().serve_io(reader, writer));
            let (reader, mut writer) = tokio::io::split(ours);
            for _ in 0..random.usize(1..8) {
                let line = async {
                    pad(&mut writer, [0, LARGEST / 2][random.usize(..2)]).await;
                    writer.write_all(&[&post.body[..], b"\n"].concat()).await
                };
                let _ = timeout(SECOND / 4, line).await;
            }
            return read_randomly(random, reader).await;
        }
    };
    read_randomly(random, post.connect_and_send(address).await).await;
}

#[test]
#[ignore = "a resource check"]
fn a_random_mix_of_callers_stays_within_the_budget_and_leaves_nothing() {
    let seed = std::env::var("MCP_SEED").map_or(1, |seed| seed.parse().unwrap());
    run_exclusively(async {
        let limits = Limits::default()
            .memory_bytes(BUDGET)
            .message_bytes(LARGEST)
            .resume_time(SECOND)
            .task_retention(SECOND);
        let server = tools().limits(limits).bind("127.0.0.1:0").await.unwrap();
        let (address, started) = (server.local_addr(), server.started());
        tokio::spawn(server.serve());
        let hello = async || assert!(Post::hello().send_to(address).await.contains("\"hello\""));
        hello().await;
        let start = heap();
        take_peak();

        let mut random = Rng::with_seed(seed);
        let callers = (0..CALLERS).map(|_| random.fork()).map(async |mut random| {
            for _ in 0..TURNS {
                run_random_caller(&mut random, address, &started).await;
                hello().await;
            }
        });
        join_all(callers).await;
        let peak = take_peak() - start;
        println!("seed {seed}: a peak of {} KiB", peak / 1024);
        assert!(
            peak > BUDGET / 2,
            "the load is too light to test the budget"
        );
        assert!(peak < BUDGET + OVERHEAD);

        let deadline = Instant::now() + SECOND * 90;
        while heap() > start + 512 * 1024 {
            assert!(Instant::now() < deadline, "{} bytes stay", heap() - start);
            // The memory store frees what has expired when it is next used.
            Post::hello()
                .in_session(&"0".repeat(32))
                .send_to(address)
                .await;
            sleep(SECOND / 4).await;
        }
        // The budget has come back with the heap.
        let large = Post::call("blob", json!({"size": BUDGET * 3 / 4}));
        assert!(large.send_to(address).await.len() > BUDGET * 3 / 4);
    });
}
