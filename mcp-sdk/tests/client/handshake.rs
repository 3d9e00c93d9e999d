//! Revision and transport negotiation, and closing.

use mcp_sdk::client::{CallError, Client};
use mcp_sdk::types::{ElicitAction, ElicitResult, LoggingLevel, ProtocolVersion};
use serde_json::{Value, json};

use crate::mock::{Mock, OpenStreams, ProtocolMode, build_handshake_result, status, text};

#[tokio::test]
async fn a_stateless_server_gets_metadata_and_mirrored_headers_on_each_request() {
    let mock = Mock::start(ProtocolMode::Stateless, |_| None).await;
    let builder = Client::builder()
        .bearer_token("secret\n")
        .header("X-Team", "a");
    let client = builder
        .on_log(LoggingLevel::Info, drop)
        .connect(&mock.url)
        .await
        .unwrap();
    client
        .tools()
        .call("größe", ())
        .meta("app/trace", 7)
        .await
        .unwrap();
    client.connection().ping().await.unwrap();
    assert_eq!(
        mock.order(),
        ["server/discover", "tools/call", "server/discover"]
    );
    let call = mock.first("tools/call").await;
    let meta = &call.params()["_meta"];
    assert_eq!(
        meta["io.modelcontextprotocol/protocolVersion"],
        "2026-07-28"
    );
    assert_eq!(meta["io.modelcontextprotocol/logLevel"], "info");
    let tasks = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    assert_eq!(meta["io.modelcontextprotocol/clientCapabilities"], tasks);
    assert_eq!(meta["app/trace"], 7);
    assert_eq!(call.header("mcp-method"), Some("tools/call"));
    assert_eq!(call.header("mcp-name"), Some("=?base64?Z3LDtsOfZQ==?="));
    assert_eq!(call.header("authorization"), Some("Bearer secret"));
    assert_eq!(call.header("x-team"), Some("a"));
    assert_eq!(client.connection().server_info().unwrap().name, "mock");
    assert_eq!(client.connection().instructions().unwrap(), "Be brief.");
}

#[tokio::test]
async fn any_rejection_of_the_probe_by_an_older_server_leads_to_initialize() {
    for way in 0..6 {
        let mock = Mock::on(
            ProtocolMode::Sessions,
            "server/discover",
            move |recorded| match way {
                0 => status(400, &[]),
                1 => status(500, &[]),
                2 => status(202, &[]),
                3 => recorded.ok(json!({})),
                4 => recorded.error(200, -32601, Value::Null),
                _ => recorded.error(
                    400,
                    -32022,
                    json!({"supported": ["2099-01-01", "2025-11-25"]}),
                ),
            },
        )
        .await;
        let client = mock.client().await;
        assert_eq!(
            client.connection().protocol_version(),
            ProtocolVersion::V2025_11_25
        );
        client.connection().ping().await.unwrap();
        let ping = mock.first("ping").await;
        assert_eq!(ping.header("mcp-session-id"), Some("s0"));
        assert_eq!(ping.header("mcp-protocol-version"), Some("2025-11-25"));
        assert_eq!(ping.params(), &json!({}));
    }
}

#[tokio::test]
async fn a_rejected_token_or_a_busy_gateway_does_not_lower_the_revision() {
    let mock = Mock::start(ProtocolMode::Stateless, |_| status(401, &[])).await;
    let error = Client::connect(&mock.url).await.unwrap_err();
    assert!(matches!(error, CallError::Transport(e) if e.status() == Some(401)));
    assert_eq!(mock.order(), ["server/discover"]);

    let mock = Mock::start(ProtocolMode::Stateless, |recorded| {
        status(502, &[]).filter(|_| recorded.nth < 2)
    })
    .await;
    assert_eq!(
        mock.client().await.connection().protocol_version(),
        ProtocolVersion::LATEST
    );
}

#[tokio::test]
async fn a_server_with_no_revision_in_common_is_an_error_that_lists_its_own() {
    let future = json!({"supported": ["2099-01-01"]});
    let mock = Mock::start(ProtocolMode::Stateless, move |s| {
        s.error(400, -32022, future.clone())
    })
    .await;
    let error = Client::connect(&mock.url).await.unwrap_err().to_string();
    assert!(error.contains("2099-01-01"), "{error}");

    let mock = Mock::on(ProtocolMode::Sessions, "initialize", |s| {
        s.ok(build_handshake_result(&json!("2025-03-26")))
    })
    .await;
    let pinned = Client::builder().protocol_version(ProtocolVersion::V2025_11_25);
    let error = pinned.connect(&mock.url).await.unwrap_err().to_string();
    assert!(
        error.contains("2025-03-26") && error.contains("protocol_version"),
        "{error}"
    );
}

