//! A server on `127.0.0.1:$PORT` that admits anyone who has an account at a provider.
//!
//! It needs `PORT`, `CLIENT_ID` and `CLIENT_SECRET`, and either `AUTHORIZATION_URL`, `TOKEN_URL` and
//! `USER_URL`, or a `PROVIDER`: `github`, `google`, `entra` (with `TENANT`) or `openid` (with
//! `ISSUER` and `USER_URL`). `PUBLIC_URL` defaults to `http://127.0.0.1:$PORT`. Replicas also need
//! `REDIS_URL` and `MCP_STATE_KEY`.

use anyhow::{Context, Result, bail};
use mcp_oauth_proxy::{Access, OAuthProxy, Provider, ProviderToken};
use mcp_sdk::server::KeyRing;
use mcp_sdk::store::RedisStore;
use mcp_sdk::types::RpcError;
use mcp_sdk::{Server, State, mcp_tool};
use serde_json::Value;

struct UserApi {
    client: reqwest::Client,
    url: String,
}

/// Returns the caller's login at the provider.
#[mcp_tool(read_only)]
async fn whoami(token: &ProviderToken, api: &State<UserApi>) -> Result<String, RpcError> {
    let describe = |error: reqwest::Error| RpcError::internal(error.without_url().to_string());
    let request = api.client.get(&api.url).bearer_auth(token.secret());
    let response = request.send().await.map_err(describe)?;
    if response.status() == reqwest::StatusCode::UNAUTHORIZED {
        return Err(token.require_sign_in().await);
    }
    let user: Value = response
        .error_for_status()
        .map_err(describe)?
        .json()
        .await
        .map_err(describe)?;
    let login = ["login", "email", "sub"]
        .into_iter()
        .find_map(|field| user[field].as_str());
    login
        .map(str::to_owned)
        .ok_or_else(|| RpcError::internal("the provider returned no login"))
}

fn read_setting(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("set the environment variable {name}"))
}

/// Returns the provider, and the URL that describes a token's user.
fn read_provider() -> Result<(Provider, String)> {
    let (id, secret) = (read_setting("CLIENT_ID")?, read_setting("CLIENT_SECRET")?);
    Ok(
        match read_setting("PROVIDER").unwrap_or_default().as_str() {
            "github" => (
                Provider::github(id, secret),
                "https://api.github.com/user".into(),
            ),
            "google" => (
                Provider::google(id, secret),
                "https://openidconnect.googleapis.com/v1/userinfo".into(),
            ),
            "entra" => (
                Provider::entra(&read_setting("TENANT")?, id, secret),
                "https://graph.microsoft.com/oidc/userinfo".into(),
            ),
            "openid" => (
                Provider::openid(read_setting("ISSUER")?, id, secret),
                read_setting("USER_URL")?,
            ),
            "" => {
                let (authorization_url, token_url) = (
                    read_setting("AUTHORIZATION_URL")?,
                    read_setting("TOKEN_URL")?,
                );
                let user_url = read_setting("USER_URL")?;
                (
                    Provider::oauth2(authorization_url, token_url, &user_url, id, secret),
                    user_url,
                )
            }
            other => bail!("PROVIDER is {other:?}; expected github, google, entra or openid"),
        },
    )
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().init();
    let port: u16 = read_setting("PORT")?
        .parse()
        .context("PORT is not a port number")?;
    let origin = read_setting("PUBLIC_URL").unwrap_or(format!("http://127.0.0.1:{port}"));
    let public_url = format!("{}/mcp", origin.trim_end_matches('/'));
    let (provider, url) = read_provider()?;
    let client = reqwest::Client::builder()
        .user_agent("oauth-proxy-example")
        .build()?;

    let mut server = Server::new("oauth-proxy", env!("CARGO_PKG_VERSION"))
        .state(UserApi { client, url })
        .tool(WhoamiTool)
        .extension(OAuthProxy::new(public_url, provider, Access::anyone()).name("Example Notes"));
    if let Ok(redis_url) = read_setting("REDIS_URL") {
        let keys = KeyRing::new(read_setting("MCP_STATE_KEY")?)?;
        server = server
            .store(RedisStore::connect(redis_url).await?)
            .key_ring(keys);
    }
    Ok(server.bind(("127.0.0.1", port)).await?.serve().await?)
}
