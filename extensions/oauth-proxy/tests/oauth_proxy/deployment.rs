//! A protected server, and a registered client's requests to it.

use mcp_oauth_proxy::{Access, OAuthProxy, Provider, ProviderToken};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Principal, Server, mcp_tool};
use reqwest::Response;
use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use crate::browser::{Browser, create_http_client, get_parameter};
use crate::mock_provider::MockProvider;

pub(crate) const REDIRECT_URI: &str = "https://host.test/callback";
/// The example of RFC 7636, appendix B.
pub(crate) const CODE_VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CODE_CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// Describes the caller.
#[mcp_tool]
fn describe_caller(principal: &Principal) -> String {
    format!(
        "{} {:?} {}",
        principal.subject(),
        principal.scopes(),
        json!(principal.claims())
    )
}

/// Returns the provider's token, and its `Debug` form.
#[mcp_tool]
fn get_provider_token(token: &ProviderToken) -> String {
    format!("{} {token:?}", token.secret())
}

/// Acts as if the provider had rejected the token.
#[mcp_tool]
async fn report_rejection(token: &ProviderToken) -> Result<(), RpcError> {
    Err(token.require_sign_in().await)
}

pub(crate) fn create_server(proxy: OAuthProxy) -> Server {
    let server = Server::new("notes", "1.0.0")
        .tool(DescribeCallerTool)
        .tool(GetProviderTokenTool);
    server.tool(ReportRejectionTool).extension(proxy)
}

pub(crate) struct Deployment {
    pub(crate) provider: MockProvider,
    pub(crate) proxy: OAuthProxy,
    /// The origin to which requests go, which a test may point at another replica.
    pub(crate) origin: String,
    pub(crate) client_id: String,
    pub(crate) directory: TempDir,
}

impl Deployment {
    pub(crate) async fn start(access: Access) -> Self {
        Self::start_with(access, create_server).await
    }

    pub(crate) async fn start_with(
        access: Access,
        build_server: impl FnOnce(OAuthProxy) -> Server,
    ) -> Self {
        let (provider, directory) = (MockProvider::start().await, tempfile::tempdir().unwrap());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let github =
            Provider::github_enterprise(&provider.url, "provider-client", "provider-secret");
        let proxy = OAuthProxy::new(format!("{origin}/mcp"), github, access)
            .database_file(directory.path().join("grants"));
        tokio::spawn(
            axum::serve(listener, build_server(proxy.clone()).into_router()).into_future(),
        );
        let mut deployment = Self {
            provider,
            proxy,
            origin,
            client_id: String::new(),
            directory,
        };
        deployment.client_id = deployment.register_public_client("Editor").await;
        deployment
    }

    pub(crate) async fn register(&self, metadata: Value) -> (u16, Value) {
        let request = create_http_client().post(format!("{}/register", self.origin));
        read_json(request.json(&metadata).send().await.unwrap()).await
    }

    pub(crate) async fn register_public_client(&self, name: &str) -> String {
        let uris = [REDIRECT_URI, "http://127.0.0.1/callback"];
        let metadata = json!({"client_name": name, "redirect_uris": uris, "token_endpoint_auth_method": "none"});
        self.register(metadata).await.1["client_id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// A valid authorization request, with `overrides` in place of its parameters.
    pub(crate) fn build_authorization_url(&self, overrides: &[(&str, &str)]) -> Url {
        let defaults = [
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", REDIRECT_URI),
            ("code_challenge", CODE_CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a b&c"),
        ];
        Url::parse_with_params(
            &format!("{}/authorize", self.origin),
            merge(&defaults, overrides),
        )
        .unwrap()
    }

    pub(crate) async fn obtain_code(&self, overrides: &[(&str, &str)]) -> String {
        let url = self.build_authorization_url(overrides);
        get_parameter(&Browser::default().authorize(&url).await, "code")
    }

    pub(crate) async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> (u16, Value) {
        let form = merge(&[("client_id", &self.client_id)], fields);
        let request = create_http_client().post(format!("{}{path}", self.origin));
        read_json(request.form(&form).send().await.unwrap()).await
    }

    pub(crate) async fn redeem(&self, code: &str, overrides: &[(&str, &str)]) -> (u16, Value) {
        let defaults = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", CODE_VERIFIER),
            ("redirect_uri", REDIRECT_URI),
        ];
        self.post_form("/token", &merge(&defaults, overrides)).await
    }

    pub(crate) async fn sign_in(&self) -> Value {
        let (status, tokens) = self.redeem(&self.obtain_code(&[]).await, &[]).await;
        assert_eq!(status, 200, "{tokens}");
        tokens
    }

    pub(crate) async fn refresh(&self, tokens: &Value) -> (u16, Value) {
        let fields = [
            ("grant_type", "refresh_token"),
            ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
        ];
        self.post_form("/token", &fields).await
    }

    pub(crate) async fn send_call(&self, token: &Value, tool: &str) -> Response {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let request = create_http_client()
            .post(format!("{}/mcp", self.origin))
            .bearer_auth(token.as_str().unwrap())
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", tool)
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "_meta": meta}}));
        request.send().await.unwrap()
    }

    /// Returns the tool's text, or else the HTTP status.
    pub(crate) async fn call(&self, tokens: &Value, tool: &str) -> Result<String, u16> {
        let (status, body) = read_json(self.send_call(&tokens["access_token"], tool).await).await;
        body["result"]["content"][0]["text"]
            .as_str()
            .map(str::to_owned)
            .ok_or(status)
    }
}

fn merge<'a>(
    defaults: &[(&'a str, &'a str)],
    overrides: &[(&'a str, &'a str)],
) -> Vec<(&'a str, &'a str)> {
    let is_kept = |(name, _): &&(&str, &str)| overrides.iter().all(|(other, _)| other != name);
    defaults
        .iter()
        .filter(is_kept)
        .chain(overrides)
        .copied()
        .collect()
}

async fn read_json(response: Response) -> (u16, Value) {
    (
        response.status().as_u16(),
        response.json().await.unwrap_or_default(),
    )
}
