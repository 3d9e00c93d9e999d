//! Compiles a [`Graph`] for the fast path: for each position in a value and each JSON type, what is
//! left to test once references and unions are resolved.

use std::collections::HashMap;

use mcp_protocol::json;
use serde_json::Value;

use super::check;
use super::node::{Count, Graph, Node, NodeId, ROOT, Types};
use crate::number::{Number, Precision};
use crate::text::value::JsonDocument;

/// Bounds the work on one step, since shared definitions can double it at each level.
const MAX_WORK: usize = 2048;
/// The fields of an object that fit in a mask.
const MAX_FIELDS: usize = 64;

/// The first step is the root's. Steps refer to each other by index.
pub(crate) struct Plan(pub(super) Vec<Step>);

/// What one position accepts. `None` defers to the validator.
pub(super) struct Step {
    pub(super) id: NodeId,
    /// Whether every value is valid here.
    pub(super) accepts_any: bool,
    /// Whether several variants of an untagged enum accept strings, or numbers.
    pub(super) has_ambiguous_scalars: bool,
    pub(super) null: bool,
    pub(super) booleans: bool,
    /// Integers in this range are valid.
    pub(super) integers: (i64, i64),
    /// The node whose bounds decide on any number, if fractions are accepted.
    pub(super) numbers: Option<NodeId>,
    /// Whether that node has no bounds.
    pub(super) any_number: bool,
    pub(super) strings: Option<StringRule>,
    pub(super) array: Option<ArrayRule>,
    pub(super) object: Option<ObjectRule>,
}

pub(super) enum StringRule {
    Length(Count),
    /// The node whose length, pattern and format decide.
    Node(NodeId),
    /// The valid strings.
    Listed(Vec<Literal>),
}

pub(super) struct ArrayRule {
    pub(super) prefix: Vec<usize>,
    pub(super) items: Option<usize>,
    pub(super) count: Count,
    pub(super) unique: bool,
}

pub(super) enum ObjectRule {
    One(ObjectShape),
    /// The string under this key selects the shape, as in an internally or adjacently tagged enum.
    ByTag(Literal, Vec<(Literal, ObjectShape)>),
    /// The first key selects the shape, as in an externally tagged or an untagged enum.
    ByKey(Vec<ObjectShape>),
}

pub(super) struct ObjectShape {
    pub(super) fields: Vec<(Literal, usize)>,
    /// A bit for each field.
    pub(super) required: u64,
    pub(super) other_keys: OtherKeys,
}

/// How a key that is not a field is handled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherKeys {
    Ignored,
    Checked(usize),
    SlowPath,
}

/// A string that needs no escape, with its closing quote, so that a prefix match is exact.
#[derive(Clone, PartialEq)]
pub(super) struct Literal {
    /// The first eight bytes as a number, and a mask of those that exist.
    pub(super) head: u64,
    pub(super) mask: u64,
    pub(super) bytes: Box<[u8]>,
}

impl Literal {
    fn new(text: &str) -> Option<Self> {
        let bytes = [text.as_bytes(), b"\""].concat();
        (json::find_escape(text.as_bytes()).is_none()).then(|| Self {
            head: Self::head(&bytes),
            mask: u64::MAX >> (8 * 8usize.saturating_sub(bytes.len())),
            bytes: bytes.into(),
        })
    }

    pub(super) fn head(bytes: &[u8]) -> u64 {
        (bytes.iter().take(8).rev()).fold(0, |head, byte| head << 8 | u64::from(*byte))
    }
}

impl Plan {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut planner = Planner {
            graph,
            ids: vec![ROOT],
            indices: HashMap::from([(ROOT, 0)]),
        };
        let mut steps = Vec::new();
        while let Some(&id) = planner.ids.get(steps.len()) {
            steps.push(planner.step(id));
        }
        Self(steps)
    }
}

/// The alternatives by which a value of one type can satisfy a node: each lists the nodes whose own keywords must
/// all hold.
struct Alternatives {
    alternatives: Vec<Vec<NodeId>>,
    /// Whether a `oneOf` chose among them, so that the others must fail.
    is_exclusive: bool,
}

struct Planner<'a> {
    graph: &'a Graph,
    /// The node of each step, and the step of each node.
    ids: Vec<NodeId>,
    indices: HashMap<NodeId, usize>,
}

