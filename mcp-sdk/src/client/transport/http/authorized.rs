//! Sends an HTTP request with a token, and resends it after handling a challenge.

use std::sync::Arc;

use http::Method;
use mcp_auth::client::{Attempts, Authorizer, Observer, RedirectFuture};
use reqwest::{Request, Response};

use super::pool::HttpPool;
use crate::auth::OAuth;
use crate::client::cleanup::is_detached;
use crate::client::error::ClientError;
use crate::client::transport::interface::TransportContext;

impl Observer for TransportContext {
    fn credentials_changed(&self) {
        self.sink.credentials_changed();
    }

    fn wait_for_user<'a>(&'a self, answer: RedirectFuture<'a>) -> RedirectFuture<'a> {
        Box::pin(async {
            let _paused = self.clock.pause_deadlines();
            answer.await
        })
    }
}

/// Creates the authorizer for `pool`, and loads its saved credentials.
pub(super) async fn restore(
    oauth: Option<OAuth>,
    pool: &HttpPool,
    client_name: &str,
    context: &Arc<TransportContext>,
) -> Result<Option<Arc<Authorizer>>, ClientError> {
    let Some(oauth) = oauth else { return Ok(None) };
    let authorizer = Authorizer::new(oauth, &pool.url, client_name, Arc::clone(context) as _);
    authorizer.restore().await.map_err(ClientError::Auth)?;
    Ok(Some(authorizer))
}

/// A request that is rejected with a challenge has not run, so any request may be resent.
pub(super) async fn execute(
    pool: &HttpPool,
    authorizer: &Arc<Authorizer>,
    request: Request,
) -> Result<Response, ClientError> {
    // Never prompt the user for a cancellation or a session's DELETE.
    let mut attempts = Attempts::new(request.method() != Method::DELETE && !is_detached());
    loop {
        let copy = request.try_clone();
        let mut copy = copy.ok_or_else(|| {
            ClientError::Invalid("the request's body cannot be sent twice".into())
        })?;
        authorizer
            .authorize_request(&mut copy, &mut attempts)
            .await
            .map_err(ClientError::Auth)?;
        let response = pool.transmit(copy).await?;
        if let Some(response) = authorizer
            .handle_response(response, &attempts)
            .await
            .map_err(ClientError::Auth)?
        {
            return Ok(response);
        }
    }
}
