//! A function receives exactly the arguments that were sent, or the call is rejected.

use std::collections::BTreeMap;

use mcp_sdk::server::ToolHandler;
use mcp_sdk::types::{CallToolResult, ContentBlock, Tool};
use mcp_sdk::{Client, Server, mcp_prompt, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::http_peer::{Peer, Post, Reply};

#[derive(Debug, Deserialize, JsonSchema, Serialize)]
struct Filter {
    #[serde(alias = "field")]
    column: String,
}

#[mcp_tool]
fn delete_rows(
    table: String,
    id: Option<u32>,
    filter: Option<Vec<Filter>>,
    #[mcp(default)] dry_run: bool,
) -> String {
    format!("{table} {id:?} {filter:?} {dry_run}")
}

#[mcp_tool(read_only)]
fn count_rows(id: Option<u32>, address: Option<std::net::Ipv4Addr>) -> String {
    format!("{id:?} {address:?}")
}

#[mcp_tool(allow_unknown_arguments)]
fn tolerate(page_size: Option<u8>) -> String {
    format!("{page_size:?}")
}

#[mcp_tool]
fn get_version() -> &'static str {
    "1"
}

#[mcp_prompt]
fn summarize(length: Option<u8>) -> String {
    format!("{length:?}")
}

#[mcp_tool]
fn echo_doubles(values: Vec<f64>) -> Vec<f64> {
    values
}

#[mcp_tool]
fn set_ratio(
    #[mcp(default = 0.3)]
    #[schemars(range(max = 0.3f32), extend("exclusiveMinimum" = 0))]
    ratio: f32,
    scale: Option<f32>,
) -> String {
    format!("{ratio} {scale:?}")
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "read through `Debug`")]
enum Target {
    Limited {
        #[schemars(range(max = 5))]
        size: u32,
    },
    Named {
        label: String,
    },
}

#[mcp_tool]
fn select_target(target: Target) -> String {
    format!("{target:?}")
}

#[mcp_tool]
fn store_value(value: Value) -> String {
    value.to_string()
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    offset: u32,
    limit: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    #[serde(flatten)]
    page: Option<Page>,
}

#[mcp_tool]
fn list_page(#[mcp(flatten)] query: Query) -> String {
    format!("{:?}", query.page.map(|page| (page.offset, page.limit)))
}

fn deserialize_present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

#[derive(Default, Deserialize, JsonSchema, Serialize)]
struct Patch {
    #[serde(
        default,
        deserialize_with = "deserialize_present",
        skip_serializing_if = "Option::is_none"
    )]
    note: Option<Option<String>>,
    #[serde(default)]
    labels: Option<BTreeMap<u32, String>>,
}

#[mcp_tool]
fn update_row(due: Option<Option<u32>>, #[mcp(flatten)] patch: Patch) -> String {
    format!("{due:?} {:?} {:?}", patch.note, patch.labels)
}

#[derive(JsonSchema, Serialize)]
struct Account {
    #[serde(serialize_with = "serialize_as_string")]
    id: u64,
}