#[tokio::test]
async fn handlers_declare_only_what_the_revision_has() {
    let decline = || async { ElicitResult::new(ElicitAction::Decline) };
    for (version, elicitation) in [
        (ProtocolVersion::V2025_03_26, Value::Null),
        (ProtocolVersion::V2025_06_18, json!({})),
        (ProtocolVersion::V2025_11_25, json!({"form": {}, "url": {}})),
    ] {
        let mock = Mock::start(ProtocolMode::Sessions, |_| None).await;
        let builder = (Client::builder().protocol_version(version))
            .on_elicit(move |_| decline())
            .on_elicit_url(move |_| decline())
            .on_roots(|| async { Vec::new() })
            .on_log(LoggingLevel::Error, drop);
        builder.connect(&mock.url).await.unwrap();
        let declared = mock.first("initialize").await.params()["capabilities"].clone();
        assert_eq!(declared["elicitation"], elicitation);
        assert_eq!(declared["roots"], json!({"listChanged": true}));
        assert_eq!(declared["extensions"], Value::Null);
        assert_eq!(
            mock.first("logging/setLevel").await.params()["level"],
            "error"
        );
    }
}

#[tokio::test]
async fn closing_or_dropping_the_client_ends_its_session() {
    let mock = Mock::start(ProtocolMode::Sessions, |_| None).await;
    let client = mock.client().await;
    client.connection().close().await;
    assert_eq!(mock.all("DELETE")[0].header("mcp-session-id"), Some("s0"));
    let error = client.tools().call("t", ()).await.unwrap_err();
    assert!(error.to_string().contains("closed"), "{error}");

    let mock = Mock::start(ProtocolMode::Sessions, |_| None).await;
    drop(mock.client().await);
    assert_eq!(
        mock.first("DELETE").await.header("mcp-session-id"),
        Some("s0")
    );
}

async fn http_sse_server(endpoint: String, open: OpenStreams) -> Mock {
    Mock::start(ProtocolMode::Sessions, move |recorded| {
        match (recorded.method.as_str(), recorded.path.as_str()) {
            ("GET", _) => return open.start(format!("event: endpoint\ndata: {endpoint}\n\n")),
            (_, "/mcp") => return status(405, &[]),
            ("initialize", _) => {
                open.send(&recorded.result(build_handshake_result(&json!("2024-11-05"))))
            }
            ("tools/call", _) => open.send(&recorded.result(text(&recorded.path))),
            _ => {}
        }
        status(202, &[])
    })
    .await
}

#[tokio::test]
async fn a_url_that_rejects_post_falls_back_to_http_sse() {
    let open = OpenStreams::default();
    let mock = http_sse_server("/messages?session=1".into(), open.clone()).await;
    let client = mock.client().await;
    assert_eq!(
        client.connection().protocol_version(),
        ProtocolVersion::V2024_11_05
    );
    assert_eq!(
        client.tools().call("t", ()).await.unwrap().text(),
        "/messages?session=1"
    );
    drop(client);
    open.wait_for_disconnect().await;
}

#[tokio::test]
async fn credentials_never_follow_a_redirect_or_an_endpoint_to_another_origin() {
    let other = Mock::start(ProtocolMode::Stateless, |_| None).await;
    let there = other.url.clone();
    let redirecting = Mock::start(ProtocolMode::Stateless, move |_| {
        status(307, &[("location", &there)])
    });
    let naming = http_sse_server(other.url.clone(), OpenStreams::default());
    for mock in [redirecting.await, naming.await] {
        let connecting = Client::builder()
            .header("X-Api-Key", "secret")
            .connect(&mock.url);
        let error = connecting.await.unwrap_err();
        assert!(
            !matches!(error, CallError::Invalid(_)),
            "requests were sent"
        );
        let error = error.to_string();
        assert!(
            error.contains(other.url.trim_end_matches("/mcp")),
            "{error}"
        );
    }
    assert_eq!(other.order(), [""; 0]);
}

#[tokio::test]
async fn a_redirect_within_the_origin_is_followed() {
    let mock = Mock::start(ProtocolMode::Stateless, |recorded| {
        status(307, &[("location", "/mcp/")]).filter(|_| recorded.path == "/mcp")
    })
    .await;
    assert_eq!(
        mock.client()
            .await
            .tools()
            .call("t", ())
            .await
            .unwrap()
            .text(),
        "done"
    );
}

#[tokio::test]
async fn bad_settings_are_rejected_without_repeating_a_secret() {
    for url in ["localhost:8080/mcp", "", "http://[not an address]/mcp"] {
        assert!(matches!(
            Client::connect(url).await,
            Err(CallError::Invalid(_))
        ));
    }
    let mock = Mock::start(ProtocolMode::Stateless, |_| None).await;
    for (name, value) in [("X-Key: secret", ""), ("X-Key", "secret\r\nX-Other: 1")] {
        let error = Client::builder()
            .header(name, value)
            .connect(&mock.url)
            .await
            .unwrap_err();
        assert!(error.to_string().contains("X-Key") && !format!("{error:?}").contains("secret"));
    }
}

#[tokio::test]
async fn a_closed_port_fails_the_first_connect_at_once() {
    // Bound and not listening, so that the port stays ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/mcp?key=secret", socket.local_addr().unwrap());
    let start = std::time::Instant::now();
    let error = Client::connect(url).await.unwrap_err().to_string();
    assert!(
        error.contains("cannot connect") && !error.contains("secret"),
        "{error}"
    );
    assert!(start.elapsed().as_secs() < 4);
}
