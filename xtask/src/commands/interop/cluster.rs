//! The official 1.x clients against three replicas behind nginx: on Redis, and with nothing shared.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::support::process::{Service, binary, free_port, succeed};
use crate::support::runtime::{Node, Python, scratch};
use crate::support::workspace;

pub(super) fn check() -> Result<()> {
    let (node, replica, directory) = (Node::set_up()?, binary("cluster")?, scratch("cluster")?);
    let redis_port = free_port()?;
    let _redis = Service::start_on(
        redis_port,
        Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--save", "", "--port"])
            .arg(redis_port.to_string())
            .current_dir(&directory)
            .stdout(Stdio::null()),
    )?;

    let (nginx, _replicas) = start_round_robin(
        &directory,
        Command::new(replica)
            .env("REDIS_URL", format!("redis://127.0.0.1:{redis_port}"))
            .env("MCP_STATE_KEY", "1".repeat(64)),
    )?;
    succeed(Command::new(binary("cargo-mcp")?).args(["lint", &nginx.url("/mcp")]))?;
    succeed(node.script("typescript/cluster.ts").arg(nginx.url("/mcp")))
}

pub(super) fn sessionless() -> Result<()> {
    let mut instance = Command::new(binary("interop-server")?);
    let (nginx, _instances) =
        start_round_robin(&scratch("sessionless")?, instance.arg("--sessionless"))?;
    let url = nginx.url("/mcp");
    succeed(
        Node::set_up()?
            .script("typescript/sessionless.ts")
            .arg(&url),
    )?;
    let python = Python::set_up("previous")?;
    succeed(python.script("python/previous/sessionless.py").arg(&url))
}

/// Starts `replica` three times, and nginx in front.
fn start_round_robin(directory: &Path, replica: &mut Command) -> Result<(Service, Vec<Service>)> {
    let mut settings = workspace::read(&workspace::root().join("examples/cluster/nginx.conf"))?;
    let mut replicas = Vec::new();
    for default_port in 8081..=8083 {
        let started = Service::start(replica.stdout(Stdio::null()))?;
        let address = started.url("").replace("http://", "");
        settings = settings.replace(&format!("127.0.0.1:{default_port}"), &address);
        replicas.push(started);
    }

    let port = free_port()?;
    let settings = settings.replace(":8080;", &format!(":{port};"));
    std::fs::write(directory.join("nginx.conf"), settings)?;
    let nginx = Service::start_on(
        port,
        Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf"])
            .args(["-g", "master_process off;", "-p"])
            .arg(directory),
    )?;
    Ok((nginx, replicas))
}
