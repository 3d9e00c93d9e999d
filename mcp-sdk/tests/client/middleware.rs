//! Middleware and extensions.

use std::error::Error;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::{CallError, Client, ClientBuilder, Extension, Middleware, Next};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::{ProtocolVersion, Root};
use mcp_sdk::{Server, State, Stream, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{Mock, ProtocolMode, build_handshake_result, text};
use crate::peer::Peer;
use crate::support::peers::connect_all_clients;

/// Records its name and the method of each message.
#[derive(Clone)]
struct RecordingMiddleware(&'static str, Arc<Mutex<Vec<String>>>);

impl RecordingMiddleware {
    fn note(&self, way: &str, message: &Message) {
        let line = format!("{} {way} {}", self.0, message.method());
        self.1.lock().unwrap().push(line);
    }
}

impl Middleware for RecordingMiddleware {
    async fn request(&self, message: Message, next: Next<'_>) -> Result<Payload, CallError> {
        self.note(">", &message);
        next.run(message).await
    }

    async fn incoming_request(
        &self,
        message: Message,
        next: Next<'_>,
    ) -> Result<Payload, CallError> {
        self.note("<", &message);
        next.run(message).await
    }

    fn incoming(&self, message: Message) -> Option<Message> {
        self.note("<", &message);
        Some(message)
    }

    fn outgoing(&self, message: Message) -> Option<Message> {
        self.note(">", &message);
        Some(message)
    }
}

#[tokio::test]
async fn every_message_passes_each_layer_in_order() {
    let trail = Arc::<Mutex<Vec<String>>>::default();
    let builder = Client::builder()
        .middleware(RecordingMiddleware("a", trail.clone()))
        .extension(Extension::new("x/b").middleware(RecordingMiddleware("b", trail.clone())));
    let (client, mut peer) = Peer::connect(builder, ProtocolVersion::V2025_11_25).await;
    let listing = tokio::spawn(async move { (client.tools().list().await, client) });
    let list = peer.next().await;
    peer.send(json!({"jsonrpc": "2.0", "method": "x/news"}));
    peer.send(json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}));
    peer.next().await;
    peer.answer(&list, json!({"tools": []}));
    listing.await.unwrap().0.unwrap();
    let out = ["initialize", "notifications/initialized", "tools/list"];
    let out = out.map(|it| [format!("a > {it}"), format!("b > {it}")]);
    let back = ["x/news", "ping"].map(|it| [format!("b < {it}"), format!("a < {it}")]);
    assert_eq!(
        *trail.lock().unwrap(),
        [out.concat(), back.concat()].concat()
    );
}

#[tokio::test]
async fn middleware_changes_answers_and_repeats_requests_outside_the_cache() {
    struct Editor(Mutex<u32>);
    impl Middleware for Editor {
        async fn request(
            &self,
            mut message: Message,
            next: Next<'_>,
        ) -> Result<Payload, CallError> {
            match message.params().get("name").unwrap_or(message.method()) {
                "local" => Ok(Payload::encode(&text("from here")).unwrap()),
                "twice" => next.run(message.clone()).await.and(next.run(message).await),
                "tools/list" => {
                    let shelf = std::mem::replace(&mut *self.0.lock().unwrap(), 1);
                    message.params_mut().insert("shelf", shelf);
                    let page = next.run(message).await?;
                    Ok(page.with("tools", json!([{"name": "added", "inputSchema": {}}])))
                }
                _ => next.run(message).await,
            }
        }
    }
    let mock = Mock::on(ProtocolMode::Stateless, "tools/list", |recorded| {
        recorded.ok(json!({"tools": [], "ttlMs": 600_000}))
    })
    .await;
    let client = Client::builder().middleware(Editor(Mutex::new(0)));
    let client = client.connect(&mock.url).await.unwrap();
    assert_eq!(
        client.tools().call("local", ()).await.unwrap().text(),
        "from here"
    );
    client.tools().call("twice", json!({"a": 1})).await.unwrap();
    let calls = mock.all("tools/call");
    assert_eq!(
        (calls.len(), calls[1].header("mcp-name")),
        (2, Some("twice"))
    );
    assert_eq!(calls[1].params()["arguments"], json!({"a": 1}));
    for _ in 0..3 {
        assert_eq!(client.tools().list().await.unwrap()[0].name, "added");
    }
    let shelves = mock
        .all("tools/list")
        .into_iter()
        .map(|it| it.params()["shelf"].clone());
    assert_eq!(shelves.collect::<Vec<_>>(), [0, 1]);
}

