// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! What each peer offers. A capability is declared by being present, even if it is empty.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::Serialize;

use crate::*;

/// What a client offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClientCapabilities {
    /// Present if it can put questions to the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elicitation: Option<ElicitationCapability>,
    /// Features outside the specification, with their settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experimental: Option<BTreeMap<String, JsonObject>>,
    /// The extensions that it supports, with their settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<BTreeMap<String, JsonObject>>,
    /// Present if it can list roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roots: Option<RootsCapability>,
    /// Present if it can run a model for the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<SamplingCapability>,
    /// Every member that has no field of its own.
    #[serde(flatten)]
    pub extra: JsonObject,
}

impl ClientCapabilities {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            elicitation: None,
            experimental: None,
            extensions: None,
            roots: None,
            sampling: None,
            extra: Default::default(),
        }
    }

    /// Sets [`elicitation`](Self::elicitation).
    #[must_use]
    pub fn with_elicitation(mut self, elicitation: impl Into<ElicitationCapability>) -> Self {
        self.elicitation = Some(elicitation.into());
        self
    }

    /// Sets [`experimental`](Self::experimental).
    #[must_use]
    pub fn with_experimental(
        mut self,
        experimental: impl Into<BTreeMap<String, JsonObject>>,
    ) -> Self {
        self.experimental = Some(experimental.into());
        self
    }

    /// Sets [`extensions`](Self::extensions).
    #[must_use]
    pub fn with_extensions(mut self, extensions: impl Into<BTreeMap<String, JsonObject>>) -> Self {
        self.extensions = Some(extensions.into());
        self
    }

    /// Sets [`roots`](Self::roots).
    #[must_use]
    pub fn with_roots(mut self, roots: impl Into<RootsCapability>) -> Self {
        self.roots = Some(roots.into());
        self
    }

    /// Sets [`sampling`](Self::sampling).
    #[must_use]
    pub fn with_sampling(mut self, sampling: impl Into<SamplingCapability>) -> Self {
        self.sampling = Some(sampling.into());
        self
    }
}

/// How a client can ask its user. Empty means forms only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElicitationCapability {
    /// Present if it can show a form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<JsonObject>,
    /// Present if it can send the user to a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<JsonObject>,
    /// Every member that has no field of its own.
    #[serde(flatten)]
    pub extra: JsonObject,
}

impl ElicitationCapability {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            form: None,
            url: None,
            extra: Default::default(),
        }
    }

    /// Sets [`form`](Self::form).
    #[must_use]
    pub fn with_form(mut self, form: impl Into<JsonObject>) -> Self {
        self.form = Some(form.into());
        self
    }

    /// Sets [`url`](Self::url).
    #[must_use]
    pub fn with_url(mut self, url: impl Into<JsonObject>) -> Self {
        self.url = Some(url.into());
        self
    }
}

/// The details of a server's support for prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptsCapability {
    /// Whether changes to the list are announced.
    #[serde(rename = "listChanged", skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
}

impl PromptsCapability {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self { list_changed: None }
    }

    /// Sets [`list_changed`](Self::list_changed).
    #[must_use]
    pub fn with_list_changed(mut self, list_changed: bool) -> Self {
        self.list_changed = Some(list_changed);
        self
    }
}

/// The details of a server's support for resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResourcesCapability {
    /// Whether changes to the list are announced.
    #[serde(rename = "listChanged", skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
    /// Whether a client can follow changes to one resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscribe: Option<bool>,
}

impl ResourcesCapability {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            list_changed: None,
            subscribe: None,
        }
    }

    /// Sets [`list_changed`](Self::list_changed).
    #[must_use]
    pub fn with_list_changed(mut self, list_changed: bool) -> Self {
        self.list_changed = Some(list_changed);
        self
    }

    /// Sets [`subscribe`](Self::subscribe).
    #[must_use]
    pub fn with_subscribe(mut self, subscribe: bool) -> Self {
        self.subscribe = Some(subscribe);
        self
    }
}

