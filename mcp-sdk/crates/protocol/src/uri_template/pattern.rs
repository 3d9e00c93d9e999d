//! Compiles a template to a regular expression.

use std::fmt::Write;

use mcp_uri_template::{Operator, Part, Variable};
use regex_lite::Regex;

use super::expand::percent_encode;
use crate::uri;

/// What one capture group contains.
#[derive(Clone, Debug)]
pub(super) enum CaptureGroup {
    /// One variable's value, or its items with this separator between them.
    Value(Variable, &'static str),
    /// `name=value` pairs in any order, with this separator between them.
    Pairs(Vec<Variable>, &'static str),
}

/// Builds the pattern for URIs whose literals are as in the template. A character that a URI cannot
/// contain may be percent-encoded.
pub(super) fn build_exact(parts: &[Part]) -> (String, Vec<CaptureGroup>) {
    let match_character = |character: String| {
        let encoded = percent_encode(&character, true);
        match regex_lite::escape(&character) {
            plain if encoded == character => plain,
            plain => format!("(?:{plain}|(?i:{encoded}))"),
        }
    };
    build(parts, &|_, text| {
        text.chars()
            .map(String::from)
            .map(match_character)
            .collect()
    })
}

/// The name of the group that captures the literal `parts[index]` in [`build_normalized`].
pub(super) fn format_literal_group(index: usize) -> String {
    format!("literal{index}")
}

/// Builds the pattern for URIs with normalized escapes, in which the scheme and the host may have
/// any case.
pub(super) fn build_normalized(parts: &[Part]) -> Option<Regex> {
    // A URI with empty variables shows which literals are in the scheme and the host.
    let (mut sample, mut spans) = (String::new(), Vec::new());
    for part in parts {
        let start = sample.len();
        match part {
            Part::Literal(text) => sample += &uri::normalize_escapes(text),
            Part::Expression(operator, _) if operator.allows_reserved => sample += "/",
            Part::Expression(operator, _) => sample += operator.first,
        }
        spans.push(start..sample.len());
    }
    let case_insensitive = uri::find_scheme_and_host(&sample);
    let match_literal = |index: usize, _: &str| {
        let characters = spans[index].clone().map(|offset| {
            let character = regex_lite::escape(&sample[offset..=offset]);
            match case_insensitive.iter().any(|span| span.contains(&offset)) {
                true => format!("(?i:{character})"),
                false => character,
            }
        });
        format!(
            "(?<{}>{})",
            format_literal_group(index),
            String::from_iter(characters)
        )
    };
    Regex::new(&build(parts, &match_literal).0).ok()
}

/// Returns the pattern, and the contents of each group that `match_literal` does not add.
fn build(
    parts: &[Part],
    match_literal: &dyn Fn(usize, &str) -> String,
) -> (String, Vec<CaptureGroup>) {
    let (mut pattern, mut groups) = (String::from("(?s)^"), Vec::new());
    let mut is_in_query = false;
    for (index, part) in parts.iter().enumerate() {
        let (operator, variables) = match part {
            Part::Expression(operator, variables) => (*operator, variables),
            Part::Literal(text) => {
                is_in_query |= text.contains('?');
                pattern += &match_literal(index, text);
                continue;
            }
        };
        let Operator {
            first,
            separator,
            allows_reserved,
            ..
        } = operator;
        if operator.is_named {
            // `{?a}{&b}` is one set of pairs.
            if let Some(Part::Expression(previous, _)) = parts[..index].last()
                && previous.separator == separator
                && let Some(CaptureGroup::Pairs(names, _)) = groups.last_mut()
            {
                names.extend_from_slice(variables);
                continue;
            }
            pattern += match operator.is_query() {
                true => "([?&][^#]*)?",
                false => "(;[^/?#]*)?",
            };
            groups.push(CaptureGroup::Pairs(variables.clone(), separator));
            is_in_query |= operator.is_query();
            continue;
        }
        // A value ends at a delimiter that starts a later expression.
        let is_used_later = |delimiter: &str| {
            let starts_with_it =
                |part: &Part| matches!(part, Part::Expression(next, _) if next.first == delimiter);
            parts[index + 1..].iter().any(starts_with_it)
        };
        for (position, variable) in variables.iter().enumerate() {
            let mut excluded = String::from(if allows_reserved { "" } else { "/?#" });
            excluded.extend(
                ["?", "#", ";", "&"]
                    .into_iter()
                    .filter(|delimiter| is_used_later(delimiter)),
            );
            if is_in_query && !allows_reserved && !excluded.contains('&') {
                excluded.push('&');
            }
            if position + 1 < variables.len() && !variable.explodes {
                excluded += separator;
            }
            let class = match excluded.is_empty() {
                true => ".".into(),
                false => format!("[^{excluded}]"),
            };
            let is_required = position == 0 && first.is_empty();
            let delimiter = regex_lite::escape(if position == 0 { first } else { separator });
            let (quantifier, optional) = if is_required { ("+", "") } else { ("*", "?") };
            // In `{name}{.ext}` and `{+dir}{/file}`, a greedy match would consume the later value.
            let is_lazy = is_used_later(".") || (allows_reserved && is_used_later("/"));
            let lazy = if is_lazy { "?" } else { "" };
            let more_segments = match variable.explodes && separator == "/" {
                true => format!("(?:/{class}*{lazy})*"),
                false => String::new(),
            };
            let _ = write!(
                pattern,
                "(?:{delimiter}({class}{quantifier}{lazy}{more_segments})){optional}"
            );
            groups.push(CaptureGroup::Value(variable.clone(), separator));
        }
    }
    (pattern + "$", groups)
}
