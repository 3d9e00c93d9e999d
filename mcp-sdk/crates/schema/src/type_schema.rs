//! Derives a type's schema, and adds what only its `Deserialize` implementation reveals.

use std::collections::HashSet;

use mcp_types::JsonObject;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::arguments::probe::{self, Mode, Probe, Report, ValueKind};
use crate::text::value::JsonDocument;
use crate::tree::{self, CONSTRAINT_UNION, NULLABLE};

/// A type's `JsonSchema::json_schema`.
pub type Generate = fn(&mut schemars::SchemaGenerator) -> schemars::Schema;

/// The type-erased schema generator and deserializer of an argument type.
#[derive(Clone, Copy)]
pub struct InputType {
    /// Generates the type's schema.
    pub generate: Generate,
    deserialize: fn(Probe<'_>) -> bool,
}

impl InputType {
    /// Erases `T`.
    pub const fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        Self {
            generate: T::json_schema,
            deserialize: |probe| T::deserialize(probe).is_ok(),
        }
    }

    /// The field names in declaration order. Empty unless serde reads the type as a plain struct.
    pub(crate) fn get_field_names(self) -> &'static [&'static str] {
        let report = probe::run_unmodified(&self.deserialize, JsonDocument::scalar("null").root());
        report.field_names.unwrap_or_default()
    }

    /// Deserializes arguments whose only leaf is a null at `template`, and reports how the type
    /// reads that value. No example value is needed, since the run ends there.
    fn inspect(self, template: Option<&Template>) -> Report {
        let Some(Template { prefix, suffix }) = template else {
            return Report::default();
        };
        let json = format!("{prefix}null{suffix}");
        JsonDocument::new(&json).map_or_else(
            |_| Report::default(),
            |document| {
                probe::run(
                    &self.deserialize,
                    document.root(),
                    Mode::Inspect,
                    &|offset| offset == prefix.len(),
                )
            },
        )
    }
}

/// Returns the schema that schemars derives, with the definitions that it references.
pub(crate) fn generate_document(generate: Generate, settings: SchemaSettings) -> JsonObject {
    let mut generator = settings.into_generator();
    let mut root = tree::into_object(generate(&mut generator).to_value());
    let definitions = generator.take_definitions(false);
    if !definitions.is_empty() {
        tree::object_entry(&mut root, "$defs").extend(definitions);
    }
    root
}

/// The input schema of a Rust type, in the three forms that its users need.
pub(crate) struct TypeSchema {
    /// The output of schemars.
    pub(crate) derived: JsonObject,
    /// `derived` with `properties` on every struct, and [`NULLABLE`] where null has a meaning.
    pub(crate) annotated: JsonObject,
    /// `annotated` with [`CONSTRAINT_UNION`] on each `anyOf` that is not an untagged enum.
    pub(crate) exact: Value,
    /// Whether serde buffers an optional field, as it does for a flattened `Option`.
    pub(crate) may_discard_errors: bool,
}

impl TypeSchema {
    pub(crate) fn derive(input: InputType, flattened_types: &[InputType]) -> Self {
        let derived = generate_document(input.generate, SchemaSettings::draft2020_12());
        let document = Value::Object(derived.clone());
        let mut inspector = Inspector {
            document: &document,
            input,
            flattened_types,
            visited: HashSet::new(),
            annotations: Vec::new(),
            constraint_unions: Vec::new(),
            may_discard_errors: false,
        };
        inspector.visit("", &document, Some(&Template::default()));
        let mut exact = document.clone();
        for (pointer, keyword, value) in inspector.annotations {
            insert_keyword(&mut exact, &pointer, keyword, value);
        }
        let annotated = tree::into_object(exact.clone());
        for pointer in inspector.constraint_unions {
            insert_keyword(&mut exact, &pointer, CONSTRAINT_UNION, true.into());
        }
        Self {
            derived,
            annotated,
            exact,
            may_discard_errors: inspector.may_discard_errors,
        }
    }
}

fn insert_keyword(document: &mut Value, pointer: &str, keyword: &str, value: Value) {
    if let Some(Value::Object(schema)) = document.pointer_mut(pointer) {
        schema.entry(keyword).or_insert(value);
    }
}

/// The JSON text around one value in the arguments.
#[derive(Default)]
struct Template {
    prefix: String,
    suffix: String,
}

