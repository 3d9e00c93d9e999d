//! The client's side of `#[mcp_method]`.

use futures_util::future::BoxFuture;
use futures_util::stream;
use futures_util::stream::{BoxStream, StreamExt};
use mcp_protocol::json::find_member;
use mcp_protocol::keys;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use serde::de::DeserializeOwned;

use super::calls;
use super::calls::{Arguments, DecodeError};
use crate::client::codec::decode::ResultDecoder;
use crate::client::engine::call::operation::{Operation, OperationEvent};
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::{Call, CallError, Client};

pub type Notify = BoxFuture<'static, Result<(), CallError>>;
pub type Notifications<T> = BoxStream<'static, Result<T, CallError>>;

/// What a macro knows about a custom request.
pub struct MethodSpec {
    pub name: &'static str,
    pub repeatable: bool,
    pub long_lived: bool,
    /// The argument for `Mcp-Name`, if there is one.
    pub subject: &'static [&'static str],
}

impl MethodSpec {
    fn request(&self, arguments: Arguments) -> OutgoingRequest {
        let message = match arguments.into_payload() {
            Ok(params) => Message::new(self.name, params),
            Err(error) => return OutgoingRequest::invalid(self.name, error),
        };
        let mut request = OutgoingRequest::custom(&message);
        request.long_lived = self.long_lived;
        if self.repeatable {
            request.retry_policy = RetryPolicy::Safe;
        }
        let subject = self.subject.first();
        match subject.and_then(|name| message.params().get::<String>(name)) {
            Some(subject) => request.with_target(subject),
            None => request,
        }
    }
}

pub fn request<T: DeserializeOwned>(
    client: &Client,
    spec: MethodSpec,
    arguments: Arguments,
) -> Call<T> {
    let decoder = ResultDecoder::plain(|result| value(&calls::whole(result)?));
    Call::new(&client.connection, spec.request(arguments), decoder)
}

pub fn notify(client: &Client, name: &'static str, arguments: Arguments) -> Notify {
    let client = client.clone();
    Box::pin(async move {
        let params = arguments.into_payload()?;
        client.connection().notify(name, params).await
    })
}

/// The notifications named `method` that come with a request, up to its result.
pub fn notifications<T: DeserializeOwned + 'static>(
    client: &Client,
    spec: MethodSpec,
    arguments: Arguments,
    method: &'static str,
) -> Notifications<T> {
    Box::pin(payloads(client, spec.request(arguments), method).map(|params| Ok(value(&params?)?)))
}

fn payloads(
    client: &Client,
    mut request: OutgoingRequest,
    method: &'static str,
) -> Notifications<Payload> {
    request.wants_notifications = true;
    let operation = Box::new(Operation::new(client.connection.clone(), request));
    let payloads = stream::try_unfold(operation, move |mut operation| async move {
        loop {
            let OperationEvent::Notification(notification) = operation.next().await? else {
                return Ok(None);
            };
            if notification.is(Method::Cancelled) {
                return Err(CallError::Cancelled);
            }
            let message = notification.to_message();
            if message.method() == method {
                return Ok(Some((message.into_params(), operation)));
            }
        }
    });
    Box::pin(payloads.fuse())
}

/// Decodes the function's value, without the members and wrapping that the protocol adds.
fn value<T: DeserializeOwned>(sent: &Payload) -> Result<T, DecodeError> {
    if sent.meta(keys::WRAPPED) == Some(true) {
        return calls::parse(find_member(sent.as_str(), "result").unwrap_or("null"));
    }
    let own = own_members(sent);
    calls::parse(own.as_str()).or_else(|error| {
        // `()` accepts any result. The type may also need the removed members, or another server
        // may wrap the value without the flag.
        let unit = (size_of::<T>() == 0).then_some("null");
        let others = [
            unit,
            Some(sent.as_str()),
            find_member(own.as_str(), "result"),
        ];
        let mut others = others.into_iter().flatten();
        others
            .find_map(|json| serde_json::from_str(json).ok())
            .ok_or(error)
    })
}

fn own_members(sent: &Payload) -> Payload {
    let mut own = sent.clone();
    own.remove("resultType");
    own.remove_meta(keys::SERVER_INFO);
    own.remove_meta(keys::SUBSCRIPTION_ID);
    own
}
