//! Checks the TypeScript module of each list with `tsc --strict`.

use std::fmt::Write;

use anyhow::Result;
use mcp_codegen::{Generator, ToolList};
use serde_json::{Value, json};

use crate::support::runtime::Node;

/// `cases` has the seeded cases of each list's tools, in the order of their names.
pub(super) fn check(lists: &[ToolList], cases: &[Vec<Value>]) -> Result<()> {
    let (mut files, mut accepted, mut rejected) = (Vec::new(), 0, 0);
    for (index, (list, cases)) in lists.iter().zip(cases).enumerate() {
        let module = Generator::new("Tools").typescript(list)?;
        files.push((format!("list{index}.ts"), module.source().to_owned()));
        let mut uses =
            format!("import type {{ ToolsTools as Tools }} from \"./list{index}.ts\";\n");
        for case in cases.iter().map(|cases| &cases[0]) {
            let render_typed_call = |arguments: &Value| {
                format!(
                    "({arguments}) satisfies Tools[{}][\"arguments\"];",
                    case["tool"]
                )
            };
            writeln!(uses, "{}", render_typed_call(&case["arguments"]))?;
            accepted += 1;
            let tool = list
                .tools()
                .iter()
                .find(|tool| tool["name"] == case["tool"]);
            let properties = tool.and_then(|tool| tool["inputSchema"]["properties"].as_object());
            if let Some((key, _)) = properties
                .into_iter()
                .flatten()
                .find(|(_, schema)| schema["type"] == "string")
            {
                let mut wrong = case["arguments"].clone();
                wrong[key] = json!(1);
                writeln!(uses, "// @ts-expect-error\n{}", render_typed_call(&wrong))?;
                rejected += 1;
            }
        }
        // These end a line in TypeScript, and `@ts-expect-error` covers one line.
        let uses = (uses.replace('\u{2028}', "\\u2028")).replace('\u{2029}', "\\u2029");
        files.push((format!("uses{index}.ts"), uses));
    }
    Node::set_up()?.type_check("tool-lists", &files)?;
    println!(
        "TypeScript: tsc --strict accepts the modules and {accepted} valid arguments, and rejects {rejected} invalid ones"
    );
    Ok(())
}
