//! Compares the keywords that restrict a value of one type.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::Value;

use super::format_value;
use crate::schema::forms::Form;
use crate::schema::merge::Kind;

/// What a change does to the set of values that a schema accepts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Narrows,
    Widens,
    /// Some values are removed and others added, or the effect is unknown.
    Shifts,
    None,
}

/// Keywords that only restrict, and whose values cannot be ranked.
fn opaque_keywords(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::String => &["pattern", "format"],
        Kind::Array => &["contains", "minContains", "maxContains", "unevaluatedItems"],
        Kind::Object => &[
            "dependencies",
            "dependentRequired",
            "dependentSchemas",
            "patternProperties",
            "propertyNames",
            "unevaluatedProperties",
        ],
        _ => &[],
    }
}

pub(super) fn compare(old: &Form, new: &Form) -> Vec<(Effect, String)> {
    let mut changes = Vec::new();
    let (before, after) = (&old.keywords, &new.keywords);
    if new.kind == Kind::Null {
        return changes;
    }
    compare_enums(before, after, &mut changes);
    let mut record = |effect, keyword: &str| {
        let (before, after) = (
            format_value(&before[keyword]),
            format_value(&after[keyword]),
        );
        changes.push((
            effect,
            format!("`{keyword}` changed from {before} to {after}"),
        ));
    };
    let general = ["not", "if", "then", "else", "anyOf", "oneOf", "x-branches"];
    for keyword in opaque_keywords(new.kind).iter().chain(&general) {
        match (&before[keyword], &after[keyword]) {
            (before, after) if before == after => {}
            (Value::Null, _) => record(Effect::Narrows, keyword),
            (_, Value::Null) => record(Effect::Widens, keyword),
            _ => record(Effect::Shifts, keyword),
        }
    }
    let counted = match new.kind {
        Kind::String => Some(("minLength", "maxLength")),
        Kind::Array => Some(("minItems", "maxItems")),
        Kind::Object => Some(("minProperties", "maxProperties")),
        _ => None,
    };
    if let Some((min_keyword, max_keyword)) = counted {
        let count =
            |keywords: &Value, keyword, default| keywords[keyword].as_f64().unwrap_or(default);
        let raised = count(after, min_keyword, 0.0).total_cmp(&count(before, min_keyword, 0.0));
        let lowered = count(before, max_keyword, f64::INFINITY).total_cmp(&count(
            after,
            max_keyword,
            f64::INFINITY,
        ));
        for (keyword, tightened) in [(min_keyword, raised), (max_keyword, lowered)] {
            to_effect(tightened)
                .into_iter()
                .for_each(|effect| record(effect, keyword));
        }
    }
    let unique = |keywords: &Value| new.kind == Kind::Array && keywords["uniqueItems"] == true;
    to_effect(unique(after).cmp(&unique(before)))
        .into_iter()
        .for_each(|effect| record(effect, "uniqueItems"));
    if Kind::Number.contains(new.kind) {
        for (inclusive, exclusive, sign) in [
            ("minimum", "exclusiveMinimum", 1.0),
            ("maximum", "exclusiveMaximum", -1.0),
        ] {
            let is_integer = old.kind == Kind::Integer && new.kind == Kind::Integer;
            let [old, new] = [before, after]
                .map(|keywords| tightest_bound(keywords, inclusive, exclusive, sign, is_integer));
            if let Some(effect) = new.partial_cmp(&old).and_then(to_effect) {
                let changed = [inclusive, exclusive]
                    .into_iter()
                    .filter(|keyword| before[keyword] != after[keyword]);
                changed.for_each(|keyword| record(effect, keyword));
            }
        }
        let divides = |step: f64, other: f64| (other / step).fract() == 0.0;
        match (before["multipleOf"].as_f64(), after["multipleOf"].as_f64()) {
            (old, new) if old == new => {}
            (Some(_), None) => record(Effect::Widens, "multipleOf"),
            (Some(old), Some(new)) if divides(new, old) => record(Effect::Widens, "multipleOf"),
            (Some(old), Some(new)) if !divides(old, new) => record(Effect::Shifts, "multipleOf"),
            _ => record(Effect::Narrows, "multipleOf"),
        }
    }
    changes
}

fn to_effect(tightened: Ordering) -> Option<Effect> {
    match tightened {
        Ordering::Greater => Some(Effect::Narrows),
        Ordering::Less => Some(Effect::Widens),
        Ordering::Equal => None,
    }
}

/// A lower bound, or with `sign` -1 an upper one, as a pair that is greater where it is tighter.
fn tightest_bound(
    keywords: &Value,
    inclusive: &str,
    exclusive: &str,
    sign: f64,
    is_integer: bool,
) -> (f64, bool) {
    // In draft 4, the exclusive keyword is a flag.
    let closed = keywords[inclusive]
        .as_f64()
        .map(|limit| (limit * sign, keywords[exclusive] == true));
    let open = keywords[exclusive]
        .as_f64()
        .map(|limit| (limit * sign, true));
    let limits = [closed, open]
        .into_iter()
        .flatten()
        .map(|limit| match limit {
            (limit, true) if is_integer => (limit.floor() + 1.0, false),
            (limit, false) if is_integer => (limit.ceil(), false),
            limit => limit,
        });
    limits.fold((f64::NEG_INFINITY, false), |tightest, limit| {
        if limit > tightest { limit } else { tightest }
    })
}

fn compare_enums(before: &Value, after: &Value, changes: &mut Vec<(Effect, String)>) {
    let set = |keywords: &Value| {
        Some(
            keywords["enum"]
                .as_array()?
                .iter()
                .map(Value::to_string)
                .collect::<BTreeSet<_>>(),
        )
    };
    match (set(before), set(after)) {
        (Some(old), Some(new)) => {
            changes.extend(
                old.difference(&new)
                    .map(|value| (Effect::Narrows, format!("the value {value} was removed"))),
            );
            changes.extend(
                new.difference(&old)
                    .map(|value| (Effect::Widens, format!("the value {value} was added"))),
            );
        }
        (None, Some(_)) => changes.push((
            Effect::Narrows,
            format!("it is now one of {}", format_value(&after["enum"])),
        )),
        (Some(_), None) => changes.push((
            Effect::Widens,
            "it is no longer limited to a list of values".into(),
        )),
        (None, None) => {}
    }
}
