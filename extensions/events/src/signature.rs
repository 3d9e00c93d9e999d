//! Signatures of webhooks, by the Standard Webhooks scheme.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub(crate) const ID_HEADER: &str = "webhook-id";
pub(crate) const TIMESTAMP_HEADER: &str = "webhook-timestamp";
pub(crate) const SIGNATURE_HEADER: &str = "webhook-signature";
pub(crate) const SUBSCRIPTION_HEADER: &str = "x-mcp-subscription-id";

const PREFIX: &str = "whsec_";
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(crate) struct Secret(Vec<u8>);

impl Secret {
    #[cfg(feature = "webhooks")]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64.decode(text.strip_prefix(PREFIX)?).ok()?;
        (24..=64).contains(&bytes.len()).then_some(Self(bytes))
    }

    #[cfg(feature = "webhooks")]
    pub(crate) fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let tag = self
            .compute_mac(id, timestamp, body)
            .finalize()
            .into_bytes();
        format!("v1,{}", BASE64.encode(tag))
    }

    #[cfg(feature = "client")]
    pub(crate) fn generate() -> Self {
        Self(crate::random::generate_bytes::<32>().into())
    }

    #[cfg(feature = "client")]
    pub(crate) fn expose(&self) -> String {
        format!("{PREFIX}{}", BASE64.encode(&self.0))
    }

    /// Whether one of `signatures` is valid for this secret. There are several while a secret is rotated.
    #[cfg(feature = "client")]
    pub(crate) fn verifies(
        &self,
        id: &str,
        timestamp: &str,
        body: &[u8],
        signatures: &str,
    ) -> bool {
        let mac = self.compute_mac(id, timestamp, body);
        let tags = signatures
            .split(' ')
            .filter_map(|signature| BASE64.decode(signature.strip_prefix("v1,")?).ok());
        tags.take(16)
            .any(|tag| mac.clone().verify_slice(&tag).is_ok())
    }

    fn compute_mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        let mut mac = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
            mac.update(part);
        }
        mac
    }
}
