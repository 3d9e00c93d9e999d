//! Ten times the size costs about ten times the CPU time and memory. A quadratic step would cost a
//! hundred times.

use std::collections::{BTreeMap, BTreeSet};

use mcp_sdk::server::Limits;
use mcp_sdk::{Server, Stream, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::http_peer::{Peer, Post, message, server};
use crate::measurements::{cpu_ticks, heap, run_exclusively, take_peak};

#[derive(Deserialize, JsonSchema, Serialize)]
struct Row {
    #[serde(alias = "n")]
    #[schemars(range(max = 9))]
    size: Option<u8>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
struct Table {
    #[serde(flatten)]
    row: Row,
    #[serde(flatten)]
    rest: BTreeMap<String, u32>,
}

// The rows have distinct unknown keys, each of which could be an alias.
#[mcp_tool(allow_unknown_arguments)]
fn take(ids: Option<BTreeSet<u32>>, rows: Option<Vec<Row>>, table: Option<Table>) -> usize {
    ids.map_or(0, |ids| ids.len())
        + rows.map_or(0, |rows| rows.len())
        + table.map_or(0, |table| table.rest.len())
}

#[mcp_tool]
fn count(to: usize) -> impl Stream<Item = usize> {
    futures::stream::iter(0..to)
}

fn tools() -> Server {
    server()
        .tool(TakeTool)
        .tool(CountTool)
        .limits(Limits::default().batch_length(10_000))
}

/// The CPU ticks and the peak bytes of one run.
async fn measure_cost(run: impl AsyncFn()) -> (f64, f64) {
    let ticks = || cpu_ticks(std::process::id());
    let (start, bytes, mut runs) = (ticks(), heap(), 0);
    take_peak();
    while ticks() < start + 15 {
        run().await;
        runs += 1;
    }
    (
        (ticks() - start) as f64 / f64::from(runs),
        (take_peak() - bytes) as f64,
    )
}

async fn check(name: &str, size: usize, post: impl Fn(usize) -> Post, send: impl AsyncFn(&Post)) {
    let (small, large) = (post(size), post(size * 10));
    send(&small).await;
    let (small, large) = (
        measure_cost(async || send(&small).await).await,
        measure_cost(async || send(&large).await).await,
    );
    let (time, memory) = (large.0 / small.0, large.1 / small.1);
    println!("{name}: {time:.1} times the time, {memory:.1} times the memory");
    // A buffer that doubles as it grows can be up to twice as large as its content.
    assert!(time < 25.0 && memory < 20.0, "{name}");
}

#[test]
#[ignore = "a resource check"]
fn ten_times_the_size_costs_about_ten_times_as_much() {
    run_exclusively(async {
        let peer = Peer::new(tools());
        let session = peer.session("2025-03-26").await;
        let http = async |post: &Post| {
            let reply = peer.send(post.clone()).await;
            assert!(
                reply.status == 200 && !reply.body.contains("rror\""),
                "{:.300}",
                reply.body
            );
        };
        let stdio = async |post: &Post| {
            let mut output = Vec::new();
            server()
                .serve_io(&post.body[..], &mut output)
                .await
                .unwrap();
            assert!(output.len() > post.body.len() / 2);
        };
        let text = |size| Post::call("echo", json!({"text": "a \"[é\u{2028}\n".repeat(size)}));
        let take = |name: &str, value: Value| Post::call("take", json!({name: value}));
        check("text over HTTP", 20_000, text, &http).await;
        check("text over stdio", 20_000, text, &stdio).await;
        check(
            "a coerced set",
            3000,
            |size| take("ids", (0..size).map(|n| n.to_string()).collect()),
            &http,
        )
        .await;
        let rows = |size| {
            take(
                "rows",
                (0..size)
                    .map(|n| json!({"n": 1, format!("key{n}"): 1}))
                    .collect(),
            )
        };
        check("rows with aliases", 1000, rows, &http).await;
        let table = |size| {
            take(
                "table",
                (0..size)
                    .map(|n| (format!("key{n}"), n))
                    .chain([("n".to_owned(), 1)])
                    .collect(),
            )
        };
        check("a flattened map", 500, table, &http).await;
        check(
            "a gathered stream",
            10_000,
            |size| Post::call("count", json!({"to": size})),
            &http,
        )
        .await;
        let batch = |size| {
            Post::bare(json!(vec![message("ping", json!({})); size]))
                .header("mcp-session-id", &session)
        };
        check("a batch", 500, batch, &http).await;
    });
}
