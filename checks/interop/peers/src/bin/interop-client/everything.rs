//! What `@modelcontextprotocol/server-everything` offers.

use anyhow::{Context, Result};
use interop::{MODEL_REPLY, ROOT, USER_NAME};
use mcp_sdk::types::{ContentBlock, ResourceContents};
use mcp_sdk::{CallError, Client, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{expect_progress, expect_update, text};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Weather {
    temperature: f64,
    conditions: String,
}

#[mcp_tool(client_only)]
trait Everything {
    async fn echo(&self, message: String) -> String;

    #[mcp_tool(name = "get-structured-content")]
    async fn weather(&self, location: String) -> Weather;
}

pub(crate) async fn check(client: &Client) -> Result<()> {
    tools(client).await?;
    input_requests(client).await?;
    prompts(client).await?;
    resources(client).await
}

async fn tools(client: &Client) -> Result<()> {
    let tools = client.tools().list().await?;
    assert!(tools.iter().any(|tool| tool.name == "get-sum"));
    let sum = text(client, "get-sum", json!({"a": 2, "b": 0.5})).await?;
    assert_eq!(sum, "The sum of 2 and 0.5 is 2.5.");

    let typed = EverythingClient::from(client.clone());
    let odd = "a\u{2028}b\u{85}c\r\n\ndata: 世界 🦀";
    assert_eq!(typed.echo(odd.into()).await?, format!("Echo: {odd}"));
    let weather = typed.weather("New York".into()).await?;
    assert_eq!(
        (weather.temperature, &*weather.conditions),
        (33.0, "Cloudy")
    );
    let refused = typed.weather("Atlantis".into()).await;
    assert!(matches!(refused, Err(CallError::Failed(_))), "{refused:?}");

    let content = client.tools().call("get-tiny-image", ()).await?.content;
    let image = content.iter().find_map(|block| match block {
        ContentBlock::Image(image) => image.to_bytes(),
        _ => None,
    });
    assert!(image.context("no image")?.starts_with(b"\x89PNG"));
    let links = client
        .tools()
        .call("get-resource-links", json!({"count": 2}))
        .await?;
    assert!(matches!(
        links.content[..],
        [
            _,
            ContentBlock::ResourceLink(_),
            ContentBlock::ResourceLink(_)
        ]
    ));

    let work = json!({"duration": 0.3, "steps": 3});
    expect_progress(
        client,
        "trigger-long-running-operation",
        work,
        &[1.0, 2.0, 3.0],
    )
    .await
}

async fn input_requests(client: &Client) -> Result<()> {
    for (tool, arguments, response) in [
        ("trigger-elicitation-request", json!({}), USER_NAME),
        (
            "trigger-sampling-request",
            json!({"prompt": "Why?"}),
            MODEL_REPLY,
        ),
        ("get-roots-list", json!({}), ROOT),
    ] {
        let reply = text(client, tool, arguments).await?;
        assert!(reply.contains(response), "{tool}: {reply}");
    }
    Ok(())
}

async fn prompts(client: &Client) -> Result<()> {
    let prompts = client.prompts();
    assert!(
        prompts
            .list()
            .await?
            .iter()
            .any(|prompt| prompt.name == "args-prompt")
    );
    let prompt = prompts.get("args-prompt", json!({"city": "Oslo"})).await?;
    assert_eq!(
        prompt.messages[0].content.as_text(),
        Some("What's weather in Oslo?")
    );
    let names = prompts.complete(
        "completable-prompt",
        "name",
        "E",
        &[("department", "Sales")],
    );
    assert_eq!(names.await?.completion.values, ["Eve"]);
    Ok(())
}

async fn resources(client: &Client) -> Result<()> {
    let resources = client.resources();
    let listed = resources.list().await?;
    let first = &listed.first().context("no resources")?.uri;
    let document = resources.read(first).await?;
    assert!(matches!(document.contents[..], [ResourceContents::Text(_)]));
    assert_eq!(resources.templates().await?.len(), 2);
    let blob = resources.read("demo://resource/dynamic/blob/1").await?;
    assert!(matches!(blob.contents[..], [ResourceContents::Blob(_)]));
    let missing = resources.read("demo://nowhere").await;
    assert!(matches!(missing, Err(CallError::Rpc(_))), "{missing:?}");
    expect_update(client, first, "toggle-subscriber-updates").await
}
