//! `cargo xtask api`: the snapshots of the public API in `checks/api/`, which make each change to it
//! visible in review.
//!
//! Each file there is named after a library. To add one, create an empty file and run the command.

use std::collections::HashSet;

use anyhow::{Context, Result};
use public_api::PublicApi;

use crate::support::process::succeed;
use crate::support::workspace::{self, Mode, cargo, target};

/// Implementations that a program on stable Rust cannot name, or must not.
const OMITTED_IMPLS: [&str; 4] = [
    "Freeze for",
    "StructuralPartialEq for",
    "UnsafeUnpin for",
    "::Inject for",
];

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let mode = Mode::from_arguments(arguments)?;
    let paths = workspace::list(&workspace::root().join("checks/api"))?;
    let stems = paths.iter().filter_map(|path| path.file_stem());
    let names: Vec<_> = stems.map(|stem| stem.display().to_string()).collect();
    write_rustdoc_json(&names)?;

    let mut files = Vec::new();
    for (path, name) in paths.into_iter().zip(&names) {
        let api = public_api::Builder::from_rustdoc_json(target().join(format!("doc/{name}.json")))
            .omit_blanket_impls(true)
            .build()
            .with_context(|| {
                format!("cannot read rustdoc's JSON of {name}; this needs Rust 1.95")
            })?;
        files.push((path, Some(render_snapshot(&api))));
    }
    mode.apply(&files, "api")
}

fn write_rustdoc_json(crate_names: &[String]) -> Result<()> {
    for name in crate_names {
        // With the page of a plain `cargo doc` there, cargo would see nothing to do.
        let _ = std::fs::remove_file(target().join(format!("doc/{name}/index.html")));
    }
    let mut doc = cargo();
    doc.args([
        "doc",
        "--quiet",
        "--workspace",
        "--no-deps",
        "--all-features",
    ])
    .env("RUSTDOC", workspace::root().join("xtask/rustdoc-json"));
    succeed(&mut doc)
}

/// One line for each item. A trait's `impl` line stands for its methods and constants too.
fn render_snapshot(api: &PublicApi) -> String {
    let lines = || api.items().map(|item| (item, item.to_string()));
    let trait_impls: HashSet<_> = lines()
        .filter(|(_, line)| line.starts_with("impl") && line.contains(" for "))
        .map(|(item, _)| item.id())
        .collect();
    lines()
        .filter(|(item, line)| {
            let is_implied = item.parent_id().is_some_and(|id| trait_impls.contains(&id))
                && !line.starts_with("pub type ");
            !is_implied && !OMITTED_IMPLS.iter().any(|name| line.contains(name))
        })
        .map(|(_, line)| line + "\n")
        .collect()
}
