//! The position at which a page of a list starts. A client receives it as Base64 text.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_types::RpcError;
use serde::Deserialize;

use crate::handler::params::decode_params;
use mcp_protocol::envelope::{Request, RequestCursor};

#[derive(PartialEq)]
pub(crate) enum Cursor {
    /// In the registry: after this key, or at the start. As text, `after KEY`.
    After(Option<String>),
    /// In the source with this index, at its own cursor if it returned one. As text, `in INDEX[
    /// CURSOR]`.
    InSource(usize, Option<String>),
}

impl Cursor {
    pub(crate) fn from_request(request: &Request) -> Result<Self, RpcError> {
        #[derive(Deserialize)]
        struct Params {
            cursor: String,
        }
        let cursor = match &request.cursor {
            RequestCursor::Absent | RequestCursor::Replaced(None) => return Ok(Self::After(None)),
            RequestCursor::InParams => decode_params::<Params>(request)?.cursor,
            RequestCursor::Replaced(Some(cursor)) => cursor.to_string(),
        };
        if cursor.is_empty() {
            return Ok(Self::After(None));
        }
        Self::decode(&cursor).ok_or_else(Self::invalid_error)
    }

    pub(crate) fn invalid_error() -> RpcError {
        RpcError::invalid_params("invalid `cursor`: pass the `nextCursor` of the previous page")
    }

    pub(super) fn decode(cursor: &str) -> Option<Self> {
        let text = String::from_utf8(URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        match text.split_once(' ')? {
            ("after", key) => Some(Self::After(Some(key.to_owned()))),
            ("in", rest) => {
                let mut parts = rest.splitn(2, ' ');
                Some(Self::InSource(
                    parts.next()?.parse().ok()?,
                    parts.next().map(str::to_owned),
                ))
            }
            _ => None,
        }
    }

    pub(crate) fn encode(&self) -> String {
        URL_SAFE_NO_PAD.encode(match self {
            Self::After(None) => String::new(),
            Self::After(Some(key)) => format!("after {key}"),
            Self::InSource(index, None) => format!("in {index}"),
            Self::InSource(index, Some(cursor)) => format!("in {index} {cursor}"),
        })
    }
}
