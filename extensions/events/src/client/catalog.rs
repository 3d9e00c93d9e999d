//! Lists a server's events.

use futures_util::future::ready;
use futures_util::stream::{Stream, StreamExt, TryStreamExt};
use mcp_sdk::client::{RawCall, RawEvent};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::JsonObject;
use mcp_sdk::{CallError, Client};
use serde::Deserialize;
use serde_json::json;

use super::message::decode;
use crate::event::Delivery;
use crate::wire;

const MAX_LIST_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 1000;

/// An event as a server lists it.
#[derive(Clone, Debug)]
pub struct EventInfo(EventDescriptor);

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct EventDescriptor {
    name: String,
    title: Option<String>,
    description: Option<String>,
    delivery: Vec<String>,
    #[serde(default)]
    input_schema: JsonObject,
    #[serde(default)]
    payload_schema: JsonObject,
}

impl EventInfo {
    /// The name to subscribe to.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A name for display. If it is absent, display [`name`](Self::name).
    pub fn title(&self) -> Option<&str> {
        self.0.title.as_deref()
    }

    /// The description, for a person or a model.
    pub fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    /// Whether the server supports this delivery mode for the event.
    pub fn offers(&self, delivery: Delivery) -> bool {
        self.0.delivery.iter().any(|mode| mode == delivery.as_str())
    }

    /// The JSON schema of a subscription's arguments.
    pub fn input_schema(&self) -> &JsonObject {
        &self.0.input_schema
    }

    /// The JSON schema of its payload.
    pub fn payload_schema(&self) -> &JsonObject {
        &self.0.payload_schema
    }
}

/// Lists the server's events. The list is empty if the server lacks the extension. An invalid entry
/// is logged and omitted.
pub async fn list(client: &Client) -> Result<Vec<EventInfo>, CallError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        events: Option<Vec<Payload>>,
        next_cursor: Option<String>,
    }
    let (mut events, mut bytes, mut cursor) = (Vec::new(), 0, None::<String>);
    if client.connection().extension(wire::EXTENSION).is_none() {
        return Ok(events);
    }
    for _ in 0..MAX_PAGES {
        let params = cursor.iter().fold(Payload::new(), |params, cursor| {
            params.with("cursor", &**cursor)
        });
        let result: Payload = client.connection().request(wire::LIST, params).await?;
        bytes += result.as_str().len();
        if bytes > MAX_LIST_BYTES {
            break;
        }
        let page: Page = decode(&result)?;
        events.extend(page.events.iter().flatten().filter_map(parse_descriptor));
        if page.next_cursor.is_none() || page.next_cursor == cursor {
            return Ok(events);
        }
        cursor = page.next_cursor;
    }
    Err(CallError::Protocol(format!(
        "the server's list of events has more than {MAX_PAGES} pages or {MAX_LIST_BYTES} bytes"
    )))
}

fn parse_descriptor(entry: &Payload) -> Option<EventInfo> {
    let checked = decode::<EventDescriptor>(entry).and_then(|descriptor| {
        RawCall::check_mirror(&descriptor.input_schema).map(|()| descriptor)
    });
    let warn = |error: &CallError| tracing::warn!(event = ?entry.get::<String>("name"), %error, "omitting an invalid event from the list");
    checked.inspect_err(warn).ok().map(EventInfo)
}

/// A stream with an item for each change to the server's [`list`], once it is listening. It ends
/// when the connection does, and immediately if the server announces no changes.
pub async fn list_changes(
    client: &Client,
) -> Result<impl Stream<Item = Result<(), CallError>> + Send + Unpin + use<>, CallError> {
    let settings = client.connection().extension(wire::EXTENSION);
    if settings.and_then(|settings| settings.get("listChanged")) != Some(true) {
        return Ok(futures_util::stream::empty().boxed());
    }
    let filter = Payload::new().with("notifications", json!({wire::LIST_FILTER: true}));
    let mut events = client
        .connection()
        .raw(&Message::new("subscriptions/listen", filter))
        .send();
    // The first message is the acknowledgement.
    events.try_next().await?;
    let changes = events.try_filter_map(|event| {
        let is_change =
            matches!(event, RawEvent::Notification(message) if message.method() == wire::LIST_CHANGED);
        ready(Ok(is_change.then_some(())))
    });
    Ok(changes.boxed())
}
