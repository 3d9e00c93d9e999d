//! The trait for token verification.

use std::error::Error;
use std::fmt;

use crate::Principal;

/// Maps a bearer token to its caller. It is called for every request.
///
/// [`JwtVerifier`](super::JwtVerifier), [`IntrospectionVerifier`](super::IntrospectionVerifier) and
/// [`StaticTokens`](super::StaticTokens) are included. Implement this for keys in a database.
///
/// ```
/// # mod mcp_sdk { pub use mcp_auth::{self as auth, Principal}; }
/// use mcp_sdk::Principal;
/// use mcp_sdk::auth::{Verifier, VerifyError};
///
/// struct ApiKeys;
/// # async fn owner_of(_: &str) -> std::io::Result<Option<String>> { Ok(None) }
///
/// impl Verifier for ApiKeys {
///     async fn verify(&self, token: &str, _: &[String]) -> Result<Principal, VerifyError> {
///         let owner = owner_of(token).await.map_err(VerifyError::unavailable)?;
///         owner.map(Principal::new).ok_or_else(|| VerifyError::invalid("the key is unknown"))
///     }
/// }
/// ```
pub trait Verifier: Send + Sync + 'static {
    /// Returns the caller that `token` identifies.
    ///
    /// `audiences` are this server's URLs. If the token's issuer serves other resources too, reject
    /// a token that was issued for none of these.
    fn verify(
        &self,
        token: &str,
        audiences: &[String],
    ) -> impl Future<Output = Result<Principal, VerifyError>> + Send;

    /// The authorization servers where a client can get a token. With none, which is the default,
    /// the server publishes no metadata.
    fn issuers(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The reason that a [`Verifier`] did not accept a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    message: String,
    is_unavailable: bool,
}

impl VerifyError {
    /// The token is invalid. The caller receives 401 with `reason`.
    pub fn invalid(reason: impl fmt::Display) -> Self {
        Self {
            message: reason.to_string(),
            is_unavailable: false,
        }
    }

    /// The token could not be checked. The caller gets 503 and keeps its token; `cause` is logged.
    pub fn unavailable(cause: impl fmt::Display) -> Self {
        Self {
            message: cause.to_string(),
            is_unavailable: true,
        }
    }

    /// Whether this is from [`unavailable`](Self::unavailable), and so says nothing of the token.
    pub fn is_unavailable(&self) -> bool {
        self.is_unavailable
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for VerifyError {}
