//! Validates a value against a [`Graph`] and reports its errors.
//!
//! The `jsonschema` crate would add 41 crates to a server's build, even without its default
//! features (`cargo tree`), and coercion needs the compiled schema too.
//!
//! Expensive results are cached, so the time is proportional to the product of the sizes of
//! schema and value at most, whatever the references.

use std::collections::BTreeMap;

use super::node::{Graph, Node, NodeId, ROOT, Types, join_alternatives};

use crate::error::{ArgumentError, Path, truncate};
use crate::number::Precision;
use crate::text::equality::find_duplicate;
use crate::text::value::{JsonRef, Kind, Members};

/// The maximum recursion depth in subschemas, which bounds the stack.
const MAX_DEPTH: usize = 640;

/// Whether `value` is valid for the node `id`.
pub(crate) fn accepts(graph: &Graph, id: NodeId, value: JsonRef<'_>) -> bool {
    Checker::new(graph, value).accepts(id, value)
}

/// Adds the first few errors of `value` to `error`, and at least one if it is invalid.
pub(crate) fn report_errors(graph: &Graph, value: JsonRef<'_>, error: &mut ArgumentError) {
    let mut checker = Checker::new(graph, value);
    checker.error = std::mem::take(error);
    checker.check(ROOT, value, Some(&Path::Root));
    *error = if checker.is_too_deep {
        ArgumentError::at("", "nested too deeply to check")
    } else {
        checker.error
    };
}

/// The value's path, or `None` if errors are not reported.
type ErrorPath<'a> = Option<&'a Path<'a>>;

/// Validates the values of one document, and caches results between calls.
pub(crate) struct Checker<'a> {
    /// Whether only the structure that a derived `Deserialize` enforces is checked.
    ignores_constraints: bool,
    graph: &'a Graph,
    cache: ResultCache,
    error: ArgumentError,
    depth: usize,
    is_too_deep: bool,
}

/// Records a failure in `$valid`, and returns early unless more errors can be reported.
macro_rules! require {
    ($checker:ident, $valid:ident, $error_path:ident, $passed:expr) => {
        if !$passed {
            if $error_path.is_none() || $checker.error.is_full() {
                return false;
            }
            $valid = false;
        }
    };
}

impl<'a> Checker<'a> {
    pub(crate) fn new(graph: &'a Graph, value: JsonRef<'_>) -> Self {
        Self {
            ignores_constraints: false,
            graph,
            cache: ResultCache::new(value.raw().len()),
            error: ArgumentError::default(),
            depth: 0,
            is_too_deep: false,
        }
    }

    pub(crate) fn ignoring_constraints(self) -> Self {
        Self {
            ignores_constraints: true,
            ..self
        }
    }

    pub(crate) fn accepts(&mut self, id: NodeId, value: JsonRef<'_>) -> bool {
        self.check(id, value, None) && !self.is_too_deep
    }

    /// Returns the errors of `value`, which is at `path`. It is empty if the depth limit was reached.
    pub(crate) fn explain(
        &mut self,
        id: NodeId,
        value: JsonRef<'_>,
        path: &Path<'_>,
    ) -> ArgumentError {
        self.check(id, value, Some(path));
        let errors = Some(std::mem::take(&mut self.error));
        errors.filter(|_| !self.is_too_deep).unwrap_or_default()
    }

    fn fail(&mut self, error_path: ErrorPath<'_>, reason: impl FnOnce() -> String) -> bool {
        if let Some(path) = error_path {
            self.error.report(path, reason());
        }
        false
    }

    fn report_mismatch(
        &mut self,
        error_path: ErrorPath<'_>,
        value: JsonRef<'_>,
        expected: impl FnOnce() -> String,
    ) -> bool {
        self.fail(error_path, || {
            format!(
                "expected {}, got {}",
                truncate(expected(), 480),
                value.sample()
            )
        })
    }

    fn check(&mut self, id: NodeId, value: JsonRef<'_>, error_path: ErrorPath<'_>) -> bool {
        let node = &self.graph[id];
        let is_container = value.is_container();
        let is_cacheable =
            node.shared && (is_container || node.same_value_subschemas().next().is_some());
        if is_cacheable
            && let Some(is_valid) = self.cache.get(id, value.offset())
            && (is_valid || error_path.is_none())
        {
            return is_valid;
        }
        self.is_too_deep |= self.depth >= MAX_DEPTH;
        if self.is_too_deep {
            return false;
        }
        self.depth += 1;
        let before = self.cache.add_work(1);
        let is_valid = self.check_assertions(id, value, error_path)
            && match value.kind() {
                Kind::Array => self.check_array(node, value, error_path),
                Kind::Object if node.has_object_keywords() => {
                    self.check_object(node, value, error_path)
                }
                _ => true,
            }
            && self.check_combinators(node, value, error_path)
            && (!is_container
                || self.ignores_constraints
                || self.check_unevaluated(id, value, error_path));
        self.depth -= 1;
        if is_cacheable {
            self.cache
                .insert_if_costly(id, value.offset(), is_valid, before);
        }
        is_valid
    }

