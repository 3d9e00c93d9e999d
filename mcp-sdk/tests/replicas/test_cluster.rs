//! Replicas on one memory store, the tools that they serve, and a client that speaks raw HTTP.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::StreamExt;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::server::{Limits, ServerHandle};
use mcp_sdk::store::MemoryStore;
use mcp_sdk::types::{ElicitAction, ElicitResult, JsonObject, ProtocolVersion};
use mcp_sdk::{AskError, Client, Context, Server, State, Stream, mcp_resource, mcp_tool};
use serde_json::{Value, json};
pub(crate) use test_support::wait_until;
use test_support::with_timeout;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use crate::faulty_store::FaultyStore;

pub(crate) const SESSION_VERSION: ProtocolVersion = ProtocolVersion::V2025_11_25;
pub(crate) const STATELESS_VERSION: ProtocolVersion = ProtocolVersion::V2026_07_28;
pub(crate) const SSE_VERSION: ProtocolVersion = ProtocolVersion::V2024_11_05;

/// Blocks calls until the test releases them, and counts them.
pub(crate) struct Gate {
    open: Semaphore,
    started_count: AtomicUsize,
    ended: AtomicUsize,
}

impl Gate {
    pub(crate) fn open(&self, calls: usize) {
        self.open.add_permits(calls);
    }

    pub(crate) fn get_started_count(&self) -> usize {
        self.started_count.load(SeqCst)
    }

    /// The number of calls that have passed or were dropped.
    pub(crate) fn get_ended_count(&self) -> usize {
        self.ended.load(SeqCst)
    }

    pub(crate) async fn pass(&self) {
        struct EndGuard<'a>(&'a Gate);
        impl Drop for EndGuard<'_> {
            fn drop(&mut self) {
                self.0.ended.fetch_add(1, SeqCst);
            }
        }
        let _guard = EndGuard(self);
        self.started_count.fetch_add(1, SeqCst);
        self.open.acquire().await.unwrap().forget();
    }
}

/// Returns the index of the replica that runs it.
#[mcp_tool]
pub(crate) fn replica_index(number: &State<usize>) -> usize {
    **number
}

#[mcp_tool]
pub(crate) async fn wait_at_gate(gate: &State<Arc<Gate>>) -> u32 {
    gate.pass().await;
    7
}

#[mcp_tool(task)]
pub(crate) async fn job(cx: &Context, gate: &State<Arc<Gate>>) -> u32 {
    cx.progress_with_message(1.0, None, "at the gate");
    gate.pass().await;
    7
}

/// Each item waits at the gate.
#[mcp_tool]
pub(crate) fn gated_items(count: u32, gate: &State<Arc<Gate>>) -> impl Stream<Item = u32> + use<> {
    let gate = Arc::clone(gate);
    futures::stream::iter(0..count).then(move |item| {
        let gate = Arc::clone(&gate);
        async move {
            gate.pass().await;
            item
        }
    })
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Guest {
    pub(crate) name: String,
}

#[mcp_tool(replay)]
pub(crate) async fn greet(cx: &Context) -> Result<String, AskError> {
    let first: Guest = cx.elicit("first", "Ada").await?;
    let second: Guest = cx.elicit("second", "Grace").await?;
    Ok(format!("{} and {}", first.name, second.name))
}

#[mcp_resource(uri = "note://a")]
fn note() -> String {
    "a".to_owned()
}

/// Accepts a form, with its message as the value.
pub(crate) fn echo(message: String) -> ElicitResult {
    let content = JsonObject::from_iter([("name".to_owned(), message.into())]);
    ElicitResult::new(ElicitAction::Accept).with_content(content)
}

/// Each request takes a new connection, so that a proxy can send it anywhere.
pub(crate) fn build_unpooled_client() -> reqwest::Client {
    let builder = reqwest::Client::builder().pool_max_idle_per_host(0);
    builder.no_proxy().tls_certs_only([]).build().unwrap()
}

pub(crate) fn builder(version: ProtocolVersion) -> ClientBuilder {
    Client::builder()
        .protocol_version(version)
        .http_client(build_unpooled_client())
}

/// The URL at which `version` is served, given that of the endpoint.
pub(crate) fn get_url_for_version(url: &str, version: ProtocolVersion) -> String {
    url.replace(
        "/mcp",
        if version == SSE_VERSION {
            "/sse"
        } else {
            "/mcp"
        },
    )
}

pub(crate) async fn connect(url: &str, version: ProtocolVersion) -> Client {
    let builder = builder(version).on_elicit(async |form| echo(form.message));
    with_timeout(builder.connect(get_url_for_version(url, version)))
        .await
        .unwrap()
}

pub(crate) struct TestCluster {
    pub(crate) memory: MemoryStore,
    pub(crate) gate: Arc<Gate>,
    pub(crate) replicas: Vec<Replica>,
}

pub(crate) struct Replica {
    pub(crate) url: String,
    pub(crate) handle: ServerHandle,
    pub(crate) store: FaultyStore,
    /// Ends when `serve` has returned and the replica's runtime is gone.
    pub(crate) stopped: JoinHandle<()>,
    pub(crate) runtime: tokio::runtime::Handle,
    kill: Option<oneshot::Sender<()>>,
}

impl TestCluster {
    pub(crate) async fn start(size: usize) -> Self {
        Self::start_with(size, |server| server).await
    }

    pub(crate) async fn start_with_limits(size: usize, limits: Limits) -> Self {
        Self::start_with(size, |server| server.limits(limits.clone())).await
    }

    pub(crate) async fn start_with(size: usize, configure: impl Fn(Server) -> Server) -> Self {
        let mut cluster = Self {
            memory: MemoryStore::new(),
            gate: Arc::new(Gate {
                open: Semaphore::new(0),
                started_count: AtomicUsize::new(0),
                ended: AtomicUsize::new(0),
            }),
            replicas: Vec::new(),
        };
        for _ in 0..size {
            cluster.add(&configure).await;
        }
        cluster
    }

    /// The tools, with no store.
    pub(crate) fn server(&self) -> Server {
        Server::new("fleet", "1")
            .state(self.replicas.len())
            .state(Arc::clone(&self.gate))
            .tool(ReplicaIndexTool)
            .tool(WaitAtGateTool)
            .tool(JobTool)
            .tool(GatedItemsTool)
            .tool(GreetTool)
            .resource(NoteResource)
    }

    /// Each replica has a runtime of its own, so that all its tasks can end at once, or be counted.
    pub(crate) async fn add(&mut self, configure: impl FnOnce(Server) -> Server) {
        let store = FaultyStore::new(self.memory.clone());
        let keys = mcp_sdk::server::KeyRing::new([1; 32]).unwrap();
        let server = configure(self.server().store(store.clone()).key_ring(keys));
        let handle = server.handle();
        let ((kill, killed), (sender, receiver)) = (oneshot::channel(), oneshot::channel());
        let (alive, gone) = oneshot::channel::<()>();
        std::thread::spawn(move || {
            let _alive = alive;
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build().unwrap();
            runtime.block_on(async {
                let server = server.bind("127.0.0.1:0").await.unwrap();
                sender
                    .send((server.url(), runtime.handle().clone()))
                    .unwrap();
                tokio::select! {
                    served = server.serve() => served.unwrap(),
                    _ = killed => {}
                }
            });
        });
        let (url, runtime) = receiver.await.unwrap();
        self.replicas.push(Replica {
            url,
            handle,
            store,
            stopped: tokio::spawn(async { _ = gone.await }),
            runtime,
            kill: Some(kill),
        });
    }

    pub(crate) fn url(&self, replica: usize) -> &str {
        &self.replicas[replica].url
    }

    pub(crate) fn set_store_down(&self, is_down: bool) {
        for replica in &self.replicas {
            replica.store.set_down(is_down);
        }
    }

    /// Kills a replica with no shutdown. Its leases are deleted, so that the test need not wait.
    pub(crate) async fn kill(&mut self, replica: usize) {
        let replica = &mut self.replicas[replica];
        replica.store.set_down(true);
        replica.kill = None;
        with_timeout(&mut replica.stopped).await.unwrap();
        replica.store.expire_leases().await;
    }
}

/// A 2025-11-25 session whose requests go wherever the test sends them.
pub(crate) struct RawSession {
    http: reqwest::Client,
    pub(crate) id: String,
}

pub(crate) fn initialize() -> Value {
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "raw", "version": "1"},
    }})
}

