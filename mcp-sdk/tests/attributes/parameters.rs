//! Shared arguments, and injected types of the user's own.

use std::sync::atomic::{AtomicU32, Ordering};

use mcp_sdk::types::RpcError;
use mcp_sdk::{
    Client, Context, FromContext, Principal, Server, State, mcp_prompt, mcp_resource, mcp_tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::connect_all_clients;

/// Says nothing of a tool that has it among other arguments.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Page {
    /// How many.
    #[schemars(range(max = 50))]
    limit: u32,
    cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Order {
    newest_first: bool,
}

#[mcp_tool]
fn search(
    query: String,
    #[mcp(flatten)] page: Page,
    #[mcp(flatten)] Order { newest_first }: Order,
) -> String {
    format!("{query} {} {newest_first}", page.limit)
}

#[mcp_prompt]
fn browse(topic: String, #[mcp(flatten)] page: Page, tone: Option<String>) -> String {
    format!("{topic} {} {tone:?}", page.limit)
}

#[mcp_resource(uri = "rows://{table}{?limit,cursor}")]
fn rows(table: String, #[mcp(flatten)] page: Page) -> String {
    format!("{table} {}", page.limit)
}

struct Library;

#[mcp_tool]
impl Library {
    #[mcp_tool]
    fn books(&self, #[mcp(flatten)] page: Page, #[mcp(flatten)] order: Order) -> (u32, bool) {
        (page.limit, order.newest_first)
    }

    #[mcp_tool(blocking)]
    fn borrow(&self, tenant: &Tenant, db: &mut Db) -> String {
        db.0 += 100;
        format!("{} {}", tenant.0, db.0)
    }
}

#[mcp_tool]
trait Catalog {
    async fn titles(&self, author: String, #[mcp(flatten)] page: Option<Page>) -> String;

    async fn owner<'a>(&self, tenant: &'a Tenant) -> &'a str;
}

impl Catalog for Library {
    async fn titles(&self, author: String, page: Option<Page>) -> String {
        format!("{author} {:?}", page.map(|page| page.limit))
    }

    async fn owner<'a>(&self, tenant: &'a Tenant) -> &'a str {
        &tenant.0
    }
}

fn server() -> Server {
    Server::new("s", "1")
        .state(Pool(AtomicU32::new(2)))
        .tool(SearchTool)
        .tool(GreetTool)
        .tool(QueryTool)
        .prompt(BrowsePrompt)
        .resource(RowsResource)
        .tools(Library)
        .tools(CatalogServer(Library))
}

#[tokio::test]
async fn flattened_structs_stand_beside_arguments_and_each_other() {
    let page = || Page {
        limit: 3,
        cursor: None,
    };
    for client in connect_all_clients(server, Client::builder).await {
        let newest = Order { newest_first: true };
        assert_eq!(
            client.search("a".into(), page(), newest).await.unwrap(),
            "a 3 true"
        );
        assert_eq!(client.rows("b".into(), page()).await.unwrap(), "b 3");
        let prompt = client.browse("c".into(), page(), None).await.unwrap();
        assert_eq!(json!(prompt.messages[0].content)["text"], "c 3 None");
        let books = LibraryClient::from(client.clone()).books(page(), Order::default());
        assert_eq!(books.await.unwrap(), (3, false));
        let catalog = CatalogClient::from(client);
        assert_eq!(
            catalog.titles("d".into(), Some(page())).await.unwrap(),
            "d Some(3)"
        );
        assert_eq!(catalog.titles("d".into(), None).await.unwrap(), "d None");
    }
}

#[tokio::test]
async fn flattened_fields_are_published_checked_and_coerced_as_any_argument() {
    let client = Client::in_process(server()).await.unwrap();
    let tools = client.tools().list().await.unwrap();
    let schema = json!(
        tools
            .iter()
            .find(|tool| tool.name == "search")
            .unwrap()
            .input_schema
    );
    let mut names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["cursor", "limit", "newestFirst", "query"]);
    assert_eq!(schema["required"], json!(["query", "limit"]));
    assert_eq!(schema["properties"]["limit"]["description"], "How many.");
    assert_eq!(schema.get("description"), None);
    let prompt = json!(client.prompts().list().await.unwrap()[0].arguments);
    assert_eq!(
        (&prompt[0]["name"], &prompt[3]["name"]),
        (&json!("topic"), &json!("tone"))
    );

    let peer = Peer::new(server());
    let search = async |arguments| peer.send(Post::call("search", arguments)).await;
    assert_eq!(
        search(json!({"query": "a", "limit": "4"})).await.text(),
        "a 4 false"
    );
    search(json!({"query": "a", "limit": 51}))
        .await
        .assert_tool_error("limit");
    search(json!({"query": "a"}))
        .await
        .assert_tool_error("limit");
}

