//! `#[mcp_method]`, on a function, in an `impl` block and in a trait.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Client, Context, Server, State, mcp_method, mcp_tool};
use serde::{Deserialize, Serialize};
use serde_json::json;
use test_support::with_timeout;
use tokio::sync::mpsc;

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::connect_all_clients;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Hits {
    titles: Vec<String>,
}

const SEARCH: &str = "x.y/search";

#[mcp_method(name = SEARCH)]
async fn search(
    shelf: &State<&'static str>,
    query: String,
    #[mcp(default = 1)]
    #[schemars(range(max = 3))]
    limit: usize,
) -> Result<Hits, &'static str> {
    if query.is_empty() {
        return Err("say what to look for");
    }
    let titles = vec![format!("{} {query}", **shelf); limit];
    Ok(Hits { titles })
}

#[mcp_method(name = "x.y/half", blocking)]
fn half(name: u32) -> Option<u32> {
    name.is_multiple_of(2).then_some(name / 2)
}

#[mcp_method(name = "x.y/tally", subject = key, idempotent)]
fn tally(cx: &Context, key: String) -> BTreeMap<String, usize> {
    [(key, cx.name().len())].into()
}

#[mcp_method(name = "x.y/reset")]
fn reset() {}

#[mcp_method(name = "x.y/purge", scopes = ["admin"])]
fn purge() {}

#[mcp_method(name = "x.y/count", notifies = "x.y/counted")]
fn count(to: u32) -> impl Stream<Item = Result<u32, RpcError>> {
    stream::iter(1..=to).map(|n| match n {
        ..=3 => Ok(n),
        _ => Err(RpcError::new(4000, "too far")),
    })
}

fn create_server() -> Server {
    Server::new("s", "1")
        .state("red")
        .method(SearchMethod)
        .method(HalfMethod)
        .method(TallyMethod)
        .method(ResetMethod)
        .method(PurgeMethod)
        .method(CountMethod)
}

fn get_rpc_error<T: std::fmt::Debug>(result: Result<T, CallError>) -> (i64, String) {
    match result {
        Err(CallError::Rpc(error)) => (error.code, error.message),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn any_value_of_a_method_reaches_the_typed_client() {
    for client in connect_all_clients(create_server, Client::builder).await {
        let hits = client.search("lamp".into(), 2).await.unwrap();
        assert_eq!(hits.titles, ["red lamp", "red lamp"]);
        assert_eq!(client.half(4).await.unwrap(), Some(2));
        assert_eq!(client.half(3).await.unwrap(), None);
        client.reset().await.unwrap();
        for key in ["a", "result", "resultType", "_meta", "isError"] {
            let tally = client.tally(key.into()).await.unwrap();
            assert_eq!(tally, [(key.to_owned(), key.len())].into());
        }
    }
}

#[tokio::test]
async fn an_object_is_the_result_and_another_value_is_wrapped() {
    let peer = Peer::new(create_server());
    let session = peer.session("2025-11-25").await;
    let result = async |method, params| {
        let post = Post::request(method, params).in_session(&session);
        peer.send(post).await.result()
    };
    assert_eq!(
        result(SEARCH, json!({"query": "a"})).await,
        json!({"titles": ["red a"]})
    );
    assert_eq!(result("x.y/reset", json!({})).await, json!({}));
    assert_eq!(
        result("x.y/half", json!({"name": "8"})).await,
        json!({"result": 4, "_meta": {"rs.mcp-sdk/wrapped": true}})
    );
}

#[tokio::test]
async fn a_method_fails_with_protocol_errors() {
    let client = Client::in_process(create_server()).await.unwrap();
    let (code, message) = get_rpc_error(client.search("a".into(), 4).await);
    assert!(code == -32602 && message.contains("limit"), "{message}");
    assert_eq!(
        get_rpc_error(client.search(String::new(), 1).await),
        (-32603, "say what to look for".to_owned())
    );
    assert!(
        get_rpc_error(client.purge().await)
            .1
            .contains("authenticated")
    );
}

#[tokio::test]
async fn the_items_of_a_method_are_notifications() {
    for client in connect_all_clients(create_server, Client::builder).await {
        let counted: Vec<u32> = client.count(3).try_collect().await.unwrap();
        assert_eq!(counted, [1, 2, 3]);
        let mut items: Vec<_> = client.count(9).collect().await;
        assert_eq!(
            (get_rpc_error(items.pop().unwrap()).0, items.len()),
            (4000, 3)
        );
    }
    let (peer, post) = (
        Peer::new(create_server()),
        Post::request("x.y/count", json!({"to": 1})),
    );
    let messages = peer.send(post.clone()).await.messages();
    assert_eq!(messages[0]["method"], "x.y/counted");
    let json_only_reply = peer.send(post.header("accept", "application/json")).await;
    assert_eq!(json_only_reply.last()["error"]["code"], -32600);
}

struct Inbox(mpsc::UnboundedSender<String>);

#[mcp_tool]
impl Inbox {
    #[mcp_method(name = "x.y/seen", notification)]
    fn seen(&self, title: String) {
        self.0.send(title).unwrap();
    }

    #[mcp_method(name = "x.y/watch", notifies = "x.y/hits", long_lived)]
    fn watch(&self) -> impl Stream<Item = Hits> {
        stream::iter([Hits { titles: Vec::new() }]).chain(stream::pending())
    }
}

#[mcp_tool]
trait Shelf {
    #[mcp_method(name = "x.y/size")]
    async fn size(&self, unit: String) -> String;
}

impl Shelf for u8 {
    async fn size(&self, unit: String) -> String {
        format!("{self} {unit}")
    }
}

#[tokio::test]
async fn blocks_and_traits_have_methods_and_notifications() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let server = || {
        Server::new("s", "1")
            .tools(Inbox(sender.clone()))
            .tools(ShelfServer(3))
    };
    for client in connect_all_clients(server, Client::builder).await {
        let inbox = InboxClient::from(client.clone());
        inbox.seen("lamp".into()).await.unwrap();
        assert_eq!(with_timeout(receiver.recv()).await.unwrap(), "lamp");
        assert!(
            with_timeout(inbox.watch().next())
                .await
                .unwrap()
                .unwrap()
                .titles
                .is_empty()
        );
        assert!(client.tools().list().await.unwrap().is_empty());
        assert_eq!(
            ShelfClient::from(client).size("m".into()).await.unwrap(),
            "3 m"
        );
    }
}
