//! The one error type of all tools.

use std::fmt;

use mcp_sdk::ToRpcError;
use mcp_sdk::types::RpcError;

use crate::model::Id;

#[derive(Debug)]
pub(crate) enum Error<E> {
    NotFound(&'static str, Id),
    Refused(&'static str),
    Protocol(RpcError),
    Backend(E),
}

impl<E> From<E> for Error<E> {
    fn from(error: E) -> Self {
        Self::Backend(error)
    }
}

impl<E> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(kind, id) => write!(f, "there is no {kind} {id}"),
            Self::Refused(why) => f.write_str(why),
            Self::Protocol(error) => error.fmt(f),
            Self::Backend(_) => f.write_str("the database failed"),
        }
    }
}

impl<E: std::error::Error + 'static> std::error::Error for Error<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Backend(error) => Some(error),
            _ => None,
        }
    }
}

/// A model can correct a wrong id, so it reads that as a result. It can do nothing about the database.
impl<E> ToRpcError for Error<E> {
    fn to_rpc_error(&self) -> Option<RpcError> {
        match self {
            Self::NotFound(..) | Self::Refused(_) => None,
            Self::Protocol(error) => Some(error.clone()),
            Self::Backend(_) => Some(RpcError::internal(self.to_string())),
        }
    }
}
