//! Sessions that move or are abandoned.

use std::time::Duration;

use mcp_sdk::server::Limits;
use mcp_sdk::store::MemoryStore;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{Client, mcp_tool};
use serde_json::json;
use tokio::time::sleep;

use crate::support::http_peer::{EchoCall, Peer, Post, server};
use crate::support::peers::serve;

const HOUR: Duration = Duration::from_secs(3600);

#[mcp_tool]
async fn long_sleep() {
    std::future::pending::<()>().await;
}

async fn status(peer: &Peer, session: &str) -> u16 {
    peer.send(Post::hello().in_session(session)).await.status
}

#[tokio::test]
async fn a_session_opened_on_one_replica_works_and_ends_on_another() {
    let store = MemoryStore::new();
    let [a, b] = [(); 2].map(|()| Peer::new(server().store(store.clone())));
    let session = a.session("2025-11-25").await;
    assert_eq!(status(&b, &session).await, 200);
    b.send(Post::hello().in_session(&session).to("DELETE", "/mcp"))
        .await;
    assert_eq!(status(&a, &session).await, 404);
}

#[tokio::test]
async fn our_client_replaces_a_session_that_was_evicted() {
    let url = serve(server().limits(Limits::default().sessions(1))).await;
    let connect = || {
        Client::builder()
            .protocol_version(ProtocolVersion::V2025_11_25)
            .connect(&url)
    };
    let clients = [connect().await.unwrap(), connect().await.unwrap()];
    for client in &clients {
        assert_eq!(client.echo("a".to_owned()).await.unwrap(), "a");
    }
    // A call had completed in the evicted session, so its loss is reported once.
    let result = clients[0].echo("a".to_owned()).await;
    assert!(matches!(result, Err(mcp_sdk::CallError::SessionLost(_))));
    assert_eq!(clients[0].echo("a".to_owned()).await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn a_session_expires_unless_it_is_used_or_has_a_call_or_a_stream() {
    let limits = Limits::default().session_idle(HOUR / 10);
    let peer = Peer::new(server().tool(LongSleepTool).limits(limits));
    let open = || peer.session("2025-11-25");
    let [idle, used, calling, build_listen_request] =
        [open().await, open().await, open().await, open().await];
    let _call = peer
        .events(Post::call("long_sleep", json!({})).in_session(&calling))
        .await;
    let _stream = peer
        .events(
            Post::hello()
                .in_session(&build_listen_request)
                .to("GET", "/mcp"),
        )
        .await;
    for _ in 0..4 {
        sleep(HOUR / 15).await;
        assert_eq!(status(&peer, &used).await, 200);
    }
    assert_eq!(status(&peer, &idle).await, 404);
    assert_eq!(status(&peer, &calling).await, 200);
    assert_eq!(status(&peer, &build_listen_request).await, 200);
}

#[tokio::test(start_paused = true)]
async fn abandoned_sessions_are_capped_and_one_with_a_live_call_is_never_evicted() {
    let peer = Peer::new(
        server()
            .tool(LongSleepTool)
            .limits(Limits::default().sessions(10)),
    );
    let busy = peer.session("2025-11-25").await;
    let _call = peer
        .events(Post::call("long_sleep", json!({})).in_session(&busy))
        .await;
    let mut abandoned = Vec::new();
    for _ in 0..1000 {
        sleep(Duration::from_millis(1)).await;
        abandoned.push(peer.session("2025-11-25").await);
    }
    for (age, session) in abandoned.iter().rev().enumerate() {
        assert_eq!(
            status(&peer, session).await,
            if age < 9 { 200 } else { 404 },
            "{age}"
        );
    }
    assert_eq!(status(&peer, &busy).await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_new_session_is_rejected_while_all_have_live_calls() {
    let peer = Peer::new(
        server()
            .tool(LongSleepTool)
            .limits(Limits::default().sessions(1)),
    );
    let busy = peer.session("2025-11-25").await;
    let call = Post::call("long_sleep", json!({})).in_session(&busy);
    let _call = peer.events(call.clone()).await;
    let reply = peer.send(Post::initialize("2025-11-25")).await;
    reply.assert_error(503, -32603, "`Limits::sessions`");
    assert_eq!(reply.header("mcp-session-id"), None);
    peer.send(call.to("DELETE", "/mcp")).await;
    peer.session("2025-11-25").await;
}
