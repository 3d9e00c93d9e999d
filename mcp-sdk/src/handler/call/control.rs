//! The signals between a handler and the exchange that polls it.

use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::task::Waker;

use futures_util::task::AtomicWaker;
use mcp_types::RpcError;
use tokio::sync::Notify;

/// Why a call ended before its handler returned.
#[derive(Clone)]
pub(crate) enum Stop {
    /// The caller expects no response.
    Cancelled,
    Failed(RpcError),
}

/// An event or a property of the call that the exchange acts on.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// The handler returned a stream, and the transport has not been notified.
    StreamOpened = 1,
    /// The handler called `Context::release_connection`.
    Release = 1 << 1,
    /// The handler is `task(deferred)` and the caller supports tasks.
    TaskAllowed = 1 << 2,
    /// The handler called `Context::start_task`.
    TaskRequested = 1 << 3,
    /// The handler does not start until the call has become a task.
    TaskRequired = 1 << 4,
    /// The handler was dropped at its timeout, so the work that it spawned must be cancelled.
    TimedOut = 1 << 5,
    /// The request needs its permit no longer: it has become a long-lived stream with its own.
    PermitReleased = 1 << 6,
    /// The client can repeat the request without repeating a side effect.
    SafeToRepeat = 1 << 7,
    /// The input of the caller's dedicated connection has closed, so no retry can arrive on it.
    ConnectionClosed = 1 << 8,
    /// A retry has resumed the handler at least once.
    Resumed = 1 << 9,
}

#[derive(Default)]
pub(crate) struct Control {
    exchange: AtomicWaker,
    flags: AtomicU16,
    stop: OnceLock<Stop>,
    stopped: Notify,
}

impl Control {
    /// The exchange registers before it inspects the call, so that it misses no change.
    pub(crate) fn register(&self, exchange: &Waker) {
        self.exchange.register(exchange);
    }

    /// Avoids wake-ups while the handler is polled: the exchange inspects the call afterwards.
    pub(crate) fn unregister(&self) {
        self.exchange.take();
    }

    pub(crate) fn wake(&self) {
        self.exchange.wake();
    }

    pub(crate) fn raise(&self, flag: Flag) {
        self.flags.fetch_or(flag as u16, Ordering::SeqCst);
        self.wake();
    }

    pub(crate) fn is_raised(&self, flag: Flag) -> bool {
        self.flags.load(Ordering::SeqCst) & flag as u16 != 0
    }

    /// Clears `flag`, and returns whether it was raised.
    pub(crate) fn take(&self, flag: Flag) -> bool {
        self.flags.fetch_and(!(flag as u16), Ordering::SeqCst) & flag as u16 != 0
    }

    /// Stops the call. The first reason is kept.
    pub(crate) fn stop(&self, reason: Stop) {
        self.stop.get_or_init(|| reason);
        self.wake();
        self.stopped.notify_waiters();
    }

    pub(crate) fn stop_reason(&self) -> Option<&Stop> {
        self.stop.get()
    }

    pub(crate) async fn wait_for_stop(&self) {
        let mut stopped = pin!(self.stopped.notified());
        stopped.as_mut().enable();
        if self.stop_reason().is_none() {
            stopped.await;
        }
    }
}
