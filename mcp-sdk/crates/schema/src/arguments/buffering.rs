//! Estimates what serde would spend on buffering, before it sees the text.
//!
//! An untagged enum copies its whole value, and then tries each variant on the copy. If the enum is
//! recursive, each level holds a copy of all below it, and if several variants share the recursive
//! field the work doubles with each level. Nothing can stop serde once it has begun. Whether a
//! variant will fail in the end cannot be known from the schema, so every variant that may get as
//! far as a member is counted for it.

use crate::text::value::{JsonRef, Kind, Members};
use crate::validate::check;
use crate::validate::node::{Graph, Node, NodeId, ROOT, Types};
use mcp_protocol::json::{self, Token};

/// The values that serde may visit or copy: this many, and [`WORK_PER_VALUE`] for each one sent.
const MAX_WORK: usize = 1 << 22;
const WORK_PER_VALUE: usize = 32;
/// The bytes that nested copies may hold at once, beside four for each byte sent.
const MAX_COPIES: usize = 64 << 20;

/// About how many bytes serde takes to buffer `json`.
pub(super) fn estimate_buffer_bytes(json: &str) -> usize {
    // A value takes 32 bytes, and a list starts with room for four and grows by doubling.
    let token_bytes = |(token, _)| match token {
        Token::Open => 160,
        Token::Comma | Token::Key(_) => 48,
        Token::Close => 0,
    };
    json::tokens(json.as_bytes())
        .map(token_bytes)
        .fold(0, usize::saturating_add)
}

/// The unions of a type's schema that stand for untagged enums, by node.
pub(super) struct RecursiveUnions(Vec<bool>);

impl RecursiveUnions {
    /// `None` unless one of them is recursive. Otherwise the type itself bounds the cost.
    pub(super) fn find(graph: &Graph) -> Option<Self> {
        let is_untagged = |node: &Node| match node.any[..] {
            [] => false,
            // An `Option`, which has no name of its own.
            [_, null] if !node.is_ref_target => graph[null].possible_types != Types::NULL,
            _ => true,
        };
        let is_recursive = |start: NodeId| {
            let (mut seen, mut pending) = (vec![false; graph.0.len()], vec![start]);
            while let Some(node) = pending.pop().map(|id| &graph[id]) {
                let members = node
                    .properties
                    .values()
                    .chain(node.patterns.iter().map(|it| &it.1));
                let inner = members
                    .chain(&node.prefix)
                    .chain(&node.items)
                    .chain(&node.additional);
                let next = node
                    .same_value_subschemas()
                    .chain(inner.copied())
                    .chain(node.unevaluated_properties);
                pending.extend(next.filter(|id| !std::mem::replace(&mut seen[*id], true)));
            }
            seen[start]
        };
        let unions = Vec::from_iter(graph.0.iter().map(is_untagged));
        (0..unions.len())
            .any(|id| unions[id] && is_recursive(id))
            .then_some(Self(unions))
    }

    /// The values that serde may visit or copy to read `root`, if that and its memory are in bounds.
    pub(super) fn estimate_work(&self, graph: &Graph, root: JsonRef<'_>) -> Option<usize> {
        let estimate = |is_valid| {
            let mut estimate = Estimate {
                graph,
                unions: &self.0,
                is_valid,
                work: 0,
            };
            let cost = estimate.value(root, &[(ROOT, 1)]);
            // One copy is what any buffering type costs.
            let copies = cost.peak.saturating_sub(cost.bytes);
            (estimate.work
                <= cost
                    .values
                    .saturating_mul(WORK_PER_VALUE)
                    .saturating_add(MAX_WORK)
                && copies
                    <= root
                        .raw()
                        .len()
                        .saturating_mul(4)
                        .saturating_add(MAX_COPIES))
            .then_some(estimate.work)
        };
        estimate(false).or_else(|| check::accepts(graph, ROOT, root).then(|| estimate(true))?)
    }
}

/// A node, and how many times serde may read a value as that node.
type Attempts = (NodeId, usize);

#[derive(Default)]
struct Cost {
    values: usize,
    /// Of one copy.
    bytes: usize,
    /// Of all the copies that are held at once.
    peak: usize,
}

