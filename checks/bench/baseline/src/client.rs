//! A call on bare reqwest: a typed request out, and one typed pass over the reply.

use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Request, Url};
use serde::{Deserialize, Serialize};
use workload::Result;

use crate::wire::{BENCH, Implementation};

#[derive(Serialize)]
struct Call {
    jsonrpc: &'static str,
    id: u64,
    method: &'static str,
    params: Params,
}

#[derive(Serialize)]
struct Params {
    name: &'static str,
    arguments: Add,
    _meta: Meta,
}

#[derive(Serialize)]
struct Add {
    a: i64,
    b: i64,
}

#[derive(Serialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: &'static str,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    client: Implementation,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Capabilities,
}

#[derive(Serialize)]
struct Capabilities {}

#[derive(Deserialize)]
struct Reply {
    result: Sum,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sum {
    structured_content: i64,
}

fn body(a: i64, b: i64) -> serde_json::Result<Vec<u8>> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let call = Call {
        jsonrpc: "2.0",
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        method: "tools/call",
        params: Params {
            name: "add",
            arguments: Add { a, b },
            _meta: Meta {
                version: "2026-07-28",
                client: BENCH,
                capabilities: Capabilities {},
            },
        },
    };
    let mut body = Vec::with_capacity(512);
    serde_json::to_writer(&mut body, &call).map(|()| body)
}

pub async fn run(url: &str) -> Result {
    let headers = [
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "add"),
    ];
    let headers = HeaderMap::from_iter(headers.map(|(name, value)| {
        (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        )
    }));
    let client = Client::builder().no_proxy().build()?;
    let shared = &*Box::leak(Box::new((client, Url::parse(url)?, headers)));
    workload::drive(move |a, b| async move {
        let (client, url, headers) = shared;
        let mut request = Request::new(Method::POST, url.clone());
        *request.headers_mut() = headers.clone();
        *request.body_mut() = Some(body(a, b)?.into());
        let reply = client.execute(request).await?.bytes().await?;
        Ok(serde_json::from_slice::<Reply>(&reply)?
            .result
            .structured_content)
    })
    .await
}
