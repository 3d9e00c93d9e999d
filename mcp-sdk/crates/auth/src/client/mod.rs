//! The OAuth client: obtains, stores and sends tokens.
//!
//! The token requests are written here and not with the `oauth2` crate. That covers three of the
//! five grants and none of discovery, registration, `iss`, signed assertions or DPoP, and it needs
//! chrono and second copies of rand and sha2.

mod attempts;
mod authorization_code;
mod authorizer;
mod challenge;
mod clock;
mod credentials;
mod discovery;
mod dpop;
mod file_store;
#[cfg(fuzzing)]
pub mod fuzzing;
mod grant;
mod identity;
mod key;
mod loopback;
mod oauth;
mod obtain;
mod registration;
mod renewal;
mod sign_in;
mod token;

pub use self::attempts::Attempts;
pub use self::authorization_code::{Observer, RedirectFuture, UserAgent};
pub use self::authorizer::Authorizer;
pub use self::credentials::{CredentialStore, Credentials};
pub use self::file_store::FileStore;
pub use self::grant::IdentityProvider;
pub use self::identity::{ClientIdentity, SecretMethod};
pub use self::key::SigningKey;
pub use self::loopback::Loopback;
pub use self::oauth::{OAuth, get_extension_id};
pub use crate::error::is_transient;
