//! A custom method between the official TypeScript SDK and ours.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::support::process::{Service, binary, free_port, output, succeed};
use crate::support::runtime::Node;

pub(super) fn run() -> Result<()> {
    let (node, shop, port) = (Node::set_up()?, binary("extension-points")?, free_port()?);
    let address = format!("127.0.0.1:{port}");
    let server = Service::start_on(port, Command::new(&shop).args(["http", &address]))?;
    succeed(
        node.script("typescript/custom-client.ts")
            .arg(server.url("/mcp")),
    )?;

    for (mode, version) in [("current", "2026-07-28"), ("legacy", "2025-11-25")] {
        let script = node.script("typescript/custom-server.ts");
        let mut search = node.prepared(Command::new(&shop));
        search
            .args(["search", "lamp"])
            .arg(script.get_program())
            .args(script.get_args());
        let (status, stdout) = output(search.arg(mode))?;
        let expected = format!(r#"["A lamp from Node"] under {version}"#);
        ensure!(
            status.success() && stdout.contains(&expected),
            "the search ended with {status}, and printed:\n{stdout}"
        );
        println!("ok: {expected}");
    }
    Ok(())
}
