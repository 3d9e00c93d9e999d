//! Private keys, and the JWTs that they sign.
//!
//! aws-lc-rs signs these directly. jsonwebtoken parses the key again for each signature, which DPoP
//! makes with every request, and reads PEM only with an ASN.1 and a big-number crate.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair,
    KeyPair, RSA_PKCS1_SHA256, RSA_PSS_SHA256, RsaKeyPair,
};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::error::AuthError;
use crate::error::AuthErrorKind::Invalid;
use crate::issuer::is_listed;

pub(super) fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(super) fn digest(text: &str) -> String {
    encode(Sha256::digest(text))
}

/// A private key for `private_key_jwt` client authentication.
#[derive(Clone)]
pub struct SigningKey {
    pair: Arc<Pair>,
    id: Option<String>,
}

enum Pair {
    P256(EcdsaKeyPair),
    P384(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl SigningKey {
    /// Reads an unencrypted PKCS #8, PKCS #1 or SEC 1 key.
    ///
    /// The key decides the algorithm: ES256, ES384, EdDSA, or for RSA, RS256 unless the issuer
    /// accepts only PS256.
    pub fn from_pem(pem: impl AsRef<[u8]>) -> Result<Self, AuthError> {
        let der = PrivateKeyDer::from_pem_slice(pem.as_ref()).map_err(|_| {
            Invalid.with_message("the text has no unencrypted private key in PEM form")
        })?;
        Self::from_der(der.secret_der())
    }

    /// Names the key (`kid`), for an issuer that knows several of the client's keys.
    #[must_use]
    pub fn key_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    fn from_der(der: &[u8]) -> Result<Self, AuthError> {
        let curve = |algorithm| EcdsaKeyPair::from_private_key_der(algorithm, der);
        let pair = (curve(&ECDSA_P256_SHA256_FIXED_SIGNING).map(Pair::P256))
            .or_else(|_| curve(&ECDSA_P384_SHA384_FIXED_SIGNING).map(Pair::P384))
            .or_else(|_| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Pair::Ed25519))
            .or_else(|_| RsaKeyPair::from_pkcs8(der).map(Pair::Rsa))
            .or_else(|_| RsaKeyPair::from_der(der).map(Pair::Rsa))
            .map_err(|_| {
                Invalid.with_message(
                    "the private key must be P-256, P-384, Ed25519, or RSA of 2048 to 8192 bits",
                )
            })?;
        Ok(Self {
            pair: Arc::new(pair),
            id: None,
        })
    }

    /// A new P-256 key, in the form that [`Self::restore`] reads.
    pub(super) fn generate() -> Result<String, AuthError> {
        let key =
            EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        key.map(encode)
            .map_err(|_| Invalid.with_message("cannot generate a key for DPoP"))
    }

    pub(super) fn restore(saved: &str) -> Result<Self, AuthError> {
        Self::from_der(&URL_SAFE_NO_PAD.decode(saved).unwrap_or_default())
    }

    /// The public JWK of a key from [`Self::generate`].
    pub(super) fn jwk(&self) -> Value {
        let Pair::P256(pair) = &*self.pair else {
            return Value::Null;
        };
        // An uncompressed point: a tag, then both coordinates.
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        json!({"crv": "P-256", "kty": "EC", "x": encode(x), "y": encode(y)})
    }

    /// `accepted` is the verifier's list of algorithms, if it has one.
    pub(super) fn sign(
        &self,
        mut header: Value,
        claims: &Value,
        accepted: &Option<Vec<String>>,
    ) -> Result<String, AuthError> {
        let pss = is_listed(accepted, "PS256") && !is_listed(accepted, "RS256");
        header["alg"] = Value::from(match *self.pair {
            Pair::P256(_) => "ES256",
            Pair::P384(_) => "ES384",
            Pair::Ed25519(_) => "EdDSA",
            Pair::Rsa(_) if pss => "PS256",
            Pair::Rsa(_) => "RS256",
        });
        if let Some(id) = &self.id {
            header["kid"] = id.as_str().into();
        }
        let text = format!(
            "{}.{}",
            encode(header.to_string()),
            encode(claims.to_string())
        );
        let (message, random) = (text.as_bytes(), SystemRandom::new());
        let signature = match &*self.pair {
            Pair::P256(pair) | Pair::P384(pair) => pair.sign(&random, message).map(encode),
            Pair::Ed25519(pair) => Ok(encode(pair.sign(message))),
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                let padding = if pss {
                    &RSA_PSS_SHA256
                } else {
                    &RSA_PKCS1_SHA256
                };
                pair.sign(padding, &random, message, &mut signature)
                    .map(|()| encode(signature))
            }
        };
        let signature =
            signature.map_err(|_| Invalid.with_message("the private key cannot sign"))?;
        Ok(format!("{text}.{signature}"))
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::rsa::KeySize;
    use base64::engine::general_purpose::STANDARD;
    use jsonwebtoken::{Algorithm, DecodingKey, Validation};

    use super::*;

    fn check(label: &str, der: &[u8], public: &DecodingKey, algorithm: Algorithm) {
        let pem = format!(
            "-----BEGIN {label}-----\r\n{}\r\n-----END {label}-----\r\n",
            STANDARD.encode(der)
        );
        let key = SigningKey::from_pem(pem).unwrap().key_id("k1");
        let accepted = Some(vec![format!("{algorithm:?}")]);
        let jwt = key
            .sign(json!({}), &json!({"exp": u32::MAX}), &accepted)
            .unwrap();
        let read = jsonwebtoken::decode::<Value>(jwt, public, &Validation::new(algorithm)).unwrap();
        assert_eq!(read.header.kid.as_deref(), Some("k1"));
    }

    #[test]
    fn each_kind_of_key_signs_what_a_jwt_library_verifies() {
        for (curve, algorithm) in [
            (&ECDSA_P256_SHA256_FIXED_SIGNING, Algorithm::ES256),
            (&ECDSA_P384_SHA384_FIXED_SIGNING, Algorithm::ES384),
        ] {
            let pair = EcdsaKeyPair::generate(curve).unwrap();
            let public = DecodingKey::from_ec_der(pair.public_key().as_ref());
            check(
                "PRIVATE KEY",
                pair.to_pkcs8v1().unwrap().as_ref(),
                &public,
                algorithm,
            );
            check(
                "EC PRIVATE KEY",
                pair.private_key().as_der().unwrap().as_ref(),
                &public,
                algorithm,
            );
        }
        let pair = Ed25519KeyPair::generate().unwrap();
        let public = DecodingKey::from_ed_der(pair.public_key().as_ref());
        check(
            "PRIVATE KEY",
            pair.to_pkcs8v1().unwrap().as_ref(),
            &public,
            Algorithm::EdDSA,
        );
        let pair = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
        let public = DecodingKey::from_rsa_der(pair.public_key().as_ref());
        for algorithm in [Algorithm::RS256, Algorithm::PS256] {
            check(
                "PRIVATE KEY",
                pair.as_der().unwrap().as_ref(),
                &public,
                algorithm,
            );
        }
    }

    #[test]
    fn an_invalid_key_is_rejected_and_not_echoed() {
        for text in [
            "hunter2",
            "-----BEGIN PRIVATE KEY-----\nhunter2A\n-----END PRIVATE KEY-----",
        ] {
            let error = SigningKey::from_pem(text).unwrap_err();
            assert!(error.kind() == Invalid && !error.to_string().contains("hunter2"));
        }
    }
}
