//! The errors of a host's calls.

use std::fmt;

use mcp_sdk::CallError;

/// The error of a call through a [`Host`](super::Host).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum HostError {
    /// No tool of this name is exposed.
    UnknownTool(String),
    /// The host has no server of this name.
    UnknownServer(String),
    /// The server of this name is disabled, or the host is closed.
    Off(String),
    /// Nothing was sent, because the server's last connection failed.
    #[non_exhaustive]
    Unavailable {
        /// The server's name.
        server: String,
        /// The error of that connection.
        cause: CallError,
    },
    /// Nothing was sent, because the call was not approved or is not valid.
    Refused(String),
    /// The call was sent and failed.
    #[non_exhaustive]
    Call {
        /// The server's name.
        server: String,
        /// The failure.
        cause: CallError,
    },
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownTool(name) => write!(f, "there is no tool {name:?}"),
            Self::UnknownServer(name) => write!(f, "there is no server {name:?}"),
            Self::Off(server) => write!(f, "the server {server:?} is turned off"),
            Self::Unavailable { server, cause } => {
                write!(f, "the server {server:?} is unavailable: {cause}")
            }
            Self::Refused(reason) => write!(f, "the call was refused: {reason}"),
            Self::Call { server, cause } => {
                write!(f, "the call to the server {server:?} failed: {cause}")
            }
        }
    }
}

impl std::error::Error for HostError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Unavailable { cause, .. } | Self::Call { cause, .. } => Some(cause),
            _ => None,
        }
    }
}
