//! Generic blocks, associated types, `Self` and constants.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use mcp_sdk::types::RpcError;
use mcp_sdk::{
    CallError, Client, Principal, Server, ToRpcError, mcp_prompt, mcp_resource, mcp_tool,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::connect_all_clients;

trait Backend: Send + Sync + 'static {
    const LIMIT: u32;
    type Id: DeserializeOwned + Serialize + JsonSchema + Send;
    type Error: Display + Send;

    fn get(&self, key: u32) -> Result<u32, Self::Error>;
}

struct Memory;

impl Backend for Memory {
    const LIMIT: u32 = 7;
    type Id = u8;
    type Error = String;

    fn get(&self, key: u32) -> Result<u32, String> {
        key.checked_sub(1).ok_or_else(|| "no row 0".to_owned())
    }
}

struct Fatal<B: Backend>(B::Error);

impl<B: Backend> Display for Fatal<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl<B: Backend> ToRpcError for Fatal<B> {
    fn to_rpc_error(&self) -> Option<RpcError> {
        Some(RpcError::new(4001, self.to_string()))
    }
}

type DbResult<T, B> = Result<T, <B as Backend>::Error>;

struct Service<B>(B);

#[mcp_tool]
impl<B> Service<B>
where
    B: Backend,
{
    const MAX: u32 = 5;

    #[mcp_tool]
    async fn get(&self, key: u32) -> Result<u32, B::Error> {
        self.0.get(key)
    }

    #[mcp_tool]
    fn text(&self, key: u32) -> DbResult<String, B> {
        self.0.get(key).map(|row| row.to_string())
    }

    #[mcp_tool]
    fn fatal(&self) -> Result<u32, Fatal<B>> {
        self.0.get(0).map_err(Fatal)
    }

    #[mcp_tool]
    fn scan(&self) -> Result<impl Stream<Item = Result<u32, <B as Backend>::Error>>, B::Error> {
        Ok(stream::iter([2, 0]).map(|key| self.0.get(key)))
    }

    #[mcp_tool]
    fn page(
        &self,
        #[mcp(default = Self::MAX)]
        #[schemars(range(max = B::LIMIT))]
        size: u32,
    ) -> u32 {
        size
    }

    #[mcp_tool]
    fn ids(&self, id: B::Id, other: Option<B::Id>) -> Result<Vec<B::Id>, B::Error> {
        Ok([id].into_iter().chain(other).collect())
    }

    #[mcp_resource(uri = "rows://{key}")]
    fn row(&self, key: u32) -> Result<Option<u32>, B::Error> {
        self.0.get(key).map(Some)
    }

    #[mcp_prompt]
    fn ask(&self, key: u32) -> Result<String, B::Error> {
        self.text(key)
    }

    #[mcp_method(name = "x.y/get")]
    fn fetch(&self, key: u32) -> Result<u32, B::Error> {
        self.0.get(key)
    }
}

#[mcp_tool(group = Rows)]
impl<B: Backend> Service<B> {
    #[mcp_tool]
    fn first(&self) -> Result<u32, B::Error> {
        self.0.get(1)
    }
}

#[tokio::test]
async fn a_generic_block_has_one_client_whatever_its_errors_are() {
    let server = || {
        let service = Arc::new(Service(Memory));
        Server::new("s", "1")
            .tools(Arc::clone(&service))
            .tools(RowsServer(service))
    };
    for client in connect_all_clients(server, Client::builder).await {
        assert_eq!(RowsClient::from(client.clone()).first().await.unwrap(), 0);
        let service = ServiceClient::from(client);
        assert_eq!(service.get(3).await.unwrap(), 2);
        assert!(
            matches!(service.get(0).await, Err(CallError::Failed(error)) if error.text() == "no row 0")
        );
        assert_eq!(service.text(3).await.unwrap(), "2");
        assert!(matches!(service.fatal().await, Err(CallError::Rpc(error)) if error.code == 4001));
        assert_eq!(service.row(5).await.unwrap(), 4);
        assert_eq!(service.fetch(5).await.unwrap(), 4);
        assert!(
            service
                .ask(0)
                .await
                .unwrap_err()
                .to_string()
                .contains("no row 0")
        );
        let scanned: Vec<_> = service.scan().await.unwrap().collect().await;
        assert!(matches!(scanned[..], [Ok(1), Err(CallError::Failed(_))]));
        assert_eq!(service.ids::<Memory>(1, Some(2)).await.unwrap(), [1, 2]);
    }
}

