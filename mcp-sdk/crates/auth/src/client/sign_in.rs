//! Sign-in and revocation without an MCP connection, for a `login` command.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use reqwest::{Request, Url};

use super::authorization_code::NoopObserver;
use super::challenge::Challenge;
use super::clock::unix_millis;
use super::credentials::Credentials;
use super::oauth::OAuth;
use super::obtain::obtain_token;
use super::token::TokenClient;
use super::{discovery, renewal};
use crate::error::AuthError;
use crate::error::AuthErrorKind::Invalid;
use crate::http_client;
use mcp_protocol as protocol;

impl OAuth {
    /// Signs in to the server at `url` now, whatever is saved, and saves the outcome in the store.
    pub async fn sign_in(&self, url: &str) -> Result<Credentials, AuthError> {
        let server = Url::parse(url).map_err(|error| {
            Invalid.with_message(format!("the server's URL is not valid: {error}"))
        })?;
        http_client::parse_secure_url("the server", &http_client::to_canonical_url(&server))?;
        let mut probe = Request::new(Method::POST, server.clone());
        probe
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        probe.headers_mut().insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        let ping = protocol::method::Method::Ping.name();
        let body = format!(r#"{{"jsonrpc":"2.0","id":0,"method":"{ping}"}}"#);
        *probe.body_mut() = Some(body.into());
        let response = self.http_client.send(probe).await?;
        let challenge = (response.status == StatusCode::UNAUTHORIZED)
            .then(|| Challenge::read(&response.headers));
        let target = discovery::discover(
            &self.http_client,
            &server,
            challenge.as_ref(),
            self.issuer_policy(None),
        )
        .await?;
        let mut requested = Credentials::new(
            &target.issuer.issuer,
            &http_client::to_canonical_url(&server),
            &target.resource,
        );
        // Report a broken store before the user signs in.
        self.load(&requested.issuer, &requested.server).await?;
        renewal::select_scopes(
            self,
            &target,
            &challenge.unwrap_or_default(),
            &mut requested,
        );
        let mut credentials = obtain_token(self, &target, requested, Some(&NoopObserver)).await?;
        credentials.changed_at = unix_millis();
        self.save(&credentials).await.map(|()| credentials)
    }

    /// Revokes these credentials at the issuer (RFC 7009). Returns `false` if they have no token,
    /// or the issuer has no revocation endpoint. They stay in the store until you remove them.
    pub async fn revoke(&self, credentials: &Credentials) -> Result<bool, AuthError> {
        let Some(token) = &credentials.token else {
            return Ok(false);
        };
        let server = http_client::parse_secure_url("the server", &credentials.server)?;
        let issuer =
            discovery::fetch_issuer_metadata(&self.http_client, &server, &credentials.issuer)
                .await?;
        let Some(address) = issuer.revocation_endpoint.as_deref() else {
            return Ok(false);
        };
        let url = issuer.endpoint("revocation endpoint", Some(address))?;
        let token_client = TokenClient {
            http_client: &self.http_client,
            issuer: &issuer,
            client: self.select_client(credentials),
            dpop_key: None,
        };
        // Revoking a refresh token ends its access tokens too, where the issuer can do that.
        let token = token.refresh.as_ref().unwrap_or(&token.access);
        token_client
            .post(url, vec![("token", token.clone())])
            .await?;
        Ok(true)
    }
}