struct Estimate<'a> {
    graph: &'a Graph,
    unions: &'a [bool],
    /// A valid value does not use what only serde accepts: an array for a struct, or a tag's alias.
    is_valid: bool,
    work: usize,
}

impl Estimate<'_> {
    fn value(&mut self, value: JsonRef<'_>, attempts: &[Attempts]) -> Cost {
        let (graph, members) = (self.graph, value.members());
        if self.is_valid && members.has_duplicates {
            // Validation used the last duplicate, and serde reads the first.
            self.work = usize::MAX;
        }
        let (mut nodes, mut copies) = (Vec::new(), 0);
        for attempt in attempts {
            self.expand(
                *attempt,
                Types::of(value),
                &members,
                &mut nodes,
                &mut copies,
            );
        }
        drop(members);
        // Only a string with escapes is copied. Any other is borrowed.
        let text = value.as_str().filter(|text| text.has_escape());
        let text = text.map_or(0, |text| text.encoded_len());
        let mut cost = Cost {
            values: 1 + text / 256,
            bytes: text + if value.is_container() { 160 } else { 48 },
            peak: 0,
        };
        let mut include = |inner: Cost| {
            cost.values += inner.values;
            cost.bytes = cost.bytes.saturating_add(inner.bytes);
            cost.peak = cost.peak.max(inner.peak);
        };
        let mut next = Vec::new();
        for (index, item) in value.items().enumerate() {
            next.clear();
            for (id, count) in &nodes {
                let node = &graph[*id];
                let fields = node.properties.values().copied().filter(|_| !self.is_valid);
                fields
                    .chain(node.item(index))
                    .for_each(|id| add(&mut next, (id, *count)));
            }
            include(self.value(item, &next));
        }
        for (key, member) in value.pairs() {
            let name = key.as_str().map(|name| name.decode()).unwrap_or_default();
            // A key that no variant declares may be an alias of any field.
            let is_unknown = member.is_container()
                && !nodes
                    .iter()
                    .any(|(id, _)| graph[*id].properties.contains_key(&*name));
            next.clear();
            for (id, count) in &nodes {
                let node = &graph[*id];
                let fields = node.properties.values().copied().filter(|_| is_unknown);
                let ids = fields
                    .chain(node.member(&name))
                    .chain(node.unevaluated_properties);
                ids.for_each(|id| add(&mut next, (id, *count)));
            }
            include(self.value(key, &[]));
            include(self.value(member, &next));
            // A variant fails at a string that its field's enum does not list.
            nodes.retain(|(id, _)| {
                graph[*id].properties.get(&*name).is_none_or(|field| {
                    member.kind() != Kind::String
                        || graph[*field].accepts_free_text
                        || !graph[*field].possible_types.has(Types::STRING)
                        || check::accepts(graph, *field, member)
                })
            });
        }
        self.work = self.work.saturating_add(cost.values.saturating_mul(copies));
        if copies > 0 {
            cost.peak = cost.peak.saturating_add(cost.bytes);
        }
        cost
    }

    /// Adds to `nodes` all that an attempt applies to the value itself, and counts its `copies`.
    fn expand(
        &mut self,
        (id, count): Attempts,
        kind: Types,
        members: &Members<'_>,
        nodes: &mut Vec<Attempts>,
        copies: &mut usize,
    ) {
        let (graph, node) = (self.graph, &self.graph[id]);
        self.work = self.work.saturating_add(count);
        if self.unions[id] {
            *copies = copies.saturating_add(count);
        }
        let is_struct =
            kind == Types::ARRAY && !self.is_valid && node.possible_types.has(Types::OBJECT);
        if !node.possible_types.has(kind) && !is_struct {
            return;
        }
        add(nodes, (id, count));
        let mut tagged = if is_struct {
            node.one.clone()
        } else {
            graph.find_closest_branches(&node.one, kind, members)
        };
        tagged.retain(|id| !self.is_valid || graph.count_mismatches(*id, members).0 == 0);
        for next in node.all.iter().chain(&node.any).chain(&tagged) {
            self.expand((*next, count), kind, members, nodes, copies);
        }
    }
}

fn add(all: &mut Vec<Attempts>, (id, count): Attempts) {
    match all.iter_mut().find(|(existing, _)| *existing == id) {
        Some((_, existing)) => *existing = existing.saturating_add(count),
        None => all.push((id, count)),
    }
}
