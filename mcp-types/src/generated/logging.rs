// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! Log messages from a server to its client.

use std::fmt;

use serde::Deserialize;
use serde::Serialize;
use serde_json::Value;

use crate::*;

/// The severities of RFC 5424. A more severe level compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LoggingLevel {
    /// Detail for developers.
    #[serde(rename = "debug")]
    Debug,
    /// Ordinary activity.
    #[serde(rename = "info")]
    Info,
    /// Ordinary, but worth seeing.
    #[serde(rename = "notice")]
    Notice,
    /// Something may be wrong.
    #[serde(rename = "warning")]
    Warning,
    /// An operation failed.
    #[serde(rename = "error")]
    Error,
    /// A component failed.
    #[serde(rename = "critical")]
    Critical,
    /// Someone has to act now.
    #[serde(rename = "alert")]
    Alert,
    /// Nothing works.
    #[serde(rename = "emergency")]
    Emergency,
}

impl LoggingLevel {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Critical => "critical",
            Self::Alert => "alert",
            Self::Emergency => "emergency",
        }
    }
}

impl fmt::Display for LoggingLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The parameters of `notifications/message`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoggingMessageNotificationParams {
    /// How severe it is.
    pub level: LoggingLevel,
    /// The message: a string or any other JSON.
    pub data: Value,
    /// The part of the server that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logger: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl LoggingMessageNotificationParams {
    /// Creates one from its required fields.
    pub fn new(level: impl Into<LoggingLevel>, data: impl Into<Value>) -> Self {
        Self {
            level: level.into(),
            data: data.into(),
            logger: None,
            meta: None,
        }
    }

    /// Sets [`logger`](Self::logger).
    #[must_use]
    pub fn with_logger(mut self, logger: impl Into<String>) -> Self {
        self.logger = Some(logger.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `logging/setLevel`, before 2026-07-28.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetLevelRequestParams {
    /// The least severe level to send.
    pub level: LoggingLevel,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SetLevelRequestParams {
    /// Creates one from its required fields.
    pub fn new(level: impl Into<LoggingLevel>) -> Self {
        Self {
            level: level.into(),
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
