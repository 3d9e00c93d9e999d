//! The messages of the benchmark as plain serde types.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use workload::table::{Row, Status, Table};

pub const OPEN: &str = "notifications/rs.mcp-sdk/open";
pub const ITEM: &str = "notifications/rs.mcp-sdk/item";

#[derive(Deserialize)]
pub struct Request<'a> {
    pub id: u64,
    pub method: &'a str,
    pub params: Params<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params<'a> {
    pub name: &'a str,
    pub arguments: Arguments,
    /// Present outside a session.
    #[serde(rename = "_meta")]
    pub meta: Option<IgnoredAny>,
}

/// The arguments of all the tools, so that one pass reads any call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arguments {
    pub a: i64,
    pub b: i64,
    pub text: String,
    pub to: u64,
    pub key: String,
    pub limit: u32,
    pub status: Status,
    pub labels: Option<Vec<String>>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Notification<P> {
    jsonrpc: &'static str,
    method: &'static str,
    params: P,
}

impl<P> Notification<P> {
    pub fn new(method: &'static str, params: P) -> Self {
        Self {
            jsonrpc: "2.0",
            method,
            params,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub request_id: u64,
    pub seq: u64,
    pub item: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a, S> {
    content: [Text<'a>; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    #[serde(rename = "_meta")]
    meta: Meta,
}

#[derive(Serialize)]
struct Text<'a> {
    r#type: &'static str,
    text: &'a str,
}

#[derive(Default, Serialize)]
struct Meta {
    #[serde(rename = "rs.mcp-sdk/count", skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(rename = "rs.mcp-sdk/wrapped", skip_serializing_if = "Option::is_none")]
    wrapped: Option<bool>,
    #[serde(
        rename = "io.modelcontextprotocol/serverInfo",
        skip_serializing_if = "Option::is_none"
    )]
    server: Option<Implementation>,
}

#[derive(Serialize)]
pub struct Implementation {
    name: &'static str,
    version: &'static str,
}

pub const BENCH: Implementation = Implementation {
    name: "bench",
    version: "1.0.0",
};

impl<'a, S> ToolResult<'a, S> {
    fn stateless(text: &'a str, structured_content: Option<S>) -> Self {
        Self {
            content: [Text {
                r#type: "text",
                text,
            }],
            structured_content,
            result_type: Some("complete"),
            meta: Meta {
                server: Some(BENCH),
                ..Meta::default()
            },
        }
    }
}

/// `size` is about the length of `result`, so that the buffer never has to grow.
pub fn reply(id: u64, result: impl Serialize, size: usize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Reply<R> {
        jsonrpc: &'static str,
        id: u64,
        result: R,
    }
    let mut out = Vec::with_capacity(size + 256);
    serde_json::to_writer(
        &mut out,
        &Reply {
            jsonrpc: "2.0",
            id,
            result,
        },
    )
    .expect("plain data");
    out
}

pub fn sum(id: u64, sum: i64, stateless: bool) -> Vec<u8> {
    #[derive(Serialize)]
    struct Wrapped {
        result: i64,
    }
    let text = &sum.to_string();
    if stateless {
        return reply(id, ToolResult::stateless(text, Some(sum)), 0);
    }
    let result = ToolResult {
        result_type: None,
        meta: Meta {
            wrapped: Some(true),
            ..Meta::default()
        },
        ..ToolResult::stateless(text, Some(Wrapped { result: sum }))
    };
    reply(id, result, 0)
}

pub fn echo(id: u64, text: &str) -> Vec<u8> {
    reply(
        id,
        ToolResult::stateless(text, None::<()>),
        text.len() + text.len() / 16,
    )
}

/// The table is serialised once, and its text is made from those bytes.
pub fn table(id: u64, table: &Table) -> Vec<u8> {
    let json = serde_json::value::to_raw_value(table).expect("plain data");
    reply(
        id,
        ToolResult::stateless(json.get(), Some(&json)),
        json.get().len() * 5 / 2,
    )
}

/// The result that ends a stream of `count` items.
pub fn counted(id: u64, count: u64) -> Vec<u8> {
    let mut result = ToolResult::stateless("[]", Some(json!([])));
    result.meta.count = Some(count);
    reply(id, result, 0)
}
