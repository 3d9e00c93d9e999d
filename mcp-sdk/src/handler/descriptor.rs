//! The metadata of a tool, prompt or resource: everything except its function.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::Extensions;
use mcp_types::{CallToolResult, JsonObject, ProtocolVersion};
use serde_json::Value;

use super::listing::Listing;
use super::output_schema::OutputSchemaCheck;
use mcp_protocol::header;
use mcp_protocol::uri_template::UriTemplate;
use mcp_schema::Input;

pub use mcp_schema::Generate;

/// Why a tool, prompt or resource cannot be served as defined.
#[derive(Clone, Debug)]
pub struct DefinitionError(String);

impl DefinitionError {
    pub(crate) fn new(name: &str, problem: impl fmt::Display) -> Self {
        Self(format!("`{name}` cannot be served: {problem}"))
    }
}

impl fmt::Display for DefinitionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DefinitionError {}

/// What a parameter needs from the server.
#[derive(Clone, Copy)]
pub enum Need {
    Nothing,
    Principal,
    /// The function can change the server's lists.
    Handle,
    State {
        name: fn() -> &'static str,
        is_in: fn(&Extensions) -> bool,
    },
}

impl Need {
    /// The need of an `Option<&T>`, which never fails.
    pub const fn optional(self) -> Self {
        match self {
            Self::Handle => Self::Handle,
            _ => Self::Nothing,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Descriptor {
    pub(crate) listing: Listing,
    pub(crate) input: Arc<Input>,
    /// The URIs that a template serves.
    pub(crate) pattern: Option<Arc<UriTemplate>>,
    pub(crate) needs: &'static [Need],
    pub(crate) scopes: Vec<String>,
    pub(crate) headers: Vec<header::Param>,
    /// The output schema is not of an object, so some revisions get the value inside one.
    pub(crate) wraps_output: bool,
    /// Present for a tool with an `outputSchema`, unless its results are passed through.
    pub(crate) output_check: Option<Arc<OutputSchemaCheck>>,
    pub(crate) allows_unknown_arguments: bool,
    pub(crate) cache: Duration,
    pub(crate) cache_public: bool,
    rendered: [OnceLock<Vec<u8>>; ProtocolVersion::ALL.len()],
}

impl Descriptor {
    pub(crate) fn new(listing: Listing, input: Input) -> Self {
        Self {
            listing,
            input: Arc::new(input),
            pattern: None,
            needs: &[],
            scopes: Vec::new(),
            headers: Vec::new(),
            wraps_output: false,
            output_check: None,
            allows_unknown_arguments: false,
            cache: Duration::ZERO,
            cache_public: false,
            rendered: Default::default(),
        }
    }

    /// Mutable access to the entry. Clears its cached JSON.
    pub(crate) fn listing_mut(&mut self) -> &mut Listing {
        self.rendered = Default::default();
        &mut self.listing
    }

    pub(crate) fn is_tool(&self) -> bool {
        matches!(self.listing, Listing::Tool(_))
    }

    /// Validates the serialized value of a typed tool, if it is part of the sample.
    pub(crate) fn sample_typed_output(&self, json: &[u8]) -> Result<(), String> {
        match (&self.output_check, &self.listing) {
            (Some(check), Listing::Tool(tool)) if check.should_sample() => {
                check.validate(tool, str::from_utf8(json).ok())
            }
            _ => Ok(()),
        }
    }

    /// Validates a result that the function built itself.
    pub(crate) fn validate_output(&self, result: &CallToolResult) -> Result<(), String> {
        match (&self.output_check, &self.listing) {
            (Some(check), Listing::Tool(tool)) if result.is_error != Some(true) => {
                let json = result.structured_content.as_ref().map(Value::to_string);
                check.validate(tool, json.as_deref())
            }
            _ => Ok(()),
        }
    }

    /// The variables of `uri`, if this is a template that matches it.
    pub(crate) fn variables(&self, uri: &str) -> Option<JsonObject> {
        self.pattern.as_ref()?.match_uri(uri)
    }

    /// Whether only an authenticated caller can use this.
    pub(crate) fn needs_principal(&self) -> bool {
        !self.scopes.is_empty()
            || self
                .needs
                .iter()
                .any(|need| matches!(need, Need::Principal))
    }

    /// The JSON of the list entry, serialized once for each revision.
    pub(crate) fn rendered(&self, version: ProtocolVersion) -> &[u8] {
        let slot = ProtocolVersion::ALL
            .iter()
            .position(|known| *known == version);
        self.rendered[slot.unwrap_or_default()].get_or_init(|| self.listing.render(version))
    }
}
