//! The POSTs, GETs and DELETE of one session, for both HTTP transports.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use mcp_protocol::header;
use reqwest::{Request, Response, Url};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::error_response;
use super::pool::release;
use super::sender::HttpSender;
use crate::client::cleanup::detach;
use crate::client::error::{ClientError, FailureKind, excerpt};
use crate::client::transport::interface::{
    MessageSender, NOTIFICATION_RETRY_BUDGET, TransportContext, deliver,
};

/// A URL with the headers that one session sends to it.
pub(super) struct HttpEndpoint {
    pub(super) sender: Arc<HttpSender>,
    url: Url,
    /// Ready for a POST.
    pub(super) headers: HeaderMap,
    /// A header or the URL identifies a session, so 404 means that the session has ended.
    has_session: bool,
    /// A GET has succeeded. Until then, a 404 may only mean that the server has no GET route.
    has_streamed: AtomicBool,
    pub(super) lost: CancellationToken,
    deleted: AtomicBool,
}

impl HttpEndpoint {
    /// `session_url` is the URL that an HTTP+SSE server named, and replaces the configured one.
    pub(super) fn new(
        sender: &Arc<HttpSender>,
        session_url: Option<Url>,
        extra: HeaderMap,
    ) -> Arc<Self> {
        let mut headers = sender.pool.headers.clone();
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(ACCEPT, accept);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // Compression makes servers and proxies buffer events. Compressed responses are still
        // decoded.
        headers
            .entry(ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static("identity"));
        headers.extend(extra);
        // Reserve capacity for per-request headers, so that each copy avoids a rehash.
        headers.reserve(4);
        Arc::new(Self {
            has_session: session_url.is_some() || headers.contains_key(header::SESSION_ID),
            url: session_url.unwrap_or_else(|| sender.pool.url.clone()),
            sender: sender.clone(),
            headers,
            lost: CancellationToken::new(),
            has_streamed: AtomicBool::new(false),
            deleted: AtomicBool::new(false),
        })
    }

    fn request(&self, method: Method, headers: HeaderMap) -> Request {
        let mut request = Request::new(method, self.url.clone());
        *request.headers_mut() = headers;
        request
    }

    /// The response, if its status is a success.
    async fn execute(&self, request: Request) -> Result<Response, ClientError> {
        let is_first_get =
            request.method() == Method::GET && !self.has_streamed.load(Ordering::Relaxed);
        let response = self.sender.execute(request).await?;
        if response.status().is_success() {
            return check_encoding(&response).map(|()| response);
        }
        let mut error = Box::pin(error_response::read(response, self.has_session)).await;
        if let ClientError::Transport(error) = &mut error
            && error.kind == FailureKind::SessionLost
            && is_first_get
        {
            // If the session has ended after all, the next POST shows it.
            error.kind = FailureKind::Permanent;
            let violation = "rejects the first GET as if its session had ended";
            self.context().violations.log_once(violation, error);
        }
        if error.kind() == FailureKind::SessionLost && error_response::status(&error) != Some(404) {
            (self.context().violations)
                .log_once("does not return 404 for a session that has ended", &error);
        }
        if error.kind() == FailureKind::SessionLost {
            self.lost.cancel();
        }
        Err(error)
    }

    pub(super) async fn post_with(
        &self,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, ClientError> {
        let mut request = self.request(Method::POST, headers);
        *request.body_mut() = Some(body.into());
        self.execute(request).await
    }

    pub(super) fn context(&self) -> &TransportContext {
        &self.sender.context
    }

    /// Opens an event stream, from after `last_id` if that is not empty.
    pub(super) async fn get(&self, last_id: &[u8]) -> Result<Response, ClientError> {
        let mut headers = self.headers.clone();
        headers.remove(CONTENT_TYPE);
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if !last_id.is_empty() {
            let id = HeaderValue::from_bytes(last_id).map_err(|_| {
                ClientError::Protocol("the server's event id is not a valid header value".into())
            })?;
            headers.insert(header::LAST_EVENT_ID, id);
        }
        let response = self.execute(self.request(Method::GET, headers)).await?;
        if !is_event_stream(&response) {
            let message = "the server responded to a GET with something other than an event stream";
            return Err(ClientError::Protocol(message.into()));
        }
        self.has_streamed.store(true, Ordering::Relaxed);
        Ok(response)
    }

    /// As [`Self::get`]. A server that takes longer than `limit` counts as a broken connection.
    pub(super) async fn get_within(
        &self,
        limit: Duration,
        last_id: &[u8],
    ) -> Result<Response, ClientError> {
        let opened = self
            .context()
            .clock
            .deadline(limit, self.get(last_id))
            .await;
        opened.map_err(|_| {
            ClientError::transport(
                FailureKind::Interrupted,
                "the request to open the event stream timed out",
            )
        })?
    }

    /// Builds the session's DELETE request, at most once.
    fn deletion(&self) -> Option<Request> {
        let open = self.headers.contains_key(header::SESSION_ID) && !self.lost.is_cancelled();
        (open && !self.deleted.swap(true, Ordering::AcqRel)).then(|| {
            let mut request = self.request(Method::DELETE, self.headers.clone());
            request.headers_mut().remove(CONTENT_TYPE);
            request
        })
    }

    pub(super) async fn close(&self) {
        let deletion = self.deletion();
        self.lost.cancel();
        if let Some(request) = deletion {
            // A server may reject it, and let the session expire instead.
            let _ = timeout(Duration::from_secs(5), self.sender.execute(request)).await;
        }
    }
}

impl MessageSender for HttpEndpoint {
    fn send(self: Arc<Self>, message: Vec<u8>) -> BoxFuture<'static, Result<(), ClientError>> {
        Box::pin(async move {
            self.post_with(self.headers.clone(), message)
                .await
                .map(release)
        })
    }

    fn post(self: Arc<Self>, message: Vec<u8>) {
        detach(deliver(self, message, NOTIFICATION_RETRY_BUDGET, true));
    }
}

impl Drop for HttpEndpoint {
    fn drop(&mut self) {
        if let Some(request) = self.deletion() {
            let sender = self.sender.clone();
            detach(async move { sender.execute(request).await });
        }
        self.lost.cancel();
    }
}

/// Rejects an unsupported content coding. reqwest removes the header from a body that it decodes.
fn check_encoding(response: &Response) -> Result<(), ClientError> {
    let coding = response
        .headers()
        .get(CONTENT_ENCODING)
        .and_then(|value| value.to_str().ok());
    // Servers also put a charset there, which means nothing.
    match coding
        .filter(|coding| ["br", "zstd", "gzip", "x-gzip", "deflate", "compress"].contains(coding))
    {
        None => Ok(()),
        Some(coding) => Err(ClientError::Protocol(format!(
            "the server's response is compressed with {}, which this HTTP client does not support",
            excerpt(coding)
        ))),
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    const NAME: &[u8] = b"text/event-stream";
    let kind = response.headers().get(CONTENT_TYPE);
    kind.and_then(|kind| kind.as_bytes().get(..NAME.len()))
        .is_some_and(|kind| kind.eq_ignore_ascii_case(NAME))
}
