//! Servers that share a store.

use futures::future::join_all;
use mcp_sdk::store::MemoryStore;

use crate::subscriptions::{DELIVERIES, select_delivery, start_receiver};
use crate::test_server::*;

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_events_of_replicas_reach_each_subscriber_once_and_in_one_order() {
    let store = MemoryStore::new();
    let test_servers = join_all((0..3).map(|_| {
        TestServer::start_on(
            &store,
            create_events().webhooks(create_webhooks()),
            "127.0.0.1:0",
        )
    }))
    .await;
    let (receiver, mut all) = (start_receiver().await, Vec::new());
    for (test_server, delivery) in test_servers.iter().zip(DELIVERIES) {
        all.push(
            select_delivery(
                delivery,
                &receiver,
                test_server.connect_as("ada").await.opened(None),
            )
            .await
            .unwrap(),
        );
    }
    let emitters = test_servers
        .into_iter()
        .enumerate()
        .map(|(replica, test_server)| {
            tokio::spawn(async move {
                for number in 0..40 {
                    test_server
                        .emit_ticket(&format!("{replica} {number:02}"))
                        .await;
                }
            })
        });
    join_all(emitters)
        .await
        .into_iter()
        .for_each(Result::unwrap);
    let mut orders = Vec::new();
    for tickets in &mut all {
        let mut titles = Vec::new();
        while titles.len() < 120 {
            titles.push(read_title(tickets).await);
        }
        orders.push(titles);
    }
    assert_eq!((&orders[0], &orders[0]), (&orders[1], &orders[2]));
    orders[0].sort_by_key(|title| title.as_bytes()[0]);
    let expected =
        (0..3).flat_map(|replica| (0..40).map(move |number| format!("{replica} {number:02}")));
    assert_eq!(orders[0], expected.collect::<Vec<_>>());
}

#[tokio::test]
async fn a_stream_resumes_after_a_restart_and_reports_a_gap_if_the_history_is_lost() {
    let store = MemoryStore::new();
    let first = TestServer::start_on(&store, create_events(), "127.0.0.1:0").await;
    let address = first.url.replace("http://", "").replace("/mcp", "");
    let mut tickets = first.connect_as("ada").await.opened(None).await.unwrap();
    let other_replica = TestServer::start_on(&store, create_events(), "127.0.0.1:0").await;
    first.stop().await;
    other_replica.emit_ticket("while it was down").await;
    let second = TestServer::start_on(&store, create_events(), &address).await;
    assert_eq!(read_title(&mut tickets).await, "while it was down");

    second.stop().await;
    let third = TestServer::start_on(&MemoryStore::new(), create_events(), &address).await;
    assert_eq!(read_title(&mut tickets).await, "(gap)");
    third.emit_ticket("afresh").await;
    assert_eq!(read_title(&mut tickets).await, "afresh");
}
