//! Detects a variable that would leave the directory that a handler joins it to.
//!
//! The rules are those of the official Python SDK (`mcp/shared/path_security.py` at 528341bd). They
//! are the same on every platform, so that a server behaves in production as it did in development.

use serde_json::Value;

const ABSOLUTE_PATH: &str = "is an absolute path";

/// Returns why a string in `value` is not a path within its base directory, if it is not.
pub(super) fn find_path_escape(value: &Value) -> Option<&'static str> {
    match value {
        Value::String(text) => check_path(text).or_else(|| {
            // Coercion decodes JSON in a string, for a parameter that is a list or a struct.
            let is_json = text.trim_start().starts_with(['[', '{', '"']);
            find_path_escape(&is_json.then(|| serde_json::from_str(text).ok())??)
        }),
        // A handler may also join the items with `/`, which turns an empty first item into a root.
        Value::Array(items) if items.len() > 1 && items[0] == "" => Some(ABSOLUTE_PATH),
        Value::Array(items) => items.iter().find_map(find_path_escape),
        Value::Object(members) => members
            .iter()
            .find_map(|(key, value)| check_path(key).or_else(|| find_path_escape(value))),
        _ => None,
    }
}

fn check_path(path: &str) -> Option<&'static str> {
    if path.contains('\0') {
        return Some("contains a NUL character");
    }
    // `Path::join` discards its base for these, including the drive-relative `C:name` on Windows.
    if let [b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', ..] = path.as_bytes() {
        return Some(ABSOLUTE_PATH);
    }
    let depth = path
        .split(['/', '\\'])
        .try_fold(0usize, |depth, segment| match segment {
            ".." => depth.checked_sub(1),
            "" | "." => Some(depth),
            _ => Some(depth + 1),
        });
    depth
        .is_none()
        .then_some("leaves its directory through `..`")
}
