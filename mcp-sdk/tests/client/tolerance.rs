//! Servers that are not conformant, as `docs/tolerance.md` lists them.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures::TryStreamExt;
use mcp_sdk::__private::typed::{self, Arguments};
use mcp_sdk::client::{Call, CallError, Client};
use mcp_sdk::types::{ElicitAction, ElicitResult, ProtocolVersion, SubscriptionFilter};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{
    Mock, OpenStreams, PLAIN, ProtocolMode, body, build_handshake_result, event, pending_response,
    sse, status, text,
};
use crate::peer::Peer;

async fn done(client: &Client) {
    assert_eq!(
        with_timeout(client.tools().call("t", ()))
            .await
            .unwrap()
            .text(),
        "done"
    );
}

/// A server that responds to every request after the handshake with the JSON text `result`.
async fn start_fixed_result_server(result: &'static str) -> Client {
    let mock = Mock::start(ProtocolMode::Stateless, move |recorded| {
        let id = &recorded.body["id"];
        let answer = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
        body(200, answer).filter(|_| recorded.method != "server/discover")
    });
    mock.await.client().await
}

#[tokio::test]
async fn initialize_has_no_version_header_for_a_server_to_reject() {
    let mock = Mock::start(ProtocolMode::Sessions, |recorded| {
        match recorded.header("mcp-protocol-version") {
            None if recorded.method == "initialize" => {
                recorded.ok(build_handshake_result(&json!("2025-06-18")))
            }
            Some("2025-06-18") => None,
            _ => body(400, "Bad Request: Unsupported protocol version"),
        }
    })
    .await;
    done(&mock.client().await).await;
}

#[tokio::test]
async fn a_probe_that_is_blocked_or_never_answered_leads_to_initialize() {
    let ways = [0, 1, 2, 3].map(async |way| {
        let mock = Mock::on(
            ProtocolMode::Sessions,
            "server/discover",
            move |_| match way {
                0 => pending_response(),
                1 => OpenStreams::default().start(":\n".into()),
                2 => status(403, &[]),
                _ => status(502, &[]),
            },
        )
        .await;
        let client = with_timeout(mock.client()).await;
        assert_eq!(
            client.connection().protocol_version(),
            ProtocolVersion::V2025_11_25
        );
        done(&client).await;
    });
    futures::future::join_all(ways).await;

    let challenge = [("www-authenticate", "Bearer error=\"insufficient_scope\"")];
    let mock = Mock::start(ProtocolMode::Sessions, move |_| status(403, &challenge)).await;
    Client::connect(&mock.url).await.unwrap_err();
    assert_eq!(mock.order(), ["server/discover"]);
}

#[tokio::test]
async fn a_slow_probe_still_wins_where_initialize_is_rejected() {
    let open = OpenStreams::default();
    let stream = open.clone();
    let mock = Mock::start(ProtocolMode::Stateless, move |recorded| {
        match recorded.method.as_str() {
            "server/discover" => stream.start(":\n".into()),
            "initialize" => recorded.error(404, -32601, Value::Null),
            _ => None,
        }
    })
    .await;
    let (client, ()) = tokio::join!(mock.client(), async {
        let probe = mock.first("server/discover").await;
        crate::mock::advance_clock(6).await;
        mock.first("initialize").await;
        open.send(&probe.result(build_handshake_result(&json!("2026-07-28"))));
    });
    assert_eq!(
        client.connection().protocol_version(),
        ProtocolVersion::LATEST
    );
}

#[tokio::test]
async fn a_rejection_of_initialized_does_not_end_the_connection() {
    for code in [400, 404, 405, 500, 0] {
        let mock = Mock::on(
            ProtocolMode::Sessions,
            "notifications/initialized",
            move |recorded| match code {
                0 => recorded.error(400, -32601, Value::Null),
                code => status(code, &[]),
            },
        )
        .await;
        done(&mock.client().await).await;
        assert_eq!(
            mock.first("tools/call").await.header("mcp-session-id"),
            Some("s0")
        );
        assert_eq!(mock.all("DELETE").len(), 0);
    }
}

