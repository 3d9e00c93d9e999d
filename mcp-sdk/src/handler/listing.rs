//! An entry of a list, and how each revision shows it.

use mcp_types::{Prompt, ProtocolVersion, Resource, ResourceTemplate, Tool};
use serde_json::Value;

use mcp_protocol::revision::Revision;
use mcp_protocol::{downgrade, json, keys};
use mcp_schema as schema;

/// The entry that a list shows.
#[derive(Clone, PartialEq)]
pub(crate) enum Listing {
    Tool(Tool),
    Prompt(Prompt),
    Resource(Resource),
    Template(ResourceTemplate),
    /// A custom method, which no list shows.
    Method {
        name: String,
        is_notification: bool,
    },
}

impl Listing {
    /// The name, URI or URI template, which is unique among its kind.
    pub(crate) fn key(&self) -> &str {
        match self {
            Self::Tool(tool) => &tool.name,
            Self::Prompt(prompt) => &prompt.name,
            Self::Resource(resource) => &resource.uri,
            Self::Template(template) => &template.uri_template,
            Self::Method { name, .. } => name,
        }
    }

    /// The entry's JSON, downgraded for a peer of `version`.
    pub(crate) fn render(&self, version: ProtocolVersion) -> Vec<u8> {
        json::to_vec(&match self {
            Self::Tool(tool) => tool_for(version, tool.clone()),
            Self::Prompt(prompt) => downgrade::to_value(version, "Prompt", prompt),
            Self::Resource(resource) => downgrade::to_value(version, "Resource", resource),
            Self::Template(template) => downgrade::to_value(version, "ResourceTemplate", template),
            Self::Method { name, .. } => name.as_str().into(),
        })
    }
}

fn tool_for(version: ProtocolVersion, mut tool: Tool) -> Value {
    if version.wraps_structured_content()
        && let Some(wrapped) = tool.output_schema.as_ref().and_then(schema::wrap_in_object)
    {
        tool.output_schema = Some(wrapped);
        let meta = tool.meta.get_or_insert_default();
        meta.insert(keys::WRAPPED.to_owned(), true.into());
    }
    if !version.has_field("Tool", "title")
        && let Some(title) = tool.title.clone()
    {
        let annotations = tool.annotations.get_or_insert_default();
        annotations.title.get_or_insert(title);
    }
    downgrade::to_value(version, "Tool", &tool)
}
