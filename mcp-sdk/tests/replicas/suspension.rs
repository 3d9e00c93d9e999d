//! Under 2026-07-28, a handler that requests input runs once: it is suspended, and the retry resumes
//! it on any replica.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use mcp_sdk::server::{KeyRing, Limits};
use mcp_sdk::store::MemoryStore;
use mcp_sdk::types::{ProtocolVersion, Root};
use mcp_sdk::{AskError, Client, Context, Server, State, mcp_tool};
use serde_json::{Value, json};
use test_support::{wait_until, with_timeout};

use crate::support::http_peer::{self, CAPABILITIES, Peer, Post, Reply};
use crate::support::peers::connect_all_clients;

#[derive(Default)]
struct Counters {
    starts: AtomicU32,
    payments: AtomicU32,
    drops: AtomicU32,
}

type Shared = Arc<Counters>;

/// Counts the start of a handler, and its end.
struct Run(Shared);

impl Run {
    fn start(counters: &Shared) -> Self {
        counters.starts.fetch_add(1, SeqCst);
        Self(Arc::clone(counters))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.0.drops.fetch_add(1, SeqCst);
    }
}

async fn pay_each(cx: &Context, counters: &Shared, payee_count: u32) -> Result<u32, AskError> {
    let _run = Run::start(counters);
    for payee in 1..=payee_count {
        cx.roots("confirm").await?;
        counters.payments.fetch_add(1, SeqCst);
        cx.progress(payee.into(), None);
    }
    Ok(payee_count)
}

struct Bank;

#[mcp_tool]
impl Bank {
    #[mcp_tool]
    async fn pay(cx: &Context, counters: &State<Shared>, count: u32) -> Result<u32, AskError> {
        pay_each(cx, counters, count).await
    }

    #[mcp_tool(replay)]
    async fn replayed(cx: &Context, counters: &State<Shared>) -> Result<u32, AskError> {
        pay_each(cx, counters, 1).await
    }

    #[mcp_tool(read_only)]
    async fn read(cx: &Context, counters: &State<Shared>) -> Result<u32, AskError> {
        pay_each(cx, counters, 1).await
    }

    #[mcp_tool(idempotent)]
    async fn overwrite(cx: &Context, counters: &State<Shared>) -> Result<u32, AskError> {
        pay_each(cx, counters, 1).await
    }

    #[mcp_tool]
    async fn optional(cx: &Context) -> bool {
        cx.roots("confirm").await.is_ok()
    }

    #[mcp_tool]
    async fn both(cx: &Context) -> Result<(), AskError> {
        tokio::try_join!(cx.roots("confirm"), cx.roots("second")).map(drop)
    }

    #[mcp_tool]
    async fn hang(cx: &Context, counters: &State<Shared>) -> Result<(), AskError> {
        let _run = Run::start(counters);
        cx.roots("confirm").await?;
        cx.progress(1.0, None);
        std::future::pending().await
    }

    #[mcp_tool]
    async fn large(cx: &Context) -> Result<String, AskError> {
        cx.roots("confirm").await?;
        Ok("€".repeat(300_000))
    }

    #[mcp_tool]
    fn items(cx: &Context) -> impl Stream<Item = u32> {
        stream::once(cx.roots("confirm")).flat_map(|_| stream::iter(0..1000))
    }

    #[mcp_tool(timeout = "1s")]
    async fn timed(cx: &Context) -> Result<(), AskError> {
        cx.roots("confirm").await.map(drop)
    }
}

fn build_server(counters: &Shared) -> Server {
    let server = http_peer::server().state(Arc::clone(counters));
    server.tools(Bank)
}

fn start_server(configure: impl FnOnce(Server) -> Server) -> (Peer, Shared) {
    let counters = Shared::default();
    (Peer::new(configure(build_server(&counters))), counters)
}

fn with_keys(server: Server) -> Server {
    server.key_ring(KeyRing::new([1; 32]).unwrap())
}

/// Two replicas on one store.
fn start_replicas() -> ([Peer; 2], Shared) {
    let (counters, store) = (Shared::default(), MemoryStore::new());
    let start = || Peer::new(with_keys(build_server(&counters).store(store.clone())));
    ([start(), start()], counters)
}

