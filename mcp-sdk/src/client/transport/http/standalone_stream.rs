//! A session's standalone SSE stream, which carries the messages that belong to no request.

use std::sync::{Arc, Weak};
use std::time::Duration;

use reqwest::Response;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::endpoint::HttpEndpoint;
use super::error_response;
use super::event_stream::{EventStream, Recovery};
use crate::client::backoff::Backoff;
use crate::client::codec::envelope;
use crate::client::error::{ClientError, FailureKind};
use crate::client::transport::interface::{Listening, MessageSender};
use crate::runtime;

/// One stream shared by all listeners. It stays open while any exists.
#[derive(Default)]
pub(super) struct StandaloneStream(tokio::sync::Mutex<(CancellationToken, Weak<DropGuard>)>);

impl StandaloneStream {
    pub(super) async fn join(
        &self,
        endpoint: &Arc<HttpEndpoint>,
    ) -> Result<Listening, ClientError> {
        let (ended, shared) = &mut *self.0.lock().await;
        let reader = match shared.upgrade().filter(|_| !ended.is_cancelled()) {
            Some(reader) => reader,
            None => {
                *ended = endpoint.lost.child_token();
                Arc::new(open(endpoint.clone(), ended.clone()).await?)
            }
        };
        *shared = Arc::downgrade(&reader);
        Ok(Listening {
            ended: ended.clone(),
            _reader: Some(reader),
        })
    }
}

/// Starts the task that reads. It stops when `ended` is cancelled, and cancels that when it stops.
async fn open(
    endpoint: Arc<HttpEndpoint>,
    ended: CancellationToken,
) -> Result<DropGuard, ClientError> {
    let (report, opened) = tokio::sync::oneshot::channel();
    let reader = ended.clone().drop_guard();
    tokio::spawn(runtime::boxed(async move {
        let keep = async {
            match endpoint.get(b"").await {
                Ok(response) => {
                    let _ = report.send(Ok(()));
                    keep_reading(&endpoint, response).await;
                }
                Err(error) => drop(report.send(Err(error))),
            }
        };
        tokio::select! {
            biased;
            () = keep => ended.cancel(),
            () = ended.cancelled() => {}
        }
    }));
    // Some servers and proxies delay the headers until the first event.
    match tokio::time::timeout(Duration::from_secs(3), opened).await {
        Ok(Ok(Err(error))) => Err(match error_response::status(&error) {
            Some(status @ (400 | 404..=406 | 501)) if error.kind() == FailureKind::Permanent => {
                ClientError::Protocol(format!(
                    "the server offers no stream of notifications (GET is {status})"
                ))
            }
            _ => error,
        }),
        Ok(Err(_)) => Err(ClientError::transport(
            FailureKind::SessionLost,
            "the session has ended",
        )),
        Ok(Ok(Ok(()))) | Err(_) => Ok(reader),
    }
}

/// Returns when the server rejects the stream permanently.
async fn keep_reading(endpoint: &Arc<HttpEndpoint>, mut response: Response) {
    let (sink, message_sender) = (
        &endpoint.context().sink,
        endpoint.clone() as Arc<dyn MessageSender>,
    );
    let mut backoff = Backoff::new(Duration::MAX);
    loop {
        let opened = tokio::time::Instant::now();
        let recovery = Recovery {
            resumable: true,
            is_replaceable: true,
        };
        let mut stream = EventStream::new(endpoint.clone(), response, recovery, Duration::MAX);
        let mut error = loop {
            match stream.ready() {
                Ok(Some(data)) => drop(envelope::read(data, |m| {
                    drop(sink.accept(m, None, &message_sender))
                })),
                Ok(None) => match stream.fill().await {
                    Ok(()) => {}
                    Err(error) => break error,
                },
                Err(error) => break error,
            }
        };
        // It could not be resumed, so a new stream starts from now.
        let (retry, limit) = (stream.retry(), stream.reopening_limit());
        drop(stream);
        // A stream that repeatedly ends at once counts as one outage.
        if opened.elapsed() > Duration::from_secs(10) {
            backoff.reset();
        }
        response = loop {
            tracing::debug!(%error, "opening the session's event stream again");
            let _ = backoff.wait_for_retry(error, retry).await;
            error = match endpoint.get_within(limit, b"").await {
                Ok(response) => break response,
                Err(error) if error_response::may_reopen(&error) => error,
                Err(_) => return,
            };
        };
        sink.missed_messages();
    }
}
