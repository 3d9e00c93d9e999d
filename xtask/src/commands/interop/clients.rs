//! The official clients against our server.

use std::process::Command;

use anyhow::Result;

use crate::support::process::{Service, binary, succeed};
use crate::support::runtime::{Node, Python};

pub(super) fn typescript() -> Result<()> {
    run_against_server(Node::set_up()?.script("typescript/clients.ts"))
}

pub(super) fn python() -> Result<()> {
    run_against_server(Python::set_up("current")?.script("python/current/client.py"))
}

pub(super) fn legacy_python() -> Result<()> {
    run_against_server(Python::set_up("legacy")?.script("python/legacy/client.py"))
}

/// Returns `script` the origin of a running server, and the program to start for stdio.
fn run_against_server(mut script: Command) -> Result<()> {
    let program = binary("interop-server")?;
    let server = Service::start(&mut Command::new(&program))?;
    succeed(script.arg(server.url("")).arg(program))
}
