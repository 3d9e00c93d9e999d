//! Decodes and parses an incoming message, within the limits.

use mcp_types::jsonrpc::Malformed;
use mcp_types::{RequestId, RpcError};

use crate::handler::request_error::RequestError;
use crate::limits::Limits;
use crate::server::step::Response;
use mcp_protocol::envelope::{self, Incoming, check_nesting};
use mcp_protocol::json;
use mcp_store::budget::UNMETERED_BYTES;

/// Decodes a message as UTF-8. A batch is also checked for its nesting depth.
pub(crate) fn decode_text(mut bytes: Vec<u8>, limits: &Limits) -> Result<String, Response> {
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..3);
    }
    json::replace_lone_surrogates(&mut bytes);
    let reject = |error, bytes: &[u8]| {
        RequestError::malformed(error).response(envelope::find_leading_id(bytes).as_ref())
    };
    let text = String::from_utf8(bytes).map_err(|error| {
        reject(
            RpcError::parse_error(format!("the message is not UTF-8: {}", error.utf8_error())),
            error.as_bytes(),
        )
    })?;
    // A single message is checked as it is parsed, in the pass that reads its arguments.
    if text.trim_ascii_start().starts_with('[') {
        check_nesting(&text, limits.nesting)
            .map_err(|malformed| reject(malformed.error, text.as_bytes()))?;
    }
    Ok(text)
}

pub(crate) fn too_large_error(limits: &Limits) -> RpcError {
    RpcError::invalid_request(format!(
        "the message is larger than {} bytes (`Limits::message_bytes`)",
        limits.message_bytes
    ))
}

/// The memory that a message needs: its text, and the values that are decoded from it.
pub(crate) fn estimate_bytes(bytes: usize) -> usize {
    if bytes <= UNMETERED_BYTES {
        0
    } else {
        bytes.saturating_mul(2)
    }
}

pub(crate) fn parse(text: String, limits: &Limits) -> Result<Incoming, Response> {
    read(text, limits).map_err(|malformed| {
        RequestError::malformed(malformed.error).response(malformed.id.as_ref())
    })
}

/// Like [`parse`], for a transport that does not respond to some malformed messages.
pub(crate) fn read(text: String, limits: &Limits) -> Result<Incoming, Malformed> {
    let request = match Incoming::parse_within(text, limits.nesting)? {
        Incoming::Request(request) => request,
        message => return Ok(message),
    };
    let (id_bytes, name_bytes) = (limits.id_bytes, limits.name_bytes);
    let is_long = |id: &RequestId| matches!(id, RequestId::String(id) if id.len() > id_bytes);
    let violation = if is_long(&request.id) || request.progress_token.as_ref().is_some_and(is_long)
    {
        format!("id or progress token is longer than {id_bytes} bytes (`Limits::id_bytes`)")
    } else if request.name.as_ref().map_or(0, String::len) > name_bytes {
        format!("name or URI is longer than {name_bytes} bytes (`Limits::name_bytes`)")
    } else {
        return Ok(Incoming::Request(request));
    };
    Err(Malformed {
        id: Some(request.id),
        error: RpcError::invalid_request(format!("the request's {violation}")),
    })
}
