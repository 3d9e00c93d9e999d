//! Several `impl` blocks for one type, their shared options, and settings at run time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::StreamExt;
use mcp_sdk::client::Change;
use mcp_sdk::server::{Completion, Group};
use mcp_sdk::types::{SubscriptionFilter, Tool};
use mcp_sdk::{Client, Server, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;

use self::issues::{IssuesClient, IssuesServer};
use self::repos::{ReposClient, ReposServer};
use crate::support::http_peer::{Peer, Post};
use crate::support::peers::connect_all_clients;

#[derive(Default)]
struct Kanban {
    count: AtomicU32,
    timeout: Option<Duration>,
    rate: Option<String>,
}

/// A group generates no client under the name of its type.
#[expect(dead_code)]
struct KanbanClient;

mod issues {
    use super::*;

    #[mcp_tool(group = Issues)]
    impl Kanban {
        #[mcp_tool]
        fn open(&self) -> u32 {
            self.count.fetch_add(1, Ordering::Relaxed) + 1
        }

        #[mcp_tool(timeout = self.timeout, rate_limit = self.rate)]
        async fn wait(&self, millis: u64) {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }

        #[mcp_resource(uri = "kanban://count")]
        fn total(&self) -> u32 {
            self.count.load(Ordering::Relaxed)
        }
    }
}

mod repos {
    use super::*;

    #[mcp_tool(group = Repos)]
    impl Kanban {
        #[mcp_tool]
        async fn count_later(self: Arc<Self>) -> u32 {
            let count = tokio::spawn(async move { self.count.load(Ordering::Relaxed) });
            count.await.unwrap()
        }

        #[mcp_tool(blocking)]
        fn is_shared(self: &Arc<Self>) -> bool {
            Arc::strong_count(self) > 1
        }
    }
}

async fn list_tool_names(client: &Client) -> Vec<String> {
    let tools = client.tools().list().await.unwrap();
    tools.into_iter().map(|tool| tool.name).collect()
}

#[tokio::test]
async fn groups_in_several_modules_serve_one_value() {
    let kanban = Arc::new(Kanban::default());
    let server = || {
        Server::new("s", "1")
            .tools(IssuesServer(Arc::clone(&kanban)))
            .tools(ReposServer(Arc::clone(&kanban)))
    };
    for client in connect_all_clients(server, Client::builder).await {
        assert_eq!(
            list_tool_names(&client).await,
            ["count_later", "is_shared", "open", "wait"]
        );
        let (issues, repos) = (
            IssuesClient::from(client.clone()),
            ReposClient::from(client),
        );
        let count = issues.open().await.unwrap();
        assert_eq!(repos.count_later().await.unwrap(), count);
        assert_eq!(issues.total().await.unwrap(), count);
        assert!(repos.is_shared().await.unwrap());
    }
}

#[mcp_tool]
trait Counter {
    async fn owners(self: Arc<Self>) -> usize;

    /// Neither this nor the completer is a tool.
    #[mcp(skip)]
    async fn load(&self, order: Ordering) -> u32;

    async fn digits(&self, request: Completion) -> Vec<String>;

    #[mcp_prompt]
    async fn report(&self, #[mcp(complete = Self::digits)] goal: u32) -> String {
        format!("{} of {goal}", self.load(Ordering::Relaxed).await)
    }
}

#[mcp_tool]
trait Reset {
    fn reset(&self, to: u32);
}

impl Counter for Kanban {
    async fn owners(self: Arc<Self>) -> usize {
        Arc::strong_count(&self)
    }

    async fn load(&self, order: Ordering) -> u32 {
        self.count.load(order)
    }

    async fn digits(&self, request: Completion) -> Vec<String> {
        vec![format!(
            "{}{}",
            request.value(),
            self.load(Ordering::Relaxed).await
        )]
    }
}

impl Reset for Kanban {
    fn reset(&self, to: u32) {
        self.count.store(to, Ordering::Relaxed);
    }
}

async fn request_completion(peer: &Peer, prompt: &str, argument: &str) -> Value {
    let params = json!({
        "ref": {"type": "ref/prompt", "name": prompt},
        "argument": {"name": argument, "value": "4"},
    });
    let mut result = peer
        .send(Post::request("completion/complete", params))
        .await
        .result();
    result["completion"]["values"].take()
}

#[tokio::test]
async fn traits_share_one_value_and_have_methods_that_are_not_tools() {
    let kanban = Arc::new(Kanban::default());
    let server = || {
        Server::new("s", "1")
            .tools(CounterServer::from_arc(Arc::clone(&kanban)))
            .tools(ResetServer::from_arc(Arc::clone(&kanban)))
    };
    let client = Client::in_process(server()).await.unwrap();
    assert_eq!(list_tool_names(&client).await, ["owners", "reset"]);
    ResetClient::from(client.clone()).reset(2).await.unwrap();
    let report = CounterClient::from(client).report(9).await.unwrap();
    assert_eq!(json!(report.messages[0].content)["text"], "2 of 9");
    assert_eq!(
        request_completion(&Peer::new(server()), "report", "goal").await,
        json!(["42"])
    );

    let unshared_server = Server::new("s", "1").tools(CounterServer(Kanban::default()));
    let counter = CounterClient::from(Client::in_process(unshared_server).await.unwrap());
    assert!(counter.owners().await.unwrap() > 1);
}

struct Atlas(&'static str);

fn suggest_free(_: Completion) -> Vec<String> {
    vec!["free".to_owned()]
}

#[mcp_tool]
impl Atlas {
    #[mcp_prompt]
    fn trip(
        #[mcp(complete = Self::cities)] city: String,
        #[mcp(complete = "Self::countries")] country: String,
        #[mcp(complete = Self::days)] days: u8,
        #[mcp(complete = suggest_free)] note: String,
    ) -> String {
        format!("{city} {country} {days} {note}")
    }

    async fn cities(&self, request: Completion) -> Vec<String> {
        vec![format!("{} {}", self.0, request.value())]
    }

    fn countries(&self, _: Completion) -> Vec<String> {
        vec![self.0.to_owned()]
    }

    async fn days(_: Completion) -> Vec<String> {
        vec!["7".to_owned()]
    }
}

#[tokio::test]
async fn a_completer_may_take_self_and_need_not_be_async() {
    let peer = Peer::new(Server::new("s", "1").tools(Atlas("Peru")));
    for (argument, value) in [
        ("city", "Peru 4"),
        ("country", "Peru"),
        ("days", "7"),
        ("note", "free"),
    ] {
        assert_eq!(
            request_completion(&peer, "trip", argument).await,
            json!([value])
        );
    }
}

const PREFIX: &str = "db_";

struct Store;

#[mcp_tool(
    prefix = PREFIX,
    read_only,
    open_world = false,
    timeout = "1ms",
    blocking,
    meta = { "a": 1, "b": 1 },
    mime_type = "text/csv",
)]
impl Store {
    #[mcp_tool]
    async fn stuck(&self) {
        std::future::pending().await
    }

