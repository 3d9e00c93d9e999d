//! A compiled input schema, which decodes argument text into a Rust value.
//!
//! The fast path validates the text in one pass and deserializes it once. Arguments that it cannot
//! accept take the slow path: coercion, alias resolution, full validation and the data loss checks.

use std::cell::Cell;
use std::fmt;
use std::sync::{Once, OnceLock};

use mcp_protocol::header::Param;
use mcp_types::JsonObject;
use serde::de::DeserializeOwned;

use super::aliases::{Aliases, SearchResult};
use super::buffering::RecursiveUnions;
use super::coerce::{Coerced, Coercion};
use super::data_loss::{self, Audit};
use super::probe::{self, ProbeFn};
use super::{escaped, serde_error};
use crate::error::{ArgumentError, SchemaError};
use crate::portable::rewrite::Portable;
use crate::portable::{closed, root};
use crate::text::value::{JsonDocument, JsonRef, Kind, RESERVED_KEY_PREFIX};
use crate::type_schema::{InputType, TypeSchema};
use crate::validate::compile::{Origin, compile};
use crate::validate::node::{Graph, ROOT, Types};
use crate::validate::plan::Plan;
use crate::validate::{check, fast_path};

/// Up to this size, serde's buffering needs no memory estimate.
const SMALL_INPUT_BYTES: usize = 128 * 1024;
const UNKNOWN_KEYS_TOO_LARGE: &str = "the values of unknown keys are too large; omit them";
const UNION_TOO_DEEP: &str =
    "nested too deeply for an untagged enum, whose cost grows with each level; send fewer levels";

/// How the schema of a Rust type is published.
#[derive(Clone, Copy, Default)]
pub struct SchemaOptions<'a> {
    /// Publishes the schema as schemars derives it, without the [`Portable`] rewrite.
    pub is_raw: bool,
    /// Omits `additionalProperties: false` from the schemas of structs.
    pub allows_unknown_keys: bool,
    /// The types of the argument struct's flattened fields.
    pub flattened_types: &'a [InputType],
}

/// How one call's arguments are decoded.
#[derive(Clone, Copy)]
pub struct DecodeOptions<'a> {
    /// Converts values that have one interpretation, such as `"7"` for an integer.
    pub coerces: bool,
    /// Treats `""` and `"null"` as absent for an optional property that accepts no free text.
    pub text_can_be_absent: bool,
    /// Ignores keys that the Rust type does not read. Misspelled keys are still rejected.
    pub allows_unknown_keys: bool,
    /// The parameters whose `Mcp-Param-*` headers were compared with the text. They must not
    /// arrive under an alias or inside a quoted object.
    pub header_params: &'a [Param],
}

impl DecodeOptions<'_> {
    /// The defaults of a tool that is not `read_only`.
    pub const TOOL: Self = Self {
        coerces: true,
        text_can_be_absent: false,
        allows_unknown_keys: false,
        header_params: &[],
    };

    /// For an elicitation form's content, where an empty input field is absent.
    pub const FORM: Self = Self {
        text_can_be_absent: true,
        allows_unknown_keys: true,
        ..Self::TOOL
    };
}

/// The schema of the arguments of a tool, prompt, resource template, method or form.
pub struct Input {
    published_schema: JsonObject,
    /// The exact schema, which may be stricter than the published one.
    graph: Graph,
    origin: Origin,
    plan: OnceLock<Plan>,
    recursive_unions: Option<RecursiveUnions>,
    /// Whether the type may have a flattened `Option`, whose errors serde discards.
    may_discard_errors: bool,
    first_coercion: Once,
}

/// The arguments of one call. Both functions deserialize the target type and store the value.
struct Call<'a> {
    raw: &'a str,
    options: DecodeOptions<'a>,
    from_text: &'a dyn Fn(&str) -> serde_json::Result<()>,
    from_probe: ProbeFn<'a>,
}

/// Why alias resolution could not classify every undeclared key.
enum Unresolved {
    DuplicateField(&'static str),
    UnionTooDeep,
    UnknownKeysTooLarge,
}

impl Input {
    /// Compiles the schema of a Rust type that is deserialized from the argument object.
    pub fn from_type(input: InputType, options: SchemaOptions<'_>) -> Result<Self, SchemaError> {
        let schema = TypeSchema::derive(input, options.flattened_types);
        let graph = compile(&schema.exact, Origin::Type)?;
        let mut published;
        if options.is_raw {
            published = schema.derived;
            root::flatten(&mut published);
        } else {
            published = Portable::input().apply(schema.annotated);
            if !options.allows_unknown_keys {
                closed::close_structs(&mut published, graph.is_root_closed());
            }
        }
        Ok(Self {
            recursive_unions: RecursiveUnions::find(&graph),
            may_discard_errors: schema.may_discard_errors,
            ..Self::new(published, graph, Origin::Type)?
        })
    }

