//! A message-oriented connection, such as a WebSocket.

use std::pin::pin;
use std::sync::Arc;

use futures_util::{Sink, SinkExt, Stream, StreamExt};

use super::interface::{Connector, TransportContext};
use super::{lines, write_queue};
use crate::client::error::FailureKind;
use crate::runtime;

/// It ends when `incoming` does.
pub(crate) fn connector(
    context: Arc<TransportContext>,
    incoming: impl Stream<Item = String> + Send + 'static,
    outgoing: impl Sink<String> + Send + 'static,
) -> Box<dyn Connector> {
    let (transport, guard) = write_queue::open(context, |mut queue| async move {
        let mut outgoing = pin!(outgoing);
        while let Some((message, _permit)) = queue.recv().await {
            // The client writes only UTF-8.
            let message = String::from_utf8(message).unwrap_or_default();
            if outgoing.send(message).await.is_err() {
                return;
            }
        }
    });
    tokio::spawn(runtime::boxed(async move {
        let guard = guard;
        let mux = &guard.0;
        let mut incoming = pin!(incoming.take_until(mux.closed.cancelled()));
        while let Some(message) = incoming.next().await {
            if message.len() > mux.context.max_message_bytes {
                lines::report_too_long(mux, message.as_bytes());
            } else {
                mux.receive(message.into_bytes());
            }
            // Yield, because a stream that is always ready would starve the callers.
            tokio::task::coop::consume_budget().await;
        }
        mux.close(&write_queue::stopped(FailureKind::Interrupted));
    }));
    write_queue::connector(transport)
}
