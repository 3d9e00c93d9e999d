//! Connects by Streamable HTTP, or by HTTP+SSE if the URL rejects POST.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::HeaderMap;

use super::pool::HttpOptions;
use super::sender::HttpSender;
use super::{error_response, legacy_sse, streamable};
use crate::client::error::ClientError;
use crate::client::transport::interface::{Connector, ServerLocation, Transport, TransportContext};

/// `client_name` is used for dynamic client registration.
pub(crate) async fn connector(
    url: &str,
    options: HttpOptions,
    client_name: &str,
    context: Arc<TransportContext>,
) -> Result<Box<dyn Connector>, ClientError> {
    let sender = HttpSender::new(url, options, client_name, context).await?;
    Ok(Box::new(HttpConnector(Arc::new(sender))))
}

struct HttpConnector(Arc<HttpSender>);

impl Connector for HttpConnector {
    fn location(&self) -> ServerLocation {
        ServerLocation::Remote
    }

    fn connect(&self) -> Result<Arc<dyn Transport>, ClientError> {
        Ok(streamable::transport(&self.0, HeaderMap::new()))
    }

    fn fall_back<'a>(
        &'a self,
        error: &'a ClientError,
    ) -> BoxFuture<'a, Result<Option<Arc<dyn Transport>>, ClientError>> {
        Box::pin(async move {
            if !matches!(error, ClientError::Rpc(_))
                && !matches!(error_response::status(error), Some(400 | 404 | 405))
            {
                return Ok(None);
            }
            let (connecting, time_limit) = (legacy_sse::open(&self.0), Duration::from_secs(10));
            match self.0.context.clock.deadline(time_limit, connecting).await {
                Ok(Ok(announced)) => legacy_sse::connect(&self.0, announced).map(Some),
                Ok(Err(error))
                    if matches!(error_response::status(&error), Some(401 | 403 | 502..=504)) =>
                {
                    Err(error)
                }
                // It is not an HTTP+SSE server either, and the first error is more informative.
                _ => Ok(None),
            }
        })
    }
}
