//! The limits on the resources that peers can make a server use.

use std::time::Duration;

use mcp_store::budget::BudgetLimits;

const MIB: usize = 1024 * 1024;

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr;)*) => {
        /// The limits on the resources that peers can make a server use.
        ///
        /// Each rejection names the setter that raises its limit.
        ///
        /// ```
        /// use mcp_sdk::Server;
        /// use mcp_sdk::server::Limits;
        ///
        /// let server = Server::new("calc", "1.0.0").limits(Limits::default().message_bytes(1 << 20));
        /// ```
        #[derive(Clone, Debug)]
        pub struct Limits {
            $(pub(crate) $name: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            $(
                $(#[$doc])*
                #[must_use]
                pub fn $name(mut self, limit: $type) -> Self {
                    self.$name = limit.bounded();
                    self
                }
            )*
        }
    };
}

/// Marks `memory_bytes` as unset. No setter can store this value.
const UNSET: usize = usize::MAX;

limits! {
    /// The memory that all callers together may make the server hold: request bodies, the arguments
    /// of running calls, aggregated results, unsent responses, and the default store. When it is
    /// exhausted, large work waits or is rejected, and small calls continue.
    ///
    /// The default is 512 MiB, or four times `message_bytes` or `aggregated_bytes` if that is more.
    memory_bytes: usize = UNSET;
    /// The percentage of the calls, tasks, streams and bytes that one principal, session or
    /// connection may hold, of the capacity that the others leave. The default is 90, and 100 is no
    /// limit.
    caller_share: usize = 90;
    /// The size of one incoming message. The default is 32 MiB.
    message_bytes: usize = 32 * MIB;
    /// The length of a request's id and of its progress token, which each message about the
    /// request repeats. The default is 1 KiB.
    id_bytes: usize = 1024;
    /// The length of the name or URI that a request targets, which a response may repeat. The
    /// default is 64 KiB.
    name_bytes: usize = 64 * 1024;
    /// The nesting depth of arrays and objects in a message. The default is 100. Arguments deeper
    /// than 127 are rejected at any setting.
    nesting: usize = 100;
    /// The messages in one batch. The default is 256.
    batch_length: usize = 256;
    /// The entries on one page of a list. The default is 2,000, since some hosts read only the
    /// first page.
    page_size: usize = 2_000;
    /// The sessions in the store. A new one evicts the one that has been idle longest. The default
    /// is 100,000.
    sessions: usize = 100_000;
    /// What one session stores: the client's capabilities and its subscriptions. The default is
    /// 64 KiB.
    session_bytes: usize = 64 * 1024;
    /// How long an unused session lasts. The default is 24 hours.
    session_idle: Duration = Duration::from_secs(24 * 3600);
    /// The streams that listen for changes or resume a call, on one replica. The default is 50,000.
    open_streams: usize = 50_000;
    /// The calls and tasks that run at once on one replica. The default is 10,000.
    concurrent_calls: usize = 10_000;
    /// The size of a stream that is aggregated into one result, for a client that cannot receive
    /// its items live. The default is 16 MiB.
    aggregated_bytes: usize = 16 * MIB;
    /// How much of a stream is kept so that it can resume. It should exceed what socket and proxy
    /// buffers hold. The default is 16 MiB.
    resume_bytes: usize = 16 * MIB;
    /// How long a disconnected stream can resume. The default is 5 minutes.
    resume_time: Duration = Duration::from_secs(300);
    /// The tasks in the store, running or finished. A new one evicts only a result that has been
    /// fetched. The default is 100,000.
    tasks: usize = 100_000;
    /// How long the result of a finished task is kept. The default is 1 hour.
    task_retention: Duration = Duration::from_secs(3600);
    /// How long a client has to respond to an input request. The default is 15 minutes.
    answer_time: Duration = Duration::from_secs(900);
    /// How long a connection has to send the headers of its next request. The default is 75
    /// seconds. It does not apply to a router, whose host server reads the headers.
    header_time: Duration = Duration::from_secs(75);
    /// How long the body of a request may take to arrive. The default is 60 seconds.
    body_time: Duration = Duration::from_secs(60);
    /// How long a client may read no byte of a response before that response is dropped. The
    /// default is 10 minutes, because a slow reader first consumes megabytes of socket buffers.
    stall_time: Duration = Duration::from_secs(600);
    /// How long a shutdown waits for running calls. The default is 25 seconds.
    drain_time: Duration = Duration::from_secs(25);
    /// How long a shutdown keeps serving with the readiness check failing, even if no call runs, so
    /// that a load balancer can notice. It is part of `drain_time`. The default is zero.
    drain_delay: Duration = Duration::ZERO;
}

impl Limits {
    pub(crate) fn to_budget_limits(&self) -> BudgetLimits {
        BudgetLimits {
            memory_bytes: self.get_memory_bytes(),
            caller_share: self.caller_share,
            concurrent_calls: self.concurrent_calls,
            open_streams: self.open_streams,
            tasks: self.tasks,
        }
    }

    /// `memory_bytes`, whose default is large enough for the largest message and result.
    fn get_memory_bytes(&self) -> usize {
        let largest = self.message_bytes.max(self.aggregated_bytes);
        match self.memory_bytes {
            UNSET => (512 * MIB).max(4 * largest).bounded(),
            bytes => bytes,
        }
    }
}

/// Clamps `MAX`, which means no limit, so that deadlines and sums cannot overflow.
pub(crate) trait Bounded {
    fn bounded(self) -> Self;
}

impl Bounded for usize {
    fn bounded(self) -> Self {
        self.min(usize::MAX / 4)
    }
}

impl Bounded for Duration {
    fn bounded(self) -> Self {
        self.min(Duration::from_secs(10 * 365 * 24 * 3600))
    }
}