#[test]
#[should_panic = "`clash` cannot be served: two arguments are named `limit`, a parameter and a field of `page`"]
fn an_argument_and_a_flattened_field_cannot_share_a_name() {
    #[mcp_tool]
    fn clash(limit: u32, #[mcp(flatten)] page: Page) -> u32 {
        limit + page.limit
    }
    let _ = Server::new("s", "1").tool(ClashTool);
}

#[test]
#[should_panic = "two arguments are named `limit`, a field of `page` and a field of `range`"]
fn two_flattened_types_cannot_share_a_name_in_any_variant() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Range {
        All,
        First { limit: u32 },
    }

    #[mcp_tool]
    fn clash(#[mcp(flatten)] page: Page, #[mcp(flatten)] range: Range) -> bool {
        matches!(range, Range::First { limit } if limit == page.limit)
    }
    let _ = Server::new("s", "1").tool(ClashTool);
}

struct Tenant(String);

impl FromContext for Tenant {
    type Error = RpcError;

    async fn from_context(cx: &Context) -> Result<Self, RpcError> {
        let header = cx.headers().get("x-tenant").and_then(|it| it.to_str().ok());
        let name = header.or(cx.principal().map(Principal::subject));
        name.map(|name| Self(name.to_owned()))
            .ok_or_else(|| RpcError::new(4003, "no tenant"))
    }
}

struct Pool(AtomicU32);

struct Db(u32);

impl FromContext for Db {
    type Error = &'static str;

    async fn from_context(cx: &Context) -> Result<Self, &'static str> {
        tokio::task::yield_now().await;
        let left = &cx.state::<Pool>().ok_or("no pool")?.0;
        let taken = left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1));
        taken.map(Self).map_err(|_| "the pool is empty")
    }
}

#[mcp_tool]
fn greet(tenant: Option<&Tenant>, user: Option<&Principal>, absent: Option<&State<u8>>) -> String {
    let tenant = tenant.map(|tenant| &tenant.0);
    format!(
        "{tenant:?} {:?} {}",
        user.map(Principal::subject),
        absent.is_some()
    )
}

#[mcp_tool]
async fn query(tenant: &Tenant, db: &Db, n: u32) -> String {
    format!("{} {} {n}", tenant.0, db.0)
}

#[tokio::test]
async fn an_extractor_makes_its_value_for_each_call_or_refuses_it() {
    let peer = Peer::new(server());
    let as_acme = async |name, arguments| {
        peer.send(Post::call(name, arguments).header("x-tenant", "acme"))
            .await
    };
    // Neither of these takes from the pool.
    peer.send(Post::call("query", json!({"n": 1})))
        .await
        .assert_error(200, 4003, "no tenant");
    as_acme("query", json!({"n": []}))
        .await
        .assert_tool_error("invalid arguments");

    as_acme("query", json!({"n": 1, "tenant": "other"}))
        .await
        .assert_tool_error("`tenant`: unknown key");
    assert_eq!(as_acme("query", json!({"n": 1})).await.text(), "acme 2 1");
    assert_eq!(as_acme("borrow", json!({})).await.text(), "acme 101");
    as_acme("query", json!({"n": 1}))
        .await
        .assert_tool_error("the pool is empty");
    assert_eq!(as_acme("owner", json!({})).await.text(), "acme");
}

#[tokio::test]
async fn an_optional_injection_is_none_where_it_would_refuse() {
    let stranger = Client::in_process(server()).await.unwrap();
    assert_eq!(stranger.greet().await.unwrap(), "None None false");
    let ada = server().local_principal(Principal::new("ada")).state(1u8);
    let ada = Client::in_process(ada).await.unwrap();
    assert_eq!(
        ada.greet().await.unwrap(),
        r#"Some("ada") Some("ada") true"#
    );
}
