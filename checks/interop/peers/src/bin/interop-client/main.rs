//! Runs our client against a third-party server, and panics at the first wrong result.
//!
//! `interop-client SERVER ASKED EXPECTED (URL | COMMAND..)`, where `REQUESTED` is the revision to pin
//! or `auto`, and `EXPECTED` is the revision that the connection must end up with.

mod everything;
mod python;

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use mcp_sdk::Client;
use mcp_sdk::client::Change;
use mcp_sdk::types::SubscriptionFilter;
use serde_json::Value;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [server, requested, expected, target, rest @ ..] = &arguments[..] else {
        bail!("usage: interop-client SERVER ASKED EXPECTED (URL | COMMAND..)");
    };
    let mut builder = interop::build_responding_client().timeout(Duration::from_secs(90));
    if requested != "auto" {
        builder = builder.protocol_version(requested.parse()?);
    }
    let client = if target.starts_with("http://") {
        builder.connect(target).await?
    } else {
        let mut command = Command::new(target);
        command.args(rest);
        builder.spawn(command).await?
    };
    assert_eq!(client.connection().protocol_version().as_str(), expected);
    client.connection().ping().await?;
    let outcome = match server.as_str() {
        "everything" => everything::check(&client).await,
        "python" => python::check(&client).await,
        _ => bail!("the server is `everything` or `python`, not {server:?}"),
    };
    client.connection().close().await;
    outcome
}

/// The text of a call that must succeed.
async fn text(client: &Client, tool: &str, arguments: Value) -> Result<String> {
    let result = client.tools().call(tool, arguments).await;
    let result = result.with_context(|| format!("cannot call {tool}"))?;
    assert_ne!(result.is_error, Some(true), "{tool}: {}", result.text());
    Ok(result.text())
}

/// Calls `tool`, and expects the steps of progress that it reports.
async fn expect_progress(
    client: &Client,
    tool: &str,
    arguments: Value,
    steps: &[f64],
) -> Result<()> {
    let (sender, reports) = std::sync::mpsc::channel();
    let call = client.tools().call(tool, arguments);
    call.on_progress(move |report| sender.send(report.progress).unwrap_or_default())
        .await?;
    assert_eq!(Vec::from_iter(reports.try_iter()), steps);
    Ok(())
}

/// Subscribes to `uri`, calls `tool`, and expects to hear that the resource changed.
async fn expect_update(client: &Client, uri: &str, tool: &str) -> Result<()> {
    let filter = SubscriptionFilter::new().with_resource_subscriptions([uri.to_owned()]);
    let mut changes = client.connection().listen(filter).await?;
    text(client, tool, serde_json::json!({})).await?;
    let change = tokio::time::timeout(Duration::from_secs(30), changes.try_next()).await;
    let change = change.context("no update came")??;
    assert_eq!(change, Some(Change::Resource(uri.to_owned())));
    Ok(())
}