#[tokio::test]
async fn a_server_with_no_route_for_get_keeps_its_session() {
    for code in [400, 404, 501] {
        let mock = Mock::on(ProtocolMode::Sessions, "GET", move |_| status(code, &[])).await;
        let builder = Client::builder().on_roots(|| async { Vec::new() });
        let client = builder.connect(&mock.url).await.unwrap();
        done(&client).await;
        let error = client
            .connection()
            .listen(SubscriptionFilter::new())
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains("no stream of notifications"),
            "{error}"
        );
        done(&client).await;
        assert_eq!(mock.all("initialize").len(), 1);
    }
}

#[tokio::test]
async fn listening_in_a_session_that_has_ended_opens_another() {
    let open = OpenStreams::default();
    let mock = Mock::start(ProtocolMode::Sessions, move |recorded| {
        match (recorded.method.as_str(), recorded.header("mcp-session-id")?) {
            ("GET" | "ping", "s0") => recorded.error(404, -32001, Value::Null),
            ("GET", _) => open.start(":\n".into()),
            _ => None,
        }
    })
    .await;
    let client = mock.client().await;
    drop(
        client
            .connection()
            .listen(SubscriptionFilter::new())
            .await
            .unwrap(),
    );
    assert_eq!(mock.all("initialize").len(), 2);
}

fn rejection(id: &str, code: i64, message: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":"{message}"}}}}"#)
}

#[tokio::test]
async fn a_restarted_server_gets_a_new_session_whatever_its_error_message() {
    for (code, words) in [
        (
            400,
            rejection("null", -32000, "Bad Request: No valid session ID provided"),
        ),
        (
            400,
            rejection("3", -32000, "Bad Request: Server not initialized"),
        ),
        (
            400,
            rejection(
                "\"server-error\"",
                -32600,
                "Bad Request: No valid session ID provided",
            ),
        ),
        (400, "Invalid session ID".to_owned()),
        (401, "Unauthorized: Session not found".to_owned()),
    ] {
        let mock = Mock::on(ProtocolMode::Sessions, "tools/call", move |recorded| {
            body(code, words.clone()).filter(|_| recorded.nth != 1)
        })
        .await;
        let client = mock.client().await;
        done(&client).await;
        assert_eq!(
            mock.all("tools/call")[1].header("mcp-session-id"),
            Some("s1")
        );
        with_timeout(client.tools().call("t", ()))
            .await
            .unwrap_err();
        assert_eq!(mock.all("initialize").len(), 3);
    }
}

#[tokio::test]
async fn a_tool_that_reports_a_session_of_its_own_is_not_run_again() {
    let mock = Mock::on(ProtocolMode::Sessions, "tools/call", |recorded| {
        body(
            400,
            rejection(
                &recorded.body["id"].to_string(),
                -32602,
                "invalid session id",
            ),
        )
    })
    .await;
    let result = mock.client().await.tools().call("t", ()).await;
    assert!(matches!(result, Err(CallError::Rpc(_))));
    assert_eq!(mock.all("tools/call").len(), 1);
}

#[tokio::test]
async fn events_before_the_endpoint_are_skipped() {
    let open = OpenStreams::default();
    let mock = Mock::start(ProtocolMode::Sessions, move |recorded| {
        let first = "event: ping\ndata: 1\n\ndata: {}\n\nevent: endpoint\ndata: /in\n\n";
        match (recorded.method.as_str(), recorded.path.as_str()) {
            ("GET", _) => return open.start(first.into()),
            (_, "/mcp") => return status(405, &[]),
            ("initialize", _) => {
                open.send(&recorded.result(build_handshake_result(&json!("2024-11-05"))))
            }
            ("tools/call", _) => open.send(&recorded.result(text("done"))),
            _ => {}
        }
        status(202, &[])
    })
    .await;
    done(&mock.client().await).await;
}

