//! The example App: in Chromium inside the official `AppBridge`, and its script under `tsc`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::browser::{OFFLINE, find_chromium};
use crate::support::process::{Service, binary, free_port, output, succeed};
use crate::support::runtime::{Node, scratch};
use crate::support::workspace;

pub(super) fn run() -> Result<()> {
    let (node, port) = (Node::set_up()?, free_port()?);
    check_types(&node)?;
    let mut example = Command::new(binary("app-example")?);
    let server = Service::start_on(port, example.arg(format!("127.0.0.1:{port}")))?;
    let mut check = node.script("apps/check.ts");
    succeed(
        check
            .arg(server.url("/mcp"))
            .arg(find_chromium()?)
            .args(OFFLINE),
    )
}

fn check_types(node: &Node) -> Result<()> {
    let root = workspace::root();
    let (runtime, view) = (
        root.join("extensions/apps/view"),
        root.join("examples/app/view"),
    );
    succeed(
        node.tool("oxlint")
            .arg("--deny-warnings")
            .args([&runtime, &view]),
    )?;
    for directory in [&runtime, &view] {
        succeed(node.tool("tsc").arg("--project").arg(directory))?;
    }

    // A test of the example checks `app.d.ts` against the Rust types, so this simulates renaming a
    // field there.
    let renamed = scratch("apps")?;
    for name in ["app.d.ts", "chart.js", "tsconfig.json"] {
        let source = workspace::read(&view.join(name))?;
        fs::write(
            renamed.join(name),
            source.replace("total: number", "sum: number"),
        )?;
    }
    let (status, errors) = output(node.tool("tsc").arg("--project").arg(renamed))?;
    ensure!(
        !status.success() && errors.contains("Property 'total' does not exist"),
        "tsc does not detect a renamed field:\n{errors}"
    );
    println!("  tsc accepts the view's script, and rejects it once a field is renamed");
    Ok(())
}
