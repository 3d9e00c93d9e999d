//! An MCP server mounted in an existing axum app, under the app's own middleware.
//!
//! `axum-app ADDRESS` serves the app. With no argument it calls itself once, and exits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::routing::get;
use axum::{Router, middleware};
use mcp_sdk::{Client, Context, Server, State, mcp_tool};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Tenant(String);

type Visits = Arc<Mutex<HashMap<Tenant, u64>>>;

/// Counts a visit, and returns the tenant's total.
#[mcp_tool]
fn visit(cx: &Context, visits: &State<Visits>) -> Result<u64, &'static str> {
    let tenant = cx
        .extensions()
        .get::<Tenant>()
        .ok_or("send the header X-Tenant")?;
    let mut visits = visits.lock().map_err(|_| "the counts are lost")?;
    let count = visits.entry(tenant.clone()).or_default();
    *count += 1;
    Ok(*count)
}

async fn find_tenant(mut request: Request) -> Request {
    let name = request
        .headers()
        .get("x-tenant")
        .and_then(|name| name.to_str().ok());
    if let Some(tenant) = name.map(|name| Tenant(name.to_owned())) {
        request.extensions_mut().insert(tenant);
    }
    request
}

fn app() -> Router {
    let visits = Visits::default();
    let mcp = Server::new("visits", "1.0.0")
        .state(Arc::clone(&visits))
        .tool(VisitTool);
    let tenants = move || async move { visits.lock().map_or(0, |visits| visits.len()).to_string() };
    Router::new()
        .route("/tenants", get(tenants))
        .nest("/api", mcp.into_router())
        .layer(middleware::map_request(find_tenant))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use axum::serve::ListenerExt;

    let address = std::env::args().nth(1);
    let listener =
        tokio::net::TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:0")).await?;
    let url = format!("http://{}/api/mcp", listener.local_addr()?);
    println!("{url}");
    // Without this, each streamed item can wait 40 ms for the one before to be acknowledged.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let serving = tokio::spawn(axum::serve(listener, app()).into_future());
    if address.is_some() {
        return Ok(serving.await??);
    }

    let client = Client::builder()
        .header("x-tenant", "acme")
        .connect(url)
        .await?;
    println!(
        "visits: {}, then {}",
        client.visit().await?,
        client.visit().await?
    );
    Ok(())
}
