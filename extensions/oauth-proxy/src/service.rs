//! The state of a running proxy, and the operations on stored grants that its endpoints share.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::store::StoreError;
use url::Url;

use crate::access::Access;
use crate::client::metadata_document::DocumentFetcher;
use crate::crypto::{Key, get_unix_time, hash_text};
use crate::grant::{Grant, seal_provider_tokens};
use crate::page::Branding;
use crate::provider::{ProviderClient, ProviderError, ProviderTokens};
use crate::storage::{Storage, Stored};

/// A further sign-in revokes the user's oldest grant, so one account cannot fill the storage.
const MAX_GRANTS_PER_USER: usize = 64;
/// A provider's token is refreshed this many seconds before it expires.
const REFRESH_MARGIN_SECONDS: u64 = 60;
/// Longer than a token request, plus a short outage of the store while its result is saved.
const REFRESH_LOCK_SECONDS: u64 = 60;
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Service {
    /// The public URL of the MCP endpoint.
    pub(crate) resource: Url,
    /// The origin of `resource`, with no trailing slash.
    pub(crate) issuer: String,
    pub(crate) provider: ProviderClient,
    pub(crate) access: Access,
    pub(crate) branding: Branding,
    pub(crate) documents: DocumentFetcher,
    pub(crate) storage: Storage,
    /// Seals what a browser holds during a sign-in. Every replica derives the same key.
    pub(crate) browser_key: Key,
    pub(crate) access_token_lifetime: Duration,
    pub(crate) grant_idle_timeout: Duration,
}

/// Why an operation on a grant failed.
pub(crate) enum GrantError {
    /// The grant no longer exists, so the user must sign in again.
    Revoked,
    /// The provider, the store or an access function failed. The grant is unchanged.
    Unavailable(String),
}

impl From<StoreError> for GrantError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<ProviderError> for GrantError {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Revoked => Self::Revoked,
            ProviderError::Unavailable(reason) => Self::Unavailable(reason),
        }
    }
}

impl Service {
    pub(crate) async fn load_grant(&self, grant_key: &str) -> Result<Stored<Grant>, GrantError> {
        self.storage
            .get(grant_key)
            .await?
            .ok_or(GrantError::Revoked)
    }

    /// Returns false if another request has changed or deleted the grant since it was loaded.
    pub(crate) async fn save_grant(
        &self,
        grant_key: &str,
        grant: &Stored<Grant>,
    ) -> Result<bool, StoreError> {
        let (expected, ttl) = (Some(&grant.bytes), get_remaining_lifetime(&grant.value));
        self.storage
            .replace(grant_key, expected, &grant.value, ttl)
            .await
    }

    pub(crate) async fn create_grant(
        &self,
        grant_key: &str,
        grant: &Grant,
    ) -> Result<(), StoreError> {
        let index_key = format!("user:{}", hash_text(&grant.user.id));
        loop {
            let index = self.storage.get::<Vec<String>>(&index_key).await?;
            let (mut keys, expected) =
                index.map_or((Vec::new(), None), |index| (index.value, Some(index.bytes)));
            if keys.len() >= MAX_GRANTS_PER_USER {
                keys = self.evict_least_recent_grant(keys).await?;
            }
            keys.push(grant_key.to_owned());
            if self
                .storage
                .replace(
                    &index_key,
                    expected.as_ref(),
                    &keys,
                    self.grant_idle_timeout,
                )
                .await?
            {
                break;
            }
        }
        let ttl = get_remaining_lifetime(grant);
        self.storage
            .replace(grant_key, None, grant, ttl)
            .await
            .map(drop)
    }

