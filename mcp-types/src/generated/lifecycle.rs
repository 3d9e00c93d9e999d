// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! How peers introduce themselves and agree on a revision.

use std::fmt;

use serde::Deserialize;
use serde::Serialize;

use crate::*;

/// The answer to `server/discover`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiscoverResult {
    /// The revisions that the server speaks.
    #[serde(rename = "supportedVersions")]
    pub supported_versions: Vec<String>,
    /// What the server offers.
    pub capabilities: ServerCapabilities,
    /// Who may be served a cached copy.
    #[serde(rename = "cacheScope", skip_serializing_if = "Option::is_none")]
    pub cache_scope: Option<CacheScope>,
    /// Advice for the model on using this server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// `complete` for a finished result. Peers before 2026-07-28 do not send it.
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    pub result_type: Option<String>,
    /// How long the result may be cached, in milliseconds.
    #[serde(
        rename = "ttlMs",
        default,
        deserialize_with = "crate::number::milliseconds",
        skip_serializing_if = "Option::is_none"
    )]
    pub ttl_ms: Option<u64>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl DiscoverResult {
    /// Creates one from its required fields.
    pub fn new(
        supported_versions: impl Into<Vec<String>>,
        capabilities: impl Into<ServerCapabilities>,
    ) -> Self {
        Self {
            supported_versions: supported_versions.into(),
            capabilities: capabilities.into(),
            cache_scope: None,
            instructions: None,
            result_type: None,
            ttl_ms: None,
            meta: None,
        }
    }

    /// Sets [`cache_scope`](Self::cache_scope).
    #[must_use]
    pub fn with_cache_scope(mut self, cache_scope: impl Into<CacheScope>) -> Self {
        self.cache_scope = Some(cache_scope.into());
        self
    }

    /// Sets [`instructions`](Self::instructions).
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Sets [`result_type`](Self::result_type).
    #[must_use]
    pub fn with_result_type(mut self, result_type: impl Into<String>) -> Self {
        self.result_type = Some(result_type.into());
        self
    }

    /// Sets [`ttl_ms`](Self::ttl_ms).
    #[must_use]
    pub fn with_ttl_ms(mut self, ttl_ms: u64) -> Self {
        self.ttl_ms = Some(ttl_ms);
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// An image that stands for a server, tool, resource or prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Icon {
    /// An HTTP or `data:` URI of the image.
    pub src: String,
    /// The media type, such as `image/png`.
    #[serde(rename = "mimeType", skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    /// The sizes that it suits, such as `48x48` or `any`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizes: Option<Vec<String>>,
    /// The background that it was drawn for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub theme: Option<IconTheme>,
}

impl Icon {
    /// Creates one from its required fields.
    pub fn new(src: impl Into<String>) -> Self {
        Self {
            src: src.into(),
            mime_type: None,
            sizes: None,
            theme: None,
        }
    }

    /// Sets [`mime_type`](Self::mime_type).
    #[must_use]
    pub fn with_mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }

    /// Sets [`sizes`](Self::sizes).
    #[must_use]
    pub fn with_sizes(mut self, sizes: impl Into<Vec<String>>) -> Self {
        self.sizes = Some(sizes.into());
        self
    }

    /// Sets [`theme`](Self::theme).
    #[must_use]
    pub fn with_theme(mut self, theme: impl Into<IconTheme>) -> Self {
        self.theme = Some(theme.into());
        self
    }
}

/// The background that an icon suits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IconTheme {
    /// A light background.
    #[serde(rename = "light")]
    Light,
    /// A dark background.
    #[serde(rename = "dark")]
    Dark,
}

impl IconTheme {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Light => "light",
            Self::Dark => "dark",
        }
    }
}

impl fmt::Display for IconTheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The software at one end of a connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Implementation {
    /// The name that programs use.
    pub name: String,
    /// The version of the software, not of the protocol.
    pub version: String,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Images that a user interface may show beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icons: Option<Vec<Icon>>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Its home page.
    #[serde(rename = "websiteUrl", skip_serializing_if = "Option::is_none")]
    pub website_url: Option<String>,
}

impl Implementation {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            description: None,
            icons: None,
            title: None,
            website_url: None,
        }
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`icons`](Self::icons).
    #[must_use]
    pub fn with_icons(mut self, icons: impl Into<Vec<Icon>>) -> Self {
        self.icons = Some(icons.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Sets [`website_url`](Self::website_url).
    #[must_use]
    pub fn with_website_url(mut self, website_url: impl Into<String>) -> Self {
        self.website_url = Some(website_url.into());
        self
    }
}

/// The parameters of `initialize`, which opens a session before 2026-07-28.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InitializeRequestParams {
    /// The revision that the client would like.
    #[serde(rename = "protocolVersion")]
    pub protocol_version: String,
    /// What the client offers.
    pub capabilities: ClientCapabilities,
    /// The client's software.
    #[serde(rename = "clientInfo")]
    pub client_info: Implementation,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl InitializeRequestParams {
    /// Creates one from its required fields.
    pub fn new(
        protocol_version: impl Into<String>,
        capabilities: impl Into<ClientCapabilities>,
        client_info: impl Into<Implementation>,
    ) -> Self {
        Self {
            protocol_version: protocol_version.into(),
            capabilities: capabilities.into(),
            client_info: client_info.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The answer to `initialize`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InitializeResult {
    /// The revision of the session.
    #[serde(rename = "protocolVersion")]
    pub protocol_version: String,
    /// What the server offers.
    pub capabilities: ServerCapabilities,
    /// The server's software.
    #[serde(rename = "serverInfo")]
    pub server_info: Implementation,
    /// Advice for the model on using this server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl InitializeResult {
    /// Creates one from its required fields.
    pub fn new(
        protocol_version: impl Into<String>,
        capabilities: impl Into<ServerCapabilities>,
        server_info: impl Into<Implementation>,
    ) -> Self {
        Self {
            protocol_version: protocol_version.into(),
            capabilities: capabilities.into(),
            server_info: server_info.into(),
            instructions: None,
            meta: None,
        }
    }

    /// Sets [`instructions`](Self::instructions).
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}
