//! Runs the conversation over each transport, and keeps the messages as they were sent.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use futures::TryStreamExt;
use mcp_sdk::types::ProtocolVersion;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use crate::conversation;

/// What each side of one connection sent.
#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) client: Vec<Value>,
    pub(crate) server: Vec<Value>,
    /// The server's responses to requests that were invalid on purpose.
    pub(crate) rejections: Vec<Value>,
}

/// The bytes of each request body and each response body.
#[derive(Default)]
struct Bodies {
    requests: Vec<Vec<u8>>,
    responses: Vec<Vec<u8>>,
}

pub(crate) async fn over_http(version: ProtocolVersion) -> Result<Transcript> {
    let bodies = Arc::new(Mutex::new(Bodies::default()));
    let app = interop::server()
        .into_router()
        .layer(from_fn_with_state(Arc::clone(&bodies), record));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let serving = tokio::spawn(axum::serve(listener, app).into_future());

    let path = if version == ProtocolVersion::V2024_11_05 {
        "/sse"
    } else {
        "/mcp"
    };
    let client = conversation::client(version)
        .connect(format!("{origin}{path}"))
        .await?;
    conversation::run_conversation(&client).await?;
    let mut transcript = Transcript::default();
    {
        let bodies = bodies.lock().expect("recording does not panic");
        transcript.client = messages(&bodies.requests.join(&b'\n'))?;
        transcript.server = messages(&bodies.responses.join(&b'\n'))?;
    }

    // Each of these lacks a header: the session's id, or the mirror of the method.
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta(version)}});
    let post = reqwest::Client::builder()
        .no_proxy()
        .build()?
        .post(format!("{origin}/mcp"));
    let post = post
        .header("content-type", "application/json")
        .header("mcp-protocol-version", version.as_str());
    transcript.rejections = messages(&post.body(request.to_string()).send().await?.bytes().await?)?;
    serving.abort();
    Ok(transcript)
}

async fn record(
    State(bodies): State<Arc<Mutex<Bodies>>>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let index = {
        let mut bodies = bodies.lock().expect("recording does not panic");
        bodies.requests.push(body.to_vec());
        bodies.responses.push(Vec::new());
        bodies.responses.len() - 1
    };
    let response = next.run(Request::from_parts(parts, body.into())).await;
    // This tells a client to try the other transport, before there is a revision to validate against.
    if response.status() == StatusCode::METHOD_NOT_ALLOWED {
        return response;
    }
    response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect_ok(move |chunk| {
            bodies.lock().expect("recording does not panic").responses[index]
                .extend_from_slice(chunk);
        }))
    })
}

pub(crate) async fn over_stdio(version: ProtocolVersion, server: &str) -> Result<Transcript> {
    let folder = std::env::current_dir()?;
    let [sent, received] =
        ["client", "server"].map(|side| folder.join(format!("{version}-{side}.jsonl")));
    let mut tapped = Command::new("sh");
    tapped
        .args(["-c", r#"tee "$1" | "$0" --stdio | tee "$2""#, server])
        .args([&sent, &received]);
    conversation::run_conversation(&conversation::client(version).spawn(tapped).await?).await?;
    Ok(Transcript {
        client: messages(&std::fs::read(sent)?)?,
        server: messages(&std::fs::read(received)?)?,
        rejections: rejections(version, server).await?,
    })
}

async fn rejections(version: ProtocolVersion, server: &str) -> Result<Vec<Value>> {
    let mut lines = conversation::build_invalid_requests(version, &meta(version));
    let expected = lines.len();
    let opens = version < ProtocolVersion::V2026_07_28;
    if opens {
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}});
        let opening = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        lines.insert(0, opening.to_string());
    }
    let mut child = tokio::process::Command::new(server)
        .arg("--stdio")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = child.stdin.take().context("the server has no input")?;
    input
        .write_all((lines.join("\n") + "\n").as_bytes())
        .await?;
    drop(input);
    let mut input_responses = messages(&child.wait_with_output().await?.stdout)?;
    input_responses.retain(|response| response["id"] != 0);
    anyhow::ensure!(
        input_responses.len() == expected,
        "{expected} mistakes got {input_responses:?}"
    );
    Ok(input_responses)
}

fn meta(version: ProtocolVersion) -> Value {
    match version {
        ProtocolVersion::V2026_07_28 => json!({
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }),
        _ => json!({}),
    }
}

/// The JSON in `bytes`, which holds messages on lines of their own or in events.
fn messages(bytes: &[u8]) -> Result<Vec<Value>> {
    let lines = std::str::from_utf8(bytes)?.lines();
    lines
        .map(|line| line.strip_prefix("data:").unwrap_or(line).trim())
        .filter(|line| line.starts_with(['{', '[']))
        .map(|line| serde_json::from_str(line).with_context(|| format!("not JSON: {line}")))
        .collect()
}
