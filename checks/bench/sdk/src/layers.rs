//! The small call behind a token, a mount and middleware, and an event.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::{Router, routing::get};
use mcp_events::{EmitError, Events, EventsHandle, mcp_event};
use mcp_sdk::auth::{JwtVerifier, Protection};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Server, State, mcp_tool};
use workload::Result;

/// Takes the token in `token.txt`. The private half of its key was never kept.
pub async fn protected(server: Server) -> Result<Server> {
    let listener = tokio::net::TcpListener::bind(workload::ANY_PORT).await?;
    let keys = format!("http://{}/keys", listener.local_addr()?);
    let issuer = Router::new().route("/keys", get(async || include_str!("../keys.json")));
    tokio::spawn(axum::serve(listener, issuer).into_future());
    let verifier = JwtVerifier::new("https://issuer.example").jwks_uri(keys);
    Ok(server.auth(Protection::new("http://localhost/mcp", verifier)))
}

#[derive(Default)]
struct Count(AtomicU64);

impl Middleware for Count {
    async fn request(
        &self,
        _: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> std::result::Result<Payload, RpcError> {
        let result = next.run(request).await;
        self.0.fetch_add(1, Ordering::Relaxed);
        result
    }
}

pub fn layered(server: Server) -> Server {
    let outer = Server::new("bench", "1.0.0").mount(server);
    (0..3).fold(outer, |server, _| server.middleware(Count::default()))
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Tick {
    number: i64,
}

/// A number was published.
#[mcp_event]
fn ticked(_: &Tick) -> bool {
    true
}

/// Publishes a number.
#[mcp_tool]
async fn publish(events: &State<EventsHandle>, a: i64) -> std::result::Result<i64, EmitError> {
    events
        .emit(TickedEvent, &Tick { number: a })
        .await
        .map(|()| a)
}

pub fn with_events() -> Server {
    Server::new("bench", "1.0.0")
        .tool(PublishTool)
        .extension(Events::new().event(TickedEvent))
}
