//! A new user's first steps with an installed `cargo-mcp`, and then the tutorial's.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::commands::examples::expect_output;
use crate::commands::interop::bundle;
use crate::support::process::succeed;
use crate::support::runtime::Node;
use crate::support::workspace::{self, cargo, target};

/// cargo in `directory`, sharing the dependencies that the workspace has built.
pub(super) fn cargo_in(directory: &Path) -> Command {
    let mut command = cargo();
    command
        .current_dir(directory)
        .env("CARGO_TARGET_DIR", target())
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

/// `scratch` is where `cargo-mcp` was installed, from the git repository at `url`.
pub(super) fn check(scratch: &Path, url: &str) -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        [scratch.join("bin")]
            .into_iter()
            .chain(std::env::split_paths(&path)),
    )?;
    let run_in = |directory: &Path, line: &str| {
        let mut command = cargo_in(directory);
        command.env("PATH", &path).args(line.split(' '));
        command
    };
    succeed(&mut run_in(scratch, "mcp new notes"))?;
    let project = scratch.join("notes");
    let run = |line: &str| run_in(&project, line);
    let manifest = workspace::read(&project.join("Cargo.toml"))?;
    ensure!(
        manifest.contains(&format!("git = {url:?}, rev = ")),
        "the project has another source:\n{manifest}"
    );

    expect_output(&mut run("test --quiet"), "1 passed")?;
    succeed(&mut run("mcp lint -- cargo run -q"))?;
    succeed(&mut run("mcp install --debug --config host.json"))?;
    succeed(
        Node::set_up()?
            .script("typescript/launch.ts")
            .arg(project.join("host.json")),
    )?;
    succeed(&mut run("mcp package --debug"))?;
    bundle::check(&project.join("dist"))?;

    let [tool, stream, elicitation, test, client] = read_tutorial_blocks()?;
    let added = ".tool(GreetTool).state(Notes::default()).tool(AddNoteTool).tool(CountdownTool).tool(ClearNotesTool)";
    let main = workspace::read(&project.join("src/main.rs"))?.replace(".tool(GreetTool)", added);
    let main = main.replace("    use super::*;\n", &format!("    use super::*;\n{test}"));
    fs::write(
        project.join("src/main.rs"),
        [main, tool, stream, elicitation].concat(),
    )?;
    expect_output(&mut run("test --quiet"), "2 passed")?;
    succeed(&mut run("mcp lint -- cargo run -q"))?;
    expect_output(&mut run("mcp call add_note text=Milk -- cargo run -q"), "1")?;
    expect_output(
        &mut run("mcp call countdown from=2 -- cargo run -q"),
        "2\n1\n0\n",
    )?;
    succeed(&mut run(
        "mcp generate --style builder --name Notes --out examples/client/notes.rs -- cargo run -q",
    ))?;
    fs::write(project.join("examples/client/main.rs"), client)?;
    expect_output(&mut run("run --quiet --example client"), "Hello, Ada!")
}

/// The tutorial's Rust blocks, without the lines that only their doctests need.
fn read_tutorial_blocks() -> Result<[String; 5]> {
    let page = workspace::read(&workspace::root().join("docs/tutorial.md"))?;
    let blocks = page.split("```rust").skip(1).map(|block| {
        let lines = block.lines().skip(1).take_while(|line| *line != "```");
        lines
            .filter(|line| !line.starts_with("# "))
            .flat_map(|line| [line, "\n"])
            .collect()
    });
    Vec::from_iter(blocks)
        .try_into()
        .ok()
        .context("the tutorial should have five Rust blocks")
}