/// The details of a client's support for roots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RootsCapability {
    /// Whether changes to the list are announced.
    #[serde(rename = "listChanged", skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
}

impl RootsCapability {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self { list_changed: None }
    }

    /// Sets [`list_changed`](Self::list_changed).
    #[must_use]
    pub fn with_list_changed(mut self, list_changed: bool) -> Self {
        self.list_changed = Some(list_changed);
        self
    }
}

/// The details of a client's support for sampling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SamplingCapability {
    /// Present if it honours `includeContext`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<JsonObject>,
    /// Present if the model can be given tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<JsonObject>,
    /// Every member that has no field of its own.
    #[serde(flatten)]
    pub extra: JsonObject,
}

impl SamplingCapability {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            context: None,
            tools: None,
            extra: Default::default(),
        }
    }

    /// Sets [`context`](Self::context).
    #[must_use]
    pub fn with_context(mut self, context: impl Into<JsonObject>) -> Self {
        self.context = Some(context.into());
        self
    }

    /// Sets [`tools`](Self::tools).
    #[must_use]
    pub fn with_tools(mut self, tools: impl Into<JsonObject>) -> Self {
        self.tools = Some(tools.into());
        self
    }
}

/// What a server offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerCapabilities {
    /// Present if it suggests values for arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completions: Option<JsonObject>,
    /// Features outside the specification, with their settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experimental: Option<BTreeMap<String, JsonObject>>,
    /// The extensions that it supports, with their settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<BTreeMap<String, JsonObject>>,
    /// Present if it sends log messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logging: Option<JsonObject>,
    /// Present if it has prompts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<PromptsCapability>,
    /// Present if it has resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesCapability>,
    /// Present if it has tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolsCapability>,
    /// Every member that has no field of its own.
    #[serde(flatten)]
    pub extra: JsonObject,
}

impl ServerCapabilities {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            completions: None,
            experimental: None,
            extensions: None,
            logging: None,
            prompts: None,
            resources: None,
            tools: None,
            extra: Default::default(),
        }
    }

    /// Sets [`completions`](Self::completions).
    #[must_use]
    pub fn with_completions(mut self, completions: impl Into<JsonObject>) -> Self {
        self.completions = Some(completions.into());
        self
    }

    /// Sets [`experimental`](Self::experimental).
    #[must_use]
    pub fn with_experimental(
        mut self,
        experimental: impl Into<BTreeMap<String, JsonObject>>,
    ) -> Self {
        self.experimental = Some(experimental.into());
        self
    }

    /// Sets [`extensions`](Self::extensions).
    #[must_use]
    pub fn with_extensions(mut self, extensions: impl Into<BTreeMap<String, JsonObject>>) -> Self {
        self.extensions = Some(extensions.into());
        self
    }

    /// Sets [`logging`](Self::logging).
    #[must_use]
    pub fn with_logging(mut self, logging: impl Into<JsonObject>) -> Self {
        self.logging = Some(logging.into());
        self
    }

    /// Sets [`prompts`](Self::prompts).
    #[must_use]
    pub fn with_prompts(mut self, prompts: impl Into<PromptsCapability>) -> Self {
        self.prompts = Some(prompts.into());
        self
    }

    /// Sets [`resources`](Self::resources).
    #[must_use]
    pub fn with_resources(mut self, resources: impl Into<ResourcesCapability>) -> Self {
        self.resources = Some(resources.into());
        self
    }

    /// Sets [`tools`](Self::tools).
    #[must_use]
    pub fn with_tools(mut self, tools: impl Into<ToolsCapability>) -> Self {
        self.tools = Some(tools.into());
        self
    }
}

/// The details of a server's support for tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolsCapability {
    /// Whether changes to the list are announced.
    #[serde(rename = "listChanged", skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
}

impl ToolsCapability {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self { list_changed: None }
    }

    /// Sets [`list_changed`](Self::list_changed).
    #[must_use]
    pub fn with_list_changed(mut self, list_changed: bool) -> Self {
        self.list_changed = Some(list_changed);
        self
    }
}
