//! The reconnect loop that the host and the proxy share, with its back-off and its health check.

use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use mcp_sdk::{CallError, Client};
use tokio::time::{Instant, timeout};

use crate::source;

const PING_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that lasted this long resets the back-off. One that fails right after its handshake
/// does not.
const STABLE_DURATION: Duration = Duration::from_secs(30);
/// The jitter adds up to as much again to each delay.
const MIN_DELAY: Duration = Duration::from_millis(125);
const MAX_DELAY: Duration = Duration::from_secs(15);

/// The state of one server of a [`Host`](crate::Host) or a [`Proxy`](crate::Proxy).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Status {
    /// Its configuration disables it.
    Disabled,
    /// No request has needed it yet.
    Idle,
    /// Its first connection attempt is running.
    Connecting,
    /// It is connected, and its tools are listed.
    Ready,
    /// It requires a token that the client does not have. It is retried with back-off.
    NeedsSignIn(CallError),
    /// It is unreachable, or its entry is invalid. It is retried with back-off.
    Failed(CallError),
    /// The host is closed.
    Closed,
}

impl Status {
    pub(crate) fn from_error(error: CallError) -> Self {
        match source::needs_sign_in(&error) {
            true => Self::NeedsSignIn(error),
            false => Self::Failed(error),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disabled => f.write_str("disabled"),
            Self::Idle => f.write_str("idle"),
            Self::Connecting => f.write_str("connecting"),
            Self::Ready => f.write_str("ready"),
            Self::NeedsSignIn(error) => write!(f, "needs a sign-in: {error}"),
            Self::Failed(error) => write!(f, "failed: {error}"),
            Self::Closed => f.write_str("closed"),
        }
    }
}

/// Exponential back-off from 250 ms to 30 s, with jitter so that clients do not retry together.
pub(crate) struct Backoff(ExponentialBackoff);

impl Backoff {
    pub(crate) fn new() -> Self {
        let builder = ExponentialBuilder::new()
            .with_min_delay(MIN_DELAY)
            .with_max_delay(MAX_DELAY);
        Self(builder.with_jitter().without_max_times().build())
    }

    /// Returns the delay before the next attempt. `uptime` is how long the last one worked.
    pub(crate) fn next_delay(&mut self, uptime: Duration) -> Duration {
        if uptime > STABLE_DURATION {
            *self = Self::new();
        }
        self.0.next().unwrap_or(MAX_DELAY)
    }
}

/// A connection that [`supervise`] keeps open.
pub(crate) trait Supervised {
    async fn connect(&mut self) -> Result<Client, CallError>;

    /// Uses `client` until the server fails, and returns the cause.
    async fn serve(&mut self, client: Client) -> CallError;

    async fn handle_failure(&mut self, error: CallError);

    /// Resolves to end the back-off early.
    async fn wait_for_retry_request(&mut self) {
        std::future::pending().await
    }
}

/// Connects, and reconnects with back-off after each failure, until the future is dropped.
pub(crate) async fn supervise(target: &mut impl Supervised) -> Infallible {
    let mut backoff = Backoff::new();
    loop {
        let (error, uptime) = match target.connect().await {
            Ok(client) => {
                let connected_at = Instant::now();
                (target.serve(client).await, connected_at.elapsed())
            }
            Err(error) => (error, Duration::ZERO),
        };
        target.handle_failure(error).await;
        let _ = timeout(backoff.next_delay(uptime), target.wait_for_retry_request()).await;
    }
}

/// Pings the server. A JSON-RPC error, such as for an unknown method, also shows that it is alive.
pub(crate) async fn check_health(client: &Client) -> Result<(), CallError> {
    match timeout(PING_TIMEOUT, client.connection().ping()).await {
        Ok(Ok(()) | Err(CallError::Rpc(_))) => Ok(()),
        Ok(Err(error)) => Err(error),
        Err(_) => Err(CallError::Timeout(PING_TIMEOUT)),
    }
}
