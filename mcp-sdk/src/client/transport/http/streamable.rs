//! Streamable HTTP: each request is a POST with a response of its own.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue};
use mcp_protocol::header;
use mcp_protocol::revision::Revision;
use mcp_types::ProtocolVersion;
use tokio_util::sync::CancellationToken;

use super::endpoint::HttpEndpoint;
use super::response::PostEvents;
use super::sender::HttpSender;
use super::standalone_stream::StandaloneStream;
use crate::client::error::ClientError;
use crate::client::transport::interface::{
    EncodedRequest, Listening, MessageSender, RequestEvents, RoutingHeaders, SessionId, Transport,
};

struct StreamableHttp {
    endpoint: Arc<HttpEndpoint>,
    stream: StandaloneStream,
}

/// A transport that adds `headers` to each request.
pub(super) fn transport(sender: &Arc<HttpSender>, headers: HeaderMap) -> Arc<dyn Transport> {
    Arc::new(StreamableHttp {
        endpoint: HttpEndpoint::new(sender, None, headers),
        stream: StandaloneStream::default(),
    })
}

impl Transport for StreamableHttp {
    fn request(
        self: Arc<Self>,
        request: EncodedRequest<'_>,
    ) -> Result<Box<dyn RequestEvents>, ClientError> {
        let mut headers = self.endpoint.headers.clone();
        if let Some(routing_headers) = &request.routing_headers {
            mirror(&mut headers, routing_headers)?;
        }
        Ok(Box::new(PostEvents::new(
            self.endpoint.clone(),
            headers,
            request,
        )))
    }

    fn message_sender(self: Arc<Self>) -> Arc<dyn MessageSender> {
        self.endpoint.clone()
    }

    fn bind(
        self: Arc<Self>,
        version: ProtocolVersion,
        session: Option<SessionId>,
    ) -> Arc<dyn Transport> {
        let mut headers = HeaderMap::new();
        if version.has_version_header() {
            let value = HeaderValue::from_static(version.as_str());
            headers.insert(header::PROTOCOL_VERSION, value);
        }
        if let Some(mut id) = session.and_then(|id| HeaderValue::from_bytes(&id.0).ok()) {
            id.set_sensitive(true);
            headers.insert(header::SESSION_ID, id);
        }
        transport(&self.endpoint.sender, headers)
    }

    fn is_multiplexed(&self) -> bool {
        false
    }

    fn listen(self: Arc<Self>) -> BoxFuture<'static, Result<Listening, ClientError>> {
        Box::pin(async move { self.stream.join(&self.endpoint).await })
    }

    fn lost(&self) -> &CancellationToken {
        &self.endpoint.lost
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.endpoint.close())
    }
}

/// Adds the headers that repeat parts of the body.
fn mirror(headers: &mut HeaderMap, request: &RoutingHeaders<'_>) -> Result<(), ClientError> {
    headers.insert(header::METHOD, header::encode(request.method));
    if let Some(target) = request.target {
        headers.insert(header::NAME, header::encode(target));
    }
    if let Some(arguments) = request.arguments.filter(|_| !request.params.is_empty()) {
        let arguments = arguments.to_object()?.into();
        for param in request.params {
            if let Some(text) = param.extract_value(&arguments) {
                headers.insert(param.header.clone(), header::encode(&text));
            }
        }
    }
    Ok(())
}
