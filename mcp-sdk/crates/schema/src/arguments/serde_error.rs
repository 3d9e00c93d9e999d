//! Converts the position of a serde_json error to a path.

use crate::error::{Path, truncate};
use mcp_protocol::json::{Token, tokens};

/// Formats `error` with the path of the value in `json` that caused it.
pub fn describe_serde_error(json: &str, error: &serde_json::Error) -> String {
    match find_error_path(json, error) {
        path if path.is_empty() => describe_reason(error),
        path => format!("{}: {}", truncate(path, 200), describe_reason(error)),
    }
}

/// The message of `error` without its line and column.
pub(super) fn describe_reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(message, _)| message);
    // serde quotes the actual value first, and it can be long.
    match message.rsplit_once(", expected ") {
        Some((actual, expected)) => format!("{}, expected {expected}", truncate(actual, 120)),
        None => message.into(),
    }
}

/// The path of the value at which serde_json raised `error`, or of a value around it.
///
/// This avoids a second instantiation of its `Deserialize` for
/// `serde_path_to_error`.
pub(super) fn find_error_path(json: &str, error: &serde_json::Error) -> String {
    let lines = json
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    find_path_at(json, lines.map(str::len).sum::<usize>() + error.column())
}

/// The path of the value that a parser is in after reading `offset` bytes of `json`.
pub(super) fn find_path_at(json: &str, offset: usize) -> String {
    let read = json.get(..offset).unwrap_or_default();
    // Each open container's current key, and its index.
    let mut open: Vec<(Option<&str>, usize)> = Vec::new();
    let mut only_member = None;
    for (token, _) in tokens(read.as_bytes()) {
        only_member = None;
        match (token, open.last_mut()) {
            (Token::Open, _) => open.push((None, 0)),
            (Token::Close, _) => only_member = open.pop().filter(|(_, index)| *index == 0),
            (Token::Comma, Some((_, index))) => *index += 1,
            (Token::Key(key), Some((current, _))) => *current = Some(&read[key]),
            _ => {}
        }
    }
    // An error from the last member is raised after the bracket, like one about the whole.
    open.extend(only_member.filter(|(key, _)| key.is_some()));
    render(&Path::Root, &open)
}

fn render(path: &Path<'_>, steps: &[(Option<&str>, usize)]) -> String {
    match steps {
        [] => path.to_string(),
        [(Some(key), _), rest @ ..] => render(&Path::Key(path, key), rest),
        [(None, index), rest @ ..] => render(&Path::Index(path, *index), rest),
    }
}
