//! Visits the subschemas of a schema.
//!
//! The SDK has a walker of its own, and a test here checks that the two follow the same keywords.
//! The only crate that both could share is `mcp-types`, which this one generates and so must build
//! without.

use serde_json::Value;

/// Calls `visit` on every schema inside `schema`, innermost first, and then on `schema`.
///
/// It follows keywords, so a property that is named `format` or `const` is not mistaken for one.
pub(crate) fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        let inside: Vec<&mut Value> = match (holds(keyword), value) {
            (Some(SubschemaShape::Named), Value::Object(named)) => named.values_mut().collect(),
            (Some(SubschemaShape::OneOrList), Value::Array(list)) => list.iter_mut().collect(),
            (Some(SubschemaShape::OneOrList), single) => vec![single],
            _ => continue,
        };
        // `dependencies` also holds lists of names.
        for inner in inside.into_iter().filter(|inner| !inner.is_array()) {
            walk(inner, visit);
        }
    }
    visit(schema);
}

enum SubschemaShape {
    OneOrList,
    Named,
}

fn holds(keyword: &str) -> Option<SubschemaShape> {
    match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
            Some(SubschemaShape::OneOrList)
        }
        "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" => {
            Some(SubschemaShape::OneOrList)
        }
        "additionalProperties" | "unevaluatedProperties" | "propertyNames" | "contentSchema" => {
            Some(SubschemaShape::OneOrList)
        }
        "properties" | "patternProperties" | "$defs" | "definitions" => Some(SubschemaShape::Named),
        "dependencies" | "dependentSchemas" => Some(SubschemaShape::Named),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Every keyword of draft-06 to 2020-12, and an unknown one.
    const KEYWORDS: &str = "$anchor $comment $defs $dynamicAnchor $dynamicRef $id $recursiveAnchor \
        $recursiveRef $ref $schema $vocabulary additionalItems additionalProperties allOf anyOf \
        const contains contentEncoding contentMediaType contentSchema default definitions \
        dependencies dependentRequired dependentSchemas deprecated description else enum examples \
        exclusiveMaximum exclusiveMinimum format if items maxContains maxItems maxLength \
        maxProperties maximum minContains minItems minLength minProperties minimum multipleOf not \
        oneOf pattern patternProperties prefixItems properties propertyNames readOnly required then \
        title type unevaluatedItems unevaluatedProperties uniqueItems writeOnly x-other";

    #[test]
    fn the_generator_and_the_sdk_find_the_same_subschemas() {
        // The SDK's lint reports this format in any subschema.
        let (mark, mut found) = (json!({"type": "integer", "format": "uint8"}), 0);
        for keyword in KEYWORDS.split_whitespace() {
            for value in [json!(mark), json!([mark]), json!({"name": mark})] {
                let mut schema = json!({keyword: value});
                let tool = json!({"name": "a", "inputSchema": {}, "outputSchema": schema});
                let findings = mcp_sdk::schema::lint(&serde_json::from_value(tool).unwrap());
                let theirs = findings
                    .iter()
                    .filter(|it| it.rule().name() == "numeric-format");
                let mut ours = 0;
                walk(&mut schema, &mut |part| ours += usize::from(*part == mark));
                assert_eq!(ours, theirs.count(), "{schema}");
                found += ours;
            }
        }
        assert_eq!(found, 16 * 2 + 6);
    }
}