fn first_round(name: &str, arguments: Value) -> Post {
    Post::call(name, arguments).set(&["params", "_meta", CAPABILITIES], json!({"roots": {}}))
}

fn pay(count: u32) -> Post {
    first_round("pay", json!({"count": count}))
}

fn with_response(post: Post, key: &str) -> Post {
    post.set(&["params", "inputResponses", key], json!({"roots": []}))
}

fn with_state(post: Post, previous: &Reply) -> Post {
    assert_eq!(previous.result()["resultType"], "input_required");
    post.set(
        &["params", "requestState"],
        previous.result()["requestState"].take(),
    )
}

fn get_requested_keys(reply: &Reply) -> Vec<String> {
    let requests = reply.result()["inputRequests"].take();
    requests.as_object().unwrap().keys().cloned().collect()
}

/// The retry of `post` that responds to every request of the `previous` round.
fn retry(post: Post, previous: &Reply) -> Post {
    let keys = get_requested_keys(previous);
    (keys.iter()).fold(with_state(post, previous), |post, key| {
        with_response(post, key)
    })
}

fn get_state_version(reply: &Reply) -> u8 {
    let state = reply.result()["requestState"].take();
    URL_SAFE_NO_PAD.decode(state.as_str().unwrap()).unwrap()[0]
}

#[track_caller]
fn assert_gone(reply: &Reply) {
    reply.assert_error(200, -32602, "`replay`");
    reply.assert_error(200, -32602, "Server::store");
}

fn client_with_roots() -> mcp_sdk::client::ClientBuilder {
    Client::builder().on_roots(|| async { vec![Root::new("file:///")] })
}

#[tokio::test]
async fn three_confirmed_payments_are_made_once_each_under_every_revision() {
    let counters = Shared::default();
    for client in connect_all_clients(|| build_server(&counters), client_with_roots).await {
        assert_eq!(
            with_timeout(BankClient::from(client).pay(3)).await.unwrap(),
            3
        );
        assert_eq!(counters.payments.swap(0, SeqCst), 3);
        assert_eq!(counters.starts.swap(0, SeqCst), 1);
    }
}

#[tokio::test]
async fn a_stream_opened_before_an_input_request_delivers_its_items_in_the_retry() {
    let counters = Shared::default();
    for client in connect_all_clients(|| build_server(&counters), client_with_roots).await {
        let items = with_timeout(BankClient::from(client).items())
            .await
            .unwrap();
        let items: Vec<u32> = with_timeout(items.try_collect()).await.unwrap();
        assert_eq!(items, Vec::from_iter(0..1000));
    }
}

#[tokio::test]
async fn each_retry_resumes_the_handler_from_any_replica_under_its_own_id_and_token() {
    let (replicas, counters) = start_replicas();
    let mut reply = replicas[0].send(pay(3)).await;
    assert_eq!(get_state_version(&reply), 2);
    for round in 1..=3 {
        let post = retry(pay(3), &reply).set(&["id"], json!(round + 10));
        let post = post.set(&["params", "_meta", "progressToken"], json!(round + 20));
        reply = with_timeout(replicas[round % 2].send(post)).await;
        assert_eq!(reply.last()["id"], round + 10);
        let progress = json!({"progressToken": round + 20, "progress": round});
        assert_eq!(reply.messages()[0]["params"], progress);
    }
    assert_eq!(reply.text(), "3");
    assert_eq!(counters.payments.load(SeqCst), 3);
    assert_eq!(counters.starts.load(SeqCst), 1);
}

#[tokio::test]
async fn a_result_of_several_chunks_crosses_replicas_intact() {
    let (replicas, _) = start_replicas();
    let post = first_round("large", json!({}));
    let first = replicas[0].send(post.clone()).await;
    let reply = with_timeout(replicas[1].send(retry(post, &first))).await;
    assert!(reply.text() == "€".repeat(300_000));
}

#[tokio::test]
async fn a_tool_that_is_safe_to_repeat_is_re_executed_by_a_server_that_shares_only_keys() {
    for name in ["replayed", "read", "overwrite"] {
        let [(first, _), (second, counters)] = [(); 2].map(|()| start_server(with_keys));
        let post = first_round(name, json!({}));
        let reply = first.send(post.clone()).await;
        assert_eq!(get_state_version(&reply), 1);
        assert_eq!(second.send(retry(post, &reply)).await.text(), "1");
        assert_eq!(counters.starts.load(SeqCst), 1);
    }
}

