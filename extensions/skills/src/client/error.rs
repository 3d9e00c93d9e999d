//! The errors of the skills client.

use std::error::Error;
use std::fmt;

use mcp_sdk::CallError;

/// The error of listing, loading or reading a skill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SkillError {
    /// The request failed. A skill or a file that the server lacks is the JSON-RPC error -32602.
    Call(CallError),
    /// The server has not declared what this needs, so nothing was sent.
    Unsupported(String),
    /// The server's response violates the specification.
    Invalid(String),
    /// The skill is dynamic, or exceeds a limit.
    Declined(String),
    /// A file does not match the skill's entry, or is not in it. The skill may have changed:
    /// [`refresh`](crate::RemoteSkill::refresh) it, and ask the user again.
    Verification(String),
}

impl fmt::Display for SkillError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(error) => error.fmt(f),
            Self::Unsupported(message) | Self::Invalid(message) | Self::Declined(message) => {
                f.write_str(message)
            }
            Self::Verification(message) => {
                write!(f, "the skill has changed, or is damaged: {message}")
            }
        }
    }
}

impl Error for SkillError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Call(error) => error.source(),
            _ => None,
        }
    }
}

impl From<CallError> for SkillError {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}
