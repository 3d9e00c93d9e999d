//! Uses every feature once, so that both sides send every message that they can.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::{ProtocolVersion, SubscriptionFilter};
use mcp_sdk::{CallError, Client};
use serde_json::{Value, json};

pub(crate) fn client(version: ProtocolVersion) -> ClientBuilder {
    interop::build_responding_client()
        .protocol_version(version)
        .stream_window(2)
        .timeout(Duration::from_secs(60))
}

pub(crate) async fn run_conversation(client: &Client) -> Result<()> {
    client.connection().ping().await?;
    tools(client).await.context("tools")?;
    catalog(client).await.context("prompts and resources")?;
    if client.connection().protocol_version() == ProtocolVersion::V2026_07_28 {
        tasks(client).await.context("tasks")?;
    }
    changes(client).await.context("changes")?;
    client.connection().close().await;
    Ok(())
}

/// A rejection is as good as a result here: both are messages to check.
fn ignore_rejection<T>(outcome: Result<T, CallError>) -> Result<()> {
    match outcome {
        Ok(_) | Err(CallError::Rpc(_) | CallError::Failed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

async fn tools(client: &Client) -> Result<()> {
    let tools = client.tools();
    tools.list().await?;
    ignore_rejection(tools.page(Some("no such cursor")).await)?;
    let tree = json!({"label": "a", "children": [{"label": "b"}]});
    for (name, arguments) in [
        ("add", json!({"a": 1, "b": 2})),
        ("add", json!({"a": "one"})),
        ("announce", json!({"text": "Hello"})),
        ("children", json!({"tree": tree})),
        ("countdown", json!({"from": 2})),
        ("identity", json!({"value": null})),
        ("route", json!({"region": "north"})),
        ("split", json!({"text": "a||b"})),
        ("withdraw", json!({"amount": 1})),
        ("withdraw", json!({"amount": 101})),
    ] {
        ignore_rejection(tools.call(name, arguments).on_progress(|_| {}).await).context(name)?;
    }
    for name in [
        "blocks",
        "book",
        "crash",
        "pay",
        "ponder",
        "roots",
        "survey",
        "no_such_tool",
    ] {
        ignore_rejection(tools.call(name, ()).await).context(name)?;
    }

    let items = tools.stream("countdown", json!({"from": 5})).await?;
    ensure!(
        items.try_collect::<Vec<Value>>().await?.len() == 6,
        "items were lost"
    );
    tools
        .stream("split", json!({"text": "a||b"}))
        .await?
        .count()
        .await;
    // Dropping a stream cancels its call.
    drop(tools.stream("countdown", json!({"from": 1000})).await?);
    Ok(())
}

async fn catalog(client: &Client) -> Result<()> {
    let (prompts, resources) = (client.prompts(), client.resources());
    prompts.list().await?;
    prompts
        .get("review", json!({"points": 3, "harsh": true}))
        .await?;
    prompts.get("gallery", ()).await?;
    prompts
        .complete("review", "harsh", "t", &[("points", "3")])
        .await?;
    ignore_rejection(prompts.get("review", ()).await)?;

    resources.list().await?;
    resources.templates().await?;
    resources.read("notes://1").await?;
    resources.read("files://bytes").await?;
    resources.complete("notes://{id}", "id", "", &[]).await?;
    ignore_rejection(resources.read("notes://99").await)
}

async fn tasks(client: &Client) -> Result<()> {
    let task = client.tools().call("linger", ()).start().await?;
    let id = task.id().context("the call did not become a task")?;
    client.tasks().get(id).await?;
    let filter = SubscriptionFilter::new().with_task_ids([id.to_owned()]);
    let _watching = client.connection().listen(filter).await?;
    task.cancel().await?;
    ensure!(
        matches!(task.await, Err(CallError::Cancelled)),
        "the task was not cancelled"
    );
    ignore_rejection(client.tasks().get("no such task").await)
}

async fn changes(client: &Client) -> Result<()> {
    let filter = SubscriptionFilter::new()
        .with_tools_list_changed(true)
        .with_prompts_list_changed(true)
        .with_resources_list_changed(true)
        .with_resource_subscriptions(["files://bytes".to_owned()]);
    let changes = client.connection().listen(filter).await?;
    client.tools().call("change", ()).await?;
    let all = changes.take(4).try_collect::<Vec<_>>();
    tokio::time::timeout(Duration::from_secs(30), all).await??;
    client.connection().roots_changed().await?;
    // Unsubscribing happens in the background, and closing would overtake it.
    tokio::time::sleep(Duration::from_millis(500)).await;
    Ok(client.connection().ping().await?)
}

/// Requests that our client never makes, each answered by an error. `meta` is a valid `_meta`.
pub(crate) fn build_invalid_requests(version: ProtocolVersion, meta: &Value) -> Vec<String> {
    let request = |id: &str, method: &str, params: Value| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    let mut build_invalid_requests = vec![
        request("unknown", "no/such", json!({"_meta": meta})),
        request("nameless", "tools/call", json!({"_meta": meta})),
        json!({"jsonrpc": "1.0", "id": "ancient", "method": "tools/list"}),
    ];
    if version == ProtocolVersion::V2026_07_28 {
        let mut future = meta.clone();
        future["io.modelcontextprotocol/protocolVersion"] = "2099-01-01".into();
        build_invalid_requests.extend([
            request("future", "tools/list", json!({"_meta": future})),
            request(
                "unable",
                "tools/call",
                json!({"name": "book", "_meta": meta}),
            ),
            request("bare", "tools/list", json!({})),
        ]);
    }
    if version == ProtocolVersion::V2025_03_26 {
        let (fine, unknown) = (
            request("one", "ping", json!({})),
            request("two", "no/such", json!({})),
        );
        build_invalid_requests.push(json!([fine, unknown]));
    }
    let mut build_invalid_requests: Vec<_> = build_invalid_requests
        .iter()
        .map(Value::to_string)
        .collect();
    // Older schemas demand an id even of the response to a message whose id cannot be read.
    if version >= ProtocolVersion::V2025_11_25 {
        build_invalid_requests.extend(["{not json".to_owned(), "42".to_owned()]);
    }
    build_invalid_requests
}
