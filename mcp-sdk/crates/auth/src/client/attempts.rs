//! Adds the access token to each request, and handles 401 and 403 responses.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use http::StatusCode;
use http::header::AUTHORIZATION;
use reqwest::{Request, Response};

use super::authorizer::{ActiveToken, Authorizer, TokenSource};
use super::challenge::Challenge;
use super::clock::unix_millis;
use super::dpop;
use super::renewal::RenewalRequest;
use super::token::format_error;
use crate::error::AuthErrorKind::{InsufficientScope, SignInRequired, TokenRejected};
use crate::error::{AuthError, quote};

/// Allows for no token, a saved one, a refreshed one, a new one and a step-up, each with a DPoP
/// nonce retry.
const MAX_ATTEMPTS: u32 = 10;
/// The maximum number of new grants that one request may trigger.
const MAX_GRANTS: u32 = 3;
/// The delay after a failed early renewal, in milliseconds.
const EARLY_RENEWAL_RETRY_MILLIS: u64 = 10_000;

/// The attempts to send one request.
pub struct Attempts {
    is_interactive: bool,
    count: u32,
    grants: u32,
    /// The token of the latest attempt. `is_renewed` is set if an earlier attempt sent another.
    sent: Option<Arc<ActiveToken>>,
    is_renewed: bool,
    renewals: u64,
}

impl Attempts {
    /// `is_interactive` is whether the request may prompt the user to sign in.
    pub fn new(is_interactive: bool) -> Self {
        Self {
            is_interactive,
            count: 0,
            grants: 0,
            sent: None,
            is_renewed: false,
            renewals: 0,
        }
    }
}

impl Authorizer {
    fn snapshot(&self) -> (Option<Arc<ActiveToken>>, u64) {
        let state = self.state.lock();
        (state.active_token.clone(), state.renewals)
    }

    /// Adds the current token to `request`, after renewing one that is about to expire.
    pub async fn authorize_request(
        self: &Arc<Self>,
        request: &mut Request,
        attempts: &mut Attempts,
    ) -> Result<(), AuthError> {
        let (mut active_token, mut renewals) = self.snapshot();
        if let Some(old) = active_token.as_ref().filter(|active_token| {
            attempts.count == 0 && unix_millis() >= active_token.renew_at.load(Ordering::Relaxed)
        }) {
            let renewal = RenewalRequest {
                stale: Some(old.credentials.clone()),
                challenge: None,
                may_refresh: true,
                is_own_grant: old.has_requested_scopes,
                is_interactive: false,
            };
            if let Err(error) = self.join_renewal(renewals, renewal).await {
                // The token may still be valid; if not, the server responds with 401.
                tracing::debug!(%error, "a token could not be renewed before its expiry");
                old.renew_at.store(
                    unix_millis() + EARLY_RENEWAL_RETRY_MILLIS,
                    Ordering::Relaxed,
                );
            }
            (active_token, renewals) = self.snapshot();
        }
        if let Some(active_token) = active_token
            .as_ref()
            .filter(|_| request.url().origin() == self.server.origin())
        {
            request
                .headers_mut()
                .insert(AUTHORIZATION, active_token.header.clone());
            if let Some(dpop_signer) = &active_token.dpop_signer {
                dpop_signer.add_proof(request, active_token.credentials.access_token())?;
            }
        }
        if attempts.count > 0
            && active_token.as_ref().map(Arc::as_ptr) != attempts.sent.as_ref().map(Arc::as_ptr)
        {
            attempts.is_renewed = true;
            attempts.grants += u32::from(
                active_token
                    .as_ref()
                    .is_some_and(|active_token| active_token.source == TokenSource::Granted),
            );
        }
        (attempts.count, attempts.sent, attempts.renewals) =
            (attempts.count + 1, active_token, renewals);
        Ok(())
    }

