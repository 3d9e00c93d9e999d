//! Event streams: items, a listener that hears nothing, and a broadcast.

use std::convert::Infallible;
use std::sync::LazyLock;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast;

use crate::wire::{self, Item, Notification};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// The items that are written together if they are ready.
const BATCH: usize = 256;

static EVENTS: LazyLock<broadcast::Sender<Bytes>> = LazyLock::new(|| broadcast::Sender::new(1024));

fn put(out: &mut Vec<u8>, method: &'static str, params: impl Serialize) {
    out.extend_from_slice(b"data: ");
    serde_json::to_writer(&mut *out, &Notification::new(method, params)).expect("plain data");
    out.extend_from_slice(b"\n\n");
}

fn event(method: &'static str, params: impl Serialize) -> Bytes {
    let mut out = Vec::new();
    put(&mut out, method, params);
    out.into()
}

fn respond(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let body = Body::from_stream(events.map(Ok::<_, Infallible>));
    ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
}

pub fn count(
    request_id: u64,
    to: u64,
    items: impl Stream<Item = u64> + Send + 'static,
) -> Response {
    let open = event(wire::OPEN, json!({"requestId": request_id}));
    let items = items.ready_chunks(BATCH).map(move |ready| {
        let mut out = Vec::with_capacity(ready.len() * 128);
        for seq in ready {
            put(
                &mut out,
                wire::ITEM,
                Item {
                    request_id,
                    seq,
                    item: seq,
                },
            );
        }
        out.into()
    });
    let result = [b"data: ", &wire::counted(request_id, to)[..], b"\n\n"].concat();
    respond(
        stream::iter([open])
            .chain(items)
            .chain(stream::iter([result.into()])),
    )
}

pub fn listen(id: u64) -> Response {
    let params =
        json!({"_meta": {SUBSCRIPTION_ID: id}, "notifications": {"toolsListChanged": true}});
    let acknowledged = Event::default().json_data(Notification::new(
        "notifications/subscriptions/acknowledged",
        params,
    ));
    let events = stream::iter(acknowledged.map(Ok::<_, Infallible>)).chain(stream::pending());
    Sse::new(events)
        .keep_alive(KeepAlive::new())
        .into_response()
}

pub fn subscribe() -> Response {
    let events = stream::unfold(EVENTS.subscribe(), async |mut events| {
        Some((events.recv().await.ok()?, events))
    });
    respond(stream::iter([event("notifications/events/active", json!({}))]).chain(events))
}

/// The message is made once, and all subscribers share its bytes.
pub fn publish(id: u64, number: i64) {
    let params = json!({
        "eventId": "evt_0000000000000000000000",
        "name": "ticked",
        "timestamp": "2026-01-01T00:00:00.001Z",
        "data": {"number": number},
        "cursor": "1.6950000000001.0000000000000000",
        "_meta": {SUBSCRIPTION_ID: id},
    });
    _ = EVENTS.send(event("notifications/events/event", params));
}
