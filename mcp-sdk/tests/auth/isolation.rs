//! Sessions, streams, tasks and request state are private to the principal that created them.

use futures::{Stream, StreamExt, stream};
use mcp_sdk::auth::StaticTokens;
use mcp_sdk::{AskError, Context, Principal, Server, State, mcp_tool};
use reqwest::{RequestBuilder, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::fixtures::{build_http_client, build_stateless_request};
use crate::support::peers::serve;

const OWNER: &str = "owner";
/// The same user after a refresh.
const OWNER_LATER: &str = "owner-later";
/// Another subject, and the same subject at another issuer.
const OTHERS: [&str; 2] = ["other", "namesake"];

#[derive(Deserialize, JsonSchema)]
struct Consent {
    agreed: bool,
}

struct Vault;

#[mcp_tool]
impl Vault {
    /// Starts an event stream at once, and yields its item after `release`.
    #[mcp_tool]
    fn held(latch: &State<Semaphore>) -> impl Stream<Item = String> {
        stream::once(latch.acquire()).map(|_| "treasure".to_owned())
    }

    #[mcp_tool(task)]
    async fn job(latch: &State<Semaphore>) -> String {
        drop(latch.acquire().await);
        "treasure".to_owned()
    }

    #[mcp_tool]
    fn release(latch: &State<Semaphore>) {
        latch.add_permits(1);
    }

    #[mcp_tool]
    async fn confirm(cx: &Context) -> Result<bool, AskError> {
        Ok(cx.elicit::<Consent>("sure", "Sure?").await?.agreed)
    }

    #[mcp_tool(task)]
    async fn confirm_later(cx: &Context) -> Result<bool, AskError> {
        Self::confirm(cx).await
    }
}

async fn start() -> String {
    let user = |subject, issuer| Principal::new(subject).with_issuer(issuer);
    let tokens = StaticTokens::new()
        .token(OWNER, user("1", "a"))
        .token(OWNER_LATER, user("1", "a").with_scopes(["more"]))
        .token(OTHERS[0], user("2", "a"))
        .token(OTHERS[1], user("1", "b"));
    serve(
        Server::new("vault", "1")
            .tools(Vault)
            .state(Semaphore::new(0))
            .auth(tokens),
    )
    .await
}

async fn send(request: RequestBuilder, token: &str) -> Response {
    request.bearer_auth(token).send().await.unwrap()
}

async fn ask(url: &str, token: &str, method: &str, params: Value) -> Value {
    send(build_stateless_request(url, method, params), token)
        .await
        .json()
        .await
        .unwrap()
}

/// Reads a stream as far as the line with `marker`, and returns the rest of that line.
async fn read_to(response: &mut Response, marker: &str) -> String {
    let mut text = String::new();
    loop {
        if let Some((line, _)) = text
            .split_once(marker)
            .and_then(|(_, rest)| rest.split_once('\n'))
        {
            return line.to_owned();
        }
        let chunk = response.chunk().await.unwrap();
        text +=
            str::from_utf8(&chunk.unwrap_or_else(|| panic!("no {marker:?} in {text:?}"))).unwrap();
    }
}

fn initialize(version: &str) -> Value {
    let params = json!({"protocolVersion": version, "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

fn call(tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": tool}})
}

fn cancel() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}})
}

fn answer(agreed: bool) -> Value {
    json!({"action": "accept", "content": {"agreed": agreed}})
}

struct Session<'a>(&'a str, String);

impl<'a> Session<'a> {
    async fn open(url: &'a str, token: &str) -> Self {
        let response = send(
            build_http_client()
                .post(url)
                .json(&initialize("2025-11-25")),
            token,
        )
        .await;
        Self(
            url,
            response.headers()["mcp-session-id"]
                .to_str()
                .unwrap()
                .to_owned(),
        )
    }

    fn request(&self, method: &str) -> RequestBuilder {
        build_http_client()
            .request(method.parse().unwrap(), self.0)
            .header("mcp-session-id", &self.1)
    }

    fn post(&self, message: &Value) -> RequestBuilder {
        self.request("POST").json(message)
    }
}

#[tokio::test]
async fn a_session_and_its_stream_are_private_to_their_owner() {
    let url = start().await;
    let session = Session::open(&url, OWNER).await;
    let mut stream = send(session.post(&call("held")), OWNER).await;
    let event = read_to(&mut stream, "id: ").await;
    drop(stream);
    let resume = |session: &Session| session.request("GET").header("last-event-id", &event);

    for other in OTHERS {
        for request in [
            session.post(&call("release")),
            session.post(&cancel()),
            session.request("GET"),
            resume(&session),
            session.request("DELETE"),
        ] {
            assert_eq!(send(request, other).await.status(), 404);
        }
        // The ids are also meaningless in the other user's own session.
        let own = Session::open(&url, other).await;
        assert_eq!(send(resume(&own), other).await.status(), 410);
        assert_eq!(send(own.post(&cancel()), other).await.status(), 202);
    }
    ask(&url, OWNER, "tools/call", json!({"name": "release"})).await;
    read_to(&mut send(resume(&session), OWNER_LATER).await, "treasure").await;
}

