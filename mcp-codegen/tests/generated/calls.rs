//! The golden client against a server that checks what arrives.

use futures::TryStreamExt;
use mcp_sdk::server::ToolHandler;
use mcp_sdk::types::{CallToolResult, JsonObject, Tool};
use mcp_sdk::{Client, Server};
use serde_json::{Value, json};

use crate::awkward::{AwkwardClient, move_, search_issues_9796 as search};

/// A client of one tool, which returns `result` for exactly these `arguments`.
async fn connect_expecting(name: &str, arguments: Value, result: Value) -> AwkwardClient {
    let schema: JsonObject = serde_json::from_value(json!({ "type": "object" })).unwrap();
    let handler = ToolHandler::new(Tool::new(name, schema), move |_, sent| {
        let outcome = match json!(sent) == arguments {
            true => Ok(CallToolResult::new(vec![]).with_structured_content(result.clone())),
            false => Err(format!("got {}", json!(sent))),
        };
        async { outcome }
    });
    let server = Server::new("expecting", "1.0.0").tool(handler.unwrap());
    Client::in_process(server).await.unwrap().into()
}

#[tokio::test]
async fn only_what_was_set_is_sent_and_unknown_fields_are_ignored() {
    let sent = json!({ "query": "crash", "labels": [], "milestone": null, "perPage": 42, "reaction": "-1" });
    let result =
        json!({ "issues": [{ "id": 1, "new": [], "parent": { "id": 2 } }], "later": true });
    let client = connect_expecting("search-issues", sent, result).await;
    let mut arguments = search::Arguments::new("crash")
        .with_labels([])
        .with_per_page_3455(42)
        .with_reaction(search::Reaction::Minus1);
    arguments.milestone = Some(None);
    let found = client.search_issues_9796(arguments).await.unwrap();
    assert_eq!(found.issues[0].parent.as_ref().unwrap().id, 2);
}

#[tokio::test]
async fn plain_parameters_go_by_their_own_names() {
    let client = connect_expecting(
        "search_issues",
        json!({ "searchText": "a", "fn": true }),
        json!({ "page": { "next": null } }),
    )
    .await;
    // Both tools declare this type alike.
    let page: Option<search::Page> = client.search_issues("a".into(), true).await.unwrap().page;
    assert_eq!(page.unwrap().next, None);
}

#[tokio::test]
async fn a_structured_string_is_not_read_from_the_text() {
    let client = connect_expecting("clone", json!({}), json!("a \"copy\"")).await;
    assert_eq!(client.clone_().await.unwrap().0, "a \"copy\"");
}

#[allow(
    dead_code,
    reason = "that a streaming tool has this type is checked by the compiler"
)]
async fn a_streaming_tool_streams(client: AwkwardClient) -> Vec<i64> {
    let items = client
        .x2_grosse([("a".to_owned(), 1)].into())
        .await
        .unwrap();
    items.try_collect().await.unwrap()
}

#[test]
fn a_union_takes_the_member_that_loses_nothing() {
    for arguments in [
        json!({ "to": "home", "by": { "mode": "foot" }, "ticket": "t" }),
        json!({ "to": { "x": 1 }, "by": { "mode": "rail", "class": 2 }, "remote": null }),
        json!({ "again": { "x": 1.0, "floor": 3 }, "invalid": [0.5] }),
    ] {
        let typed: move_::Arguments = serde_json::from_value(arguments.clone()).unwrap();
        assert_eq!(json!(typed), arguments);
    }
    let error = serde_json::from_value::<move_::By>(json!({ "mode": "rail", "class": "first" }))
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("no variant of By fits; invalid type"),
        "{error}"
    );
}

#[test]
fn an_open_object_keeps_what_it_does_not_declare() {
    let arguments = json!({ "query": "q", "extra": null, "other": [1], "type": "\"; panic!()" });
    let typed: search::Arguments = serde_json::from_value(arguments.clone()).unwrap();
    assert_eq!(json!(typed), arguments);
}
