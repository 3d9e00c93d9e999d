//! Compiles a schema document to a [`Graph`], or reports why it cannot be enforced.

use std::collections::HashMap;

use mcp_types::JsonObject;
use serde_json::Value;

use super::format::Format;
use super::node::{Allowed, Count, Graph, Node, NodeId, Types};
use crate::error::{SchemaError, sample};
use crate::number::{Number, Precision, get_integer_range};
use crate::pattern::matcher::Pattern;
use crate::pattern::translate::PatternError;
use crate::text::value::JsonDocument;
use crate::tree;

/// The keyword that permits patterns which cannot be enforced.
const UNCHECKED: &str = "x-unchecked-patterns";
const MAX_NODES: usize = 50_000;
/// The longest chain of references and combinators that may apply to one value.
const MAX_CHAIN: usize = 64;

/// Where a schema comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// Derived from a Rust type.
    Type,
    Document,
}

pub(crate) fn compile(document: &Value, origin: Origin) -> Result<Graph, SchemaError> {
    let mut compiler = Compiler {
        document,
        origin,
        ignores_ref_siblings: ignores_ref_siblings(document)?,
        anchors: HashMap::new(),
        ids: HashMap::new(),
        pending: Vec::new(),
        shared: Vec::new(),
    };
    compiler.find_anchors()?;
    compiler.id(String::new(), document);
    let mut nodes = Vec::new();
    while let Some((pointer, schema)) = compiler.pending.get(nodes.len()).cloned() {
        if compiler.pending.len() > MAX_NODES {
            return Err(schema_error(
                "",
                format!("it has more than {MAX_NODES} subschemas"),
            ));
        }
        nodes.push(
            compiler
                .node(&pointer, schema)
                .map_err(|reason| schema_error(&pointer, reason))?,
        );
    }
    // `unevaluated*` validates subschemas a second time.
    let revisits_nodes = nodes.iter().any(|node| {
        node.unevaluated_items
            .or(node.unevaluated_properties)
            .is_some()
    });
    nodes
        .iter_mut()
        .for_each(|node| node.shared = revisits_nodes);
    for id in &compiler.shared {
        (nodes[*id].shared, nodes[*id].is_ref_target) = (true, true);
    }
    let mut heights = vec![None; nodes.len()];
    for id in 0..nodes.len() {
        compute_possible_types(&mut nodes, &mut heights, id, 0).ok_or_else(|| {
            let reason = format!("its references loop, or chain more than {MAX_CHAIN} deep, without reaching a property or an item");
            schema_error(&compiler.pending[id].0, reason)
        })?;
    }
    Ok(Graph(nodes))
}

fn schema_error(pointer: &str, reason: String) -> SchemaError {
    SchemaError::new(format!(
        "the schema at `#{pointer}` cannot be enforced: {reason}"
    ))
}

/// Checks the dialect. Before 2019-09, keywords beside a `$ref` do not count.
fn ignores_ref_siblings(document: &Value) -> Result<bool, SchemaError> {
    let Some(dialect) = document.get("$schema") else {
        return Ok(false);
    };
    let uri = dialect.as_str().unwrap_or_default().trim_end_matches('#');
    match uri
        .trim_start_matches("https://")
        .trim_start_matches("http://")
    {
        "json-schema.org/draft/2020-12/schema" | "json-schema.org/draft/2019-09/schema" => {
            Ok(false)
        }
        "json-schema.org/draft-07/schema" | "json-schema.org/draft-06/schema" => Ok(true),
        _ => Err(schema_error(
            "",
            format!(
                "the dialect {} is not supported; use 2020-12, 2019-09, draft-07 or draft-06",
                sample(dialect)
            ),
        )),
    }
}