impl Planner<'_> {
    fn index(&mut self, id: NodeId) -> usize {
        *self.indices.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.ids.len() - 1
        })
    }

    fn step(&mut self, id: NodeId) -> Step {
        let graph = self.graph;
        let accepts = |json| check::accepts(graph, id, JsonDocument::scalar(json).root());
        let numbers = self.find_deciding_node(id, Types::INTEGER);
        let fractions = numbers.filter(|numbers| {
            graph[*numbers].allowed.is_none()
                && self.find_deciding_node(id, Types::FRACTION) == Some(*numbers)
        });
        let accepts_any = |kind| {
            self.find_deciding_node(id, kind)
                .is_some_and(|id| !has_assertions(&graph[id], kind))
        };
        let is_ambiguous = |kind| {
            self.alternatives(id, kind, &mut { MAX_WORK })
                .is_none_or(|all| all.alternatives.len() > 1)
        };
        Step {
            id,
            accepts_any: Types::EACH.into_iter().all(accepts_any),
            has_ambiguous_scalars: self.has_untagged_enum(id)
                && [Types::STRING, Types::INTEGER]
                    .into_iter()
                    .any(is_ambiguous),
            null: accepts("null"),
            booleans: accepts("true") && accepts("false"),
            integers: numbers.and_then(|id| range(&graph[id])).unwrap_or((1, 0)),
            numbers: fractions,
            any_number: fractions.is_some_and(|id| !has_assertions(&graph[id], Types::FRACTION)),
            strings: self.strings(id),
            array: self.array(id),
            object: self.object(id),
        }
    }

    fn has_untagged_enum(&self, id: NodeId) -> bool {
        let ids = self.graph.closure(&[id], |node, next| {
            next.extend(node.same_value_subschemas())
        });
        ids.iter().any(|id| self.graph[*id].is_untagged)
    }

    fn alternatives(&self, id: NodeId, kind: Types, work: &mut usize) -> Option<Alternatives> {
        let node = &self.graph[id];
        let other_keys = node.unevaluated_items.or(node.unevaluated_properties);
        if node.not.or(node.condition).or(other_keys).is_some()
            || !node.dependent_schemas.is_empty()
        {
            return None;
        }
        let mut result = Alternatives {
            alternatives: Vec::from_iter(node.possible_types.has(kind).then(|| vec![id])),
            is_exclusive: false,
        };
        let unions = [(&node.any[..], false), (&node.one[..], true)];
        for (branches, is_one) in node.all.chunks(1).map(|id| (id, false)).chain(unions) {
            if branches.is_empty() || result.alternatives.is_empty() {
                continue;
            }
            let mut options = Vec::new();
            for branch in branches {
                *work = work.checked_sub(1)?;
                let inner = self.alternatives(*branch, kind, work)?;
                result.is_exclusive |= inner.is_exclusive;
                options.extend(inner.alternatives);
            }
            result.is_exclusive |= is_one && options.len() > 1;
            for alternative in std::mem::take(&mut result.alternatives) {
                for option in &options {
                    *work = work.checked_sub(option.len())?;
                    result
                        .alternatives
                        .push([&alternative[..], option].concat());
                }
            }
        }
        Some(result)
    }

    /// The node whose own keywords alone decide on a value of this type, if there is one.
    fn find_deciding_node(&self, id: NodeId, kind: Types) -> Option<NodeId> {
        let [alternative] = &self.alternatives(id, kind, &mut { MAX_WORK })?.alternatives[..]
        else {
            return None;
        };
        let mut asserting = alternative
            .iter()
            .filter(|id| has_assertions(&self.graph[**id], kind));
        let first = asserting.next().unwrap_or(&id);
        asserting.next().is_none().then_some(*first)
    }

    fn strings(&self, id: NodeId) -> Option<StringRule> {
        let graph = self.graph;
        if graph[id].accepts_free_text {
            let id = self.find_deciding_node(id, Types::STRING)?;
            let is_plain = graph[id].pattern.is_none() && graph[id].format.is_none();
            return Some(if is_plain {
                StringRule::Length(graph[id].length)
            } else {
                StringRule::Node(id)
            });
        }
        let nodes = graph.closure(&[id], |node, next| {
            next.extend(node.same_value_subschemas())
        });
        let listed = nodes
            .iter()
            .flat_map(|id| &graph[*id].allowed)
            .flat_map(|it| &it.values);
        let is_valid = |value: &&Value| {
            value.is_string()
                && check::accepts(graph, id, JsonDocument::scalar(&value.to_string()).root())
        };
        // The search is linear, so a long list is left to the validator's binary search.
        let literals = listed.take(64).filter(is_valid);
        Some(StringRule::Listed(
            literals
                .filter_map(|value| Literal::new(value.as_str()?))
                .collect(),
        ))
    }

    fn array(&mut self, id: NodeId) -> Option<ArrayRule> {
        let graph = self.graph;
        let node = &graph[self.find_deciding_node(id, Types::ARRAY)?];
        (node.allowed.is_none() && node.contains.is_none()).then(|| ArrayRule {
            prefix: node.prefix.iter().map(|id| self.index(*id)).collect(),
            items: node.items.map(|id| self.index(id)),
            count: node.item_count,
            unique: node.unique,
        })
    }

    fn object(&mut self, id: NodeId) -> Option<ObjectRule> {
        let Alternatives {
            alternatives,
            is_exclusive,
        } = self.alternatives(id, Types::OBJECT, &mut { MAX_WORK })?;
        let mut shapes = alternatives
            .iter()
            .map(|alternative| self.shape(alternative))
            .collect::<Option<Vec<_>>>()?;
        if shapes.len() < 2 {
            return shapes.pop().map(ObjectRule::One);
        }
        for (key, _) in &shapes[0].fields {
            if let Some(tags) = self.tags(&shapes, key) {
                let key = key.clone();
                return Some(ObjectRule::ByTag(
                    key,
                    tags.into_iter().zip(shapes).collect(),
                ));
            }
        }
        // Only a closed shape is certain to reject another shape's key.
        let is_closed = |alternative: &Vec<NodeId>| {
            let mut rests = alternative
                .iter()
                .filter_map(|id| self.graph[*id].additional);
            rests.any(|id| self.graph[id].types == Types::NONE)
        };
        if is_exclusive && !alternatives.iter().all(is_closed) {
            return None;
        }
        // serde selects the first variant that deserializes, so each earlier one must be certain to fail.
        let excludes = |earlier: &ObjectShape, later: &ObjectShape| {
            let mut fields = earlier.fields.iter().enumerate();
            fields.any(|(index, (name, _))| {
                earlier.required >> index & 1 == 1
                    && later.fields.iter().all(|(other, _)| other != name)
            })
        };
        let is_unambiguous = |(index, later)| {
            shapes[..index]
                .iter()
                .all(|earlier| excludes(earlier, later))
        };
        if self.has_untagged_enum(id) && !shapes.iter().enumerate().all(is_unambiguous) {
            return None;
        }
        // A key that is unknown to this shape may make serde select another variant.
        shapes
            .iter_mut()
            .for_each(|shape| shape.other_keys = OtherKeys::SlowPath);
        Some(ObjectRule::ByKey(shapes))
    }

    /// The string that each shape requires under `key`, if they all differ.
    fn tags(&self, shapes: &[ObjectShape], key: &Literal) -> Option<Vec<Literal>> {
        let mut tags = Vec::new();
        for shape in shapes {
            let offset = shape.fields.iter().position(|(name, _)| name == key)?;
            let tag = Literal::new(self.graph[self.ids[shape.fields[offset].1]].tag()?)?;
            if shape.required >> offset & 1 == 0 || tags.contains(&tag) {
                return None;
            }
            tags.push(tag);
        }
        Some(tags)
    }

    fn shape(&mut self, alternative: &[NodeId]) -> Option<ObjectShape> {
        let graph = self.graph;
        let nodes = alternative.iter().map(|id| &graph[*id]);
        let nodes = Vec::from_iter(nodes.filter(|node| has_assertions(node, Types::OBJECT)));
        let mut shape = ObjectShape {
            fields: Vec::new(),
            required: 0,
            other_keys: if nodes.iter().any(|node| node.is_struct) {
                OtherKeys::SlowPath
            } else {
                OtherKeys::Ignored
            },
        };
        for node in &nodes {
            if node.allowed.is_some()
                || node.names.is_some()
                || node.property_count.is_set()
                || !node.patterns.is_empty()
                || !node.dependent_required.is_empty()
                || (node.additional.is_some() && nodes.len() > 1)
            {
                return None;
            }
            for (name, id) in &node.properties {
                let name = Literal::new(name)?;
                if shape.fields.len() == MAX_FIELDS || shape.fields.iter().any(|it| it.0 == name) {
                    return None;
                }
                shape.fields.push((name, self.index(*id)));
            }
            if let Some(id) = node.additional {
                shape.other_keys = OtherKeys::Checked(self.index(id));
            }
        }
        for name in nodes.iter().flat_map(|node| &node.required) {
            let name = Literal::new(name)?;
            shape.required |= 1 << shape.fields.iter().position(|(field, _)| *field == name)?;
        }
        Some(shape)
    }
}

