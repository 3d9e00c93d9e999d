//! Applies the rules to one tool.

use std::collections::HashSet;

use mcp_types::{JsonObject, Tool};
use serde_json::Value;

use super::rule::{self, ANTHROPIC, BEDROCK, CLAUDE_CODE, Finding, GEMINI, MCP, OPENCODE, Rule};
use crate::portable::inline::Cycles;
use crate::portable::rewrite::{choices, has_null_branch, has_rust_format};
use crate::portable::root;
use crate::tree;
use crate::validate::node::Types;

/// Checks a tool's input and output schemas for forms that hosts reject, and that
/// [`Portable`](crate::Portable) would have rewritten.
///
/// ```
/// # mod mcp_sdk { pub use mcp_schema as schema; pub use {mcp_types as types, serde_json, schemars}; }
/// let tool = serde_json::from_value(serde_json::json!({
///     "name": "store",
///     "inputSchema": {"type": "object", "properties": {"extra": true}},
/// }))?;
/// let findings = mcp_sdk::schema::lint(&tool);
/// assert_eq!(findings[0].path(), "/inputSchema/properties/extra");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn lint(tool: &Tool) -> Vec<Finding> {
    let mut findings = lint_all(tool);
    findings.retain(|finding| !finding.rule.is_warning());
    findings
}

/// Like [`lint`], with the [warnings](Rule::is_warning) too: names, patterns and descriptions.
///
/// ```
/// # mod mcp_sdk { pub use mcp_schema as schema; pub use {mcp_types as types, serde_json, schemars}; }
/// let tool = serde_json::from_value(serde_json::json!({
///     "name": "notes.read",
///     "description": "Reads a note.",
///     "inputSchema": {"type": "object", "properties": {}},
/// }))?;
/// let findings = mcp_sdk::schema::lint_all(&tool);
/// assert_eq!(findings[0].rule().name(), "name-characters");
/// assert!(findings[0].hosts().any(|(host, _link)| host == "openai"));
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn lint_all(tool: &Tool) -> Vec<Finding> {
    let mut findings = Findings::default();
    findings.name(&tool.name);
    let description = tool.description.as_deref();
    if description.is_none_or(str::is_empty) {
        // Bedrock accepts a missing description, but not an empty one.
        let affects = |host: &str| host != BEDROCK || description.is_some();
        let message = [
            "no description",
            "say what the tool does; in Rust, with a doc comment",
        ];
        findings.add("/description", rule::DESCRIPTION, message, &affects);
    }
    let mut findings = findings.0;
    findings.extend(lint_schema(&tool.input_schema.clone().into(), true));
    findings.extend(lint_schema(&tool.output_schema.clone().into(), false));
    findings
}

pub(crate) fn lint_schema(document: &Value, input: bool) -> Vec<Finding> {
    let Value::Object(schema) = document else {
        return Vec::new();
    };
    let mut linter = Linter {
        document,
        cycles: Cycles::new(document),
        input,
        findings: Findings::default(),
    };
    if input {
        linter.root(schema);
        linter.schema(schema, "/inputSchema", false);
    } else {
        linter.schema(schema, "/outputSchema", false);
    }
    linter.findings.0
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// Reports a problem for those of the rule's hosts that it `affects`, if there are any.
    fn add(
        &mut self,
        path: &str,
        rule: &'static Rule,
        [problem, fix]: [&'static str; 2],
        affects: &dyn Fn(&str) -> bool,
    ) {
        let hosts = Vec::from_iter(rule.hosts().filter(|(host, _)| affects(host)));
        if !hosts.is_empty() {
            self.0.push(Finding {
                path: path.into(),
                rule,
                hosts,
                problem,
                fix,
            });
        }
    }

    fn name(&mut self, name: &str) {
        let message = [
            "a name with characters that some hosts do not take",
            "use ASCII letters, digits, `_` and `-`, and start with a letter",
        ];
        self.add(
            "/name",
            rule::NAME_CHARACTERS,
            message,
            &|host| match host {
                GEMINI => !has_only_name_characters(name, "_-.:") || has_invalid_start(name),
                MCP => !has_only_name_characters(name, "_-."),
                _ => !has_only_name_characters(name, "_-"),
            },
        );
        let message = [
            "a name that is empty or too long",
            "use at most 64 characters, and leave room for a host's prefix",
        ];
        self.add("/name", rule::NAME_LENGTH, message, &|host| {
            // Google's older documents say 64, and the newer ones 128.
            let max = if matches!(host, GEMINI | MCP) {
                128
            } else {
                64
            };
            !(1..=max).contains(&name.chars().count())
        });
    }
}

fn has_only_name_characters(name: &str, others: &str) -> bool {
    (name.chars()).all(|character| character.is_ascii_alphanumeric() || others.contains(character))
}

fn has_invalid_start(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_alphabetic() && first != '_')
}

