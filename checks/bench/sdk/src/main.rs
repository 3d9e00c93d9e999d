//! The work on this SDK. Every setting is at its default.

mod layers;
mod shapes;

use std::convert::Infallible;

use futures_util::stream;
use mcp_sdk::server::{KeyRing, ToolHandler};
use mcp_sdk::store::RedisStore;
use mcp_sdk::types::{CallToolResult, Tool};
use mcp_sdk::{Client, Server, Stream, mcp_tool};
use workload::Result;

/// Adds two integers.
#[mcp_tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Returns its text.
#[mcp_tool]
async fn echo(text: String) -> String {
    text
}

/// Counts up from zero.
#[mcp_tool]
fn count(to: u64) -> impl Stream<Item = u64> {
    stream::iter(0..to)
}

fn server(tools: usize) -> Result<Server> {
    let server = Server::new("bench", "1.0.0");
    let mut server = server.tool(AddTool).tool(EchoTool).tool(CountTool);
    for filler in workload::fillers(tools - 3) {
        let mut tool = Tool::new(filler.name, filler.schema);
        tool.description = Some(filler.description);
        let run = |_, _| async { Ok::<_, Infallible>(CallToolResult::new(Vec::new())) };
        server = server.tool(ToolHandler::new(tool, run)?);
    }
    Ok(server)
}

async fn serve(server: Server) -> Result {
    let server = server.bind(workload::ANY_PORT).await?;
    workload::print_address(server.local_addr());
    Ok(server.serve().await?)
}

#[tokio::main]
async fn main() -> Result {
    let (role, argument) = workload::role();
    match role.as_str() {
        "serve" => serve(server(argument.parse()?)?).await,
        "router" => workload::serve(server(argument.parse()?)?.into_router()).await,
        "redis" => {
            let store = RedisStore::connect(argument).await?;
            serve(server(4)?.store(store).key_ring(KeyRing::new([7; 32])?)).await
        }
        "shapes" => serve(shapes::server()).await,
        "protected" => serve(layers::protected(server(4)?).await?).await,
        "layered" => serve(layers::layered(server(4)?)).await,
        "events" => serve(layers::with_events()).await,
        "proxy" => {
            let proxy = mcp_host::Proxy::new("bench", mcp_host::Source::url(argument));
            serve(proxy.into_server()).await
        }
        "stdio" => Ok(server(4)?.serve_stdio().await?),
        "client" => {
            let client = Client::connect(argument).await?;
            workload::drive(move |a, b| {
                let call = client.add(a, b);
                async { Ok(call.await?) }
            })
            .await
        }
        _ => Err(format!("there is no role {role:?}").into()),
    }
}
