//! Cryptographically secure random values.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

pub(crate) fn generate_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system's random number generator failed");
    bytes
}

/// 128 bits as letters, digits, `_` and `-`.
pub(crate) fn generate_token() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(generate_bytes::<16>())
}
