//! The client that the official conformance suite drives.
//!
//! The suite gives the server's URL as the last argument, the scenario's name in
//! `MCP_CONFORMANCE_SCENARIO` and its data in `MCP_CONFORMANCE_CONTEXT`. The client is not told
//! the revision: it finds that as it would for any server.

mod auth;

use anyhow::{Context, Result, bail, ensure};
use mcp_sdk::client::{Client, ClientBuilder};
use mcp_sdk::types::{
    ElicitAction, ElicitRequestFormParams, ElicitResult, Implementation, JsonObject, RpcError,
};
use mcp_skills::SkillsClient;
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = (std::env::args().skip(1).last()).context("usage: conformance-client URL")?;
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO")
        .context("set MCP_CONFORMANCE_SCENARIO to the name of a scenario")?;
    let context = match std::env::var("MCP_CONFORMANCE_CONTEXT") {
        Ok(text) => serde_json::from_str(&text).context("MCP_CONFORMANCE_CONTEXT is not JSON")?,
        Err(_) => Value::Null,
    };
    let mut builder = builder(&scenario);
    if let Some(name) = scenario.strip_prefix("auth/") {
        builder = builder.auth(auth::settings(name, &context)?);
    }
    let client = builder.connect(url).await?;
    let outcome = run(&client, &scenario, &context).await;
    client.connection().close().await;
    outcome
}

fn builder(scenario: &str) -> ClientBuilder {
    let info = Implementation::new("conformance-client", env!("CARGO_PKG_VERSION"));
    let builder = Client::builder().info(info);
    match scenario {
        // An empty response leaves every field to its default.
        "elicitation-sep1034-client-defaults" => {
            builder.on_elicit(|_| async { ElicitResult::new(ElicitAction::Accept) })
        }
        "request-metadata" | "sep-2322-client-request-state" => builder
            .on_elicit(confirm)
            .on_sample(|_| async { Err(RpcError::internal("this client has no model")) })
            .on_roots(|| async { Vec::new() }),
        _ => builder,
    }
}

async fn confirm(_: ElicitRequestFormParams) -> ElicitResult {
    let content = JsonObject::from_iter([("confirmed".to_owned(), true.into())]);
    ElicitResult::new(ElicitAction::Accept).with_content(content)
}

async fn run(client: &Client, scenario: &str, context: &Value) -> Result<()> {
    if let Some(name) = scenario.strip_prefix("sep-2640-client-") {
        return use_skills(client, name != "no-prefetch").await;
    }
    let tools = client.tools().list().await?;
    match scenario {
        "initialize" | "request-metadata" | "json-schema-ref-no-deref" => {}
        "tools_call" => call(client, "add_numbers", json!({"a": 2, "b": 3})).await?,
        "elicitation-sep1034-client-defaults" | "sep-2322-client-request-state" | "sse-retry" => {
            for tool in &tools {
                call(client, &tool.name, json!({})).await?;
            }
        }
        "http-invalid-tool-headers" => {
            for tool in &tools {
                call(client, &tool.name, json!({"region": "us-west1"})).await?;
            }
        }
        "http-custom-headers" => {
            let calls = context["toolCalls"].as_array();
            for wanted in calls.context("the context has no toolCalls")? {
                let name = wanted["name"].as_str().context("a call has no name")?;
                call(client, name, wanted["arguments"].clone()).await?;
            }
        }
        "http-standard-headers" => {
            for tool in &tools {
                call(client, &tool.name, json!({})).await?;
            }
            for resource in client.resources().list().await? {
                client.resources().read(resource.uri).await?;
            }
            for prompt in client.prompts().list().await? {
                client.prompts().get(prompt.name, ()).await?;
            }
        }
        "json-schema-2020-12-preservation" => {
            let rich = (tools
                .iter()
                .find(|tool| tool.name == "json_schema_2020_12_tool"))
            .context("the server does not list json_schema_2020_12_tool")?;
            call(
                client,
                "json_schema_echo",
                json!({"schema": rich.input_schema}),
            )
            .await?;
        }
        _ if scenario.starts_with("auth/") => call(client, "test-tool", json!({})).await?,
        _ => bail!("unknown scenario {scenario:?}"),
    }
    Ok(())
}

/// Lists the skills. With `acts`, it goes on to load each and read all its files, as far as the
/// library lets it.
async fn use_skills(client: &Client, acts: bool) -> Result<()> {
    let list = SkillsClient::new(client.clone()).list().await?;
    ensure!(!list.skills.is_empty(), "no skill: {:?}", list.skipped);
    for skill in list.skills.iter().filter(|_| acts) {
        let loaded = skill.load().await?;
        for file in loaded.files().unwrap_or_default() {
            loaded.read(file.uri()).await?;
        }
    }
    Ok(())
}

async fn call(client: &Client, name: &str, arguments: Value) -> Result<()> {
    let result = client.tools().call(name, arguments).await?;
    ensure!(result.is_error != Some(true), "{name}: {}", result.text());
    Ok(())
}
