//! Notifications and requests from a running call to its client.

use std::future::poll_fn;
use std::task::Poll;

use futures_util::future::BoxFuture;
use http::Extensions;
use mcp_types::{LoggingLevel, RpcError};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::call::input_requests::Opened;
use super::call::outbox::{Overflow, WriteJson};
use super::call::progress::SendProgress;
use super::context::Context;
use super::observe;
use crate::middleware::Destination;
use crate::telemetry::SpanStatus;
use mcp_protocol::json::{self, JsonText};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::{keys, payload};

/// A sender waits while this many bytes are unsent.
const MAX_UNSENT_BYTES: usize = 32 * 1024;

/// # Notifications
impl Context {
    /// Reports progress, if the caller requested it. `total` is a number, or `None` if unknown.
    ///
    /// A report that does not exceed the previous one is dropped, and reports are coalesced while
    /// the caller is not keeping up. This never waits.
    pub fn progress(&self, done: f64, total: impl Into<Option<f64>>) {
        self.report_progress(done, total.into(), None);
    }

    /// Like [`progress`](Self::progress), with a message. A task shows it as its status.
    pub fn progress_with_message(
        &self,
        done: f64,
        total: impl Into<Option<f64>>,
        message: impl Into<String>,
    ) {
        self.report_progress(done, total.into(), Some(message.into()));
    }

    fn report_progress(&self, done: f64, total: Option<f64>, message: Option<String>) {
        let send: SendProgress<'_> = &|params| self.send_progress(params);
        let send = self.progress_token().map(|_| send);
        self.progress_state().report(send, done, total, message);
    }

    /// Reports the number of streamed items as progress.
    pub(crate) fn report_item_count(&self) {
        (self.progress_state()).report_item_count(&|params| self.send_progress(params));
    }

    fn send_progress(&self, mut params: Value) {
        if let Some(token) = self.progress_token() {
            params["progressToken"] = json!(token);
            (self.protocol_version()).prune("ProgressNotificationParams", &mut params);
            self.send_observed(Method::Progress, Overflow::Coalesce, params);
        }
    }

    /// Sends a log message to the caller, if it enabled `level`. A session that set no level
    /// receives `Info` and above. This never waits: messages are dropped while 4 MiB are unsent.
    pub fn log(&self, level: LoggingLevel, data: impl Serialize) {
        if (self.caller().log_level).is_some_and(|min_level| level >= min_level) {
            let data =
                serde_json::to_value(data).unwrap_or_else(|error| Value::String(error.to_string()));
            let params = json!({"level": level, "data": data});
            self.send_observed(Method::Log, Overflow::Drop, params);
        }
    }

    /// Sends a notification on this call's stream, before the result. It waits while the client is
    /// not keeping up, and fails once the call has ended.
    ///
    /// A custom notification carries the request's id in `_meta`, under
    /// `io.modelcontextprotocol/subscriptionId`, so that a client on stdio can route it.
    /// A task, and a caller that accepts only JSON, have no stream: there it is discarded.
    ///
    /// ```
    /// use mcp_sdk::message::{Message, Payload};
    /// use mcp_sdk::types::RpcError;
    /// use mcp_sdk::{Context, mcp_tool};
    ///
    /// /// Imports the catalog.
    /// #[mcp_tool]
    /// async fn import(cx: &Context) -> Result<(), RpcError> {
    ///     let params = Payload::new().with("file", "lamps.csv");
    ///     cx.notify(Message::new("com.example/imported", params)).await
    /// }
    /// ```
    pub async fn notify(&self, mut notification: Message) -> Result<(), RpcError> {
        if Method::parse(notification.method()).is_none() {
            let id = serde_json::to_string(&self.current_request_id()).unwrap_or_default();
            payload::set_raw_meta(notification.params_mut(), keys::SUBSCRIPTION_ID, &id);
        }
        let mut observation = observe::outgoing(self.caller().peer().as_ref(), &mut notification);
        self.send_notification(notification).await?;
        observation.end(SpanStatus::Ok);
        Ok(())
    }

    /// Like [`notify`](Self::notify), for a notification that a proxy received from another server.
    /// Its request id or progress token is replaced with this call's, and nothing else changes.
    /// Progress that the caller did not request is dropped.
    ///
    /// A live item waits for the client's flow-control window, so call this from the handler itself
    /// and not from a task that it spawns.
    pub async fn relay(&self, mut notification: Message) -> Result<(), RpcError> {
        let (id, method) = (
            self.current_request_id(),
            Method::parse(notification.method()),
        );
        let params = notification.params_mut();
        match (method, self.progress_token()) {
            (Some(Method::StreamOpen | Method::StreamItem), _) => {
                params.insert("requestId", json!(id))
            }
            (Some(Method::Progress), Some(token)) => params.insert("progressToken", json!(token)),
            (Some(Method::Progress), None) => return Ok(()),
            _ if params.meta::<IgnoredAny>(keys::SUBSCRIPTION_ID).is_some() => {
                params.insert_meta(keys::SUBSCRIPTION_ID, json!(id));
            }
            _ => {}
        }
        if method == Some(Method::StreamItem) {
            self.admit_item().await;
        }
        self.send_notification(notification).await
    }