    /// Checks the keywords that involve no subschema and no child value.
    fn check_assertions(
        &mut self,
        id: NodeId,
        value: JsonRef<'_>,
        error_path: ErrorPath<'_>,
    ) -> bool {
        let (graph, node) = (self.graph, &self.graph[id]);
        if !node.possible_types.has(Types::of(value))
            || node
                .allowed
                .as_ref()
                .is_some_and(|allowed| !allowed.has(value))
        {
            return self.report_mismatch(error_path, value, || graph.describe_expected(&[id]));
        }
        if self.ignores_constraints {
            return true;
        }
        if value.kind() == Kind::Number
            && let Some((bound, relation)) = node.find_violated_bound(value.raw())
        {
            let precision = if node.precision == Precision::Single {
                " as a 32-bit float"
            } else {
                ""
            };
            return self.report_mismatch(error_path, value, || {
                format!("{relation} {bound}{precision}")
            });
        }
        let reads_text = node.length.is_set() || node.pattern.is_some() || node.format.is_some();
        let Some(text) = reads_text.then(|| value.as_str()).flatten() else {
            return true;
        };
        self.cache.add_work(text.encoded_len() / 8);
        if node.length.is_set() && !node.length.allows(text.char_count()) {
            return self.fail(error_path, || {
                let (expected, length) = (node.length.phrase("character"), text.char_count());
                format!("expected {expected}, got {length}: {}", value.sample())
            });
        }
        if let Some(pattern) = &node.pattern
            && !pattern.is_match(&text.decode())
        {
            return self.report_mismatch(error_path, value, || {
                format!("a string that matches `{pattern}`")
            });
        }
        node.format.is_none_or(|format| {
            (format.accepts)(&text.decode())
                || self.report_mismatch(error_path, value, || format.expected.into())
        })
    }

    fn check_array(&mut self, node: &Node, value: JsonRef<'_>, error_path: ErrorPath<'_>) -> bool {
        let mut valid = true;
        let is_tuple = !node.prefix.is_empty();
        if (node.item_count.is_set() || node.unique) && (is_tuple || !self.ignores_constraints) {
            let count = value.items().count();
            self.cache.add_work(count);
            if !node.item_count.allows(count) {
                let expected = node.item_count;
                return self.fail(error_path, || {
                    format!("expected {}, got {count}", expected.phrase("item"))
                });
            }
        }
        for (index, item) in value.items().enumerate() {
            let Some(id) = node.item(index) else { break };
            let path = error_path.map(|parent| Path::Index(parent, index));
            require!(self, valid, error_path, self.check(id, item, path.as_ref()));
        }
        if self.ignores_constraints {
            return valid;
        }
        if node.unique
            && let Some(repeated) = find_duplicate(value)
        {
            return self.fail(error_path, || {
                format!("expected distinct items, got {} twice", repeated.sample())
            });
        }
        if let Some((id, count)) = node.contains
            && !count.allows(
                value
                    .items()
                    .filter(|item| self.check(id, *item, None))
                    .count(),
            )
        {
            return self.report_mismatch(error_path, value, || {
                format!(
                    "{} of the kind that `contains` describes",
                    count.phrase("item")
                )
            });
        }
        valid
    }

    fn check_object(&mut self, node: &Node, value: JsonRef<'_>, error_path: ErrorPath<'_>) -> bool {
        let (graph, members, mut valid) = (self.graph, value.members(), true);
        self.cache.add_work(members.len());
        require!(
            self,
            valid,
            error_path,
            self.check_keys(node, &members, error_path)
        );
        for member in members.iter() {
            let key = member.name.decode();
            let path = error_path.map(|parent| Path::Key(parent, &key));
            for inner in node.member(&key) {
                let passed = if graph[inner].types == Types::NONE {
                    self.report_unknown_key(node, path.as_ref())
                } else {
                    self.check(inner, member.value, path.as_ref())
                };
                require!(self, valid, error_path, passed);
            }
        }
        let dependent = Vec::from_iter(dependent_schemas(node, &members));
        // Each dependent schema collects the members again, so free these first.
        drop(members);
        for id in dependent {
            require!(self, valid, error_path, self.check(id, value, error_path));
        }
        valid
    }

