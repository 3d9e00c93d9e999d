//! `cargo xtask released`: the release's examples compile against today's libraries once the upgrade
//! steps of `CHANGELOG.md` are applied, and its replica works beside today's.

mod compiler;
mod examples;
mod rolling_upgrade;
mod source;

use anyhow::{Context, Result, ensure};

use self::compiler::Compiler;
use crate::support::workspace;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`released` accepts no arguments");
    let release = workspace::target().join("released");
    let file_names = source::extract_files(
        &workspace::root(),
        &[
            "Cargo.toml",
            "examples",
            "mcp-macros/Cargo.toml",
            "mcp-macros/src",
            "mcp-sdk/Cargo.toml",
            "mcp-sdk/src",
            "mcp-types/Cargo.toml",
            "mcp-types/src",
        ],
        &release,
    )?;
    let messages = workspace::build_targets(&["--bins"])?;
    let create_compiler = || Compiler::new(&messages, &release);
    // Each of the two checks uses about one core.
    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| rolling_upgrade::check(create_compiler()?, &release));
        examples::check(create_compiler()?, &release, &file_names)?;
        upgrade.join().ok().context("the upgrade check panicked")?
    })
}
