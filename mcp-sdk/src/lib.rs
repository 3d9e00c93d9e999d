//! Model Context Protocol servers and typed clients from one attribute.
//!
//! [`#[mcp_tool]`](mcp_tool) on a plain function yields the tool's definition, its handler and a
//! typed client method. A [`Server`] serves such functions and a [`Client`] calls them, under every
//! revision from 2024-11-05 to 2026-07-28.
//!
//! ```
//! use mcp_sdk::{Client, Server, mcp_tool};
//!
//! /// Adds two integers.
//! #[mcp_tool]
//! async fn add(a: i64, b: i64) -> i64 {
//!     a + b
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let server = Server::new("calc", "1.0.0").tool(AddTool).bind("127.0.0.1:0").await?;
//!     let url = server.url();
//!     tokio::spawn(server.serve());
//!
//!     let client = Client::connect(url).await?;
//!     assert_eq!(client.add(1, 2).await?, 3);
//!     Ok(())
//! }
//! ```
//!
//! # Tools
//!
//! A function's doc comments are what a model reads. An owned parameter is an argument, whose type
//! gives its JSON schema. A reference is injected: [`&Context`](Context), [`&State<T>`](State) or
//! [`&Principal`](Principal). An `Err` goes back to the model as a result that it can act on.
//!
//! ```
//! use std::collections::HashMap;
//!
//! use mcp_sdk::{CallError, Client, Server, State, mcp_tool};
//!
//! struct Prices(HashMap<String, u32>);
//!
//! /// Gives the price of an order, in cents.
//! #[mcp_tool(read_only)]
//! fn quote(
//!     prices: &State<Prices>,
//!     /// The product's name.
//!     product: String,
//!     #[schemars(range(min = 1, max = 99))] count: u32,
//! ) -> Result<u32, String> {
//!     let price = prices.0.get(&product).ok_or("there is no such product")?;
//!     Ok(price * count)
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let prices = Prices([("lamp".to_owned(), 1500)].into());
//! let client = Client::in_process(Server::new("shop", "1.0.0").state(prices).tool(QuoteTool)).await?;
//! assert_eq!(client.quote("lamp".into(), 2).await?, 3000);
//! assert!(matches!(client.quote("lamp".into(), 0).await, Err(CallError::Failed(_))));
//! # Ok(())
//! # }
//! ```
//!
//! [`Client::in_process`] is how to test a server. [`mcp_prompt`] and [`mcp_resource`] work as
//! [`mcp_tool`] does, and all three also go on the methods of an `impl` block or a trait.
//!
//! # Streams
//!
//! A function that returns a [`Stream`] sends each item as it is ready, and its client reads them so.
//!
//! ```
//! use futures::TryStreamExt;
//! use mcp_sdk::{Client, Server, Stream, mcp_tool};
//!
//! /// Counts down to zero.
//! #[mcp_tool]
//! fn countdown(from: u8) -> impl Stream<Item = u8> {
//!     futures::stream::iter((0..=from).rev())
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::in_process(Server::new("clock", "1.0.0").tool(CountdownTool)).await?;
//! let mut numbers = client.countdown(2).await?;
//! assert_eq!(numbers.try_next().await?, Some(2));
//! # Ok(())
//! # }
//! ```
//!
//! # Asking the user
//!
//! [`Context::elicit`] shows a form with the fields of a struct. The function waits for the
//! response and then continues, under every revision.
//!
//! ```
//! use mcp_sdk::types::{ElicitAction, ElicitResult, JsonObject};
//! use mcp_sdk::{AskError, Client, Context, Server, mcp_tool};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Guest {
//!     name: String,
//! }
//!
//! /// Greets the user.
//! #[mcp_tool]
//! async fn greet(cx: &Context) -> Result<String, AskError> {
//!     let guest: Guest = cx.elicit("guest", "Who is there?").await?;
//!     Ok(format!("Hello, {}.", guest.name))
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::builder().on_elicit(async |_form| {
//!     let answer = JsonObject::from_iter([("name".to_owned(), "Ada".into())]);
//!     ElicitResult::new(ElicitAction::Accept).with_content(answer)
//! });
//! let client = client.in_process(Server::new("door", "1.0.0").tool(GreetTool)).await?;
//! assert_eq!(client.greet().await?, "Hello, Ada.");
//! # Ok(())
//! # }
//! ```
//!
//! # Where to go next
//!
//! | To | See |
//! | --- | --- |
//! | Serve stdio, HTTP, or a part of an axum app | [`Server`] |
//! | Call any server, with or without its types | [`Client`] |
//! | Report progress, log, or notice a cancellation | [`Context`] |
//! | Change what a running server offers | [`server::ServerHandle`] |
//! | Add methods, extensions, middleware, computed lists or a transport | [`mcp_method`] and [`server`] |
//! | Bound memory, time and concurrency | [`server::Limits`] |
//! | Run replicas | [`store`] |
//!
//! The repository's `docs` folder has a tutorial and the manual.
//!
//! # Cargo features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `server` | yes | `Server`, `store` and the handlers; `http-server`, `stdio-server` and `redis` turn it on |
//! | `http-server` | yes | `Server::serve` and `Server::into_router`, on axum |
//! | `client` | yes | `Client` and the typed calls; `http-client`, `stdio-client` and `auth` turn it on |
//! | `http-client` | yes | `Client::connect`, on reqwest with rustls |
//! | `stdio` | yes | `Server::serve_stdio` and `Client::spawn` |
//! | `stdio-client` | yes | `Client::spawn` alone, with no server code |
//! | `stdio-server` | yes | `Server::serve_stdio` alone, with no client code |
//! | `redis` | no | `store::RedisStore`, for replicas |
//! | `auth` | no | OAuth, for servers and clients |
//! | `auth-server` | no | Protected servers alone, with no client code |
//! | `metrics` | no | Counts, durations and gauges through the `metrics` crate |
//! | `opentelemetry` | no | One trace across client and server, through `tracing-opentelemetry` |
//!
//! Without `server`, the attributes yield only typed clients. `Client::in_process` needs both
//! `client` and `server`.

#[cfg(any(feature = "auth", all(feature = "auth-server", feature = "server")))]
pub mod auth;
#[cfg(feature = "client")]
pub mod client;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
#[allow(
    missing_docs,
    unreachable_pub,
    reason = "what the attributes' output uses has to be `pub`"
)]
mod handler;
#[cfg(feature = "server")]
mod limits;
#[cfg(any(feature = "client", feature = "server"))]
mod middleware;
#[cfg(any(feature = "client", feature = "server"))]
mod runtime;
pub mod schema;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod store;
#[cfg(any(feature = "client", feature = "server"))]
pub mod telemetry;
#[cfg(feature = "client")]
#[allow(
    missing_docs,
    unreachable_pub,
    reason = "what the attributes' output uses has to be `pub`"
)]
mod typed;

