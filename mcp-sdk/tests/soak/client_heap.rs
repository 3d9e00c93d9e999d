//! The client's peak heap for messages of the worst shapes.

use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use mcp_sdk::__private::typed::{self, Arguments, ToolSpec};
use mcp_sdk::client::{CallError, Client};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::measurements::{MIB, heap, run_exclusively, take_peak};

static TOOL: ToolSpec = ToolSpec {
    name: "t",
    repeatable: false,
    read_only: false,
    headers: &[],
};
const NESTED_OBJECT: &str = r#"{"a":{"a":{}}}"#;

/// A server that answers each request with the bytes that it is given, and copies none of them.
async fn server(answer: watch::Receiver<(Bytes, bool)>) -> String {
    let app = axum::Router::new().fallback(async move |axum::Json(request): axum::Json<Value>| {
        let (mut rest, is_event) = answer.borrow().clone();
        if request["method"] == "server/discover" {
            rest = format!(
                "\"result\":{}",
                json!({"supportedVersions": ["2026-07-28"]})
            )
            .into();
        }
        let (kind, field) = if is_event {
            ("text/event-stream", "data: ")
        } else {
            ("application/json", "")
        };
        let start = format!(r#"{field}{{"jsonrpc":"2.0","id":{},"#, request["id"]);
        let parts = stream::iter([start.into(), rest, Bytes::from("}\n\n")]);
        (
            [("content-type", kind)],
            Body::from_stream(parts.map(Ok::<_, std::io::Error>)),
        )
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
    url
}

async fn run(client: &Client, how: &str) -> Result<(), CallError> {
    let arguments = Arguments::new();
    match how {
        "text" => typed::tool(client, &TOOL, arguments, typed::text, |_| None)
            .await
            .map(drop),
        "list" => client.tools().list().await.map(drop),
        "stream" => {
            let items = typed::stream::<IgnoredAny, _, std::convert::Infallible>(
                client,
                &TOOL,
                arguments,
                |_| None,
                |_| None,
            );
            items.await?.next().await.unwrap().map(drop)
        }
        _ => typed::tool(
            client,
            &TOOL,
            arguments,
            typed::structured::<IgnoredAny>,
            |_| None,
        )
        .await
        .map(drop),
    }
}

#[test]
#[ignore = "measures the whole process"]
fn a_message_of_any_shape_costs_the_client_under_five_times_its_size() {
    let block = r#"{"type":"text","text":""}"#;
    // How it is read, the message with `*` for the elements, an element, and a part of the outcome.
    let shapes = [
        (
            "typed",
            r#""result":{"content":[],"structuredContent":[*]}"#,
            NESTED_OBJECT,
            "Ok",
        ),
        (
            "typed",
            r#""result":{"structuredContent":1,"_meta":{"x":[*]}}"#,
            NESTED_OBJECT,
            "Ok",
        ),
        (
            "typed",
            r#""error":{"code":1,"message":"no","data":[*]}"#,
            NESTED_OBJECT,
            "Rpc",
        ),
        (
            "typed",
            r#""result":{"isError":true,"structuredContent":[*]}"#,
            NESTED_OBJECT,
            "Err",
        ),
        (
            "typed",
            r#""method":"elicitation/create","params":{"requestedSchema":{"x":[*]}}"#,
            NESTED_OBJECT,
            "Err",
        ),
        ("text", r#""result":{"content":[*]}"#, block, "Ok"),
        (
            "stream",
            r#""result":{"content":[],"structuredContent":[*]}"#,
            "1",
            "Ok",
        ),
        (
            "list",
            r#""result":{"tools":[{"name":"t","inputSchema":{"x":[*]}}]}"#,
            NESTED_OBJECT,
            "max_list_bytes",
        ),
    ];
    run_exclusively(async {
        let (answer, answers) = watch::channel((Bytes::new(), false));
        let url = server(answers).await;
        for (how, message, element, expected) in shapes {
            for (size, is_event) in [(MIB / 2, false), (MIB / 2, true), (5 * MIB, true)] {
                let elements = vec![element; size / (element.len() + 1)].join(",");
                answer.send_replace((message.replace('*', &elements).into(), is_event));
                drop(elements);
                let builder = Client::builder().max_list_bytes(MIB);
                let client = builder.connect(&url).await.unwrap();
                take_peak();
                let before = heap();
                let outcome = run(&client, how).await;
                let measure_peak_factor = take_peak().saturating_sub(before) as f64 / size as f64;
                println!("{measure_peak_factor:.1} times {size} bytes: {message}");
                assert!(format!("{outcome:?}").contains(expected), "{message}");
                assert!(measure_peak_factor < 5.0, "{message}");
            }
        }
    });
}
