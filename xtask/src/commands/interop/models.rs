//! The host library's model formats, against JSON Schema 2020-12 and the vendors' official SDK types.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::support::process::{binary, output, succeed};
use crate::support::runtime::{Node, scratch};
use crate::support::workspace;

/// Each format, with its SDK's import and that SDK's types of a tool and of a message.
#[rustfmt::skip]
const SDK_TYPES: [[&str; 4]; 4] = [
    ["OpenAiChat", r#"OpenAI from "openai""#, "OpenAI.ChatCompletionTool", "OpenAI.ChatCompletionMessageParam"],
    ["OpenAiResponses", r#"OpenAI from "openai""#, "OpenAI.Responses.Tool", "OpenAI.Responses.ResponseInputItem"],
    ["Anthropic", r#"Anthropic from "@anthropic-ai/sdk""#, "Anthropic.Tool", "Anthropic.MessageParam"],
    ["Gemini", r#"* as Gemini from "@google/genai""#, "Gemini.Tool", "Gemini.Content"],
];

pub(super) fn run() -> Result<()> {
    let list_directory = std::env::var_os("MCP_TOOL_LISTS")
        .context("set $MCP_TOOL_LISTS to a directory of saved tool lists (*.json)")?;
    let mut list_paths = workspace::list(&PathBuf::from(list_directory))?;
    list_paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    ensure!(!list_paths.is_empty(), "$MCP_TOOL_LISTS has no *.json file");

    let (node, output_directory) = (Node::set_up()?, scratch("models")?);
    let draft_07_path = output_directory.join("draft-07.json");
    fs::write(
        &draft_07_path,
        capture_stdout(&mut node.script("models/draft-07.ts"))?,
    )?;
    list_paths.push(draft_07_path);

    let converted = capture_stdout(Command::new(binary("interop-models")?).args(list_paths))?;
    let converted_path = output_directory.join("converted.json");
    fs::write(&converted_path, &converted)?;
    succeed(node.script("models/validate.ts").arg(converted_path))?;

    // In an object literal, tsc also rejects a member that the SDK's type does not declare.
    let converted: Value = serde_json::from_str(&converted)?;
    let modules = SDK_TYPES.map(|[format, import, tool_type, message_type]| {
        let mut source = format!("import type {import};\n");
        // One array of all the tools would exceed tsc's limit for a union type.
        for (member, sdk_type) in [("tools", tool_type), ("messages", message_type)] {
            for value in converted[format][member].as_array().into_iter().flatten() {
                source += &format!("({value:#}) satisfies {sdk_type};\n");
            }
        }
        (format!("{format}.ts"), source)
    });
    node.type_check("model-formats", &modules)
}

fn capture_stdout(command: &mut Command) -> Result<String> {
    let (status, stdout) = output(command)?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(stdout)
}
