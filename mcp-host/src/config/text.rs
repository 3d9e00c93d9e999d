//! Reads configuration files as text, and parses env files.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use encoding_rs::Encoding;

use super::error::ConfigError;
use super::syntax::check_windows_path;

/// Claude Code stores its history beside its servers, so a real file can have many megabytes.
const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    read_with_bom(path).map(|(text, _)| text)
}

/// The text of a file, or `None` if it does not exist.
pub(super) fn read_optional(path: &Path) -> Result<Option<String>, ConfigError> {
    match read_text(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(ConfigError::unreadable(path, error)),
    }
}

/// The text, and the encoding that its byte order mark names, if it has one.
pub(super) fn read_with_bom(path: &Path) -> io::Result<(String, Option<&'static Encoding>)> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path)?;
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 256 MiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok((
            text.into_owned(),
            Encoding::for_bom(&bytes).map(|bom| bom.0),
        )),
        _ => Err(io::Error::other("it is not UTF-8; save it as UTF-8")),
    }
}

/// The variables of an env file, in order.
///
/// Hosts parse these files as Node's `dotenv` does: unquoted values may have spaces, and `$` is
/// literal. The Rust crates for the format follow shell rules, which would alter such a password.
pub(super) fn read_env_file(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text =
        read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut variables) = (text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let line = first_line(rest);
        let locate = |reason: &str| {
            let line_number = text[..text.len() - rest.len()].matches('\n').count() + 1;
            format!("line {line_number} of {} {reason}", path.display())
        };
        if line.starts_with('#') {
            rest = rest[line.len()..].trim_start();
            continue;
        }
        let (name, value) = line.split_once('=').unwrap_or_default();
        let name = name.strip_prefix("export ").unwrap_or(name).trim();
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(locate("is not NAME=VALUE"));
        }
        let start = line.len() - value.trim_start().len();
        let (value, length) = parse_env_value(&rest[start..]).map_err(locate)?;
        check_windows_path(&value).map_err(locate)?;
        variables.push((name.to_owned(), value));
        rest = rest[start + length..].trim_start();
    }
    Ok(variables)
}

/// The value at the start of `text`, and the number of bytes that it occupies.
fn parse_env_value(text: &str) -> Result<(String, usize), &'static str> {
    let line = first_line(text);
    // The line up to a comment, which cannot start before `offset`.
    let read_unquoted = |offset: usize| {
        let end = line[offset..]
            .find('#')
            .map_or(line.len(), |index| offset + index);
        (line[..end].trim_end().to_owned(), line.len())
    };
    let Some(quote @ ('"' | '\'' | '`')) = text.chars().next() else {
        return Ok(read_unquoted(0));
    };
    let quote_indices = || text.match_indices(quote).skip(1).map(|(index, _)| index);
    let ends_value = |index: &usize| {
        let rest = text[index + 1..].trim_start_matches([' ', '\t']);
        rest.is_empty() || rest.starts_with(['\n', '#'])
    };
    let closing_on_line = quote_indices()
        .take_while(|index| *index < line.len())
        .find(ends_value);
    let first_unescaped = || quote_indices().find(|index| !text[..*index].ends_with('\\'));
    match closing_on_line.or_else(first_unescaped) {
        Some(end) if ends_value(&end) => {
            let value = match quote {
                '"' => text[1..end].replace("\\n", "\n").replace("\\r", "\r"),
                _ => text[1..end].to_owned(),
            };
            Ok((value, end + 1))
        }
        // Text follows the closing quote, as in `"Main" shop`, so the quotes are part of the value.
        Some(end) if end < line.len() => Ok(read_unquoted(end)),
        _ => Err("has a quote that is not closed"),
    }
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}
