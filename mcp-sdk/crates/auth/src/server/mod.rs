//! Checks the tokens that callers present.

pub mod authenticator;
mod claims;
mod introspection;
mod jwt;
mod key_set;
mod protection;
mod static_tokens;
mod token_cache;
mod verifier;

pub use self::introspection::IntrospectionVerifier;
pub use self::jwt::{Algorithm, JwtVerifier};
pub use self::protection::Protection;
pub use self::static_tokens::StaticTokens;
pub use self::verifier::{Verifier, VerifyError};
