//! Input requests to the client: one function, every revision.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::server::Limits;
use mcp_sdk::types::{
    CreateMessageRequestParams, CreateMessageResult, ElicitAction, ElicitResult, ProtocolVersion,
    Root, SamplingMessage,
};
use mcp_sdk::{AskError, CallError, Client, Context, Server, State, mcp_tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::peers::{connect_all_clients, serve, version};

#[derive(Deserialize, JsonSchema)]
struct Name {
    #[schemars(length(max = 10))]
    name: String,
}

struct Asker;

#[mcp_tool]
impl Asker {
    #[mcp_tool]
    async fn greet(cx: &Context, message: String) -> Result<String, AskError> {
        Ok(format!(
            "Hello, {}",
            cx.elicit::<Name>("name", message).await?.name
        ))
    }

    #[mcp_tool]
    async fn optional(cx: &Context) -> String {
        cx.elicit::<Name>("name", "Ada")
            .await
            .ok()
            .map_or("nobody".to_owned(), |answer| answer.name)
    }

    #[mcp_tool(replay)]
    async fn in_a_loop(
        cx: &Context,
        runs: &State<AtomicU32>,
    ) -> Result<(u32, Vec<String>), AskError> {
        let first_run = cx.once("run", async { runs.fetch_add(1, SeqCst) }).await;
        let mut names = Vec::new();
        for message in ["a", "b", "c"] {
            names.push(cx.elicit::<Name>("name", message).await?.name);
        }
        Ok((runs.load(SeqCst) - first_run, names))
    }

    #[mcp_tool]
    async fn together(cx: &Context) -> Result<String, AskError> {
        let request = CreateMessageRequestParams::new(vec![SamplingMessage::user("hi")], 10u32);
        let (sampled, roots) = tokio::try_join!(cx.sample("model", request), cx.roots("roots"))?;
        Ok(format!("{} {}", sampled.text(), roots[0].uri))
    }

    #[mcp_tool]
    async fn pay(cx: &Context) -> Result<(), AskError> {
        cx.elicit_url("pay", "Pay here", "https://example.com/pay")
            .await
    }

    #[mcp_tool(replay)]
    async fn delete(
        cx: &Context,
        rows: &State<AtomicU32>,
        table: String,
    ) -> Result<String, AskError> {
        let rows = rows.fetch_max(3, SeqCst).max(3);
        cx.elicit::<Name>("sure", format!("Delete {rows} rows?"))
            .await?;
        Ok(format!("deleted {rows} from {table}"))
    }

    #[mcp_tool]
    fn grow(rows: &State<AtomicU32>) {
        rows.store(300, SeqCst);
    }

    #[mcp_tool]
    fn too_late(cx: &Context) -> impl Stream<Item = Result<String, AskError>> {
        let late = async { Ok(cx.elicit::<Name>("name", "Ada").await?.name) };
        stream::iter([Ok("first".to_owned())]).chain(stream::once(late))
    }

    #[mcp_prompt]
    async fn letter(cx: &Context) -> Result<String, AskError> {
        Self::greet(cx, "Prompt".to_owned()).await
    }

    #[mcp_resource(uri = "card://")]
    async fn card(cx: &Context) -> Result<String, AskError> {
        Self::greet(cx, "Resource".to_owned()).await
    }
}

fn server() -> Server {
    Server::new("asker", "1")
        .state(AtomicU32::new(0))
        .tools(Asker)
}

/// Answers a form with its own message as the name, unless that says to refuse.
fn build_responding_client() -> ClientBuilder {
    Client::builder()
        .on_elicit(|form| async move {
            match form.message.as_str() {
                "decline" => ElicitResult::new(ElicitAction::Decline),
                "cancel" => ElicitResult::new(ElicitAction::Cancel),
                name => serde_json::from_value(json!({"action": "accept", "content": {"name": name}})).unwrap(),
            }
        })
        .on_elicit_url(|_| async { ElicitResult::new(ElicitAction::Accept) })
        .on_sample(|_| async {
            let message = json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}});
            Ok(serde_json::from_value::<CreateMessageResult>(message).unwrap())
        })
        .on_roots(|| async { vec![Root::new("file:///work")] })
}

