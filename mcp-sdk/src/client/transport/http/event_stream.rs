//! An SSE stream that resumes across connections.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Response;
use tokio::time::sleep;

use super::endpoint::HttpEndpoint;
use super::keep_alive::KeepAliveWatch;
use super::sse::{SseDecoder, SseKind};
use super::{error_response, keep_alive, pool};
use crate::client::backoff::Backoff;
use crate::client::error::{ClientError, FailureKind};
use crate::client::transport::meter::BufferMeter;

/// How long resumption is retried while no attempt receives a byte.
const RESUME_BUDGET: Duration = Duration::from_secs(15);

/// The maximum `retry` delay that a server can set. A standalone stream has no timeout to end a
/// longer one.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);

/// The timeout for reopening a stream on a server that sends keep-alives. A load balancer may
/// select the frozen replica again.
const REOPEN_TIMEOUT: Duration = Duration::from_secs(4);

/// How an interrupted stream can be recovered.
#[derive(Clone, Copy)]
pub(super) struct Recovery {
    /// It can resume after its last event on another connection.
    pub(super) resumable: bool,
    /// Its reader can start a new stream without losing anything.
    pub(super) is_replaceable: bool,
}

pub(crate) struct EventStream {
    pub(super) endpoint: Arc<HttpEndpoint>,
    response: Response,
    decoder: SseDecoder,
    pub(super) meter: BufferMeter,
    backoff: Backoff,
    recovery: Recovery,
    idle_timeout: Duration,
    keep_alives: KeepAliveWatch,
    /// The id that the current connection started after. Empty on the first.
    resumed_from: Vec<u8>,
    /// The current connection has received bytes.
    has_received_bytes: bool,
}

impl EventStream {
    pub(super) fn new(
        endpoint: Arc<HttpEndpoint>,
        response: Response,
        recovery: Recovery,
        idle_timeout: Duration,
    ) -> Self {
        Self {
            decoder: SseDecoder::new(endpoint.context().max_message_bytes),
            meter: BufferMeter::new(endpoint.context().memory_budget.as_ref(), None),
            backoff: Backoff::new(RESUME_BUDGET),
            resumed_from: Vec::new(),
            has_received_bytes: true,
            keep_alives: KeepAliveWatch::new(&response),
            endpoint,
            response,
            recovery,
            idle_timeout,
        }
    }

    pub(super) fn has_resumed(&self) -> bool {
        !self.resumed_from.is_empty()
    }

    /// The reconnection delay that the server requested.
    pub(super) fn retry(&self) -> Duration {
        self.decoder.retry.unwrap_or_default().min(MAX_RETRY_DELAY)
    }

    /// Returns the data of a message that is already buffered.
    pub(super) fn ready(&mut self) -> Result<Option<Vec<u8>>, ClientError> {
        while let Some(event) = self.decoder.next()? {
            if event.kind == SseKind::Message {
                return Ok(Some(event.data));
            }
        }
        Ok(None)
    }

    fn can_resume(&self) -> bool {
        self.recovery.resumable && !self.decoder.last_id.is_empty()
    }

    /// How long the server may take to open this stream again. Others may hold the headers back
    /// until the first event.
    pub(super) fn reopening_limit(&self) -> Duration {
        self.keep_alives
            .freeze_timeout(true)
            .map_or(Duration::MAX, |_| REOPEN_TIMEOUT)
    }

