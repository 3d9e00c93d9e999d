//! The syntax of qualified resource URIs, and the locations of URIs in results.
//!
//! A qualified URI has its server's prefix as a first segment: `db://schema` of the server `b` is
//! `db://b__/schema`. The scheme is kept, since hosts recognize Apps views by `ui://`. The prefix is
//! literal text, so a qualified template expands to qualified URIs.

use mcp_protocol::{json, keys, payload, uri};
use mcp_sdk::message::Payload;

/// A task's result nests the deepest URI five levels down.
const MAX_DEPTH: usize = 6;

/// Splits `uri` after `scheme:` or `scheme://`. A template may have no literal scheme.
fn split_scheme(uri: &str) -> (&str, &str) {
    let length = match uri.find([':', '/', '?', '#', '{']) {
        Some(index) if uri[index..].starts_with("://") => index + 3,
        Some(index) if uri[index..].starts_with(':') => index + 1,
        _ => 0,
    };
    uri.split_at(length)
}

pub(super) fn qualify(prefix: &str, uri: &str) -> String {
    let (scheme, rest) = split_scheme(uri);
    format!("{scheme}{prefix}/{rest}")
}

/// Splits a URI that may be qualified into its prefix and the upstream's own URI.
pub(super) fn split_qualified(uri: &str) -> Option<(&str, String)> {
    let (scheme, rest) = split_scheme(uri);
    let (prefix, rest) = rest.split_once('/')?;
    prefix
        .ends_with("__")
        .then(|| (prefix, format!("{scheme}{rest}")))
}

/// Whether two templates may match the same URI, judging by their literal start and end.
pub(super) fn may_overlap(first: &str, second: &str) -> bool {
    let [first_start, second_start] =
        [first, second].map(|template| template.split('{').next().unwrap_or_default());
    let [first_end, second_end] =
        [first, second].map(|template| template.rsplit('}').next().unwrap_or_default());
    (first_start.starts_with(second_start) || second_start.starts_with(first_start))
        && (first_end.ends_with(second_end) || second_end.ends_with(first_end))
}

/// One resource, under the caller's URI and under the upstream's.
#[derive(Clone)]
pub(super) struct UriMapping {
    pub(super) public: String,
    pub(super) upstream: String,
}

impl UriMapping {
    /// Returns the caller's URI for `updated`, if that is this resource or a part of it.
    pub(super) fn translate_update(&self, updated: &str) -> Option<String> {
        let translate = |subscribed: &str, updated: &str| {
            let rest = updated.strip_prefix(subscribed)?;
            (rest.is_empty() || subscribed.ends_with('/') || rest.starts_with(['/', '?', '#']))
                .then(|| format!("{}{rest}", self.public))
        };
        translate(&self.upstream, updated)
            .or_else(|| translate(&uri::normalize(&self.upstream), &uri::normalize(updated)))
    }
}

/// Returns the JSON strings in `object` that are resource URIs, in order: resource links, embedded
/// resources, the contents of a read, and references to views.
pub(super) fn find_uris(object: &Payload) -> Vec<&str> {
    let mut literals = Vec::new();
    collect_uris(object.as_str(), 0, &mut literals);
    literals.retain(|literal| literal.starts_with('"'));
    literals
}

fn collect_uris<'a>(text: &'a str, depth: usize, literals: &mut Vec<&'a str>) {
    if depth > MAX_DEPTH {
        return;
    }
    for element in json::elements(text) {
        collect_uris(element, depth + 1, literals);
    }
    for (key, value) in json::members(text) {
        match &*key {
            "uri" => literals.push(value),
            "content" | "contents" | "messages" | "resource" | "result" => {
                collect_uris(value, depth + 1, literals);
            }
            "_meta" => {
                literals.extend(json::members(value).filter_map(|(key, value)| match &*key {
                    keys::UI => json::find_member(value, "resourceUri"),
                    "ui/resourceUri" | "openai/outputTemplate" => Some(value),
                    _ => None,
                }))
            }
            _ => {}
        }
    }
}

/// Replaces each URI of `object` for which `replace` returns one. All other text is preserved.
pub(super) fn replace_uris(object: &mut Payload, mut replace: impl FnMut(&str) -> Option<String>) {
    let (text, mut output, mut offset) = (object.as_str(), String::new(), 0);
    for literal in find_uris(object) {
        if let Some(uri) = json::parse_string(literal).and_then(|uri| replace(&uri)) {
            let span = json::span_of(text, literal);
            output.push_str(&text[offset..span.start]);
            output.push_str(&serde_json::Value::String(uri).to_string());
            offset = span.end;
        }
    }
    if offset > 0 {
        output.push_str(&text[offset..]);
        *object = payload::from_valid_json(output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_qualified_uri_keeps_its_scheme_and_splits_into_the_original() {
        for (uri, expected) in [
            ("db://schema", "db://b__/schema"),
            ("file:///a/b", "file://b__//a/b"),
            ("urn:isbn:1", "urn:b__/isbn:1"),
            ("notes://{id}", "notes://b__/{id}"),
            ("{+uri}", "b__/{+uri}"),
            ("db://b__/schema", "db://b__/b__/schema"),
        ] {
            assert_eq!(qualify("b__", uri), expected);
            assert_eq!(split_qualified(expected), Some(("b__", uri.to_owned())));
        }
        assert_eq!(split_qualified("db://b/schema"), None);
    }

    #[test]
    fn only_resource_uris_are_replaced() {
        let text = r#"{"content":[{"ur\u0069":"x"},{"resource":{"uri":"x"}},{"text":"x","uri":1}],"structuredContent":{"uri":"x","n":1.10},"_meta":{"uri":"x","ui":{"resourceUri":"x"}}}"#;
        let expected = r#"{"content":[{"ur\u0069":"y"},{"resource":{"uri":"y"}},{"text":"x","uri":1}],"structuredContent":{"uri":"x","n":1.10},"_meta":{"uri":"x","ui":{"resourceUri":"y"}}}"#;
        let mut result: Payload = text.parse().unwrap();
        replace_uris(&mut result, |_| Some("y".to_owned()));
        assert_eq!(result.as_str(), expected);
    }
}
