//! Converts a custom method's value to a result, and its items to notifications.

use std::pin::pin;

use futures_util::{Stream, StreamExt};
use mcp_types::RpcError;
use serde::Serialize;

use super::error::ErrorReport;
use super::failure;
use crate::handler::context::Context;
use crate::handler::outcome::Outcome;
use mcp_protocol::json::{self, for_each_member};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::{keys, payload};

#[diagnostic::on_unimplemented(
    message = "a method cannot send `{Self}`",
    note = "derive `serde::Serialize` for it; to return a stream, name its notifications with `notifies = \"com.example/item\"`"
)]
pub trait IntoPayload {
    fn into_payload(self) -> serde_json::Result<Payload>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoPayload for T {
    fn into_payload(self) -> serde_json::Result<Payload> {
        let mut value = Vec::with_capacity(128);
        json::write_finite(&mut value, &self)?;
        Ok(wrap_as_object(
            String::from_utf8(value).unwrap_or_default(),
            size_of::<T>() == 0,
        ))
    }
}

/// A result or `params` is an object, so any other value is wrapped in one. So is an object with a
/// member that the protocol reserves, which a map with a caller's keys can have.
fn wrap_as_object(value: String, is_unit: bool) -> Payload {
    if is_unit && value == "null" {
        return Payload::new();
    }
    let mut is_valid_result = value.starts_with('{');
    for_each_member(&value, &mut |name, member| {
        is_valid_result &= match name {
            "resultType" => member == r#""complete""#,
            "_meta" => member.starts_with('{'),
            _ => true,
        }
    });
    payload::from_valid_json(match is_valid_result {
        true => value,
        false => format!(
            r#"{{"result":{value},"_meta":{{"{}":true}}}}"#,
            keys::WRAPPED
        ),
    })
}

pub fn deliver_result<T: IntoPayload>(value: T, cx: &Context) -> Outcome {
    match value.into_payload() {
        Ok(result) => Outcome(Ok(cx.replier().payload(&result))),
        Err(error) => failure::from_serialization_error(cx, &error),
    }
}

#[diagnostic::on_unimplemented(
    message = "a notification has no result, so its function cannot return `{Self}`",
    note = "return `()` or `Result<(), E>`, or remove `notification`"
)]
pub trait UnitResult {}

#[diagnostic::do_not_recommend]
impl UnitResult for () {}

pub fn deliver_nothing<T: UnitResult>(_: T, cx: &Context) -> Outcome {
    deliver_result((), cx)
}

/// Sends each item as the notification `method`, and then an empty result.
pub(crate) async fn notify_each<S: Stream, T: IntoPayload, E>(
    cx: &Context,
    method: &str,
    items: S,
    split: fn(S::Item) -> Result<T, E>,
    describe: fn(E) -> ErrorReport,
) -> Outcome {
    if !cx.caller().can_stream {
        let message = format!(
            "`{}` responds with notifications: accept `text/event-stream`",
            cx.label()
        );
        return RpcError::invalid_request(message).into();
    }
    let mut items = pin!(items.map(|item| split(item).map(T::into_payload)));
    loop {
        let params = match items.next().await {
            Some(Ok(Ok(params))) => params,
            Some(Ok(Err(error))) => return failure::from_serialization_error(cx, &error),
            Some(Err(error)) => return failure::from_error(cx, describe(error)),
            None => return deliver_result((), cx),
        };
        if let Err(error) = cx.notify(Message::new(method, params)).await {
            return error.into();
        }
    }
}
