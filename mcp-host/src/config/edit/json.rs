//! Edits of JSON with comments.
//!
//! A member is inserted first in its object, so that no other line needs a comma. Removal must
//! delete the objects that insertion created, and keep those that already existed and were empty.
//! Only the text can record the difference: a generated object has a space after its opening brace,
//! and insertion never adds one to an existing object.

use std::ops::Range;

use jsonc_parser::ast::{self, Object};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::{Value, json};

/// A new file, with `entry` at `keys`.
pub(super) fn create_file(keys: &[&str], entry: Value) -> String {
    let root = keys
        .iter()
        .rev()
        .fold(entry, |inner, key| json!({*key: inner}));
    format!("{root:#}\n")
}

pub(super) fn insert(
    text: Option<&str>,
    keys: &[&str],
    fields: &[(String, Value)],
) -> Option<String> {
    let Some(text) = text else {
        return Some(create_file(keys, fields.iter().cloned().collect()));
    };
    let fields = fields
        .iter()
        .map(|(key, value)| format!("{}: {value}", json!(key)));
    let entry = format!("{{{}}}", Vec::from_iter(fields).join(", "));
    let member = |keys: &[&str]| {
        let members = keys.iter().map(|key| format!("{}: ", json!(key)));
        Vec::from_iter(members).join("{ ") + &entry + &" }".repeat(keys.len() - 1)
    };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default()).ok()?;
    let Some(root) = &parsed.value else {
        return Some(format!("{{ {} }}{line_end}{text}", member(keys)));
    };
    let objects = find_objects(root, keys)?;
    let (object, member) = (objects.last()?, member(&keys[objects.len() - 1..]));
    let comma = if object.properties.is_empty() {
        ""
    } else {
        ","
    };
    let inside = object.start() + 1;
    let (offset, addition) = match text[inside..].split_once('\n') {
        Some((rest, _)) if rest.trim().is_empty() || rest.trim_start().starts_with("//") => {
            let indent = match object.properties.first() {
                Some(first) => get_indent(text, first.start()).to_owned(),
                None => format!("{}  ", get_indent(text, object.start())),
            };
            (
                inside + rest.len() + 1,
                format!("{indent}{member}{comma}{line_end}"),
            )
        }
        _ => (inside, member + comma),
    };
    Some([&text[..offset], &addition, &text[offset..]].concat())
}

pub(super) fn remove(text: &str, keys: &[&str]) -> Option<String> {
    let with_tokens = CollectOptions {
        tokens: true,
        ..CollectOptions::default()
    };
    let parsed = parse_to_ast(text, &with_tokens, &ParseOptions::default()).ok()?;
    let objects = find_objects(parsed.value.as_ref()?, keys)?;
    let mut level = keys.len() - 1;
    let entry = &objects.get(level)?.get(keys[level])?.value;
    let is_as_inserted =
        text[entry.start()..].starts_with("{\"") && !entry.text(text).contains('\n');
    while is_as_inserted && is_generated(text, objects[level]) {
        if level == 0 {
            let root = extend_to_lines(text, objects[0].start()..objects[0].end());
            return Some([&text[..root.start], &text[root.end..]].concat());
        }
        level -= 1;
    }
    let member = objects[level].get(keys[level])?;
    let tokens = parsed.tokens.as_deref()?.iter();
    let mut tokens = tokens
        .filter(|token| !matches!(token.token, Token::CommentLine(_) | Token::CommentBlock(_)));
    let before = tokens.clone().rfind(|token| token.end() <= member.start());
    let after = tokens.find(|token| token.start() >= member.end());
    // Remove the following comma too, or else the preceding one.
    let comma = [after, before]
        .into_iter()
        .flatten()
        .find(|token| token.token == Token::Comma);
    let (mut text, mut range) = (text.to_owned(), member.start()..member.end());
    if let Some(comma) = comma {
        text.remove(comma.start());
        if comma.start() < range.start {
            range = range.start - 1..range.end - 1;
        }
    }
    text.replace_range(extend_to_lines(&text, range), "");
    Some(text)
}

/// The root, and the objects on the path to the last of `keys`, as far as they exist.
fn find_objects<'a>(root: &'a ast::Value<'a>, keys: &[&str]) -> Option<Vec<&'a Object<'a>>> {
    let mut objects = vec![root.as_object()?];
    for key in &keys[..keys.len() - 1] {
        match objects.last()?.get(key) {
            Some(member) => objects.push(member.value.as_object()?),
            None => break,
        }
    }
    Some(objects)
}

fn is_generated(text: &str, object: &Object<'_>) -> bool {
    matches!(&object.properties[..], [only]
        if &text[object.start()..only.start()] == "{ " && &text[only.end()..object.end()] == " }")
}

fn get_indent(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |end| end + 1)..offset];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// `range`, or the lines that it is on if nothing else is.
fn extend_to_lines(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |end| end + 1);
    match text[range.end..].split_once('\n') {
        Some((rest, _)) if rest.trim().is_empty() && text[start..range.start].trim().is_empty() => {
            start..range.end + rest.len() + 1
        }
        _ => range,
    }
}
