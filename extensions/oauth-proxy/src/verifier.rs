//! Verifies the access tokens that the proxy has issued.

use std::sync::{Arc, OnceLock};

use mcp_sdk::Principal;
use mcp_sdk::auth::{Verifier, VerifyError};

use crate::grant::{TokenKind, get_grant_key};
use crate::provider_token::UnlockedGrant;
use crate::service::{GrantError, Service};

pub(crate) struct GrantVerifier {
    /// Set as the server starts.
    pub(crate) service: Arc<OnceLock<Arc<Service>>>,
    pub(crate) issuer: String,
}

impl Verifier for GrantVerifier {
    /// The audience needs no check: each resource has its own namespace in the storage.
    async fn verify(&self, token: &str, _: &[String]) -> Result<Principal, VerifyError> {
        let reject = || VerifyError::invalid("the access token is unknown, expired or revoked");
        let service = self
            .service
            .get()
            .ok_or_else(|| VerifyError::unavailable("the server has not started"))?;
        let grant_key = get_grant_key(TokenKind::Access.parse_grant_id(token).ok_or_else(reject)?);
        let grant = service
            .load_grant(&grant_key)
            .await
            .map_err(|error| match error {
                GrantError::Revoked => reject(),
                GrantError::Unavailable(reason) => VerifyError::unavailable(reason),
            })?;
        let grant = grant.value;
        let access_token = grant.find_access_token(token).ok_or_else(reject)?;
        let key = access_token.entry.unlock(token).ok_or_else(reject)?;
        Ok(Principal::new(&grant.user.id)
            .with_issuer(service.provider.settings.identifying_url())
            .with_scopes(access_token.scopes.intersection(&grant.scopes))
            .with_claims(grant.user.claims)
            .with_extension(UnlockedGrant {
                service: Arc::clone(service),
                grant_key,
                key,
            }))
    }

    fn issuers(&self) -> Vec<String> {
        vec![self.issuer.clone()]
    }
}
