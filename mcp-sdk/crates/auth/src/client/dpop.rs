//! Proofs that a request comes from the holder of a token's key (RFC 9449).

use http::HeaderMap;
use parking_lot::Mutex;
use reqwest::Request;
use serde_json::{Value, json};

use super::clock::unix_millis;
use super::key::{SigningKey, digest};
use crate::error::AuthError;
use crate::http_client;

pub(super) const USE_NONCE: &str = "use_dpop_nonce";

/// Signs DPoP proofs for one recipient, and tracks that recipient's nonce.
pub(super) struct DpopSigner {
    key: SigningKey,
    header: Value,
    nonce: Mutex<Option<String>>,
}

impl DpopSigner {
    pub(super) fn new(saved_key: &str) -> Result<Self, AuthError> {
        let key = SigningKey::restore(saved_key)?;
        let header = json!({"typ": "dpop+jwt", "jwk": key.jwk()});
        Ok(Self {
            key,
            header,
            nonce: Mutex::default(),
        })
    }

    /// Adds a proof that is valid only for this request.
    pub(super) fn add_proof(
        &self,
        request: &mut Request,
        token: Option<&str>,
    ) -> Result<(), AuthError> {
        let mut claims = json!({
            "jti": mcp_protocol::random::generate_id(),
            "htm": request.method().as_str(),
            "htu": http_client::with_path(request.url(), request.url().path()).as_str(),
            "iat": unix_millis() / 1000,
        });
        if let Some(token) = token {
            claims["ath"] = digest(token).into();
        }
        if let Some(nonce) = self.nonce.lock().as_deref() {
            claims["nonce"] = nonce.into();
        }
        let proof = self.key.sign(self.header.clone(), &claims, &None)?;
        request
            .headers_mut()
            .insert("dpop", http_client::to_sensitive_header(&proof)?);
        Ok(())
    }

    /// Stores the nonce of a response, and returns whether there was one.
    pub(super) fn store_nonce(&self, response: &HeaderMap) -> bool {
        let nonce = response
            .get("dpop-nonce")
            .and_then(|nonce| nonce.to_str().ok());
        nonce
            .map(|nonce| *self.nonce.lock() = Some(nonce.to_owned()))
            .is_some()
    }
}
