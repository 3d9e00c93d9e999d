//! Classifies HTTP error responses.

use std::time::{Duration, SystemTime};

use http::StatusCode;
use http::header::{LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use mcp_protocol::header::NOT_EXECUTED;
use mcp_types::RpcError;
use reqwest::Response;
use tokio::time::timeout;

use crate::client::codec::envelope;
use crate::client::codec::envelope::ServerMessage;
use crate::client::error::{ClientError, FailureKind, RejectionKind, TransportError, excerpt};

/// The timeout for reading an error response's body.
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads and classifies an error response. If the request `has_session`, 404 means that the session
/// has ended.
pub(super) async fn read(mut response: Response, has_session: bool) -> ClientError {
    let status = response.status();
    let text = |name| response.headers().get(name)?.to_str().ok();
    let wait = text(RETRY_AFTER).and_then(retry_after);
    let is_not_executed = response
        .headers()
        .get(NOT_EXECUTED)
        .is_some_and(|value| value == "true");
    let location = text(LOCATION).map(excerpt);
    let challenges = response.headers().contains_key(WWW_AUTHENTICATE);
    let mut body = Vec::new();
    let _ = timeout(BODY_TIMEOUT, async {
        while body.len() < 1 << 20
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    })
    .await;
    let mut detail = excerpt(&encoding_rs::UTF_8.decode_with_bom_removal(&body).0);
    let (mut rpc, mut is_from_handler) = (None, false);
    let _ = envelope::read(body, |message| {
        if let ServerMessage::Response(id, Err(ClientError::Rpc(error))) = message {
            detail = excerpt(&error.message);
            // Transports use these codes. Any other comes from a tool that has run and may have
            // sessions of its own.
            is_from_handler = id.is_some() && ![-32000, -32001, -32600].contains(&error.code);
            rpc = Some(error);
        }
    });
    let names_session =
        has_session && !challenges && !is_from_handler && mentions_unknown_session(&detail);
    let no_such_method = (rpc.as_ref()).is_some_and(|e| e.code == RpcError::METHOD_NOT_FOUND);
    let kind = match (status.as_u16(), rpc) {
        (404, _) if has_session && !no_such_method => FailureKind::SessionLost,
        (400 | 401, _) if names_session => FailureKind::SessionLost,
        // `Retry-After` alone proves nothing: a gateway may send it after forwarding the request.
        (429 | 503, _) if is_not_executed => FailureKind::NotExecuted,
        (502..=504, _) => FailureKind::Interrupted,
        (401 | 403 | 405 | 409, _) | (_, None) => FailureKind::Permanent,
        (_, Some(error)) => return ClientError::Rpc(error),
    };
    let mut message = format!("the server answered HTTP {status}");
    if let Some(location) = location.filter(|_| status.is_redirection()) {
        message += &format!("; if you trust it, connect to {location} instead");
    } else if detail != "\"\"" {
        message += &format!(": {detail}");
    } else if status == StatusCode::NOT_FOUND && kind == FailureKind::Permanent {
        message += "; check the URL's path, which is often /mcp";
    }
    ClientError::Transport(TransportError {
        status: Some(status.as_u16()),
        retry_after: wait,
        rejection: Some(classify(status, challenges)),
        ..TransportError::new(kind, message)
    })
}

/// Whether an error message reports an unknown session, in the wording of any known SDK.
fn mentions_unknown_session(detail: &str) -> bool {
    let words = detail.to_ascii_lowercase().replace(['-', '_'], " ");
    [
        "session id",
        "sessionid",
        "session not found",
        "session expired",
        "invalid session",
        "unknown session",
        "no valid session",
        "server not initialized",
    ]
    .iter()
    .any(|phrase| words.contains(phrase))
}

fn classify(status: StatusCode, challenges: bool) -> RejectionKind {
    match status.as_u16() {
        // A gateway with an allowlist of methods.
        403 if !challenges => RejectionKind::Unsupported,
        401 | 403 => RejectionKind::Unauthorized,
        400 | 404..=406 | 409..=428 => RejectionKind::Unsupported,
        500 | 501 => RejectionKind::ServerError,
        502..=504 => RejectionKind::Unavailable,
        _ => RejectionKind::Other,
    }
}

/// The status of a rejection, if any. A failure to obtain a token counts as 401.
pub(super) fn status(error: &ClientError) -> Option<u16> {
    match error {
        ClientError::Transport(error) => error.status,
        other => other.rejection().map(|_| 401),
    }
}

/// Whether another attempt to open an event stream may succeed. With 409, the server has not
/// noticed yet that the old connection is gone.
pub(super) fn may_reopen(error: &ClientError) -> bool {
    error.is_retryable() || status(error) == Some(409)
}

fn retry_after(value: &str) -> Option<Duration> {
    let value = value.trim();
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let when = httpdate::parse_http_date(value).ok()?;
        Some(when.duration_since(SystemTime::now()).unwrap_or_default())
    })
}
