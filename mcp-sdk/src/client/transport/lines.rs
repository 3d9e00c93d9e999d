//! Newline-delimited messages over a pair of byte streams.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mcp_protocol::envelope;
use mcp_protocol::lines::{Line, LineReader};
use mcp_types::RpcError;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::interface::{Connector, RequestEvent, TransportContext};
use super::meter::BufferMeter;
use super::mux::Multiplexer;
use super::write_queue;
use super::write_queue::QueuedMessage;
use crate::client::error::{ClientError, FailureKind};
use crate::runtime;

/// How long to wait for the end of an oversized line whose start has no id.
const SKIP_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection that the user supplied. It ends when `reader` does.
pub(crate) fn connector(
    context: Arc<TransportContext>,
    reader: impl AsyncRead + Unpin + Send + 'static,
    writer: impl AsyncWrite + Unpin + Send + 'static,
) -> Box<dyn Connector> {
    let (transport, guard) = write_queue::open(context, |queue| write(queue, writer));
    tokio::spawn(runtime::boxed(async move {
        let guard = guard;
        read(&guard.0, reader).await;
        guard
            .0
            .close(&write_queue::stopped(FailureKind::Interrupted));
    }));
    write_queue::connector(transport)
}

pub(super) async fn write(
    mut queue: UnboundedReceiver<QueuedMessage>,
    writer: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    let mut writer = BufWriter::new(writer);
    while let Some((mut message, _permit)) = queue.recv().await {
        message.push(b'\n');
        writer.write_all(&message).await?;
        if queue.is_empty() {
            writer.flush().await?;
        }
    }
    Ok(())
}

/// Reads until the stream ends or the transport is closed.
pub(super) async fn read(mux: &Multiplexer, reader: impl AsyncRead + Unpin) {
    let limit = mux.context.max_message_bytes;
    let mut lines = LineReader::new(reader, limit);
    let mut meter = BufferMeter::new(mux.context.memory_budget.as_ref(), None);
    let reading = async {
        loop {
            // `next` is cancel-safe, so the partial line can be metered whenever it is pending.
            let line = poll_fn(|task| {
                let line = pin!(lines.next()).poll(task);
                match meter.resize(lines.buffered_bytes()) {
                    Err(error) if line.is_pending() => Poll::Ready(Err(error)),
                    _ => line.map(Ok),
                }
            });
            let (start, error) = match line.await {
                Ok(Ok(Some(Line::Text(text)))) => {
                    mux.receive(text);
                    continue;
                }
                Ok(Ok(Some(Line::TooLong(start)))) => {
                    (start, ClientError::message_too_large(limit))
                }
                Ok(Ok(None) | Err(_)) => return,
                Err(error) => (lines.discard_line(), error),
            };
            let _ = meter.resize(0);
            let end = match leading_id(&start) {
                Some(_) => None,
                None => timeout(SKIP_TIMEOUT, lines.read_tail()).await.ok(),
            };
            reject_message(
                mux,
                &start,
                end.and_then(Result::ok).unwrap_or_default(),
                error,
            );
        }
    };
    tokio::select! {
        () = reading => {}
        () = mux.closed.cancelled() => {}
    }
}

/// Fails the request that a message past `max_message_bytes` belongs to.
pub(super) fn report_too_long(mux: &Multiplexer, message: &[u8]) {
    let error = ClientError::message_too_large(mux.context.max_message_bytes);
    let end = &message[message.len().saturating_sub(256)..];
    reject_message(mux, message, end, error);
}

/// Fails only the request that a skipped message belongs to. Its id is in `start`, or in `end`,
/// where the official TypeScript SDK writes it.
fn reject_message(mux: &Multiplexer, start: &[u8], end: &[u8], error: ClientError) {
    if !start.starts_with(b"{") {
        return;
    }
    if let Some(id) = leading_id(start) {
        return mux.route(Some(id), RequestEvent::Failed(error));
    }
    let id = envelope::find_leading_id(start).or_else(|| envelope::find_trailing_id(end));
    if envelope::find_id_at(start, &["method"]).is_some() {
        tracing::warn!(error = %error, "skipping a request or notification from the server");
        if let Some(id) = id {
            let error = RpcError::invalid_request("the request is too large for this client");
            let response = serde_json::json!({"jsonrpc": "2.0", "id": id, "error": error});
            mux.message_sender
                .clone()
                .post(response.to_string().into_bytes());
        }
        return;
    }
    match id.and_then(|id| id.to_string().parse().ok()) {
        Some(id) => mux.route(Some(id), RequestEvent::Failed(error)),
        // It may be the response to any open request, and none must wait for it.
        None => mux.fail_all(&error),
    }
}

/// The request id of a truncated response or item, if it precedes the payload.
fn leading_id(start: &[u8]) -> Option<u64> {
    let id = match envelope::find_id_at(start, &["method"]) {
        Some(_) => envelope::find_id_at(start, &["params", "requestId"]),
        None => envelope::find_leading_id(start),
    };
    id?.to_string().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::leading_id;

    #[test]
    fn the_id_of_a_truncated_message_is_never_read_from_its_payload() {
        assert_eq!(
            leading_id(br#"{"jsonrpc": "2.0", "id": 7, "result": {"#),
            Some(7)
        );
        assert_eq!(
            leading_id(br#"{"method":"m","params":{"requestId":3,"item":"#),
            Some(3)
        );
        assert_eq!(
            leading_id(br#"{"result":{"structuredContent":{"id":9,"#),
            None
        );
    }
}
