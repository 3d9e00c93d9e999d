//! Verifies a fixed set of tokens.

use std::collections::HashMap;
use std::fmt;

use sha2::{Digest, Sha256};

use super::verifier::{Verifier, VerifyError};
use crate::Principal;

/// A [`Verifier`] with a fixed set of tokens, for a server that has no issuer.
///
/// ```
/// # mod mcp_sdk { pub use mcp_auth::{self as auth, Principal}; }
/// use mcp_sdk::Principal;
/// use mcp_sdk::auth::StaticTokens;
///
/// # let secret = "long and random";
/// let tokens = StaticTokens::new().token(secret, Principal::new("ci").with_scopes(["deploy"]));
/// ```
#[derive(Clone, Default)]
#[must_use = "give the tokens to `Server::auth`"]
pub struct StaticTokens {
    /// Keyed by digest, so that lookup time reveals nothing about a token.
    principals: HashMap<[u8; 32], Principal>,
}

impl StaticTokens {
    /// A verifier with no tokens.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts `token`, with surrounding whitespace trimmed, as `principal`. It should be long and
    /// random.
    ///
    /// # Panics
    ///
    /// If `token` is empty, as when the variable that should hold it is not set.
    #[track_caller]
    pub fn token(mut self, token: impl AsRef<str>, principal: Principal) -> Self {
        let token = token.as_ref().trim();
        assert!(
            !token.is_empty(),
            "the token of {:?} is empty",
            principal.subject()
        );
        self.principals
            .insert(Sha256::digest(token).into(), principal);
        self
    }
}

impl Verifier for StaticTokens {
    async fn verify(&self, token: &str, _: &[String]) -> Result<Principal, VerifyError> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        self.principals
            .get(&digest)
            .cloned()
            .ok_or_else(|| VerifyError::invalid("the token is unknown"))
    }
}

impl fmt::Debug for StaticTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.principals.values()).finish()
    }
}
