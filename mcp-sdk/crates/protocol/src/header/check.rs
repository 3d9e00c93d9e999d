//! Checks that the headers that mirror a request's body agree with it, so that a gateway that
//! routes by headers and this server act on the same request.

use http::{HeaderMap, HeaderName};
use mcp_types::RpcError;

use super::encoding::{METHOD, NAME, PROTOCOL_VERSION, decode};
use super::param::Param;
use crate::envelope::{Request, truncate_for_error};
use crate::json::find_member;
use crate::revision::{Revision, unsupported_version_error};

/// Parses `MCP-Protocol-Version`, if it is present.
pub fn parse_version(headers: &HeaderMap) -> Result<Option<mcp_types::ProtocolVersion>, RpcError> {
    let Some(value) = headers.get(PROTOCOL_VERSION) else {
        return Ok(None);
    };
    let text = String::from_utf8_lossy(value.as_bytes().trim_ascii());
    // A client that sets the header twice may have both values joined into one.
    let mut values = text.split(',').map(str::trim_ascii);
    let first = values.next().unwrap_or_default();
    let version = if values.all(|other| other == first) {
        first
    } else {
        &text
    };
    version
        .parse()
        .map(Some)
        .map_err(|_| unsupported_version_error(&text))
}

/// Whether `MCP-Protocol-Version` names a version without sessions.
pub fn claims_stateless(headers: &HeaderMap) -> bool {
    matches!(parse_version(headers), Ok(Some(version)) if !version.has_sessions())
}

/// Checks the headers that every stateless request has.
pub fn check_standard(headers: &HeaderMap, request: &Request) -> Result<(), RpcError> {
    let Some(version) = &request.version else {
        return Ok(());
    };
    let expected = version
        .as_ref()
        .map_or_else(String::as_str, |version| version.as_str());
    check_header(
        headers,
        &PROTOCOL_VERSION,
        Some(expected),
        false,
        |actual, expected| actual.split(',').all(|part| part.trim_ascii() == expected),
    )?;
    if version.is_err() {
        // The headers that an unsupported version requires are unknown.
        return Ok(());
    }
    check_header(headers, &METHOD, Some(&request.method), false, str::eq)?;
    request
        .name
        .as_deref()
        .map_or(Ok(()), |name| check_name(headers, name))
}

/// Checks that `Mcp-Name` is the request's target `name`.
pub fn check_name(headers: &HeaderMap, name: &str) -> Result<(), RpcError> {
    check_header(headers, &NAME, Some(name), true, str::eq)
}

/// Checks the arguments that a tool marks with `x-mcp-header`.
pub fn check_params(
    headers: &HeaderMap,
    params: &[Param],
    arguments: &str,
) -> Result<(), RpcError> {
    for param in params {
        let mut value = Some(arguments);
        for key in &param.path {
            // Coercion can turn a non-empty string or array into the object, whose fields would
            // then bypass this check.
            let contents = value.and_then(|parent| parent.strip_prefix(['"', '[']));
            if contents.is_some_and(|contents| contents.trim_ascii().len() > 1) {
                return Err(create_mismatch_error(format!(
                    "`{}` is mirrored in a header, so it must be inside an object",
                    param.path.join(".")
                )));
            }
            value = value
                .filter(|parent| parent.starts_with('{'))
                .and_then(|parent| find_member(parent, key));
        }
        let value = value.filter(|json| *json != "null");
        let string = value.filter(|json| json.starts_with('"'));
        let string: Option<String> = string.and_then(|json| serde_json::from_str(json).ok());
        let is_number =
            value.is_some_and(|json| json.starts_with(|first| matches!(first, '-' | '0'..='9')));
        let is_equal = if is_number { is_same_number } else { str::eq };
        check_header(
            headers,
            &param.header,
            string.as_deref().or(value),
            true,
            is_equal,
        )?;
    }
    Ok(())
}

/// `42.0` equals `42`, but two integers are never compared as floats.
fn is_same_number(a: &str, b: &str) -> bool {
    match (a.parse::<i128>(), b.parse::<i128>()) {
        (Ok(a), Ok(b)) => a == b,
        _ => matches!((a.parse::<f64>(), b.parse::<f64>()), (Ok(a), Ok(b)) if a == b),
    }
}

fn check_header(
    headers: &HeaderMap,
    name: &HeaderName,
    expected: Option<&str>,
    allows_base64: bool,
    is_equal: fn(&str, &str) -> bool,
) -> Result<(), RpcError> {
    let mut is_present = false;
    for value in headers.get_all(name) {
        let actual = if allows_base64 {
            decode(value)
        } else {
            value.to_str().ok().map(|text| text.trim_ascii().into())
        };
        let actual = actual.ok_or_else(|| {
            create_mismatch_error(format!(
                "the header {name} is neither plain ASCII nor valid Base64"
            ))
        })?;
        match expected {
            Some(expected) if is_equal(&actual, expected) => is_present = true,
            Some(expected) => {
                return Err(create_mismatch_error(format!(
                    "the header {name} says {:?}, but the body says {:?}",
                    truncate_for_error(&actual),
                    truncate_for_error(expected)
                )));
            }
            None => {
                return Err(create_mismatch_error(format!(
                    "the header {name} mirrors an argument that is missing from the body"
                )));
            }
        }
    }
    match expected {
        Some(expected) if !is_present => Err(create_mismatch_error(format!(
            "the header {name} is missing: it must be {:?}",
            truncate_for_error(expected)
        ))),
        _ => Ok(()),
    }
}

fn create_mismatch_error(message: String) -> RpcError {
    RpcError::new(RpcError::HEADER_MISMATCH, message)
}
