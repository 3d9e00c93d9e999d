//! The builder's settings for HTTP, and connecting to a URL.

use super::builder::ClientBuilder;
use super::client::Client;
use crate::client::error::{CallError, ClientError};
use crate::client::transport::http::connector::connector;

impl Client {
    /// Connects to a URL with the default settings. See [`ClientBuilder::connect`].
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, CallError> {
        Self::builder().connect(url).await
    }
}

impl ClientBuilder {
    /// Sends a header with every HTTP request, in place of an earlier one of that name. Its value
    /// is kept out of `Debug` output. A name or value that HTTP does not allow fails `connect`.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let name = name.as_ref();
        let value = http::HeaderValue::from_str(value.as_ref().trim());
        let reason = match (http::HeaderName::try_from(name.trim()), value) {
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                self.http.headers.insert(name, value);
                return self;
            }
            // What follows a colon in the name is probably the value, and may be a secret.
            (Err(_), _) => {
                let name = name.split(':').next().unwrap_or_default();
                format!("the header name that starts {name:?} is not a plain name like X-Api-Key")
            }
            (_, Err(_)) => format!("the value of the header {name} has a control character"),
        };
        self.error.get_or_insert(ClientError::Invalid(reason));
        self
    }

    /// Sends `Authorization: Bearer <token>` with every HTTP request.
    pub fn bearer_token(self, token: impl AsRef<str>) -> Self {
        self.header("authorization", format!("Bearer {}", token.as_ref().trim()))
    }

    /// Gets tokens by OAuth when the server requires them, and refreshes them.
    ///
    /// No timeout of this client runs while the user signs in. A failure is [`CallError::Auth`].
    #[cfg(feature = "auth")]
    pub fn auth(mut self, oauth: crate::auth::OAuth) -> Self {
        self.settings.auth_extension = mcp_auth::client::get_extension_id(&oauth);
        self.http.oauth = Some(oauth);
        self
    }

    /// Uses this reqwest client, for a proxy, certificates or a shared pool.
    ///
    /// Its own settings then apply. Give it no total timeout, which would interrupt streams, and no
    /// redirects to other origins, which would carry custom headers there.
    pub fn http_client(mut self, client: reqwest::Client) -> Self {
        self.http.client = Some(client);
        self
    }

    /// Connects to the server at `url`, and finds its revision and transport: Streamable HTTP, or
    /// the older HTTP+SSE.
    pub async fn connect(mut self, url: impl AsRef<str>) -> Result<Client, CallError> {
        let (options, name) = (
            std::mem::take(&mut self.http),
            self.settings.info.name.clone(),
        );
        let (setup, context) = self.prepare()?;
        setup
            .open(connector(url.as_ref(), options, &name, context).await?)
            .await
    }
}
