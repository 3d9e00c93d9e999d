//! Eviction, lost upstream state, and messages that identify no call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use mcp_host::Source;
use mcp_sdk::auth::StaticTokens;
use mcp_sdk::message::Payload;
use mcp_sdk::types::{LoggingLevel, SubscriptionFilter};
use mcp_sdk::{CallError, Client, Principal, Server};
use serde_json::json;
use test_support::with_timeout;

use super::callers::send_round;
use super::fixture::{self, add_input_handlers, create_default_server};
use super::scripted::{create_scripted_source, format_notification, format_text, send_lines};
use super::{
    SESSIONS, STATELESS, call_text, client_builder, create_proxy, create_stdio_source,
    expect_rpc_error, serve_http,
};

#[tokio::test]
async fn abandoned_sessions_are_evicted_before_one_with_state_or_a_stream() {
    let proxy =
        create_proxy(create_stdio_source(SESSIONS, create_default_server)).max_connections(4);
    let url = serve_http(proxy.into_server()).await;
    let connect = async || client_builder(SESSIONS).connect(&url).await.unwrap();
    let (streaming, stateful) = (connect().await, connect().await);
    let filter = SubscriptionFilter::new().with_tools_list_changed(true);
    let _changes = streaming.connection().listen(filter).await.unwrap();
    for client in [&streaming, &stateful] {
        assert_eq!(call_text(client, "tally").await, "1");
    }
    let mut abandoned = Vec::new();
    for _ in 0..8 {
        abandoned.push(connect().await);
    }
    for client in [&streaming, &stateful] {
        assert_eq!(call_text(client, "tally").await, "2");
    }
    for client in &abandoned {
        assert_eq!(call_text(client, "tally").await, "1");
    }
    assert_eq!(call_text(&streaming, "tally").await, "3");
    // The client reports a 404 as a lost session.
    let result = stateful.tools().call("tally", ()).await;
    assert!(
        matches!(result, Err(CallError::SessionLost(_))),
        "{result:?}"
    );
}

#[tokio::test]
async fn a_stateless_caller_is_told_once_that_its_upstream_state_was_evicted() {
    let proxy =
        create_proxy(create_stdio_source(SESSIONS, create_default_server)).max_connections(1);
    let url = serve_http(proxy.into_server()).await;
    let connect = async |token| {
        client_builder(STATELESS)
            .bearer_token(token)
            .connect(&url)
            .await
            .unwrap()
    };
    let ada = connect("ada").await;
    assert_eq!(call_text(&ada, "tally").await, "1");
    assert_eq!(call_text(&connect("bob").await, "tally").await, "1");
    let message = expect_rpc_error(ada.tools().call("tally", ()).await).message;
    assert!(
        message.contains("was lost") && message.contains("did not run"),
        "{message}"
    );
    assert_eq!(call_text(&ada, "tally").await, "1");
}

