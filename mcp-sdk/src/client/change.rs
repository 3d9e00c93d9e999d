//! Changes on the server.

use mcp_protocol::uri::normalize;

/// Data on the server that has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools.
    Tools,
    /// The list of prompts.
    Prompts,
    /// The list of resources or of their templates.
    Resources,
    /// The content of the resource with this URI.
    Resource(String),
    /// Anything may have changed: the subscription was interrupted and is active again, or its
    /// reader fell far behind.
    Unknown,
}

/// Whether a subscription to `uri` concerns `changed`, which may name a part of it.
pub(crate) fn covers(uri: &str, changed: &str) -> bool {
    let is_within = |uri: &str, changed: &str| {
        changed.strip_prefix(uri).is_some_and(|rest| {
            rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '?', '#'])
        })
    };
    // The server may use another, equivalent form of the URI.
    is_within(uri, changed) || is_within(&normalize(uri), &normalize(changed))
}
