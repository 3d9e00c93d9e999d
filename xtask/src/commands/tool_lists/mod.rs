//! `cargo xtask tool-lists`: generates, compiles and calls a client in each style for each real
//! server's tools, and checks the TypeScript ones.

mod builder;
mod cases;
mod cost;
mod positional;
mod style;
mod typescript;

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use mcp_codegen::ToolList;
use serde_json::{Value, json};

use self::style::{STYLES, Style};
use crate::support::process::succeed;
use crate::support::program::Compiler;
use crate::support::workspace;

/// The share of tools that may have a schema which fell back to `Value`.
const MAX_FALLBACK_RATIO: f64 = 0.02;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let source = std::env::var_os("MCP_TOOL_LISTS")
        .context("set $MCP_TOOL_LISTS to a directory of saved tool lists (*.json)")?;
    let mut paths = workspace::list(&PathBuf::from(source))?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    let lists = paths
        .iter()
        .map(ToolList::read)
        .collect::<Result<Vec<_>, _>>()?;
    let longest = lists
        .iter()
        .max_by_key(|list| list.tools().len())
        .context("$MCP_TOOL_LISTS has no *.json file")?;
    match arguments.join(" ").as_str() {
        "" => {}
        "--timing" => return cost::measure_generation(longest),
        "--check-cost" => return cost::measure_check(longest),
        other => bail!("unexpected `{other}`; give --timing, --check-cost or nothing"),
    }

    let cases: Vec<_> = lists.iter().map(cases::generate).collect();
    let compiler = Compiler::set_up()?;
    // rustc uses one core for most of such a program, so the styles are compiled side by side.
    std::thread::scope(|scope| {
        let (compiler, paths, lists, cases) = (&compiler, &paths, &lists, &cases);
        let runs =
            STYLES.map(|style| scope.spawn(move || check(style, compiler, paths, lists, cases)));
        typescript::check(lists, cases)?;
        runs.into_iter().try_for_each(|run| {
            run.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn check(
    Style {
        name: style,
        generate,
        write_calls,
    }: Style,
    compiler: &Compiler,
    paths: &[PathBuf],
    lists: &[ToolList],
    cases: &[Vec<Value>],
) -> Result<()> {
    let directory = workspace::target().join("tool-lists").join(style);
    fs::create_dir_all(&directory)?;
    let (mut modules, mut calls, mut tools, mut fallback_count) =
        (String::new(), String::new(), 0, 0);
    for (index, (list, path)) in lists.iter().zip(paths).enumerate() {
        let (module, name) = (generate(list)?, format!("list{index}"));
        fs::write(directory.join(format!("{name}.rs")), module.source())?;
        writeln!(modules, "mod {name} {{ include!(\"{name}.rs\"); }}")?;
        let (written, count) = (write_calls(&name, module.source())?, list.tools().len());
        ensure!(
            written.len() == count,
            "{style}: {name} does not have one method for each tool"
        );
        for call in written {
            writeln!(calls, "    |client, case| send({call}, case),")?;
        }

        let warnings = module
            .warnings()
            .iter()
            .inspect(|warning| println!("warning: {warning}"));
        let warned: HashSet<_> = warnings
            .filter_map(|warning| warning.path().split('/').next())
            .collect();
        (tools, fallback_count) = (tools + count, fallback_count + warned.len());
        let lines = module.source().lines().count();
        println!("{style}: {}: {count} tools, {lines} lines", path.display());
    }
    println!("{style}: {fallback_count} of {tools} tools have a schema that fell back to `Value`");
    ensure!(
        (fallback_count as f64) < MAX_FALLBACK_RATIO * tools as f64,
        "that is 2% of the tools or more"
    );
    fs::write(
        directory.join("calls.rs"),
        format!("{modules}\nconst CALLS: &[Method] = &[\n{calls}];\n"),
    )?;
    fs::write(
        directory.join("cases.json"),
        json!(cases.concat()).to_string(),
    )?;

    let started = Instant::now();
    let program = compiler.build("tool_calls", &directory, &[])?;
    println!(
        "{style}: compiled with warnings denied in {:.0?}",
        started.elapsed()
    );
    succeed(Command::new(program).arg(directory.join("cases.json")))
}
