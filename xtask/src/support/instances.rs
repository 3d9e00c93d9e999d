//! Makes seeded instances of a JSON schema.
//!
//! It follows local `$ref`s, `const`, `enum`, the combinators, and the bounds on numbers, strings
//! and arrays. It does not follow `pattern`, `multipleOf`, `not` or conditionals, nor check that a
//! `oneOf` matches only once: where a schema has those, filter the instances with a validator.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// From this depth on only what is required is generated, so that recursive schemas end.
const OPTIONAL_DEPTH: usize = 6;
/// A schema that requires itself has no finite instance.
const MAX_DEPTH: usize = 40;

const CHARACTERS: &[char] = &[
    'a', 'Z', '7', ' ', '"', '\\', '/', '\n', '\0', 'é', '\u{2028}', '🦀',
];
const TYPES: &[&str] = &[
    "null", "boolean", "integer", "number", "string", "array", "object",
];

/// A source of instances for the schemas inside one document.
pub(crate) struct Instances<'a> {
    document: &'a Value,
    rng: Rng,
}

impl<'a> Instances<'a> {
    /// `document` is what `$ref`s are resolved against.
    pub(crate) fn new(document: &'a Value, seed: u64) -> Self {
        Self {
            document,
            rng: Rng::with_seed(seed),
        }
    }

    /// The next instance of `schema`.
    pub(crate) fn generate(&mut self, schema: &Value) -> Value {
        self.generate_value(schema, 0)
    }

    fn generate_value(&mut self, schema: &Value, depth: usize) -> Value {
        if depth > MAX_DEPTH {
            return Value::Null;
        }
        let pointer = schema["$ref"]
            .as_str()
            .and_then(|target| target.strip_prefix('#'));
        if let Some(target) = pointer.and_then(|pointer| self.document.pointer(pointer)) {
            // A chain of references counts too, or one that loops would never end.
            return self.generate_value(target, depth + usize::from(target.get("type").is_none()));
        }
        if let Some(fixed) = schema.get("const").or_else(|| self.pick(&schema["enum"])) {
            return fixed.clone();
        }

        let mut parts: Vec<_> = schema["allOf"].as_array().into_iter().flatten().collect();
        parts.extend(self.pick(&schema["anyOf"]));
        parts.extend(self.pick(&schema["oneOf"]));
        let own = (parts.is_empty() || schema.get("properties").is_some())
            .then(|| self.generate_typed(schema, depth));
        let values = own.into_iter().chain(
            parts
                .into_iter()
                .map(|part| self.generate_value(part, depth)),
        );
        // A later part refines an earlier one.
        let merged = values.reduce(|earlier, later| match (earlier, later) {
            (Value::Object(earlier), Value::Object(later)) => {
                earlier.into_iter().chain(later).collect()
            }
            (_, later) => later,
        });
        merged.unwrap_or_default()
    }

    fn generate_typed(&mut self, schema: &Value, depth: usize) -> Value {
        let declared = self
            .pick(&schema["type"])
            .unwrap_or(&schema["type"])
            .as_str();
        let implied = schema.get("properties").map(|_| "object");
        match declared
            .or(implied)
            .unwrap_or_else(|| TYPES[self.rng.usize(..TYPES.len())])
        {
            "boolean" => json!(self.rng.bool()),
            "integer" => json!(self.generate_integer(schema)),
            "number" => self.generate_number(schema),
            "string" => json!(self.generate_string(schema)),
            "array" => self.generate_array(schema, depth),
            "object" => self.generate_object(schema, depth),
            _ => Value::Null,
        }
    }

    fn generate_integer(&mut self, schema: &Value) -> i64 {
        let (low, high) = get_bounds(schema, 1.0);
        let (low, high) = (low as i64, (high as i64).max(low as i64));
        match self.rng.u8(..8) {
            0 => low,
            1 => high,
            _ => self.rng.i64(-100..=100).clamp(low, high),
        }
    }

    /// Eighths, which are exact in binary. A whole one is written as `2` or as `2.0`.
    fn generate_number(&mut self, schema: &Value) -> Value {
        let (low, high) = get_bounds(schema, 8.0);
        let magnitude = if self.rng.bool() { 8 } else { 800 };
        let number =
            f64::from(self.rng.i32(-magnitude..=magnitude)).clamp(low, high.max(low)) / 8.0;
        if number.fract() == 0.0 && self.rng.bool() {
            json!(number as i64)
        } else {
            json!(number)
        }
    }

    fn generate_string(&mut self, schema: &Value) -> String {
        let digit = self.rng.u8(1..10);
        match schema["format"].as_str() {
            Some("byte") => format!("QUJ{digit}"),
            Some("date") => format!("2026-01-0{digit}"),
            Some("date-time") => format!("2026-01-0{digit}T12:00:00Z"),
            Some("email") => format!("user{digit}@example.com"),
            Some("uri" | "url") => format!("https://example.com/{digit}"),
            Some("uri-template") => format!("file:///{digit}/{{name}}"),
            Some("uuid") => format!("00000000-0000-4000-8000-00000000000{digit}"),
            _ => {
                let length = self.choose_count(&schema["minLength"], &schema["maxLength"], 8);
                (0..length)
                    .map(|_| CHARACTERS[self.rng.usize(..CHARACTERS.len())])
                    .collect()
            }
        }
    }

