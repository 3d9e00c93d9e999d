//! A protected server, and a user agent that approves every sign-in.

use std::time::Duration;

use axum::Router;
use futures::{Stream, stream};
use mcp_sdk::auth::{AuthError, Protection, UserAgent, Verifier, VerifyError};
use mcp_sdk::{Principal, Server, mcp_tool};
use serde_json::{Value, json};
pub(crate) use test_support::issuer::{Form, MockIssuer};
use tokio::net::TcpListener;

/// Reads the issuer's state directly, so that it works while the issuer is down.
pub(crate) struct OpaqueTokenVerifier(pub(crate) MockIssuer);

impl Verifier for OpaqueTokenVerifier {
    async fn verify(&self, token: &str, audiences: &[String]) -> Result<Principal, VerifyError> {
        let grant = self.0.state().access_tokens.get(token).cloned();
        let grant = grant.filter(|grant| audiences.contains(&grant["resource"]));
        let grant = grant.ok_or_else(|| VerifyError::invalid(format!("{token} is not active")))?;
        Ok(Principal::new(&grant["user"]).with_scopes(grant["scope"].split(' ')))
    }

    fn issuers(&self) -> Vec<String> {
        vec![self.0.url.clone()]
    }
}

/// The notes server at `url`, which accepts the opaque tokens of `issuer`.
pub(crate) fn build_protected_notes(url: &str, issuer: &MockIssuer) -> Server {
    notes().auth(Protection::new(url, OpaqueTokenVerifier(issuer.clone())).scopes(["read"]))
}

/// Serves [`build_protected_notes`], and returns its URL.
pub(crate) async fn serve_notes(issuer: &MockIssuer) -> String {
    serve_with_url(|url| build_protected_notes(url, issuer)).await
}

/// Approves the sign-in after this delay.
pub(crate) struct ApprovingUser(pub(crate) Duration);

pub(crate) const INSTANT_USER: ApprovingUser = ApprovingUser(Duration::ZERO);

impl UserAgent for ApprovingUser {
    fn redirect_uri(&self) -> &str {
        "com.example.app:/callback"
    }

    async fn authorize(&self, url: &str) -> Result<String, AuthError> {
        tokio::time::sleep(self.0).await;
        let response = build_http_client().get(url).send().await.unwrap();
        Ok(response.headers()["location"].to_str().unwrap().to_owned())
    }
}

/// Approves the sign-in at `page`, and follows the redirect as a browser would.
pub(crate) fn open_in_browser(page: &str) {
    let page = page.to_owned();
    tokio::spawn(async move {
        let redirect = INSTANT_USER.authorize(&page).await.unwrap();
        build_http_client().get(redirect).send().await
    });
}

pub(crate) fn build_http_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

/// A free port, and its origin.
pub(crate) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    (listener, origin)
}

pub(crate) fn run(listener: TcpListener, app: Router) {
    tokio::spawn(async { axum::serve(listener, app).await });
}

/// Builds a server from its own URL, serves it, and returns that URL.
pub(crate) async fn serve_with_url(server: impl FnOnce(&str) -> Server) -> String {
    let (listener, origin) = listen().await;
    let url = format!("{origin}/mcp");
    run(listener, server(&url).into_router());
    url
}

pub(crate) struct Notes;

#[mcp_tool]
impl Notes {
    #[mcp_tool]
    fn whoami(caller: &Principal) -> String {
        caller.subject().to_owned()
    }

    #[mcp_tool(scopes = ["write"])]
    fn write(text: String) -> usize {
        text.len()
    }

    #[mcp_tool(scopes = ["export", "write"])]
    fn export() -> impl Stream<Item = u8> {
        stream::iter(0..3)
    }

    #[mcp_prompt(scopes = ["write"])]
    fn draft() -> String {
        "Write a note.".to_owned()
    }

    #[mcp_resource(uri = "notes://mine", cache = "1h")]
    fn mine(caller: &Principal) -> String {
        caller.subject().to_owned()
    }

    #[mcp_resource(uri = "notes://audit", scopes = ["write"])]
    fn audit() -> String {
        "Nothing yet.".to_owned()
    }
}

pub(crate) fn notes() -> Server {
    Server::new("notes", "1").tools(Notes)
}

/// A request under 2026-07-28.
pub(crate) fn build_stateless_request(
    url: &str,
    method: &str,
    mut params: Value,
) -> reqwest::RequestBuilder {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}, "extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    let mut request = build_http_client()
        .post(url)
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method);
    if let Some(name) = ["name", "uri", "taskId"]
        .iter()
        .find_map(|key| params[key].as_str())
    {
        request = request.header("mcp-name", name);
    }
    request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}
