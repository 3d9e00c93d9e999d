//! Any bytes are the input of one stdio connection, through the server's own parsing and dispatch.
//!
//! The server ends by itself, writes only JSON-RPC, and answers each request at most once.
#![no_main]

use std::collections::BTreeMap;

use mcp_sdk::serde_json::{self, Value};
use mcp_sdk::server::Limits;
use mcp_sdk::{AskError, Context, Server, Stream, mcp_prompt, mcp_resource, mcp_tool};

#[mcp_tool(task)]
fn echo(#[schemars(length(max = 20))] text: String, sizes: Option<BTreeMap<String, u8>>) -> String {
    format!("{text}{sizes:?}")
}

#[mcp_tool]
fn count(to: u8, cx: &Context) -> impl Stream<Item = u8> + use<> {
    cx.progress(0.5, None);
    futures_util::stream::iter(0..to)
}

#[mcp_tool]
async fn roots(cx: &Context) -> Result<usize, AskError> {
    Ok(cx.roots("roots").await?.len())
}

#[mcp_prompt]
fn greet(name: String, times: Option<u8>) -> String {
    format!("{name}{times:?}")
}

#[mcp_resource(uri = "note://{id}{?part}")]
fn note(id: u32, part: Option<String>) -> String {
    format!("{id}{part:?}")
}

fn assert_json_rpc(message: &Value) {
    assert_eq!(message["jsonrpc"], "2.0", "{message}");
    let kinds = ["method", "result", "error"].map(|key| message.get(key).is_some());
    assert_eq!(
        kinds.iter().filter(|is_present| **is_present).count(),
        1,
        "{message}"
    );
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let limits = Limits::default().message_bytes(2048).batch_length(8);
    let server = Server::new("fuzz", "1")
        .limits(limits.page_size(2).aggregated_bytes(256))
        .tool(EchoTool)
        .tool(CountTool)
        .tool(RootsTool)
        .prompt(GreetPrompt)
        .resource(NoteResource);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let mut output = Vec::new();
    runtime
        .block_on(server.serve_io(input, &mut output))
        .unwrap();

    let mut response_count = 0;
    for line in String::from_utf8(output).unwrap().lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        match &message {
            Value::Array(members) => members.iter().for_each(assert_json_rpc),
            message => assert_json_rpc(message),
        }
        response_count += usize::from(message.get("method").is_none());
    }
    assert!(response_count <= input.split(|byte| *byte == b'\n').count());
});
