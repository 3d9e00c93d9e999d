//! Our side of the interop checks: one server with every feature, and a client that answers every
//! kind of input request.

mod catalog;
mod input_requests;
mod input_responses;
mod values;

pub use self::input_responses::{MODEL_REPLY, ROOT, USER_NAME, build_responding_client};

use mcp_sdk::Server;
use mcp_sdk::types::{Icon, Implementation};

/// The server that other people's clients call. It fills in the optional fields that it can, since
/// those are what an old peer may reject.
pub fn server() -> Server {
    Server::new("interop", "1.0.0")
        .info(identity("interop"))
        .instructions("Call anything.")
        .tools(catalog::Catalog)
        .tools(input_requests::InputRequests)
        .tools(values::Values)
}

fn identity(name: &str) -> Implementation {
    Implementation::new(name, "1.0.0")
        .with_title("Interop")
        .with_description("A peer in the interop checks.")
        .with_website_url("https://example.com/")
        .with_icons([Icon::new("https://example.com/icon.png")])
}
