//! A session that is lost after a tool call has set state in it.

use futures::future::join_all;
use mcp_sdk::client::{CallError, Client, Middleware};
use mcp_sdk::mcp_tool;
use serde_json::{Value, json};

use crate::mock::{Mock, ProtocolMode, sse};

#[mcp_tool(read_only)]
fn count_rows() -> String {
    unreachable!("only the client method is used")
}

#[mcp_tool(idempotent)]
fn drop_table() -> String {
    unreachable!("only the client method is used")
}

/// A server whose first session ends after it has answered `select_database`.
async fn start_server() -> Mock {
    Mock::start(ProtocolMode::Sessions, |request| {
        let is_first_session = request.header("mcp-session-id") == Some("s0");
        match (request.method.as_str(), request.params()["name"].as_str()) {
            ("tools/list", _) => request.ok(json!({"tools": [
                {"name": "count_rows", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}},
            ]})),
            (_, Some("select_database")) => None,
            (_, Some("migrate")) => sse("id: 1\n\n".into()),
            ("tools/call" | "ping" | "GET", _) if is_first_session => request.error(404, -32001, Value::Null),
            _ => None,
        }
    })
    .await
}

async fn select_database(client: Client) -> Client {
    client.tools().call("select_database", ()).await.unwrap();
    client
}

fn count_calls_in_new_session(mock: &Mock) -> usize {
    let calls = mock.all("tools/call").into_iter();
    calls
        .filter(|call| call.header("mcp-session-id") == Some("s1"))
        .count()
}

#[track_caller]
fn assert_not_run<T: std::fmt::Debug>(result: Result<T, CallError>) {
    let error = result.unwrap_err();
    assert!(
        matches!(&error, CallError::SessionLost(lost) if !lost.may_have_run()),
        "{error:?}"
    );
    assert!(!error.is_transient());
}

#[tokio::test]
async fn every_call_that_meets_the_loss_fails_and_later_calls_work() {
    struct Passthrough;
    impl Middleware for Passthrough {}
    for builder in [Client::builder(), Client::builder().middleware(Passthrough)] {
        let mock = start_server().await;
        let client = select_database(builder.connect(&mock.url).await.unwrap()).await;
        let calls = (0..10).map(|_| client.drop_table().into_future());
        join_all(calls).await.into_iter().for_each(assert_not_run);
        assert_eq!(mock.all("initialize").len(), 2);
        assert_eq!(count_calls_in_new_session(&mock), 0);
        assert_eq!(client.drop_table().await.unwrap(), "done");
    }
}

#[tokio::test]
async fn the_next_call_fails_if_another_request_met_the_loss() {
    let mock = start_server().await;
    let client = select_database(mock.client().await).await;
    client.connection().ping().await.unwrap();
    assert_not_run(client.tools().call("drop_table", ()).await);
    assert_eq!(count_calls_in_new_session(&mock), 0);
    client.tools().call("drop_table", ()).await.unwrap();
}

#[tokio::test]
async fn read_only_calls_succeed_and_leave_the_error_for_the_next_other_call() {
    let mock = start_server().await;
    let client = select_database(mock.client().await).await;
    client.tools().list().await.unwrap();
    client.tools().call("count_rows", ()).await.unwrap();
    client.tools().call("count_rows", ()).await.unwrap();
    client
        .tools()
        .call("unlisted", ())
        .read_only()
        .await
        .unwrap();
    client.tools().list().await.unwrap();
    assert_not_run(client.drop_table().await);

    let mock = start_server().await;
    let client = select_database(mock.client().await).await;
    assert_eq!(client.count_rows().await.unwrap(), "done");
}

#[tokio::test]
async fn a_call_succeeds_if_no_tool_call_completed_in_the_lost_session() {
    let mock = start_server().await;
    assert_eq!(mock.client().await.drop_table().await.unwrap(), "done");
}

#[tokio::test]
async fn a_lost_session_during_a_call_is_reported_by_that_call_or_the_next() {
    let mock = start_server().await;
    let client = select_database(mock.client().await).await;
    // A 404 for the first GET may only mean that the server has no such route.
    let interrupted = client.tools().call("migrate", ()).await;
    assert!(
        matches!(interrupted, Err(CallError::Transport(_))),
        "{interrupted:?}"
    );
    assert_not_run(client.drop_table().await);
}

#[cfg(unix)]
#[tokio::test]
async fn a_child_that_exits_loses_its_state_too() {
    const SCRIPT: &str = r#"
        while read -r line; do
            id=${line#*'"id":'}; id=${id%%,*}
            case $line in
                *crash*) exit 3 ;;
                *server/discover*) result='{"supportedVersions":["2026-07-28"],"capabilities":{}}' ;;
                *) result='{"content":[]}' ;;
            esac
            echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
            case $line in *quit*) exit 0 ;; esac
        done"#;
    let mut command = std::process::Command::new("/bin/sh");
    command.args(["-c", SCRIPT]);
    let client = select_database(Client::spawn(command).await.unwrap()).await;
    let error = client.tools().call("crash", ()).await.unwrap_err();
    assert!(
        matches!(&error, CallError::SessionLost(lost) if lost.may_have_run()),
        "{error:?}"
    );
    assert!(error.to_string().contains("exit status: 3"), "{error}");

    client.tools().call("quit", ()).await.unwrap();
    test_support::with_timeout(client.connection().lost()).await;
    assert_not_run(client.drop_table().await);
    client.drop_table().await.unwrap();
}
