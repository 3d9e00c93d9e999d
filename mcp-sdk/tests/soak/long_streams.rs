//! A million items reach the typed client in order. Both sides are in this process, so one heap
//! bounds the two.

use futures::StreamExt;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{Client, Server, Stream, mcp_tool};

use crate::http_peer::listen;
use crate::measurements::{MIB, heap, run_exclusively, take_peak};

const ITEMS: u32 = 1_000_000;

#[mcp_tool]
fn count(to: u32) -> impl Stream<Item = u32> {
    futures::stream::iter(0..to)
}

fn server() -> Server {
    Server::new("soak", "1").tool(CountTool)
}

async fn over_http(version: ProtocolVersion) -> Client {
    let url = format!("http://{}/mcp", listen(server()).await);
    Client::builder()
        .protocol_version(version)
        .connect(url)
        .await
        .unwrap()
}

/// The stream is over 100 MB of messages. The first quarter fills every buffer and log.
async fn check(name: &str, client: Client, allowed: usize) {
    let start = heap();
    take_peak();
    let (mut items, mut early) = (client.count(ITEMS).await.unwrap(), 0);
    for expected in 0..ITEMS {
        assert_eq!(items.next().await.unwrap().unwrap(), expected);
        if expected == ITEMS / 4 {
            early = take_peak().saturating_sub(start);
            // A reader that pauses must hold the producer back.
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }
    assert!(items.next().await.is_none());
    let late = take_peak().saturating_sub(start);
    println!(
        "{name}: a peak of {} KiB in the first quarter and {} KiB after it",
        early / 1024,
        late / 1024
    );
    assert!(early.max(late) < allowed && late < early + 2 * MIB);
}

#[test]
#[ignore = "a resource check"]
fn a_million_items_take_flat_memory_over_http() {
    run_exclusively(async {
        check(
            "2026-07-28",
            over_http(ProtocolVersion::V2026_07_28).await,
            4 * MIB,
        )
        .await
    });
}

#[test]
#[ignore = "a resource check"]
fn a_million_items_take_no_more_than_the_resume_log_in_a_session() {
    run_exclusively(async {
        check(
            "2025-11-25",
            over_http(ProtocolVersion::V2025_11_25).await,
            (16 + 8) * MIB,
        )
        .await
    });
}

#[test]
#[ignore = "a resource check"]
fn a_million_items_take_flat_memory_in_process() {
    run_exclusively(async {
        check(
            "in process",
            Client::in_process(server()).await.unwrap(),
            4 * MIB,
        )
        .await
    });
}