/// Whether the node's own keywords, `type` aside, can reject a value of this type.
fn has_assertions(node: &Node, kind: Types) -> bool {
    node.allowed.is_some()
        || match kind {
            Types::INTEGER | Types::FRACTION => {
                let bounds = [
                    node.minimum,
                    node.maximum,
                    node.exclusive_minimum,
                    node.exclusive_maximum,
                    node.multiple_of,
                ];
                node.precision == Precision::Single || bounds.iter().any(Option::is_some)
            }
            Types::STRING => {
                node.length.is_set() || node.pattern.is_some() || node.format.is_some()
            }
            Types::ARRAY => {
                node.item(0).is_some()
                    || node.item_count.is_set()
                    || node.unique
                    || node.contains.is_some()
            }
            Types::OBJECT => node.has_object_keywords(),
            _ => false,
        }
}

/// A range of integers that are all valid for the node.
fn range(node: &Node) -> Option<(i64, i64)> {
    if node.allowed.is_some() || node.multiple_of.is_some() {
        return None;
    }
    // The integer nearest to a bound on its inner side, or one further in.
    let inside = |bound: Option<Number>, direction: i128, is_open: bool| match bound {
        Some(Number::Integer(integer)) => integer.saturating_add(direction * i128::from(is_open)),
        Some(Number::Float(float)) => (float as i128).saturating_add(direction),
        None => -direction * i128::MAX,
    };
    let min = inside(node.minimum, 1, false).max(inside(node.exclusive_minimum, 1, true));
    let max = inside(node.maximum, -1, false).min(inside(node.exclusive_maximum, -1, true));
    let limit = i128::from(node.precision.get_max_exact_integer());
    Some((
        min.max(-limit).try_into().ok()?,
        max.min(limit).try_into().ok()?,
    ))
}
