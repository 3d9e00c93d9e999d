//! The settings of the HTTP transports, as the builder stores them.

const DEFAULT_PATH: &str = "/mcp";

pub(crate) struct HttpSettings {
    /// It has no trailing slash, so the root is empty.
    pub(crate) path: String,
    /// `None` if not set, and `Some(None)` if HTTP+SSE is disabled.
    pub(crate) legacy_sse_path: Option<Option<String>>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(crate) shutdown_on_signal: bool,
    pub(crate) is_sessionless: bool,
    #[cfg(feature = "auth-server")]
    pub(crate) protection: Option<crate::auth::Protection>,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            path: DEFAULT_PATH.to_owned(),
            legacy_sse_path: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            shutdown_on_signal: false,
            is_sessionless: false,
            #[cfg(feature = "auth-server")]
            protection: None,
        }
    }
}

impl HttpSettings {
    /// The path of the HTTP+SSE stream. By default it is below a custom endpoint path, because a
    /// proxy or a layer may restrict access by that path.
    pub(crate) fn get_legacy_sse_path(&self) -> Option<String> {
        match &self.legacy_sse_path {
            Some(path) => path.clone().filter(|path| *path != self.path),
            None if self.path == DEFAULT_PATH => Some("/sse".to_owned()),
            None => Some(format!("{}/sse", self.path)),
        }
    }
}

/// Gives `path` a leading slash, and removes empty segments and the trailing slash.
pub(crate) fn normalize_path(path: &str) -> String {
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .flat_map(|segment| ["/", segment])
        .collect()
}
