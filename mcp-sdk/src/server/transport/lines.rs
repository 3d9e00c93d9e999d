//! The framing of stdio: one message on each line.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;
use futures_util::{Stream, stream};
use mcp_types::RequestId;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::connection::ReceivedMessage;
use crate::server::core::Core;
use mcp_protocol::lines::{Line, LineReader};
use mcp_protocol::{envelope, json};
use mcp_store::budget::MemoryReservation;

/// Text is escaped and written in chunks of this size, so that a large message is never copied in
/// full.
const CHUNK_BYTES: usize = 256 * 1024;

/// Reads messages of at most `limit` bytes. `reservation` counts a partially received one.
pub(super) fn read(
    reader: impl AsyncRead + Unpin,
    limit: usize,
    reservation: MemoryReservation,
) -> impl Stream<Item = io::Result<ReceivedMessage>> {
    let state = (LineReader::new(reader, limit), reservation);
    stream::try_unfold(state, |(mut lines, mut reservation)| async {
        let line = poll_fn(|task| {
            // `next` is safe to cancel, and the reader keeps the waker.
            let polled = pin!(lines.next()).poll(task);
            match polled {
                Poll::Ready(line) => Poll::Ready(Ok(line)),
                Poll::Pending => (reservation.try_grow_to(lines.buffered_bytes()))
                    .map_or_else(|reason| Poll::Ready(Err(reason)), |()| Poll::Pending),
            }
        })
        .await;
        reservation.resize(0);
        let received = match line {
            Ok(line) => match line? {
                Some(Line::Text(bytes)) => ReceivedMessage::Complete(bytes),
                Some(Line::TooLong(start)) => {
                    ReceivedMessage::TooLong(find_rejected_id(&start, &mut lines).await?)
                }
                None => return Ok(None),
            },
            Err(reason) => ReceivedMessage::CapacityExceeded(
                find_rejected_id(&lines.discard_line(), &mut lines).await?,
                reason,
            ),
        };
        Ok(Some((received, (lines, reservation))))
    })
}

/// With the id, the caller gets an error instead of a timeout. Some SDKs write the id last.
async fn find_rejected_id(
    start: &[u8],
    lines: &mut LineReader<impl AsyncRead + Unpin>,
) -> io::Result<Option<RequestId>> {
    match envelope::find_leading_id(start) {
        None => lines.read_tail().await.map(envelope::find_trailing_id),
        id => Ok(id),
    }
}

pub(super) async fn write(
    core: &Core,
    mut queue: mpsc::Receiver<Bytes>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut out = Vec::new();
    while let Some(mut lines) = queue.recv().await {
        while !lines.is_empty() {
            // A chunk ends at a character boundary, since the characters to escape have several
            // bytes.
            let is_boundary =
                |offset: &usize| lines.get(*offset).is_none_or(|byte| byte & 0xC0 != 0x80);
            let end = (CHUNK_BYTES.min(lines.len())..).find(is_boundary);
            json::escape_line_separators(&mut out, &lines.split_to(end.unwrap_or(lines.len())));
            if lines.is_empty() {
                lines = queue.try_recv().unwrap_or_default();
            }
            if lines.is_empty() || out.len() >= 64 * 1024 {
                let send = async { writer.write_all(&out).await.and(writer.flush().await) };
                timeout(core.limits().stall_time, send)
                    .await
                    .map_err(|_| build_stall_error())??;
                out.clear();
            }
        }
        out.shrink_to(4096);
    }
    writer.shutdown().await
}

pub(super) fn build_stall_error() -> io::Error {
    io::Error::new(
        io::ErrorKind::TimedOut,
        "the client has stopped reading (`Limits::stall_time`)",
    )
}
