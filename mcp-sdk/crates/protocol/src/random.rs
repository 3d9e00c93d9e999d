//! Values that a peer must not be able to guess.

use std::fmt::Write;

pub fn generate_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has a source of randomness");
    bytes
}

/// 128 random bits, as hexadecimal digits.
pub fn generate_id() -> String {
    generate_bytes::<16>()
        .iter()
        .fold(String::with_capacity(32), |mut id, byte| {
            let _ = write!(id, "{byte:02x}");
            id
        })
}

/// Whether `text` has the format of [`generate_id`]. A peer's id is checked before it is a store key.
pub fn is_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
