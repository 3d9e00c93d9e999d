//! The extension's names, and its members of `_meta`.

use std::collections::BTreeMap;

use mcp_sdk::types::{JsonObject, Tool};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const ID: &str = "io.modelcontextprotocol/ui";
pub(crate) const MIME_TYPE: &str = "text/html;profile=mcp-app";
pub(crate) const SCHEME: &str = "ui://";
/// The extension's key in the `_meta` of a tool, a resource and its contents.
pub(crate) const UI: &str = "ui";

/// CSP sources for content that the page itself creates. They give no network access.
const LOCAL_SCHEMES: [&str; 2] = ["blob:", "data:"];

/// The settings that a client declares.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClientSettings {
    pub(crate) mime_types: Vec<String>,
}

/// `_meta.ui` of a view's list entry and of its contents. Hosts prefer the latter.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ViewMeta {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) csp: Option<Csp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) permissions: Option<BTreeMap<String, Option<JsonObject>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prefers_border: Option<bool>,
    /// The display modes are untyped, because a host must ignore values that it does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) available_display_modes: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) preferred_display_mode: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Csp {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) connect_domains: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resource_domains: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) frame_domains: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base_uri_domains: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) wasm_unsafe_eval: Option<bool>,
}

impl ViewMeta {
    /// A host inserts the domains into its CSP, where any other text could add a keyword, a network
    /// scheme or a directive.
    pub(crate) fn validate_domains(&self) -> Result<(), String> {
        let Some(csp) = &self.csp else { return Ok(()) };
        let resource_domains = csp.resource_domains.iter().flatten();
        let other_domains = [
            &csp.connect_domains,
            &csp.frame_domains,
            &csp.base_uri_domains,
        ];
        let mut domains = resource_domains
            .filter(|source| {
                !LOCAL_SCHEMES
                    .iter()
                    .any(|scheme| source.eq_ignore_ascii_case(scheme))
            })
            .chain(other_domains.into_iter().flatten().flatten());
        match domains.find(|text| !is_origin(text)) {
            Some(text) => Err(format!(
                "{text:?} is not an origin, such as \"https://api.example.com\" or \"https://*.example.com\""
            )),
            None => Ok(()),
        }
    }
}

/// Whether `text` is a CSP `host-source` that names a host.
fn is_origin(text: &str) -> bool {
    let consists_of = |text: &str, punctuation: &str| {
        !text.is_empty()
            && (text.chars()).all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    };
    let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "*"));
    let mut labels = host.strip_prefix("*.").unwrap_or(host).split('.');
    scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && consists_of(scheme, "+-.")
        && labels.all(|label| consists_of(label, "-"))
        && (port == "*" || consists_of(port, "") && port.parse::<u16>().is_ok())
        && (path.is_empty() || consists_of(path, "/-._~%@+=:"))
}

/// A MIME type may have spaces before its parameter, quotes around its value, and any case.
pub(crate) fn is_view_type(mime_type: &str) -> bool {
    (mime_type.replace([' ', '"'], "")).eq_ignore_ascii_case(MIME_TYPE)
}

/// Returns a member of the tool's `_meta.ui`.
pub(crate) fn get_tool_member<'a>(tool: &'a Tool, key: &str) -> Option<&'a Value> {
    tool.meta.as_ref()?.get(UI)?.get(key)
}

/// Returns a copy of the tool's `_meta.ui` with `key` set.
pub(crate) fn set_tool_member(tool: &Tool, key: &str, value: Value) -> JsonObject {
    let ui = tool
        .meta
        .as_ref()
        .and_then(|meta| meta.get(UI)?.as_object());
    let mut ui = ui.cloned().unwrap_or_default();
    ui.insert(key.to_owned(), value);
    ui
}

/// The URI of the tool's view, also under the flat key that the specification deprecates.
pub(crate) fn get_view_uri(tool: &Tool) -> Option<&str> {
    let nested = get_tool_member(tool, "resourceUri").and_then(Value::as_str);
    nested.or_else(|| tool.meta.as_ref()?.get("ui/resourceUri")?.as_str())
}
