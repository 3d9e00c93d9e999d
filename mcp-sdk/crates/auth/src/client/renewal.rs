//! Renews a token from the cheapest source that works: the store, a refresh, or a new grant.

use std::sync::Arc;

use super::authorizer::{Authorizer, TokenSource};
use super::challenge::Challenge;
use super::clock::unix_millis;
use super::credentials::Credentials;
use super::discovery::{self, DiscoveredIssuer};
use super::grant::Grant;
use super::oauth::{OAuth, to_store_error};
use super::obtain::obtain_token;
use super::token::TokenClient;
use crate::error::AuthError;
use crate::error::AuthErrorKind::{Denied, Unavailable};
use crate::http_client;

/// The reason for a renewal.
pub(super) struct RenewalRequest {
    /// The credentials that were rejected or are about to expire.
    pub(super) stale: Option<Credentials>,
    /// `None` for an early renewal.
    pub(super) challenge: Option<Challenge>,
    pub(super) may_refresh: bool,
    /// Whether `stale` derives from a grant that this client obtained itself.
    pub(super) is_own_grant: bool,
    /// Whether the user may be prompted.
    pub(super) is_interactive: bool,
}

impl RenewalRequest {
    fn step_up(&self) -> Option<&[String]> {
        self.challenge
            .as_ref()
            .filter(|challenge| challenge.is_step_up())
            .map(|challenge| &*challenge.scopes)
    }
}

impl Authorizer {
    pub(super) async fn renew(
        self: Arc<Self>,
        renewal: Arc<RenewalRequest>,
    ) -> Result<(), AuthError> {
        let target = Arc::new(
            self.target(&renewal)
                .await
                .map_err(|error| mark_transient(error, renewal.stale.is_some()))?,
        );
        // Spawned, because a refresh that is cancelled midway loses the rotated token.
        let reusing = tokio::spawn(
            Arc::clone(&self).reuse_or_refresh(Arc::clone(&target), Arc::clone(&renewal)),
        );
        let reused = reusing
            .await
            .map_err(|_| Unavailable.with_message("the refresh was interrupted"))?;
        let Some(mut requested) = reused? else {
            return Ok(());
        };

        // An issuer that has deleted a client shows the user an error and never redirects, so a
        // registration from an earlier run is reused only while its token works.
        if let Some(client) = &mut requested.client
            && !renewal.is_own_grant
            && renewal.step_up().is_none()
        {
            client.registered_redirect_uri = None;
        }
        select_scopes(
            &self.settings,
            &target,
            &renewal.challenge.clone().unwrap_or_default(),
            &mut requested,
        );
        let user = renewal.is_interactive.then_some(&*self.observer);
        let granted = obtain_token(&self.settings, &target, requested, user).await;
        self.save_and_install(
            granted.map_err(|error| {
                mark_transient(
                    error,
                    renewal.stale.is_some() && !self.settings.grant.needs_user(),
                )
            })?,
            TokenSource::Granted,
        )
        .await
    }

    async fn target(&self, renewal: &RenewalRequest) -> Result<DiscoveredIssuer, AuthError> {
        let http_client = &self.settings.http_client;
        if let (None, Some(stale)) = (&renewal.challenge, &renewal.stale) {
            let issuer =
                discovery::fetch_issuer_metadata(http_client, &self.server, &stale.issuer).await?;
            let needs_dpop = stale.token.as_ref().is_some_and(|token| token.is_bound);
            return Ok(DiscoveredIssuer {
                issuer,
                resource: stale.resource.clone(),
                scopes: Vec::new(),
                needs_dpop,
            });
        }
        // Each challenge starts from the server's metadata, since its issuer may have changed.
        let target = discovery::discover(
            http_client,
            &self.server,
            renewal.challenge.as_ref(),
            self.settings.issuer_policy(self.first_issuer.get()),
        )
        .await?;
        if self.settings.client.is_some() || matches!(self.settings.grant, Grant::Workload(_)) {
            self.first_issuer
                .get_or_init(|| target.issuer.issuer.clone());
        }
        Ok(target)
    }

