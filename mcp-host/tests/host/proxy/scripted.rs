//! An upstream that writes JSON-RPC lines by hand, for behaviour that no server of the SDK has.

use std::sync::Arc;

use mcp_host::Source;
use mcp_sdk::types::ProtocolVersion;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

/// The lines to write for one request. An empty line closes the connection.
pub(super) type Lines = Box<dyn Iterator<Item = String> + Send>;

/// Writes the id after the result, as the official TypeScript SDK does.
pub(super) fn format_result(request: &Value, result: &str) -> String {
    format!(
        r#"{{"result":{result},"jsonrpc":"2.0","id":{}}}"#,
        request["id"]
    )
}

pub(super) fn format_text(request: &Value, text: &str) -> String {
    format_result(
        request,
        &format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#),
    )
}

pub(super) fn format_notification(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}

pub(super) fn send_lines<const N: usize>(lines: [String; N]) -> Option<Lines> {
    Some(Box::new(lines.into_iter()))
}

/// `script` responds to each request in turn, or returns `None` for an empty result.
pub(super) fn create_scripted_source(
    version: ProtocolVersion,
    script: impl Fn(&Value) -> Option<Lines> + Send + Sync + 'static,
) -> Source {
    let script = Arc::new(script);
    Source::new(move |client| {
        let (local, remote) = tokio::io::duplex(1 << 18);
        let ((reader, writer), (input, mut output)) =
            (tokio::io::split(local), tokio::io::split(remote));
        let script = Arc::clone(&script);
        tokio::spawn(async move {
            let mut input = BufReader::new(input).lines();
            while let Ok(Some(line)) = input.next_line().await {
                let request: Value = serde_json::from_str(&line).unwrap();
                if request["id"].is_null() || request["method"].is_null() {
                    continue;
                }
                let result = match request["method"].as_str() {
                    Some("initialize" | "server/discover") => json!({
                        "protocolVersion": version, "supportedVersions": [version],
                        "capabilities": {"tools": {}, "resources": {"subscribe": true}, "logging": {}},
                        "serverInfo": {"name": "scripted", "version": "1"},
                    }),
                    _ => json!({}),
                };
                let default = || send_lines([format_result(&request, &result.to_string())]);
                for line in script(&request).or_else(default).unwrap() {
                    if line.is_empty()
                        || output.write_all(line.as_bytes()).await.is_err()
                        || output.write_all(b"\n").await.is_err()
                    {
                        return;
                    }
                }
            }
        });
        client.protocol_version(version).connect_io(reader, writer)
    })
}
