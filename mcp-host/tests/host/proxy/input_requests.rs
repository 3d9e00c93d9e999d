//! Input requests of a stdio upstream, which do not identify their call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use mcp_sdk::Client;
use mcp_sdk::types::ProtocolVersion;
use serde_json::{from_value, json};
use tokio::sync::Semaphore;

use super::fixture::{self, Probe};
use super::{SESSIONS, STATELESS, call_text, client_builder, create_proxy, create_stdio_source};
use test_support::with_timeout;

/// A caller that never responds to the first elicitation, and responds to the others.
struct SlowResponder {
    client: Client,
    probe: Arc<Probe>,
    asked: Arc<Semaphore>,
}

async fn connect_slow_responder(version: ProtocolVersion) -> SlowResponder {
    let (probe, asked) = (fixture::create_probe(), Arc::new(Semaphore::new(0)));
    let (server_probe, sender, count) = (Arc::clone(&probe), Arc::clone(&asked), AtomicU32::new(0));
    let client = client_builder(version).on_elicit(move |_| {
        sender.add_permits(1);
        let is_first = count.fetch_add(1, SeqCst) == 0;
        async move {
            if is_first {
                std::future::pending::<()>().await;
            }
            from_value(json!({"action": "accept", "content": {"name": "Ada"}})).unwrap()
        }
    });
    let server = create_proxy(create_stdio_source(SESSIONS, move || {
        fixture::create_server(&server_probe)
    }))
    .into_server();
    SlowResponder {
        client: client.in_process(server).await.unwrap(),
        probe,
        asked,
    }
}

#[tokio::test(start_paused = true)]
async fn an_input_request_outlives_the_cancelled_call_that_carried_it() {
    let SlowResponder {
        client,
        probe,
        asked,
    } = connect_slow_responder(SESSIONS).await;
    // The elicitation is assigned to the newest call that is open when it arrives.
    let mut meeting = std::pin::pin!(call_text(&client, "meet"));
    tokio::select! {
        biased;
        name = &mut meeting => panic!("{name}"),
        result = call_text(&client, "wait") => panic!("{result}"),
        () = async {
            probe.started.acquire().await.unwrap().forget();
            asked.acquire().await.unwrap().forget();
        } => {}
    }
    assert_eq!(meeting.await, "Ada");
    assert_eq!(asked.available_permits(), 1);
}

#[tokio::test(start_paused = true)]
async fn nobody_is_asked_again_about_a_call_that_they_cancelled() {
    for version in [SESSIONS, STATELESS] {
        let SlowResponder { client, asked, .. } = connect_slow_responder(version).await;
        tokio::select! {
            result = async { tokio::join!(call_text(&client, "meet"), call_text(&client, "wait")) } => {
                panic!("{result:?}")
            }
            permit = asked.acquire() => permit.unwrap().forget(),
        }
        tokio::time::sleep(Duration::from_secs(10)).await;
        assert_eq!(asked.available_permits(), 0, "{version}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn input_requests_are_answered_among_calls_that_end_as_they_come() {
    for version in [SESSIONS, STATELESS] {
        let source = create_stdio_source(SESSIONS, fixture::create_default_server);
        let client = fixture::add_input_handlers(client_builder(version), "Ada");
        let client = client.in_process(create_proxy(source).into_server());
        let client = with_timeout(client).await.unwrap();
        join_all((0..8).map(async |caller| {
            for _ in 0..50 {
                match caller % 2 {
                    0 => assert_eq!(call_text(&client, "meet").await, "Ada", "{version}"),
                    _ => _ = call_text(&client, "tally").await,
                }
            }
        }))
        .await;
    }
}
