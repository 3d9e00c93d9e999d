//! `cargo xtask examples`: the examples that need only Rust run, and `cargo mcp lint` passes those
//! that serve an open endpoint.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::support::process::{Service, binary, free_port, output};
use crate::support::workspace;

/// The examples that end by themselves, and something that each prints.
const PROGRAMS: [(&str, &str); 7] = [
    ("quickstart", "1 + 2 = 3\n3\n2\n1\n0\n"),
    ("sqlite-example", "deleted 2"),
    ("axum-app", "visits: 1, then 2"),
    ("observability", "Server tools/call parse"),
    ("generated-client", "is due in 14 days"),
    ("vendor-extension", "Desk lamp costs 2400"),
    ("protected", "Signed in as demo-service"),
];

pub(crate) fn run(_: &[String]) -> Result<()> {
    for (name, expected) in PROGRAMS {
        expect_output(&mut Command::new(binary(name)?), expected)?;
    }

    let cli = binary("cargo-mcp")?;
    let mcp = |arguments: &[&str]| {
        let mut command = Command::new(&cli);
        command.arg("mcp").args(arguments);
        command
    };
    let stdio = binary("stdio-example")?;
    expect_output(
        mcp(&["call", "measure", "text=One two three.", "--"]).arg(&stdio),
        "3",
    )?;
    expect_output(mcp(&["lint", "--"]).arg(&stdio), "")?;
    let saved = workspace::root().join("examples/generated-client/tools.json");
    expect_output(mcp(&["lint"]).arg(saved), "")?;

    expect_output(
        mcp(&["lint", "--"])
            .arg(binary("extension-points")?)
            .arg("stdio"),
        "",
    )?;
    let template = binary("template")?;
    expect_output(mcp(&["lint", "--"]).arg(&template), "")?;
    let client = workspace::root().join("docs/snippets/tutorial/notes.rs");
    let mut generate = mcp(&[
        "generate", "--style", "builder", "--name", "Notes", "--check", "--out",
    ]);
    expect_output(generate.arg(client).arg("--").arg(&template), "")?;

    let directory = workspace::root()
        .join("examples/search/api")
        .display()
        .to_string();
    let search = start_example("search-server", &[&directory])?;
    expect_output(
        Command::new(binary("search-client")?).args(["pub trait", &search.url("/mcp")]),
        "src/lib.rs:",
    )?;
    for (service, path) in [
        (search, "/mcp"),
        (start_example("quickstart", &[])?, "/mcp"),
        (start_example("sqlite-example", &[":memory:"])?, "/mcp"),
        (start_example("tracker-example", &[":memory:"])?, "/mcp"),
        (start_example("app-example", &[])?, "/mcp"),
        (
            Service::start(Command::new(binary("events")?).env_remove("REDIS_URL"))?,
            "/mcp",
        ),
        (start_example("axum-app", &[])?, "/api/mcp"),
    ] {
        expect_output(&mut mcp(&["lint", &service.url(path)]), "")?;
    }
    Ok(())
}

/// Starts an example whose last argument is its address.
fn start_example(name: &str, arguments: &[&str]) -> Result<Service> {
    let (mut command, port) = (Command::new(binary(name)?), free_port()?);
    Service::start_on(
        port,
        command.args(arguments).arg(format!("127.0.0.1:{port}")),
    )
}

/// Fails unless `command` exits with 0 and prints `expected`.
pub(crate) fn expect_output(command: &mut Command, expected: &str) -> Result<()> {
    let (status, stdout) = output(command)?;
    ensure!(
        status.success() && stdout.contains(expected),
        "{command:?} ended with {status}, and should print {expected:?}:\n{stdout}"
    );
    println!("ok: {command:?}");
    Ok(())
}