/// This also reads a pattern that the validator would reject for another reason.
fn has_look_around(pattern: &str) -> bool {
    let (mut characters, mut in_class) = (pattern.char_indices(), false);
    while let Some((offset, character)) = characters.next() {
        let starts = |opening: &&str| pattern[offset..].starts_with(opening);
        match character {
            '\\' => _ = characters.next(),
            '[' | ']' => in_class = character == '[',
            '(' if !in_class && ["(?=", "(?!", "(?<=", "(?<!"].iter().any(starts) => return true,
            _ => {}
        }
    }
    false
}

/// Returns the fix if the 2020-12 meta-schema rejects `value` for `keyword`.
fn find_keyword_error(keyword: &str, value: &Value) -> Option<&'static str> {
    let is_type = |name: &Value| name.as_str().and_then(Types::named).is_some();
    let is_set_of = |value: &Value, is_member: &dyn Fn(&Value) -> bool| {
        let mut seen = HashSet::new();
        value.as_array().is_some_and(|items| {
            items
                .iter()
                .all(|item| is_member(item) && seen.insert(item.to_string()))
        })
    };
    let is_names = |value: &Value| is_set_of(value, &Value::is_string);
    let is_map_of = |is_member: &dyn Fn(&Value) -> bool| {
        value
            .as_object()
            .is_some_and(|members| members.values().all(is_member))
    };
    let items = value.as_array().filter(|items| !items.is_empty());
    let (is_valid, fix) = match keyword {
        "type" => (
            is_type(value) || (items.is_some() && is_set_of(value, &is_type)),
            "use string, number, integer, boolean, array, object or null",
        ),
        "required" => (
            is_names(value),
            "list distinct property names in the `required` of the enclosing object",
        ),
        "dependentRequired" => (
            is_map_of(&is_names),
            "map each name to an array of distinct names",
        ),
        "dependencies" => (
            is_map_of(&|value| tree::is_schema(value) || is_names(value)),
            "map each name to a schema or an array of distinct names",
        ),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => (
            items.is_some_and(|items| items.iter().all(tree::is_schema)),
            "use a non-empty array of schemas",
        ),
        _ if tree::names_schemas(keyword) => (
            is_map_of(&tree::is_schema),
            "map each name to a schema object",
        ),
        // 2020-12 does not define `additionalItems`.
        _ if tree::holds_schemas(keyword) && keyword != "additionalItems" => {
            (tree::is_schema(value), "use a schema object")
        }
        "enum" | "examples" => (value.is_array(), "use an array"),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
            (value.is_number(), "use a number as the bound")
        }
        "multipleOf" => (
            value.as_f64().is_some_and(|step| step > 0.0),
            "use a positive number",
        ),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => (
            value
                .as_f64()
                .is_some_and(|count| count >= 0.0 && count.fract() == 0.0),
            "use a non-negative integer",
        ),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => {
            (value.is_boolean(), "use true or false")
        }
        "$ref" | "$id" | "$schema" | "$anchor" | "$comment" | "title" | "description"
        | "pattern" | "format" | "contentEncoding" | "contentMediaType" => {
            (value.is_string(), "use a string")
        }
        _ => return None,
    };
    (!is_valid).then_some(fix)
}

