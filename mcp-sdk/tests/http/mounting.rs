//! Binding, `Host`, `Origin` and CORS, and the router inside another app.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use mcp_sdk::{Client, Context, mcp_tool};
use serde_json::json;

use crate::support::http_peer::{EchoCall, Peer, Post, listen, server};

#[tokio::test]
async fn a_host_that_is_not_allowed_gets_403_with_the_setting_that_allows_it() {
    let allowing = server()
        .allow_host("Tools")
        .allow_host("*.example.test")
        .allow_host("db:81");
    let (default, allowing) = (Peer::new(server()), Peer::new(allowing));
    let from = |host| Post::hello().header("host", host);
    for host in [
        "localhost:8080",
        "LOCALHOST.",
        "app.localhost",
        "127.0.0.1:1",
        "192.0.2.7",
        "[::1]:8080",
        "[::1]",
    ] {
        assert_eq!(default.send(from(host)).await.text(), "hello");
    }
    default.send(from("tools:8080")).await.assert_error(
        403,
        -32600,
        r#"`Server::allow_host("tools")`"#,
    );
    for host in ["tools:8080", "TOOLS", "a.b.example.test:443", "db:81"] {
        assert_eq!(allowing.send(from(host)).await.text(), "hello");
    }
    for host in [
        "localhost.other.test",
        "notlocalhost",
        "127.0.0.1.other.test",
        "badexample.test",
        "db:82",
        "é",
        "",
    ] {
        for (method, path) in [
            ("POST", "/mcp"),
            ("GET", "/sse"),
            ("POST", "/sse/message"),
            ("OPTIONS", "/mcp"),
        ] {
            allowing
                .send(from(host).to(method, path))
                .await
                .assert_error(403, -32600, "allow_host");
        }
    }
    assert_eq!(
        default
            .send(from("pod").to("GET", "/mcp/ready"))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn by_default_a_page_must_be_on_loopback_or_the_servers_own() {
    let peer = Peer::new(server().allow_host("tools.test"));
    let from = |origin| {
        Post::hello()
            .header("host", "tools.test")
            .header("origin", origin)
    };
    for origin in [
        "http://localhost:5173",
        "http://[::1]:3000",
        "https://tools.test",
    ] {
        let reply = peer.send(from(origin)).await;
        assert_eq!(
            (&*reply.text(), reply.header("access-control-allow-origin")),
            ("hello", None)
        );
    }
    for origin in [
        "https://other.test",
        "null",
        "",
        "http://localhost.other.test",
        "https://tools.test:444",
        "http://192.0.2.7",
    ] {
        peer.send(from(origin))
            .await
            .assert_error(403, -32600, "`Server::allow_origin(");
    }
    let untyped = from("http://localhost").without("content-type");
    assert_eq!(peer.send(untyped).await.status, 415);
}

#[tokio::test]
async fn allowing_every_host_lets_in_no_page_that_rebinds_its_name() {
    let peer = Peer::new(server().allow_host("*"));
    let post = Post::hello().header("host", "rebound.test:8080");
    assert_eq!(peer.send(post.clone()).await.text(), "hello");
    peer.send(post.header("origin", "http://rebound.test:8080"))
        .await
        .assert_error(403, -32600, "allow_origin");
}

#[tokio::test]
async fn an_allowed_origin_passes_its_preflight_and_can_read_every_reply() {
    let peer = Peer::new(server().allow_origin("https://App.test:443/"));
    let preflight = Post::bare("").to("OPTIONS", "/mcp").header(
        "access-control-request-headers",
        "authorization, mcp-param-zone",
    );
    let allowed = peer
        .send(preflight.clone().header("origin", "https://app.test"))
        .await;
    assert_eq!(allowed.status, 204);
    assert_eq!(
        allowed.header("access-control-allow-headers"),
        Some("authorization, mcp-param-zone")
    );
    for post in [
        preflight.clone(),
        Post::hello(),
        Post::hello().body("{"),
        Post::initialize("2025-11-25"),
    ] {
        let reply = peer.send(post.header("origin", "https://app.test")).await;
        assert_eq!(
            reply.header("access-control-allow-origin"),
            Some("https://app.test")
        );
        assert_eq!(reply.header("vary"), Some("Origin"));
        assert!(
            reply
                .header("access-control-expose-headers")
                .unwrap()
                .contains("Mcp-Session-Id")
        );
    }
    for origin in [
        "http://app.test",
        "https://app.test.other.test",
        "http://localhost:5173",
    ] {
        let reply = peer.send(preflight.clone().header("origin", origin)).await;
        assert_eq!(
            (reply.status, reply.header("access-control-allow-origin")),
            (403, None)
        );
    }
}

#[derive(Clone)]
struct Tenant(&'static str);

#[mcp_tool]
fn whose(cx: &Context) -> String {
    let Tenant(tenant) = cx.extensions().get().unwrap();
    format!("{tenant} {}", cx.headers()["x-key"].to_str().unwrap())
}

#[mcp_tool]
fn peer_address(cx: &Context) -> String {
    cx.extensions()
        .get::<std::net::SocketAddr>()
        .unwrap()
        .to_string()
}

#[tokio::test]
async fn a_merged_and_a_nested_router_run_under_layers_whose_extensions_reach_the_tool() {
    let routes = |path, tenant| {
        server()
            .tool(WhoseTool)
            .path(path)
            .into_router()
            .layer(Extension(Tenant(tenant)))
    };
    let needs_key = from_fn(|request: Request, next: Next| async {
        match request.headers().contains_key("x-key") {
            true => next.run(request).await,
            false => StatusCode::UNAUTHORIZED.into_response(),
        }
    });
    let app = Router::new()
        .route("/", get(|| async { "home" }))
        .merge(routes("/mcp", "merged"))
        .nest("/api/{version}", routes("/mcp", "nested"))
        .nest("/root", routes("/", "root"))
        .fallback(|| async { "fallback" })
        .layer(needs_key);
    let peer = Peer(app.clone());
    assert_eq!(peer.send(Post::hello()).await.status, 401);
    for (path, body) in [("/", "home"), ("/other", "fallback")] {
        assert_eq!(
            peer.send(Post::bare("").to("GET", path).header("x-key", "k"))
                .await
                .body,
            body
        );
    }

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    for (endpoint, stream, tenant) in [
        ("/mcp", "/sse", "merged"),
        ("/api/v1/mcp/", "/api/v1/sse", "nested"),
        ("/root", "/root/sse", "root"),
    ] {
        for (path, version) in [
            (endpoint, "2026-07-28"),
            (endpoint, "2025-11-25"),
            (stream, "2024-11-05"),
        ] {
            let builder = Client::builder()
                .header("x-key", "k")
                .protocol_version(version.parse().unwrap());
            let client = builder
                .connect(format!("http://{address}{path}"))
                .await
                .unwrap();
            assert_eq!(client.whose().await.unwrap(), format!("{tenant} k"));
        }
    }
}

#[tokio::test]
async fn a_server_on_its_own_port_gives_the_peers_address_and_says_where_its_endpoint_is() {
    let address = listen(server().tool(PeerAddressTool).legacy_sse_path(None)).await;
    let mut socket = Post::call("peer_address", json!({}))
        .connect_and_send(address)
        .await;
    let reply = crate::support::http_peer::read_to_end(&mut socket).await;
    assert!(
        reply.contains(&socket.local_addr().unwrap().to_string()),
        "{reply}"
    );
    for path in ["/", "/sse", "/mcp/other"] {
        let reply = Post::hello().to("POST", path).send_to(address).await;
        assert!(
            reply.starts_with("HTTP/1.1 404") && reply.contains("is /mcp"),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn http_sse_is_below_a_custom_path_unless_its_own_path_is_set() {
    for (server, expected_path) in [
        (server(), "/sse"),
        (server().path("/mcp/"), "/sse"),
        (server().path("/private/mcp"), "/private/mcp/sse"),
        (
            server().path("/private/mcp").legacy_sse_path(Some("/sse")),
            "/sse",
        ),
        (
            server().legacy_sse_path(Some("/old")).path("/private/mcp"),
            "/old",
        ),
    ] {
        let address = listen(server).await;
        for path in ["/sse", "/private/mcp/sse", "/old"] {
            if path == expected_path {
                let client = Client::builder().protocol_version("2024-11-05".parse().unwrap());
                let client = client.connect(format!("http://{address}{path}")).await;
                assert_eq!(client.unwrap().echo("hello".into()).await.unwrap(), "hello");
                continue;
            }
            for (method, path) in [("GET", path), ("POST", &format!("{path}/message"))] {
                let reply = Post::hello().to(method, path).send_to(address).await;
                assert!(reply.starts_with("HTTP/1.1 404"), "{path}: {reply}");
            }
        }
    }
}

#[tokio::test]
async fn an_address_that_cannot_be_bound_is_named_in_the_error() {
    let taken = listen(server()).await;
    let error = server().bind(taken).await.unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::AddrInUse);
    assert!(error.to_string().contains(&taken.to_string()), "{error}");
    let error = server().bind("8080").await.unwrap_err();
    assert!(error.to_string().contains("like 127.0.0.1:8080"), "{error}");
}

#[tokio::test]
async fn http_sse_announces_an_endpoint_that_works_behind_a_proxy_that_strips_a_prefix() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let address = listen(server()).await;
    let open = |path| {
        Post::bare("")
            .to("GET", path)
            .header("host", address.to_string())
    };
    let head = |post: Post| post.head("content-length: 0");
    let forwarded = |path| open(path).header("x-forwarded-for", "192.0.2.7");
    let java = forwarded("/sse").header("user-agent", "Java-http-client/21");
    for (public, request) in [
        ("/sse", head(open("/sse"))),
        ("/sse", head(java)),
        ("/notes/sse", head(forwarded("/sse"))),
        ("/notes/sse/", head(forwarded("/sse/"))),
        (
            "/notes/sse",
            head(open("/sse").header("host", "localhost:1")),
        ),
        (
            "/notes/sse",
            head(open("/sse")).replace("HTTP/1.1", "HTTP/1.0"),
        ),
    ] {
        let stream =
            crate::support::http_peer::connect_and_write(address, request.as_bytes()).await;
        let mut lines = BufReader::new(stream).lines();
        let announced = loop {
            if let Some(data) = lines
                .next_line()
                .await
                .unwrap()
                .unwrap()
                .strip_prefix("data: ")
            {
                break data.to_owned();
            }
        };
        assert_eq!(announced.starts_with('/'), public == "/sse");
        let stream = reqwest::Url::parse(&format!("http://localhost{public}")).unwrap();
        let url = stream.join(&announced).unwrap();
        let stripped = url
            .path()
            .strip_prefix(&public[..public.find("/sse").unwrap()])
            .unwrap();
        let target = format!("{stripped}?{}", url.query().unwrap());
        let reply = Post::initialize("2024-11-05")
            .to("POST", &target)
            .send_to(address)
            .await;
        assert!(reply.starts_with("HTTP/1.1 202"), "{request}: {reply}");
    }
}
