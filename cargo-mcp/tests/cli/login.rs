//! `login` and `logout`, and the commands that use their credentials.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use mcp_sdk::auth::{IntrospectionVerifier, Protection};
use mcp_sdk::{Principal, Server, mcp_tool};
use tempfile::TempDir;
use test_support::issuer::MockIssuer;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::{Run, command};

#[mcp_tool]
fn whoami(caller: &Principal) -> String {
    caller.subject().to_owned()
}

#[mcp_tool(scopes = ["write"])]
fn write() -> String {
    "written".to_owned()
}

/// An issuer, a server that it protects, and an empty credentials directory.
struct TestEnvironment {
    runtime: Runtime,
    issuer: MockIssuer,
    url: String,
    file: PathBuf,
    /// The value of `$MCP_CLIENT_SECRET`.
    client_secret: &'static str,
    _directory: TempDir,
}

impl TestEnvironment {
    fn new() -> Self {
        let runtime = Runtime::new().unwrap();
        let issuer = runtime.block_on(MockIssuer::start());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let verifier =
            IntrospectionVerifier::new(&issuer.url, "notes", "password").cache(Duration::ZERO, 0);
        let server = Server::new("notes", "1")
            .tool(WhoamiTool)
            .tool(WriteTool)
            .auth(Protection::new(&url, verifier).scopes(["read"]));
        runtime.spawn(async { axum::serve(listener, server.into_router()).await });
        let directory = tempfile::tempdir().unwrap();
        Self {
            runtime,
            issuer,
            url,
            file: directory.path().join("config/credentials.json"),
            client_secret: "",
            _directory: directory,
        }
    }

    /// Runs a command on the server, and visits any sign-in page that it prints.
    fn run(&self, name: &str, rest: &[&str]) -> Run {
        let mut child = command(&[&[name, &self.url], rest].concat())
            .env("MCP_CREDENTIALS", &self.file)
            .env("MCP_CLIENT_SECRET", self.client_secret)
            .spawn()
            .unwrap();
        let (mut stdout, mut stderr) = (String::new(), String::new());
        for line in BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap)
        {
            if line
                .trim()
                .starts_with(&format!("{}/authorize", self.issuer.url))
            {
                let browser = reqwest::Client::builder()
                    .no_proxy()
                    .tls_certs_only([])
                    .build()
                    .unwrap();
                self.runtime
                    .block_on(async { browser.get(line.trim()).send().await })
                    .unwrap();
            }
            stderr += &line;
        }
        child
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut stdout)
            .unwrap();
        assert!(
            !stdout.contains("secret") && !stderr.contains("secret"),
            "{stdout}{stderr}"
        );
        Run {
            status: child.wait().unwrap().code().unwrap(),
            stdout,
            stderr,
        }
    }
}

#[test]
fn a_sign_in_serves_later_commands_until_logout() {
    let environment = TestEnvironment::new();
    environment
        .run("call", &["whoami"])
        .fails(2, "cargo mcp login");
    environment.run("login", &["--no-browser"]).prints("");
    environment.run("call", &["whoami"]).prints("first\n");

    environment.issuer.state().access_tokens.clear();
    environment.run("call", &["whoami"]).prints("first\n");
    environment
        .run("call", &["whoami", "-H", "Authorization: Bearer other"])
        .fails(2, "not active");

    environment.run("logout", &[]).prints("");
    assert_eq!(environment.issuer.find_requests("/revoke").len(), 1);
    assert!(environment.issuer.state().refresh_tokens.is_empty());
    assert!(
        !std::fs::read_to_string(&environment.file)
            .unwrap()
            .contains("secret")
    );
    environment.run("list", &[]).fails(2, "cargo mcp login");
    environment.run("logout", &[]).fails(0, "no sign-in");
}

#[test]
fn a_missing_scope_is_named_and_login_can_add_it() {
    let environment = TestEnvironment::new();
    environment.run("login", &["--no-browser"]).prints("");
    environment
        .run("call", &["write"])
        .fails(2, r#"scopes "read write"; sign in with `cargo mcp login"#);
    environment
        .run("login", &["--no-browser", "--scope", "read write"])
        .prints("");
    environment.run("call", &["write"]).prints("written\n");
}

#[test]
fn a_corrupt_file_is_reported_before_the_user_signs_in() {
    let environment = TestEnvironment::new();
    std::fs::create_dir_all(environment.file.parent().unwrap()).unwrap();
    std::fs::write(&environment.file, "{").unwrap();
    environment
        .run("login", &["--no-browser"])
        .fails(2, "repair or delete");
    assert!(environment.issuer.find_requests("/authorize").is_empty());
    assert_eq!(std::fs::read_to_string(&environment.file).unwrap(), "{");
}

#[test]
fn login_uses_the_registered_redirect_uri() {
    let environment = TestEnvironment::new();
    let uri = format!(
        "http://localhost:{}/oauth/done",
        test_support::find_free_port()
    );
    environment
        .run(
            "login",
            &["--no-browser", "--client-id", "app", "--redirect-uri", &uri],
        )
        .prints("");
    assert_eq!(
        environment.issuer.find_requests("/authorize")[0]["redirect_uri"],
        uri
    );
    environment.run("call", &["whoami"]).prints("first\n");
    environment
        .run("login", &["--redirect-uri", "https://localhost/callback"])
        .fails(2, "http URL on loopback");
}

#[test]
fn a_client_secret_requires_the_issuer_flag() {
    let mut environment = TestEnvironment::new();
    environment.client_secret = "secret-1";
    environment
        .run("login", &["--no-browser", "--client-id", "app"])
        .fails(2, "--issuer");
    assert!(environment.issuer.state().requests.is_empty());
    environment
        .run(
            "login",
            &[
                "--no-browser",
                "--client-id",
                "app",
                "--issuer",
                &environment.issuer.url,
            ],
        )
        .prints("");
}
