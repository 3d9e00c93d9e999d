//! A grant: one user's authorization of one client, with its code and all its tokens.
//!
//! A grant is one record, so each change is one compare-and-swap, verifying a token is one read, and
//! deleting the record revokes everything at once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::crypto::{Key, generate_secret, get_unix_time, hash_text};
use crate::provider::ProviderTokens;
use crate::user::User;

/// The number of access tokens, and of unused refresh tokens, that a grant keeps.
const MAX_TOKENS: usize = 16;
const PROVIDER_TOKENS_CONTEXT: &str = "provider tokens";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TokenKind {
    Code,
    Access,
    Refresh,
}

impl TokenKind {
    /// The digit is the version of the format `PREFIX` `GRANT_ID.SECRET`.
    fn prefix(self) -> &'static str {
        match self {
            Self::Code => "mcp_ac1_",
            Self::Access => "mcp_at1_",
            Self::Refresh => "mcp_rt1_",
        }
    }

    /// Returns the id of the grant that `token` claims to belong to.
    pub(crate) fn parse_grant_id(self, token: &str) -> Option<&str> {
        Some(token.strip_prefix(self.prefix())?.split_once('.')?.0)
    }
}

/// The storage key of a grant. It is hashed, because the id is enough to revoke the grant.
pub(crate) fn get_grant_key(grant_id: &str) -> String {
    format!("grant:{}", hash_text(grant_id))
}

/// What is stored of a code or token.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TokenEntry {
    hash: String,
    /// The grant's key, wrapped by the token.
    wrapped_key: String,
}

impl TokenEntry {
    pub(crate) fn issue(kind: TokenKind, grant_id: &str, key: &Key) -> (String, Self) {
        let token = format!("{}{grant_id}.{}", kind.prefix(), generate_secret());
        let entry = Self {
            hash: hash_text(&token),
            wrapped_key: key.wrap(&token),
        };
        (token, entry)
    }

    /// Returns the grant's key if `token` is the token of this entry.
    pub(crate) fn unlock(&self, token: &str) -> Option<Key> {
        Key::unwrap(token, &self.wrapped_key)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AuthorizationCode {
    pub(crate) entry: TokenEntry,
    pub(crate) redirect_uri: String,
    pub(crate) code_challenge: String,
    pub(crate) is_redeemed: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AccessToken {
    pub(crate) entry: TokenEntry,
    pub(crate) scopes: BTreeSet<String>,
    pub(crate) expires_at: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) client_id_hash: String,
    pub(crate) user: User,
    pub(crate) scopes: BTreeSet<String>,
    /// When the provider and the access rules last confirmed the user.
    pub(crate) verified_at: u64,
    pub(crate) expires_at: u64,
    pub(crate) code: AuthorizationCode,
    pub(crate) access_tokens: Vec<AccessToken>,
    /// The refresh token that was used last. It stays valid until one of its successors is used.
    pub(crate) used_refresh_token: Option<TokenEntry>,
    /// The successors of that token. There are several if responses were lost or concurrent.
    pub(crate) unused_refresh_tokens: Vec<TokenEntry>,
    /// [`ProviderTokens`], encrypted with the grant's key.
    pub(crate) provider_tokens: String,
    /// Until when one replica has the exclusive right to refresh the provider's tokens.
    pub(crate) refresh_locked_until: u64,
}

pub(crate) fn seal_provider_tokens(key: &Key, tokens: &ProviderTokens) -> String {
    key.seal(PROVIDER_TOKENS_CONTEXT, tokens)
}

impl Grant {
    pub(crate) fn open_provider_tokens(&self, key: &Key) -> Option<ProviderTokens> {
        key.open(PROVIDER_TOKENS_CONTEXT, &self.provider_tokens)
    }

    /// Finds an access token that has not expired.
    pub(crate) fn find_access_token(&self, token: &str) -> Option<&AccessToken> {
        let hash = hash_text(token);
        let access_token = self
            .access_tokens
            .iter()
            .find(|access_token| access_token.entry.hash == hash);
        access_token.filter(|access_token| access_token.expires_at > get_unix_time())
    }

    /// Records that `token` is used, and returns the grant's key. Returns `None` for a token that
    /// rotation has replaced.
    pub(crate) fn use_refresh_token(&mut self, token: &str) -> Option<Key> {
        let hash = hash_text(token);
        if let Some(entry) = self
            .unused_refresh_tokens
            .iter()
            .find(|entry| entry.hash == hash)
        {
            self.used_refresh_token = Some(entry.clone());
            self.unused_refresh_tokens.clear();
        }
        self.used_refresh_token.as_ref()?.unlock(token)
    }

    /// Adds an access token and a refresh token, and returns them in that order.
    pub(crate) fn issue_tokens(
        &mut self,
        grant_id: &str,
        key: &Key,
        scopes: BTreeSet<String>,
        expires_at: u64,
    ) -> (String, String) {
        let now = get_unix_time();
        self.access_tokens
            .retain(|access_token| access_token.expires_at > now);
        let (access_token, entry) = TokenEntry::issue(TokenKind::Access, grant_id, key);
        push_bounded(
            &mut self.access_tokens,
            AccessToken {
                entry,
                scopes,
                expires_at,
            },
        );
        let (refresh_token, entry) = TokenEntry::issue(TokenKind::Refresh, grant_id, key);
        push_bounded(&mut self.unused_refresh_tokens, entry);
        (access_token, refresh_token)
    }
}

fn push_bounded<T>(items: &mut Vec<T>, item: T) {
    items.drain(..items.len().saturating_sub(MAX_TOKENS - 1));
    items.push(item);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::decode_record;

    #[test]
    fn a_grant_of_version_1_opens_with_its_tokens() {
        let fixture: serde_json::Value =
            serde_json::from_str(include_str!("../tests/grant-v1.json")).unwrap();
        let record = format!("\x01{}", fixture["record"]);
        let mut grant: Grant = decode_record(record.into()).unwrap().value;
        let [access_token, refresh_token] =
            ["access_token", "refresh_token"].map(|name| fixture[name].as_str().unwrap());
        let grant_id = TokenKind::Access.parse_grant_id(access_token).unwrap();
        assert_eq!(get_grant_key(grant_id), fixture["key"]);
        assert_eq!((grant.user.id(), grant.user.login()), ("7", Some("ada")));

        let entry = &grant.find_access_token(access_token).unwrap().entry;
        for key in [
            entry.unlock(access_token),
            grant.use_refresh_token(refresh_token),
        ] {
            let tokens = grant.open_provider_tokens(&key.unwrap()).unwrap();
            assert_eq!(tokens.access_token, "provider-access");
            assert_eq!(tokens.refresh_token.unwrap(), "provider-refresh");
        }
    }

    #[test]
    fn a_record_of_a_later_version_is_an_error() {
        let error = decode_record::<Grant>("\x02{}".into()).err().unwrap();
        assert!(error.to_string().contains("format Some(2)"), "{error}");
    }
}
