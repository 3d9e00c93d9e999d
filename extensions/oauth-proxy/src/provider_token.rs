//! The user's token at the provider, as a tool's parameter.

use std::fmt;
use std::sync::Arc;

use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, FromContext};

use crate::crypto::Key;
use crate::service::{GrantError, Service};

/// The principal's extension from which a [`ProviderToken`] is made.
#[derive(Clone)]
pub(crate) struct UnlockedGrant {
    pub(crate) service: Arc<Service>,
    pub(crate) grant_key: String,
    pub(crate) key: Key,
}

/// The caller's access token at the provider. A function takes it as `&ProviderToken`.
///
/// It is refreshed first if it expires within a minute. If the provider rejects that refresh, the
/// function does not run and the host signs the user in again. The type implements neither
/// `Display` nor `Serialize`, and its `Debug` form omits the token.
///
/// ```
/// use mcp_oauth_proxy::ProviderToken;
/// use mcp_sdk::mcp_tool;
/// use mcp_sdk::types::RpcError;
///
/// /// Returns the status of the caller's profile.
/// #[mcp_tool(read_only)]
/// async fn check_profile(token: &ProviderToken) -> Result<u16, RpcError> {
///     let request = reqwest::Client::new().get("https://api.example.com/me").bearer_auth(token.secret());
///     let response = request.send().await.map_err(|_| RpcError::internal("the API is unreachable"))?;
///     if response.status() == 401 {
///         return Err(token.require_sign_in().await);
///     }
///     Ok(response.status().as_u16())
/// }
/// ```
pub struct ProviderToken {
    secret: String,
    grant: UnlockedGrant,
}

impl ProviderToken {
    /// The token, for the `Authorization` header of a request to the provider.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Ends the caller's grant, and returns the error that makes the host sign the user in again.
    /// Call it when the provider rejects the token. The host then repeats the call.
    pub async fn require_sign_in(&self) -> RpcError {
        let UnlockedGrant {
            service,
            grant_key,
            key,
        } = &self.grant;
        let end_grant = async {
            // A concurrent refresh invalidates this token at some providers, and the grant is still good.
            let tokens = service
                .load_grant(grant_key)
                .await?
                .value
                .open_provider_tokens(key);
            if tokens.is_none_or(|tokens| tokens.access_token == self.secret) {
                service.storage.delete(grant_key).await?;
            }
            Ok(())
        };
        convert_error(end_grant.await.err().unwrap_or(GrantError::Revoked))
    }
}

fn convert_error(error: GrantError) -> RpcError {
    match error {
        GrantError::Revoked => RpcError::new(
            RpcError::SIGN_IN_REQUIRED,
            "the provider no longer accepts the user's token: sign in again",
        ),
        GrantError::Unavailable(reason) => {
            tracing::warn!(reason, "cannot get a provider token");
            RpcError::internal(
                "the user's provider token is temporarily unavailable: try again shortly",
            )
        }
    }
}

impl FromContext for ProviderToken {
    type Error = RpcError;

    async fn from_context(cx: &Context) -> Result<Self, RpcError> {
        let grant = cx
            .principal()
            .and_then(|principal| principal.extension::<UnlockedGrant>());
        let grant = grant.cloned().ok_or_else(|| {
            RpcError::invalid_request(
                "this call needs a caller who signed in through the server's `OAuthProxy`",
            )
        })?;
        let tokens = grant
            .service
            .get_provider_tokens(&grant.grant_key, &grant.key)
            .await;
        let secret = tokens.map_err(convert_error)?.access_token;
        Ok(Self { secret, grant })
    }
}

impl fmt::Debug for ProviderToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderToken").finish_non_exhaustive()
    }
}
