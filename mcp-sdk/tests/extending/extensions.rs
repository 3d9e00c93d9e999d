//! Extensions: what they declare, what they add, and what keeps a server from starting.

use mcp_sdk::Server;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{Extension, KeyRing, Limits, MethodHandler};
use serde_json::json;
use test_support::with_timeout;
use tokio::sync::oneshot;

use crate::methods::mirror;
use crate::support::http_peer::{self, Peer, Post, chunk};

#[track_caller]
pub(crate) fn assert_start_fails(server: Server, expected_text: &[&str]) {
    let error = server.start().map(drop).unwrap_err().to_string();
    assert!(
        expected_text.iter().all(|word| error.contains(word)),
        "{error}"
    );
}

#[tokio::test]
async fn each_side_sees_what_the_other_declares_under_each_revision() {
    let peek = MethodHandler::request("x.y/peek", |cx, _| async move {
        assert!(cx.client_extension::<Payload>("x.y/other").is_none());
        Ok(cx.client_extension("x.y/e").unwrap())
    });
    let peer = Peer::new(
        Server::new("s", "1").extension(Extension::new("x.y/e").setting("most", 3).method(peek)),
    );
    let (ours, theirs) = (
        json!({"x.y/e": {"most": 3}}),
        json!({"extensions": {"x.y/e": {"mood": "good"}}}),
    );
    let peek = Post::request("x.y/peek", json!({}));

    let discovered = peer
        .send(Post::request("server/discover", json!({})))
        .await
        .result();
    assert_eq!(discovered["capabilities"]["extensions"], ours);
    let path = [
        "params",
        "_meta",
        "io.modelcontextprotocol/clientCapabilities",
    ];
    assert_eq!(
        peer.send(peek.clone().set(&path, theirs.clone()))
            .await
            .result()["mood"],
        "good"
    );

    for version in ["2025-11-25", "2025-03-26"] {
        let opened = peer
            .send(Post::initialize(version).set(&["params", "capabilities"], theirs.clone()))
            .await;
        assert_eq!(opened.result()["capabilities"]["extensions"], ours);
        let post = peek
            .clone()
            .in_session(opened.header("mcp-session-id").unwrap());
        assert_eq!(peer.send(post).await.result()["mood"], "good");
    }
}

#[tokio::test]
async fn a_clash_fails_at_the_start_and_names_both_parties() {
    let server = || Server::new("shop", "1");
    let with = |id, method| Extension::new(id).method(mirror(method));
    let both = server()
        .extension(with("x.y/a", "x.y/m"))
        .extension(with("x.y/b", "x.y/m"));
    assert_start_fails(both, &["`x.y/m`", "`x.y/a`", "`x.y/b`"]);
    let own = server()
        .method(mirror("x.y/m"))
        .extension(with("x.y/a", "x.y/m"));
    assert_start_fails(own, &["`x.y/m`", "`shop`", "`x.y/a`"]);
    let inner = Server::new("inner", "1").extension(Extension::new("x.y/a"));
    assert_start_fails(
        server().extension(Extension::new("x.y/a")).mount(inner),
        &["`x.y/a`", "`shop`", "`inner`"],
    );
    for core in ["tools/call", "ping", "notifications/progress", "tasks/get"] {
        assert_start_fails(
            server().extension(with("x.y/a", core)),
            &[core, "`x.y/a`", "the protocol"],
        );
    }
    assert_start_fails(
        server().extension(Extension::new("io.modelcontextprotocol/tasks")),
        &["built into"],
    );
    assert_start_fails(
        server().extension(Extension::new("search")),
        &["reversed domain"],
    );
}

#[tokio::test]
async fn a_requirement_is_checked_against_the_finished_server() {
    let needy = || {
        Extension::new("x.y/needy").require(|setup| {
            let is_met = setup.extension("x.y/base").is_some()
                && setup.items().any(|item| item.name() == "echo");
            is_met
                .then_some(())
                .ok_or_else(|| "it needs x.y/base and echo".to_owned())
        })
    };
    assert_start_fails(
        http_peer::server().extension(needy()),
        &["`x.y/needy`", "it needs x.y/base"],
    );
    let later = Server::new("s", "1")
        .extension(needy())
        .extension(Extension::new("x.y/base"));
    assert!(later.mount(http_peer::server()).start().is_ok());
}

