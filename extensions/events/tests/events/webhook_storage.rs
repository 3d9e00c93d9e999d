//! Webhook subscriptions when the store evicts, loses or has older data.

use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::Server;
use mcp_sdk::store::{Bytes, ExtensionRecords, MemoryStore, Store};
use serde_json::json;
use test_support::wait_until;

use crate::test_server::*;
use crate::webhooks::{RecordingEndpoint, SECRET};

const NAMESPACE: &str = "io.modelcontextprotocol/events";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[tokio::test]
async fn large_stream_logs_do_not_evict_a_subscription() {
    let events = create_events().webhooks(create_webhooks());
    let test_server = TestServer::serve(Server::new("desk", "1"), events, "127.0.0.1:0").await;
    let mut recorder = RecordingEndpoint::start(|_| 200).await;
    recorder
        .subscribe(&test_server.connect_as("ada").await, json!({}))
        .await
        .unwrap();
    recorder.next_post().await;

    // These are the writes of resumable streams with 15 MiB results, beyond the default capacity.
    let (store, result) = (
        test_server.server.store().unwrap(),
        Bytes::from(vec![0; 15 << 20]),
    );
    for index in 0..20 {
        let log = format!("stream {index}");
        store
            .append(&log, 1, result.clone(), usize::MAX, DAY)
            .await
            .unwrap();
    }
    assert!(store.read("stream 0", 0, 1).await.unwrap().is_empty());
    test_server.emit_ticket("a").await;
    assert_eq!(recorder.next_post().await.body["data"]["title"], "a");
}

#[tokio::test]
async fn a_lost_subscription_is_restored_with_a_gap_and_a_removed_one_is_not() {
    let store = MemoryStore::new();
    let test_server = TestServer::start_on(
        &store,
        create_events().webhooks(create_webhooks()),
        "127.0.0.1:0",
    )
    .await;
    let (client, mut recorder) = (
        test_server.connect_as("ada").await,
        RecordingEndpoint::start(|_| 200).await,
    );
    let granted = recorder.subscribe(&client, json!({})).await.unwrap();
    test_server.emit_ticket("before").await;
    recorder.wait_for_ticket("before").await;

    let records = ExtensionRecords::new(Arc::new(store.clone()), NAMESPACE);
    let subscription_key = format!("webhook/{}", granted["id"].as_str().unwrap());
    for key in [
        &subscription_key,
        "roster/ticket.opened",
        "lease/ticket.opened",
    ] {
        assert!(records.get(key).await.unwrap().is_some(), "{key}");
        records.delete(key).await.unwrap();
    }
    // With no capacity, an append evicts every other log.
    let store = store.max_log_bytes(0);
    store
        .append("other", 1, Bytes::new(), 0, DAY)
        .await
        .unwrap();
    let _store = store.max_log_bytes(1 << 20);
    assert_eq!(recorder.next_post().await.body["type"], "gap");
    test_server.emit_ticket("after").await;
    assert!(
        recorder
            .wait_for_ticket("after")
            .await
            .is_signed_with(SECRET)
    );
    wait_until(async || records.get("roster/ticket.opened").await.unwrap().is_some()).await;

    call_method(
        &client,
        "events/unsubscribe",
        recorder.build_params(json!({})),
    )
    .await
    .unwrap();
    recorder
        .subscribe(&client, json!({"arguments": {"priority": "high"}}))
        .await
        .unwrap();
    test_server.emit_ticket("last").await;
    recorder.wait_for_ticket("last").await;
    assert_eq!(
        records.get(&subscription_key).await.unwrap(),
        Some(Bytes::new())
    );
}

#[tokio::test]
async fn a_subscription_in_storage_layout_1_is_migrated_with_its_progress() {
    let store = MemoryStore::new();
    let test_server = TestServer::start_on(
        &store,
        create_events().webhooks(create_webhooks()),
        "127.0.0.1:0",
    )
    .await;
    let (client, mut recorder) = (
        test_server.connect_as("ada").await,
        RecordingEndpoint::start(|_| 200).await,
    );
    // The id is derived from the principal, the URL, the event and the arguments.
    let id = recorder.subscribe(&client, json!({})).await.unwrap()["id"].take();
    let id = id.as_str().unwrap();
    call_method(
        &client,
        "events/unsubscribe",
        recorder.build_params(json!({})),
    )
    .await
    .unwrap();
    recorder.next_post().await;

    let record = concat!(
        r#"{"v":1,"generation":"g","principal":{"subject":"ada","issuer":null,"scopes":[],"claims":{}},"#,
        r#""url":"URL","arguments":"{}","secret":"SECRET","retired_secret":null,"expires":9999999999999,"#,
        r#""progress":{"cursor":"CURSOR","delivered_at":3,"failing":null}}"#
    );
    test_server.emit_ticket("acknowledged").await;
    let polled = call_method(&client, "events/poll", json!({"name": "ticket.opened"}))
        .await
        .unwrap();
    test_server.emit_ticket("pending").await;
    let record = record
        .replace("URL", &recorder.url)
        .replace("SECRET", SECRET);
    let record = record.replace("CURSOR", polled["cursor"].as_str().unwrap());
    let sealed = test_server.server.seal(
        &format!("io.modelcontextprotocol/events {id}"),
        record.as_bytes(),
    );
    let index = format!(r#"{{"v":1,"members":[{{"id":"{id}","generation":"g","owner":"o"}}]}}"#);
    let logs = [
        (
            format!("io.modelcontextprotocol/events/webhook/{id}"),
            sealed.unwrap(),
        ),
        (
            "io.modelcontextprotocol/events/roster/ticket.opened".to_owned(),
            index,
        ),
    ];
    for (log, value) in &logs {
        store
            .append(log, 4, format!("12345678{value}").into(), 0, DAY)
            .await
            .unwrap();
    }

    let post = recorder.next_post().await;
    assert!(post.body["data"]["title"] == "pending" && post.is_signed_with(SECRET));
    for (log, _) in &logs {
        wait_until(async || store.read(log, 0, 1).await.unwrap()[0].1.len() == 8).await;
    }
    let refreshed = recorder.subscribe(&client, json!({})).await.unwrap();
    assert!(refreshed["deliveryStatus"]["lastDeliveryAt"].is_string());
}