    /// Waits until the client's window admits another live item, and counts that item.
    async fn admit_item(&self) {
        let progress = self.progress_state();
        // Without a channel, no acknowledgement can arrive.
        let window = (self.incoming_request().live)
            .and_then(|live| live.window)
            .filter(|_| self.caller().channel.is_some());
        let has_capacity =
            || window.is_none_or(|window| progress.items_unacknowledged() < window.max(1));
        poll_fn(|task| {
            if !has_capacity() {
                // An acknowledgement wakes the exchange, which polls the handler.
                self.control().register(task.waker());
            }
            match has_capacity() {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
        .await;
        progress.set_items_sent(progress.items_sent() + 1);
    }

    /// Sends `notification` through the filters, with backpressure.
    pub(crate) async fn send_notification(&self, notification: Message) -> Result<(), RpcError> {
        if self.caller().is_detached {
            return Ok(());
        }
        if !self.outbox().wait_until_below(MAX_UNSENT_BYTES).await || self.is_abandoned() {
            return Err(RpcError::internal(
                "cannot send the notification: the call has ended",
            ));
        }
        self.enqueue_notification(notification, Overflow::Queue);
        self.control().wake();
        Ok(())
    }

    fn send_observed(&self, method: Method, overflow: Overflow, mut params: Value) {
        self.caller().observe_notification(method, &mut params);
        let write_params = |out: &mut Vec<u8>| {
            json::write_value(out, &params);
            Ok(())
        };
        // Serializing a `Value` cannot fail.
        let _ = self.write_notification(method, overflow, &write_params);
        self.control().wake();
    }

    /// Sends a notification without waiting, and returns the number of unsent bytes. Without a
    /// filter, it is serialized directly into the outbox.
    pub(crate) fn write_notification(
        &self,
        method: Method,
        overflow: Overflow,
        write_params: WriteJson<'_>,
    ) -> serde_json::Result<usize> {
        if self.ancestors().all(|cx| cx.interceptor().is_none()) {
            return (self.outbox()).write_notification(method, overflow, write_params);
        }
        let mut params = Vec::new();
        write_params(&mut params)?;
        let params = payload::from_valid_json(String::from_utf8(params).unwrap_or_default());
        self.enqueue_notification(Message::new(method.name(), params), overflow);
        Ok(self.outbox().unsent_bytes())
    }

    fn enqueue_notification(&self, notification: Message, overflow: Overflow) {
        let filter = |notification, cx: &Self| match cx.interceptor() {
            Some(interceptor) => interceptor.filter_notification(cx, notification),
            None => Some(notification),
        };
        if let Some(notification) = self.ancestors().try_fold(notification, filter) {
            self.outbox().push_notification(&notification, overflow);
        }
    }

    /// Sends `request` to the client through the enclosing middleware, and awaits the result.
    /// A middleware's own request skips its own server's chain, which could otherwise recurse.
    pub(super) async fn send_request(
        &self,
        key: &str,
        request: Message,
        on_sent: &(dyn Fn(&str) + Sync),
    ) -> Result<Payload, RpcError> {
        let route = RouteToClient {
            sender: self,
            next: self.parent(),
            key,
            on_sent,
        };
        route.send(request, Extensions::new()).await
    }

    /// Awaits the response to the pending request `id`, and cancels the request if dropped earlier.
    async fn wait_for_response(&self, id: String) -> Result<JsonText, RpcError> {
        struct CancelOnDrop<'a>(&'a Context, String);
        impl Drop for CancelOnDrop<'_> {
            fn drop(&mut self) {
                let Self(cx, id) = self;
                let was_unanswered = cx.input_requests().remove(id);
                if was_unanswered && cx.input_requests().is_on_stream() {
                    let params = json!({"requestId": id});
                    cx.send_observed(Method::Cancelled, Overflow::Queue, params);
                }
            }
        }
        let guard = CancelOnDrop(self, id);
        self.control().wake();
        poll_fn(|task| self.input_requests().poll_response(&guard.1, task)).await
    }
}

/// The interceptors that a request to the client has yet to pass, from `next` up to the root.
#[derive(Clone, Copy)]
struct RouteToClient<'a> {
    sender: &'a Context,
    next: Option<&'a Context>,
    key: &'a str,
    /// Receives the request's id.
    on_sent: &'a (dyn Fn(&str) + Sync),
}

impl Destination<RpcError, Extensions> for RouteToClient<'_> {
    fn send(&self, request: Message, _: Extensions) -> BoxFuture<'_, Result<Payload, RpcError>> {
        Box::pin(async move {
            let mut contexts = self.next.into_iter().flat_map(Context::ancestors);
            let intercepting = contexts.find_map(|cx| Some((cx, cx.interceptor()?)));
            if let Some((cx, interceptor)) = intercepting {
                let next = cx.parent();
                let rest = Self { next, ..*self };
                return interceptor.intercept_request(cx, request, &rest).await;
            }
            let cx = self.sender;
            let opened = cx.input_requests().open(cx.outbox(), self.key, request);
            match opened {
                Opened::Recorded(response) => to_result_payload(&response),
                Opened::Pending(id) => {
                    (self.on_sent)(&id);
                    to_result_payload(&cx.wait_for_response(id).await?)
                }
            }
        })
    }
}

/// Checks that a client's result is an object, as the protocol requires.
pub(crate) fn to_result_payload(response: &JsonText) -> Result<Payload, RpcError> {
    payload::from_json(response.as_str().to_owned())
        .map_err(|_| RpcError::invalid_request("the client's result is not an object"))
}
