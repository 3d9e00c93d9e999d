//! A proxy that knows only HTTP.

use axum::Router;
use axum::body::Bytes;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, HeaderValue};
use axum::routing::post;
use workload::Result;

pub async fn run(url: &str) -> Result {
    let url: &reqwest::Url = Box::leak(Box::new(url.parse()?));
    let client: &reqwest::Client =
        Box::leak(Box::new(reqwest::Client::builder().no_proxy().build()?));
    let relay = async move |mut headers: HeaderMap, body: Bytes| {
        headers.remove(HOST);
        let response = client
            .post(url.clone())
            .headers(headers)
            .body(body)
            .send()
            .await
            .expect("a server");
        let json = const { HeaderValue::from_static("application/json") };
        (
            response.status(),
            [(CONTENT_TYPE, json)],
            response.bytes().await.expect("a body"),
        )
    };
    workload::serve(Router::new().route("/mcp", post(relay))).await
}
