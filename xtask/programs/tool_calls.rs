//! Calls every generated method with the cases in the file that its argument names.
//!
//! With no argument it is the server. Each request carries its case in `_meta`, so the server
//! compares the arguments as they arrived with those of the case, and responds with its result.

use std::process::{Command, ExitCode};

use futures_util::future::LocalBoxFuture;
use mcp_sdk::client::Call;
use mcp_sdk::serde::de::DeserializeOwned;
use mcp_sdk::serde_json::{self, Value, json};
use mcp_sdk::{CallError, Client};

type Sending = LocalBoxFuture<'static, Result<(), CallError>>;
type Method = fn(Client, &Value) -> Sending;

include!(concat!(env!("GENERATED"), "/calls.rs"));

fn read<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_else(|cause| panic!("{value} does not fit its type: {cause}"))
}

fn send<T: 'static>(call: Call<T>, case: &Value) -> Sending {
    let call = call.meta("case", case.clone());
    Box::pin(async { call.await.map(drop) })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Some(path) = std::env::args().nth(1) else {
        serve();
        return ExitCode::SUCCESS;
    };
    let cases: Vec<Vec<Value>> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(cases.len(), CALLS.len());
    let server = Command::new(std::env::current_exe().unwrap());
    let client = Client::spawn(server).await.unwrap();
    let (mut passed, mut failed) = (0, 0);
    for (method, cases) in CALLS.iter().zip(&cases) {
        for case in cases {
            match method(client.clone(), case).await {
                Ok(()) => passed += 1,
                Err(error) => {
                    failed += 1;
                    println!("{}: {error}", case["tool"]);
                    break;
                }
            }
        }
    }
    client.connection().close().await;
    println!(
        "{passed} calls of {} tools sent their arguments unchanged and read a result with unknown fields; {failed} tools failed",
        CALLS.len()
    );
    ExitCode::from(u8::from(failed > 0))
}

fn serve() {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (params, id) = (&request["params"], &request["id"]);
        let case = &params["_meta"]["case"];
        let sent = params.get("arguments").cloned().unwrap_or(json!({}));
        let (key, answer) = match request["method"].as_str() {
            _ if id.is_null() => continue,
            Some("initialize") => {
                let info = json!({ "name": "cases", "version": "1" });
                (
                    "result",
                    json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": info }),
                )
            }
            Some("tools/call") if params["name"] == case["tool"] && sent == case["arguments"] => {
                ("result", case["result"].clone())
            }
            Some("tools/call") => {
                let message = format!("{} got {sent} for {}", params["name"], case["arguments"]);
                ("error", json!({ "code": -32602, "message": message }))
            }
            _ => (
                "error",
                json!({ "code": -32601, "message": "no such method" }),
            ),
        };
        println!("{}", json!({ "jsonrpc": "2.0", "id": id, key: answer }));
    }
}
