//! Distinguishes a frozen server from an idle one.
//!
//! The kernel of a frozen process still acknowledges TCP's keep-alives. But a server that has been
//! writing comments at an interval, and stops, is no longer running.

use std::time::Duration;

use mcp_protocol::header;
use reqwest::Response;
use tokio::time::Instant;

use crate::client::error::{ClientError, FailureKind};

/// The minimum timeout, because a busy server can delay a keep-alive.
const MIN_FREEZE_TIMEOUT: Duration = Duration::from_secs(20);
/// Comments closer together than this count as one, such as the padding at a stream's start.
const BURST: Duration = Duration::from_millis(50);
/// One comment after a gap this long counts as a keep-alive. Shorter gaps need two.
const PAUSE: Duration = Duration::from_secs(5);

/// The keep-alives of one stream.
pub(super) struct KeepAliveWatch {
    /// The interval that this SDK's server names in a header.
    announced: Option<Duration>,
    last: Instant,
    max_gap: Duration,
    gaps: u32,
}

impl KeepAliveWatch {
    pub(super) fn new(response: &Response) -> Self {
        let seconds = response.headers().get(header::KEEP_ALIVE);
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
        Self {
            announced: seconds.map(Duration::from_secs),
            last: Instant::now(),
            max_gap: Duration::ZERO,
            gaps: 0,
        }
    }

    /// Records a chunk that begins at the start of a line. Only a chunk of comments alone counts as
    /// a keep-alive.
    pub(super) fn record_chunk(&mut self, chunk: &[u8]) {
        let mut lines = chunk.split(|byte| matches!(byte, b'\r' | b'\n'));
        if !chunk.starts_with(b":") || !lines.all(|line| matches!(line, [] | [b':', ..])) {
            return;
        }
        let gap = std::mem::replace(&mut self.last, Instant::now()).elapsed();
        if gap >= BURST {
            self.max_gap = self.max_gap.max(gap);
            self.gaps = self.gaps.saturating_add(1);
        }
    }

    /// The idle time after which the server is considered frozen, or `None` if it cannot be known.
    ///
    /// A tool that blocks its thread also delays keep-alives. So if a false positive would fail a
    /// call, an announced interval counts only once keep-alives have been observed.
    pub(super) fn freeze_timeout(&self, is_false_positive_harmless: bool) -> Option<Duration> {
        let seen = (self.gaps > 1 || self.max_gap >= PAUSE).then_some(self.max_gap);
        let interval = match self.announced {
            Some(announced) if is_false_positive_harmless || seen.is_some() => announced,
            _ => seen?,
        };
        let two_missed = interval
            .saturating_mul(2)
            .saturating_add(Duration::from_secs(2));
        Some(two_missed.max(MIN_FREEZE_TIMEOUT))
    }
}

pub(super) fn frozen(idle_timeout: Duration) -> ClientError {
    let seconds = idle_timeout.as_secs();
    let message =
        format!("the server was sending keep-alives, and has sent nothing for {seconds} s");
    ClientError::transport(FailureKind::Interrupted, message)
}
