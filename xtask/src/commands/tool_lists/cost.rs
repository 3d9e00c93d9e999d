//! What a long list costs: to generate its client, and to check that.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use mcp_codegen::ToolList;
use serde_json::json;

use super::cases;
use super::style::{STYLES, Style};
use crate::support::program::Compiler;
use crate::support::workspace;

const TOOLS_TO_CHECK: usize = 2000;

/// Prints the time to generate `list`, and ten times as many tools.
pub(super) fn measure_generation(list: &ToolList) -> Result<()> {
    let count = list.tools().len();
    let build = match cfg!(debug_assertions) {
        true => "an unoptimised",
        false => "a release",
    };
    for Style { name, generate, .. } in STYLES {
        let time = |count| -> Result<Duration> {
            let (list, started) = (repeat_tools(list, count)?, Instant::now());
            generate(&list)?;
            Ok(started.elapsed())
        };
        let (once, tenfold) = (time(count)?, time(count * 10)?);
        println!(
            "{name}: in {build} build, {count} tools generate in {once:.1?} and {} in {tenfold:.1?}: {:.1} times as long",
            count * 10,
            tenfold.div_duration_f64(once)
        );
    }
    Ok(())
}

/// Prints what a first `cargo check` takes for a library that is only the client.
pub(super) fn measure_check(list: &ToolList) -> Result<()> {
    let (list, compiler) = (repeat_tools(list, TOOLS_TO_CHECK)?, Compiler::set_up()?);
    for Style { name, generate, .. } in STYLES {
        let directory = workspace::target().join("tool-lists/cost");
        fs::create_dir_all(&directory)?;
        let (module, file) = (generate(&list)?, directory.join(format!("{name}.rs")));
        fs::write(&file, module.source())?;
        let (seconds, megabytes) = compiler.measure_check(&file)?;
        println!(
            "{name}: {TOOLS_TO_CHECK} tools, {} lines, are checked in {seconds:.0} s of CPU time and {megabytes:.0} MB",
            module.source().lines().count()
        );
    }
    Ok(())
}

/// `count` tools: those of `list`, over and over.
fn repeat_tools(list: &ToolList, count: usize) -> Result<ToolList> {
    let copies = (0..count).flat_map(|copy| list.tools().iter().map(move |tool| (copy, tool)));
    let tools = copies.take(count).map(|(copy, tool)| {
        let mut tool = tool.clone();
        let name = tool["name"].as_str().unwrap_or_default();
        tool["name"] = json!(format!("{name}_{copy}"));
        // Else the later copies would only re-export the types of the first.
        let marker = format!("copy_{copy}");
        cases::add_property(&mut tool, &marker, &json!({ "type": "boolean" }));
        tool
    });
    Ok(ToolList::new(tools.collect::<Vec<_>>())?)
}
