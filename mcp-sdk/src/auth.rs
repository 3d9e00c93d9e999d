//! OAuth for the HTTP transports, behind the cargo feature `auth`, or `auth-server` for a server alone.
//!
//! A server starts at `Protection`, which it passes to `Server::auth`. A client starts at `OAuth`,
//! which it passes to `ClientBuilder::auth`. Each needs its HTTP feature too.

#[cfg(feature = "http-server")]
pub use mcp_auth::Protection;
#[cfg(feature = "server")]
pub use mcp_auth::{
    Algorithm, IntrospectionVerifier, JwtVerifier, StaticTokens, Verifier, VerifyError,
};
pub use mcp_auth::{AuthError, AuthErrorKind};
#[cfg(all(feature = "auth", feature = "http-client"))]
pub use mcp_auth::{
    ClientIdentity, CredentialStore, Credentials, FileStore, IdentityProvider, Loopback, OAuth,
    SecretMethod, SigningKey, UserAgent,
};
