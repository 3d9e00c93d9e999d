//! A server's list of tools.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::schema::merge::Kind;
use crate::{Error, input, schema};

const OTHERS: [&str; 3] = ["prompts", "resources", "resourceTemplates"];

const SHAPES: &str =
    r#"expected {"tools": [...]}, an array of tools, or a JSON-RPC response to tools/list"#;

/// The tools of one server, from a snapshot or from a client.
///
/// It reads `{"tools": [...]}`, a bare array, or a whole JSON-RPC response to `tools/list`. A null
/// where a member could be absent counts as absent. Beside `tools`, the object may have `prompts`,
/// `resources` and `resourceTemplates`. It serialises as that object, which is the snapshot.
///
/// ```
/// let list = mcp_codegen::ToolList::from_slice(br#"[{"name": "now", "inputSchema": {}}]"#)?;
/// assert_eq!(list.tools()[0]["name"], "now");
/// # Ok::<(), mcp_codegen::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ToolList {
    tools: Vec<Value>,
    /// The lists that [`OTHERS`] names.
    others: [Vec<Value>; 3],
    is_partial: bool,
}

impl ToolList {
    /// Reads a file, as [`from_slice`](Self::from_slice) does. An error starts with its path.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::new(cause.to_string()));
        (bytes.and_then(|bytes| Self::from_slice(&bytes)))
            .map_err(|cause| Error::new(format!("{}: {cause}", path.display())))
    }

    /// Reads JSON in UTF-8, or in UTF-16 with a byte order mark.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_value(input::json(bytes)?)
    }

    /// Accepts anything that serialises as a list, such as what `client.tools().list()` returns.
    pub fn new(tools: impl serde::Serialize) -> Result<Self, Error> {
        let value = serde_json::to_value(tools);
        Self::from_value(
            value.map_err(|cause| Error::new(format!("the tools are not JSON: {cause}")))?,
        )
    }

    fn from_value(mut value: Value) -> Result<Self, Error> {
        let mut path = String::new();
        if value["error"].is_object() && value["result"].is_null() {
            let message = &value["error"]["message"];
            return Err(Error::new(format!(
                "this is an error response, with the message {message}; save the list again"
            )));
        }
        let (mut is_partial, mut others) = (false, Default::default());
        for wrapper in ["result", "tools"] {
            others = OTHERS.map(|member| value[member].as_array().cloned().unwrap_or_default());
            is_partial |= value["nextCursor"].is_string();
            if !value[wrapper].is_null() {
                value = value[wrapper].take();
                path += &format!("/{wrapper}");
            } else if wrapper == "tools" && value.get(wrapper).is_some() {
                // Go serializes an empty list as null.
                value = json!([]);
            }
        }
        let Value::Array(mut tools) = value else {
            let location = if path.is_empty() {
                "the top level"
            } else {
                &path
            };
            let found = match &value {
                Value::Object(members) if !path.ends_with("tools") => {
                    let keys: Vec<_> = members.keys().take(6).collect();
                    format!("an object with the keys {keys:?}")
                }
                other => format!("a JSON {}", Kind::from_value(other).name()),
            };
            return Err(Error::new(format!("{location} is {found}; {SHAPES}")));
        };
        let mut seen = HashMap::new();
        for (index, tool) in tools.iter_mut().enumerate() {
            drop_nulls(tool);
            check(tool).map_err(|cause| Error::new(format!("{path}/{index}{cause}")))?;
            if let Some(first) = seen.insert(tool["name"].to_string(), index) {
                let name = &tool["name"];
                return Err(Error::new(format!(
                    "{path}/{first} and {path}/{index} are both named {name}; remove one"
                )));
            }
        }
        Ok(Self {
            tools,
            others,
            is_partial,
        })
    }

    /// The tools' definitions, in the server's order. Each has a `name` and an `inputSchema`.
    pub fn tools(&self) -> &[Value] {
        &self.tools
    }

    /// The prompts' definitions, as they were given.
    pub fn prompts(&self) -> &[Value] {
        &self.others[0]
    }

    /// The definitions of the resources that have a fixed URI, as they were given.
    pub fn resources(&self) -> &[Value] {
        &self.others[1]
    }

    /// The templates' definitions, as they were given.
    pub fn resource_templates(&self) -> &[Value] {
        &self.others[2]
    }

    /// The entries with one of `names`, or else all.
    pub(crate) fn only(&self, names: Option<&[String]>) -> Self {
        let mut list = self.clone();
        for entries in list.others.iter_mut().chain([&mut list.tools]) {
            entries.retain(|entry| {
                names.is_none_or(|names| names.iter().any(|name| entry["name"] == *name))
            });
        }
        list
    }

    pub(crate) fn has_more_than_tools(&self) -> bool {
        self.others.iter().any(|list| !list.is_empty())
    }

    /// Whether this is one page of a longer list, as a `nextCursor` shows.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    pub(crate) fn sorted(&self) -> Vec<Tool<'_>> {
        let mut tools: Vec<_> = self.tools.iter().map(Tool).collect();
        tools.sort_by_key(|tool| tool.name());
        tools
    }
}