    /// Returns the keys of the grants that remain. One is deleted only if all are still live.
    async fn evict_least_recent_grant(&self, keys: Vec<String>) -> Result<Vec<String>, StoreError> {
        let mut live = BTreeSet::new();
        for key in keys {
            if let Some(grant) = self.storage.get::<Grant>(&key).await? {
                live.insert((grant.value.expires_at, key));
            }
        }
        if live.len() >= MAX_GRANTS_PER_USER
            && let Some((_, key)) = live.pop_first()
        {
            self.storage.delete(&key).await?;
        }
        Ok(live.into_iter().map(|(_, key)| key).collect())
    }

    /// Returns the provider's tokens, and first refreshes them if they are about to expire.
    pub(crate) async fn get_provider_tokens(
        self: &Arc<Self>,
        grant_key: &str,
        key: &Key,
    ) -> Result<ProviderTokens, GrantError> {
        let mut first_access_token = None;
        loop {
            let mut grant = self.load_grant(grant_key).await?;
            let tokens = grant
                .value
                .open_provider_tokens(key)
                .ok_or(GrantError::Revoked)?;
            let now = get_unix_time();
            let remaining_seconds = tokens
                .expires_at
                .map_or(u64::MAX, |expiry| expiry.saturating_sub(now));
            let is_locked = grant.value.refresh_locked_until > now;
            // A token that another request has just obtained is used however short its lifetime.
            let is_new = *first_access_token.get_or_insert_with(|| tokens.access_token.clone())
                != tokens.access_token;
            let can_refresh = tokens.refresh_token.is_some();
            if is_new
                || remaining_seconds > REFRESH_MARGIN_SECONDS
                || (remaining_seconds > 0 && !can_refresh)
            {
                return Ok(tokens);
            }
            if is_locked {
                tokio::time::sleep(RETRY_INTERVAL).await;
                continue;
            }
            // A provider may accept each refresh token only once, so one request at a time uses it.
            grant.value.refresh_locked_until = now + REFRESH_LOCK_SECONDS;
            // In a task, so that a cancelled call loses neither the lock nor the rotated token.
            let refresh = Arc::clone(self).refresh_provider_tokens(
                grant_key.to_owned(),
                grant,
                key.clone(),
                tokens.clone(),
            );
            let result = tokio::spawn(refresh).await;
            match result.map_err(|error| GrantError::Unavailable(error.to_string()))? {
                Ok(Some(tokens)) => return Ok(tokens),
                Ok(None) => {}
                Err(GrantError::Unavailable(_)) if remaining_seconds > 0 => return Ok(tokens),
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns `None` if another request changed the grant before `locked_grant` was saved.
    async fn refresh_provider_tokens(
        self: Arc<Self>,
        grant_key: String,
        locked_grant: Stored<Grant>,
        key: Key,
        old_tokens: ProviderTokens,
    ) -> Result<Option<ProviderTokens>, GrantError> {
        if !self.save_grant(&grant_key, &locked_grant).await? {
            return Ok(None);
        }
        let result = self.provider.refresh_tokens(&old_tokens).await;
        match &result {
            Ok(_) => {}
            Err(ProviderError::Revoked) => self.storage.delete(&grant_key).await?,
            Err(error) => tracing::warn!(%error, "cannot refresh a provider token"),
        }
        let save_result = || async {
            let mut grant = self.load_grant(&grant_key).await?;
            grant.value.refresh_locked_until = 0;
            if let Ok(tokens) = &result {
                grant.value.provider_tokens = seal_provider_tokens(&key, tokens);
            }
            Ok(self.save_grant(&grant_key, &grant).await?)
        };
        loop {
            match save_result().await {
                Ok(true) => return Ok(Some(result?)),
                Ok(false) => {}
                Err(GrantError::Unavailable(_))
                    if get_unix_time() < locked_grant.value.refresh_locked_until =>
                {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
                Err(error) => return Err(error),
            }
        }
    }
}

fn get_remaining_lifetime(grant: &Grant) -> Duration {
    Duration::from_secs(grant.expires_at.saturating_sub(get_unix_time()).max(1))
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("resource", &self.resource)
            .finish_non_exhaustive()
    }
}