#[tokio::test]
async fn an_input_request_in_a_session_is_handled_by_its_owner_alone() {
    let url = start().await;
    let session = Session::open(&url, OWNER).await;
    let mut stream = send(session.post(&call("confirm")), OWNER).await;
    let question: Value =
        serde_json::from_str(&format!("{{{}", read_to(&mut stream, "data: {").await)).unwrap();
    let reply = |agreed| json!({"jsonrpc": "2.0", "id": question["id"], "result": answer(agreed)});
    for other in OTHERS {
        assert_eq!(send(session.post(&reply(true)), other).await.status(), 404);
        send(Session::open(&url, other).await.post(&reply(true)), other).await;
    }
    send(session.post(&reply(false)), OWNER).await;
    assert!(
        read_to(&mut stream, r#""text":"#)
            .await
            .starts_with(r#""false""#)
    );
}

#[tokio::test]
async fn an_http_sse_session_is_private_to_its_owner() {
    let url = start().await;
    let mut stream = send(build_http_client().get(url.replace("/mcp", "/sse")), OWNER).await;
    let messages = url.replace("/mcp", &read_to(&mut stream, "data: ").await);
    let post = |message: Value| build_http_client().post(&messages).json(&message);
    assert_eq!(
        send(post(initialize("2024-11-05")), OWNER).await.status(),
        202
    );
    read_to(&mut stream, "serverInfo").await;
    assert_eq!(send(post(call("held")), OWNER).await.status(), 202);

    let by_header = Session(&url, messages.split_once('=').unwrap().1.to_owned());
    for other in OTHERS {
        for request in [
            post(call("release")),
            post(cancel()),
            post(json!([cancel()])),
            by_header.post(&cancel()),
            by_header.request("GET"),
            by_header.request("DELETE"),
        ] {
            assert_eq!(send(request, other).await.status(), 404);
        }
    }
    assert_eq!(post(cancel()).send().await.unwrap().status(), 401);
    ask(&url, OWNER, "tools/call", json!({"name": "release"})).await;
    read_to(&mut stream, "treasure").await;
}

async fn task_in(url: &str, id: &Value, status: &str) -> Value {
    loop {
        let task = ask(url, OWNER_LATER, "tasks/get", json!({"taskId": id})).await["result"].take();
        if task["status"] == status {
            return task;
        }
        assert!(
            task["status"] == "working" || task["status"] == "input_required",
            "{task}"
        );
    }
}

#[tokio::test]
async fn a_task_is_private_to_its_owner() {
    let url = start().await;
    let id =
        ask(&url, OWNER, "tools/call", json!({"name": "job"})).await["result"]["taskId"].take();
    let unknown = "0".repeat(32);
    let rejection = async |other, method, id: &str| {
        let error = ask(
            &url,
            other,
            method,
            json!({"taskId": id, "inputResponses": {}}),
        )
        .await["error"]
            .take();
        error["message"].as_str().unwrap().replace(id, "ID")
    };
    for other in OTHERS {
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            assert_eq!(
                rejection(other, method, id.as_str().unwrap()).await,
                rejection(other, method, &unknown).await
            );
        }
    }
    ask(&url, OWNER, "tools/call", json!({"name": "release"})).await;
    assert!(
        task_in(&url, &id, "completed")
            .await
            .to_string()
            .contains("treasure")
    );
    assert!(
        rejection(OTHERS[0], "tasks/get", id.as_str().unwrap())
            .await
            .contains("no task")
    );
}

#[tokio::test]
async fn a_tasks_input_request_is_handled_by_its_owner_alone() {
    let url = start().await;
    let id =
        ask(&url, OWNER, "tools/call", json!({"name": "confirm_later"})).await["result"]["taskId"]
            .take();
    let waiting = task_in(&url, &id, "input_required").await;
    let key = waiting["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let update = |token, agreed| {
        ask(
            &url,
            token,
            "tasks/update",
            json!({"taskId": id, "inputResponses": {key: answer(agreed)}}),
        )
    };
    for other in OTHERS {
        assert!(update(other, true).await["error"].is_object());
    }
    update(OWNER, false).await;
    assert_eq!(
        task_in(&url, &id, "completed").await["result"]["structuredContent"],
        false
    );
}

#[tokio::test]
async fn request_state_opens_for_its_owner_alone() {
    let url = start().await;
    let asked = ask(&url, OWNER, "tools/call", json!({"name": "confirm"})).await["result"].take();
    let retry = json!({"name": "confirm", "requestState": asked["requestState"].as_str().unwrap(), "inputResponses": {"sure": answer(true)}});
    for other in OTHERS {
        assert_eq!(
            ask(&url, other, "tools/call", retry.clone()).await["error"]["code"],
            -32602
        );
    }
    assert_eq!(
        ask(&url, OWNER_LATER, "tools/call", retry).await["result"]["structuredContent"],
        true
    );
}