async fn eliciting_clients() -> impl Iterator<Item = AskerClient> {
    let clients = connect_all_clients(server, build_responding_client)
        .await
        .into_iter();
    clients
        .filter(|client| version(client) >= ProtocolVersion::V2025_06_18)
        .map(AskerClient::from)
}

#[tokio::test]
async fn one_eliciting_tool_passes_the_same_test_with_and_without_sessions() {
    for asker in eliciting_clients().await {
        assert_eq!(asker.greet("Ada".into()).await.unwrap(), "Hello, Ada");
        for (message, expected_text) in [
            ("decline", "declined"),
            ("cancel", "dismissed"),
            ("a name that is too long", "does not fit"),
        ] {
            let error = asker.greet(message.into()).await.unwrap_err();
            assert!(
                matches!(&error, CallError::Failed(failure) if failure.text().contains(expected_text)),
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn prompts_and_resources_can_ask_too() {
    for asker in eliciting_clients().await {
        assert_eq!(
            asker.letter().await.unwrap().messages[0].content.as_text(),
            Some("Hello, Prompt")
        );
        assert_eq!(asker.card().await.unwrap(), "Hello, Resource");
    }
}

#[tokio::test]
async fn ok_cannot_swallow_an_input_request_and_once_runs_once() {
    for asker in eliciting_clients().await {
        assert_eq!(asker.optional().await.unwrap(), "Ada");
        assert_eq!(
            asker.in_a_loop().await.unwrap(),
            (1, vec!["a".to_owned(), "b".to_owned(), "c".to_owned()])
        );
    }
}

#[tokio::test]
async fn sampling_and_roots_work_under_every_revision_and_urls_where_they_exist() {
    for client in connect_all_clients(server, build_responding_client).await {
        let has_urls = version(&client) >= ProtocolVersion::V2025_11_25;
        let asker = AskerClient::from(client);
        assert_eq!(asker.together().await.unwrap(), "sampled file:///work");
        assert_eq!(asker.pay().await.is_ok(), has_urls);
    }
}

#[tokio::test]
async fn a_client_that_cannot_answer_is_never_asked() {
    for client in connect_all_clients(server, Client::builder).await {
        let is_stateless = version(&client) == ProtocolVersion::V2026_07_28;
        let asker = AskerClient::from(client);
        assert_eq!(asker.optional().await.unwrap(), "nobody");
        match asker.greet("Ada".into()).await.unwrap_err() {
            CallError::Rpc(error) if is_stateless => {
                assert_eq!(
                    (error.code, error.data),
                    (
                        -32021,
                        Some(json!({"requiredCapabilities": {"elicitation": {"form": {}}}}))
                    )
                );
            }
            CallError::Failed(failure) if !is_stateless => {
                assert!(failure.text().contains("does not support form elicitation"))
            }
            other => panic!("{other}"),
        }
    }
}

#[tokio::test]
async fn asking_after_the_first_item_is_an_error() {
    for asker in eliciting_clients().await {
        let items: Vec<_> = asker.too_late().await.unwrap().collect().await;
        assert!(
            matches!(&items[..], [Ok(_), Err(error)] if error.to_string().contains("after the first streamed item")),
            "{items:?}"
        );
    }
}

#[tokio::test]
async fn a_replayed_tool_requests_input_again_if_the_request_changed() {
    let url = serve(server()).await;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let (other, seen) = (
        AskerClient::from(Client::connect(&url).await.unwrap()),
        Arc::clone(&asked),
    );
    let builder = Client::builder().on_elicit(move |form| {
        seen.lock().unwrap().push(form.message);
        let grow = other.grow();
        async move {
            grow.await.unwrap();
            serde_json::from_value(json!({"action": "accept", "content": {"name": "yes"}})).unwrap()
        }
    });
    let asker = AskerClient::from(builder.connect(url).await.unwrap());
    assert_eq!(
        asker.delete("t".into()).await.unwrap(),
        "deleted 300 from t"
    );
    assert_eq!(
        *asked.lock().unwrap(),
        ["Delete 3 rows?", "Delete 300 rows?"]
    );
}

/// One round of a 2026-07-28 call, with a raw `requestState`.
async fn send_round(url: &str, name: &str, arguments: &str, state: Option<&str>) -> Value {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}, "sampling": {}, "roots": {}}});
    let mut params = json!({"name": name, "arguments": "ARGUMENTS", "_meta": meta});
    if let Some(state) = state {
        params["requestState"] = state.into();
        params["inputResponses"] =
            json!({"sure": {"action": "accept", "content": {"name": "yes"}}});
    }
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        .to_string()
        .replace("\"ARGUMENTS\"", arguments);
    let request = reqwest::Client::new()
        .post(url)
        .header("content-type", "application/json")
        .header("mcp-protocol-version", "2026-07-28");
    request
        .header("mcp-method", "tools/call")
        .header("mcp-name", name)
        .body(body)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

#[tokio::test]
async fn joined_requests_are_sent_in_one_round() {
    let reply = send_round(&serve(server()).await, "together", "{}", None).await;
    assert_eq!(
        reply["result"]["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["model", "roots"]
    );
}

#[tokio::test]
async fn tampered_expired_or_another_requests_state_is_rejected() {
    const ARGUMENTS: &str = r#"{"table":"t","toolCallId":1}"#;
    let state_from = async |url: &str| {
        send_round(url, "delete", ARGUMENTS, None).await["result"]["requestState"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let assert_rejected = |reply: Value, reason: &str| {
        assert_eq!(reply["error"]["code"], -32602, "{reply}");
        assert!(
            reply["error"]["message"].as_str().unwrap().contains(reason),
            "{reply}"
        );
    };
    let url = serve(server()).await;
    let state = state_from(&url).await;
    let reformatted = send_round(
        &url,
        "delete",
        r#"{ "toolCallId": 1, "table": "\u0074" }"#,
        Some(&state),
    )
    .await;
    assert_eq!(
        reformatted["result"]["content"][0]["text"],
        "deleted 3 from t"
    );

    for index in (8..state.len() - 1).step_by(17) {
        let flipped = format!(
            "{}{}{}",
            &state[..index],
            if &state[index..=index] == "A" {
                "B"
            } else {
                "A"
            },
            &state[index + 1..]
        );
        assert_rejected(
            send_round(&url, "delete", ARGUMENTS, Some(&flipped)).await,
            "was altered",
        );
    }
    for invalid_state in ["", "AQ", &state[..state.len() / 2], "not base64!"] {
        assert_rejected(
            send_round(&url, "delete", ARGUMENTS, Some(invalid_state)).await,
            "was altered",
        );
    }
    assert_rejected(
        send_round(
            &url,
            "delete",
            r#"{"table":"u","toolCallId":1}"#,
            Some(&state),
        )
        .await,
        "another request",
    );
    assert_rejected(
        send_round(&url, "optional", ARGUMENTS, Some(&state)).await,
        "another request",
    );
    assert_rejected(
        send_round(&serve(server()).await, "delete", ARGUMENTS, Some(&state)).await,
        "Server::key_ring",
    );

    let expiring = serve(server().limits(Limits::default().answer_time(Duration::ZERO))).await;
    assert_rejected(
        send_round(
            &expiring,
            "delete",
            ARGUMENTS,
            Some(&state_from(&expiring).await),
        )
        .await,
        "has expired",
    );
}
