//! A scripted HTTP server for the client's tests.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::{Stream, StreamExt};
use mcp_sdk::__private::typed::ToolSpec;
use mcp_sdk::client::Client;
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::sync::watch;

pub(crate) static PLAIN: ToolSpec = ToolSpec {
    name: "t",
    repeatable: false,
    read_only: false,
    headers: &[],
};
pub(crate) static REPEATABLE: ToolSpec = ToolSpec {
    name: "t",
    repeatable: true,
    read_only: false,
    headers: &[],
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProtocolMode {
    Stateless,
    Sessions,
}

/// One request that the mock received.
#[derive(Clone, Debug)]
pub(crate) struct RecordedRequest {
    /// The JSON-RPC method, `answer` for a response, or the HTTP method if it is not POST.
    pub(crate) method: String,
    /// The index among requests with the same method.
    pub(crate) nth: usize,
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl RecordedRequest {
    pub(crate) fn params(&self) -> &Value {
        &self.body["params"]
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn result(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.body["id"], "result": result})
    }

    pub(crate) fn ok(&self, result: Value) -> Option<Response> {
        Some(axum::Json(self.result(result)).into_response())
    }

    pub(crate) fn error(&self, status: u16, code: i64, data: Value) -> Option<Response> {
        let error = json!({"code": code, "message": "refused", "data": data});
        let body = json!({"jsonrpc": "2.0", "id": self.body["id"], "error": error});
        Some((StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response())
    }

    pub(crate) fn item(&self, seq: u64, item: impl Into<Value>) -> Value {
        let params = json!({"requestId": self.body["id"], "seq": seq, "item": item.into()});
        notification("notifications/rs.mcp-sdk/item", params)
    }

    pub(crate) fn result_with_count(&self, count: u64) -> Value {
        let meta = json!({"rs.mcp-sdk/count": count});
        self.result(json!({"content": [], "structuredContent": [], "_meta": meta}))
    }
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub(crate) fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub(crate) fn event(message: &Value) -> String {
    format!("data: {message}\n\n")
}

pub(crate) fn status(code: u16, headers: &[(&'static str, &str)]) -> Option<Response> {
    let builder = Response::builder().status(code);
    let builder = (headers.iter()).fold(builder, |b, (name, value)| b.header(*name, *value));
    Some(builder.body(Body::empty()).unwrap())
}

pub(crate) fn sse_stream(chunks: impl Stream<Item = String> + Send + 'static) -> Option<Response> {
    let body = Body::from_stream(chunks.map(|chunk| Ok::<_, Infallible>(Bytes::from(chunk))));
    Some(([("content-type", "text/event-stream")], body).into_response())
}

/// An event stream that ends after `text`.
pub(crate) fn sse(text: String) -> Option<Response> {
    sse_stream(futures::stream::iter([text]))
}

/// A JSON body, as it is written.
pub(crate) fn body(code: u16, bytes: impl Into<Body>) -> Option<Response> {
    let response = Response::builder()
        .status(code)
        .header("content-type", "application/json");
    Some(response.body(bytes.into()).unwrap())
}

/// A response whose headers never come.
pub(crate) fn pending_response() -> Option<Response> {
    status(200, &[("x-never", "")])
}

/// Moves the clock on. It stays running, since a paused one would jump while a socket is awaited.
pub(crate) async fn advance_clock(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

/// The event streams that a mock holds open, for the test to write to.
#[derive(Clone, Default)]
pub(crate) struct OpenStreams(watch::Sender<Vec<UnboundedSender<String>>>);

impl OpenStreams {
    pub(crate) fn start(&self, first: String) -> Option<Response> {
        let (sender, chunks) = unbounded();
        sender.unbounded_send(first).unwrap();
        self.0.send_modify(|all| all.push(sender));
        sse_stream(chunks)
    }

    pub(crate) fn send(&self, message: &Value) {
        let all = self.0.borrow();
        all.last().unwrap().unbounded_send(event(message)).unwrap();
    }

    pub(crate) fn write(&self, text: &str) {
        let _ = self.0.borrow().last().unwrap().unbounded_send(text.into());
    }

    pub(crate) fn end(&self) {
        self.0.borrow().last().unwrap().close_channel();
    }

    /// Returns when the client has disconnected from the newest stream.
    pub(crate) async fn wait_for_disconnect(&self) {
        let sender = self.0.borrow().last().unwrap().clone();
        with_timeout(async {
            while sender.unbounded_send(":\n".into()).is_ok() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        })
        .await;
    }
}

pub(crate) struct Mock {
    pub(crate) url: String,
    recorded: watch::Sender<Vec<RecordedRequest>>,
}

impl Mock {
    /// A request for which `script` returns `None` gets the default response for `mode`.
    pub(crate) async fn start(
        mode: ProtocolMode,
        script: impl Fn(&RecordedRequest) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let recorded = watch::Sender::new(Vec::<RecordedRequest>::new());
        let (script, log) = (Arc::new(script), recorded.clone());
        let app = axum::Router::new().fallback(move |request: Request| async move {
            let mut request = read(request).await;
            log.send_modify(|all| {
                request.nth = all
                    .iter()
                    .filter(|recorded| recorded.method == request.method)
                    .count();
                all.push(request.clone());
            });
            let response = script(&request)
                .or_else(|| default_response(mode, &request))
                .unwrap();
            if response.headers().contains_key("x-never") {
                std::future::pending::<()>().await;
            }
            response
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
        Self { url, recorded }
    }

    /// A mock that runs `script` only for `method`.
    pub(crate) async fn on(
        mode: ProtocolMode,
        method: &'static str,
        script: impl Fn(&RecordedRequest) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        Self::start(mode, move |recorded| {
            (recorded.method == method).then(|| script(recorded))?
        })
        .await
    }

    pub(crate) async fn client(&self) -> Client {
        Client::connect(&self.url).await.unwrap()
    }

    pub(crate) fn all(&self, method: &str) -> Vec<RecordedRequest> {
        let all = self.recorded.borrow();
        all.iter()
            .filter(|recorded| recorded.method == method)
            .cloned()
            .collect()
    }

    pub(crate) fn order(&self) -> Vec<String> {
        self.recorded
            .borrow()
            .iter()
            .map(|recorded| recorded.method.clone())
            .collect()
    }

    /// Waits for the first request of a kind.
    pub(crate) async fn first(&self, method: &str) -> RecordedRequest {
        self.nth(method, 0).await
    }

    pub(crate) async fn nth(&self, method: &str, nth: usize) -> RecordedRequest {
        let mut all = self.recorded.subscribe();
        let has_come =
            |recorded: &RecordedRequest| recorded.method == method && recorded.nth == nth;
        drop(with_timeout(all.wait_for(|all| all.iter().any(has_come))).await);
        self.all(method).remove(nth)
    }
}

async fn read(request: Request) -> RecordedRequest {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let method = match parts.method {
        Method::POST => body["method"].as_str().unwrap_or("answer").to_owned(),
        other => other.to_string(),
    };
    RecordedRequest {
        method,
        nth: 0,
        path: parts.uri.to_string(),
        headers: parts.headers,
        body,
    }
}

pub(crate) fn build_handshake_result(version: &Value) -> Value {
    json!({
        "protocolVersion": version,
        "supportedVersions": [version],
        "serverInfo": {"name": "mock", "version": "1"},
        "instructions": "Be brief.",
        "capabilities": {"logging": {}, "tools": {"listChanged": true}, "resources": {"subscribe": true}},
    })
}

fn default_response(mode: ProtocolMode, recorded: &RecordedRequest) -> Option<Response> {
    match (recorded.method.as_str(), mode) {
        ("server/discover", ProtocolMode::Stateless) => {
            recorded.ok(build_handshake_result(&json!("2026-07-28")))
        }
        ("server/discover", ProtocolMode::Sessions) => recorded.error(400, -32000, Value::Null),
        ("initialize", _) => {
            let mut response = recorded.ok(build_handshake_result(
                &recorded.params()["protocolVersion"],
            ))?;
            let id = format!("s{}", recorded.nth).parse().unwrap();
            response.headers_mut().insert("mcp-session-id", id);
            Some(response)
        }
        ("GET", _) => status(405, &[]),
        ("tools/call", _) => recorded.ok(text("done")),
        (method, _) if method == "answer" || recorded.body["id"].is_null() => status(202, &[]),
        _ => recorded.ok(json!({})),
    }
}
