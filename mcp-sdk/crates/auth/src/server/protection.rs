//! A server's authorization settings.

use std::fmt;

use futures_util::future::BoxFuture;

use super::static_tokens::StaticTokens;
use super::verifier::{Verifier, VerifyError};
use crate::Principal;

/// A server's authorization requirements. Pass it to `Server::auth`.
///
/// ```
/// # mod mcp_sdk { pub use mcp_auth::{self as auth, Principal}; }
/// use mcp_sdk::auth::{JwtVerifier, Protection};
///
/// let verifier = JwtVerifier::new("https://login.example.com");
/// let protection = Protection::new("https://notes.example.com/mcp", verifier).scopes(["notes:read"]);
/// ```
#[must_use = "give the settings to `Server::auth`"]
pub struct Protection {
    pub(super) resource: Option<String>,
    pub(super) verifier: Box<dyn ErasedVerifier>,
    pub(super) issuers: Vec<String>,
    pub(super) scopes: Vec<String>,
    pub(super) scope_prefix: String,
    /// Each pair is a scope and one that it includes.
    pub(super) includes: Vec<(String, String)>,
    pub(super) root_metadata: bool,
}

impl Protection {
    /// Requires a token that `verifier` accepts.
    ///
    /// `resource` is the endpoint's URL as clients write it, in front of any proxy or nesting. It is
    /// the audience of tokens, so it is never taken from a request. Its host is
    /// allowed, as by `Server::allow_host`.
    pub fn new(resource: impl Into<String>, verifier: impl Verifier) -> Self {
        Self::with(Some(resource.into()), verifier)
    }

    fn with(resource: Option<String>, verifier: impl Verifier) -> Self {
        Self {
            resource,
            issuers: verifier.issuers(),
            verifier: Box::new(verifier),
            scopes: Vec::new(),
            scope_prefix: String::new(),
            includes: Vec::new(),
            root_metadata: true,
        }
    }

    /// The scopes that every request needs, and that a client requests first. A function names any
    /// further ones with `scopes = [..]`.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// The prefix that the issuer requires on this server's scopes, such as `api://notes/`.
    ///
    /// The server's code names scopes without it. Challenges and metadata tell clients to request
    /// them with it, and a token may have them either way.
    pub fn scope_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.scope_prefix = prefix.into();
        self
    }

    /// Gives a caller that has `broad` the `narrow` scopes too, and whatever those include.
    pub fn scope_includes(
        mut self,
        broad: &str,
        narrow: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.includes.extend(
            narrow
                .into_iter()
                .map(|narrow| (broad.to_owned(), narrow.into())),
        );
        self
    }

    /// Whether the metadata is also at the bare `/.well-known/oauth-protected-resource`. It is by
    /// default. Of several servers merged in one router, only one can have that path.
    pub fn root_metadata(mut self, enabled: bool) -> Self {
        self.root_metadata = enabled;
        self
    }

    /// `scope` with the issuer's prefix.
    pub(super) fn add_scope_prefix(&self, scope: &str) -> String {
        let prefix = &self.scope_prefix;
        format!("{prefix}{}", scope.strip_prefix(prefix).unwrap_or(scope))
    }

    /// Adds the unprefixed and the implied scopes to `principal`.
    pub(super) fn expand_scopes(&self, principal: Principal) -> Principal {
        if self.includes.is_empty() && self.scope_prefix.is_empty() {
            return principal;
        }
        let mut scopes = principal.scopes().to_vec();
        let short = (principal.scopes().iter())
            .filter_map(|scope| scope.strip_prefix(&self.scope_prefix))
            .filter(|scope| !principal.has_scope(scope));
        scopes.extend(short.map(str::to_owned));
        while let Some((_, narrow)) = (self.includes.iter())
            .find(|(broad, narrow)| scopes.contains(broad) && !scopes.contains(narrow))
        {
            scopes.push(narrow.clone());
        }
        principal.with_scopes(scopes)
    }
}

/// Fixed tokens have no issuer and no audience, so they need no URL.
impl From<StaticTokens> for Protection {
    fn from(tokens: StaticTokens) -> Self {
        Self::with(None, tokens)
    }
}

impl fmt::Debug for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Protection")
            .field("resource", &self.resource)
            .field("issuers", &self.issuers)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

pub(super) trait ErasedVerifier: Send + Sync {
    fn verify<'a>(
        &'a self,
        token: &'a str,
        audiences: &'a [String],
    ) -> BoxFuture<'a, Result<Principal, VerifyError>>;
}

impl<V: Verifier> ErasedVerifier for V {
    fn verify<'a>(
        &'a self,
        token: &'a str,
        audiences: &'a [String],
    ) -> BoxFuture<'a, Result<Principal, VerifyError>> {
        Box::pin(async move { Verifier::verify(self, token, audiences).await })
    }
}
