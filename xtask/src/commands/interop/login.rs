//! `cargo mcp login` at real issuers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::support::process::{Service, binary, output, succeed};
use crate::support::runtime::{Node, Python, scratch};
use crate::support::workspace;

pub(super) fn python() -> Result<()> {
    let user = User::new(&Node::set_up()?, "login-python")?;
    for version in ["previous", "current"] {
        let python = Python::set_up(version)?;
        for defaults in ["", "read"] {
            let mut server = python.script(&format!("python/{version}/protected.py"));
            server
                .env("PYTHONPATH", "python")
                .env("DEFAULT_SCOPES", defaults);
            let server = Service::start(&mut server)?;
            user.check_login_refresh_and_step_up(&server.url("/mcp"))
                .with_context(|| format!("the {version} SDK, with default scopes {defaults:?}"))?;
        }
    }
    Ok(())
}

pub(super) fn oidc_provider() -> Result<()> {
    let (node, rust_binary) = (Node::set_up()?, binary("interop-protected")?);
    let user = User::new(&node, "login-oidc")?;
    for format in ["jwt", "opaque"] {
        let issuer = Service::start(
            node.script("typescript/issuer.ts")
                .env("TOKEN_FORMAT", format),
        )?;
        let mut server = Command::new(&rust_binary);
        server
            .env("ISSUER", issuer.url(""))
            .env("TOKEN_FORMAT", format);
        let server = Service::start(&mut server)?;
        let url = server.url("/mcp");
        user.check_login_refresh_and_step_up(&url)
            .with_context(|| format!("with {format} tokens"))?;
        succeed(
            Command::new(&rust_binary)
                .arg(&url)
                .env("BROWSER", &user.browser),
        )?;
    }
    Ok(())
}

pub(super) struct User {
    cli: PathBuf,
    browser: PathBuf,
    credentials: PathBuf,
}

impl User {
    pub(super) fn new(node: &Node, name: &str) -> Result<Self> {
        let directory = scratch(name)?;
        // `$BROWSER` is one program, with no arguments.
        let (browser, visit) = (
            directory.join("browser"),
            node.script("typescript/visit.ts"),
        );
        let tokens = std::iter::once(visit.get_program()).chain(visit.get_args());
        let tokens =
            tokens.map(|token| format!("'{}' ", token.to_string_lossy().replace('\'', r"'\''")));
        fs::write(
            &browser,
            format!("#!/bin/sh\nexec {}\"$1\"\n", tokens.collect::<String>()),
        )?;
        succeed(Command::new("chmod").arg("+x").arg(&browser))?;
        Ok(Self {
            cli: binary("cargo-mcp")?,
            browser,
            credentials: directory.join("credentials.json"),
        })
    }

    /// The server's tool `scopes` returns the scopes of the caller's token.
    fn check_login_refresh_and_step_up(&self, url: &str) -> Result<()> {
        let expect_scopes = |expected: &str| {
            let scopes = self.run(&["call", url, "scopes"])?;
            ensure!(
                scopes.contains(expected),
                "the token has {scopes:?}, and not {expected:?}"
            );
            Ok(())
        };
        self.run(&["login", url])?;
        expect_scopes("read")?;
        self.invalidate_access_token()?;
        expect_scopes("read").context("after a refresh")?;
        self.run(&["login", url, "--scope", "read write"])?;
        expect_scopes("write")?;
        self.run(&["logout", url]).map(drop)
    }

    /// `call` opens no browser, so after this only a refresh can authorize it.
    pub(super) fn invalidate_access_token(&self) -> Result<()> {
        let mut saved: Value = serde_json::from_str(&workspace::read(&self.credentials)?)?;
        let token = saved.pointer_mut("/credentials/0/token/access");
        *token.context("no token was saved")? = "invalid".into();
        Ok(fs::write(&self.credentials, saved.to_string())?)
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Result<String> {
        let log = self.credentials.with_file_name("stderr.txt");
        let mut cli = Command::new(&self.cli);
        cli.args(arguments)
            .env("BROWSER", &self.browser)
            .env("MCP_CREDENTIALS", &self.credentials)
            .stderr(fs::File::create(&log)?);
        let (status, stdout) = output(&mut cli)?;
        ensure!(
            status.success(),
            "`cargo mcp {}`: {}",
            arguments.join(" "),
            workspace::read(&log)?
        );
        Ok(stdout)
    }
}