    /// Returns the response if it is final, or `None` if the request should be resent.
    pub async fn handle_response(
        self: &Arc<Self>,
        response: Response,
        attempts: &Attempts,
    ) -> Result<Option<Response>, AuthError> {
        let (status, sent) = (response.status(), attempts.sent.as_deref());
        let has_nonce = sent
            .and_then(|sent| sent.dpop_signer.as_ref())
            .is_some_and(|dpop_signer| dpop_signer.store_nonce(response.headers()));
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
            || response.url().origin() != self.server.origin()
        {
            return Ok(Some(response));
        }
        let challenge = Challenge::read(response.headers());
        if status == StatusCode::FORBIDDEN && !challenge.is_step_up() {
            return Ok(Some(response));
        }
        drop(response);
        let renewed = sent.filter(|_| attempts.is_renewed).map(|sent| sent.source);
        let needs_nonce = has_nonce && challenge.is(dpop::USE_NONCE);
        let is_retry_useless = match challenge.is_step_up() {
            true => sent.is_some_and(|sent| {
                sent.has_requested_scopes
                    && (self.settings.has_fixed_scopes
                        || sent.credentials.covers(&challenge.scopes))
            }),
            false => renewed == Some(TokenSource::Granted),
        };
        if attempts.count >= MAX_ATTEMPTS
            || !needs_nonce && (is_retry_useless || attempts.grants >= MAX_GRANTS)
        {
            return Err(build_rejection_error(&challenge, sent));
        }
        if !needs_nonce {
            let renewal = RenewalRequest {
                stale: sent.map(|sent| sent.credentials.clone()),
                challenge: Some(challenge),
                may_refresh: renewed != Some(TokenSource::Refreshed),
                is_own_grant: sent.is_some_and(|sent| sent.has_requested_scopes),
                is_interactive: attempts.is_interactive,
            };
            self.join_renewal(attempts.renewals, renewal).await?;
        }
        Ok(None)
    }

    /// Renews the token, or joins a renewal that another request started after `seen_renewals`.
    async fn join_renewal(
        self: &Arc<Self>,
        seen_renewals: u64,
        renewal: RenewalRequest,
    ) -> Result<(), AuthError> {
        let is_interactive = renewal.is_interactive;
        let (pending_renewal, is_renewal_interactive) = {
            let mut state = self.state.lock();
            if state.renewals != seen_renewals {
                return state.failure.clone().map_or(Ok(()), Err);
            }
            match state
                .pending_renewal
                .as_ref()
                .and_then(|(pending_renewal, is_interactive)| {
                    Some((pending_renewal.upgrade()?, *is_interactive))
                }) {
                Some(joined) => joined,
                None => {
                    let pending_renewal = Arc::clone(self).run_renewal(renewal).boxed().shared();
                    state.pending_renewal = pending_renewal
                        .downgrade()
                        .map(|weak| (weak, is_interactive));
                    (pending_renewal, is_interactive)
                }
            }
        };
        match (is_interactive, is_renewal_interactive) {
            (false, true) if self.settings.grant.needs_user() => {
                Err(SignInRequired.with_message("a sign-in is in progress"))
            }
            // That renewal was not interactive, but this request's next one is.
            (true, false) => pending_renewal.await.or(Ok(())),
            _ => pending_renewal.await,
        }
    }

    async fn run_renewal(self: Arc<Self>, renewal: RenewalRequest) -> Result<(), AuthError> {
        let is_interactive = renewal.is_interactive;
        let outcome = Arc::clone(&self).renew(Arc::new(renewal)).await;
        let mut state = self.state.lock();
        state.renewals += 1;
        state.failure = outcome.clone().err().filter(|_| is_interactive);
        state.pending_renewal = None;
        outcome
    }
}

fn build_rejection_error(challenge: &Challenge, sent: Option<&ActiveToken>) -> AuthError {
    if challenge.is_step_up() {
        let scopes = quote(&challenge.scopes.join(" "));
        return InsufficientScope.with_message(format!(
            "the server requires the scopes {scopes}, and the issuer did not grant them"
        ));
    }
    let mut reason = format_error(
        challenge.error.as_deref().unwrap_or("HTTP 401"),
        challenge.description.as_deref(),
    );
    if let Some(token) = sent.and_then(|sent| sent.credentials.access_token()) {
        reason = reason.replace(token, "…");
    }
    TokenRejected.with_message(format!(
        "the server rejects a newly issued token: {}",
        quote(&reason)
    ))
}