    /// Waits for more bytes. Any bytes, including keep-alives, reset the idle timeout.
    pub(super) async fn fill(&mut self) -> Result<(), ClientError> {
        self.meter.resize(self.decoder.buffered_bytes())?;
        let can_resume = self.can_resume();
        let time_limit = self
            .keep_alives
            .freeze_timeout(can_resume || self.recovery.is_replaceable);
        let (endpoint, last_id) = (&self.endpoint, &self.decoder.last_id);
        let reconnection = async {
            let Some(time_limit) = time_limit else {
                return std::future::pending().await;
            };
            sleep(time_limit).await;
            if !can_resume {
                return Err(keep_alive::frozen(time_limit));
            }
            Box::pin(resume_on_new_connection(endpoint, last_id)).await
        };
        // Keep the old connection until a new one is open, in case its server recovers.
        let reading = async {
            tokio::select! {
                biased;
                chunk = self.response.chunk() => Ok(chunk),
                resumed = reconnection => Err(resumed),
            }
        };
        let chunk = match endpoint
            .context()
            .clock
            .with_idle_timeout(self.idle_timeout, reading)
            .await?
        {
            Ok(chunk) => chunk,
            Err(resumed) => {
                self.response = resumed?;
                self.decoder.restart();
                self.resumed_from.clone_from(&self.decoder.last_id);
                return Ok(());
            }
        };
        let error = match chunk {
            Ok(Some(chunk)) => {
                self.has_received_bytes = true;
                if self.decoder.is_between_lines() {
                    self.keep_alives.record_chunk(&chunk);
                }
                self.decoder.feed(chunk);
                return Ok(());
            }
            Ok(None) => {
                let message = "the server ended the stream before the result";
                ClientError::transport(FailureKind::Interrupted, message)
            }
            Err(error) => pool::broken(error),
        };
        if !can_resume {
            return Err(error);
        }
        Box::pin(self.resume(error)).await
    }

    async fn resume(&mut self, interrupted: ClientError) -> Result<(), ClientError> {
        self.decoder.restart();
        let retry = self.retry();
        // The last connection delivered an event, so this is a new outage.
        if self.resumed_from != self.decoder.last_id {
            self.resumed_from.clone_from(&self.decoder.last_id);
            self.backoff.reset();
        }
        if std::mem::take(&mut self.has_received_bytes) {
            // The server may have disconnected in order to be polled, so its `retry` delay is not
            // part of an outage.
            self.backoff.extend();
            let wait = sleep(self.backoff.delay(retry));
            self.endpoint
                .context()
                .clock
                .with_idle_timeout(self.idle_timeout, wait)
                .await?;
        } else {
            // A connection that ends before its first byte is one more failed attempt.
            self.backoff.wait_for_retry(interrupted, retry).await?;
        }
        loop {
            let attempt = self
                .endpoint
                .get_within(self.reopening_limit(), &self.resumed_from);
            let error = match self
                .endpoint
                .context()
                .clock
                .with_idle_timeout(self.idle_timeout, attempt)
                .await?
            {
                Ok(response) => {
                    self.response = response;
                    return Ok(());
                }
                Err(error) => error,
            };
            if !error_response::may_reopen(&error) {
                return Err(to_resume_error(error));
            }
            self.backoff
                .wait_for_retry(error, retry)
                .await
                .map_err(to_resume_error)?;
        }
    }

    pub(super) fn release(self) {
        pool::release(self.response);
    }
}

/// Retries until a server resumes the stream or rejects it permanently. The caller limits the time.
async fn resume_on_new_connection(
    endpoint: &HttpEndpoint,
    last_id: &[u8],
) -> Result<Response, ClientError> {
    let mut backoff = Backoff::new(Duration::MAX);
    loop {
        match endpoint.get_within(REOPEN_TIMEOUT, last_id).await {
            Ok(response) => return Ok(response),
            Err(error) if error_response::may_reopen(&error) => {
                backoff.wait_for_retry(error, Duration::ZERO).await?
            }
            Err(error) => return Err(to_resume_error(error)),
        }
    }
}

/// Marks a resumption error as permanent, because the original request has run.
fn to_resume_error(mut error: ClientError) -> ClientError {
    if let ClientError::Transport(error) = &mut error {
        (error.kind, error.rejection, error.retry_after) = (FailureKind::Permanent, None, None);
        error
            .message
            .insert_str(0, "the stream broke and could not be resumed: ");
    }
    error
}
