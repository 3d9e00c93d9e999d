//! Lists with invalid entries, and pagination that does not terminate correctly.

use mcp_sdk::client::{CallError, Client};
use serde_json::{Value, json};

use crate::mock::{Mock, ProtocolMode};

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

#[tokio::test]
async fn a_invalid_entry_is_omitted_with_its_reason() {
    let mut hinted = tool("hinted");
    hinted["annotations"] = json!({"readOnlyHint": "true"});
    let mut marked = tool("marked");
    marked["inputSchema"]["x-mcp-header"] = "A".into();
    let result = json!({
        "tools": [tool("a"), {"name": "bare"}, hinted, null, tool("b"), marked],
        "prompts": [{"name": 5}, {"name": "p"}],
        "resources": [{"name": "lost"}, {"name": "r", "uri": "a://b"}],
        "resourceTemplates": [{"name": "t", "uriTemplate": "a://{b}"}, []],
    });
    let mock = Mock::start(ProtocolMode::Stateless, move |recorded| {
        recorded
            .ok(result.clone())
            .filter(|_| recorded.method != "server/discover")
    })
    .await;
    let client = mock.client().await;
    let tools = client.tools().listing().await.unwrap();
    assert_eq!(json!(tools.entries), json!([tool("a"), tool("b")]));
    assert_eq!(client.tools().list().await.unwrap(), tools.entries);
    assert_eq!(
        client.tools().page(None).await.unwrap().tools,
        tools.entries
    );
    let expected = [
        (Some("bare"), "missing field `inputSchema`"),
        (Some("hinted"), "`annotations.readOnlyHint`"),
        (None, "null"),
        (Some("marked"), "x-mcp-header"),
    ];
    assert_eq!(tools.skipped.len(), expected.len());
    for (skipped, (name, reason)) in tools.skipped.iter().zip(expected) {
        assert!(
            skipped.name() == name && skipped.reason().contains(reason),
            "{skipped}"
        );
    }
    assert_eq!(tools.skipped[0].json(), r#"{"name":"bare"}"#);

    let prompts = client.prompts().listing().await.unwrap();
    let resources = client.resources().listing().await.unwrap();
    let templates = client.resources().template_listing().await.unwrap();
    assert_eq!((prompts.entries.len(), prompts.skipped.len()), (1, 1));
    assert_eq!((resources.entries.len(), resources.skipped.len()), (1, 1));
    assert_eq!((templates.entries.len(), templates.skipped.len()), (1, 1));
}

/// A letter for each tool, and the next cursor.
type Page = (&'static str, &'static str);

/// `page` takes the cursor and the number of the request, and `None` refuses.
async fn list_tool_names(page: fn(Option<&str>, usize) -> Option<Page>) -> String {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/list", move |recorded| {
        let Some((names, next)) = page(recorded.params()["cursor"].as_str(), recorded.nth) else {
            return recorded.error(200, -32602, Value::Null);
        };
        let tools: Vec<_> = names.chars().map(|name| tool(&name.to_string())).collect();
        recorded.ok(json!({"tools": tools, "nextCursor": next}))
    })
    .await;
    let tools = mock.client().await.tools().list().await.unwrap();
    tools.into_iter().map(|tool| tool.name).collect()
}

#[tokio::test]
async fn a_list_whose_last_page_has_a_cursor_ends_with_each_entry_once() {
    assert_eq!(list_tool_names(|_, _| Some(("ab", ""))).await, "ab");
    assert_eq!(list_tool_names(|_, _| Some(("ab", "0"))).await, "ab");
    assert_eq!(
        list_tool_names(|cursor, _| cursor.is_none().then_some(("ab", ""))).await,
        "ab"
    );
    assert_eq!(
        list_tool_names(|cursor, _| Some((if cursor.is_none() { "ab" } else { "c" }, "2"))).await,
        "abc"
    );
    // The empty cursor leads back to the first page.
    let circle = |cursor: Option<&str>, _| {
        Some(if cursor == Some("2") {
            ("c", "")
        } else {
            ("ab", "2")
        })
    };
    assert_eq!(list_tool_names(circle).await, "abc");
    // The server keeps its position under one constant cursor.
    assert_eq!(
        list_tool_names(|_, nth| Some((["a", "b", "c", ""][nth], "scroll"))).await,
        "abc"
    );
}

#[tokio::test]
async fn a_list_has_a_limit_in_bytes_that_counts_memory_and_not_text() {
    let long = json!({"type": "object", "description": "x".repeat(100_000)});
    let bushy = json!({"type": "object", "examples": vec![json!({"a": {}}); 100]});
    for schema in [long, bushy] {
        let mock = Mock::on(ProtocolMode::Stateless, "tools/list", move |recorded| {
            let tools = json!([{"name": recorded.nth.to_string(), "inputSchema": schema}]);
            recorded.ok(json!({"tools": tools, "nextCursor": recorded.nth.to_string()}))
        })
        .await;
        let client = Client::builder()
            .max_list_bytes(1_000_000)
            .connect(&mock.url);
        let result = client.await.unwrap().tools().list().await;
        assert!(matches!(result, Err(CallError::Limit(e)) if e.setting() == "max_list_bytes"));
        assert!((5..=10).contains(&mock.all("tools/list").len()));
    }
}

#[tokio::test]
async fn keys_of_a_tool_that_no_revision_has_are_kept() {
    let mut sent = tool("t");
    sent["securitySchemes"] = json!([{"type": "oauth2", "scopes": ["read"]}]);
    sent["annotations"] = json!({"readOnlyHint": true, "costHint": 0.5});
    let result = json!({"tools": [sent]});
    let mock = Mock::on(ProtocolMode::Stateless, "tools/list", move |recorded| {
        recorded.ok(result.clone())
    })
    .await;
    let tool = mock.client().await.tools().list().await.unwrap().remove(0);
    assert_eq!(tool.extra["securitySchemes"], sent["securitySchemes"]);
    assert_eq!(json!(tool), sent);
}