/// Messages as they are on the wire, for middleware, proxies and methods without types.
pub mod message {
    pub use mcp_protocol::message::{Message, Payload};
}

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

#[doc(no_inline)]
pub use futures_util::Stream;
pub use mcp_types as types;
pub use {schemars, serde, serde_json};

#[doc = include_str!("attributes/method.md")]
pub use mcp_macros::mcp_method;
#[doc = include_str!("attributes/prompt.md")]
pub use mcp_macros::mcp_prompt;
#[doc = include_str!("attributes/resource.md")]
pub use mcp_macros::mcp_resource;
#[doc = include_str!("attributes/tool.md")]
pub use mcp_macros::mcp_tool;

#[cfg(feature = "client")]
pub use self::client::{CallError, Client, Streaming};
pub use self::handler::ask_error::AskError;
#[cfg(feature = "server")]
pub use self::handler::context::Context;
#[cfg(feature = "server")]
pub use self::handler::inject::FromContext;
pub use self::handler::output::content::WithContent;
pub use self::handler::output::error_traits::{ToRpcError, ToolError};
pub use self::handler::state::State;
#[cfg(feature = "server")]
pub use self::server::Server;
pub use mcp_auth::Principal;

/// The context of a call. Without the feature `server` it has no values and no methods: it exists
/// so that a trait whose methods take `&Context` still yields its typed client.
#[cfg(not(feature = "server"))]
#[derive(Clone, Debug)]
pub struct Context(std::convert::Infallible);
