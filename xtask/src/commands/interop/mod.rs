//! `cargo xtask interop [NAME..]`: runs the SDK against other people's implementations.
//!
//! The scripts are in `checks/interop/`.

mod apps;
mod browser;
pub(super) mod bundle;
mod clients;
mod cluster;
mod custom;
mod generated;
mod host;
mod lint;
mod login;
mod models;
mod oauth_proxy;
mod servers;

use std::time::Instant;

use anyhow::{Result, ensure};

/// A check's name, its description, and its function.
type Check = (&'static str, &'static str, fn() -> Result<()>);

#[rustfmt::skip]
const CHECKS: &[Check] = &[
    ("browser", "In Chromium, only a page on an allowed origin calls a protected tool", browser::run),
    ("apps", "In Chromium, the example App works inside the official AppBridge", apps::run),
    ("lint", "The scripts pass tsc, oxlint, ruff and mypy", lint::check),
    ("typescript", "The TypeScript clients 2.6 and 1.32 use our server", clients::typescript),
    ("python", "The Python client 2.4 uses our server", clients::python),
    ("python-legacy", "The Python client 1.9.4 uses our server", clients::legacy_python),
    ("everything", "Our client uses server-everything", servers::everything),
    ("python-server", "Our client uses a Python 2.4 server", servers::python),
    ("login-python", "cargo mcp signs in to Python 1.30 and 2.4 servers that are their own issuers", login::python),
    ("login-oidc", "We sign in, refresh and step up at oidc-provider 8, and verify its tokens", login::oidc_provider),
    ("oauth-proxy", "The official clients, cargo mcp and the conformance suite sign in through the OAuth proxy", oauth_proxy::run),
    ("cluster", "The TypeScript client 1.32 uses three replicas behind nginx", cluster::check),
    ("sessionless", "The TypeScript 1.32 and Python 1.30 clients use three sessionless replicas", cluster::sessionless),
    ("custom", "A custom method passes between the TypeScript SDK and ours, both ways", custom::run),
    ("bundle", "The MCPB tool accepts what cargo mcp package writes, and the TypeScript client runs it", bundle::run),
    ("generated", "Generated clients use server-filesystem and a server of ours", generated::run),
    ("agent", "The example agent uses a Rust server and server-everything", host::check_agent),
    ("models", "Real tool lists convert to valid 2020-12 and to the types of each model vendor's SDK", models::run),
    ("proxy", "The TypeScript clients use server-everything through the proxy", host::check_proxy),
    ("generated-ts", "Generated TypeScript modules call a Rust server and a Python one", generated::typescript),
];

pub(crate) fn run(names: &[String]) -> Result<()> {
    for name in names {
        let list = CHECKS
            .iter()
            .map(|(name, description, _)| format!("\n  {name:<14} {description}"));
        ensure!(
            CHECKS.iter().any(|check| check.0 == name),
            "unknown check `{name}`; name any of these, or none for all:{}",
            list.collect::<String>()
        );
    }

    let mut failed = Vec::new();
    for (name, description, check) in CHECKS {
        if !names.is_empty() && !names.iter().any(|selected| selected == name) {
            continue;
        }
        println!("{name}: {description}");
        let started = Instant::now();
        match check() {
            Ok(()) => println!("{name}: passed in {:.1?}\n", started.elapsed()),
            Err(error) => {
                println!("{name}: FAILED: {error:#}\n");
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
