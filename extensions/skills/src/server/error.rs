//! The error of an invalid skill.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A file that prevents a skill from being served, and the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct InvalidSkill {
    path: PathBuf,
    cause: String,
}

impl InvalidSkill {
    pub(super) fn new(path: impl Into<PathBuf>, cause: impl fmt::Display) -> Self {
        Self {
            path: path.into(),
            cause: cause.to_string(),
        }
    }

    /// The file or the directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn reason(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for InvalidSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.as_os_str().is_empty() {
            write!(f, "{}: ", self.path.display())?;
        }
        f.write_str(&self.cause)
    }
}

/// The message, since this is what `main` prints of an error that it returns.
impl fmt::Debug for InvalidSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for InvalidSkill {}

impl From<InvalidSkill> for io::Error {
    fn from(error: InvalidSkill) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
