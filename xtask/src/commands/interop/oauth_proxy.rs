//! Sign-ins through `examples/oauth-proxy`, in front of a GitHub-shaped mock and `oidc-provider`.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::browser::{OFFLINE, find_chromium};
use super::login::User;
use crate::support::process::{Service, binary, free_port, succeed};
use crate::support::runtime::{Node, Python, scratch};

pub(super) fn run() -> Result<()> {
    let (node, python) = (Node::set_up()?, Python::set_up("current")?);
    for kind in ["github", "openid"] {
        check_provider(&node, &python, kind)
            .with_context(|| format!("with the {kind} provider"))?;
    }
    Ok(())
}

fn check_provider(node: &Node, python: &Python, kind: &str) -> Result<()> {
    let (directory, port) = (scratch(&format!("oauth-proxy-{kind}"))?, free_port()?);
    let provider = Service::start(node.script("oauth/providers.ts").env("PROVIDER", kind).env(
        "REDIRECT_URI",
        format!("http://127.0.0.1:{port}/oauth/callback"),
    ))?;
    let mut example = Command::new(binary("oauth-proxy")?);
    example
        .envs([
            ("CLIENT_ID", "proxy"),
            ("CLIENT_SECRET", "secret"),
            ("PORT", &port.to_string()),
        ])
        .env("XDG_STATE_HOME", &directory)
        .env_remove("REDIS_URL");
    match kind {
        "openid" => example.env("PROVIDER", kind).envs([
            ("ISSUER", provider.url("")),
            ("USER_URL", provider.url("/me")),
        ]),
        _ => example.envs([
            ("AUTHORIZATION_URL", provider.url("/login/oauth/authorize")),
            ("TOKEN_URL", provider.url("/login/oauth/access_token")),
            ("USER_URL", provider.url("/user")),
        ]),
    };
    let server = Service::start_on(port, &mut example)?;
    let url = server.url("/mcp");

    let mut clients = node.script("oauth/clients.ts");
    clients.arg(&url).arg(directory.join("consent.png"));
    succeed(clients.arg(find_chromium()?).args(OFFLINE))?;
    let (mut client, visit) = (
        python.script("python/current/oauth_client.py"),
        node.script("typescript/visit.ts"),
    );
    succeed(
        client
            .arg(&url)
            .arg(visit.get_program())
            .args(visit.get_args()),
    )?;
    succeed(
        node.script("oauth/conformance.ts")
            .arg(server.url(""))
            .arg(free_port()?.to_string()),
    )?;

    // The user stays signed in across a restart.
    let user = User::new(node, &format!("oauth-proxy-{kind}-user"))?;
    user.run(&["login", &url])?;
    drop(server);
    let _server = Service::start_on(port, &mut example)?;
    for step in ["a restart", "a refresh"] {
        let login = user.run(&["call", &url, "whoami"])?;
        ensure!(
            login.contains("ada"),
            "`whoami` returned {login:?} after {step}"
        );
        user.invalidate_access_token()?;
    }
    println!("  ok    cargo mcp login");
    Ok(())
}