    fn generate_array(&mut self, schema: &Value, depth: usize) -> Value {
        if let Some(tuple) = schema["prefixItems"]
            .as_array()
            .or(schema["items"].as_array())
        {
            return tuple
                .iter()
                .map(|item| self.generate_value(item, depth + 1))
                .collect();
        }
        let max_extra = if depth < OPTIONAL_DEPTH { 3 } else { 0 };
        let mut items = Vec::new();
        for _ in 0..self.choose_count(&schema["minItems"], &schema["maxItems"], max_extra) {
            let item = self.generate_value(&schema["items"], depth + 1);
            if schema["uniqueItems"] != true || !items.contains(&item) {
                items.push(item);
            }
        }
        Value::Array(items)
    }

    fn generate_object(&mut self, schema: &Value, depth: usize) -> Value {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut declared: Vec<_> = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .collect();
        // The same seed must give the same instance whether or not serde_json preserves order.
        declared.sort_by_key(|(name, _)| *name);
        let mut object = Map::new();
        for (name, property) in &declared {
            let is_chosen = depth < OPTIONAL_DEPTH && **property != false && self.rng.bool();
            if is_chosen || required.iter().any(|required| required == *name) {
                object.insert((*name).clone(), self.generate_value(property, depth + 1));
            }
        }

        let others = &schema["additionalProperties"];
        for name in required.iter().filter_map(Value::as_str) {
            if !object.contains_key(name) {
                object.insert(name.into(), self.generate_value(others, depth + 1));
            }
        }
        // Only a map gets keys of our own. A struct may ignore those that it does not declare.
        let is_map =
            declared.is_empty() && (!others.is_null() || schema.get("properties").is_none());
        if is_map && *others != false && depth < OPTIONAL_DEPTH {
            for index in 0..self.rng.usize(..3) {
                object.insert(
                    format!("key {index}"),
                    self.generate_value(others, depth + 1),
                );
            }
        }
        Value::Object(object)
    }

    /// A count within the given bounds, at most `max_extra` above the least.
    fn choose_count(&mut self, min: &Value, max: &Value, max_extra: u64) -> u64 {
        let min = min.as_u64().unwrap_or(0);
        self.rng
            .u64(min..=max.as_u64().unwrap_or(u64::MAX).clamp(min, min + max_extra))
    }

    fn pick<'v>(&mut self, list: &'v Value) -> Option<&'v Value> {
        self.rng.choice(list.as_array()?)
    }
}

/// The least and greatest whole numbers of steps of `1 / scale` that the schema allows, within
/// the integers that every JSON reader holds exactly.
fn get_bounds(schema: &Value, scale: f64) -> (f64, f64) {
    const SAFE: f64 = 9_007_199_254_740_991.0;
    let scaled = |keyword: &str| schema[keyword].as_f64().map(|bound| bound * scale);
    let lows = [
        scaled("minimum").map(f64::ceil),
        scaled("exclusiveMinimum").map(|low| low.floor() + 1.0),
    ];
    let highs = [
        scaled("maximum").map(f64::floor),
        scaled("exclusiveMaximum").map(|high| high.ceil() - 1.0),
    ];
    (
        lows.into_iter().flatten().fold(-SAFE, f64::max),
        highs.into_iter().flatten().fold(SAFE, f64::min),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_instances(schema: &Value) -> Vec<Value> {
        let mut instances = Instances::new(schema, 1);
        (0..200).map(|_| instances.generate(schema)).collect()
    }

    #[test]
    fn a_seed_decides_the_instances() {
        assert_eq!(
            generate_instances(&json!({})),
            generate_instances(&json!({}))
        );
    }

    #[test]
    fn numbers_reach_their_bounds_and_stay_inside() {
        let values =
            generate_instances(&json!({ "type": "integer", "exclusiveMinimum": 2, "maximum": 5 }));
        let values = values.iter().map(|value| value.as_i64().unwrap());
        assert_eq!((values.clone().min(), values.max()), (Some(3), Some(5)));
        let values =
            generate_instances(&json!({ "type": "number", "minimum": 0, "exclusiveMaximum": 1 }));
        assert!(
            values
                .iter()
                .all(|value| (0.0..1.0).contains(&value.as_f64().unwrap()))
        );
    }

    #[test]
    fn a_recursive_schema_ends_and_optional_properties_come_and_go() {
        let values = generate_instances(&json!({
            "type": "object",
            "properties": { "id": { "const": 1 }, "next": { "$ref": "#" } },
            "required": ["id"],
        }));
        assert!(values.iter().all(|value| value["id"] == 1));
        assert!(values.iter().any(|value| value["next"]["next"]["id"] == 1));
        assert!(values.iter().any(|value| value.get("next").is_none()));
    }
}
