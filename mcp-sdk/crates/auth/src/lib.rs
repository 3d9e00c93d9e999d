//! The implementation of `mcp_sdk::auth`: token verification (feature `server`) and the OAuth
//! client (feature `client`).
//!
//! A server starts at `Protection`, which it passes to `Server::auth`. A client starts at `OAuth`,
//! which it passes to `ClientBuilder::auth`. Each needs its HTTP feature too.

#![allow(missing_docs, reason = "only what `mcp-sdk` re-exports is public API")]

#[cfg(feature = "client")]
pub mod client;
#[cfg(any(feature = "client", all(feature = "oauth", feature = "server")))]
mod error;
#[cfg(any(feature = "client", all(feature = "oauth", feature = "server")))]
mod http_client;
#[cfg(any(feature = "client", all(feature = "oauth", feature = "server")))]
mod issuer;
mod principal;
#[cfg(all(feature = "oauth", feature = "server"))]
pub mod server;

#[cfg(feature = "client")]
pub use self::client::{
    ClientIdentity, CredentialStore, Credentials, FileStore, IdentityProvider, Loopback, OAuth,
    SecretMethod, SigningKey, UserAgent,
};
#[cfg(any(feature = "client", all(feature = "oauth", feature = "server")))]
pub use self::error::{AuthError, AuthErrorKind};
pub use self::principal::Principal;
#[cfg(all(feature = "oauth", feature = "server"))]
pub use self::server::Protection;
#[cfg(all(feature = "oauth", feature = "server"))]
pub use self::server::{
    Algorithm, IntrospectionVerifier, JwtVerifier, StaticTokens, Verifier, VerifyError,
};
