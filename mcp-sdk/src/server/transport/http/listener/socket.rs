//! A TCP stream that disconnects a stalled reader, and closes without losing its last response.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcp_types::RpcError;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use super::connections::ConnectionActivity;
use crate::handler::outcome::error_response;
use crate::server::transport::http::metering::{READ_STALL_GRACE, StallTimer};
use mcp_store::budget::{Budget, MemoryReservation};

/// How long input is discarded before a close. Closing with unread input resets the connection, and
/// a client that is still sending would miss the error response.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

/// hyper doubles a connection's buffer after each read that fills it, and keeps it while idle.
const MAX_READ_BYTES: u64 = 128 * 1024 - 1;
/// The head of a request counts in the budget past this size.
const UNMETERED_HEAD_BYTES: usize = 32 * 1024;

pub(super) struct Socket {
    stream: TcpStream,
    stall_time: Duration,
    /// Bytes have been received since the last write.
    has_partial_request: bool,
    stalled: Option<(Pin<Box<Sleep>>, StallTimer)>,
    budget: Arc<Budget>,
    activity: Arc<ConnectionActivity>,
    /// The received length of the next request's head, and the reservation for a long one.
    head: (usize, MemoryReservation),
    linger: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub(super) fn new(
        stream: TcpStream,
        stall_time: Duration,
        budget: &Arc<Budget>,
        activity: Arc<ConnectionActivity>,
    ) -> Self {
        // Without this, each small write after the first waits for an acknowledgement: about 40 ms.
        let _ = stream.set_nodelay(true);
        Self {
            stream,
            stall_time,
            has_partial_request: false,
            stalled: None,
            budget: Arc::clone(budget),
            activity,
            head: (0, budget.new_reservation(None)),
            linger: None,
        }
    }

    /// Sends 408 to a client that started a request, since hyper closes with no response. An idle
    /// connection gets nothing, because its client would read the 408 as the response to its next
    /// request.
    pub(super) fn reject_slow_headers(&self, limit: Duration) {
        if self.has_partial_request {
            let message = format!("the headers took more than {limit:?} (`Limits::header_time`)");
            let body = error_response(None, &RpcError::invalid_request(message));
            let head = format!(
                "HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            let _ = self.stream.try_write(&[head.as_bytes(), &body].concat());
        }
    }

    fn check_write_stall(
        &mut self,
        task: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        self.activity
            .is_writing
            .store(written.is_pending(), Relaxed);
        if written.is_ready() {
            if self.stalled.take().is_some() && !self.activity.has_request() {
                self.activity.mark_idle();
            }
            (self.has_partial_request, self.head.0) = (false, 0);
            return written;
        }
        let (deadline, stall) = self.stalled.get_or_insert_with(|| {
            (
                Box::pin(sleep(self.stall_time)),
                StallTimer::start(&self.budget, READ_STALL_GRACE),
            )
        });
        if stall.poll_eviction(&self.budget, task).is_ready() {
            tracing::warn!(
                "a client has stopped reading, and is disconnected because other requests need the memory (`Limits::memory_bytes`)"
            );
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        ready!(deadline.as_mut().poll(task));
        tracing::warn!(
            "a client read nothing for {:?} and is disconnected (`Limits::stall_time`)",
            self.stall_time
        );
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut (&mut self.stream).take(MAX_READ_BYTES)).poll_read(task, buffer);
        let length = buffer.filled().len() - before;
        self.has_partial_request |= length > 0;
        let has_request = self.activity.has_request();
        let (head, reservation) = &mut self.head;
        if !has_request {
            // The last read may be mostly body, so it is counted only at the next read.
            if *head <= UNMETERED_HEAD_BYTES {
                reservation.resize(0);
            } else if let Err(reason) = reservation.try_grow_to(2 * *head) {
                return Poll::Ready(Err(io::Error::other(reason)));
            }
            *head += length;
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(task, bytes);
        self.check_write_stall(task, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(task, slices);
        self.check_write_stall(task, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.linger.is_none() {
            ready!(Pin::new(&mut self.stream).poll_shutdown(task))?;
        }
        if self
            .linger
            .get_or_insert_with(|| Box::pin(sleep(LINGER_TIMEOUT)))
            .as_mut()
            .poll(task)
            .is_ready()
        {
            return Poll::Ready(Ok(()));
        }
        let mut discarded = [0; 16 * 1024];
        loop {
            let mut buffer = ReadBuf::new(&mut discarded);
            if ready!(Pin::new(&mut self.stream).poll_read(task, &mut buffer)).is_err()
                || buffer.filled().is_empty()
            {
                return Poll::Ready(Ok(()));
            }
        }
    }
}