    /// Compiles the schema of a run-time tool, which is published unchanged.
    pub fn from_schema(schema: JsonObject) -> Result<Self, SchemaError> {
        let graph = compile(&schema.clone().into(), Origin::Document)?;
        Self::new(schema, graph, Origin::Document)
    }

    fn new(
        published_schema: JsonObject,
        graph: Graph,
        origin: Origin,
    ) -> Result<Self, SchemaError> {
        if !graph[ROOT].possible_types.has(Types::OBJECT) {
            return Err(SchemaError::new(
                "arguments are a JSON object, but this schema accepts none; use a struct with named fields, or \"type\": \"object\"",
            ));
        }
        Ok(Self {
            published_schema,
            graph,
            origin,
            plan: OnceLock::new(),
            recursive_unions: None,
            may_discard_errors: false,
            first_coercion: Once::new(),
        })
    }

    /// The schema that clients see.
    pub fn published_schema(&self) -> &JsonObject {
        &self.published_schema
    }

    /// Validates and deserializes `raw`, which must be well-formed JSON.
    pub fn decode<T: DeserializeOwned>(
        &self,
        raw: &str,
        options: DecodeOptions<'_>,
    ) -> Result<T, ArgumentError> {
        let decoded = Cell::new(None);
        // Everything else is in non-generic code, which is compiled once.
        self.run(&Call {
            raw,
            options,
            from_text: &|json| {
                decoded.set(None);
                let value = escaped::is_worthwhile(json).then(|| escaped::deserialize(json));
                decoded.set(Some(match value.flatten() {
                    Some(value) => value,
                    None => serde_json::from_str(json)?,
                }));
                Ok(())
            },
            from_probe: &|probe| {
                decoded.set(None);
                T::deserialize(probe)
                    .map(|value| decoded.set(Some(value)))
                    .is_ok()
            },
        })?;
        decoded.into_inner().ok_or_else(ArgumentError::default)
    }

    /// On success, the stored value was deserialized from the final arguments.
    fn run(&self, call: &Call<'_>) -> Result<(), ArgumentError> {
        let plan = self.plan.get_or_init(|| Plan::new(&self.graph));
        let text = call.raw.trim_ascii_start();
        if text.starts_with('{')
            && fast_path::is_valid_as_is(&self.graph, plan, text)
            && self.try_deserialize_valid(call)
        {
            return Ok(());
        }
        // PHP encodes an empty object as an empty array.
        if text
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_ascii() == "]")
        {
            self.log_first_coercion();
            return self.run(&Call { raw: "{}", ..*call });
        }
        self.run_slow_path(call)
    }

    /// Deserializes arguments that the fast path validated. `false` selects the slow path.
    fn try_deserialize_valid(&self, call: &Call<'_>) -> bool {
        if self.recursive_unions.is_some() || self.may_discard_errors {
            let Ok(document) = JsonDocument::new(call.raw) else {
                return false;
            };
            if !self.is_within_union_budget(document.root()) {
                return false;
            }
            if self.may_discard_errors {
                let report = probe::run_unmodified(call.from_probe, document.root());
                return report.succeeded && report.error_count == 0;
            }
        }
        (call.from_text)(call.raw).is_ok()
    }

    fn is_within_union_budget(&self, root: JsonRef<'_>) -> bool {
        let unions = self.recursive_unions.as_ref();
        unions.is_none_or(|unions| unions.estimate_work(&self.graph, root).is_some())
    }

