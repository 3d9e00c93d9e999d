//! Quotes a peer's text in error messages.

/// Truncates a peer's text to 200 characters, for use in an error message.
pub fn truncate_for_error(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