struct Shelf<'a, const N: usize>(&'a str);

#[mcp_tool]
impl<'a, const N: usize> Shelf<'a, N> {
    #[mcp_tool]
    fn label(&self, #[mcp(default = N)] length: usize) -> &'a str {
        &self.0[..length]
    }
}

#[derive(Debug, PartialEq, Serialize, serde::Deserialize, JsonSchema)]
struct Ruler(u32);

#[mcp_tool]
impl Ruler {
    const MAX: u32 = 9;
    const NAME: &str = "measure";

    #[mcp_tool(name = Self::NAME)]
    fn cut(
        self: Arc<Self>,
        #[mcp(default = Self::MAX)]
        #[schemars(range(min = 1, max = Self::MAX))]
        length: u32,
    ) -> Self {
        Self(self.0 + length)
    }
}

#[mcp_tool]
trait Pager {
    const SIZE: u32;
    type Error: Display;

    async fn turn(
        &self,
        #[mcp(default = Self::SIZE)]
        #[schemars(range(max = Self::SIZE))]
        size: u32,
    ) -> Result<u32, Self::Error>;
}

impl Pager for Memory {
    const SIZE: u32 = 3;
    type Error = String;

    async fn turn(&self, size: u32) -> Result<u32, String> {
        self.get(size)
    }
}

#[tokio::test]
async fn defaults_and_constraints_may_name_self_and_the_parameters_of_the_block() {
    let server = || {
        Server::new("s", "1")
            .tools(Service(Memory))
            .tools(Ruler(100))
            .tools(Shelf::<2>("lamp"))
            .tools(PagerServer(Memory))
    };
    let peer = Peer::new(server());
    let call = async |name, arguments| peer.send(Post::call(name, arguments)).await;
    for (name, text) in [
        ("page", "5"),
        ("measure", "109"),
        ("label", "la"),
        ("turn", "2"),
    ] {
        assert_eq!(call(name, json!({})).await.text(), text);
    }
    assert_eq!(call("ids", json!({"id": 1})).await.text(), "[1]");
    call("ids", json!({"id": 256}))
        .await
        .assert_tool_error("255");
    call("page", json!({"size": 8}))
        .await
        .assert_tool_error("7");
    call("measure", json!({"length": 10}))
        .await
        .assert_tool_error("9");
    call("turn", json!({"size": 4}))
        .await
        .assert_tool_error("3");

    let client = Client::in_process(server()).await.unwrap();
    assert_eq!(
        RulerClient::from(client.clone()).cut(1).await.unwrap(),
        Ruler(101)
    );
    let turned = PagerClient::from(client).turn(0).await;
    assert!(matches!(turned, Err(CallError::Failed(error)) if error.text() == "no row 0"));
}

const NAME: &str = "find_lamp";
const WRITE: &str = "lamps:write";
const BOTH: &[&str] = &["lamps:read", WRITE];
const ICONS: [&str; 1] = ["https://example.com/lamp.png"];
const SIZE: &str = "pageSize";
const URI: &str = "lamps://{pageSize}";
const DURATION: &str = "30s";
static REGION: &str = "Region";

#[mcp_tool(
    name = NAME,
    title = concat!("Find", " it"),
    description = format!("Is {NAME}."),
    icons = ICONS,
    meta = { NAME: DURATION },
    scopes = [WRITE],
    timeout = DURATION,
    rate_limit = (100, Duration::from_secs(1)),
)]
fn find(
    #[mcp(rename = SIZE)]
    #[schemars(range(max = 9))]
    size: u32,
    #[mcp(header = REGION, default = WRITE)] region: String,
) -> String {
    format!("{size} {region}")
}

