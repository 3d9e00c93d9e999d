//! The OAuth provider at which users have their accounts.

mod identity;
mod oauth_client;
mod settings;
mod transport;

pub(crate) use self::oauth_client::{Attempt, ProviderClient, ProviderTokens};
pub use self::settings::Provider;
pub(crate) use self::transport::{ProviderError, read_response};
