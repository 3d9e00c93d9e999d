//! What `cargo mcp package` writes, in the official tool for bundles.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::support::process::{binary, succeed};
use crate::support::runtime::{Node, scratch};
use crate::support::workspace;

pub(super) fn run() -> Result<()> {
    let directory = scratch("bundle")?;
    let mut package = Command::new(binary("cargo-mcp")?);
    package
        .args(["mcp", "package", "-p", "snippets", "--binary"])
        .arg(binary("template")?);
    succeed(
        package
            .arg("--out-dir")
            .arg(&directory)
            .current_dir(workspace::root()),
    )?;
    check(&directory)
}

/// Unpacks the bundle in `directory`, validates its manifest, and calls its server.
pub(in crate::commands) fn check(directory: &Path) -> Result<()> {
    let is_bundle = |path: &std::path::PathBuf| {
        path.extension()
            .is_some_and(|extension| extension == "mcpb")
    };
    let bundle = workspace::list(directory)?
        .into_iter()
        .find(is_bundle)
        .context("there is no bundle")?;
    let (node, unpacked) = (Node::set_up()?, directory.join("unpacked"));
    succeed(node.tool("mcpb").arg("unpack").arg(bundle).arg(&unpacked))?;
    let manifest = unpacked.join("manifest.json");
    succeed(node.tool("mcpb").arg("validate").arg(&manifest))?;
    succeed(node.script("typescript/launch.ts").arg(manifest))
}