    fn report_unknown_key(&mut self, node: &Node, error_path: ErrorPath<'_>) -> bool {
        self.fail(error_path, || {
            let valid_keys: Vec<_> = node
                .properties
                .keys()
                .map(|key| format!("`{key}`"))
                .collect();
            let valid_keys = valid_keys.into_iter().chain(
                node.patterns
                    .iter()
                    .map(|(pattern, _)| format!("a match of `{pattern}`")),
            );
            match join_alternatives(valid_keys.collect()) {
                Some(valid_keys) => format!("unknown key; expected {valid_keys}"),
                None => "unknown key; omit it".into(),
            }
        })
    }

    /// Checks the keywords that constrain an object's set of keys.
    fn check_keys(
        &mut self,
        node: &Node,
        members: &Members<'_>,
        error_path: ErrorPath<'_>,
    ) -> bool {
        let (graph, mut valid) = (self.graph, true);
        let dependent = node
            .dependent_required
            .iter()
            .filter(|(key, _)| members.has(key));
        let required = node
            .required
            .iter()
            .chain(dependent.flat_map(|(_, check_keys)| check_keys));
        for key in required.filter(|key| !members.has(key)) {
            let path = error_path.map(|parent| Path::Key(parent, key));
            let reason = || match node.properties.get(key) {
                Some(id) => format!(
                    "required but missing; expected {}",
                    graph.describe_expected(&[*id])
                ),
                None => "required but missing".into(),
            };
            require!(self, valid, error_path, self.fail(path.as_ref(), reason));
        }
        if self.ignores_constraints {
            return valid;
        }
        if !node.property_count.allows(members.len()) {
            return self.fail(error_path, || {
                format!(
                    "expected {}, got {}",
                    node.property_count.phrase("key"),
                    members.len()
                )
            });
        }
        let Some(names) = node.names else {
            return valid;
        };
        for key in members.iter().map(|member| member.key) {
            let passed = self.check(names, key, None);
            require!(
                self,
                valid,
                error_path,
                passed
                    || self.report_mismatch(error_path, key, || "keys that fit `propertyNames`"
                        .into())
            );
        }
        valid
    }

    fn check_combinators(
        &mut self,
        node: &Node,
        value: JsonRef<'_>,
        error_path: ErrorPath<'_>,
    ) -> bool {
        let mut valid = true;
        let enforces_constraints = !self.ignores_constraints;
        let branch = node
            .condition
            .filter(|_| enforces_constraints)
            .and_then(|id| {
                if self.check(id, value, None) {
                    node.then
                } else {
                    node.otherwise
                }
            });
        for id in node.all.iter().chain(&branch) {
            require!(self, valid, error_path, self.check(*id, value, error_path));
        }
        for (branches, limit) in [
            (&node.any, 1),
            (&node.one, 1 + usize::from(enforces_constraints)),
        ] {
            let mut passed = 0;
            for id in branches {
                passed += usize::from(self.check(*id, value, None));
                if passed == limit {
                    break;
                }
            }
            if !branches.is_empty() && passed != 1 {
                return error_path
                    .is_some_and(|path| self.report_union_error(branches, passed, value, path));
            }
        }
        if enforces_constraints && node.not.is_some_and(|id| self.check(id, value, None)) {
            return self.report_mismatch(error_path, value, || {
                "a value that `not` does not rule out".into()
            });
        }
        valid
    }

    /// Reports the errors of the closest branch, or else lists the branches.
    fn report_union_error(
        &mut self,
        branches: &[NodeId],
        passed: usize,
        value: JsonRef<'_>,
        path: &Path<'_>,
    ) -> bool {
        let (graph, error_path) = (self.graph, Some(path));
        if passed > 1 {
            return self.report_mismatch(error_path, value, || {
                "a value that fits only one branch of `oneOf`".into()
            });
        }
        let tags = |key: &str| -> Vec<NodeId> {
            let properties = branches
                .iter()
                .filter_map(|id| graph[*id].properties.get(key));
            properties
                .copied()
                .filter(|id| graph[*id].tag().is_some())
                .collect()
        };
        let members = value.members();
        if value.kind() == Kind::Object
            && let Some(key) = graph[branches[0]]
                .properties
                .keys()
                .find(|key| tags(key).len() == branches.len())
        {
            let (tags, path) = (tags(key), Path::Key(path, key));
            match members.get(key) {
                None => {
                    return self.fail(Some(&path), || {
                        format!(
                            "required but missing; expected {}",
                            graph.describe_expected(&tags)
                        )
                    });
                }
                Some(actual)
                    if !tags
                        .iter()
                        .any(|id| graph[*id].allowed.iter().any(|tag| tag.has(actual))) =>
                {
                    return self
                        .report_mismatch(Some(&path), actual, || graph.describe_expected(&tags));
                }
                Some(_) => {}
            }
        }
        let find_closest_branches =
            graph.find_closest_branches(branches, Types::of(value), &members);
        drop(members);
        match find_closest_branches[..] {
            [closest] if graph[closest].allowed.is_none() => self.check(closest, value, error_path),
            _ => self.report_mismatch(error_path, value, || graph.describe_expected(branches)),
        }
    }

