//! Classifies a server's messages as responses, requests and notifications.

use mcp_protocol::envelope::{Envelope, parse_error_object, parse_id};
use mcp_protocol::json;
use mcp_protocol::json::{elements, find_member, span_of};
use mcp_protocol::message::Message;
use mcp_protocol::payload::set_raw_member;
use mcp_types::{RequestId, RpcError};

use super::memory::is_within_default_limit;
use super::method_name::MethodName;
use super::notification::Notification;
use super::parse::{check_reserved_keys, parse_integer, parse_unsigned, payload};
use super::reply::{Reply, scan_message};
use crate::client::error::{ClientError, DecodeError, excerpt};

/// The maximum number of messages in a batch. A queued message takes far more memory than its text.
const MAX_BATCH: usize = 10_000;

pub(crate) enum ServerMessage {
    /// A response, with its request id if the server sent one.
    Response(Option<u64>, Result<Reply, ClientError>),
    Request(ServerRequest),
    Notification(Notification),
    /// JSON-RPC that concerns no request of this client.
    Unrelated,
}

/// A request from the server.
pub(crate) struct ServerRequest {
    pub(crate) id: RequestId,
    pub(crate) message: Message,
}

/// Calls `deliver` for each message in `bytes`, which contain one message or a batch. Fails with an
/// excerpt if they are not JSON-RPC.
pub(crate) fn read(
    mut bytes: Vec<u8>,
    mut deliver: impl FnMut(ServerMessage),
) -> Result<(), String> {
    json::replace_lone_surrogates(&mut bytes);
    let text = encoding_rs::UTF_8
        .decode_with_bom_removal(&bytes)
        .0
        .into_owned();
    drop(bytes);
    if !text.trim_ascii_start().starts_with('[') {
        return classify_message(text).map(deliver);
    }
    serde_json::from_str::<serde::de::IgnoredAny>(&text).map_err(|_| excerpt(&text))?;
    if elements(&text).nth(MAX_BATCH).is_some() {
        return Err(format!("a batch of more than {MAX_BATCH} messages"));
    }
    elements(&text).try_for_each(|message| classify_message(message.to_owned()).map(&mut deliver))
}

/// Returns an excerpt of `text` if it is not a JSON-RPC message.
fn classify_message(text: String) -> Result<ServerMessage, String> {
    // `jsonrpc` distinguishes a message from a log line that happens to be JSON.
    let scanned = scan_message(&text).filter(|(envelope, _)| envelope.jsonrpc.is_some());
    let Some((envelope, result_view)) = scanned else {
        return Err(excerpt(&text));
    };
    let Envelope {
        id,
        method,
        params,
        result,
        error,
        duplicate,
        ..
    } = envelope;
    let [id, method, params, result, error] =
        [id, method, params, result, error].map(|member| member.filter(|value| *value != "null"));

    if let Some(method) = method {
        let method = json::parse_string(method).ok_or_else(|| excerpt(&text))?;
        if let Some(id) = id.and_then(parse_id) {
            let message = Message::new(method, payload(params.unwrap_or("{}")));
            return Ok(ServerMessage::Request(ServerRequest { id, message }));
        }
        let (method, params) = (
            MethodName::parse(&method),
            params.map(|params| span_of(&text, params)),
        );
        return Ok(ServerMessage::Notification(Notification::new(
            method, text, params,
        )));
    }

    let request_id = id.and_then(parse_unsigned);
    if id.is_some() && request_id.is_none() {
        return Ok(ServerMessage::Unrelated);
    }
    // A malformed response fails its request at once, instead of leaving it to time out.
    let response = match (duplicate, error, result, result_view) {
        (Some(name), ..) => Err(DecodeError::new(format!("duplicate field `{name}`")).into()),
        (_, Some(error), ..) => {
            Err(parse_error(error).map_or_else(ClientError::from, ClientError::Rpc))
        }
        (_, _, _, Some(view)) => {
            let mut reply = Reply::locate(&text, view);
            if !id.is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_digit())) {
                reply.violation = Some("does not return a request's id as it was sent");
            }
            return Ok(ServerMessage::Response(
                request_id,
                Ok(reply.with_text(text)),
            ));
        }
        (_, _, Some(_), None) => Err(DecodeError::new("expected an object")
            .prepend_path("result")
            .into()),
        (_, _, None, None) => Err(ClientError::Protocol(
            "the response has no `result` and no `error`".into(),
        )),
    };
    Ok(match response {
        Err(ClientError::Decode(_) | ClientError::Protocol(_)) if id.is_none() => {
            ServerMessage::Unrelated
        }
        response => ServerMessage::Response(request_id, response),
    })
}

/// Parses a JSON-RPC error object. Some servers write the code -32000 as `-32000.0` or `"-32000"`.
///
/// Any call can fail, so `data` that cannot be decoded safely becomes a string of its JSON.
pub(crate) fn parse_error(object: &str) -> Result<RpcError, DecodeError> {
    let mut normalized = payload(object);
    if let Some(code) = find_member(object, "code").and_then(parse_integer) {
        set_raw_member(&mut normalized, "code", Some(&code.to_string()));
    }
    let can_decode_data =
        |data: &str| is_within_default_limit(data) && check_reserved_keys(data).is_ok();
    parse_error_object(normalized.as_str(), can_decode_data)
        .map_err(|reason| DecodeError::new(reason).prepend_path("error"))
}
