//! A user's identity at the provider.

use mcp_sdk::types::JsonObject;
use serde::{Deserialize, Serialize};

/// A user as the provider describes them, for [`Access::function`](crate::Access::function).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct User {
    pub(crate) id: String,
    pub(crate) login: Option<String>,
    pub(crate) verified_emails: Vec<String>,
    pub(crate) verified_domains: Vec<String>,
    pub(crate) organizations: Vec<String>,
    pub(crate) claims: JsonObject,
}

impl User {
    /// The provider's immutable id of the user, which is the principal's subject.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The user name, at GitHub and at a plain OAuth 2 provider.
    pub fn login(&self) -> Option<&str> {
        self.login.as_deref()
    }

    /// The email addresses that the provider has verified. GitHub reports them only with the scope
    /// `user:email`, and Entra reports none.
    pub fn verified_emails(&self) -> &[String] {
        &self.verified_emails
    }

    /// The claims of the ID token and the fields of the user endpoint. They are also the
    /// principal's claims.
    pub fn claims(&self) -> &JsonObject {
        &self.claims
    }
}