/// A list that is empty is omitted, unless it is the tools.
impl serde::Serialize for ToolList {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let others = OTHERS
            .into_iter()
            .zip(&self.others)
            .filter(|(_, list)| !list.is_empty());
        serializer.collect_map(std::iter::once(("tools", &self.tools)).chain(others))
    }
}

fn drop_nulls(tool: &mut Value) {
    let prune = |value: &mut Value| {
        if let Value::Object(members) = value {
            members.retain(|key, value| !value.is_null() || key == "default" || key == "const");
        }
    };
    prune(tool);
    for (key, value) in tool.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "inputSchema" | "outputSchema" => schema::walk(value, &mut { prune }),
            "annotations" => prune(value),
            _ => {}
        }
    }
}

/// An error continues the tool's own pointer.
fn check(tool: &Value) -> Result<(), String> {
    if !tool.is_object() {
        return Err(format!(
            " is a JSON {}; expected a tool, which is an object",
            Kind::from_value(tool).name()
        ));
    }
    let members = [
        ("name", Kind::String, true),
        ("inputSchema", Kind::Object, true),
        ("outputSchema", Kind::Object, false),
        ("title", Kind::String, false),
        ("description", Kind::String, false),
        ("annotations", Kind::Object, false),
        ("_meta", Kind::Object, false),
    ];
    for (key, kind, is_required) in members {
        match tool.get(key).map(Kind::from_value) {
            None if is_required => return Err(format!(" has no `{key}`, which every tool needs")),
            Some(found) if found != kind => {
                return Err(format!(
                    "/{key} is a JSON {}; expected a JSON {}",
                    found.name(),
                    kind.name()
                ));
            }
            _ => {}
        }
    }
    // A Python model that is dumped without its aliases; the tool would lose its typed result.
    if tool.get("output_schema").is_some() && tool.get("outputSchema").is_none() {
        return Err(" has `output_schema`; the protocol spells it `outputSchema`".into());
    }
    Ok(())
}

/// One checked entry of a [`ToolList`].
#[derive(Clone, Copy)]
pub(crate) struct Tool<'a>(pub(crate) &'a Value);

impl<'a> Tool<'a> {
    pub(crate) fn name(self) -> &'a str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// The description, or failing that the title or the name.
    pub(crate) fn summary(self) -> &'a str {
        let texts = [
            &self.0["description"],
            &self.0["title"],
            &self.0["annotations"]["title"],
            &self.0["name"],
        ];
        let mut texts = texts.into_iter().filter_map(Value::as_str);
        texts
            .find(|text| !text.trim().is_empty())
            .unwrap_or_default()
    }

    pub(crate) fn hint(self, name: &str) -> Option<bool> {
        self.0["annotations"][name].as_bool()
    }

    /// The schema of the real result. Its `$ref`s are relative to the whole `outputSchema`.
    pub(crate) fn output(self) -> Option<&'a Value> {
        let schema = self.0.get("outputSchema")?;
        let is_wrapped = self.0["_meta"]["rs.mcp-sdk/wrapped"] == true;
        Some(
            schema["properties"]
                .get("result")
                .filter(|_| is_wrapped)
                .unwrap_or(schema),
        )
    }

    pub(crate) fn streams(self) -> bool {
        self.0["_meta"]["rs.mcp-sdk/stream"] == true
    }
}
