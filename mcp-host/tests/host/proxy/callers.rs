//! Callers are isolated from each other.

use futures_util::StreamExt;
use futures_util::future::join_all;
use mcp_host::Source;
use mcp_sdk::auth::StaticTokens;
use mcp_sdk::client::Change;
use mcp_sdk::message::Payload;
use mcp_sdk::types::{LoggingLevel, SubscriptionFilter};
use mcp_sdk::{Client, Principal, Server};
use serde_json::{Value, json};

use super::fixture::{self, HeadersTool};
use super::{
    SESSIONS, STATELESS, call_text, client_builder, create_http_source, create_proxy,
    create_stdio_source, expect_rpc_error, serve_http,
};
use test_support::with_timeout;

#[tokio::test]
async fn each_of_many_callers_gets_only_its_own_input_requests() {
    for upstream in [SESSIONS, STATELESS] {
        let url = serve_http(
            create_proxy(create_stdio_source(
                upstream,
                fixture::create_default_server,
            ))
            .into_server(),
        )
        .await;
        join_all((0..9).map(async |number| {
            let name = format!("caller {number}");
            let client = match number % 3 {
                0 => client_builder(SESSIONS),
                1 => client_builder(STATELESS),
                _ => client_builder(STATELESS).bearer_token(number.to_string()),
            };
            let client = fixture::add_input_handlers(client, &name)
                .connect(&url)
                .await
                .unwrap();
            let names = join_all((0..4).map(|_| call_text(&client, "meet"))).await;
            assert_eq!(names, [name.as_str(); 4], "{upstream}");
        }))
        .await;
    }
}

#[tokio::test]
async fn a_session_upstream_is_one_callers_and_an_anonymous_call_leaves_nothing() {
    let url = serve_http(
        create_proxy(create_stdio_source(
            SESSIONS,
            fixture::create_default_server,
        ))
        .into_server(),
    )
    .await;
    let token = |token| client_builder(STATELESS).bearer_token(token);
    for (client, expected) in [
        (client_builder(SESSIONS), ["1", "2"]),
        (client_builder(SESSIONS), ["1", "2"]),
        (token("ada"), ["1", "2"]),
        (token("bob"), ["1", "2"]),
        (token("ada"), ["3", "4"]),
        (client_builder(STATELESS), ["1", "1"]),
    ] {
        let client = client.connect(&url).await.unwrap();
        assert_eq!(
            [
                call_text(&client, "tally").await,
                call_text(&client, "tally").await
            ],
            expected
        );
    }
}

#[tokio::test]
async fn a_caller_is_notified_of_no_change_in_anothers_session() {
    let url = serve_http(
        create_proxy(create_stdio_source(
            SESSIONS,
            fixture::create_default_server,
        ))
        .into_server(),
    )
    .await;
    let listening = async |client: mcp_sdk::client::ClientBuilder, uri: &str| {
        let client = client.connect(&url).await.unwrap();
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let filter = filter.with_resource_subscriptions(vec![uri.to_owned()]);
        (client.connection().listen(filter).await.unwrap(), client)
    };
    for version in [SESSIONS, STATELESS] {
        let (mut heard, ada) =
            listening(client_builder(version).bearer_token("ada"), "note://1").await;
        let (mut other, bob) =
            listening(client_builder(version).bearer_token("bob"), "note://1").await;
        call_text(&ada, "change").await;
        while with_timeout(heard.next()).await.unwrap().unwrap() != Change::Tools {}
        assert_eq!(bob.tools().list().await.unwrap().len(), 10);
        assert!(futures_util::FutureExt::now_or_never(other.next()).is_none());
    }
}

