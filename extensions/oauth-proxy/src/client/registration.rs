//! A client's registration, which is encoded in its `client_id`.
//!
//! Nothing is stored, so registrations cannot exhaust the storage or evict each other, and they never
//! expire. The id needs no signature: anyone may register any metadata, and an altered id is just
//! another client, to which no grant belongs.

use serde::{Deserialize, Serialize};

use super::redirect_uri::validate_redirect_uri;
use crate::crypto::{decode_base64, encode_base64, encode_json, generate_id};

/// Identifies version 1 of the format. The rest is a [`Registration`] as JSON in Base64.
const ID_PREFIX: &str = "c1.";
const MAX_ID_BYTES: usize = 2048;
const MAX_NAME_CHARS: usize = 100;

/// What the proxy uses of a client's metadata (RFC 7591).
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) client_name: Option<String>,
    pub(crate) redirect_uris: Vec<String>,
}

impl ClientMetadata {
    /// Returns an error code of RFC 7591, and its description.
    pub(crate) fn validate(&self) -> Result<(), (&'static str, String)> {
        if self.redirect_uris.is_empty() {
            return Err(("invalid_redirect_uri", "`redirect_uris` is empty".into()));
        }
        for uri in &self.redirect_uris {
            validate_redirect_uri(uri).map_err(|reason| ("invalid_redirect_uri", reason))?;
        }
        match self
            .client_name
            .as_deref()
            .unwrap_or_default()
            .chars()
            .count()
        {
            0..=MAX_NAME_CHARS => Ok(()),
            count => Err((
                "invalid_client_metadata",
                format!("`client_name` has {count} characters; the limit is {MAX_NAME_CHARS}"),
            )),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Registration {
    /// Makes the ids of two registrations with equal metadata differ.
    nonce: String,
    #[serde(flatten)]
    pub(crate) metadata: ClientMetadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) secret_hash: Option<String>,
}

impl Registration {
    pub(crate) fn new(metadata: ClientMetadata, secret_hash: Option<String>) -> Self {
        Self {
            nonce: generate_id(),
            metadata,
            secret_hash,
        }
    }

    pub(crate) fn to_client_id(&self) -> Result<String, String> {
        let client_id = format!("{ID_PREFIX}{}", encode_base64(encode_json(self)));
        match client_id.len() {
            0..=MAX_ID_BYTES => Ok(client_id),
            length => Err(format!(
                "`client_name` and `redirect_uris` need {length} bytes when encoded; the limit is {MAX_ID_BYTES}"
            )),
        }
    }

    pub(crate) fn from_client_id(client_id: &str) -> Option<Self> {
        let encoded = client_id
            .strip_prefix(ID_PREFIX)
            .filter(|_| client_id.len() <= MAX_ID_BYTES)?;
        let registration: Self = serde_json::from_slice(&decode_base64(encoded)?).ok()?;
        registration
            .metadata
            .validate()
            .is_ok()
            .then_some(registration)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_id_of_version_1_opens() {
        let client_id = "c1.eyJub25jZSI6Im4iLCJjbGllbnRfbmFtZSI6IkVkaXRvciIsInJlZGlyZWN0X3VyaXMiOlsiaHR0cDovLzEyNy4wLjAuMS9jYiJdLCJzZWNyZXRfaGFzaCI6ImgifQ";
        let registration = Registration::from_client_id(client_id).unwrap();
        assert_eq!(registration.metadata.client_name.as_deref(), Some("Editor"));
        assert_eq!(registration.metadata.redirect_uris, ["http://127.0.0.1/cb"]);
        assert_eq!(registration.secret_hash.as_deref(), Some("h"));
        assert_eq!(registration.to_client_id().unwrap(), client_id);
    }

    #[test]
    fn an_id_that_registration_would_reject_is_unknown() {
        let metadata = ClientMetadata {
            client_name: None,
            redirect_uris: vec!["javascript:alert(1)".into()],
        };
        let client_id = Registration::new(metadata, None).to_client_id().unwrap();
        assert!(Registration::from_client_id(&client_id).is_none());
    }
}
