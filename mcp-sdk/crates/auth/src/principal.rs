//! The identity of a caller.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use mcp_types::JsonObject;
use serde_json::Value;

/// The authenticated caller. A function takes it as `&Principal`.
///
/// It comes from the server's token verifier, from a tower layer that puts one in the request's
/// extensions, or from `Server::local_principal`. Sessions,
/// streams, tasks and request state belong to the issuer and subject that made them.
#[derive(Clone)]
pub struct Principal(Arc<Identity>);

#[derive(Clone, Default)]
struct Identity {
    subject: String,
    issuer: Option<String>,
    scopes: Vec<String>,
    /// Shared, because the server may clone a cached principal on each request to add scopes.
    claims: Arc<JsonObject>,
    extensions: Vec<Arc<dyn Any + Send + Sync>>,
}

// An identity is immutable once it is shared.
impl RefUnwindSafe for Identity {}
impl UnwindSafe for Identity {}

impl Principal {
    /// A caller with this subject and no scopes.
    pub fn new(subject: impl Into<String>) -> Self {
        Self(Arc::new(Identity {
            subject: subject.into(),
            ..Identity::default()
        }))
    }

    /// Sets the issuer that authenticated the subject.
    #[must_use]
    pub fn with_issuer(mut self, issuer: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).issuer = Some(issuer.into());
        self
    }

    /// Attaches a value that a verifier passes to functions, such as a credential. It is not a
    /// claim, and is never logged or stored.
    #[must_use]
    pub fn with_extension<T: Any + Send + Sync>(mut self, value: T) -> Self {
        Arc::make_mut(&mut self.0).extensions.push(Arc::new(value));
        self
    }

    /// The value of type `T` that was [attached](Self::with_extension) last.
    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.0
            .extensions
            .iter()
            .rev()
            .find_map(|value| value.downcast_ref())
    }

    /// Sets the granted scopes.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the caller's other claims.
    #[must_use]
    pub fn with_claims(mut self, claims: JsonObject) -> Self {
        Arc::make_mut(&mut self.0).claims = Arc::new(claims);
        self
    }

    /// The caller's id, unique for its issuer.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// The issuer that authenticated the subject.
    pub fn issuer(&self) -> Option<&str> {
        self.0.issuer.as_deref()
    }

    /// The granted scopes.
    pub fn scopes(&self) -> &[String] {
        &self.0.scopes
    }

    /// Whether `scope` is granted.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.0.scopes.iter().any(|granted| granted == scope)
    }

    /// A claim of the caller's token.
    pub fn claim(&self, name: &str) -> Option<&Value> {
        self.0.claims.get(name)
    }

    /// All the claims of the caller's token.
    pub fn claims(&self) -> &JsonObject {
        &self.0.claims
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Principal")
            .field("subject", &self.0.subject)
            .field("issuer", &self.0.issuer)
            .field("scopes", &self.0.scopes)
            .finish_non_exhaustive()
    }
}
