//! The `auth/*` scenarios.

use anyhow::{Context, Result};
use mcp_sdk::auth::{
    AuthError, AuthErrorKind, ClientIdentity, IdentityProvider, OAuth, SigningKey, UserAgent,
};
use serde_json::Value;

/// The suite's issuer expects this id, and does not fetch it.
const METADATA_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

/// The settings for `scenario`, named without its `auth/`.
pub(crate) fn settings(scenario: &str, context: &Value) -> Result<OAuth> {
    let text = |name: &str| {
        let found = context[name].as_str().map(str::to_owned);
        found.with_context(|| format!("the context has no {name}"))
    };
    let client = || text("client_id").map(ClientIdentity::new);
    let with_secret = || anyhow::Ok(client()?.secret(text("client_secret")?));
    let always = |token: String| move || std::future::ready(Ok(token.clone()));
    let for_user = || anyhow::Ok(OAuth::authorization_code(Redirected::new()?));
    let oauth = match scenario {
        "basic-cimd" => for_user()?.metadata_document(METADATA_DOCUMENT),
        "pre-registration" => for_user()?.client(with_secret()?),
        "dpop" | "dpop-nonce" => for_user()?.dpop(),
        "client-credentials-basic" => OAuth::client_credentials(with_secret()?),
        "client-credentials-jwt" => OAuth::client_credentials(
            client()?.key(SigningKey::from_pem(text("private_key_pem")?)?),
        ),
        "enterprise-managed-authorization" => {
            let at_provider = ClientIdentity::new(text("idp_client_id")?);
            let provider = IdentityProvider::new(
                text("idp_issuer")?,
                at_provider,
                always(text("idp_id_token")?),
            );
            OAuth::enterprise(with_secret()?, provider)
        }
        "wif-jwt-bearer" => OAuth::workload(always(text("valid_jwt")?)).client(client()?),
        _ => for_user()?,
    };
    // The suite starts each issuer on a random port, and its context does not name it.
    Ok(oauth.trust_discovered_issuer())
}

/// The suite's issuers show no page: they redirect at once.
struct Redirected(reqwest::Client);

impl Redirected {
    fn new() -> Result<Self> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Ok(Self(
            client.redirect(reqwest::redirect::Policy::none()).build()?,
        ))
    }
}

impl UserAgent for Redirected {
    fn redirect_uri(&self) -> &str {
        "http://127.0.0.1:3000/callback"
    }

    async fn authorize(&self, url: &str) -> Result<String, AuthError> {
        let response = self.0.get(url).send().await;
        let response = response
            .map_err(|error| AuthError::new(AuthErrorKind::Unavailable, error.to_string()))?;
        let location = response
            .headers()
            .get("location")
            .and_then(|location| location.to_str().ok());
        location
            .map(str::to_owned)
            .ok_or_else(|| AuthError::new(AuthErrorKind::Denied, "the issuer did not redirect"))
    }
}
