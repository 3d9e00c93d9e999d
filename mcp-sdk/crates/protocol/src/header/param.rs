//! The arguments that a tool's schema mirrors in `Mcp-Param-*` headers.

use std::borrow::Cow;

use http::HeaderName;
use serde_json::{Map, Value};

/// An argument that a tool's schema marks with `x-mcp-header`.
#[derive(Clone, Debug)]
pub struct Param {
    /// The property names from the root of the arguments to this one.
    pub path: Vec<String>,
    /// The complete header name, `mcp-param-..`.
    pub header: HeaderName,
}

impl Param {
    /// Fails unless `name` is an HTTP token.
    pub fn new(path: Vec<String>, name: &str) -> Result<Self, String> {
        match HeaderName::try_from(format!("mcp-param-{name}")) {
            Ok(header) if !name.is_empty() && !name.contains('"') => Ok(Self { path, header }),
            _ => Err(format!("x-mcp-header {name:?} is not a valid header name")),
        }
    }

    /// Returns the unencoded value of the header, or `None` if the argument is absent or null.
    pub fn extract_value<'a>(&self, arguments: &'a Value) -> Option<Cow<'a, str>> {
        let value = (self.path.iter()).try_fold(arguments, |value, key| value.get(key))?;
        Some(match value {
            Value::Null => return None,
            Value::String(text) => Cow::Borrowed(text),
            other => Cow::Owned(other.to_string()),
        })
    }
}

/// Returns the arguments of an input schema that have `x-mcp-header`, or the rule that one violates.
pub fn collect_params(schema: &Map<String, Value>) -> Result<Vec<Param>, String> {
    let mut params = Vec::new();
    visit_schema(schema, Some(&[]), &mut params)?;
    Ok(params)
}

/// `path` is `None` below anything other than a chain of `properties`.
fn visit_schema(
    schema: &Map<String, Value>,
    path: Option<&[String]>,
    params: &mut Vec<Param>,
) -> Result<(), String> {
    if let Some(annotation) = schema.get("x-mcp-header") {
        let name = annotation.as_str().ok_or("x-mcp-header must be a string")?;
        let path = path.filter(|path| !path.is_empty()).ok_or_else(|| {
            format!(
                "x-mcp-header {name:?} must be on a property reached through `properties` alone"
            )
        })?;
        if !is_primitive(schema.get("type")) {
            return Err(format!(
                "x-mcp-header {name:?} must be on a string, integer or boolean"
            ));
        }
        let param = Param::new(path.to_vec(), name)?;
        if params.iter().any(|other| other.header == param.header) {
            return Err(format!("x-mcp-header {name:?} is used twice"));
        }
        params.push(param);
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("const" | "default" | "enum" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(map),
            ) => {
                for (name, child) in map {
                    let path = path
                        .filter(|_| keyword == "properties")
                        .map(|path| [path, std::slice::from_ref(name)].concat());
                    if let Value::Object(child) = child {
                        visit_schema(child, path.as_deref(), params)?;
                    }
                }
            }
            (_, Value::Object(child)) => visit_schema(child, None, params)?,
            (_, Value::Array(children)) => {
                children
                    .iter()
                    .filter_map(Value::as_object)
                    .try_for_each(|child| visit_schema(child, None, params))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_primitive(types: Option<&Value>) -> bool {
    let is_primitive_name =
        |name: &Value| matches!(name.as_str(), Some("string" | "integer" | "boolean"));
    match types {
        Some(Value::Array(names)) => {
            names.iter().any(is_primitive_name)
                && names
                    .iter()
                    .all(|name| is_primitive_name(name) || name == "null")
        }
        Some(name) => is_primitive_name(name),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn annotations_are_valid_only_under_properties() {
        let annotate = |name: &str, kind: &str| json!({"type": kind, "x-mcp-header": name});
        let collect = |properties: Value| {
            collect_params(json!({"properties": properties}).as_object().unwrap())
        };
        let params = collect(
            json!({"a": {"properties": {"b": annotate("Zone", "string")}}, "x-mcp-header": {}}),
        )
        .unwrap();
        assert_eq!(params[0].header, "mcp-param-zone");
        assert_eq!(
            params[0].extract_value(&json!({"a": {"b": "eu"}})).unwrap(),
            "eu"
        );
        for invalid in [
            json!({"a": {"items": annotate("A", "string")}}),
            json!({"a": {"anyOf": [annotate("A", "string")]}}),
            json!({"a": annotate("A", "number")}),
            json!({"a": annotate("", "string")}),
            json!({"a": annotate("A b", "string")}),
            json!({"a": annotate("A", "string"), "b": annotate("a", "string")}),
        ] {
            assert!(collect(invalid.clone()).is_err(), "{invalid}");
        }
    }
}
