//! The error of the OAuth client.

use std::error::Error;
use std::fmt;

/// A failure to get a token. Its text holds no token, code or secret.
#[derive(Clone, Debug)]
pub struct AuthError {
    kind: AuthErrorKind,
    message: String,
    /// A retry may succeed without involving the user.
    #[cfg_attr(not(feature = "client"), allow(dead_code))]
    pub(crate) is_transient: bool,
}

/// The category of an [`AuthError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuthErrorKind {
    /// The user must sign in, and this client cannot prompt them.
    SignInRequired,
    /// The user or the issuer denied the request, or the sign-in timed out.
    Denied,
    /// The server requires scopes that the issuer did not grant.
    InsufficientScope,
    /// The server rejects a token that has just been issued for it.
    TokenRejected,
    /// An address, a resource, an issuer or a redirect failed a security check.
    Untrusted,
    /// The server or the issuer does not support the flow, or violates the protocol.
    Unsupported,
    /// The issuer, a metadata document or the credential store could not be reached.
    Unavailable,
    /// A setting or a key is not valid.
    Invalid,
}

impl AuthError {
    /// An error with this text, for a user agent to return.
    pub fn new(kind: AuthErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            is_transient: false,
        }
    }

    /// The category of the failure.
    pub fn kind(&self) -> AuthErrorKind {
        self.kind
    }
}

/// Whether a retry may succeed without involving the user.
#[cfg(feature = "client")]
pub fn is_transient(error: &AuthError) -> bool {
    error.is_transient
}

impl AuthErrorKind {
    pub(crate) fn with_message(self, message: impl Into<String>) -> AuthError {
        AuthError::new(self, message)
    }
}

impl fmt::Display for AuthError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for AuthError {}

/// Truncates a peer's text, quotes it and escapes its control characters.
pub(crate) fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(300).collect::<String>())
}
