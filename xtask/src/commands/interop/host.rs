//! The host library and the proxy, with the official servers and clients.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::support::process::{Service, binary, free_port, output, succeed};
use crate::support::runtime::Node;
use crate::support::workspace;

pub(super) fn check_agent() -> Result<()> {
    // In the scripts' directory, `npx` finds the server that is installed there.
    let mut agent = Node::set_up()?.prepared(Command::new(binary("agent-example")?));
    agent.arg(workspace::root().join("examples/agent/mcp.json"));
    let (status, stdout) = output(agent.env("PROSE_SERVER", binary("stdio-example")?))?;
    let sum_count = stdout.matches("The sum of 3 and 39 is 42.").count();
    let expected_states = ["dead: failed", "everything: ready", "prose: ready"];
    ensure!(
        status.success()
            && sum_count == 4
            && expected_states.iter().all(|state| stdout.contains(state)),
        "the agent ended with {status}, and printed:\n{stdout}"
    );
    Ok(())
}

pub(super) fn check_proxy() -> Result<()> {
    let (node, program, port) = (Node::set_up()?, binary("cargo-mcp")?, free_port()?);
    let server = node.tool("mcp-server-everything");
    let server = Vec::from_iter(std::iter::once(server.get_program()).chain(server.get_args()));
    let mut proxy = Command::new(&program);
    proxy.args(["proxy", "--listen", &port.to_string(), "--"]);
    let proxy = Service::start_on(port, proxy.args(&server).stderr(Stdio::null()))?;
    let mut clients = node.script("typescript/proxy.ts");
    clients.arg(proxy.url("/mcp")).arg(program);
    succeed(clients.args(["proxy", "--"]).args(server))
}