    #[mcp_tool(name = "slow", timeout = "1h", open_world, meta = { "b": 2 })]
    async fn wait_briefly(&self) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    #[mcp_tool(prefix = "", destructive, timeout = None)]
    fn drop_all(&self) -> String {
        format!("{:?}", std::thread::current().id())
    }

    #[mcp_prompt(timeout = None, blocking = false)]
    fn explain(&self) -> String {
        format!("{:?}", std::thread::current().id())
    }

    #[mcp_resource(uri = "db://rows", timeout = None)]
    fn rows(&self) -> &'static str {
        "a,b"
    }
}

#[mcp_tool(prefix = "t_", idempotent, rate_limit = "1/h")]
trait Timer {
    fn once(&self) {}

    fn start(&self);

    #[mcp_tool(idempotent = false, rate_limit = "9/h")]
    fn lap(&self);
}

impl Timer for Store {
    fn start(&self) {}

    fn lap(&self) {}
}

#[tokio::test]
async fn a_method_has_the_options_of_its_block_unless_it_sets_its_own() {
    let server = Server::new("s", "1").tools(Store).tools(TimerServer(Store));
    let client = Client::in_process(server).await.unwrap();
    let tools = client.tools().list().await.unwrap();
    let summarize = |tool: &Tool| json!([tool.name, tool.annotations, tool.meta]);
    assert_eq!(
        json!(tools.iter().map(summarize).collect::<Vec<_>>()),
        json!([
            ["db_slow", {"readOnlyHint": true, "openWorldHint": true}, {"a": 1, "b": 2}],
            ["db_stuck", {"readOnlyHint": true, "openWorldHint": false}, {"a": 1, "b": 1}],
            ["drop_all", {"destructiveHint": true, "openWorldHint": false}, {"a": 1, "b": 1}],
            ["t_lap", {"idempotentHint": false}, null],
            ["t_start", {"idempotentHint": true}, null],
        ])
    );
    assert_eq!(client.prompts().list().await.unwrap()[0].name, "db_explain");
    let resources = client.resources().list().await.unwrap();
    assert_eq!(resources[0].mime_type.as_deref(), Some("text/csv"));

    let (store, timer) = (StoreClient::from(client.clone()), TimerClient::from(client));
    assert!(
        store
            .stuck()
            .await
            .unwrap_err()
            .to_string()
            .contains("timeout of 1ms")
    );
    store.wait_briefly().await.unwrap();
    let test_thread = format!("{:?}", std::thread::current().id());
    assert_ne!(store.drop_all().await.unwrap(), test_thread);
    assert_eq!(
        json!(store.explain().await.unwrap().messages[0].content)["text"],
        test_thread
    );
    assert_eq!(
        [timer.start().await.is_ok(), timer.start().await.is_ok()],
        [true, false]
    );
    assert_eq!(
        [timer.lap().await.is_ok(), timer.lap().await.is_ok()],
        [true, true]
    );
}

