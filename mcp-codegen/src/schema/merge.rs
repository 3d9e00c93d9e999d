//! Merges two schemas that both apply to a value.

use serde_json::{Map, Value, json};

/// A JSON type, or any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Any,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
    Null,
}

impl Kind {
    pub(crate) fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_i64() => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Any => "any value",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
            Self::Null => "null",
        }
    }

    /// Whether every value of kind `other` is of this kind.
    pub(crate) fn contains(self, other: Self) -> bool {
        self == other || self == Self::Any || (self, other) == (Self::Number, Self::Integer)
    }

    fn parse(name: &Value) -> Result<Self, String> {
        use Kind::{Array, Boolean, Integer, Null, Number, Object, String};
        // Schemas that were written for Gemini have `OBJECT`.
        let spelled = name.as_str().unwrap_or_default().trim();
        let all = [Boolean, Integer, Number, String, Array, Object, Null];
        (all.into_iter()
            .find(|kind| spelled.eq_ignore_ascii_case(kind.name())))
        .ok_or_else(|| format!("{name} is not a JSON type"))
    }
}

/// A schema with no `$ref` or `allOf` at its top.
#[derive(Clone, Default)]
pub(super) struct Flat {
    pub(super) kinds: Option<Vec<Kind>>,
    /// OpenAPI's `nullable`.
    pub(super) nullable: bool,
    /// One member of each union applies too.
    pub(super) unions: Vec<Vec<Value>>,
    pub(super) keywords: Map<String, Value>,
    pub(super) origin: Option<String>,
}

impl Flat {
    pub(super) fn new(
        mut keywords: Map<String, Value>,
        unions: Vec<Vec<Value>>,
    ) -> Result<Self, String> {
        let kinds = match keywords.remove("type") {
            None | Some(Value::Null) => None,
            Some(Value::Array(names)) => {
                Some(names.iter().map(Kind::parse).collect::<Result<_, _>>()?)
            }
            Some(name) => Some(vec![Kind::parse(&name)?]),
        };
        for (keyword, value) in &mut keywords {
            if ["min", "max", "exclusiveM", "multipleOf"]
                .iter()
                .any(|start| keyword.starts_with(start))
            {
                normalize_bounds(value);
            }
        }
        if let Some(constant) = keywords.remove("const") {
            keywords.insert("enum".into(), json!([constant]));
        }
        Ok(Self {
            kinds,
            unions,
            keywords,
            ..Self::default()
        })
    }

    /// The schema `false`.
    pub(super) fn nothing() -> Self {
        Self {
            kinds: Some(Vec::new()),
            ..Self::default()
        }
    }

    /// Where only one of two keywords can stay, as with `description`, this schema's does.
    pub(super) fn merge(&mut self, other: Self) {
        let extends =
            |flat: &Self| flat.keywords.contains_key("properties") || !flat.unions.is_empty();
        let theirs = other.origin.clone().filter(|_| !extends(self));
        self.origin = self.origin.take().filter(|_| !extends(&other)).or(theirs);
        self.kinds = match (self.kinds.take(), other.kinds) {
            (Some(ours), Some(theirs)) => {
                let within =
                    |wide: &[Kind], kind: &Kind| wide.iter().any(|wide| wide.contains(*kind));
                let both = ours.iter().chain(&theirs);
                Some(
                    both.filter(|kind| within(&ours, kind) && within(&theirs, kind))
                        .copied()
                        .collect(),
                )
            }
            (ours, theirs) => ours.or(theirs),
        };
        self.nullable |= other.nullable;
        self.unions.extend(other.unions);
        for (keyword, theirs) in other.keywords {
            // A second condition cannot join the first, but its properties must not be lost.
            if matches!(keyword.as_str(), "then" | "else") && self.keywords.contains_key(&keyword) {
                if let Value::Array(all) = self.keywords.entry("x-branches").or_insert(json!([])) {
                    all.push(theirs);
                }
                continue;
            }
            match self.keywords.get_mut(&keyword) {
                Some(ours) if !ours.is_null() => merge_keyword(&keyword, ours, theirs),
                _ => drop(self.keywords.insert(keyword, theirs)),
            }
        }
    }
}

/// Reads the bounds `2.0` and `"2"` as `2`.
fn normalize_bounds(bound: &mut Value) {
    if let Some(number) = bound.as_str().and_then(|text| text.trim().parse().ok()) {
        *bound = Value::Number(number);
    }
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < 1e15;
    if let Some(number) = bound.as_f64().filter(is_whole) {
        *bound = json!(number as i64);
    }
}

fn merge_keyword(keyword: &str, ours: &mut Value, theirs: Value) {
    match (keyword, ours, theirs) {
        ("properties", Value::Object(ours), Value::Object(theirs)) => {
            for (name, property) in theirs {
                match ours.get_mut(&name) {
                    Some(ours) => both(ours, property),
                    None => drop(ours.insert(name, property)),
                }
            }
        }
        ("required" | "x-branches", Value::Array(ours), Value::Array(theirs)) => {
            ours.extend(theirs)
        }
        ("enum", Value::Array(ours), Value::Array(theirs)) => {
            ours.retain(|value| theirs.contains(value))
        }
        ("additionalProperties", ours, Value::Bool(false)) => *ours = json!(false),
        (
            "items" | "additionalProperties",
            ours @ (Value::Object(_) | Value::Bool(true)),
            theirs,
        ) => both(ours, theirs),
        (_, ours @ Value::Number(_), theirs @ Value::Number(_)) => {
            let is_lower = keyword.starts_with("min") || keyword == "exclusiveMinimum";
            let is_upper = keyword.starts_with("max") || keyword == "exclusiveMaximum";
            if (is_lower && theirs.as_f64() > ours.as_f64())
                || (is_upper && theirs.as_f64() < ours.as_f64())
            {
                *ours = theirs;
            }
        }
        _ => {}
    }
}

fn both(ours: &mut Value, theirs: Value) {
    if *ours != theirs {
        *ours = json!({ "allOf": [ours.take(), theirs] });
    }
}
