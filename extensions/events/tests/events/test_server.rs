//! The help desk server that the tests share, and raw requests to it.

use std::net::IpAddr;
use std::time::Duration;

use futures::TryStreamExt;
use mcp_events::{Events, EventsHandle, Received, Subscription, Webhooks, mcp_event};
use mcp_sdk::auth::StaticTokens;
use mcp_sdk::client::{RawEvent, RawEvents};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{KeyRing, ServerHandle};
use mcp_sdk::store::MemoryStore;
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Client, Principal, Server};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use test_support::with_timeout;
use tokio::net::TcpSocket;

use crate::endpoint;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Priority {
    Low,
    High,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Ticket {
    pub(crate) title: String,
    pub(crate) priority: Priority,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Excerpt {
    pub(crate) text: String,
}

/// A ticket was opened.
///
/// It is not assigned yet.
#[mcp_event(name = "ticket.opened", title = "Ticket opened")]
pub(crate) fn opened(
    ticket: &Ticket,
    /// Only tickets of this priority.
    #[mcp(header = "Priority")]
    priority: Option<Priority>,
) -> bool {
    assert_ne!(ticket.title, "panic");
    priority.is_none_or(|expected| expected == ticket.priority)
}

/// A ticket mentions you.
#[mcp_event(scopes = ["tickets"], delivery = [push])]
pub(crate) fn mentioned(
    ticket: &Ticket,
    subscriber: &Principal,
    #[mcp(default = 5, rename = "maxLength")]
    #[schemars(range(max = 80))]
    length: usize,
) -> Option<Excerpt> {
    let text = ticket.title.chars().take(length).collect();
    ticket
        .title
        .contains(subscriber.subject())
        .then_some(Excerpt { text })
}

pub(crate) fn create_events() -> Events {
    let events = Events::new().poll_interval(Duration::from_millis(10));
    events.event(OpenedEvent).event(MentionedEvent)
}

pub(crate) fn create_webhooks() -> Webhooks {
    Webhooks::new()
        .allow_addresses(|address: IpAddr| address.is_loopback())
        .root_certificates(endpoint::certificate())
        .retry_delays([Duration::from_millis(50); 400])
}

/// A replica on HTTP, where `ada` has the scope `tickets` and `bob` has none.
pub(crate) struct TestServer {
    pub(crate) url: String,
    pub(crate) events: EventsHandle,
    pub(crate) server: ServerHandle,
    serving: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl TestServer {
    pub(crate) async fn start(events: Events) -> Self {
        Self::start_on(&MemoryStore::new(), events, "127.0.0.1:0").await
    }

    pub(crate) async fn start_on(store: &MemoryStore, events: Events, address: &str) -> Self {
        Self::serve(
            Server::new("desk", "1.0.0").store(store.clone()),
            events,
            address,
        )
        .await
    }

    pub(crate) async fn serve(server: Server, events: Events, address: &str) -> Self {
        let tokens = StaticTokens::new()
            .token("ada", Principal::new("ada").with_scopes(["tickets"]))
            .token("bob", Principal::new("bob"));
        let handle = events.handle();
        let server = server
            .key_ring(KeyRing::new("a key that all replicas of these tests have").unwrap())
            .auth(tokens)
            .extension(events);
        let control = server.handle();
        // With a small send buffer, a client that stops reading stalls the server after a few events.
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.set_send_buffer_size(96 << 10).unwrap();
        socket.bind(address.parse().unwrap()).unwrap();
        let server = server.listen(socket.listen(1024).unwrap()).unwrap();
        let url = server.url();
        Self {
            url,
            events: handle,
            server: control,
            serving: tokio::spawn(server.serve()),
        }
    }

    pub(crate) async fn stop(self) {
        with_timeout(self.server.shutdown()).await;
        with_timeout(self.serving).await.unwrap().unwrap();
    }

    pub(crate) async fn connect_as(&self, user: &str) -> Client {
        connect_with_token(&self.url, user).await
    }

    pub(crate) async fn emit_ticket(&self, title: &str) {
        self.events
            .emit(OpenedEvent, &create_ticket(title, Priority::High))
            .await
            .unwrap();
    }
}

pub(crate) async fn connect_with_token(url: &str, token: &str) -> Client {
    let client = Client::builder().header("authorization", format!("Bearer {token}"));
    client.connect(url).await.unwrap()
}

pub(crate) fn create_ticket(title: &str, priority: Priority) -> Ticket {
    Ticket {
        title: title.to_owned(),
        priority,
    }
}

/// The next ticket's title, or `"(gap)"`.
pub(crate) async fn read_title(tickets: &mut Subscription<Ticket>) -> String {
    match with_timeout(tickets.try_next()).await.unwrap().unwrap() {
        Received::Event(event) => event.payload.title,
        _ => "(gap)".to_owned(),
    }
}

/// Sends `params` unmodified, with the headers that mirror them.
pub(crate) fn send_raw(client: &Client, method: &str, params: &Value) -> RawEvents {
    let header_schema = serde_json::json!({"properties": {"priority": {"type": "string", "x-mcp-header": "Priority"}}});
    let call = client
        .connection()
        .raw(&Message::new(method, Payload::encode(params).unwrap()));
    let call = params["name"]
        .as_str()
        .into_iter()
        .fold(call, |call, name| call.subject(name));
    call.mirror(header_schema.as_object().unwrap())
        .long_lived()
        .send()
}

/// The method and parameters of the next notification, or `"result"` and the result.
pub(crate) async fn read_message(events: &mut RawEvents) -> Result<(String, Value), RpcError> {
    match with_timeout(events.try_next()).await {
        Ok(Some(RawEvent::Notification(value))) => Ok((
            value.method().replace("notifications/events/", ""),
            value.params().decode().unwrap(),
        )),
        Ok(Some(RawEvent::Result(value))) => Ok(("result".to_owned(), value.decode().unwrap())),
        Err(CallError::Rpc(error)) => Err(error),
        other => panic!("{other:?}"),
    }
}

pub(crate) async fn call_method(
    client: &Client,
    method: &str,
    params: Value,
) -> Result<Value, RpcError> {
    Ok(read_message(&mut send_raw(client, method, &params))
        .await?
        .1)
}
