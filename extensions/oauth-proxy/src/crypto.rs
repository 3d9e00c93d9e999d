//! Random values, hashes and authenticated encryption. All text is unpadded URL-safe Base64.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use hkdf::Hkdf;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub(crate) fn encode_base64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text).ok()
}

pub(crate) fn encode_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("this crate's records have only string keys")
}

fn generate_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has a source of randomness");
    bytes
}

/// Returns 256 random bits.
pub(crate) fn generate_secret() -> String {
    encode_base64(generate_bytes::<32>())
}

/// Returns 128 random bits.
pub(crate) fn generate_id() -> String {
    encode_base64(generate_bytes::<16>())
}

/// SHA-256, which is also the `S256` transformation of PKCE. Secrets are compared by their hashes,
/// so the time of a comparison reveals nothing about them.
pub(crate) fn hash_text(text: &str) -> String {
    encode_base64(Sha256::digest(text))
}

/// Seconds since 1970.
pub(crate) fn get_unix_time() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs()
}

/// An XChaCha20-Poly1305 key.
#[derive(Clone)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub(crate) fn generate() -> Self {
        Self(generate_bytes())
    }

    /// Derives a key with HKDF-SHA256. `purpose` is part of the stored formats.
    pub(crate) fn derive(secret: &str, purpose: &str) -> Self {
        let mut key = [0; 32];
        Hkdf::<Sha256>::new(None, secret.as_bytes())
            .expand(purpose.as_bytes(), &mut key)
            .expect("32 bytes is a valid output length");
        Self(key)
    }

    /// Encrypts `value`, which then opens only with the same `context`.
    pub(crate) fn seal(&self, context: &str, value: &impl Serialize) -> String {
        self.seal_bytes(context, &encode_json(value))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, context: &str, sealed: &str) -> Option<T> {
        serde_json::from_slice(&self.open_bytes(context, sealed)?).ok()
    }

    /// Encrypts this key so that only the holder of `token` can recover it.
    pub(crate) fn wrap(&self, token: &str) -> String {
        Self::derive(token, WRAPPING_PURPOSE).seal_bytes("", &self.0)
    }

    pub(crate) fn unwrap(token: &str, wrapped: &str) -> Option<Self> {
        let bytes = Self::derive(token, WRAPPING_PURPOSE).open_bytes("", wrapped)?;
        bytes.try_into().ok().map(Self)
    }

    fn seal_bytes(&self, context: &str, msg: &[u8]) -> String {
        let (nonce, aad) = (generate_bytes::<24>(), context.as_bytes());
        let ciphertext = XChaCha20Poly1305::new(&self.0.into())
            .encrypt(&nonce.into(), Payload { msg, aad })
            .expect("the plaintext is far below the cipher's limit");
        encode_base64([&nonce[..], &ciphertext].concat())
    }

    fn open_bytes(&self, context: &str, sealed: &str) -> Option<Vec<u8>> {
        let (bytes, aad) = (decode_base64(sealed)?, context.as_bytes());
        let (nonce, msg) = bytes.split_first_chunk::<24>()?;
        let cipher = XChaCha20Poly1305::new(&self.0.into());
        cipher.decrypt(&(*nonce).into(), Payload { msg, aad }).ok()
    }
}

const WRAPPING_PURPOSE: &str = "mcp-sdk oauth-proxy 1, key wrapping";