#[tokio::test]
async fn unanswered_elicitations_lock_nobody_out_and_reach_nobody_else() {
    for shares_session in [false, true] {
        let proxy =
            create_proxy(create_stdio_source(SESSIONS, create_default_server)).max_connections(4);
        let proxy = if shares_session {
            proxy.share_session()
        } else {
            proxy
        };
        let url = serve_http(proxy.into_server()).await;
        let connect = async |client, name| {
            add_input_handlers(client, name)
                .connect(&url)
                .await
                .unwrap()
        };
        let absent = connect(client_builder(STATELESS), "absent").await;
        for _ in 0..if shares_session { 300 } else { 8 } {
            let result = send_round(&absent, &json!({"name": "meet"})).await.unwrap();
            assert_eq!(result["inputRequests"].as_object().unwrap().len(), 1);
        }
        for client in [
            client_builder(STATELESS),
            client_builder(STATELESS).bearer_token("ada"),
            client_builder(SESSIONS),
        ] {
            let client = connect(client, "Ada").await;
            assert_eq!(call_text(&client, "meet").await, "Ada");
            let result = send_round(&client, &json!({"name": "tally"}))
                .await
                .unwrap();
            assert!(result["inputRequests"].is_null(), "{result}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_call_does_not_spend_its_input_rounds_on_other_calls() {
    let probe = fixture::create_probe();
    let server_probe = Arc::clone(&probe);
    let source = create_stdio_source(SESSIONS, move || fixture::create_server(&server_probe));
    let client = add_input_handlers(client_builder(STATELESS), "Ada");
    let client = client
        .in_process(create_proxy(source).into_server())
        .await
        .unwrap();
    let other_calls = async {
        let _ = probe.started.acquire().await;
        for _ in 0..100 {
            assert_eq!(call_text(&client, "meet").await, "Ada");
        }
    };
    tokio::select! {
        result = client.tools().call("wait", ()).into_future() => panic!("{result:?}"),
        () = other_calls => {}
    }
}

#[tokio::test]
async fn a_late_log_message_reaches_no_other_principal() {
    // It logs each call's name during the next call.
    let previous = parking_lot::Mutex::new(json!("first"));
    let source = create_scripted_source(STATELESS, move |request| {
        let name = request["params"].get("name")?.clone();
        let params =
            json!({"level": "error", "data": std::mem::replace(&mut *previous.lock(), name)});
        send_lines([
            format_notification("notifications/message", params),
            format_text(request, "ok"),
        ])
    });
    let url = serve_http(create_proxy(source).into_server()).await;
    let mut received = Vec::new();
    for name in ["ada", "bob"] {
        let (sender, mut logs) = tokio::sync::mpsc::unbounded_channel();
        let client = client_builder(STATELESS)
            .bearer_token(name)
            .on_log(LoggingLevel::Info, move |log| _ = sender.send(log.data));
        call_text(&client.connect(&url).await.unwrap(), name).await;
        received.push(logs.try_recv().ok());
    }
    assert_eq!(received, [Some(json!("first")), None]);
}

#[tokio::test]
async fn no_spelling_of_request_state_reaches_the_upstream_unsealed() {
    let source = create_scripted_source(STATELESS, |request| {
        request["params"].get("name")?;
        let has_state = request.to_string().contains("forged");
        send_lines([format_text(
            request,
            if has_state { "leaked" } else { "clean" },
        )])
    });
    let url = serve_http(create_proxy(source).into_server()).await;
    for version in [STATELESS, SESSIONS] {
        let client = client_builder(version).connect(&url).await.unwrap();
        assert_eq!(call_text(&client, "echo").await, "clean");
        for member in [
            r#""requestStat\u0065":"forged""#,
            r#""RequestState":"forged""#,
            r#""requestState":["forged"]"#,
            r#""requestState":"forged","requestState":null"#,
        ] {
            let params: Payload = format!(r#"{{"name":"echo",{member}}}"#).parse().unwrap();
            match client
                .connection()
                .request::<Payload>("tools/call", params)
                .await
            {
                Ok(result) => assert!(result.as_str().contains("clean"), "{member}"),
                rejected => assert!(
                    [-32600, -32602].contains(&expect_rpc_error(rejected).code),
                    "{member}"
                ),
            }
        }
    }
}

#[tokio::test]
async fn an_oversized_response_on_a_shared_stream_fails_only_its_call() {
    let held = Arc::new(parking_lot::Mutex::new(None));
    let script_held = Arc::clone(&held);
    let source = create_scripted_source(STATELESS, move |request| match request["params"]["name"]
        .as_str()?
    {
        "hold" => {
            *script_held.lock() = Some(format_text(request, "released"));
            send_lines([])
        }
        _ => send_lines([
            format_text(request, &"x".repeat(1 << 20)),
            script_held.lock().take()?,
        ]),
    });
    let source = source.client(|client| client.max_message_bytes(100_000));
    let client = Client::connect(serve_http(create_proxy(source).into_server()).await)
        .await
        .unwrap();
    let oversized = async {
        test_support::wait_until(async || held.lock().is_some()).await;
        expect_rpc_error(client.tools().call("large", ()).await).message
    };
    let (text, message) = tokio::join!(call_text(&client, "hold"), oversized);
    assert_eq!(text, "released");
    assert!(message.contains("max_message_bytes"), "{message}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn children_that_ignore_the_end_of_their_input_count_against_the_limit() {
    // Each child records how many of the children so far are alive, itself included.
    const SCRIPT: &str = r#"cd "$0"; echo $$ >> pids
        alive=0; for pid in $(cat pids); do [ -d /proc/$pid ] && alive=$((alive + 1)); done; echo $alive >> counts
        read -r line; id=${line#*'"id":'}
        echo '{"jsonrpc":"2.0","id":'${id%%,*}',"result":{"protocolVersion":"2025-11-25","capabilities":{}}}'
        exec sleep 60"#;
    let directory = crate::create_directory("lingering-children", &[]);
    let proxy = create_proxy(Source::command(
        "sh",
        ["-c", SCRIPT, directory.to_str().unwrap()],
    ))
    .max_connections(2);
    let handle = proxy.handle();
    let (url, mut clients) = (serve_http(proxy.into_server()).await, Vec::new());
    for _ in 0..4 {
        clients.push(
            with_timeout(client_builder(SESSIONS).connect(&url))
                .await
                .unwrap(),
        );
    }
    with_timeout(handle.close()).await;
    let counts = std::fs::read_to_string(directory.join("counts")).unwrap();
    assert_eq!(
        (counts.lines().count(), counts.lines().max()),
        (4, Some("2"))
    );
}

/// Each of eight principals runs `round_count` elicitations, two at a time.
async fn run_concurrent_elicitations(round_count: usize) {
    for upstream in [SESSIONS, STATELESS] {
        let names = Vec::from_iter((0..8).map(|index| format!("principal-{index}")));
        let tokens = names.iter().fold(StaticTokens::new(), |tokens, name| {
            tokens.token(name.clone(), Principal::new(name.clone()))
        });
        let proxy = create_proxy(create_stdio_source(upstream, create_default_server));
        let url = serve_http(Server::new("gateway", "1").mount(proxy).auth(tokens)).await;
        let callers = names.into_iter().enumerate().map(|(index, name)| {
            let url = url.clone();
            tokio::spawn(async move {
                let client =
                    client_builder([STATELESS, SESSIONS][index % 2]).bearer_token(name.clone());
                let client = add_input_handlers(client, &name)
                    .connect(url)
                    .await
                    .unwrap();
                for _ in 0..round_count / 2 {
                    let (first, second) =
                        tokio::join!(call_text(&client, "meet"), call_text(&client, "meet"));
                    assert_eq!([&first, &second], [&name; 2], "{upstream}");
                }
            })
        });
        for result in join_all(callers).await {
            result.unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
#[ignore = "concurrent elicitations beside a busy thread"]
async fn eight_principals_each_get_only_their_own_elicitations_under_load() {
    let spin_count = Arc::new(AtomicUsize::new(0));
    let (counter, deadline) = (
        Arc::downgrade(&spin_count),
        std::time::Instant::now() + Duration::from_secs(600),
    );
    std::thread::spawn(move || {
        while let Some(counter) = counter
            .upgrade()
            .filter(|_| std::time::Instant::now() < deadline)
        {
            counter.fetch_add(1, SeqCst);
        }
    });
    // 20,000 elicitations in all at full size, and otherwise 1,600.
    let is_full_size = std::env::var_os("MCP_FULL_SIZE").is_some();
    run_concurrent_elicitations(if is_full_size { 1250 } else { 100 }).await;
}
