//! A compiled schema: a graph of nodes, with every keyword parsed.

use std::collections::BTreeMap;
use std::ops::Index;

use serde_json::Value;

use super::format::Format;
use crate::error::sample;
use crate::number::{Number, Precision};
use crate::pattern::matcher::Pattern;
use crate::text::equality::equals;
use crate::text::string::JsonStr;
use crate::text::value::{JsonRef, Kind, Members};

/// A node's index in its [`Graph`].
pub(crate) type NodeId = usize;
pub(crate) const ROOT: NodeId = 0;
/// `f32::MAX` in its shortest decimal form.
const MAX_F32: f64 = 3.4028235e38;

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOLEAN: Self = Self(2);
    pub(crate) const INTEGER: Self = Self(4);
    pub(crate) const FRACTION: Self = Self(8);
    pub(crate) const STRING: Self = Self(16);
    pub(crate) const ARRAY: Self = Self(32);
    pub(crate) const OBJECT: Self = Self(64);
    pub(crate) const ALL: Self = Self(127);
    pub(crate) const EACH: [Self; 7] = [
        Self::NULL,
        Self::BOOLEAN,
        Self::INTEGER,
        Self::FRACTION,
        Self::STRING,
        Self::ARRAY,
        Self::OBJECT,
    ];

    const NAMES: [(Self, &str, &str); 7] = [
        (Self::STRING, "string", "a string"),
        (Self::INTEGER.or(Self::FRACTION), "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::BOOLEAN, "boolean", "a boolean"),
        (Self::ARRAY, "array", "an array"),
        (Self::OBJECT, "object", "an object"),
        (Self::NULL, "null", "null"),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|row| row.1 == name)
            .map(|row| row.0)
    }

    pub(crate) fn of(value: JsonRef<'_>) -> Self {
        match value.kind() {
            Kind::Null => Self::NULL,
            Kind::Boolean => Self::BOOLEAN,
            Kind::Number if value.as_number().is_some_and(Number::is_integer) => Self::INTEGER,
            Kind::Number => Self::FRACTION,
            Kind::String => Self::STRING,
            Kind::Array => Self::ARRAY,
            Kind::Object => Self::OBJECT,
        }
    }

    pub(crate) fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if Number::from(number).is_integer() => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub(crate) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn has(self, other: Self) -> bool {
        self.and(other) == other
    }

    /// Each type with its article.
    pub(crate) fn phrases(mut self) -> Vec<String> {
        let mut phrases = Vec::new();
        for (types, _, phrase) in Self::NAMES {
            if self.has(types) {
                self.0 &= !types.0;
                phrases.push(phrase.into());
            }
        }
        phrases
    }
}

impl Default for Types {
    fn default() -> Self {
        Self::ALL
    }
}

/// Bounds on a length or a count.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Count {
    pub(crate) min: usize,
    pub(crate) max: Option<usize>,
}

impl Count {
    pub(crate) fn is_set(self) -> bool {
        self != Self::default()
    }

    pub(crate) fn allows(self, count: usize) -> bool {
        count >= self.min && self.max.is_none_or(|max| count <= max)
    }

    pub(crate) fn phrase(self, unit: &str) -> String {
        let (range, last) = match (self.min, self.max) {
            (min, None) => (format!("at least {min}"), min),
            (min, Some(max)) if min == max => (format!("exactly {max}"), max),
            (0, Some(max)) => (format!("at most {max}"), max),
            (min, Some(max)) => (format!("{min} to {max}"), max),
        };
        format!("{range} {unit}{}", if last == 1 { "" } else { "s" })
    }
}

/// The values of `enum` or `const`.
pub(crate) struct Allowed {
    pub(crate) values: Vec<Value>,
    /// The strings among them, sorted.
    strings: Vec<String>,
}

impl Allowed {
    pub(crate) fn new(values: Vec<Value>) -> Self {
        let strings = values.iter().filter_map(Value::as_str).map(String::from);
        let mut strings = Vec::from_iter(strings);
        strings.sort_unstable();
        Self { values, strings }
    }