#[tokio::test]
async fn a_compressed_reply_is_read_up_to_the_limit_of_what_it_decodes_to() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let arguments = &recorded.params()["arguments"];
        let (coding, kind) = (arguments["coding"].as_str()?, arguments["kind"].as_str()?);
        let result = recorded.result(text(&"x".repeat(arguments["size"].as_u64()? as usize)));
        let plain = if kind == "application/json" {
            result.to_string()
        } else {
            event(&result)
        };
        let mut packed = Vec::new();
        match coding {
            "gzip" => GzEncoder::new(&mut packed, Compression::fast()).write_all(plain.as_bytes()),
            _ => ZlibEncoder::new(&mut packed, Compression::fast()).write_all(plain.as_bytes()),
        }
        .unwrap();
        let mut response = status(200, &[("content-encoding", coding), ("content-type", kind)])?;
        *response.body_mut() = packed.into();
        Some(response)
    })
    .await;
    let client = Client::builder()
        .max_message_bytes(50_000)
        .connect(&mock.url);
    let client = client.await.unwrap();
    let call = |coding, kind, size| {
        (client.tools()).call("t", json!({"coding": coding, "kind": kind, "size": size}))
    };
    for coding in ["gzip", "deflate"] {
        for kind in ["application/json", "text/event-stream"] {
            assert_eq!(
                call(coding, kind, 40_000).await.unwrap().text().len(),
                40_000
            );
            assert!(matches!(
                call(coding, kind, 200_000).await,
                Err(CallError::Limit(_))
            ));
        }
    }
    let error = call("compress", "application/json", 1).await.unwrap_err();
    assert!(
        error.to_string().contains("compressed with \"compress\""),
        "{error}"
    );
    assert_eq!(
        mock.first("tools/call").await.header("accept-encoding"),
        Some("identity")
    );
}

#[tokio::test]
async fn an_id_is_matched_however_it_is_written() {
    let (client, mut peer) = Peer::connect(Client::builder(), ProtocolVersion::LATEST).await;
    for spelling in ["\"N\"", "N.0", "Ne0", "\"N.0\"", "\"\\u003N\""] {
        tokio::join!(done(&client), async {
            let id = spelling.replace('N', &peer.next().await["id"].to_string());
            // Only a response of its own can show whose result has no id.
            for (id, words) in [("null", "other"), ("0.5", "other"), (&id, "done")] {
                peer.send(format!(
                    r#"{{"jsonrpc":"2.0","id":{id},"result":{}}}"#,
                    text(words)
                ));
            }
        });
    }
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let id = ["\"id\":null,", "", "\"id\":99,"][recorded.nth];
        body(
            200,
            format!(r#"{{"jsonrpc":"2.0",{id}"result":{}}}"#, text("done")),
        )
    })
    .await;
    let client = mock.client().await;
    done(&client).await;
    done(&client).await;
    assert!(matches!(
        client.tools().call("t", ()).await,
        Err(CallError::Protocol(_))
    ));
}

fn typed_call<T: serde::de::DeserializeOwned>(client: &Client) -> Call<T> {
    typed::tool(client, &PLAIN, Arguments::new(), typed::structured, |_| {
        None
    })
}

#[tokio::test]
async fn half_an_emoji_is_a_replacement_character_wherever_it_stands() {
    let cut = "cut \u{fffd}";
    let client = start_fixed_result_server(
        r#"{"content":[{"type":"text","text":"cut \ud83d"}],"structuredContent":[{"cut \udE00":1}],
            "tools":[{"name":"t","description":"cut \ud83d","inputSchema":{}}]}"#,
    )
    .await;
    assert_eq!(client.tools().call("t", ()).await.unwrap().text(), cut);
    let items = client.tools().stream("t", ()).await.unwrap();
    assert_eq!(
        items.try_collect::<Vec<_>>().await.unwrap(),
        [json!({cut: 1})]
    );
    assert_eq!(
        client.tools().list().await.unwrap()[0]
            .description
            .as_deref(),
        Some(cut)
    );

    let nested =
        start_fixed_result_server(r#"{"content":[{"type":"text","text":"\"cut \\ud83d\""}]}"#)
            .await;
    assert_eq!(typed_call::<String>(&nested).await.unwrap(), cut);

    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let error = rejection(&recorded.body["id"].to_string(), 1, r"cut \ud83d");
        match recorded.nth {
            0 => body(400, format!("\u{feff}{error}")),
            _ => sse(format!("\u{feff}data: {error}\n\n")),
        }
    })
    .await;
    for _ in 0..2 {
        let result = mock.client().await.tools().call("t", ()).await;
        assert!(matches!(result, Err(CallError::Rpc(error)) if error.message == cut));
    }
}

