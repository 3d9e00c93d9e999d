//! The stored formats of a webhook subscription and of an event's subscription index.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use mcp_sdk::Principal;
use mcp_sdk::store::StoreError;
use mcp_sdk::types::JsonObject;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::sender::{Endpoint, FailureKind};
use crate::signature::Secret;
use crate::timestamp;

pub(super) const VERSION: u32 = 1;

/// A subscription. It contains a secret, so it is stored sealed. Times are Unix milliseconds.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) v: u32,
    pub(super) generation: String,
    pub(super) principal: StoredPrincipal,
    pub(super) url: String,
    pub(super) arguments: String,
    pub(super) secret: String,
    /// The secret before the last rotation, and the time until which it also signs.
    pub(super) retired_secret: Option<(String, u64)>,
    pub(super) expires: u64,
    pub(super) progress: Progress,
}

/// The fields that the sending replica writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Every event up to here has been acknowledged or abandoned.
    pub(super) cursor: String,
    pub(super) delivered_at: Option<u64>,
    /// The last failure, and the time of the first consecutive failure.
    pub(super) failing: Option<(FailureKind, u64)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredPrincipal {
    subject: String,
    issuer: Option<String>,
    scopes: Vec<String>,
    claims: JsonObject,
}

impl From<&Principal> for StoredPrincipal {
    fn from(principal: &Principal) -> Self {
        Self {
            subject: principal.subject().to_owned(),
            issuer: principal.issuer().map(str::to_owned),
            scopes: principal.scopes().to_vec(),
            claims: principal.claims().clone(),
        }
    }
}

impl From<StoredPrincipal> for Principal {
    fn from(stored: StoredPrincipal) -> Self {
        let principal = Self::new(stored.subject)
            .with_scopes(stored.scopes)
            .with_claims(stored.claims);
        stored.issuer.into_iter().fold(principal, Self::with_issuer)
    }
}

impl Record {
    pub(super) fn decode(json: &[u8]) -> Result<Self, StoreError> {
        // The serde error is discarded, because it could quote the secret.
        match serde_json::from_slice::<Self>(json) {
            Ok(record) if record.v == VERSION => Ok(record),
            _ => Err(StoreError::new(format!(
                "a webhook subscription is not in format {VERSION}"
            ))),
        }
    }

    pub(super) fn to_endpoint<'a>(&'a self, subscription: &'a str) -> Endpoint<'a> {
        let retired = self
            .retired_secret
            .iter()
            .filter(|(_, until)| timestamp::now() < *until);
        let secrets = std::iter::once(&self.secret).chain(retired.map(|(secret, _)| secret));
        Endpoint {
            subscription,
            url: &self.url,
            secrets: secrets.filter_map(|secret| Secret::parse(secret)).collect(),
        }
    }

    pub(super) fn time_to_expiry(&self) -> Duration {
        Duration::from_millis(self.expires.saturating_sub(timestamp::now()))
    }
}

/// A subscription in the index of its event.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct IndexEntry {
    pub(super) id: String,
    /// Distinguishes a subscription from an earlier one with the same id.
    pub(super) generation: String,
    /// The digest of the principal.
    pub(super) owner: String,
}

#[derive(Serialize, Deserialize)]
struct StoredIndex {
    v: u32,
    members: Vec<IndexEntry>,
}

pub(super) fn encode_index(members: Vec<IndexEntry>) -> Result<Vec<u8>, StoreError> {
    serde_json::to_vec(&StoredIndex {
        v: VERSION,
        members,
    })
    .map_err(StoreError::new)
}

/// An empty value is an empty index.
pub(super) fn decode_index(stored: &[u8]) -> Result<Vec<IndexEntry>, StoreError> {
    if stored.is_empty() {
        return Ok(Vec::new());
    }
    match serde_json::from_slice(stored).map_err(StoreError::new)? {
        StoredIndex {
            v: VERSION,
            members,
        } => Ok(members),
        StoredIndex { v, .. } => Err(StoreError::new(format!(
            "a webhook index has format {v}; this release reads format {VERSION}"
        ))),
    }
}

/// An identifier for `parts` that is safe in a key and a header, and reveals none of them.
pub(super) fn compute_digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    BASE64_URL_SAFE_NO_PAD.encode(&hash.finalize()[..18])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_of_an_index_decodes_without_loss() {
        let stored = br#"{"v":1,"members":[{"id":"sub_a","generation":"g","owner":"o"}]}"#;
        let entries = decode_index(stored).unwrap();
        assert_eq!((&*entries[0].id, &*entries[0].generation), ("sub_a", "g"));
        assert_eq!(encode_index(entries).unwrap(), stored);
    }

    #[test]
    fn a_digest_is_stable_and_separates_its_parts() {
        assert_eq!(compute_digest(&["a", "b"]), "PJ1ZEEW8iHb50Dmbv7BcakEg");
        assert_ne!(compute_digest(&["a", "b"]), compute_digest(&["ab", ""]));
    }

    #[test]
    fn version_1_of_a_subscription_decodes_without_loss() {
        let stored = concat!(
            r#"{"v":1,"generation":"g","principal":{"subject":"ada","issuer":"idp","scopes":["read"],"#,
            r#""claims":{"team":7}},"url":"https://hooks.example/a","arguments":"{}","secret":"whsec_a","#,
            r#""retired_secret":["whsec_b",5],"expires":9,"progress":{"cursor":"1.a.b","delivered_at":3,"#,
            r#""failing":["http_5xx",4]}}"#
        );
        let record = Record::decode(stored.as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), stored);
        let principal = Principal::from(record.principal);
        assert_eq!(
            (principal.subject(), principal.issuer()),
            ("ada", Some("idp"))
        );
        assert!(principal.has_scope("read") && principal.claim("team").is_some());
    }
}
