//! What a peer gets in place of what its revision lacks.

use mcp_sdk::types::ProtocolVersion::{V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25};
use mcp_sdk::types::{
    Annotations, AudioContent, ContentBlock, CreateMessageRequestParams, CreateMessageResult,
    ImageContent, PromptMessage, ResourceLink, Role, SamplingContent, SamplingMessage,
    SamplingMessageContentBlock,
};
use mcp_sdk::{AskError, Client, Context, Server, mcp_prompt, mcp_tool};
use serde_json::{Value, json};

use crate::support::peers::{connect_all_clients, version};

fn sound() -> AudioContent {
    AudioContent::from_bytes(b"la", "audio/wav")
}

#[mcp_tool]
fn media() -> Vec<ContentBlock> {
    let for_user = Annotations::new().with_audience([Role::User]);
    vec![
        sound().with_annotations(for_user.clone()).into(),
        ResourceLink::new("notes://1", "first")
            .with_annotations(for_user)
            .into(),
    ]
}

#[mcp_prompt]
fn gallery() -> Vec<PromptMessage> {
    media().into_iter().map(PromptMessage::user).collect()
}

#[tokio::test]
async fn content_that_a_revision_lacks_becomes_text_for_the_same_audience() {
    let server = || Server::new("s", "1").tool(MediaTool).prompt(GalleryPrompt);
    for client in connect_all_clients(server, Client::builder).await {
        let blocks = client.media().await.unwrap();
        let messages = client.gallery().await.unwrap().messages;
        assert!(messages.iter().map(|message| &message.content).eq(&blocks));

        let (version, blocks) = (version(&client), json!(blocks));
        let (sound, link) = (&blocks[0], &blocks[1]);
        assert_eq!(
            sound["type"],
            if version < V2025_03_26 {
                "text"
            } else {
                "audio"
            }
        );
        if version < V2025_06_18 {
            assert_eq!(link["text"], "first: notes://1");
        } else {
            assert_eq!(link["type"], "resource_link");
        }
        for block in [sound, link] {
            assert_eq!(
                block["annotations"],
                json!({"audience": ["user"]}),
                "{version}"
            );
        }
    }
}

/// Asks the model for the answer of this name, and returns its content as it came.
#[mcp_tool]
async fn sample(cx: &Context, answer: String) -> Result<Value, AskError> {
    let request = CreateMessageRequestParams::new([SamplingMessage::user(answer)], 10);
    Ok(json!(cx.sample("answer", request).await?.content))
}

fn answer(name: &str) -> SamplingContent {
    let (text, image) = (
        SamplingMessageContentBlock::text,
        ImageContent::new("", "image/png"),
    );
    match name {
        "sound" => sound().into(),
        "list of one" => SamplingContent::Many(vec![image.into()]),
        "texts" => SamplingContent::Many(vec![text("a"), text("b")]),
        _ => SamplingContent::Many(vec![text("a"), image.into()]),
    }
}

#[tokio::test]
async fn a_models_answer_is_one_block_where_a_revision_takes_no_more() {
    let builder = || {
        Client::builder().on_sample(|request| async move {
            let name = request.messages[0].content.blocks()[0].as_text().unwrap();
            Ok(CreateMessageResult::new(Role::Assistant, answer(name), "m"))
        })
    };
    for client in connect_all_clients(|| Server::new("s", "1").tool(SampleTool), builder).await {
        let version = version(&client);
        let got = async |name: &str| client.sample(name.to_owned()).await.unwrap();
        if version >= V2025_11_25 {
            for name in ["sound", "list of one", "texts", "mixed"] {
                assert_eq!(got(name).await, json!(answer(name)), "{version}");
            }
            continue;
        }
        let kind = if version == V2024_11_05 {
            "text"
        } else {
            "audio"
        };
        assert_eq!(got("sound").await["type"], kind, "{version}");
        assert_eq!(got("list of one").await["type"], "image", "{version}");
        assert_eq!(got("texts").await, json!({"type": "text", "text": "a\nb"}));
        let mixed = got("mixed").await;
        let mixed = mixed["text"].as_str().unwrap();
        assert!(
            mixed.starts_with("a\n[A block (image) is left out"),
            "{mixed}"
        );
    }
}

#[mcp_tool]
async fn describe(cx: &Context) -> Result<String, AskError> {
    let parts = SamplingContent::Many(vec!["What is this?".into(), sound().into()]);
    let request = CreateMessageRequestParams::new([SamplingMessage::user(parts)], 10);
    Ok(cx.sample("description", request).await?.text())
}

#[tokio::test]
async fn a_message_of_several_blocks_is_split_where_a_revision_takes_only_one() {
    let builder = || {
        Client::builder().on_sample(|request| async move {
            let kinds = |message: &SamplingMessage| -> Vec<Value> {
                let blocks = message.content.blocks().iter();
                blocks.map(|block| json!(block)["type"].take()).collect()
            };
            let shape = Value::from_iter(request.messages.iter().map(kinds));
            Ok(CreateMessageResult::new(
                Role::Assistant,
                shape.to_string(),
                "m",
            ))
        })
    };
    for client in connect_all_clients(|| Server::new("s", "1").tool(DescribeTool), builder).await {
        let expected = match version(&client) {
            V2024_11_05 => r#"[["text"],["text"]]"#,
            V2025_03_26 | V2025_06_18 => r#"[["text"],["audio"]]"#,
            _ => r#"[["text","audio"]]"#,
        };
        assert_eq!(client.describe().await.unwrap(), expected);
    }
}