    /// `unevaluatedItems` and `unevaluatedProperties`, once all else has passed.
    fn check_unevaluated(
        &mut self,
        id: NodeId,
        value: JsonRef<'_>,
        error_path: ErrorPath<'_>,
    ) -> bool {
        let (graph, mut valid) = (self.graph, true);
        let rest_of = |node: &Node| {
            if value.kind() == Kind::Array {
                node.unevaluated_items
            } else {
                node.unevaluated_properties
            }
        };
        let Some(rest) = rest_of(&graph[id]) else {
            return true;
        };
        let applied = graph.closure(&[id], |node, next| {
            next.extend(&node.all);
            next.extend(
                node.any
                    .iter()
                    .chain(&node.one)
                    .filter(|id| self.check(**id, value, None)),
            );
            match node.condition {
                Some(id) if self.check(id, value, None) => {
                    next.extend([id].into_iter().chain(node.then))
                }
                Some(_) => next.extend(node.otherwise),
                None => {}
            }
            if !node.dependent_schemas.is_empty() {
                next.extend(dependent_schemas(node, &value.members()));
            }
        });
        if applied[1..].iter().any(|id| rest_of(&graph[*id]).is_some()) {
            return true;
        }
        let applied = || applied.iter().map(|id| &graph[*id]);
        for (index, item) in value.items().enumerate() {
            let mut covers = |node: &Node| {
                node.item(index).is_some()
                    || node
                        .contains
                        .is_some_and(|(id, _)| self.check(id, item, None))
            };
            if !applied().any(&mut covers) {
                let path = error_path.map(|parent| Path::Index(parent, index));
                require!(
                    self,
                    valid,
                    error_path,
                    self.check(rest, item, path.as_ref())
                );
            }
        }
        for member in value.members().iter() {
            let (key, member) = (&*member.name.decode(), member.value);
            if applied().all(|node| node.member(key).next().is_none()) {
                let path = error_path.map(|parent| Path::Key(parent, key));
                require!(
                    self,
                    valid,
                    error_path,
                    self.check(rest, member, path.as_ref())
                );
            }
        }
        valid
    }
}

/// The `dependentSchemas` that an object's keys activate.
fn dependent_schemas(node: &Node, members: &Members<'_>) -> impl Iterator<Item = NodeId> {
    let present = node
        .dependent_schemas
        .iter()
        .filter(|(key, _)| members.has(key));
    present.map(|(_, id)| *id)
}

struct ResultCache {
    /// Keyed by node and offset. Each result has the logarithm of its cost.
    entries: BTreeMap<(u32, u32), (bool, u8)>,
    capacity: usize,
    /// The logarithm of the minimum cost that is cached.
    threshold: u8,
    /// The work so far, excluding the work of cached results.
    work: usize,
}

impl ResultCache {
    fn new(text_length: usize) -> Self {
        Self {
            entries: BTreeMap::new(),
            capacity: 4096 + text_length / 64,
            threshold: 5,
            work: 0,
        }
    }

    /// Counts work, and returns the count before it.
    fn add_work(&mut self, work: usize) -> usize {
        let before = self.work;
        self.work = before.saturating_add(work);
        before
    }

    fn get(&self, id: NodeId, offset: usize) -> Option<bool> {
        let entries = self.entries.get(&(id as u32, offset as u32));
        entries.map(|(is_valid, _)| *is_valid)
    }

    /// Caches a result if the work since `before` reaches the threshold.
    fn insert_if_costly(&mut self, id: NodeId, offset: usize, is_valid: bool, before: usize) {
        let cost = (self.work - before).max(1).ilog2() as u8;
        if cost < self.threshold {
            return;
        }
        self.entries
            .insert((id as u32, offset as u32), (is_valid, cost));
        self.work = before + 1;
        if self.entries.len() > self.capacity {
            self.threshold += 1;
            self.entries.retain(|_, (_, cost)| *cost >= self.threshold);
        }
    }
}