#[mcp_resource(uri = URI, cache = DURATION)]
fn lamp(#[mcp(rename = SIZE)] size: u32) -> u32 {
    size
}

#[mcp_prompt(name = NAME, scopes = BOTH)]
fn describe() -> &'static str {
    "Describe it."
}

#[mcp_tool(prefix = "t_", scopes = [WRITE])]
trait Named {
    #[mcp_tool(name = NAME)]
    fn named(&self) -> u8;
}

impl Named for Memory {
    fn named(&self) -> u8 {
        1
    }
}

#[tokio::test]
async fn a_constant_is_accepted_wherever_an_option_accepts_text() {
    let server = |scopes: &[&str]| {
        Server::new("s", "1")
            .tool(FindTool)
            .resource(LampResource)
            .prompt(DescribePrompt)
            .tools(NamedServer(Memory))
            .local_principal(Principal::new("ada").with_scopes(scopes.iter().copied()))
    };
    let client = Client::in_process(server(&[WRITE])).await.unwrap();
    let tools = json!(client.tools().list().await.unwrap());
    assert_eq!(
        (&tools[0]["name"], &tools[1]["name"]),
        (&json!(NAME), &json!("t_find_lamp"))
    );
    assert_eq!(
        (&tools[0]["title"], &tools[0]["description"]),
        (&json!("Find it"), &json!("Is find_lamp."))
    );
    assert_eq!(
        (&tools[0]["icons"][0]["src"], &tools[0]["_meta"][NAME]),
        (&json!(ICONS[0]), &json!(DURATION))
    );
    let schema = &tools[0]["inputSchema"];
    assert_eq!(
        (&schema["required"], &schema["properties"][SIZE]["maximum"]),
        (&json!([SIZE]), &json!(9))
    );
    assert_eq!(schema["properties"]["region"]["x-mcp-header"], REGION);

    assert_eq!(client.find(1, "eu".into()).await.unwrap(), "1 eu");
    assert!(
        client
            .find(10, "eu".into())
            .await
            .unwrap_err()
            .to_string()
            .contains(SIZE)
    );
    let with_placeholder_key = client
        .tools()
        .call(NAME, json!({SIZE: "2", "__argument_0": 99}))
        .await;
    let content = json!(with_placeholder_key.unwrap().content).to_string();
    assert!(content.contains("`__argument_0`: unknown key"), "{content}");
    assert_eq!(client.lamp(4).await.unwrap(), 4);
    assert_eq!(NamedClient::from(client.clone()).named().await.unwrap(), 1);
    assert!(client.describe().await.is_err());

    Client::in_process(server(BOTH))
        .await
        .unwrap()
        .describe()
        .await
        .unwrap();
    let unscoped = Client::in_process(server(&[])).await.unwrap();
    assert!(unscoped.find(1, "eu".into()).await.is_err());
}

#[test]
fn an_invalid_constant_panics_at_registration() {
    const SPACED: &str = "read write";

    #[mcp_tool(name = SPACED)]
    fn a() {}
    #[mcp_tool(scopes = [SPACED])]
    fn b() {}
    #[mcp_tool(timeout = SPACED)]
    fn c() {}
    #[mcp_resource(uri = URI)]
    fn d(id: u8) -> u8 {
        id
    }

    type Add = fn(Server) -> Server;
    let cases: [(Add, _); 4] = [
        (|server| server.tool(ATool), "hosts refuse this tool name"),
        (|server| server.tool(BTool), "is not one scope"),
        (|server| server.tool(CTool), "is not a duration"),
        (
            |server| server.resource(DResource),
            "no variable for the argument `id`",
        ),
    ];
    for (add, expected) in cases {
        let panic = std::panic::catch_unwind(|| drop(add(Server::new("s", "1")))).unwrap_err();
        assert!(
            panic.downcast_ref::<String>().unwrap().contains(expected),
            "{expected}"
        );
    }
}
