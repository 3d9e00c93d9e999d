//! A URL in an error value keeps only its scheme and host.

use std::error::Error;
use std::fmt;

use anyhow::Context as _;
use futures::{Stream, stream};
use mcp_sdk::server::ToolHandler;
use mcp_sdk::types::{CallToolResult, RpcError, Tool};
use mcp_sdk::{
    Context, FromContext, Server, ToolError, mcp_method, mcp_prompt, mcp_resource, mcp_tool,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpListener;

use crate::support::http_peer::{Peer, Post};

const URL: &str = "https://user:SECRET@api.example:8443/SECRET?key=SECRET#SECRET";

fn create_error() -> std::io::Error {
    std::io::Error::other(format!("cannot reach {URL}"))
}

#[mcp_tool]
async fn fetch(url: String) -> Result<String, reqwest::Error> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    client.get(url).send().await?.text().await
}

#[mcp_tool]
fn boxed() -> Result<(), Box<dyn Error + Send + Sync>> {
    Err(create_error().into())
}

#[mcp_tool]
fn chained() -> anyhow::Result<()> {
    Err(create_error()).context("the report failed")
}

#[mcp_tool]
fn streamed() -> impl Stream<Item = std::io::Result<u8>> {
    stream::iter([Ok(1), Err(create_error())])
}

struct Database;

impl FromContext for Database {
    type Error = std::io::Error;

    async fn from_context(_: &Context) -> std::io::Result<Self> {
        Err(create_error())
    }
}

#[mcp_tool]
fn extracted(_database: &Database) {}

#[mcp_prompt]
fn summary() -> std::io::Result<String> {
    Err(create_error())
}

#[mcp_resource(uri = "report://latest")]
fn report() -> std::io::Result<String> {
    Err(create_error())
}

#[mcp_method(name = "com.example/refresh")]
fn refresh() -> std::io::Result<()> {
    Err(create_error())
}

#[derive(Debug, Serialize, Deserialize)]
struct LoginRequired;

impl fmt::Display for LoginRequired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(URL)
    }
}

impl ToolError for LoginRequired {}

struct Authored;

#[mcp_tool]
impl Authored {
    #[mcp_tool]
    fn owned(&self) -> Result<(), String> {
        Err(URL.to_owned())
    }

    #[mcp_tool]
    fn borrowed(&self) -> Result<(), &str> {
        Err(URL)
    }

    #[mcp_tool]
    fn typed(&self) -> Result<(), LoginRequired> {
        Err(LoginRequired)
    }

    #[mcp_tool]
    fn rpc(&self) -> Result<(), RpcError> {
        Err(RpcError::internal(URL))
    }
}

fn create_closure_tool<E: fmt::Display + 'static>(name: &str, error: fn() -> E) -> ToolHandler {
    let schema = json!({"type": "object"}).as_object().unwrap().clone();
    let function = move |_, _| async move { Err::<CallToolResult, _>(error()) };
    ToolHandler::new(Tool::new(name, schema), function).unwrap()
}

#[tokio::test]
async fn a_failed_http_request_does_not_reveal_its_key() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "http://{}/v1?api_key=SECRET",
        listener.local_addr().unwrap()
    );
    tokio::spawn(async move { drop(listener.accept().await) });
    let peer = Peer::new(Server::new("s", "1").tool(FetchTool));
    let reply = peer.send(Post::call("fetch", json!({"url": url}))).await;
    assert_eq!(
        reply.result()["content"][0]["text"],
        "error sending request for url (http://127.0.0.1)"
    );
}

#[tokio::test]
async fn urls_are_redacted_in_every_kind_of_handler_and_in_causes() {
    let server = Server::new("s", "1")
        .expose_error_causes()
        .tool(BoxedTool)
        .tool(ChainedTool)
        .tool(StreamedTool)
        .tool(ExtractedTool)
        .tool(create_closure_tool("closure", create_error))
        .prompt(SummaryPrompt)
        .resource(ReportResource)
        .method(RefreshMethod);
    let peer = Peer::new(server);
    let tools = ["boxed", "chained", "streamed", "extracted", "closure"];
    let others = [
        Post::request("prompts/get", json!({"name": "summary"})).header("mcp-name", "summary"),
        Post::request("resources/read", json!({"uri": "report://latest"}))
            .header("mcp-name", "report://latest"),
        Post::request("com.example/refresh", json!({})),
    ];
    for post in tools
        .map(|name| Post::call(name, json!({})))
        .into_iter()
        .chain(others)
    {
        let body = peer.send(post).await.body;
        assert!(
            body.contains("cannot reach https://api.example\""),
            "{body}"
        );
        assert!(!body.contains("SECRET"), "{body}");
    }
}

#[tokio::test]
async fn text_that_the_author_wrote_is_unchanged() {
    let closure = create_closure_tool("closure", || URL.to_owned());
    let peer = Peer::new(Server::new("s", "1").tools(Authored).tool(closure));
    for name in ["owned", "borrowed", "typed", "rpc", "closure"] {
        let body = peer.send(Post::call(name, json!({}))).await.body;
        assert!(body.contains(URL), "{name}: {body}");
    }
}
