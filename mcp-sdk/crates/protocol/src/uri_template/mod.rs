//! Expands RFC 6570 URI templates, and matches URIs against them.
//!
//! No maintained crate matches a URI against a template, so a template is compiled to a regular
//! expression for `regex-lite`, which runs in linear time.

mod expand;
mod pattern;
mod traversal;

use std::sync::OnceLock;

use mcp_types::JsonObject;
pub use mcp_uri_template::{Operator, Part, Variable, parse_lenient};
use percent_encoding::percent_decode_str;
use regex_lite::Regex;
use serde_json::Value;

use self::pattern::CaptureGroup;
use crate::uri;

/// A URI with more items for one variable does not match: each item takes many times its length.
const MAX_ITEMS: usize = 4096;

#[derive(Clone, Debug)]
pub struct UriTemplate {
    parts: Vec<Part>,
    pattern: Regex,
    groups: Vec<CaptureGroup>,
    /// Compiled on the first call of [`Self::canonicalize`].
    normalized_pattern: OnceLock<Option<Regex>>,
    /// The variables that [`Self::check_paths`] skips.
    unchecked_variables: Vec<String>,
}

impl UriTemplate {
    pub fn parse(template: &str) -> Result<Self, String> {
        let describe = |cause: String| format!("invalid URI template {template:?}: {cause}");
        let parts = mcp_uri_template::parse(template).map_err(describe)?;
        let (pattern, groups) = pattern::build_exact(&parts);
        Ok(Self {
            pattern: Regex::new(&pattern).map_err(|error| describe(error.to_string()))?,
            parts,
            groups,
            normalized_pattern: OnceLock::new(),
            unchecked_variables: Vec::new(),
        })
    }

    /// Each variable's name once, in order of appearance.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        mcp_uri_template::list_variables(&self.parts).into_iter()
    }

    /// Returns the URI for `values`. Missing variables, nulls and empty lists are omitted.
    pub fn expand(&self, values: &JsonObject) -> String {
        expand::expand(&self.parts, values)
    }

    /// Returns the percent-decoded variables of `uri`: strings, or arrays for exploded variables.
    ///
    /// The first variable of `{a}` or `{+a}` must not be empty, and all others may be absent.
    /// Query parameters may be in any order, and undeclared ones are ignored.
    pub fn match_uri(&self, uri: &str) -> Option<JsonObject> {
        if let Some(Part::Literal(prefix)) = self.parts.first()
            && prefix.bytes().all(|byte| uri::is_allowed(byte, true))
            && !uri.starts_with(prefix)
        {
            return None;
        }
        let captures = self.pattern.captures(uri)?;
        let mut bindings = Bindings::default();
        for (group, capture) in self.groups.iter().zip(captures.iter().skip(1)) {
            let Some(text) = capture.map(|capture| capture.as_str()) else {
                continue;
            };
            match group {
                CaptureGroup::Value(variable, separator) if variable.explodes => {
                    bindings.bind(variable, &mut text.split(separator))?;
                }
                CaptureGroup::Value(variable, _) => {
                    bindings.bind(variable, &mut [text].into_iter())?
                }
                CaptureGroup::Pairs(variables, separator) => {
                    for variable in variables {
                        let pairs = text.trim_start_matches('?').split(separator);
                        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
                        let matching = pairs.filter(|(name, _)| *name == variable.name);
                        bindings.bind(variable, &mut matching.map(|(_, value)| value))?;
                    }
                }
            }
        }
        bindings.finish()
    }

    /// Returns a URI that matches this template and is equivalent to `normalized`, which comes from
    /// [`uri::normalize_preserving_case`]. Only literals change, so a variable in the host keeps
    /// its case.
    pub fn canonicalize(&self, normalized: &str) -> Option<String> {
        let pattern =
            (self.normalized_pattern).get_or_init(|| pattern::build_normalized(&self.parts));
        let rootless = uri::without_root_slash(normalized);
        let mut candidates = [normalized].into_iter().chain(rootless.as_deref());
        candidates.find_map(|uri| {
            let captures = pattern.as_ref()?.captures(uri)?;
            let (mut canonical, mut offset) = (String::new(), 0);
            for (index, part) in self.parts.iter().enumerate() {
                if let Part::Literal(text) = part {
                    let capture = captures.name(&pattern::format_literal_group(index))?;
                    canonical.extend([&uri[offset..capture.start()], text]);
                    offset = capture.end();
                }
            }
            canonical += &uri[offset..];
            self.match_uri(&canonical).map(|_| canonical)
        })
    }

    /// Exempts `variable` from [`Self::check_paths`].
    pub fn allow_path_escape(&mut self, variable: String) {
        self.unchecked_variables.push(variable);
    }

    /// Fails if one of `variables`, used as a relative path, would leave its directory.
    pub fn check_paths(&self, variables: &JsonObject) -> Result<(), String> {
        let is_checked = |name: &String| !self.unchecked_variables.contains(name);
        for (name, value) in variables.iter().filter(|(name, _)| is_checked(name)) {
            if let Some(reason) = traversal::find_path_escape(value) {
                return Err(format!(
                    "the variable `{name}` {reason}, which the server accepts only with `allow_path_escape`"
                ));
            }
        }
        Ok(())
    }
}

/// The values that a match has bound so far.
#[derive(Default)]
struct Bindings {
    values: JsonObject,
    /// The values of variables with a prefix modifier, by descending length.
    prefixes: Vec<(String, u16, Value)>,
}

impl Bindings {
    /// Returns `None` if `items` are malformed, too many, or conflict with an earlier value.
    fn bind(&mut self, variable: &Variable, items: &mut dyn Iterator<Item = &str>) -> Option<()> {
        let decode = |item| Some(percent_decode_str(item).decode_utf8().ok()?.into_owned());
        let mut items = items
            .take(MAX_ITEMS + 1)
            .map(decode)
            .collect::<Option<Vec<_>>>()?;
        let value = match (items.len(), variable.explodes) {
            (0, _) => return Some(()),
            (..=MAX_ITEMS, true) => Value::from(items),
            (1, false) => Value::from(items.pop()?),
            _ => return None,
        };
        if let Some(length) = variable.prefix {
            let index = self
                .prefixes
                .partition_point(|(_, other, _)| *other >= length);
            self.prefixes
                .insert(index, (variable.name.clone(), length, value));
            return Some(());
        }
        let existing = self
            .values
            .entry(&variable.name)
            .or_insert_with(|| value.clone());
        (*existing == value).then_some(())
    }

    /// In `{hash:2}/{hash}`, the prefix must agree with the longest occurrence of the variable.
    fn finish(mut self) -> Option<JsonObject> {
        for (name, length, prefix) in self.prefixes {
            let longest = self.values.entry(name).or_insert_with(|| prefix.clone());
            let expected = longest.as_str()?.chars().take(length.into());
            expected.eq(prefix.as_str()?.chars()).then_some(())?;
        }
        Some(self.values)
    }
}

#[cfg(test)]
mod tests;
