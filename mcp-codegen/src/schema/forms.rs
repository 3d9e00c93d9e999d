//! Reads any schema as a list of alternatives, each of one JSON type and free of combinators.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::merge::{Flat, Kind};

/// How many references and combinators may lead from a schema to one of its forms.
const MAX_DEPTH: usize = 32;
/// How often each value of a document may be read, on average. Combinators multiply.
const MAX_READS_PER_VALUE: usize = 50;
/// Beside a `$ref` to a file, why it could not be followed.
pub(super) const UNRESOLVED: &str = "x-unresolved";

/// One alternative of a schema. The schemas inside it are as they were written.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub(crate) kind: Kind,
    /// An object. A `const` is here as an `enum` of one value.
    pub(crate) keywords: Value,
    /// The `$ref` that led here.
    pub(crate) origin: Option<String>,
}

/// What a schema accepts: any of its forms. With no form it accepts nothing.
pub(crate) struct Forms {
    pub(crate) list: Vec<Form>,
    /// The `$ref` that led to the schema as a whole.
    pub(crate) origin: Option<String>,
    pub(crate) description: Value,
}

impl Forms {
    /// The forms of any value, to represent `schema`.
    pub(crate) fn any(schema: &Value) -> Self {
        let any = Form {
            kind: Kind::Any,
            keywords: json!({}),
            origin: None,
        };
        Self {
            list: vec![any],
            origin: None,
            description: schema["description"].clone(),
        }
    }
}

/// Reads the schemas of one document. An error is the reason why a schema has no meaning.
pub(crate) struct Reader<'a> {
    document: &'a Value,
    /// The schemas that have an `$id` or `$anchor`, by the `$ref` that names them.
    anchors: HashMap<String, &'a Value>,
    budget: usize,
    ignores_siblings: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(document: &'a Value) -> Self {
        let (mut anchors, mut size) = (HashMap::new(), 0);
        let mut pending = vec![document];
        while let Some(value) = pending.pop() {
            size += 1;
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => {
                    pending.extend(members.values());
                    if let Some(id) = value["$id"].as_str() {
                        anchors.insert(id.trim_end_matches('#').to_owned(), value);
                    }
                    if let Some(anchor) = value["$anchor"].as_str() {
                        anchors.insert(format!("#{anchor}"), value);
                    }
                }
                _ => {}
            }
        }
        Self {
            document,
            anchors,
            budget: size * MAX_READS_PER_VALUE,
            ignores_siblings: ignores_siblings(document),
        }
    }

    pub(crate) fn forms(&mut self, schema: &Value) -> Result<Forms, String> {
        let flat = self.flatten(schema, 0)?;
        let mut forms = Forms {
            list: Vec::new(),
            origin: flat.origin.clone(),
            description: flat
                .keywords
                .get("description")
                .cloned()
                .unwrap_or_default(),
        };
        self.expand(flat, 0, &mut forms.list)?;
        Ok(forms)
    }

    /// Follows `$ref` and merges `allOf`.
    fn flatten(&mut self, schema: &Value, depth: usize) -> Result<Flat, String> {
        if depth > MAX_DEPTH {
            return Err("its references lead in a circle".into());
        }
        self.budget = (self.budget.checked_sub(1)).ok_or("it has too many combinations")?;
        let mut keywords = match schema {
            Value::Object(keywords) => keywords.clone(),
            Value::Bool(true) | Value::Null => return Ok(Flat::default()),
            Value::Bool(false) => return Ok(Flat::nothing()),
            _ => return Err("it is not a JSON schema".into()),
        };
        keywords.retain(|keyword, _| !matches!(keyword.as_str(), "$defs" | "definitions"));
        let mut flat = Flat::default();
        if let Some(cause) = schema[UNRESOLVED].as_str() {
            return Err(cause.into());
        }
        if let Some(reference) = keywords.remove("$ref") {
            if self.ignores_siblings {
                drop_siblings(&mut keywords);
            }
            let reference = reference.as_str().ok_or("its `$ref` is not a string")?;
            flat = self.flatten(self.target(reference)?, depth + 1)?;
            flat.origin = Some(reference.to_owned());
        }
        for part in list(&mut keywords, "allOf")?.unwrap_or_default() {
            flat.merge(self.flatten(&part, depth + 1)?);
        }
        let mut unions = Vec::new();
        for keyword in ["anyOf", "oneOf"] {
            match list(&mut keywords, keyword)? {
                // "One of these properties is required" makes no type of its own.
                Some(members) if !members.iter().any(has_shape) => {
                    keywords.insert(keyword.into(), members.into());
                }
                members => unions.extend(members),
            }
        }
        let nullable = keywords.remove("nullable") == Some(json!(true));
        flat.merge(Flat::new(keywords, unions)?);
        flat.nullable |= nullable;
        Ok(flat)
    }

    fn expand(&mut self, mut flat: Flat, depth: usize, all: &mut Vec<Form>) -> Result<(), String> {
        if std::mem::take(&mut flat.nullable) {
            all.push(Form {
                kind: Kind::Null,
                keywords: json!({}),
                origin: None,
            });
        }
        let Some(members) = flat.unions.pop() else {
            all.extend(split(flat));
            return Ok(());
        };
        // These belong to the union, not to its members.
        flat.origin = None;
        flat.keywords
            .retain(|keyword, _| !matches!(keyword.as_str(), "description" | "title"));
        for member in &members {
            let mut member = self.flatten(member, depth + 1)?;
            member.merge(flat.clone());
            self.expand(member, depth + 1, all)?;
        }
        Ok(())
    }

    fn target(&self, reference: &str) -> Result<&'a Value, String> {
        if let Some(anchored) = self.anchors.get(reference) {
            return Ok(anchored);
        }
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let document = match self.anchors.get(base) {
            _ if base.is_empty() => self.document,
            Some(embedded) => embedded,
            None => {
                return Err(format!(
                    "the `$ref` {reference:?} is remote, and none is fetched"
                ));
            }
        };
        let pointer = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        (document.pointer(&pointer).or(document.pointer(fragment)))
            .ok_or_else(|| format!("the `$ref` {reference:?} leads nowhere"))
    }
}

