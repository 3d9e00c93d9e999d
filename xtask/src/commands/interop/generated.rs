//! Clients that `cargo mcp generate` writes from live servers.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::support::process::{Service, binary, output, succeed};
use crate::support::program::Compiler;
use crate::support::runtime::{Node, Python, scratch};
use crate::support::workspace;

pub(super) fn run() -> Result<()> {
    let (compiler, directory) = (Compiler::set_up()?, scratch("generated")?);
    let generate = |name: &str, file: &str| {
        let mut command = Command::new(&compiler.cli);
        command
            .args(["generate", "--name", name, "--out"])
            .arg(directory.join(file));
        command
    };

    let files = directory.join("files");
    fs::create_dir(&files)?;
    let mut server = Node::set_up()?.tool("mcp-server-filesystem");
    server.arg(&files);
    let server: Vec<_> = std::iter::once(server.get_program())
        .chain(server.get_args())
        .collect();
    succeed(
        generate("Filesystem", "filesystem.rs")
            .arg("--")
            .args(&server),
    )?;
    succeed(Command::new(compiler.build("filesystem", &directory, &[])?).args(&server))?;

    // A client of 2025 gets other schemas, since a result there is always an object.
    let rust_binary = compiler.build("own_server", &directory, &[])?;
    let wrapped = directory.join("wrapped.json");
    succeed(Command::new(&rust_binary).arg(&wrapped))?;
    succeed(generate("Shop", "wrapped.rs").arg(&wrapped))?;
    succeed(generate("Shop", "live.rs").arg("--").arg(&rust_binary))?;
    succeed(&mut Command::new(compiler.build(
        "own_server",
        &directory,
        &["generated"],
    )?))
}

/// TypeScript modules that are generated from a Rust server and a Python one call them.
pub(super) fn typescript() -> Result<()> {
    let (python, node) = (Python::set_up("current")?, Node::set_up()?);
    let rust = Service::start(&mut Command::new(binary("interop-server")?))?;
    let python = Service::start(&mut python.script("python/current/server.py"))?;
    let urls = [rust.url("/mcp"), python.url("/mcp")];

    let (cli, script) = (
        binary("cargo-mcp")?,
        workspace::root().join("xtask/programs/generated.ts"),
    );
    let mut files = vec![("main.ts".to_owned(), workspace::read(&script)?)];
    for (name, url) in ["Rust", "Python"].into_iter().zip(&urls) {
        let (status, source) =
            output(Command::new(&cli).args(["generate", url, "--lang", "ts", "--name", name]))?;
        ensure!(status.success(), "cannot generate a module from {url}");
        files.push((name.to_lowercase() + ".ts", source));
    }
    node.type_check("generated", &files)?;
    let helpers = workspace::root().join("mcp-codegen/tests/golden/builder/tracker.ts");
    succeed(
        node.tool("oxlint")
            .arg("--deny-warnings")
            .args([script, helpers]),
    )?;
    succeed(node.script("generated/main.ts").args(urls))
}
