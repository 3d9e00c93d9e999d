//! How the protocol revisions differ. No other module compares versions.
//!
//! Which methods a revision has is in the [method table](super::method).

use mcp_types::ProtocolVersion::{V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use mcp_types::{ProtocolVersion, RpcError};
use serde_json::json;

use crate::excerpt::truncate_for_error;

/// The latest revision that starts with `initialize`.
pub const LATEST_WITH_SESSIONS: ProtocolVersion = V2025_11_25;

/// The revision of an HTTP request without `MCP-Protocol-Version`, according to the specification.
pub const DEFAULT_HTTP_VERSION: ProtocolVersion = V2025_03_26;

macro_rules! rules {
    ($version:ident: $($(#[$attribute:meta])* $rule:ident = $condition:expr;)*) => {
        /// The features of a revision. Features of the same revisions are separate methods, because
        /// a later revision can change one of them.
        pub trait Revision: Copy {
            $($(#[$attribute])* fn $rule(self) -> bool;)*
        }

        impl Revision for ProtocolVersion {
            $($(#[$attribute])* fn $rule(self) -> bool {
                let $version = self;
                $condition
            })*
        }
    };
}

rules! { version:
    /// `initialize` opens a session. Without sessions, each request carries its own version,
    /// capabilities and log level.
    has_sessions = version < V2026_07_28;
    /// The server requests input with an `input_required` result, instead of a request.
    has_input_required_results = version >= V2026_07_28;
    /// A call ends with its connection, so its stream cannot be resumed.
    disconnect_cancels = version >= V2026_07_28;
    /// HTTP requests repeat their method, target and `x-mcp-header` arguments in headers.
    mirrors_headers = version >= V2026_07_28;
    /// A method that does not exist is HTTP 404, and some other errors are 400.
    has_error_statuses = version >= V2026_07_28;
    /// A result has a `resultType`, and names its server in `_meta`.
    has_result_type = version >= V2026_07_28;
    /// Lists and resources say how long, and by whom, they may be cached.
    has_cache_hints = version >= V2026_07_28;
    /// The tasks extension can be negotiated.
    has_tasks = version >= V2026_07_28;
    /// The schema of capabilities has `extensions`.
    has_extension_capabilities = version >= V2026_07_28;
    /// A resource that does not exist has an error code of its own.
    has_resource_not_found_code = version < V2026_07_28;
    /// A message may be an array of messages.
    has_batches = version <= V2025_03_26;
    /// HTTP requests carry `MCP-Protocol-Version`.
    has_version_header = version >= V2025_06_18;
    /// Tool results have `structuredContent`.
    has_structured_content = version >= V2025_06_18;
    /// `structuredContent` exists and must be an object.
    wraps_structured_content = version >= V2025_06_18 && version < V2026_07_28;
    /// Bad arguments are an `isError` result that the model sees, not a protocol error.
    reports_bad_arguments_to_model = version >= V2025_11_25;
    /// An event stream opens with an id and no data. Older clients fail to parse that event.
    primes_streams = version == V2025_11_25;
    /// A client can declare the elicitation capability.
    has_elicitation = version >= V2025_06_18;
    /// Elicitation has modes, titled enums and multiple selection.
    has_elicitation_modes = version >= V2025_11_25;
    /// An elicitation by URL has an id, for its completion notification.
    has_elicitation_ids = version == V2025_11_25;
    /// A completion request can carry the arguments chosen so far.
    has_completion_context = version >= V2025_06_18;
}

/// Returns the latest revision in the array `offered` that this SDK supports.
pub fn find_latest_supported(offered: &serde_json::Value) -> Option<ProtocolVersion> {
    let names = offered.as_array()?.iter().filter_map(|name| name.as_str());
    names.filter_map(|name| name.parse().ok()).max()
}

/// The supported revisions, latest first.
pub fn supported_versions() -> Vec<&'static str> {
    ProtocolVersion::ALL
        .iter()
        .rev()
        .map(|version| version.as_str())
        .collect()
}

/// The error for a request that names the version `requested`, which this SDK does not support.
pub fn unsupported_version_error(requested: &str) -> RpcError {
    let (requested, supported) = (truncate_for_error(requested), supported_versions());
    let message = format!(
        "protocol version {requested:?} is not supported: use one of {}",
        supported.join(", ")
    );
    RpcError::new(RpcError::UNSUPPORTED_VERSION, message)
        .with_data(json!({"supported": supported, "requested": requested}))
}