fn serialize_as_string<S: serde::Serializer>(id: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

#[mcp_tool]
fn get_account() -> Account {
    Account { id: 7 }
}

#[mcp_tool]
fn stream_accounts() -> impl futures::Stream<Item = Account> {
    futures::stream::iter([Account { id: 7 }])
}

/// A run-time tool that returns its arguments as text and as structured content.
fn build_echo_tool(definition: Value) -> ToolHandler {
    let tool: Tool = serde_json::from_value(definition).unwrap();
    let handler = ToolHandler::new(tool, |_, arguments| async move {
        let mut result =
            CallToolResult::new(vec![ContentBlock::text(json!(arguments).to_string())]);
        result.structured_content = Some(arguments.into());
        Ok::<_, String>(result)
    });
    handler.unwrap()
}

fn build_server() -> Server {
    let open = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let mut closed = open.clone();
    closed["additionalProperties"] = false.into();
    let named = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    Server::new("s", "1")
        .tool(DeleteRowsTool)
        .tool(CountRowsTool)
        .tool(TolerateTool)
        .tool(GetVersionTool)
        .tool(EchoDoublesTool)
        .tool(SetRatioTool)
        .tool(SelectTargetTool)
        .tool(StoreValueTool)
        .tool(ListPageTool)
        .tool(UpdateRowTool)
        .tool(GetAccountTool)
        .tool(StreamAccountsTool)
        .tool(build_echo_tool(
            json!({"name": "open", "inputSchema": open, "outputSchema": named}),
        ))
        .tool(build_echo_tool(
            json!({"name": "closed", "inputSchema": closed}),
        ))
        .prompt(SummarizePrompt)
}

async fn call(name: &str, arguments: Value) -> Reply {
    Peer::new(build_server())
        .send(Post::call(name, arguments))
        .await
}

async fn get_input_schema(name: &str) -> Value {
    let client = Client::in_process(build_server()).await.unwrap();
    let tools = client.tools().list().await.unwrap();
    json!(
        tools
            .iter()
            .find(|tool| tool.name == name)
            .unwrap()
            .input_schema
    )
}

#[tokio::test]
async fn an_unknown_key_is_rejected_at_any_depth_with_the_valid_names() {
    call("delete_rows", json!({"table": "t", "where": "age > 90"}))
        .await
        .assert_tool_error("`where`: unknown key; expected `dry_run`, `filter`, `id` or `table`");
    call(
        "delete_rows",
        json!({"table": "t", "filter": [{"column": "a", "not": true}]}),
    )
    .await
    .assert_tool_error("`filter[0].not`: unknown key; expected `column`");
    call("get_version", json!({"verbose": true}))
        .await
        .assert_tool_error("`verbose`: unknown key; omit it");
    call("list_page", json!({"where": 1}))
        .await
        .assert_tool_error("`where`: unknown key");
    let aliased = call(
        "delete_rows",
        json!({"table": "t", "filter": [{"field": "a"}]}),
    )
    .await;
    assert!(aliased.text().contains(r#"column: "a""#));
    let prompt = Post::request(
        "prompts/get",
        json!({"name": "summarize", "arguments": {"tone": "dry"}}),
    );
    Peer::new(build_server())
        .send(prompt)
        .await
        .assert_error(200, -32602, "`tone`: unknown key");

    let schema = get_input_schema("delete_rows").await;
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(
        schema["properties"]["filter"]["items"]["additionalProperties"],
        false
    );
}

#[tokio::test]
async fn a_run_time_tool_follows_its_own_schema() {
    assert_eq!(
        call("open", json!({"where": 1})).await.text(),
        r#"{"where":1}"#
    );
    call("closed", json!({"where": 1}))
        .await
        .assert_tool_error("`where`: unknown key; expected `id`");
    assert_eq!(
        call("closed", json!({"id": 1, "toolCallId": "a"}))
            .await
            .text(),
        r#"{"id":1}"#
    );
}

#[tokio::test]
async fn keys_that_hosts_add_are_ignored_at_the_root() {
    for mut arguments in [
        json!({"toolCallId": "a", "sessionId": "b", "action": "sendMessage", "chatInput": "c", "tool": "d"}),
        json!({"wait_for_previous": true}),
        json!({"task_progress": "- [x] done"}),
    ] {
        arguments["table"] = "t".into();
        assert_eq!(
            call("delete_rows", arguments).await.text(),
            "t None None false"
        );
    }
    assert_eq!(
        call("get_version", json!({"random_string": "a"}))
            .await
            .text(),
        "1"
    );
    call("delete_rows", json!({"table": "t", "action": "archive"}))
        .await
        .assert_tool_error("`action`: unknown key");
    call(
        "delete_rows",
        json!({"table": "t", "filter": [{"column": "a", "toolCallId": "a"}]}),
    )
    .await
    .assert_tool_error("unknown key");
}

#[tokio::test]
async fn a_tool_or_a_server_can_allow_unknown_arguments() {
    assert_eq!(call("tolerate", json!({"where": 1})).await.text(), "None");
    call("tolerate", json!({"pageSize": 1}))
        .await
        .assert_tool_error("did you mean `page_size`?");
    assert_eq!(
        get_input_schema("tolerate")
            .await
            .get("additionalProperties"),
        None
    );
    let peer = Peer::new(build_server().allow_unknown_arguments());
    let reply = peer
        .send(Post::call("delete_rows", json!({"table": "t", "where": 1})))
        .await;
    assert_eq!(reply.text(), "t None None false");
}

#[tokio::test]
async fn text_is_absent_only_where_nothing_is_modified() {
    for (key, text) in [("id", ""), ("id", "null"), ("dry_run", ""), ("filter", "")] {
        call("delete_rows", json!({"table": "t", key: text}))
            .await
            .assert_tool_error("omit the argument");
    }
    call("closed", json!({"id": ""}))
        .await
        .assert_tool_error("omit the argument");
    assert_eq!(
        call("count_rows", json!({"id": "null", "address": ""}))
            .await
            .text(),
        "None None"
    );
    let prompt = Post::request(
        "prompts/get",
        json!({"name": "summarize", "arguments": {"length": ""}}),
    );
    let result = Peer::new(build_server()).send(prompt).await.result();
    assert_eq!(result["messages"][0]["content"]["text"], "None");
}

#[tokio::test]
async fn doubles_keep_every_bit_in_both_directions() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = Vec::from_iter((0..3000).map(|_| random.f64() * 100.0));
    values.extend([97.45424510282939, f64::MAX, f64::MIN_POSITIVE, 5e-324]);
    let client = Client::in_process(build_server()).await.unwrap();
    assert_eq!(client.echo_doubles(values.clone()).await.unwrap(), values);
}

#[tokio::test]
async fn an_f32_is_published_and_constrained_as_an_f32() {
    let ratio = get_input_schema("set_ratio").await["properties"]["ratio"].take();
    assert_eq!(
        (&ratio["default"], &ratio["maximum"]),
        (&json!(0.3), &json!(0.3))
    );
    for ratio in [0.3, f64::from(0.3f32)] {
        assert_eq!(
            call("set_ratio", json!({"ratio": ratio})).await.text(),
            "0.3 None"
        );
    }
    call("set_ratio", json!({"ratio": 0.31}))
        .await
        .assert_tool_error("expected at most 0.3");
    call("set_ratio", json!({"ratio": 1e-50}))
        .await
        .assert_tool_error("expected more than 0 as a 32-bit float");
    call("set_ratio", json!({"scale": 1e39}))
        .await
        .assert_tool_error("expected at most 3.4028235e38");
    call("set_ratio", json!({"scale": "-1e39"}))
        .await
        .assert_tool_error("expected at least -3.4028235e38");
}

#[tokio::test]
async fn an_untagged_variant_never_arrives_in_violation_of_its_constraints() {
    let post = Post::call(
        "select_target",
        json!({"target": {"size": 999, "label": "a"}}),
    );
    Peer::new(build_server())
        .send(post.clone())
        .await
        .assert_tool_error("`target.size`");
    Peer::new(build_server().allow_unknown_arguments())
        .send(post)
        .await
        .assert_tool_error("`target.size`: expected at most 5, got 999");
    assert_eq!(
        call("select_target", json!({"target": {"label": "a"}}))
            .await
            .text(),
        r#"Named { label: "a" }"#
    );
}

#[tokio::test]
async fn a_key_that_serde_json_reserves_is_rejected() {
    let peer = Peer::new(build_server());
    let raw = json!({"KEY": "[1]"});
    for value in [raw.clone(), json!([{"a": raw}])] {
        for (name, key) in [
            ("store_value", "$serde_json"),
            ("store_value", r"\u0024serde_json"),
            ("open", "$serde_json"),
        ] {
            // The key is inserted as text, since parsing the request as a `Value` would interpret it.
            let post = Post::call(name, json!({"value": value}));
            let body = post
                .json()
                .to_string()
                .replace("KEY", &format!("{key}::private::RawValue"));
            peer.send(post.body(body))
                .await
                .assert_tool_error("$serde_json::private::");
        }
    }
    assert_eq!(
        call("store_value", json!({"value": {"$ref": "#"}}))
            .await
            .text(),
        r##"{"$ref":"#"}"##
    );
}

#[tokio::test]
async fn a_flattened_option_drops_no_argument() {
    assert_eq!(
        call("list_page", json!({"offset": 0, "limit": "5"}))
            .await
            .text(),
        "Some((0, 5))"
    );
    assert_eq!(call("list_page", json!({})).await.text(), "None");
    call("list_page", json!({"limit": 5}))
        .await
        .assert_tool_error("`limit`: requires `offset`");
}

#[tokio::test]
async fn a_flattened_parameter_can_have_a_map_with_integer_keys() {
    let reply = call("update_row", json!({"due": 1, "labels": {"3": "a"}})).await;
    assert_eq!(reply.text(), r#"Some(Some(1)) None Some({3: "a"})"#);
}

#[tokio::test]
async fn null_is_published_and_delivered_where_it_differs_from_absence() {
    let properties = get_input_schema("update_row").await["properties"].take();
    let is_nullable = |name: &str| properties[name]["anyOf"][1] == json!({"type": "null"});
    assert_eq!(
        ["due", "note", "labels"].map(is_nullable),
        [true, true, false]
    );
    let client = Client::in_process(build_server()).await.unwrap();
    let cleared = Patch {
        note: Some(None),
        labels: None,
    };
    assert_eq!(
        client.update_row(Some(None), cleared).await.unwrap(),
        "Some(None) Some(None) None"
    );
    assert_eq!(
        client.update_row(None, Patch::default()).await.unwrap(),
        "None None None"
    );
}

#[tokio::test]
async fn a_result_that_violates_the_output_schema_is_an_error_that_names_the_field() {
    call("get_account", json!({}))
        .await
        .assert_tool_error(r#"`id`: expected an integer, got "7""#);
    call("stream_accounts", json!({}))
        .await
        .assert_tool_error("`[0].id`: expected an integer");
    call("open", json!({"name": null}))
        .await
        .assert_tool_error("`name`: expected a string, got null");
}

#[tokio::test]
async fn a_form_lists_its_fields_in_declaration_order() {
    #[derive(Deserialize, JsonSchema)]
    struct Address {
        street: String,
        city: Option<String>,
        zip: u32,
        country: Option<String>,
    }
    #[mcp_tool(read_only)]
    async fn ask_address(cx: &mcp_sdk::Context) -> Result<String, mcp_sdk::AskError> {
        let address: Address = cx.elicit("address", "Where to?").await?;
        Ok(format!(
            "{} {:?} {} {:?}",
            address.street, address.city, address.zip, address.country
        ))
    }
    let capabilities = [
        "params",
        "_meta",
        "io.modelcontextprotocol/clientCapabilities",
    ];
    let post = Post::call("ask_address", json!({})).set(&capabilities, json!({"elicitation": {}}));
    let body = Peer::new(Server::new("s", "1").tool(AskAddressTool))
        .send(post)
        .await
        .body;
    let offsets = ["street", "city", "zip", "country"]
        .map(|name| body.find(&format!(r#""{name}":"#)).expect(&body));
    assert!(offsets.is_sorted(), "{body}");
}