impl RawSession {
    pub(crate) async fn open(url: &str) -> Self {
        let http = build_unpooled_client();
        let opened = http.post(url).json(&initialize()).send().await.unwrap();
        let id = opened.headers()["mcp-session-id"].to_str().unwrap().into();
        Self { http, id }
    }

    pub(crate) fn request(&self, method: reqwest::Method, url: &str) -> reqwest::RequestBuilder {
        self.http
            .request(method, url)
            .header("mcp-session-id", &self.id)
            .header("accept", "application/json, text/event-stream")
    }

    pub(crate) async fn post(&self, url: &str, mut message: Value) -> reqwest::Response {
        message["jsonrpc"] = "2.0".into();
        let request = self.request(reqwest::Method::POST, url).json(&message);
        with_timeout(request.send()).await.unwrap()
    }

    pub(crate) async fn ping(&self, url: &str) -> reqwest::Response {
        self.post(url, json!({"id": "ping", "method": "ping"}))
            .await
    }

    /// Calls a tool as request 1, with live items.
    pub(crate) async fn call(&self, url: &str, name: &str, arguments: Value) -> EventStream {
        let params =
            json!({"name": name, "arguments": arguments, "_meta": {"rs.mcp-sdk/stream": {}}});
        let call = json!({"id": 1, "method": "tools/call", "params": params});
        EventStream::from_response(self.post(url, call).await)
    }

    /// An empty id opens the standalone SSE stream.
    pub(crate) async fn get(&self, url: &str, last_event_id: &str) -> reqwest::Response {
        let request = self.request(reqwest::Method::GET, url);
        let request = request.header("last-event-id", last_event_id);
        with_timeout(request.send()).await.unwrap()
    }
}

pub(crate) struct EventStream {
    response: reqwest::Response,
    text: String,
    pub(crate) last_id: String,
}

impl EventStream {
    pub(crate) fn from_response(response: reqwest::Response) -> Self {
        assert_eq!(response.status(), 200);
        Self {
            response,
            text: String::new(),
            last_id: String::new(),
        }
    }

    /// The data of the next event, which is `null` if it has none.
    pub(crate) async fn event(&mut self) -> Option<Value> {
        with_timeout(async {
            loop {
                if let Some(end) = self.text.find("\n\n") {
                    let event: String = self.text.drain(..end + 2).collect();
                    let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
                    if let Some(id) = field("id: ") {
                        self.last_id = id.to_owned();
                    }
                    return Some(serde_json::from_str(field("data: ")?).unwrap_or_default());
                }
                let chunk = self.response.chunk().await.ok()??;
                self.text += str::from_utf8(&chunk).unwrap();
            }
        })
        .await
    }

    pub(crate) async fn message(&mut self) -> Option<Value> {
        loop {
            match self.event().await {
                Some(Value::Null) => {}
                message => return message,
            }
        }
    }
}
