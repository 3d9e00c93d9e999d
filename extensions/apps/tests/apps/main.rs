//! Views, from the server's side and from the host's. `cargo xtask interop apps` runs one in a browser.

mod host;
mod server;

use mcp_apps::client::{self, Apps};
use mcp_apps::{Permission, View, Visibility};
use mcp_sdk::{Client, Server, mcp_tool};

fn map() -> View {
    View::new("ui://atlas/map", "<!doctype html><title>Map</title>")
        .connect_domains(["https://api.example.com", "wss://live.example.com:8443"])
        .resource_domains(["https://*.tiles.example.com"])
        .wasm()
        .permission(Permission::Geolocation)
        .permission(Permission::ClipboardWrite)
        .border(false)
}

#[mcp_tool(with = map())]
fn locate(place: String) -> String {
    format!("{place} is here")
}

#[mcp_tool(with = [Visibility::APP, map()])]
fn pan(east: i32) -> i32 {
    east
}

#[mcp_tool(with = Visibility::MODEL)]
fn book() {}

fn create_tool_server() -> Server {
    let server = Server::new("atlas", "1.0.0");
    server.tool(LocateTool).tool(PanTool).tool(BookTool)
}

fn create_server() -> Server {
    create_tool_server().extension(mcp_apps::extension())
}

async fn connect_host(server: Server) -> Apps {
    let builder = Client::builder().extension(client::extension());
    builder.in_process(server).await.unwrap().into()
}

async fn list_tool_names(client: &Client) -> Vec<String> {
    let tools = client.tools().list().await.unwrap();
    tools.into_iter().map(|tool| tool.name).collect()
}