impl Template {
    fn nest(&self, opening: &str, closing: &str) -> Self {
        Self {
            prefix: format!("{}{opening}", self.prefix),
            suffix: format!("{closing}{}", self.suffix),
        }
    }

    fn nest_member(&self, key: &str) -> Self {
        self.nest(&format!("{{{}:", Value::from(key)), "}")
    }
}

struct Inspector<'a> {
    document: &'a Value,
    input: InputType,
    flattened_types: &'a [InputType],
    /// Each visited definition, and whether serde buffered it there.
    visited: HashSet<(String, bool)>,
    annotations: Vec<(String, &'static str, Value)>,
    constraint_unions: Vec<String>,
    may_discard_errors: bool,
}

impl Inspector<'_> {
    /// `template` is `None` where a run cannot get without example values, as inside a tuple.
    fn visit(&mut self, pointer: &str, schema: &Value, template: Option<&Template>) {
        let Value::Object(schema) = schema else {
            return;
        };
        if let Some(target) = tree::target(schema)
            && let Some(definition) = self.document.pointer(&target)
            && self
                .visited
                .insert((target.clone(), is_opaque(&self.input.inspect(template))))
        {
            self.visit(&target, definition, template);
        }
        if schema.contains_key("anyOf") {
            let report = self.input.inspect(template);
            if !is_opaque(&report) {
                self.constraint_unions.push(pointer.to_owned());
            }
        }
        if self.is_struct_without_properties(schema, template) {
            self.annotations
                .push((pointer.to_owned(), "properties", json!({})));
        }
        for child in tree::children(schema) {
            let (pointer, name) = (child.pointer(pointer), child.name.as_deref());
            let nested = match (child.keyword, name) {
                ("allOf" | "anyOf" | "oneOf", _) => template.map(|outer| outer.nest("", "")),
                ("properties", Some(name)) => template.map(|outer| outer.nest_member(name)),
                ("additionalProperties" | "patternProperties" | "unevaluatedProperties", _) => {
                    template.map(|outer| outer.nest_member("0"))
                }
                ("items", _) => template.map(|outer| outer.nest("[", "]")),
                ("prefixItems", _) => None,
                _ => continue,
            };
            if child.keyword == "properties" && !tree::requires(schema, name.unwrap_or_default()) {
                self.inspect_optional_field(&pointer, child.schema, nested.as_ref());
            }
            self.visit(&pointer, child.schema, nested.as_ref());
        }
    }

    /// schemars omits `properties` for a struct with no named field, which then looks like a map.
    fn is_struct_without_properties(
        &self,
        schema: &JsonObject,
        template: Option<&Template>,
    ) -> bool {
        // schemars writes `{}` for the `None` of a flattened `Option` of an enum.
        let has_optional_enum = tree::list(schema, "anyOf").contains(&json!({}));
        let member = template.map(|outer| outer.nest_member("0"));
        tree::has_type(schema, "object")
            && !schema.contains_key("properties")
            && (has_optional_enum
                || self.input.inspect(member.as_ref()).value_kind == Some(ValueKind::Ignored))
    }

    fn inspect_optional_field(
        &mut self,
        pointer: &str,
        schema: &Value,
        template: Option<&Template>,
    ) {
        let mut kind = self.input.inspect(template).value_kind;
        if matches!(kind, None | Some(ValueKind::Buffered)) {
            self.may_discard_errors = true;
            let mut kinds = (self.flattened_types.iter())
                .filter_map(|input| input.inspect(template).value_kind);
            kind =
                kinds.find(|kind| matches!(kind, ValueKind::PlainOption | ValueKind::CustomOption));
        }
        let has_meaningful_null = match (kind, schema.get("default")) {
            // Null is `None`, and absence is the default.
            (_, Some(default)) if !default.is_null() => true,
            (Some(ValueKind::CustomOption), _) => true,
            // The field's type is hidden. A nested `Option` needs `#[serde(default)]`, and a plain
            // one does not.
            (None, Some(_)) => true,
            _ => false,
        };
        if has_meaningful_null {
            self.annotations
                .push((pointer.to_owned(), NULLABLE, true.into()));
        }
    }
}

fn is_opaque(report: &Report) -> bool {
    matches!(report.value_kind, None | Some(ValueKind::CustomOption)) || report.is_buffered
}
