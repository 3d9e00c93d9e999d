//! The work on rmcp, in the fastest set-up that we know.

use std::sync::Arc;
use std::time::Duration;

use rmcp::handler::server::router::tool::{ToolRoute, ToolRouter};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CallToolRequestParams, JsonObject, ProtocolVersion, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{
    StreamableHttpClientTransport, StreamableHttpServerConfig, StreamableHttpService,
};
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

#[derive(Deserialize, schemars::JsonSchema)]
struct Add {
    a: i64,
    b: i64,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

/// rmcp makes a handler for each stateless request, so the router is built once and shared.
#[derive(Clone, Copy)]
struct Bench {
    router: &'static ToolRouter<Self>,
}

#[tool_router]
impl Bench {
    fn new(tools: usize) -> Self {
        let mut router = Self::tool_router();
        for filler in workload::fillers(tools - 2) {
            let tool = Tool::new(filler.name, filler.description, filler.schema);
            router.add_route(ToolRoute::new(tool, |_: &Self| String::new()));
        }
        Self {
            router: Box::leak(Box::new(router)),
        }
    }

    // Text alone is rmcp's cheapest result. The other implementations send structured content too.
    #[tool(description = "Adds two integers.")]
    fn add(&self, Parameters(Add { a, b }): Parameters<Add>) -> String {
        (a + b).to_string()
    }

    #[tool(description = "Returns its text.")]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Bench {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools();
        ServerConfig::new(capabilities.enable_tool_list_changed().build())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }
}

async fn serve(bench: Bench) -> workload::Result {
    let mut sessions = LocalSessionManager::default();
    // With the default of a minute, each call in a session scans all the calls of that minute.
    sessions.session_config.completed_cache_ttl = Duration::ZERO;
    sessions.session_config.sse_retry = None;
    let config = StreamableHttpServerConfig::default()
        .with_json_response(true)
        .with_sse_keep_alive(None)
        .with_sse_retry(None);
    let service = StreamableHttpService::new(move || Ok(bench), Arc::new(sessions), config);
    workload::serve(axum::Router::new().route_service("/mcp", service)).await
}

async fn client(url: String) -> workload::Result {
    // rmcp's own HTTP client keeps no idle connection.
    let pooled = reqwest::Client::builder().no_proxy().build()?;
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .max_concurrent_requests(workload::IN_FLIGHT);
    let lifecycle = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
    };
    let transport = StreamableHttpClientTransport::with_client(pooled, config);
    let client = Arc::new(().serve_with_lifecycle(transport, lifecycle).await?);
    workload::drive(move |a, b| {
        let client = Arc::clone(&client);
        async move {
            let arguments = JsonObject::from_iter([("a".into(), a.into()), ("b".into(), b.into())]);
            let call = CallToolRequestParams::new("add").with_arguments(arguments);
            let result = client.peer().call_tool(call).await?;
            let sum = result.structured_content.and_then(|sum| sum.as_i64());
            Ok(sum.ok_or("the result has no sum")?)
        }
    })
    .await
}

#[tokio::main]
async fn main() -> workload::Result {
    let (role, argument) = workload::role();
    match role.as_str() {
        "serve" => serve(Bench::new(argument.parse()?)).await,
        "stdio" => {
            let running = Bench::new(4).serve(rmcp::transport::stdio()).await?;
            running.waiting().await?;
            Ok(())
        }
        "client" => client(argument).await,
        _ => Err("give a role: serve TOOLS, stdio or client URL".into()),
    }
}
