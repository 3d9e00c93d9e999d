//! `cargo xtask install`: what a user outside the checkout does, against the last commit.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::commands::examples::expect_output;
use crate::commands::first_steps::{self, cargo_in};
use crate::support::process::{output, succeed};
use crate::support::workspace::{self, cargo, target};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn run(_: &[String]) -> Result<()> {
    let scratch = std::env::temp_dir().join(format!("mcp-sdk-install-{}", std::process::id()));
    fs::create_dir_all(&scratch)?;
    let result = check(&scratch);
    fs::remove_dir_all(&scratch)?;
    result
}

fn check(scratch: &Path) -> Result<()> {
    let url = format!("file://{}", workspace::root().display());
    run_readme(
        &scratch.join("from-git"),
        &format!("{{ git = {url:?} }}"),
        "",
    )?;

    succeed(cargo().args([
        "package",
        "--quiet",
        "--workspace",
        "--no-verify",
        "--allow-dirty",
    ]))?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in list_libraries()? {
        // Without its patch, a package must fail to resolve, and not find a third party's crate.
        let (status, _) = output(
            cargo_in(scratch)
                .args(["info", "--quiet", &format!("{name}@{VERSION}")])
                .stderr(std::process::Stdio::null()),
        )?;
        ensure!(
            !status.success(),
            "the registry has a {name} {VERSION} that is not ours: change our version"
        );
        let package = target().join(format!("package/{name}-{VERSION}.crate"));
        succeed(
            Command::new("tar")
                .arg("-xmf")
                .arg(package)
                .current_dir(scratch),
        )?;
        patches += &format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n");
    }
    run_readme(
        &scratch.join("from-packages"),
        &format!("\"={VERSION}\""),
        &patches,
    )?;

    succeed(cargo_in(scratch).args([
        "install",
        "--quiet",
        "--debug",
        "--locked",
        "--root",
        ".",
        "--git",
        &url,
        "cargo-mcp",
    ]))?;
    expect_output(
        Command::new(scratch.join("bin/cargo-mcp")).args(["mcp", "--version"]),
        VERSION,
    )?;
    first_steps::check(scratch, &url)
}

/// The names of the packages that users depend on.
fn list_libraries() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for directory in workspace::products()? {
        let manifest: toml::Table = workspace::read(&directory.join("Cargo.toml"))?.parse()?;
        names.extend(manifest["package"]["name"].as_str().map(str::to_owned));
    }
    names.retain(|name| name != "cargo-mcp");
    Ok(names)
}

/// Builds the README's first two blocks as a new crate, with `source` for every library.
fn run_readme(directory: &Path, source: &str, patches: &str) -> Result<()> {
    let readme = workspace::read(&workspace::root().join("README.md"))?;
    let block = |language: &str| {
        let after = readme
            .split_once(&format!("```{language}\n"))
            .and_then(|(_, rest)| rest.split_once("```"));
        after
            .map(|(block, _)| block)
            .with_context(|| format!("the README has no {language} block"))
    };
    let mut manifest = "[package]\nname = \"readme\"\nedition = \"2024\"\n".to_owned();
    for line in block("toml")?.lines() {
        manifest += &if line.starts_with("mcp-sdk ") {
            String::from_iter(
                list_libraries()?
                    .iter()
                    .map(|name| format!("{name} = {source}\n")),
            )
        } else {
            format!("{line}\n")
        };
    }
    fs::create_dir_all(directory.join("src"))?;
    fs::write(directory.join("Cargo.toml"), manifest + patches)?;
    fs::write(directory.join("src/main.rs"), block("rust")?)?;
    expect_output(
        cargo_in(directory).args(["run", "--quiet"]),
        "1 + 2 = 3\n3\n2\n1\n0\n",
    )?;

    let lock = workspace::read(&directory.join("Cargo.lock"))?;
    for package in lock
        .split("\n[[")
        .filter(|package| package.contains("name = \"mcp-"))
    {
        ensure!(
            !package.contains("registry+"),
            "one of our crates came from the registry:{package}"
        );
    }
    Ok(())
}
