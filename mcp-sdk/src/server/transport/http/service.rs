//! The routes of a server, and the state that their handlers share.

use std::sync::{Arc, OnceLock};

use super::backlog::Backlogs;
use super::metering::ResponseMeter;
use crate::server::additions::ExtensionRoute;
use crate::server::core::Core;
use crate::server::http_settings::HttpSettings;

/// The path to which HTTP+SSE messages are posted, relative to the path of the stream.
pub(super) const MESSAGES_PATH: &str = "/message";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Endpoint,
    Ready,
    LegacyStream,
    LegacyMessages,
    /// An index into `Service::extension_routes`.
    Extension(usize),
    #[cfg(feature = "auth-server")]
    Metadata(mcp_auth::server::authenticator::Surface),
}

pub(super) struct Service {
    pub(super) core: Arc<Core>,
    pub(super) settings: HttpSettings,
    /// No path has a trailing slash.
    pub(super) routes: Vec<(String, Route)>,
    /// Set if the server has its own listener.
    pub(super) port: OnceLock<u16>,
    pub(super) backlogs: Arc<Backlogs>,
    pub(super) meter: Arc<ResponseMeter>,
    pub(super) extension_routes: Vec<ExtensionRoute>,
    #[cfg(feature = "auth-server")]
    pub(super) gate: Option<Box<mcp_auth::server::authenticator::Authenticator>>,
}
