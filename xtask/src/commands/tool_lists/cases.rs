//! Seeded arguments and results for each tool.

use mcp_codegen::ToolList;
use serde_json::{Value, json};

use crate::support::instances::Instances;

const CASES_PER_TOOL: usize = 16;

/// An array of cases for each tool, in the order of their names.
pub(super) fn generate(list: &ToolList) -> Vec<Value> {
    let mut tools: Vec<_> = list.tools().iter().collect();
    tools.sort_by_key(|tool| tool["name"].as_str());
    tools
        .into_iter()
        .zip(0..)
        .map(|(tool, seed)| generate_for_tool(tool, seed))
        .collect()
}

fn generate_for_tool(tool: &Value, seed: u64) -> Value {
    let (mut input, mut output) = (tool["inputSchema"].clone(), tool["outputSchema"].clone());
    // The specification reads a bare `{"type": "object"}` as a tool with no parameters.
    if input.get("properties").is_none() && input.get("additionalProperties").is_none() {
        input["properties"] = json!({});
    }
    add_property(
        &mut output,
        "added in a later version",
        &json!({ "const": { "list": [1.5, null] } }),
    );
    let (mut inputs, mut outputs) = (Instances::new(&input, seed), Instances::new(&output, seed));
    let cases = (0..CASES_PER_TOOL).map(|_| {
        let mut result = json!({ "content": [], "addedLater": true });
        if output.is_object() {
            result["structuredContent"] = outputs.generate(&output);
        }
        json!({ "tool": tool["name"], "arguments": inputs.generate(&input), "result": result })
    });
    cases.collect()
}

/// Makes every object schema that declares properties in `value` require one more.
pub(super) fn add_property(value: &mut Value, name: &str, schema: &Value) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| add_property(item, name, schema)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| add_property(member, name, schema)),
        _ => return,
    }
    // In a map of properties, `type` would be a schema.
    let is_schema = value["type"].is_string() || value["type"].is_array();
    if is_schema
        && value["properties"]
            .as_object()
            .is_some_and(|all| !all.is_empty())
    {
        value["properties"][name] = schema.clone();
        let required = value["required"].as_array().into_iter().flatten().cloned();
        value["required"] = required.chain([json!(name)]).collect();
    }
}