/// Whether `document` is of draft-07 or earlier, where a `$ref` replaces the keywords beside it.
pub(super) fn ignores_siblings(document: &Value) -> bool {
    let dialect = document["$schema"].as_str().unwrap_or_default();
    dialect.contains("json-schema.org/draft-0")
}

/// Keeps of a schema with a `$ref` only what restricts no value.
pub(super) fn drop_siblings(keywords: &mut Map<String, Value>) {
    keywords.retain(|keyword, _| {
        keyword.starts_with('$') || matches!(keyword.as_str(), "definitions" | "description")
    });
}

fn list(keywords: &mut Map<String, Value>, keyword: &str) -> Result<Option<Vec<Value>>, String> {
    match keywords.remove(keyword) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Array(members)) => Ok(Some(members).filter(|members| !members.is_empty())),
        Some(_) => Err(format!("its `{keyword}` is not an array")),
    }
}

/// Whether `schema` says what type its values have.
pub(crate) fn has_shape(schema: &Value) -> bool {
    let shaping = [
        "$ref",
        "allOf",
        "anyOf",
        "const",
        "enum",
        "items",
        "oneOf",
        "properties",
        "type",
    ];
    shaping.iter().any(|keyword| schema.get(keyword).is_some())
}

/// One form for each type that is declared, or else implied by the other keywords.
fn split(flat: Flat) -> Vec<Form> {
    let keywords = Value::Object(flat.keywords);
    let has = |names: &[&str]| names.iter().any(|name| !keywords[name].is_null());
    let values = keywords["enum"].as_array();
    let mut kinds = match (flat.kinds, values) {
        (Some(kinds), _) => kinds,
        (None, Some(values)) => values.iter().map(Kind::from_value).collect(),
        _ if has(&["properties", "additionalProperties", "patternProperties"]) => {
            vec![Kind::Object]
        }
        _ if has(&["items", "prefixItems"]) => vec![Kind::Array],
        _ => vec![Kind::Any],
    };
    kinds.sort();
    kinds.dedup();
    if kinds.contains(&Kind::Number) {
        kinds.retain(|kind| *kind != Kind::Integer);
    }
    let forms = kinds.into_iter().filter_map(|kind| {
        let mut keywords = keywords.clone();
        if let Some(values) = values {
            let own: Vec<_> = values
                .iter()
                .filter(|value| kind.contains(Kind::from_value(value)))
                .collect();
            // Servers write `"type": ["string", "null"]` and forget null in the `enum`.
            if own.is_empty() && (kind != Kind::Null || values.is_empty()) {
                return None;
            }
            keywords["enum"] = json!(own);
        }
        Some(Form {
            kind,
            keywords,
            origin: flat.origin.clone(),
        })
    });
    forms.collect()
}