#[tokio::test]
async fn each_round_of_a_call_and_its_input_requests_pass_the_middleware() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let asking = json!({"resultType": "input_required", "inputRequests": {"r": {"method": "roots/list"}}});
        recorded.ok(asking).filter(|_| recorded.params()["inputResponses"]["r"].is_null())
    })
    .await;
    let trail = Arc::<Mutex<Vec<String>>>::default();
    let client = Client::builder()
        .middleware(RecordingMiddleware("a", trail.clone()))
        .on_roots(async || vec![Root::new("file:///a")])
        .connect(&mock.url);
    client.await.unwrap().tools().call("t", ()).await.unwrap();
    assert_eq!(
        trail.lock().unwrap()[1..],
        ["a > tools/call", "a < roots/list", "a > tools/call"]
    );
}

#[mcp_tool]
fn numbers(to: u64) -> impl Stream<Item = u64> {
    futures::stream::iter(0..to)
}

#[tokio::test]
async fn live_items_are_changed_or_dropped_one_by_one_on_every_transport() {
    struct EvensTimesTen;
    impl Middleware for EvensTimesTen {
        fn incoming(&self, mut message: Message) -> Option<Message> {
            if let Some(item) = message.params().get::<u64>("item") {
                message
                    .params_mut()
                    .insert("item", item.is_multiple_of(2).then_some(item * 10)?);
            }
            Some(message)
        }
    }
    let server = || Server::new("test", "1").tool(NumbersTool);
    let builder = || Client::builder().stream_window(4).middleware(EvensTimesTen);
    for client in connect_all_clients(server, builder).await {
        let items: Vec<u64> = with_timeout(client.numbers(100).await.unwrap().try_collect())
            .await
            .unwrap();
        assert!(items.into_iter().eq((0..1000).step_by(20)), "{client:?}");
        // A stream without end shows that nothing gathers the items first.
        let endless = with_timeout(client.numbers(u64::MAX)).await.unwrap();
        assert_eq!(with_timeout(endless.take(3).count()).await, 3);
    }
}

#[tokio::test]
async fn dropping_a_call_inside_middleware_cancels_it() {
    let builder = Client::builder().middleware(RecordingMiddleware("a", Arc::default()));
    let (client, mut peer) = Peer::connect(builder, ProtocolVersion::V2025_11_25).await;
    let call = tokio::spawn(client.tools().call("t", ()).into_future());
    let id = peer.next().await["id"].clone();
    call.abort();
    assert_eq!(peer.next().await["params"], json!({"requestId": id}));
}

#[tokio::test]
async fn an_extension_declares_its_settings_and_reads_the_servers_with_and_without_a_session() {
    for (mode, method) in [
        (ProtocolMode::Stateless, "server/discover"),
        (ProtocolMode::Sessions, "initialize"),
    ] {
        let mock = Mock::on(mode, method, move |recorded| {
            let mut result = build_handshake_result(&json!(if mode == ProtocolMode::Sessions {
                "2025-11-25"
            } else {
                "2026-07-28"
            }));
            result["capabilities"]["extensions"] = json!({"x/search": {"depth": 2}});
            recorded.ok(result)
        })
        .await;
        let search = Extension::new("x/search").setting("marks", true);
        let client = Client::builder()
            .extension(search)
            .connect(&mock.url)
            .await
            .unwrap();
        let params = mock.first(method).await.params().clone();
        let declared = params
            .get("capabilities")
            .unwrap_or(&params["_meta"]["io.modelcontextprotocol/clientCapabilities"]);
        assert_eq!(declared["extensions"]["x/search"], json!({"marks": true}));
        let connection = client.connection();
        assert_eq!(
            connection.extension("x/search").unwrap().get("depth"),
            Some(2)
        );
        assert_eq!(connection.extension("x/other"), None);
        assert_eq!(
            connection.description().get("instructions"),
            Some("Be brief.")
        );
    }
}

