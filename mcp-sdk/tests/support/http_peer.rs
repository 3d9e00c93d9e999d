//! A peer that builds raw HTTP requests, for a router in memory or for a socket.

use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, BodyDataStream, to_bytes};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use futures::StreamExt;
use mcp_sdk::{Server, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower_service::Service;

pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

#[mcp_tool]
pub(crate) fn echo(text: String) -> String {
    text
}

/// A server with the tool `echo`.
pub(crate) fn server() -> Server {
    Server::new("test", "1").tool(EchoTool)
}

/// A request that is valid until a test changes it.
#[derive(Clone, Debug)]
pub(crate) struct Post {
    target: (&'static str, String),
    headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Post {
    /// With no MCP headers.
    pub(crate) fn bare(body: impl ToString) -> Self {
        let post = Self {
            target: ("POST", "/mcp".to_owned()),
            headers: HeaderMap::new(),
            body: body.to_string().into(),
        };
        post.header("host", "localhost")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
    }

    /// Under 2026-07-28.
    pub(crate) fn request(method: &str, params: Value) -> Self {
        let name = params["name"].as_str().map(str::to_owned);
        let post = Self::bare(message(method, params))
            .set(&["params", "_meta", VERSION], json!("2026-07-28"))
            .set(&["params", "_meta", CAPABILITIES], json!({}))
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", method);
        name.into_iter()
            .fold(post, |post, name| post.header("mcp-name", name))
    }

    pub(crate) fn call(name: &str, arguments: Value) -> Self {
        Self::request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    /// Its result is the text "hello".
    pub(crate) fn hello() -> Self {
        Self::call("echo", json!({"text": "hello"}))
    }

    pub(crate) fn initialize(version: &str) -> Self {
        let info = json!({"name": "peer", "version": "1"});
        let params =
            json!({"protocolVersion": version, "capabilities": {"roots": {}}, "clientInfo": info});
        Self::bare(message("initialize", params))
    }

    /// The same message in a session.
    pub(crate) fn in_session(self, session: &str) -> Self {
        self.unset(&["params", "_meta", VERSION])
            .unset(&["params", "_meta", CAPABILITIES])
            .without("mcp-protocol-version")
            .without("mcp-method")
            .without("mcp-name")
            .header("mcp-session-id", session)
    }

    /// Requests the items of a stream as they are produced.
    pub(crate) fn live(self) -> Self {
        self.set(&["params", "_meta", "rs.mcp-sdk/stream"], json!({}))
    }

    pub(crate) fn to(mut self, method: &'static str, uri: &str) -> Self {
        self.target = (method, uri.to_owned());
        self
    }

    pub(crate) fn header(self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        self.without(name).append_header(name, value)
    }

    pub(crate) fn append_header(mut self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        let value = HeaderValue::from_bytes(value.as_ref()).unwrap();
        self.headers.append(HeaderName::from_static(name), value);
        self
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }

    pub(crate) fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub(crate) fn set(self, path: &[&str], value: Value) -> Self {
        let mut json = self.json();
        *path.iter().fold(&mut json, |json, key| &mut json[key]) = value;
        self.body(json.to_string())
    }

    pub(crate) fn unset(self, path: &[&str]) -> Self {
        let (mut json, (last, path)) = (self.json(), path.split_last().unwrap());
        let parent = path.iter().fold(&mut json, |json, key| &mut json[key]);
        parent.as_object_mut().unwrap().remove(*last);
        self.body(json.to_string())
    }

    pub(crate) fn into_request(self) -> Request<Body> {
        let request = Request::builder().method(self.target.0).uri(self.target.1);
        let mut request = request.body(self.body.into()).unwrap();
        *request.headers_mut() = self.headers;
        request
    }

    /// The request line and the headers, with `framing` as the last of them.
    pub(crate) fn head(&self, framing: &str) -> String {
        let line =
            |(name, value): (_, &HeaderValue)| format!("{name}: {}\r\n", value.to_str().unwrap());
        let headers: String = self.headers.iter().map(line).collect();
        let (method, uri) = &self.target;
        format!("{method} {uri} HTTP/1.1\r\nconnection: close\r\n{headers}{framing}\r\n\r\n")
    }

    /// Sends the request on a new connection, and reads nothing.
    pub(crate) async fn connect_and_send(&self, address: SocketAddr) -> TcpStream {
        let head = self.head(&format!("content-length: {}", self.body.len()));
        connect_and_write(address, &[head.as_bytes(), &self.body].concat()).await
    }

    /// Sends the request on a new connection, and returns the raw response.
    pub(crate) async fn send_to(&self, address: SocketAddr) -> String {
        read_to_end(&mut self.connect_and_send(address).await).await
    }
}

pub(crate) fn message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

/// Serves on a free loopback port until the runtime ends.
pub(crate) async fn listen(server: Server) -> SocketAddr {
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr();
    tokio::spawn(server.serve());
    address
}

pub(crate) async fn connect_and_write(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    socket
}

/// Reads until the server closes the connection.
pub(crate) async fn read_to_end(socket: &mut TcpStream) -> String {
    let mut text = String::new();
    with_timeout(socket.read_to_string(&mut text))
        .await
        .unwrap();
    text
}

#[derive(Clone)]
pub(crate) struct Peer(pub(crate) Router);

impl Peer {
    pub(crate) fn new(server: Server) -> Self {
        Self(server.into_router())
    }

    pub(crate) async fn respond(&self, request: Request<Body>) -> Response<Body> {
        self.0.clone().call(request).await.unwrap()
    }

    pub(crate) async fn send(&self, post: Post) -> Reply {
        Reply::from_response(self.respond(post.into_request()).await).await
    }

    /// The body of a reply that must be an event stream.
    pub(crate) async fn events(&self, post: Post) -> BodyDataStream {
        let response = self.respond(post.into_request()).await;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        response.into_body().into_data_stream()
    }

    /// The id of a new session.
    pub(crate) async fn session(&self, version: &str) -> String {
        let reply = self.send(Post::initialize(version)).await;
        assert_eq!(reply.result()["protocolVersion"], version);
        reply.header("mcp-session-id").unwrap().to_owned()
    }

    /// Checks that the server still serves.
    pub(crate) async fn assert_healthy(&self) {
        assert_eq!(self.send(Post::hello()).await.text(), "hello");
    }
}

pub(crate) async fn chunk(events: &mut BodyDataStream) -> String {
    String::from_utf8(events.next().await.unwrap().unwrap().into()).unwrap()
}

/// Reads up to the next chunk that contains `expected_text`.
pub(crate) async fn read_chunk_containing(
    events: &mut BodyDataStream,
    expected_text: &str,
) -> String {
    loop {
        let chunk = chunk(events).await;
        if chunk.contains(expected_text) {
            return chunk;
        }
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Reply {
    pub(crate) async fn from_response(response: Response<Body>) -> Self {
        let (parts, body) = response.into_parts();
        Self {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap(),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn messages(&self) -> Vec<Value> {
        let parse = |text| serde_json::from_str(text).expect(&self.body);
        if self.header("content-type") != Some("text/event-stream") {
            return vec![parse(&self.body)];
        }
        let data = self
            .body
            .lines()
            .filter_map(|line| line.strip_prefix("data: "));
        data.filter(|data| !data.is_empty()).map(parse).collect()
    }

    pub(crate) fn last(&self) -> Value {
        self.messages().pop().expect(&self.body)
    }

    #[track_caller]
    pub(crate) fn result(&self) -> Value {
        assert!(
            self.status == 200 && self.last()["result"].is_object(),
            "{self:?}"
        );
        self.last()["result"].take()
    }

    /// The text of a call that succeeded.
    #[track_caller]
    pub(crate) fn text(&self) -> String {
        assert_ne!(self.result()["isError"], true, "{self:?}");
        self.result()["content"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Asserts an `isError` result that contains `expected_text`.
    #[track_caller]
    pub(crate) fn assert_tool_error(&self, expected_text: &str) {
        let result = self.result();
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        assert!(
            result["isError"] == true && text.contains(expected_text),
            "no {expected_text:?} in {self:?}"
        );
    }

    /// Asserts a JSON-RPC error whose message contains `expected_text`.
    #[track_caller]
    pub(crate) fn assert_error(&self, status: u16, code: i64, expected_text: &str) {
        let error = &self.last()["error"];
        let has_text = error["message"]
            .as_str()
            .is_some_and(|text| text.contains(expected_text));
        assert!(
            self.status == status && error["code"] == code && has_text,
            "not {status}, {code} and {expected_text:?}: {self:?}"
        );
    }
}
