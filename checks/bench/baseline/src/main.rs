//! The same work with no SDK: one typed pass over the request, and the same reply.
//!
//! It checks no header, host, version or limit, keeps no session, and has no error to explain.

mod client;
mod relay;
mod streams;
mod wire;

use std::io::{self, BufRead, Write};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::stream;
use serde_json::value::RawValue;
use workload::Result;

use self::wire::Request;

/// `list` is the result of `tools/list`, serialised ahead of time.
async fn handle(State(list): State<&'static RawValue>, body: Bytes) -> Response {
    let Ok(Request { id, method, params }) = serde_json::from_slice(&body) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let arguments = params.arguments;
    let reply = match (method, params.name) {
        ("tools/call", "add") => wire::sum(id, arguments.a + arguments.b, params.meta.is_some()),
        ("tools/call", "echo") => wire::echo(id, &arguments.text),
        ("tools/call", "find") => {
            std::hint::black_box((arguments.key, arguments.status));
            let labels = arguments.labels.map_or(0, |labels| labels.len() as i64);
            wire::sum(id, i64::from(arguments.limit) + labels, true)
        }
        ("tools/call", "save") => wire::sum(id, arguments.rows.len() as i64, true),
        ("tools/call", "load") => wire::table(id, &workload::table::table(arguments.to)),
        ("tools/call", "count") => {
            return streams::count(id, arguments.to, stream::iter(0..arguments.to));
        }
        ("tools/call", "pace") => {
            return streams::count(id, arguments.to, workload::paced(arguments.to));
        }
        ("tools/call", "publish") => {
            streams::publish(id, arguments.a);
            wire::sum(id, arguments.a, true)
        }
        ("events/stream", _) => return streams::subscribe(),
        ("tools/list", _) => wire::reply(id, list, list.get().len()),
        ("subscriptions/listen", _) => return streams::listen(id),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let json = const { HeaderValue::from_static("application/json") };
    ([(CONTENT_TYPE, json)], axum::body::Body::from(reply)).into_response()
}

/// A blocking loop, with no runtime.
fn stdio() -> Result {
    let (mut input, mut output, mut line) = (io::stdin().lock(), io::stdout().lock(), Vec::new());
    while input.read_until(b'\n', &mut line)? > 0 {
        let Request { id, params, .. } = serde_json::from_slice(&line)?;
        let sum = params.arguments.a + params.arguments.b;
        let mut reply = wire::sum(id, sum, params.meta.is_some());
        reply.push(b'\n');
        output.write_all(&reply)?;
        line.clear();
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result {
    let (role, argument) = workload::role();
    match role.as_str() {
        "serve" => {
            let list = Box::leak(RawValue::from_string(std::fs::read_to_string(argument)?)?);
            workload::serve(Router::new().route("/mcp", post(handle)).with_state(&*list)).await
        }
        "proxy" => relay::run(&argument).await,
        "stdio" => stdio(),
        "client" => client::run(&argument).await,
        _ => Err("give a role: serve LIST_FILE, proxy URL, stdio or client URL".into()),
    }
}