#[tokio::test]
async fn background_work_ends_with_a_shutdown_or_with_the_server() {
    for shuts_down in [true, false] {
        let ((start, started), (alive, ended)) = (oneshot::channel(), oneshot::channel::<()>());
        let extension = Extension::new("x.y/e").background(|handle| async move {
            let _alive = alive;
            start.send(handle).unwrap();
            std::future::pending().await
        });
        let server = Server::new("s", "1").extension(extension).start().unwrap();
        let handle = with_timeout(started).await.unwrap();
        if shuts_down {
            handle.shutdown().await;
        } else {
            drop(server);
        }
        assert!(with_timeout(ended).await.is_err());
    }
}

fn routes(path: &str) -> Extension {
    let echo = |request: http::Request<_>| async { http::Response::new(request.into_body()) };
    Extension::new("x.y/e")
        .route(path, echo)
        .public_route("/open", echo)
}

#[tokio::test]
async fn a_route_is_behind_the_guards_and_the_limits() {
    let limits = Limits::default().message_bytes(10);
    let peer = Peer::new(
        Server::new("s", "1")
            .extension(routes("hook/"))
            .limits(limits),
    );
    let post = |body| Post::bare(body).to("PUT", "/hook");
    assert_eq!(peer.send(post("plain")).await.body, "plain");
    assert_eq!(peer.send(post("longer than the limit")).await.status, 413);
    assert_eq!(
        peer.send(post("").header("host", "other.example"))
            .await
            .status,
        403
    );
    for (path, expected_text) in [
        ("/mcp", "by the server and by the extension `x.y/e`"),
        ("/{id}", "plain path"),
    ] {
        let bound = Server::new("s", "1")
            .extension(routes(path))
            .bind("127.0.0.1:0")
            .await;
        assert!(bound.unwrap_err().to_string().contains(expected_text));
    }
}

#[cfg(feature = "auth-server")]
#[tokio::test]
async fn only_a_public_route_needs_no_token_and_only_the_top_server_takes_auth() {
    let tokens =
        || mcp_sdk::auth::StaticTokens::new().token("secret", mcp_sdk::Principal::new("ada"));
    let peer = Peer::new(
        Server::new("s", "1")
            .extension(routes("/hook"))
            .auth(tokens()),
    );
    let post = |path| Post::bare("").to("GET", path);
    assert_eq!(peer.send(post("/hook")).await.status, 401);
    assert_eq!(
        peer.send(post("/hook").header("authorization", "Bearer secret"))
            .await
            .status,
        200
    );
    assert_eq!(peer.send(post("/open")).await.status, 200);
    let inner = Server::new("inner", "1").auth(tokens());
    assert_start_fails(Server::new("s", "1").mount(inner), &["`inner`", "`auth`"]);
}

#[tokio::test]
async fn only_a_client_that_sets_the_filter_of_an_extension_hears_of_its_list() {
    let extension = Extension::new("x.y/e").list_filter("thingsChanged", "x.y/things_changed");
    let server = Server::new("s", "1").extension(extension);
    let (handle, peer) = (server.handle(), Peer::new(server));
    let listen = async |filter| {
        let post = Post::request("subscriptions/listen", json!({"notifications": filter}));
        peer.events(post).await
    };
    let mut wants = listen(json!({"thingsChanged": true})).await;
    let mut other = listen(json!({"toolsListChanged": true})).await;
    assert!(chunk(&mut wants).await.contains(r#""thingsChanged":true"#));
    assert!(!chunk(&mut other).await.contains("thingsChanged"));
    handle.list_changed("x.y/things_changed");
    handle.tools_changed();
    assert!(chunk(&mut wants).await.contains("x.y/things_changed"));
    assert!(!chunk(&mut other).await.contains("things_changed"));
}

#[tokio::test]
async fn sealed_bytes_open_on_any_replica_and_for_their_purpose_alone() {
    let replica = |secret| {
        let server = Server::new("s", "1").key_ring(KeyRing::new([secret; 32]).unwrap());
        let handle = server.handle();
        assert!(handle.store().is_none() && handle.seal("a", b"early").is_none());
        drop(server.start().unwrap());
        handle
    };
    let sealed = replica(1).seal("a", b"secret").unwrap();
    assert_eq!(replica(1).open("a", &sealed).unwrap(), b"secret");
    assert_eq!(replica(1).open("b", &sealed), None);
    assert_eq!(replica(2).open("a", &sealed), None);
}
