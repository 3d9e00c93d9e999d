//! A client's current token and its pending renewal.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use futures_util::future::{BoxFuture, WeakShared};
use http::HeaderValue;
use reqwest::Url;

use super::authorization_code::Observer;
use super::credentials::Credentials;
use super::dpop::DpopSigner;
use super::oauth::OAuth;
use crate::error::AuthError;
use crate::http_client;

type PendingRenewal = WeakShared<BoxFuture<'static, Result<(), AuthError>>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenSource {
    Saved,
    Refreshed,
    Granted,
}

pub(super) struct ActiveToken {
    pub(super) credentials: Credentials,
    pub(super) source: TokenSource,
    /// Whether this client requested all the scopes of `credentials` itself.
    pub(super) has_requested_scopes: bool,
    pub(super) header: HeaderValue,
    pub(super) dpop_signer: Option<DpopSigner>,
    pub(super) renew_at: AtomicU64,
}

#[derive(Default)]
pub(super) struct AuthorizerState {
    pub(super) active_token: Option<Arc<ActiveToken>>,
    /// The number of finished renewals. A request sent before the latest one shares its result.
    pub(super) renewals: u64,
    pub(super) failure: Option<AuthError>,
    /// The pending renewal, alive while a request awaits it, and whether it is interactive.
    pub(super) pending_renewal: Option<(PendingRenewal, bool)>,
}

pub struct Authorizer {
    pub(super) settings: OAuth,
    pub(super) server: Url,
    pub(super) observer: Arc<dyn Observer>,
    /// The issuer that has received the client's identity. No other may replace it.
    pub(super) first_issuer: OnceLock<String>,
    pub(super) refreshing: tokio::sync::Mutex<()>,
    pub(super) state: parking_lot::Mutex<AuthorizerState>,
}

impl Authorizer {
    pub fn new(
        mut settings: OAuth,
        server: &Url,
        client_name: &str,
        observer: Arc<dyn Observer>,
    ) -> Arc<Self> {
        settings
            .client_name
            .get_or_insert_with(|| client_name.to_owned());
        Arc::new(Self {
            settings,
            server: server.clone(),
            observer,
            first_issuer: OnceLock::new(),
            refreshing: tokio::sync::Mutex::default(),
            state: parking_lot::Mutex::default(),
        })
    }

    /// Loads the saved token, if the issuer is configured.
    pub async fn restore(&self) -> Result<(), AuthError> {
        let Some(issuer) = &self.settings.issuer else {
            return Ok(());
        };
        let saved = self
            .settings
            .load(issuer, &http_client::to_canonical_url(&self.server))
            .await?;
        saved.map_or(Ok(()), |saved| self.install(saved, TokenSource::Saved))
    }

    pub(super) fn credentials(&self) -> Option<Credentials> {
        self.state
            .lock()
            .active_token
            .as_ref()
            .map(|active_token| active_token.credentials.clone())
    }

    pub(super) fn install(
        &self,
        credentials: Credentials,
        source: TokenSource,
    ) -> Result<(), AuthError> {
        let Some(token) = &credentials.token else {
            return Ok(());
        };
        let key = token.dpop_key.as_deref().filter(|_| token.is_bound);
        let scheme = if key.is_some() { "DPoP" } else { "Bearer" };
        let can_renew = token.refresh.is_some() || !self.settings.grant.needs_user();
        let mut active_token = ActiveToken {
            source,
            has_requested_scopes: source == TokenSource::Granted,
            header: http_client::to_sensitive_header(&format!("{scheme} {}", token.access))?,
            dpop_signer: key.map(DpopSigner::new).transpose()?,
            renew_at: token
                .renew_at
                .filter(|_| can_renew)
                .unwrap_or(u64::MAX)
                .into(),
            credentials,
        };
        let mut state = self.state.lock();
        active_token.has_requested_scopes |= state.active_token.as_ref().is_some_and(|old| {
            old.has_requested_scopes && old.credentials.scopes == active_token.credentials.scopes
        });
        state.active_token = Some(Arc::new(active_token));
        drop(state);
        self.observer.credentials_changed();
        Ok(())
    }
}