async fn connect_to_issues(set: impl mcp_sdk::server::ToolSet) -> IssuesClient {
    let server = Server::new("s", "1").tools(set);
    Client::in_process(server).await.unwrap().into()
}

#[tokio::test(start_paused = true)]
async fn a_timeout_and_a_rate_come_from_configuration() {
    let configured = connect_to_issues(IssuesServer(Arc::new(Kanban {
        timeout: Some(Duration::from_millis(5)),
        rate: Some("1/h".to_owned()),
        ..Kanban::default()
    })))
    .await;
    let get_error_text =
        async |issues: &IssuesClient| issues.wait(9).await.unwrap_err().to_string();
    assert!(get_error_text(&configured).await.contains("timeout of 5ms"));
    assert!(get_error_text(&configured).await.contains("rate limit"));

    let plain = Group::new(IssuesServer(Arc::new(Kanban::default())));
    connect_to_issues(plain.clone())
        .await
        .wait(9)
        .await
        .unwrap();
    let short_timeout = plain
        .clone()
        .configure("wait", |tool| tool.timeout(Duration::from_millis(2)));
    assert!(
        get_error_text(&connect_to_issues(short_timeout.unwrap()).await)
            .await
            .contains("timeout of 2ms")
    );
    let zero_rate = plain
        .clone()
        .configure_all(|tool| tool.rate_limit(0, Duration::from_secs(1)));
    assert!(
        get_error_text(&connect_to_issues(zero_rate).await)
            .await
            .contains("rate limit")
    );
    let error = plain
        .configure("wiat", |tool| tool)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("`wiat`") && error.contains("open, wait"),
        "{error}"
    );
}

#[test]
#[should_panic = "`wait` cannot be served: its `rate_limit` \"often\" is not a rate"]
fn an_invalid_setting_panics_at_registration() {
    let rate = Some("often".to_owned());
    Group::new(IssuesServer(Arc::new(Kanban {
        rate,
        ..Kanban::default()
    })));
}

#[tokio::test]
async fn a_whole_group_is_added_and_removed_while_the_server_runs() {
    let (server, issues) = (
        Server::new("s", "1"),
        IssuesServer(Arc::new(Kanban::default())),
    );
    let handle = server.handle();
    let client = Client::in_process(server.tools(ResetServer(Kanban::default())))
        .await
        .unwrap();
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    let mut changes = client.connection().listen(filter).await.unwrap();

    handle.add_tools(issues.clone());
    assert!(matches!(
        with_timeout(changes.next()).await,
        Some(Ok(Change::Tools))
    ));
    assert_eq!(list_tool_names(&client).await, ["open", "reset", "wait"]);
    assert_eq!(IssuesClient::from(client.clone()).total().await.unwrap(), 0);

    assert!(handle.remove_tools(issues.clone()));
    assert!(matches!(
        with_timeout(changes.next()).await,
        Some(Ok(Change::Tools))
    ));
    assert_eq!(list_tool_names(&client).await, ["reset"]);
    assert!(client.resources().list().await.unwrap().is_empty());
    assert!(!handle.remove_tools(issues));
}
