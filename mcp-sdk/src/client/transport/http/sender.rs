//! Sends every HTTP request, with a token if the client uses OAuth.

use std::sync::Arc;

use reqwest::{Request, Response};

use super::pool::{HttpOptions, HttpPool};
use crate::client::error::ClientError;
use crate::client::transport::interface::TransportContext;
use crate::telemetry::{Network, Observation};

/// The state shared by all HTTP requests of one client.
pub(super) struct HttpSender {
    pub(super) pool: HttpPool,
    pub(super) context: Arc<TransportContext>,
    #[cfg(feature = "auth")]
    authorizer: Option<Arc<mcp_auth::client::Authorizer>>,
}

impl HttpSender {
    #[cfg_attr(not(feature = "auth"), expect(unused_variables))]
    pub(super) async fn new(
        url: &str,
        options: HttpOptions,
        client_name: &str,
        context: Arc<TransportContext>,
    ) -> Result<Self, ClientError> {
        let pool = HttpPool::new(url, options.client, options.headers)?;
        let host = pool
            .url
            .host_str()
            .map(|host| host.trim_matches(['[', ']']).to_owned());
        context.server.lock().address = host.zip(pool.url.port_or_known_default());
        context.server.lock().network = Network::Http(None);
        Ok(Self {
            #[cfg(feature = "auth")]
            authorizer: super::authorized::restore(options.oauth, &pool, client_name, &context)
                .await?,
            pool,
            context,
        })
    }

    pub(super) async fn execute(&self, request: Request) -> Result<Response, ClientError> {
        let response = self.send(request).await?;
        if Observation::is_enabled() {
            self.context.server.lock().network = Network::Http(Some(response.version()));
        }
        Ok(response)
    }

    async fn send(&self, request: Request) -> Result<Response, ClientError> {
        #[cfg(feature = "auth")]
        if let Some(authorizer) = &self.authorizer {
            return Box::pin(super::authorized::execute(&self.pool, authorizer, request)).await;
        }
        self.pool.transmit(request).await
    }
}
