//! The golden clients against fakes, and against a server that shows what arrives.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures::TryStreamExt;
use mcp_sdk::server::ToolHandler;
use mcp_sdk::types::{CallToolResult, ContentBlock, JsonObject, Tool};
use mcp_sdk::{CallError, Client, Server, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::awkward::{AwkwardClient, move_, search_issues_9796 as search, x2_grosse};
use crate::tracker::{TrackerClient, copy, create_issue, find, list_tags, me, ordered};

/// A client of one tool, which returns `result`, and its arguments as its text.
async fn connect_to_echo_tool<C: From<Client>>(name: &str, result: Value) -> C {
    let schema: JsonObject = serde_json::from_value(json!({ "type": "object" })).unwrap();
    let handler = ToolHandler::new(Tool::new(name, schema), move |_, sent| {
        let echo = CallToolResult::new(vec![ContentBlock::text(json!(sent).to_string())]);
        std::future::ready(Ok::<_, String>(
            echo.with_structured_content(result.clone()),
        ))
    });
    let server = Server::new("echo", "1.0.0").tool(handler.unwrap());
    Client::in_process(server).await.unwrap().into()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[tokio::test]
async fn natural_values_compile_and_only_what_was_set_is_sent() {
    let tracker: TrackerClient =
        connect_to_echo_tool("create-issue", json!({ "id": 7, "state": "open" })).await;
    let path = String::from("a.txt");
    let file = create_issue::Attachment::builder()
        .content("hi")
        .path(&path);
    let request = (tracker
        .create_issue()
        .title("Crash")
        .labels(["bug"])
        .weight(3)
        .hours(1.5))
    .custom_fields(json!({ "size": [1] }))
    .host(Ipv4Addr::LOCALHOST)
    .assignee("ada")
    .assignee(12)
    .files([file])
    .milestone_null();
    let issue = request
        .into_call()
        .timeout(Duration::from_secs(600))
        .await
        .unwrap();
    let sent = json!({
        "kind": "issue", "title": "Crash", "labels": ["bug"], "weight": 3, "hours": 1.5,
        "fields": { "size": [1] }, "host": "127.0.0.1", "assignee": 12, "milestone": null,
        "files": [{ "path": path, "content": "hi" }],
    });
    assert_eq!(parsed(&issue.text()), sent);
    assert_eq!(issue.id, 7_i64);

    let arguments: create_issue::Arguments = serde_json::from_value(sent.clone()).unwrap();
    assert_eq!(parsed(&tracker.call(arguments).await.unwrap().text()), sent);
}

#[tokio::test]
async fn a_non_finite_number_is_rejected() {
    let tracker: TrackerClient = connect_to_echo_tool("create-issue", json!({})).await;
    let refused = tracker.create_issue().title("t").weight(f64::NAN).await;
    assert!(matches!(refused, Err(CallError::Invalid(cause)) if cause.contains("`weight`")));
}

/// An argument as it was written.
#[derive(serde::Serialize, serde::Deserialize, mcp_sdk::schemars::JsonSchema)]
#[schemars(crate = "mcp_sdk::schemars")]
struct Raw(#[schemars(with = "Value")] Box<RawValue>);

#[mcp_tool(name = "find")]
fn raw(sort: Raw, pipeline: Raw) -> Result<(), String> {
    Err(format!("{} {}", sort.0, pipeline.0))
}

#[tokio::test]
async fn keys_keep_the_callers_order() {
    let fake = TrackerClient::fake().server(|server| server.tool(RawTool));
    let tracker = fake.connect().await.unwrap();
    let stage = [("$sort", ordered([("z", 1), ("y", -1)]))];
    let request = tracker.find().sort([("b", 1), ("a", -1)]).pipeline([stage]);
    let arrived = request.await.unwrap_err().to_string();
    assert_eq!(arrived, r#"{"b":1,"a":-1} [{"$sort":{"z":1,"y":-1}}]"#);
}

#[tokio::test]
async fn a_value_that_an_enum_gains_decodes() {
    let tracker: TrackerClient =
        connect_to_echo_tool("find", json!({ "id": 1, "state": "merged", "new": 1 })).await;
    let state = tracker.find().await.unwrap().into_inner().state;
    assert_eq!(state, find::OutputState::Unrecognized("merged".into()));
    assert_eq!(json!(state), "merged");
}

#[tokio::test]
async fn the_error_for_a_mismatched_result_names_its_path() {
    for (result, expected) in [
        (
            json!({ "id": 1, "state": "open", "filter": { "text": 5 } }),
            "at `filter.text`",
        ),
        (json!({ "id": 1 }), "missing field `state`"),
    ] {
        let tracker: TrackerClient = connect_to_echo_tool("find", result).await;
        let error = tracker.find().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn one_schema_is_one_type_whatever_its_descriptions() {
    let result = json!({ "id": 1, "state": "open", "filter": { "text": "a" } });
    let tracker: TrackerClient = connect_to_echo_tool("find", result).await;
    let found: create_issue::Output = tracker.find().await.unwrap().into_inner();
    let again = tracker
        .find()
        .state(&found.state)
        .filter(found.filter.unwrap());
    assert_eq!(
        parsed(&again.await.unwrap().text()),
        json!({ "state": "open", "filter": { "text": "a" } })
    );
}

#[tokio::test]
async fn a_fake_has_only_the_tools_that_it_is_given() {
    let fake = TrackerClient::fake().on(|files: copy::Arguments| match files.src == files.dst {
        true => Err("they are the same".into()),
        false => Ok(format!("{} to {}", files.src, files.dst)),
    });
    let tracker = fake.connect().await.unwrap();
    assert_eq!(
        tracker.copy().dst("b").src("a").await.unwrap().text(),
        "a to b"
    );
    let failure = tracker.copy().src("a").dst("a").await;
    assert!(
        matches!(failure, Err(CallError::Failed(cause)) if cause.text() == "they are the same")
    );
    let absent = tracker.find().await.unwrap_err().to_string();
    assert!(absent.contains("find"), "{absent}");
}

#[tokio::test]
async fn json_in_text_gets_the_type_that_the_options_give() {
    let text = |json: &str| Ok(CallToolResult::new(vec![ContentBlock::text(json)]));
    let fake = TrackerClient::fake()
        .on(move |_: me::Arguments| text(r#"{"login": "ada"}"#))
        .on(move |_: list_tags::Arguments| text(r#"["v1"]"#));
    let tracker = fake.connect().await.unwrap();
    assert_eq!(tracker.me().await.unwrap().login, "ada");
    assert_eq!(*tracker.list_tags().await.unwrap(), ["v1"]);
}

#[mcp_prompt]
fn review(points: u8, tone: Option<String>) -> String {
    format!("{points} {tone:?}")
}

#[mcp_resource(uri = "notes://{id}{?format}")]
fn note(id: String, format: Option<String>) -> String {
    format!("{id} {format:?}")
}

#[mcp_resource(uri = "files://readme")]
fn readme() -> &'static str {
    "Hello."
}

#[tokio::test]
async fn prompts_resources_and_templates_have_methods() {
    let fake = TrackerClient::fake().server(|server| {
        server
            .prompt(ReviewPrompt)
            .resource(NoteResource)
            .resource(ReadmeResource)
    });
    let tracker = fake.connect().await.unwrap();
    let prompt = tracker.prompts().review().points(3).await.unwrap();
    assert_eq!(json!(prompt)["messages"][0]["content"]["text"], "3 None");
    let note = tracker
        .resources()
        .note()
        .format("md")
        .id("a b")
        .await
        .unwrap();
    assert_eq!(json!(note)["contents"][0]["text"], r#"a b Some("md")"#);
    let readme = tracker.resources().read_me().await.unwrap();
    assert_eq!(json!(readme)["contents"][0]["text"], "Hello.");
}

#[test]
fn an_added_derive_sees_the_names_on_the_wire() {
    let schema = json!(mcp_sdk::schemars::schema_for!(create_issue::Arguments));
    assert!(schema["properties"]["fields"].is_object(), "{schema}");
    let state = json!(mcp_sdk::schemars::schema_for!(find::State)).to_string();
    assert!(
        state.contains(r#""closed""#) && !state.contains("Unrecognized"),
        "{state}"
    );
}

#[test]
fn a_union_takes_the_member_that_loses_nothing_and_keeps_what_is_new() {
    for arguments in [
        json!({ "to": "home", "by": { "mode": "foot" }, "ticket": "t" }),
        json!({ "to": { "x": 1 }, "by": { "mode": "rail", "class": 2 }, "remote": null }),
        json!({ "again": { "x": 1.0, "floor": 3 }, "invalid": [0.5] }),
    ] {
        let typed: move_::Arguments = serde_json::from_value(arguments.clone()).unwrap();
        assert_eq!(json!(typed), arguments);
        assert!(!format!("{typed:?}").contains("Unrecognized"), "{typed:?}");
    }
    let boat = json!({ "mode": "boat", "deck": 2 });
    assert_eq!(
        serde_json::from_value::<move_::By>(boat.clone()).unwrap(),
        move_::By::Unrecognized(boat)
    );
}

#[tokio::test]
async fn a_union_accepts_what_its_members_accept() {
    let awkward: AwkwardClient = connect_to_echo_tool("move", json!({})).await;
    let request = awkward
        .move_()
        .to("home")
        .by(move_::ByRail::builder().class(2));
    let sent = json!({ "to": "home", "by": { "mode": "rail", "class": 2 } });
    assert_eq!(parsed(&request.await.unwrap().text()), sent);
}

#[tokio::test]
async fn an_open_object_keeps_what_it_does_not_declare() {
    let awkward: AwkwardClient = connect_to_echo_tool(
        "search-issues",
        json!({ "issues": [{ "id": 1, "parent": { "id": 2 } }] }),
    )
    .await;
    let found = awkward
        .search_issues_9796()
        .query("q")
        .extra(())
        .extra_("other", [1])
        .await
        .unwrap();
    let sent = json!({ "query": "q", "extra": null, "other": [1] });
    assert_eq!(parsed(&found.text()), sent);
    assert_eq!(found.issues[0].parent.as_ref().unwrap().id, 2);
    assert_eq!(
        json!(serde_json::from_value::<search::Arguments>(sent.clone()).unwrap()),
        sent
    );
}

#[allow(
    dead_code,
    reason = "that a streaming tool has these types is checked by the compiler"
)]
async fn a_streaming_tool_returns_all_items_or_a_stream(
    awkward: AwkwardClient,
) -> [x2_grosse::Output; 2] {
    let request = awkward.x2_grosse().extra("a", 1);
    let each = request.clone().into_stream().await.unwrap();
    [
        request.await.unwrap().into_inner(),
        each.try_collect().await.unwrap(),
    ]
}