/// Computes `possible_types` and `accepts_free_text`. Returns the length of the longest chain of
/// same-value subschemas from `id`.
fn compute_possible_types(
    nodes: &mut [Node],
    heights: &mut [Option<usize>],
    id: NodeId,
    depth: usize,
) -> Option<usize> {
    if heights[id].is_some() || depth > MAX_CHAIN {
        return heights[id];
    }
    let mut height = 0;
    for next in Vec::from_iter(nodes[id].same_value_subschemas()) {
        height = height.max(1 + compute_possible_types(nodes, heights, next, depth + 1)?);
    }
    let node = &nodes[id];
    let mut possible_types = node
        .all
        .iter()
        .fold(node.types, |types, id| types.and(nodes[*id].possible_types));
    for union in [&node.any, &node.one] {
        let branches = union.iter().map(|id| nodes[*id].possible_types);
        possible_types = possible_types.and(branches.reduce(Types::or).unwrap_or(Types::ALL));
    }
    if let Some(allowed) = &node.allowed {
        possible_types = possible_types.and(
            allowed
                .values
                .iter()
                .map(Types::from_value)
                .fold(Types::NONE, Types::or),
        );
    }
    let accepts_free_text = |id: &NodeId| nodes[*id].accepts_free_text;
    let accepts_free_text = possible_types.has(Types::STRING)
        && node.allowed.is_none()
        && node.all.iter().all(accepts_free_text)
        && [&node.any, &node.one]
            .iter()
            .all(|union| union.is_empty() || union.iter().any(accepts_free_text));
    (nodes[id].possible_types, nodes[id].accepts_free_text) = (possible_types, accepts_free_text);
    heights[id] = (height <= MAX_CHAIN).then_some(height);
    heights[id]
}

struct Compiler<'a> {
    document: &'a Value,
    origin: Origin,
    ignores_ref_siblings: bool,
    anchors: HashMap<&'a str, String>,
    ids: HashMap<String, NodeId>,
    /// The pointer and the source of each node, by id.
    pending: Vec<(String, &'a Value)>,
    shared: Vec<NodeId>,
}

impl<'a> Compiler<'a> {
    fn find_anchors(&mut self) -> Result<(), SchemaError> {
        let mut pending = vec![(String::new(), self.document, false)];
        while let Some((pointer, schema, mut embedded)) = pending.pop() {
            let Value::Object(schema) = schema else {
                continue;
            };
            let id = tree::text(schema, "$id");
            embedded |= !pointer.is_empty() && id.is_some_and(|id| !id.starts_with('#'));
            if embedded && schema.contains_key("$ref") {
                return Err(schema_error(
                    &pointer,
                    "a `$ref` under a nested `$id` is not supported; remove the `$id`".into(),
                ));
            }
            let anchors = [
                tree::text(schema, "$anchor"),
                tree::text(schema, "$dynamicAnchor"),
                id.and_then(|id| id.strip_prefix('#')),
            ];
            self.anchors.extend(
                anchors
                    .into_iter()
                    .flatten()
                    .map(|name| (name, pointer.clone())),
            );
            pending.extend(
                tree::children(schema)
                    .iter()
                    .map(|child| (child.pointer(&pointer), child.schema, embedded)),
            );
        }
        Ok(())
    }

    fn id(&mut self, pointer: String, schema: &'a Value) -> NodeId {
        *self.ids.entry(pointer).or_insert_with_key(|pointer| {
            self.pending.push((pointer.clone(), schema));
            self.pending.len() - 1
        })
    }

    fn reference(&mut self, reference: &str) -> Result<NodeId, String> {
        let own_id = self.document["$id"]
            .as_str()
            .unwrap_or_default()
            .trim_end_matches('#');
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if !base.is_empty() && base != own_id {
            return Err(format!(
                "`$ref` {reference:?} names another document, which is never fetched; copy it into `$defs`"
            ));
        }
        let pointer = tree::local_pointer(&format!("#{fragment}"))
            .or_else(|| self.anchors.get(fragment).cloned());
        let target = pointer.and_then(|pointer| Some((self.document.pointer(&pointer)?, pointer)));
        let (schema, pointer) =
            target.ok_or_else(|| format!("`$ref` {reference:?} names nothing in the document"))?;
        let id = self.id(pointer, schema);
        self.shared.push(id);
        Ok(id)
    }