#[tokio::test]
async fn a_conflict_or_a_missing_requirement_names_both_registrations_and_sends_nothing() {
    let mock = Mock::start(ProtocolMode::Stateless, |_| None).await;
    let with = |id: &str, method: &str| Extension::new(id).on_notification(method, |_: Value| ());
    let new = Client::builder;
    let cases: [(ClientBuilder, &[&str]); 7] = [
        (
            new()
                .extension(with("x/a", "m"))
                .extension(with("x/a", "n")),
            &["x/a", "at mcp-sdk", "again at mcp-sdk"],
        ),
        (
            new()
                .extension(with("x/a", "m"))
                .extension(with("x/b", "m")),
            &["\"m\"", "x/a", "x/b"],
        ),
        (
            new()
                .on_request("m", async |it: Value| Ok(it))
                .extension(with("x/b", "m")),
            &["middleware.rs", "x/b"],
        ),
        (
            new().extension(with("x/a", "tools/call")),
            &["tools/call", "protocol", "x/a"],
        ),
        (
            new().extension(Extension::new("x/a").require_extension("x/b")),
            &["x/a", "x/b"],
        ),
        (
            new().extension(Extension::new("x/a").require_capability("elicitation.url")),
            &["x/a", "elicitation.url"],
        ),
        (
            new().extension(Extension::new("x/a").settings(1)),
            &["x/a", "object"],
        ),
    ];
    for (builder, words) in cases {
        let error = builder.connect(&mock.url).await.unwrap_err();
        assert!(
            matches!(&error, CallError::Invalid(why) if words.iter().all(|it| why.contains(it))),
            "{error}"
        );
    }
    assert_eq!(mock.order(), [""; 0]);
    let needy = Extension::new("x/a")
        .require_extension("x/b")
        .require_capability("roots");
    let builder = new().extension(needy).extension(Extension::new("x/b"));
    builder
        .on_roots(async || Vec::new())
        .connect(&mock.url)
        .await
        .unwrap();
}

#[tokio::test]
async fn background_work_uses_the_client_and_ends_with_it() {
    for closes in [false, true] {
        let mock = Mock::start(ProtocolMode::Sessions, |_| None).await;
        let (running, ended) = tokio::sync::oneshot::channel::<()>();
        let extension = Extension::new("x/a").background(async move |client| {
            let _running = running;
            client.connection().notify("x/hello", ()).await.unwrap();
            std::future::pending().await
        });
        let client = Client::builder()
            .extension(extension)
            .connect(&mock.url)
            .await
            .unwrap();
        mock.first("x/hello").await;
        match closes {
            true => client.connection().close().await,
            false => drop(client),
        }
        with_timeout(ended).await.unwrap_err();
        mock.first("DELETE").await;
    }
}

#[mcp_tool]
fn stateful(state: &State<u8>) -> u8 {
    **state
}

#[tokio::test]
async fn a_server_that_cannot_start_returns_its_own_error_in_process() {
    let server = Server::new("test", "1").tool(StatefulTool);
    let error = with_timeout(Client::in_process(server)).await.unwrap_err();
    assert!(error.to_string().contains("Server::state"), "{error}");
    assert!(error.source().unwrap().is::<std::io::Error>());
}

#[tokio::test]
async fn an_error_keeps_its_source_and_its_auto_traits() {
    fn plain<T: Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>(_: &T) {}
    // Bound and not listening, so that the port stays ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/mcp?key=secret", socket.local_addr().unwrap());
    let error = Client::connect(url).await.unwrap_err();
    plain(&error);
    assert!(!format!("{error:?}").contains("secret"));
    let mut chain = std::iter::successors(error.source(), |it| (*it).source());
    let cause = chain.find_map(|it| it.downcast_ref::<std::io::Error>());
    assert_eq!(cause.unwrap().kind(), std::io::ErrorKind::ConnectionRefused);
}
