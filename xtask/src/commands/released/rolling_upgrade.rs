//! A rolling upgrade: the release's `examples/cluster`, on the release's SDK, beside today's.

use std::path::Path;

use anyhow::{Result, ensure};

use super::compiler::{Compiler, Output};
use crate::support::process::output;
use crate::support::workspace;

/// These send every kind of request through all replicas. The second restarts them one by one.
const TESTS: [&str; 2] = [
    "three_replicas_behind_round_robin_serve_every_revision",
    "a_rolling_restart_under_load_fails_no_call",
];

pub(super) fn check(mut compiler: Compiler<'_>, release: &Path) -> Result<()> {
    let mut build = |package: &str, root: &str, output, features: &[&str]| {
        let package = release.join(package);
        compiler.compile(&package, &package.join("src").join(root), output, features)
    };
    build("mcp-types", "lib.rs", Output::Library, &[])?;
    build("mcp-macros", "lib.rs", Output::Macros, &[])?;
    build(
        "mcp-sdk",
        "lib.rs",
        Output::Library,
        &["http-server", "redis"],
    )?;
    build("examples/cluster", "lib.rs", Output::Library, &[])?;
    let replica = build("examples/cluster", "main.rs", Output::Program, &[])?;

    let (status, stdout) = output(
        workspace::cargo()
            .args(["test", "--quiet", "--workspace", "--test", "cluster"])
            .args(["--", "--ignored", "--exact", "--show-output"])
            .args(TESTS)
            .env("RELEASED_REPLICA", replica),
    )?;
    let started = stdout.matches("runs the release").count();
    ensure!(
        status.success() && started == 2 * TESTS.len(),
        "the released replica does not work beside today's:\n{stdout}"
    );
    println!("ok the released replica beside today's");
    Ok(())
}