    pub(crate) fn has(&self, value: JsonRef<'_>) -> bool {
        match value.as_str() {
            Some(text) => (self.strings)
                .binary_search_by(|declared| JsonStr::plain(declared).compare(text))
                .is_ok(),
            None => self.values.iter().any(|declared| equals(value, declared)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Node {
    /// From `type` alone. Empty for the schema `false`.
    pub(crate) types: Types,
    /// The types that can pass, given `enum`, references and unions too.
    pub(crate) possible_types: Types,
    /// Whether a string can pass that no `enum` or `const` lists.
    pub(crate) accepts_free_text: bool,
    pub(crate) allowed: Option<Allowed>,

    pub(crate) minimum: Option<Number>,
    pub(crate) maximum: Option<Number>,
    pub(crate) exclusive_minimum: Option<Number>,
    pub(crate) exclusive_maximum: Option<Number>,
    pub(crate) multiple_of: Option<Number>,
    pub(crate) precision: Precision,

    pub(crate) length: Count,
    pub(crate) pattern: Option<Pattern>,
    pub(crate) format: Option<Format>,

    pub(crate) prefix: Vec<NodeId>,
    pub(crate) items: Option<NodeId>,
    pub(crate) item_count: Count,
    pub(crate) unique: bool,
    pub(crate) contains: Option<(NodeId, Count)>,
    pub(crate) unevaluated_items: Option<NodeId>,

    pub(crate) properties: BTreeMap<String, NodeId>,
    pub(crate) patterns: Vec<(Pattern, NodeId)>,
    pub(crate) additional: Option<NodeId>,
    pub(crate) required: Vec<String>,
    pub(crate) names: Option<NodeId>,
    pub(crate) property_count: Count,
    pub(crate) dependent_required: Vec<(String, Vec<String>)>,
    pub(crate) dependent_schemas: Vec<(String, NodeId)>,
    pub(crate) unevaluated_properties: Option<NodeId>,

    /// `allOf` and `$ref`.
    pub(crate) all: Vec<NodeId>,
    pub(crate) any: Vec<NodeId>,
    pub(crate) one: Vec<NodeId>,
    pub(crate) not: Option<NodeId>,
    pub(crate) condition: Option<NodeId>,
    pub(crate) then: Option<NodeId>,
    pub(crate) otherwise: Option<NodeId>,

    /// Whether one value can reach this node by several routes, so that its results are cached.
    pub(crate) shared: bool,
    /// Whether a `$ref` names it.
    pub(crate) is_ref_target: bool,
    /// Whether it describes a Rust struct, which ignores undeclared keys.
    pub(crate) is_struct: bool,
    /// Whether `any` lists the variants of an untagged enum, which serde tries in order.
    pub(crate) is_untagged: bool,
    /// Whether it describes a Rust map with integer keys.
    pub(crate) has_integer_keys: bool,
}

impl Node {
    /// The subschemas that apply to the same value as this one.
    pub(crate) fn same_value_subschemas(&self) -> impl Iterator<Item = NodeId> {
        let lists = self.all.iter().chain(&self.any).chain(&self.one).copied();
        let singles = [self.not, self.condition, self.then, self.otherwise];
        lists
            .chain(singles.into_iter().flatten())
            .chain(self.dependent_schemas.iter().map(|(_, id)| *id))
    }

    /// The subschemas for the member `key`, excluding `unevaluatedProperties`.
    pub(crate) fn member(&self, key: &str) -> impl Iterator<Item = NodeId> {
        let matching = self
            .patterns
            .iter()
            .filter(move |(pattern, _)| pattern.is_match(key));
        let mut declared = self
            .properties
            .get(key)
            .into_iter()
            .chain(matching.map(|(_, id)| id))
            .copied()
            .peekable();
        let rest = self.additional.filter(|_| declared.peek().is_none());
        declared.chain(rest)
    }

    /// The subschema for the item at `index`, excluding `unevaluatedItems`.
    pub(crate) fn item(&self, index: usize) -> Option<NodeId> {
        self.prefix.get(index).copied().or(self.items)
    }

    /// Returns the first bound that the JSON number `text` violates, with its relation, such as
    /// "at least". Both sides are compared in the precision of the Rust type.
    pub(crate) fn find_violated_bound(&self, text: &str) -> Option<(Number, &'static str)> {
        // An `i128` parameter receives digits that a `Value` would round.
        let integer = (self.precision == Precision::Exact)
            .then(|| text.parse().ok())
            .flatten();
        let number = integer.map_or_else(|| self.precision.parse(text), Number::Integer);
        let round = |bound: &Number| bound.round_to(self.precision);
        let float_limit = (self.precision == Precision::Single).then_some(MAX_F32);
        let bounds = [
            (
                self.minimum.filter(|bound| number < round(bound)),
                "at least",
            ),
            (
                self.maximum.filter(|bound| number > round(bound)),
                "at most",
            ),
            (
                self.exclusive_minimum
                    .filter(|bound| number <= round(bound)),
                "more than",
            ),
            (
                self.exclusive_maximum
                    .filter(|bound| number >= round(bound)),
                "less than",
            ),
            (
                self.multiple_of
                    .filter(|step| !Number::parse(text).is_multiple_of(*step)),
                "a multiple of",
            ),
            (
                float_limit
                    .map(|max| Number::Float(-max))
                    .filter(|bound| number < round(bound)),
                "at least",
            ),
            (
                float_limit
                    .map(Number::Float)
                    .filter(|bound| number > round(bound)),
                "at most",
            ),
        ];
        bounds
            .into_iter()
            .find_map(|(bound, relation)| Some((bound?, relation)))
    }

    /// Whether it has a keyword that constrains an object's members.
    pub(crate) fn has_object_keywords(&self) -> bool {
        self.is_struct
            || !self.properties.is_empty()
            || !self.patterns.is_empty()
            || !self.required.is_empty()
            || self.additional.or(self.names).is_some()
            || self.property_count.is_set()
            || !self.dependent_required.is_empty()
            || !self.dependent_schemas.is_empty()
    }

    /// The one string that this node allows, as on the tag of an enum.
    pub(crate) fn tag(&self) -> Option<&str> {
        match self.allowed.as_ref()?.values.as_slice() {
            [only] => only.as_str(),
            _ => None,
        }
    }
}

/// A compiled schema. Its same-value subschemas form no cycle.
pub(crate) struct Graph(pub(crate) Vec<Node>);

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.0[id]
    }
}

impl Graph {
    /// Whether the root is a struct, or an enum of structs, with no flattened map.
    pub(crate) fn is_root_closed(&self) -> bool {
        let ids = self.closure(&[ROOT], |node, next| {
            next.extend(node.same_value_subschemas())
        });
        let nodes = || ids.iter().map(|id| &self[*id]);
        let is_map = |node: &Node| {
            let other_keys = node.additional.or(node.unevaluated_properties);
            !node.patterns.is_empty() || other_keys.is_some_and(|id| self[id].types != Types::NONE)
        };
        let is_any_value = |node: &Node| node.possible_types == Types::ALL;
        nodes().any(|node| node.is_struct)
            && !nodes().any(is_map)
            && (self[ROOT].is_struct || !nodes().any(is_any_value))
    }

    /// Whether `id` accepts strings that no `enum`, `format` or `pattern` restricts.
    pub(crate) fn accepts_unformatted_text(&self, id: NodeId) -> bool {
        let node = &self[id];

        let restricts = |id: &NodeId| self[*id].format.is_some() || self[*id].pattern.is_some();

        node.accepts_free_text
            && !self
                .closure(&[id], |node, next| {
                    next.extend(node.same_value_subschemas())
                })
                .iter()
                .any(restricts)
    }

    /// `start` and the nodes that `next` leads to from there, each once.
    pub(crate) fn closure(
        &self,
        start: &[NodeId],
        mut next: impl FnMut(&Node, &mut Vec<NodeId>),
    ) -> Vec<NodeId> {
        let (mut visited, mut pending) = (Vec::new(), Vec::from_iter(start.iter().rev().copied()));
        while let Some(id) = pending.pop() {
            if !visited.contains(&id) {
                visited.push(id);
                let before = pending.len();
                next(&self[id], &mut pending);
                pending[before..].reverse();
            }
        }
        visited
    }

    /// The branches of a union that are closest to a value, ranked by its type, then
    /// its tags, then the missing required keys.
    pub(crate) fn find_closest_branches(
        &self,
        branches: &[NodeId],
        kind: Types,
        object: &Members<'_>,
    ) -> Vec<NodeId> {
        let typed = branches
            .iter()
            .copied()
            .filter(|id| self[*id].possible_types.has(kind));
        if kind != Types::OBJECT {
            return typed.collect();
        }
        let scored: Vec<_> = typed
            .map(|id| (self.count_mismatches(id, object), id))
            .collect();
        let best = scored.iter().map(|(score, _)| *score).min();
        scored
            .into_iter()
            .filter(|(score, _)| Some(*score) == best)
            .map(|(_, id)| id)
            .collect()
    }

    /// Counts the tags of `id` that `object` mismatches, and the missing required keys.
    pub(crate) fn count_mismatches(&self, id: NodeId, object: &Members<'_>) -> (usize, usize) {
        let (mut wrong_tags, mut missing) = (0, 0);
        for id in self.closure(&[id], |node, next| next.extend(&node.all)) {
            missing += self[id]
                .required
                .iter()
                .filter(|key| !object.has(key))
                .count();
            for (key, property) in &self[id].properties {
                if let Some(tag) = self[*property].tag()
                    && let Some(actual) = object.get(key)
                {
                    wrong_tags +=
                        usize::from(!actual.as_str().is_some_and(|actual| actual.is(tag)));
                }
            }
        }
        (wrong_tags, missing)
    }

    /// Describes what any of `ids` accepts: `"asc", "desc" or an object with `by``.
    pub(crate) fn describe_expected(&self, ids: &[NodeId]) -> String {
        let is_leaf = |node: &Node| {
            node.allowed.is_some()
                || node.types != Types::ALL
                || node.same_value_subschemas().next().is_none()
        };
        let reachable = self.closure(ids, |node, next| {
            if !is_leaf(node) {
                next.extend(node.all.iter().take(1).chain(&node.any).chain(&node.one));
            }
        });
        let mut phrases = Vec::new();
        for node in reachable
            .into_iter()
            .map(|id| &self[id])
            .filter(|node| is_leaf(node))
        {
            let keys: Vec<_> = node.required.iter().map(|key| format!("`{key}`")).collect();
            let own = match &node.allowed {
                Some(allowed) => allowed.values.iter().take(100).map(sample).collect(),
                None if !keys.is_empty() => vec![format!("an object with {}", keys.join(" and "))],
                None if node.possible_types == Types::ALL => vec!["any value".into()],
                None => node.possible_types.phrases(),
            };
            for phrase in own {
                if !phrases.contains(&phrase) {
                    phrases.push(phrase);
                }
            }
        }
        // Null is rarely the way to correct a call.
        if phrases.len() > 1 {
            phrases.retain(|phrase| phrase != "null");
        }
        join_alternatives(phrases).unwrap_or_else(|| "no value here".into())
    }
}

pub(crate) fn join_alternatives(mut phrases: Vec<String>) -> Option<String> {
    let last = phrases.pop()?;
    Some(if phrases.is_empty() {
        last
    } else {
        format!("{} or {last}", phrases.join(", "))
    })
}