struct Linter<'a> {
    document: &'a Value,
    cycles: Cycles<'a>,
    /// Only an input schema goes to a model's API.
    input: bool,
    findings: Findings,
}

impl Linter<'_> {
    fn root(&mut self, schema: &JsonObject) {
        let (path, findings) = ("/inputSchema", &mut self.findings);
        if tree::text(schema, "type") != Some("object") {
            let message = ["the root is not an object", r#"set "type": "object""#];
            findings.add(path, rule::ROOT_TYPE, message, &|_| true);
        }
        let properties = schema.get("properties").and_then(Value::as_object);
        if properties.is_none() {
            let message = ["the root has no `properties`", r#"add "properties": {}"#];
            findings.add(path, rule::ROOT_PROPERTIES, message, &|_| true);
        }
        for keyword in (root::COMBINATORS.into_iter()).filter(|it| schema.contains_key(*it)) {
            let message = [
                "the root is not a plain object",
                "list the properties of all its parts in one object",
            ];
            let affects = |host: &str| match host {
                ANTHROPIC => keyword.ends_with("Of"),
                GEMINI => keyword == "$ref",
                _ => keyword != "$ref",
            };
            findings.add(
                &tree::join(path, keyword),
                rule::ROOT_COMBINATOR,
                message,
                &affects,
            );
        }
        for name in properties.into_iter().flat_map(JsonObject::keys) {
            let message = [
                "a property name that some hosts do not take",
                "use at most 64 ASCII letters, digits and `_`, and start with a letter",
            ];
            let affects = |host: &str| {
                !(1..=64).contains(&name.len())
                    || match host {
                        GEMINI => !has_only_name_characters(name, "_") || has_invalid_start(name),
                        _ => !has_only_name_characters(name, "_-."),
                    }
            };
            let path = tree::join("/inputSchema/properties", name);
            findings.add(&path, rule::PROPERTY_NAME, message, &affects);
        }
    }

    fn schema(&mut self, schema: &JsonObject, path: &str, optional: bool) {
        let input = self.input;
        self.check_keywords(schema, path);
        if let Some(reference) = tree::text(schema, "$ref") {
            self.reference(reference, path);
        }
        // These four are OpenAPI's, and both hosts know them.
        let format = tree::text(schema, "format").unwrap_or_default();
        if has_rust_format(schema) && !matches!(format, "int32" | "int64" | "float" | "double") {
            let message = [
                "a numeric `format` that JSON Schema does not define",
                "remove it, and state bounds with `minimum` and `maximum`",
            ];
            let affects = |host: &str| input || host == OPENCODE;
            self.findings
                .add(path, rule::NUMERIC_FORMAT, message, &affects);
        }
        if input {
            self.check_input_forms(schema, path, optional);
        }
        let is_root = !path[1..].contains('/');
        for child in tree::children(schema) {
            let (path, is_property) = (child.pointer(path), child.keyword == "properties");
            let message = match child.schema {
                Value::Object(inner) => {
                    let is_optional = |name: String| !tree::requires(schema, &name);
                    self.schema(
                        inner,
                        &path,
                        is_property && child.name.is_some_and(is_optional),
                    );
                    continue;
                }
                Value::Bool(true) => ["the boolean schema `true`", "write {}"],
                _ => ["the boolean schema `false`", r#"write {"not": {}}"#],
            };
            // Clients that follow the 2025 schemas look only at the root's properties.
            let affects = |host: &str| match host {
                GEMINI => input && matches!(child.keyword, "properties" | "items" | "anyOf"),
                MCP => is_root && is_property,
                _ => is_root && is_property && input,
            };
            self.findings
                .add(&path, rule::BOOLEAN_SCHEMA, message, &affects);
        }
    }

    /// Reports keywords that the JSON Schema 2020-12 meta-schema rejects.
    fn check_keywords(&mut self, schema: &JsonObject, path: &str) {
        for (keyword, value) in schema {
            let (path, input) = (tree::join(path, keyword), self.input);
            if keyword == "items" && value.is_array() {
                let message = [
                    "a draft-07 tuple, which JSON Schema 2020-12 does not allow",
                    "rename `items` to `prefixItems`, and `additionalItems` to `items`",
                ];
                self.findings
                    .add(&path, rule::TUPLE_ITEMS, message, &|_| input);
            } else if let Some(fix) = find_keyword_error(keyword, value) {
                // MCP permits an older dialect that the schema declares, and draft-04 has other forms.
                let is_draft_04 = self.document["$schema"]
                    .as_str()
                    .is_some_and(|uri| uri.contains("draft-04"));
                let is_valid_for_mcp =
                    is_draft_04 && keyword.starts_with("exclusiveM") && value.is_boolean();
                let affects = |host: &str| {
                    if host == MCP {
                        !is_valid_for_mcp
                    } else {
                        input
                    }
                };
                self.findings.add(
                    &path,
                    rule::INVALID_SCHEMA,
                    [
                        "a keyword whose value is not valid JSON Schema 2020-12",
                        fix,
                    ],
                    &affects,
                );
            }
        }
    }

    fn reference(&mut self, reference: &str, path: &str) {
        let (problem, resolves) = match tree::local_pointer(reference) {
            None if !reference.starts_with('#') => ("a `$ref` to another document", false),
            None => ("a `$ref` to an anchor", true),
            Some(to) if self.document.pointer(&to).is_none() => ("a `$ref` to nothing", false),
            Some(to) if self.cycles.is_recursive(&to) => return,
            Some(_) => ("a `$ref` that is not recursive", true),
        };
        let affects = |host: &str| if host == MCP { !resolves } else { self.input };
        let message = [problem, "write the schema in its place"];
        self.findings.add(path, rule::REFERENCE, message, &affects);
    }

    fn check_input_forms(&mut self, schema: &JsonObject, path: &str, optional: bool) {
        let findings = &mut self.findings;
        let is_enum = |branch: &Value| branch.get("const").is_none();
        if choices(schema).is_some()
            && (schema.contains_key("oneOf") || !tree::list(schema, "anyOf").iter().all(is_enum))
        {
            let message = [
                "a union of fixed strings",
                r#"use "type": "string" with `enum`, and explain the values in the description"#,
            ];
            findings.add(path, rule::CONSTANT_UNION, message, &|_| true);
        }
        let listed = schema.get("type").is_some_and(Value::is_array);
        let in_union = (tree::UNIONS.iter()).any(|union| has_null_branch(schema, union));
        if optional && (in_union || (listed && tree::has_type(schema, "null"))) {
            let message = [
                "an optional property that also allows null",
                "give its one type; leaving it out of `required` is enough",
            ];
            let affects = |host: &str| {
                if host == CLAUDE_CODE {
                    in_union
                } else {
                    listed
                }
            };
            findings.add(path, rule::OPTIONAL_NULL, message, &affects);
        } else if listed {
            let message = ["`type` is a list", "give one type, or use `anyOf`"];
            findings.add(path, rule::TYPE_LIST, message, &|_| true);
        }
        if tree::has_type(schema, "array") && !schema.contains_key("items") {
            let message = ["an array without `items`", r#"add "items": {}"#];
            findings.add(path, rule::ARRAY_ITEMS, message, &|_| true);
        }
        if tree::text(schema, "pattern").is_some_and(has_look_around) {
            let message = [
                "look-around in a `pattern`",
                "write the pattern without it, or check the value in the tool",
            ];
            findings.add(
                &tree::join(path, "pattern"),
                rule::LOOK_AROUND,
                message,
                &|_| true,
            );
        }
    }
}