    /// Installs a token from the store or from a refresh. Otherwise returns the credentials that a
    /// new grant starts from.
    async fn reuse_or_refresh(
        self: Arc<Self>,
        target: Arc<DiscoveredIssuer>,
        renewal: Arc<RenewalRequest>,
    ) -> Result<Option<Credentials>, AuthError> {
        let (issuer, server) = (
            &target.issuer.issuer,
            http_client::to_canonical_url(&self.server),
        );
        let _permit = self.refreshing.lock().await;
        let _store_lock = match &self.settings.store {
            Some(store) => Some(store.lock().await.map_err(to_store_error)?),
            None => None,
        };
        let copies = self
            .settings
            .load(issuer, &server)
            .await?
            .into_iter()
            .chain(self.credentials());
        let matching = copies
            .filter(|existing| existing.issuer == *issuer && existing.resource == target.resource);
        let Some(mut existing) = matching.max_by_key(|existing| existing.changed_at) else {
            return Ok(Some(Credentials::new(issuer, &server, &target.resource)));
        };
        let Some(token) = existing
            .token
            .clone()
            .filter(|token| token.is_bound || !target.needs_dpop)
        else {
            return Ok(Some(existing));
        };
        let is_other =
            renewal.stale.as_ref().and_then(Credentials::access_token) != Some(&token.access);
        let is_unexpired = token.renew_at.is_none_or(|at| unix_millis() < at);
        if is_other
            && is_unexpired
            && renewal
                .step_up()
                .is_none_or(|scopes| existing.covers(scopes))
        {
            return self.install(existing, TokenSource::Saved).map(|()| None);
        }
        // A refresh cannot add a scope.
        let Some(refresh) = token
            .refresh
            .filter(|_| renewal.may_refresh && renewal.step_up().is_none())
        else {
            return Ok(Some(existing));
        };
        let client = self.settings.select_client(&existing);
        let token_client = TokenClient {
            http_client: &self.settings.http_client,
            issuer: &target.issuer,
            client,
            dpop_key: token.dpop_key,
        };
        let mut form = vec![
            ("grant_type", "refresh_token".to_owned()),
            ("refresh_token", refresh.clone()),
        ];
        form.extend(existing.resource_parameter());
        match token_client.request_token(form).await {
            Ok((mut token, _)) => {
                token.refresh.get_or_insert(refresh);
                existing.token = Some(token);
                self.save_and_install(existing, TokenSource::Refreshed)
                    .await
                    .map(|()| None)
            }
            Err(rejection) if rejection.error.kind() == Denied && !rejection.code.is_empty() => {
                tracing::debug!(error = %rejection.error, "the refresh token was rejected");
                existing
                    .token
                    .iter_mut()
                    .for_each(|token| token.refresh = None);
                // The issuer may have deleted the client too.
                existing
                    .client
                    .iter_mut()
                    .for_each(|client| client.registered_redirect_uri = None);
                self.save_and_install(existing.clone(), TokenSource::Saved)
                    .await
                    .map(|()| Some(existing))
            }
            Err(rejection) => Err(mark_transient(rejection.error, true)),
        }
    }

    /// Installs and saves `credentials`. They are used even if the store fails.
    async fn save_and_install(
        &self,
        mut credentials: Credentials,
        source: TokenSource,
    ) -> Result<(), AuthError> {
        credentials.changed_at = unix_millis().max(credentials.changed_at.saturating_add(1));
        if let Err(error) = self.settings.save(&credentials).await {
            tracing::warn!(%error, "the credentials could not be saved");
        }
        self.install(credentials, source)
    }
}

/// Adds to the scopes that `requested` already has, so that other calls keep theirs.
pub(super) fn select_scopes(
    settings: &OAuth,
    target: &DiscoveredIssuer,
    challenge: &Challenge,
    requested: &mut Credentials,
) {
    if settings.has_fixed_scopes {
        return requested.scopes.clone_from(&settings.scopes);
    }
    requested.add_scopes(settings.scopes.iter().chain(&challenge.scopes));
    if requested.scopes.is_empty() {
        requested.add_scopes(&target.scopes);
    }
}

fn mark_transient(mut error: AuthError, may_retry: bool) -> AuthError {
    error.is_transient = may_retry && error.kind() == Unavailable;
    error
}