#[tokio::test]
async fn state_of_version_1_re_executes_a_tool_that_is_now_suspended() {
    /// The tool `pay` as a release that re-executed every tool served it.
    #[mcp_tool(name = "pay", replay)]
    async fn previous_pay(cx: &Context, count: u32) -> Result<u32, AskError> {
        pay_each(cx, &Shared::default(), count).await
    }
    let previous = Peer::new(with_keys(http_peer::server().tool(PreviousPayTool)));
    let (current, counters) = start_server(with_keys);
    let first = previous.send(pay(2)).await;
    let second = current.send(retry(pay(2), &first)).await;
    assert_eq!([&first, &second].map(get_state_version), [1, 2]);
    assert_eq!(current.send(retry(pay(2), &second)).await.text(), "2");
    assert_eq!(counters.payments.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_cannot_reach_the_handler_fails_and_executes_nothing() {
    let (owner, _) = start_server(with_keys);
    let post = retry(pay(1), &owner.send(pay(1)).await);
    let configurations: [fn(Server) -> Server; 3] = [
        |server| server,
        with_keys,
        |server| with_keys(server.store(MemoryStore::new())),
    ];
    for configure in configurations {
        let (other, counters) = start_server(configure);
        let post = post.clone().header("accept", "application/json");
        assert_gone(&other.send(post).await);
        assert_eq!(counters.starts.load(SeqCst), 0);
    }
}

#[tokio::test]
async fn a_repeated_round_does_not_resume_the_handler_twice() {
    let (replicas, counters) = start_replicas();
    let post = retry(pay(2), &replicas[0].send(pay(2)).await);
    let (a, b) = tokio::join!(
        replicas[0].send(post.clone()),
        replicas[1].send(post.clone())
    );
    let (accepted, rejected) = match a.last()["error"].is_null() {
        true => (a, b),
        false => (b, a),
    };
    rejected.assert_error(200, -32602, "already used");
    assert_eq!(counters.payments.load(SeqCst), 1);
    let last = retry(pay(2), &accepted);
    assert_eq!(replicas[0].send(last.clone()).await.text(), "2");
    for replica in &replicas {
        assert_gone(&with_timeout(replica.send(last.clone())).await);
    }
    assert_eq!(counters.payments.load(SeqCst), 2);
}

#[tokio::test]
async fn state_does_not_resume_a_call_with_other_arguments() {
    let (peer, counters) = start_server(|server| server);
    let first = peer.send(pay(1)).await;
    (peer.send(retry(pay(2), &first)).await).assert_error(200, -32602, "another request");
    assert_eq!(peer.send(retry(pay(1), &first)).await.text(), "1");
    assert_eq!(counters.starts.load(SeqCst), 1);
}

#[tokio::test]
async fn a_sessionless_server_needs_a_shared_store_or_replay() {
    let (peer, _) = start_server(Server::sessionless);
    for post in [pay(1), first_round("optional", json!({}))] {
        peer.send(post).await.assert_error(200, -32603, "`replay`");
    }
    let post = first_round("replayed", json!({}));
    let first = peer.send(post.clone()).await;
    assert_eq!(peer.send(retry(post, &first)).await.text(), "1");
}

#[tokio::test]
async fn a_request_without_state_is_a_first_round_that_uses_matching_responses() {
    let (peer, counters) = start_server(|server| server);
    let unrelated = peer.send(with_response(pay(1), "other")).await;
    assert_eq!(get_requested_keys(&unrelated), ["confirm"]);
    assert_eq!(
        peer.send(with_response(pay(1), "confirm")).await.text(),
        "1"
    );
    assert_eq!(counters.payments.load(SeqCst), 1);
}

#[tokio::test]
async fn a_retry_that_lacks_a_response_gets_input_required_again() {
    let (replicas, _) = start_replicas();
    let post = first_round("both", json!({}));
    let first = replicas[0].send(post.clone()).await;
    for replica in &replicas {
        let again = replica.send(with_state(post.clone(), &first)).await;
        assert_eq!(get_requested_keys(&again), ["confirm", "second"]);
    }
    let partial = with_response(with_state(post.clone(), &first), "second");
    let second = replicas[1].send(partial).await;
    assert_eq!(get_requested_keys(&second), ["confirm"]);
    let last = replicas[0].send(retry(post, &second)).await;
    assert_eq!(last.result()["resultType"], "complete");
}

#[tokio::test]
async fn a_retry_that_disconnects_cancels_the_handler_on_its_replica() {
    let (replicas, counters) = start_replicas();
    let post = first_round("hang", json!({})).set(&["params", "_meta", "progressToken"], json!(1));
    for (count, replica) in (1..).zip(&replicas) {
        let first = replicas[0].send(post.clone()).await;
        let mut events = replica.events(retry(post.clone(), &first)).await;
        http_peer::read_chunk_containing(&mut events, "notifications/progress").await;
        assert_eq!(counters.drops.load(SeqCst), count - 1);
        drop(events);
        wait_until(async || counters.drops.load(SeqCst) == count).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_suspended_handler_is_dropped_after_answer_time() {
    let limits = Limits::default().answer_time(Duration::from_secs(60));
    let (peer, counters) = start_server(|server| server.limits(limits));
    let first = peer.send(pay(1)).await;
    tokio::time::sleep(Duration::from_secs(59)).await;
    assert_eq!(counters.drops.load(SeqCst), 0);
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(counters.drops.load(SeqCst), 1);
    assert_gone(&peer.send(retry(pay(1), &first)).await);
    assert_eq!(counters.payments.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn the_retry_receives_the_result_of_a_handler_that_timed_out_while_suspended() {
    let (peer, _) = start_server(|server| server);
    let post = first_round("timed", json!({}));
    let first = peer.send(post.clone()).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    peer.send(retry(post, &first))
        .await
        .assert_tool_error("timeout");
}

#[tokio::test]
async fn a_suspended_handler_holds_a_slot_and_is_evicted_before_a_running_call() {
    let (peer, counters) =
        start_server(|server| server.limits(Limits::default().concurrent_calls(2)));
    let hang = first_round("hang", json!({})).set(&["params", "_meta", "progressToken"], json!(1));
    let resumed = retry(hang.clone(), &peer.send(hang.clone()).await);
    let _running = peer.events(resumed).await;
    let suspended = peer.send(pay(1)).await;
    peer.assert_healthy().await;
    wait_until(async || counters.drops.load(SeqCst) == 1).await;
    assert_gone(&peer.send(retry(pay(1), &suspended)).await);
    assert_eq!(counters.payments.load(SeqCst), 0);

    let _second = peer
        .events(retry(hang.clone(), &peer.send(hang).await))
        .await;
    (peer.send(Post::hello()).await).assert_error(503, -32603, "concurrent_calls");
}

#[tokio::test(start_paused = true)]
async fn a_drain_waits_for_suspended_handlers_until_drain_time() {
    let counters = Shared::default();
    let limits = Limits::default().drain_time(Duration::from_secs(30));
    let server = build_server(&counters).limits(limits);
    let (handle, peer) = (server.handle(), Peer::new(server));
    let (answered, _unanswered) = (peer.send(pay(1)).await, peer.send(pay(1)).await);
    let drain = tokio::spawn(async move { handle.shutdown().await });
    tokio::time::sleep(Duration::from_secs(29)).await;
    assert_eq!(peer.send(retry(pay(1), &answered)).await.text(), "1");
    assert!(!drain.is_finished());
    drain.await.unwrap();
    assert_eq!(counters.drops.load(SeqCst), 2);
    assert_eq!(counters.payments.load(SeqCst), 1);
}

#[tokio::test]
async fn closing_a_dedicated_connection_drops_its_suspended_handler() {
    let counters = Shared::default();
    let builder = Client::builder().protocol_version(ProtocolVersion::V2026_07_28);
    let builder = builder.on_roots(std::future::pending::<Vec<Root>>);
    let client = builder.in_process(build_server(&counters)).await.unwrap();
    let client = BankClient::from(client);
    tokio::select! {
        result = client.pay(1).into_future() => panic!("{result:?}"),
        () = wait_until(async || counters.starts.load(SeqCst) == 1) => {}
    }
    drop(client);
    wait_until(async || counters.drops.load(SeqCst) == 1).await;
}