#[tokio::test]
async fn a_log_on_a_shared_stream_goes_to_no_call_but_its_own() {
    let probe = fixture::create_probe();
    let server_probe = std::sync::Arc::clone(&probe);
    let url = serve_http(
        create_proxy(create_stdio_source(STATELESS, move || {
            fixture::create_server(&server_probe)
        }))
        .into_server(),
    )
    .await;
    let (log, mut logs) = tokio::sync::mpsc::unbounded_channel();
    let ada =
        client_builder(STATELESS).on_log(LoggingLevel::Info, move |value| _ = log.send(value.data));
    let ada = ada.connect(&url).await.unwrap();
    let bob = client_builder(STATELESS)
        .on_log(LoggingLevel::Info, |_| {})
        .connect(&url)
        .await
        .unwrap();
    let overheard = async {
        let _ = probe.started.acquire().await;
        bob.tools()
            .call("report", json!({"words": "secret"}))
            .await
            .unwrap();
        call_text(&ada, "tally").await
    };
    tokio::select! {
        result = ada.tools().call("wait", ()).into_future() => panic!("{result:?}"),
        _ = with_timeout(overheard) => assert!(logs.try_recv().is_err()),
    }
}

#[tokio::test]
async fn the_server_gets_the_proxys_token_and_none_of_a_callers_headers() {
    for version in [SESSIONS, STATELESS] {
        let source =
            Source::url(serve_http(fixture::create_default_server().tool(HeadersTool)).await);
        let url = serve_http(
            create_proxy(source.client(|client| client.bearer_token("gateway"))).into_server(),
        )
        .await;
        let client = client_builder(version)
            .bearer_token("private")
            .header("Cookie", "private");
        let seen = call_text(&client.connect(url).await.unwrap(), "headers").await;
        assert!(
            seen.contains("Bearer gateway") && !seen.contains("private"),
            "{seen}"
        );
    }
}

#[tokio::test]
async fn a_protected_gateway_needs_a_token_and_knows_its_callers_by_principal() {
    let tokens = [("laptop", "ada"), ("phone", "ada"), ("desk", "bob")]
        .into_iter()
        .fold(StaticTokens::new(), |tokens, (token, name)| {
            tokens.token(token, Principal::new(name))
        });
    let gateway = Server::new("gateway", "1").mount(create_proxy(create_stdio_source(
        SESSIONS,
        fixture::create_default_server,
    )));
    let url = serve_http(gateway.auth(tokens)).await;
    let tally = async |client: mcp_sdk::client::ClientBuilder| {
        let client = client.connect(&url).await?;
        let result = with_timeout(client.tools().call("tally", ())).await;
        result.map(|value| value.text())
    };
    for version in [SESSIONS, STATELESS] {
        for client in [
            client_builder(version),
            client_builder(version).bearer_token("guess"),
        ] {
            let error = tally(client).await.unwrap_err().to_string();
            assert!(error.contains("401"), "{error}");
        }
    }
    for (token, calls) in [("laptop", "1"), ("desk", "1"), ("phone", "2")] {
        let client = client_builder(STATELESS).bearer_token(token);
        assert_eq!(tally(client).await.unwrap(), calls, "{token}");
    }
}

/// Two principals of one proxy.
async fn connect_two_principals(source: Source) -> [Client; 2] {
    let server = create_proxy(source).into_server().start().unwrap();
    let connect = async |name| {
        let (near, far) = tokio::io::duplex(1 << 16);
        let ((reader, writer), (input, output)) = (tokio::io::split(near), tokio::io::split(far));
        let server = server.clone().with_principal(Principal::new(name));
        tokio::spawn(async move { server.serve_io(input, output).await });
        fixture::add_input_handlers(client_builder(STATELESS), name)
            .connect_io(reader, writer)
            .await
            .unwrap()
    };
    [connect("ada").await, connect("bob").await]
}

