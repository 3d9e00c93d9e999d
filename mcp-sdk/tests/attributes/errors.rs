//! One error type for an application, an error's causes, and non-finite numbers.

use std::error::Error;
use std::fmt::{self, Write};
use std::sync::{Mutex, Once};

use anyhow::Context as _;
use futures::{Stream, StreamExt, stream};
use mcp_sdk::types::RpcError;
use mcp_sdk::{
    CallError, Client, Server, ToRpcError, ToolError, WithContent, mcp_method, mcp_resource,
    mcp_tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{Event, Metadata, span};

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::connect_all_clients;

/// Every warning of this process, because a thread-local subscriber can miss some.
static WARNINGS: Mutex<String> = Mutex::new(String::new());

struct Recorder;

impl tracing::Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= tracing::Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &tracing::field::Field, value: &dyn fmt::Debug| {
            writeln!(WARNINGS.lock().unwrap(), "{value:?}").unwrap();
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn record_warnings() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

fn was_logged(text: &str) -> bool {
    WARNINGS.lock().unwrap().contains(text)
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum AppError {
    Missing(u32),
    Broken,
}

impl fmt::Display for AppError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(id) => write!(f, "no row {id}"),
            Self::Broken => f.write_str("the disk at /srv is gone"),
        }
    }
}

impl ToolError for AppError {}

impl ToRpcError for AppError {
    fn to_rpc_error(&self) -> Option<RpcError> {
        (*self == Self::Broken).then(|| RpcError::new(5000, "unavailable"))
    }
}

#[mcp_tool]
fn get(id: u32) -> Result<u32, AppError> {
    Err(if id == 0 {
        AppError::Broken
    } else {
        AppError::Missing(id)
    })
}

struct App;

#[mcp_tool]
impl App {
    #[mcp_tool]
    fn each(&self, id: u32) -> impl Stream<Item = Result<u32, AppError>> {
        stream::iter([get(id)])
    }

    #[mcp_tool]
    fn mean(&self, of: Vec<f64>) -> WithContent<f64> {
        WithContent::new(of.iter().sum::<f64>() / of.len() as f64)
    }
}

#[mcp_tool]
trait Rows {
    #[mcp_resource(uri = "rows://{id}")]
    async fn row(&self, id: u32) -> Result<u32, AppError>;

    fn inverses(&self) -> impl Stream<Item = f32>;
}

impl Rows for App {
    async fn row(&self, id: u32) -> Result<u32, AppError> {
        get(id)
    }

    fn inverses(&self) -> impl Stream<Item = f32> {
        stream::iter([2.0, 0.0, 4.0]).map(f32::recip)
    }
}

#[derive(Debug)]
struct Layer(&'static str, Option<Box<Layer>>);

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Error for Layer {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.1.as_deref()?)
    }
}

fn create_error_chain(outer: &'static str) -> Layer {
    Layer(outer, Some(Box::new(Layer("password hunter2", None))))
}

#[mcp_tool]
fn with_anyhow() -> anyhow::Result<()> {
    Err(create_error_chain("no login")).context("by anyhow")
}

#[mcp_tool]
fn with_box() -> Result<(), Box<dyn Error + Send + Sync>> {
    Err(create_error_chain("by a box").into())
}

#[mcp_tool]
fn with_error() -> Result<(), Layer> {
    Err(create_error_chain("by an error"))
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Scores {
    rows: Vec<Option<f64>>,
}

#[mcp_tool]
fn scores(over: Option<f64>) -> Scores {
    Scores {
        rows: vec![None, over.map(|over| 0.0 / over)],
    }
}

#[mcp_resource(uri = "scores://all")]
fn all_scores() -> Scores {
    scores(Some(0.0))
}

#[mcp_method(name = "x.y/scores")]
fn fetch_scores() -> Scores {
    scores(Some(0.0))
}

fn create_server() -> Server {
    let server = Server::new("s", "1")
        .tool(GetTool)
        .tools(App)
        .tools(RowsServer(App));
    let server = server
        .tool(WithAnyhowTool)
        .tool(WithBoxTool)
        .tool(WithErrorTool);
    server
        .tool(ScoresTool)
        .resource(AllScoresResource)
        .method(FetchScoresMethod)
}

fn get_error_code<T: fmt::Debug, E: fmt::Debug>(result: Result<T, CallError<E>>) -> i64 {
    match result {
        Err(CallError::Rpc(error)) => error.code,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn an_error_type_chooses_by_variant_between_a_result_and_a_protocol_error() {
    record_warnings();
    let client = Client::in_process(create_server()).await.unwrap();
    assert!(matches!(
        client.get(1).await,
        Err(CallError::Tool(AppError::Missing(1)))
    ));
    assert_eq!(get_error_code(client.get(0).await), 5000);
    assert!(was_logged("the disk at /srv is gone"));
    let app = AppClient::from(client.clone());
    let first = async |id| app.each(id).await.unwrap().next().await.unwrap();
    assert!(matches!(
        first(2).await,
        Err(CallError::Tool(AppError::Missing(2)))
    ));
    assert_eq!(get_error_code(first(0).await), 5000);
    let rows = RowsClient::from(client);
    assert_eq!(
        (
            get_error_code(rows.row(1).await),
            get_error_code(rows.row(0).await)
        ),
        (-32603, 5000)
    );
}

#[tokio::test]
async fn causes_are_logged_and_sent_only_where_the_server_opts_in() {
    record_warnings();
    let (default_peer, exposing_peer) = (
        Peer::new(create_server()),
        Peer::new(create_server().expose_error_causes()),
    );
    for (name, text, chain) in [
        (
            "with_anyhow",
            "by anyhow",
            "by anyhow: no login: password hunter2",
        ),
        ("with_box", "by a box", "by a box: password hunter2"),
        ("with_error", "by an error", "by an error: password hunter2"),
    ] {
        let get_text = async |peer: &Peer| {
            peer.send(Post::call(name, json!({}))).await.result()["content"][0]["text"].take()
        };
        assert_eq!(get_text(&default_peer).await, text);
        assert!(was_logged(chain), "{chain}");
        assert_eq!(get_text(&exposing_peer).await, chain);
    }
}

#[tokio::test]
async fn a_non_finite_number_is_an_error_with_its_path() {
    fn assert_fails_with<T: fmt::Debug>(result: Result<T, CallError>, expected: &str) {
        let text = match result {
            Err(CallError::Failed(failure)) => failure.text().to_owned(),
            other => panic!("{other:?}"),
        };
        assert!(text.contains(expected), "{text}");
    }
    for client in connect_all_clients(create_server, Client::builder).await {
        assert_eq!(
            client.scores(Some(1.0)).await.unwrap().rows,
            [None, Some(0.0)]
        );
        assert_fails_with(client.scores(Some(0.0)).await, "`rows[1]` is NaN");
        assert_fails_with(
            AppClient::from(client.clone()).mean(Vec::new()).await,
            "it is NaN",
        );
        for result in [client.all_scores().await, client.fetch_scores().await] {
            assert!(result.unwrap_err().to_string().contains("`rows[1]` is NaN"));
        }
        assert!(matches!(
            client.scores(Some(f64::NAN)).await,
            Err(CallError::Invalid(_))
        ));
        let mut inverses = RowsClient::from(client).inverses().await.unwrap();
        assert_eq!(inverses.next().await.unwrap().unwrap(), 0.5);
        assert_fails_with(
            inverses.next().await.unwrap(),
            "item 1 of the result cannot be sent: it is inf",
        );
    }
}