#[tokio::test]
async fn an_array_that_is_null_or_omitted_is_empty() {
    let nulls = r#"{"tools":null,"prompts":null,"resources":null,"resourceTemplates":null,
        "content":null,"contents":null,"messages":null,"completion":{"values":null}}"#;
    for result in [nulls, r#"{"_meta":{}}"#] {
        let client = start_fixed_result_server(result).await;
        let (tools, prompts, resources) = (client.tools(), client.prompts(), client.resources());
        assert_eq!(tools.list().await.unwrap(), []);
        assert_eq!(tools.call("t", ()).await.unwrap().content, []);
        assert_eq!(prompts.list().await.unwrap(), []);
        assert_eq!(prompts.get("p", ()).await.unwrap().messages, []);
        assert_eq!(resources.page(None).await.unwrap().resources, []);
        assert_eq!(resources.templates().await.unwrap(), []);
        assert_eq!(resources.read("a://b").await.unwrap().contents, []);
    }
    let found = start_fixed_result_server(nulls)
        .await
        .prompts()
        .complete("p", "a", "", &[])
        .await;
    assert!(found.unwrap().completion.values.is_empty());

    let client = start_fixed_result_server(r#"{"structuredContent":{"a":1},"isError":true}"#).await;
    let result = client.tools().call("t", ()).await.unwrap();
    assert_eq!(result.structured_content, Some(json!({"a": 1})));
    let failed = typed_call::<u8>(&client).await;
    assert!(matches!(failed, Err(CallError::Failed(failure)) if *failure.result() == result));

    // Here the entries may be in another member, and an empty array would hide that.
    let client = start_fixed_result_server(r#"{"toolResult":5}"#).await;
    assert!(matches!(
        client.tools().call("t", ()).await,
        Err(CallError::Decode(_))
    ));
    assert!(matches!(
        client.tools().list().await,
        Err(CallError::Decode(_))
    ));
}

#[tokio::test]
async fn an_input_request_in_a_mode_that_was_not_declared_is_invalid() {
    let decline = || async { ElicitResult::new(ElicitAction::Decline) };
    let forms = || Client::builder().on_elicit(move |_| decline());
    for (builder, mode) in [
        (forms(), json!("url")),
        (forms(), json!("voice")),
        (
            Client::builder().on_elicit_url(move |_| decline()),
            json!("form"),
        ),
        (
            Client::builder().on_elicit_url(move |_| decline()),
            Value::Null,
        ),
    ] {
        let (_client, mut peer) = Peer::connect(builder, ProtocolVersion::V2025_11_25).await;
        let params = json!({"mode": mode, "message": "?"});
        peer.send(
            json!({"jsonrpc": "2.0", "id": 1, "method": "elicitation/create", "params": params}),
        );
        assert_eq!(peer.next().await["error"]["code"], -32602);
    }
}

/// Counts the client's warnings.
struct WarningCounter(Arc<AtomicUsize>);

impl tracing::Subscriber for WarningCounter {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        *metadata.level() == tracing::Level::WARN
    }
    fn event(&self, _: &tracing::Event<'_>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
    fn new_span(&self, _: &tracing::span::Attributes<'_>) -> tracing::Id {
        tracing::Id::from_u64(1)
    }
    fn record(&self, _: &tracing::Id, _: &tracing::span::Record<'_>) {}
    fn record_follows_from(&self, _: &tracing::Id, _: &tracing::Id) {}
    fn enter(&self, _: &tracing::Id) {}
    fn exit(&self, _: &tracing::Id) {}
}

#[tokio::test]
async fn a_violation_is_logged_once() {
    let count = Arc::<AtomicUsize>::default();
    // With only one subscriber, tracing lets whichever thread logs first decide for all.
    let _second = tracing::Dispatch::new(WarningCounter(Arc::default()));
    let _logging = tracing::subscriber::set_default(WarningCounter(count.clone()));
    let client = start_fixed_result_server("{}").await;
    for _ in 0..3 {
        client
            .tools()
            .call("t", ())
            .timeout(Duration::MAX)
            .await
            .unwrap();
    }
    assert_eq!(count.load(Ordering::Relaxed), 1);
}