pub(super) async fn send_round(
    client: &Client,
    params: &Value,
) -> Result<Value, mcp_sdk::CallError> {
    let request = mcp_sdk::message::Message::new("tools/call", Payload::encode(params).unwrap());
    match with_timeout(client.connection().raw(&request).send().next())
        .await
        .unwrap()?
    {
        mcp_sdk::client::RawEvent::Result(result) => Ok(result.decode().unwrap()),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_task_is_its_principals_alone() {
    let [ada, bob] = connect_two_principals(
        create_http_source(STATELESS, fixture::create_default_server()).await,
    )
    .await;
    let task = ada.tools().call("later", ()).start().await.unwrap();
    let id = task.id().unwrap();
    assert_eq!(expect_rpc_error(bob.tasks().get(id).await).code, -32602);
    assert_eq!(json!(ada.tasks().get(id).await.unwrap())["taskId"], id);
    assert_eq!(with_timeout(task).await.unwrap().text(), "9");
}

#[tokio::test]
async fn only_the_caller_that_was_asked_can_answer() {
    for upstream in [SESSIONS, STATELESS] {
        let [ada, bob] = connect_two_principals(
            create_http_source(upstream, fixture::create_default_server()).await,
        )
        .await;
        let asked = send_round(&ada, &json!({"name": "meet"})).await.unwrap();
        let key = asked["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap();
        let mut retry = json!({"name": "meet", "requestState": asked["requestState"]});
        let asked_again = send_round(&ada, &retry).await.unwrap();
        assert_eq!(asked_again["inputRequests"], asked["inputRequests"]);

        retry["requestState"] = asked_again["requestState"].clone();
        retry["inputResponses"] = json!({key: {"action": "accept", "content": {"name": "Ada"}}});
        assert!(
            expect_rpc_error(send_round(&bob, &retry).await)
                .message
                .contains("another request or caller")
        );
        assert_eq!(
            send_round(&ada, &retry).await.unwrap()["content"][0]["text"],
            "Ada"
        );
    }
}

#[tokio::test]
async fn another_revisions_methods_do_not_reach_the_server() {
    let client = client_builder(STATELESS)
        .in_process(
            create_proxy(create_stdio_source(
                SESSIONS,
                fixture::create_default_server,
            ))
            .into_server(),
        )
        .await
        .unwrap();
    let subscribe = client
        .connection()
        .request::<Value>("resources/subscribe", json!({"uri": "note://1"}));
    assert_eq!(expect_rpc_error(subscribe.await).code, -32601);
}

#[tokio::test]
async fn at_the_limit_an_idle_connection_is_evicted_and_a_busy_one_is_not() {
    let probe = fixture::create_probe();
    let server_probe = std::sync::Arc::clone(&probe);
    let limited = create_proxy(create_stdio_source(SESSIONS, move || {
        fixture::create_server(&server_probe)
    }))
    .max_connections(1);
    let url = serve_http(limited.into_server()).await;
    let ada = client_builder(SESSIONS).connect(&url).await.unwrap();
    let bob = client_builder(SESSIONS).connect(&url).await.unwrap();
    let rejected = async {
        let _ = probe.started.acquire().await;
        expect_rpc_error(bob.tools().call("tally", ()).await).message
    };
    tokio::select! {
        result = ada.tools().call("wait", ()).into_future() => panic!("{result:?}"),
        message = with_timeout(rejected) => assert!(message.contains("`Proxy::max_connections`"), "{message}"),
    }
}

#[tokio::test]
async fn a_session_upstream_has_the_capabilities_of_the_request_and_not_of_an_earlier_one() {
    let server = create_proxy(create_stdio_source(
        SESSIONS,
        fixture::create_default_server,
    ))
    .into_server();
    let client = client_builder(STATELESS).in_process(server).await.unwrap();
    let capabilities = json!({"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}});
    let asked = send_round(&client, &json!({"name": "meet", "_meta": capabilities})).await;
    assert_eq!(asked.unwrap()["resultType"], "input_required");
    let unable = send_round(&client, &json!({"name": "meet"})).await;
    assert_eq!(unable.unwrap()["isError"], true);
}

#[tokio::test]
async fn callers_on_http_share_one_connection_to_a_stateless_server() {
    let url = serve_http(
        create_proxy(create_stdio_source(
            STATELESS,
            fixture::create_default_server,
        ))
        .into_server(),
    )
    .await;
    for (token, expected) in [("ada", "1"), ("bob", "2")] {
        let client = client_builder(STATELESS)
            .bearer_token(token)
            .connect(&url)
            .await;
        assert_eq!(call_text(&client.unwrap(), "tally").await, expected);
    }
}
