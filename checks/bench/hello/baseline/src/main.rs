//! One JSON route on axum.

use axum::routing::post;
use axum::{Json, Router};

#[derive(serde::Deserialize)]
struct Add {
    a: i64,
    b: i64,
}

async fn add(Json(Add { a, b }): Json<Add>) -> Json<i64> {
    Json(a + b)
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
    axum::serve(listener, Router::new().route("/add", post(add))).await
}
