//! Names that every model API accepts: at most 64 of `A-Z a-z 0-9 _ -`, starting with a letter or `_`.
//!
//! Each name depends only on the original names, so it is stable across runs, and when other
//! servers or tools are added or removed.

use sha2::{Digest, Sha256};

pub(crate) const MAX_LENGTH: usize = 64;
const MAX_SERVER_LENGTH: usize = 24;
const SEPARATOR: &str = "__";
/// An underscore and eight hexadecimal digits.
const HASH_SUFFIX_LENGTH: usize = 9;

/// Returns the prefix of the names of `server`'s tools. No prefix starts with another, so a name
/// identifies its server without a tool list.
pub(crate) fn server_prefix(server: &str) -> String {
    let mut sanitized = String::new();
    for character in replace_invalid(server, "-").chars() {
        if character != '_' || !sanitized.ends_with('_') {
            sanitized.push(character);
        }
    }
    let sanitized = ensure_valid_start(sanitized.trim_end_matches('_').to_owned());
    add_hash_if_changed(server, sanitized, MAX_SERVER_LENGTH) + SEPARATOR
}

/// Returns the name of `tool` under a [`server_prefix`].
pub(crate) fn qualify(prefix: &str, tool: &str) -> String {
    let name = add_hash_if_changed(tool, replace_invalid(tool, "-"), MAX_LENGTH - prefix.len());
    format!("{prefix}{name}")
}

/// Returns `name` with only letters, digits, `_` and `extra_characters`.
pub(crate) fn sanitize(name: &str, extra_characters: &str) -> String {
    let sanitized = ensure_valid_start(replace_invalid(name, extra_characters));
    add_hash_if_changed(name, sanitized, MAX_LENGTH)
}

/// Whether `name` has 1 to 64 characters, all of them letters, digits, `_` or `extra_characters`.
pub(crate) fn is_valid(name: &str, extra_characters: &str) -> bool {
    (1..=MAX_LENGTH).contains(&name.len()) && replace_invalid(name, extra_characters) == name
}

fn replace_invalid(name: &str, extra_characters: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || extra_characters.contains(c);
    let characters = name.chars().map(|c| if is_allowed(c) { c } else { '_' });
    characters.collect()
}

fn ensure_valid_start(name: String) -> String {
    match name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        true => name,
        false => format!("x{name}"),
    }
}

/// The hash of `original` keeps names such as `a.b` and `a b` distinct after sanitizing.
fn add_hash_if_changed(original: &str, mut sanitized: String, max_length: usize) -> String {
    if sanitized == original && (1..=max_length).contains(&sanitized.len()) {
        return sanitized;
    }
    let hash = Sha256::digest(original);
    let hash = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
    sanitized.truncate(max_length - HASH_SUFFIX_LENGTH);
    format!("{}_{hash:08x}", sanitized.trim_end_matches('_'))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn sanitized_names_are_stable_across_releases() {
        assert_eq!(qualify(&server_prefix("git"), "log"), "git__log");
        assert_eq!(qualify(&server_prefix("git"), "a.b"), "git__a_b_2e7336dc");
    }

    #[test]
    fn qualified_names_are_valid_and_distinct_and_identify_their_server() {
        let mut random = fastrand::Rng::with_seed(18);
        let mut generate_name = |max_length| -> String {
            let alphabet = ['a', 'B', '7', '_', '_', '-', '.', ' ', 'é'];
            let length = random.usize(..max_length);
            (0..length).map(|_| alphabet[random.usize(..9)]).collect()
        };
        let mut originals = HashMap::new();
        for round in 0..5000 {
            let max_length = if round % 2 == 0 { 4 } else { 80 };
            let pair = (generate_name(max_length), generate_name(max_length));
            let prefix = server_prefix(&pair.0);
            let name = qualify(&prefix, &pair.1);
            assert_eq!(sanitize(&name, "-"), name, "{pair:?}");
            assert_eq!(name.find(SEPARATOR), Some(prefix.len() - 2), "{pair:?}");
            assert_eq!(*originals.entry(name).or_insert(pair.clone()), pair);
        }
    }
}