    fn run_slow_path(&self, call: &Call<'_>) -> Result<(), ArgumentError> {
        let graph = &self.graph;
        let original = JsonDocument::new(call.raw)?;
        let is_valid = check::accepts(graph, ROOT, original.root());
        let (mut coerced, unresolved) = self.coerce(call, original.root(), is_valid)?;
        let mut errors = std::mem::take(&mut coerced.errors);
        let document = coerced.parse()?;
        let root = document.root();
        if root.kind() != Kind::Object {
            let reason = format!("expected an object, got {}", root.sample());
            return Err(ArgumentError::at("", reason));
        }
        for param in call.options.header_params {
            if has_value(root, &param.path) && !has_value(original.root(), &param.path) {
                let reason = "mirrored in a header, so it must be sent under this name";
                errors.report(param.path.join("."), reason);
            }
        }
        if document.has_reserved_key {
            // serde_json would deserialize another value than the one that was validated.
            errors.report(
                "",
                format_args!("no key may start with `{RESERVED_KEY_PREFIX}`"),
            );
        }
        match unresolved {
            Some(Unresolved::UnionTooDeep) => errors.report("", UNION_TOO_DEEP),
            Some(Unresolved::UnknownKeysTooLarge) => errors.report("", UNKNOWN_KEYS_TOO_LARGE),
            Some(Unresolved::DuplicateField(field)) => {
                let reason = format!("duplicate field `{field}`");
                return Err(ArgumentError::at("", reason));
            }
            None => {}
        }
        let rejects_unknown_keys = !call.options.allows_unknown_keys && unresolved.is_none();
        let audit = Audit::run(
            graph,
            root,
            &coerced.aliases,
            rejects_unknown_keys,
            &mut errors,
        );
        if coerced.is_changed || !coerced.renamed.is_empty() || !is_valid {
            check::report_errors(graph, root, &mut errors);
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        if !self.is_within_union_budget(root) {
            return Err(ArgumentError::at("", UNION_TOO_DEEP));
        }
        self.deserialize_coerced(call, &coerced, root, &audit)?;
        if coerced.is_changed {
            self.log_first_coercion();
        }
        Ok(())
    }

    fn deserialize_coerced(
        &self,
        call: &Call<'_>,
        coerced: &Coerced,
        root: JsonRef<'_>,
        audit: &Audit,
    ) -> Result<(), ArgumentError> {
        let has_integer_keys = !coerced.integer_keys.is_empty();
        if self.may_discard_errors || audit.has_untagged_value || has_integer_keys {
            let report = probe::run_unmodified(call.from_probe, root);
            if report.succeeded {
                data_loss::check_selected_variants(audit, &report)?;
                if report.error_count == 0 {
                    return Ok(());
                }
                data_loss::check_discarded_keys(audit, &report, call.from_probe, root)?;
                // Those checks replaced the stored value.
                probe::run_unmodified(call.from_probe, root);
                return Ok(());
            }
        }
        // The type can reject a valid value, such as an address that does not parse.
        (call.from_text)(&coerced.json).map_err(|error| {
            let path = serde_error::find_error_path(&coerced.json, &error);
            ArgumentError::at(path, serde_error::describe_reason(&error))
        })
    }

    fn log_first_coercion(&self) {
        self.first_coercion.call_once(|| {
            tracing::debug!("a caller's arguments were coerced; logged once for each schema");
        });
    }

    /// Whether buffering `buffer_bytes` would take over twice the size of large arguments.
    fn exceeds_memory_limit(&self, raw: &str, buffer_bytes: usize) -> bool {
        self.origin == Origin::Type && raw.len() > SMALL_INPUT_BYTES && buffer_bytes / 2 > raw.len()
    }

    /// Coerces the arguments and resolves their aliases.
    fn coerce(
        &self,
        call: &Call<'_>,
        root: JsonRef<'_>,
        is_valid: bool,
    ) -> Result<(Coerced, Option<Unresolved>), ArgumentError> {
        let (graph, raw) = (&self.graph, call.raw);
        let mut aliases = Aliases::new(call.from_probe, graph, self.recursive_unions.as_ref());
        let run_pass = |aliases: &mut Aliases<'_>, locate_from| {
            aliases.reset_budget(raw.len());
            Coercion {
                graph,
                may_coerce: call.options.coerces,
                text_can_be_absent: call.options.text_can_be_absent,
                is_valid,
                aliases: (self.origin == Origin::Type).then_some(aliases),
                locate_from,
            }
            .run(root)
        };
        // Each iteration resolves one of the type's aliases, so the type bounds their number.
        loop {
            let alias_count = aliases.count();
            let coerced = run_pass(&mut aliases, None);
            if coerced.has_overflowed {
                let reason = "coercion would grow them by more than half; write integers in full";
                return Err(ArgumentError::at("", reason));
            }
            if coerced.undeclared_keys.is_empty() {
                return Ok((coerced, None));
            }
            if aliases.count() > alias_count {
                // An earlier key may be the alias that this pass resolved later.
                continue;
            }
            let document = coerced.parse()?;
            let (rewritten, keys) = (document.root(), &coerced.undeclared_keys);
            let unresolved = if self.exceeds_memory_limit(raw, coerced.mistyped_buffer_bytes)
                && !check::accepts(graph, ROOT, rewritten)
            {
                // Validation rejects these arguments, so skip probing, which deserializes them.
                None
            } else if !self.is_within_union_budget(rewritten) {
                Some(Unresolved::UnionTooDeep)
            } else if self.exceeds_memory_limit(raw, coerced.unknown_buffer_bytes)
                && aliases.would_buffer(rewritten, keys)
            {
                Some(Unresolved::UnknownKeysTooLarge)
            } else {
                match aliases.search(rewritten, keys) {
                    SearchResult::NoAlias => None,
                    SearchResult::DuplicateField(field) => Some(Unresolved::DuplicateField(field)),
                    SearchResult::Alias(offset, field) => {
                        drop(coerced);
                        let key = run_pass(&mut aliases, Some(offset)).located_key;
                        let key =
                            key.ok_or_else(|| ArgumentError::at("", "too many unknown keys"))?;
                        aliases.insert(key, field);
                        continue;
                    }
                }
            };
            return Ok((coerced, unresolved));
        }
    }
}

/// Whether there is a value other than null at `path`.
fn has_value(root: JsonRef<'_>, path: &[String]) -> bool {
    let value = path
        .iter()
        .try_fold(root, |value, key| value.members().get(key));
    value.is_some_and(|value| value.kind() != Kind::Null)
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input")
            .field(&self.published_schema)
            .finish()
    }
}
