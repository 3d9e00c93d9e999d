//! The wire name of a handler in a block that has a `prefix`.

/// A block's prefix and a name, concatenated at compile time, because the client needs a `&'static
/// str`.
pub struct PrefixedName {
    bytes: [u8; 256],
    length: usize,
}

impl PrefixedName {
    pub const fn new(prefix: &str, name: &str) -> Self {
        let (mut bytes, length) = ([0; 256], prefix.len() + name.len());
        assert!(
            length <= bytes.len(),
            "the prefix and the name are too long together"
        );
        let (first, rest) = bytes.split_at_mut(prefix.len());
        first.copy_from_slice(prefix.as_bytes());
        rest.split_at_mut(name.len())
            .0
            .copy_from_slice(name.as_bytes());
        Self { bytes, length }
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}
