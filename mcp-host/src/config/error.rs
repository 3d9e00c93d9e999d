//! The error type of this module.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// An error in a configuration. Its message names the file, the server and the key, and no value.
#[derive(Clone, Debug)]
pub struct ConfigError {
    message: String,
    path: Option<PathBuf>,
    cause: Option<Arc<io::Error>>,
}

impl ConfigError {
    pub(super) fn new(message: String) -> Self {
        Self {
            message,
            path: None,
            cause: None,
        }
    }

    pub(super) fn in_file(path: &Path, reason: impl fmt::Display) -> Self {
        Self {
            path: Some(path.to_owned()),
            ..Self::new(format!("{}: {reason}", path.display()))
        }
    }

    pub(super) fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self {
            message: format!("cannot read {}: {cause}", path.display()),
            path: Some(path.to_owned()),
            cause: Some(Arc::new(cause)),
        }
    }

    /// The file that has the error.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}