    fn node(&mut self, pointer: &str, schema: &'a Value) -> Result<Node, String> {
        let mut node = Node::default();
        let schema = match schema {
            Value::Object(schema) => schema,
            Value::Bool(true) => return Ok(node),
            Value::Bool(false) => {
                return Ok(Node {
                    types: Types::NONE,
                    ..node
                });
            }
            other => {
                return Err(format!(
                    "a schema is an object or a boolean, not {}",
                    sample(other)
                ));
            }
        };
        let is_ref_only = self.ignores_ref_siblings && schema.contains_key("$ref");
        for (keyword, value) in schema
            .iter()
            .filter(|(keyword, _)| !is_ref_only || *keyword == "$ref")
        {
            self.keyword(
                &mut node,
                schema,
                &tree::join(pointer, keyword),
                keyword,
                value,
            )?
            .ok_or_else(|| format!("`{keyword}` cannot be {}", sample(value)))?;
        }
        if self.origin == Origin::Type {
            add_rust_semantics(&mut node, schema);
        }
        Ok(node)
    }

    /// Returns `None` if the value has the wrong form for the keyword.
    fn keyword(
        &mut self,
        node: &mut Node,
        schema: &JsonObject,
        pointer: &str,
        keyword: &str,
        value: &'a Value,
    ) -> Result<Option<()>, String> {
        match (keyword, value) {
            ("$ref", Value::String(reference)) => node.all.push(self.reference(reference)?),
            ("pattern", Value::String(pattern)) => node.pattern = self.pattern(schema, pattern)?,
            ("patternProperties", Value::Object(schemas)) => {
                for (source, inner) in schemas {
                    let pointer = tree::join(pointer, source);
                    node.patterns.push(match self.pattern(schema, source)? {
                        Some(pattern) => (pattern, self.id(pointer, inner)),
                        // Any key may match the unchecked pattern, so accept every value.
                        None => (
                            Pattern::any(source),
                            self.id(pointer + "/unchecked", &Value::Bool(true)),
                        ),
                    });
                }
            }
            ("$ref" | "pattern" | "patternProperties", _) => return Ok(None),
            ("$dynamicRef" | "$recursiveRef", _) => {
                return Err(format!("`{keyword}` is not supported; use `$ref`"));
            }
            _ => {
                let applied = self.compile_applicator(node, schema, pointer, keyword, value);
                return Ok(applied.and_then(|()| compile_assertion(node, keyword, value)));
            }
        }
        Ok(Some(()))
    }

    /// `None` if it cannot be enforced, and `schema` or the root lets it pass unchecked.
    fn pattern(&self, schema: &JsonObject, source: &str) -> Result<Option<Pattern>, String> {
        let allows = |value: Option<&Value>| value == Some(&Value::Bool(true));
        match Pattern::new(source) {
            Ok(pattern) => Ok(Some(pattern)),
            Err(PatternError::Malformed(reason)) => {
                Err(format!("the pattern {source:?} is malformed: {reason}"))
            }
            Err(_) if allows(schema.get(UNCHECKED)) || allows(self.document.get(UNCHECKED)) => {
                Ok(None)
            }
            Err(error) => Err(format!(
                "the pattern {source:?} has {error}, which cannot be matched in linear time; to \
                 publish it unchecked, put `\"{UNCHECKED}\": true` beside it or at the root"
            )),
        }
    }

    fn list(&mut self, pointer: &str, value: &'a Value) -> Option<Vec<NodeId>> {
        let schemas = value
            .as_array()
            .filter(|schemas| !schemas.is_empty())?
            .iter()
            .enumerate();
        Some(
            schemas
                .map(|(index, schema)| self.id(format!("{pointer}/{index}"), schema))
                .collect(),
        )
    }

