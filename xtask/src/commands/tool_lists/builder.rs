//! Writes a call of each method of a client in the builder style, through its setters.

use anyhow::{Context, Result};

/// One call for each tool, in the order of their names. `module` holds `source`.
pub(super) fn calls(module: &str, source: &str) -> Result<Vec<String>> {
    let tools = source
        .split("\n    pub mod ")
        .filter(|body| body.contains("\n        support::tool!("));
    tools
        .map(|body| call(module, body).context("a tool's module has no `Arguments`"))
        .collect()
}

/// Reads the case into `Arguments`, and passes each field to its setter.
fn call(module: &str, body: &str) -> Option<String> {
    let (tool, _) = body.split_once(' ')?;
    let (request, fields) = body.split_once("\n        pub struct Arguments {")?;
    let has_method =
        |method: &str| request.contains(&format!("\n            pub fn {method}(self"));
    let lines = fields.lines().take_while(|line| !line.ends_with('}'));
    let mut steps = String::new();
    for (field, ty) in lines.filter_map(|line| line.trim().strip_prefix("pub ")?.split_once(": ")) {
        let null = format!("{}_null", field.trim_end_matches('_'));
        let (value, set) = (format!("_a.{field}"), format!("r.{field}(v)"));
        steps += &match (ty.starts_with("Option<"), has_method(&null)) {
            // It has one value, which is filled in.
            _ if !has_method(field) => continue,
            _ if has_key(request, field) => {
                format!("let r = {value}.into_iter().fold(r, |r, (k, v)| r.{field}(&k, v));")
            }
            _ if ty.starts_with("Option<Option<") => {
                format!(
                    "let r = match {value} {{ Some(Some(v)) => {set}, Some(None) => r.{null}(), None => r }};"
                )
            }
            (true, true) => {
                format!("let r = match {value} {{ Some(v) => {set}, None => r.{null}() }};")
            }
            (true, false) => format!("let r = match {value} {{ Some(v) => {set}, None => r }};"),
            (false, _) => format!("let r = r.{field}({value});"),
        };
    }
    Some(format!(
        "{{ let _a: {module}::{tool}::Arguments = read(&case[\"arguments\"]); \
         let r = {module}::ToolsClient::from(client).{tool}(); {steps} r.into_call() }}"
    ))
}

/// Whether `field` holds the properties that are not declared.
fn has_key(request: &str, field: &str) -> bool {
    request.contains(&format!("pub fn {field}(self, key: &str"))
}
