//! Parses a `SKILL.md`'s frontmatter, and validates it against the Agent Skills specification.

use mcp_sdk::types::JsonObject;
use serde_json::Value;

use crate::protocol::quote;
use crate::yaml;

const MAX_BYTES: usize = 1 << 20;

/// The frontmatter of a `SKILL.md`, and the offset of its body.
pub(crate) fn parse(bytes: &[u8]) -> Result<(JsonObject, usize), String> {
    let contents = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|byte| *byte == b'\n')
            .count();
        format!("line {line} is not UTF-8; save the file as UTF-8")
    })?;
    let text = contents.strip_prefix('\u{feff}').unwrap_or(contents);
    if text.trim().is_empty() {
        return Err("the file is empty".to_owned());
    } else if text.starts_with("---\r") && !text.contains('\n') {
        return Err("its lines end with CR alone; save it with LF or CRLF".to_owned());
    }
    let mut lines = text.split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut end = (lines.next().filter(|line| is_fence(line)))
        .ok_or("the first line must be `---`, which opens the YAML frontmatter")?
        .len();
    let fence = loop {
        match lines
            .next()
            .ok_or("no line of `---` closes the frontmatter")?
        {
            line if is_fence(line) => break line,
            line => end += line.len(),
        }
    };
    if end > MAX_BYTES {
        return Err("the frontmatter is larger than 1 MiB".to_owned());
    }
    // The opening line is YAML too, so an error's line is that of the file.
    let fields = match yaml::to_json(&text[..end])? {
        Value::Object(fields) => fields,
        _ => return Err("the frontmatter must have fields, such as `name: refunds`".to_owned()),
    };
    Ok((fields, contents.len() - text.len() + end + fence.len()))
}

/// The skill's name, if `fields` has the required fields.
pub(crate) fn validate_name(fields: &JsonObject) -> Result<&str, String> {
    let name = get_text_field(fields, "name")?;
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    if name.len() > 64 || !name.split('-').all(is_word) {
        return Err(format!(
            "the `name` {} must be up to 64 lower-case letters and digits, with single hyphens between them",
            quote(name)
        ));
    }
    get_text_field(fields, "description")?;
    Ok(name)
}

/// The length limits of a server's own skills. A client accepts longer text.
pub(crate) fn check_lengths(fields: &JsonObject) -> Result<(), String> {
    for (key, max_length) in [("description", 1024), ("compatibility", 500)] {
        if fields.contains_key(key) {
            let length = get_text_field(fields, key)?.chars().count();
            if length > max_length {
                return Err(format!(
                    "`{key}` has {length} characters; the limit is {max_length}"
                ));
            }
        }
    }
    Ok(())
}

fn get_text_field<'a>(fields: &'a JsonObject, key: &str) -> Result<&'a str, String> {
    match fields.get(key) {
        Some(Value::String(text)) if !text.trim().is_empty() => Ok(text),
        Some(Value::String(_) | Value::Null) => Err(format!("`{key}` is empty")),
        Some(_) => Err(format!("`{key}` must be text; put it in quotes")),
        None => Err(
            match fields.keys().find(|name| name.eq_ignore_ascii_case(key)) {
                Some(actual_key) => {
                    format!("the frontmatter has `{actual_key}`, which must be spelled `{key}`")
                }
                None => format!("the frontmatter has no `{key}`"),
            },
        ),
    }
}