    fn compile_applicator(
        &mut self,
        node: &mut Node,
        schema: &JsonObject,
        pointer: &str,
        keyword: &str,
        value: &'a Value,
    ) -> Option<()> {
        let mut single = || Some(self.id(pointer.into(), value));
        match keyword {
            "items" if !value.is_array() => node.items = single(),
            "additionalItems" if schema.get("items").is_some_and(Value::is_array) => {
                node.items = single()
            }
            "unevaluatedItems" => node.unevaluated_items = single(),
            "additionalProperties" => node.additional = single(),
            "unevaluatedProperties" => node.unevaluated_properties = single(),
            "propertyNames" => node.names = single(),
            "not" => node.not = single(),
            "if" => node.condition = single(),
            "then" => node.then = single(),
            "else" => node.otherwise = single(),
            "contains" => {
                let bound = |keyword| schema.get(keyword).and_then(count);
                let matches = Count {
                    min: bound("minContains").unwrap_or(1),
                    max: bound("maxContains"),
                };
                node.contains = Some((single()?, matches));
            }
            "items" | "prefixItems" => node.prefix = self.list(pointer, value)?,
            "allOf" => node.all.extend(self.list(pointer, value)?),
            "anyOf" => node.any = self.list(pointer, value)?,
            "oneOf" => node.one = self.list(pointer, value)?,
            "properties" => {
                for (name, schema) in value.as_object()? {
                    node.properties
                        .insert(name.clone(), self.id(tree::join(pointer, name), schema));
                }
            }
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                for (name, then) in value.as_object()? {
                    if then.is_array() || keyword == "dependentRequired" {
                        node.dependent_required.push((name.clone(), strings(then)?));
                    } else {
                        node.dependent_schemas
                            .push((name.clone(), self.id(tree::join(pointer, name), then)));
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

/// Reads a keyword that holds no schema. JSON Schema makes unknown keywords annotations.
fn compile_assertion(node: &mut Node, keyword: &str, value: &Value) -> Option<()> {
    let number = || value.as_number().map(Number::from);
    match keyword {
        "type" => {
            let names = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            node.types = names.iter().try_fold(Types::NONE, |types, name| {
                Some(types.or(Types::named(name.as_str()?)?))
            })?;
        }
        "const" | "enum" => {
            let mut values = if keyword == "const" {
                vec![value.clone()]
            } else {
                value.as_array()?.clone()
            };
            if let Some(other) = &node.allowed {
                values.retain(|value| {
                    JsonDocument::new(&value.to_string()).is_ok_and(|it| other.has(it.root()))
                });
            }
            node.allowed = Some(Allowed::new(values));
        }
        "minimum" => node.minimum = Some(number()?),
        "maximum" => node.maximum = Some(number()?),
        "exclusiveMinimum" => node.exclusive_minimum = Some(number()?),
        "exclusiveMaximum" => node.exclusive_maximum = Some(number()?),
        "multipleOf" => {
            node.multiple_of = Some(number().filter(|step| *step > Number::Integer(0))?)
        }
        "minLength" => node.length.min = count(value)?,
        "maxLength" => node.length.max = Some(count(value)?),
        "minItems" => node.item_count.min = count(value)?,
        "maxItems" => node.item_count.max = Some(count(value)?),
        "minProperties" => node.property_count.min = count(value)?,
        "maxProperties" => node.property_count.max = Some(count(value)?),
        "minContains" | "maxContains" => drop(count(value)?),
        "uniqueItems" => node.unique = value.as_bool()?,
        "format" => node.format = Format::named(value.as_str()?),
        "required" => node.required = strings(value)?,
        _ => {}
    }
    Some(())
}

/// Adds what the schema of a Rust type implies beyond its keywords.
fn add_rust_semantics(node: &mut Node, schema: &JsonObject) {
    let format = tree::text(schema, "format").unwrap_or_default();
    if let Some((min, max)) = get_integer_range(format) {
        node.minimum.get_or_insert(min);
        node.maximum.get_or_insert(max);
    }
    node.precision = match format {
        "float" => Precision::Single,
        "double" => Precision::Double,
        _ => Precision::Exact,
    };
    node.format = node.format.or_else(|| Format::for_rust_type(format));
    node.is_struct = schema.contains_key("properties");
    // An `Option` of a named type is a union with null, and serde does not buffer it.
    let is_option = matches!(tree::list(schema, "anyOf"), [_, last] if last["type"] == "null");
    node.is_untagged =
        !node.any.is_empty() && !is_option && !schema.contains_key(tree::CONSTRAINT_UNION);
    // schemars writes these two patterns for integer keys.
    let patterns = schema.get("patternProperties").and_then(Value::as_object);
    node.has_integer_keys = patterns.is_some_and(|patterns| {
        patterns
            .keys()
            .all(|pattern| matches!(&**pattern, r"^\d+$" | r"^-?\d+$"))
    });
}

fn count(value: &Value) -> Option<usize> {
    match Number::from(value.as_number()?) {
        Number::Integer(integer @ 0..) => Some(integer.try_into().unwrap_or(usize::MAX)),
        _ => None,
    }
}

fn strings(value: &Value) -> Option<Vec<String>> {
    value
        .as_array()?
        .iter()
        .map(|name| name.as_str().map(String::from))
        .collect()
}
