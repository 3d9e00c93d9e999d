//! The proxy's settings, and their conversion to a server's extension.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_sdk::auth::Protection;
use mcp_sdk::server::{Extension, ServerHandle};

use crate::access::Access;
use crate::client::metadata_document::DocumentFetcher;
use crate::client::redirect_uri::parse_secure_url;
use crate::crypto::{Key, hash_text};
use crate::endpoints::{CALLBACK_PATH, ENDPOINTS, handle_request};
use crate::page::Branding;
use crate::provider::{Provider, ProviderClient};
use crate::service::Service;
use crate::storage::{Database, Storage};
use crate::verifier::GrantVerifier;

const EXTENSION_ID: &str = "rs.mcp-sdk/oauth-proxy";
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const MAX_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// An authorization server that protects an MCP server. Pass it to `Server::extension`.
///
/// It adds these routes at the root of the server's public origin:
/// `/.well-known/oauth-authorization-server`, `/register`, `/authorize`, `/oauth/consent`,
/// `/oauth/callback`, `/token` and `/revoke`.
///
/// Grants are kept in the server's store if its replicas share one. Otherwise they are kept in a
/// [database file](Self::database_file), so that users stay signed in across a restart.
#[derive(Clone, Debug)]
#[must_use = "pass it to `Server::extension`"]
pub struct OAuthProxy {
    public_url: String,
    provider: Provider,
    access: Access,
    branding: Branding,
    database_file: Option<PathBuf>,
    trusted_client_origins: Vec<String>,
    access_token_lifetime: Duration,
    grant_idle_timeout: Duration,
}

impl OAuthProxy {
    /// `public_url` is the MCP endpoint's URL as hosts write it, such as
    /// `https://notes.example.com/mcp`. The server refuses to start if a setting is invalid.
    pub fn new(public_url: impl Into<String>, provider: Provider, access: Access) -> Self {
        Self {
            public_url: public_url.into(),
            provider,
            access,
            branding: Branding::default(),
            database_file: None,
            trusted_client_origins: Vec::new(),
            access_token_lifetime: Duration::from_secs(3600),
            grant_idle_timeout: Duration::from_secs(90 * 24 * 3600),
        }
    }

    /// Sets the server's name on the consent page. The default is its host name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.branding.name = name.into();
        self
    }

    /// Embeds an image, such as one of the type `image/png` or `image/svg+xml`, in the consent page.
    pub fn logo(mut self, media_type: &str, image: impl AsRef<[u8]>) -> Self {
        self.branding.logo = Some(format!(
            "data:{media_type};base64,{}",
            STANDARD.encode(image)
        ));
        self
    }

    /// Adds CSS to the consent page, such as `:root { --accent: teal }`.
    pub fn stylesheet(mut self, css: impl Into<String>) -> Self {
        self.branding.stylesheet = css.into();
        self
    }

    /// Sets the text that the consent page shows for one of this server's scopes.
    pub fn describe_scope(
        mut self,
        scope: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        self.branding
            .scope_descriptions
            .insert(scope.into(), description.into());
        self
    }

    /// Sets the file in which a server with no shared store keeps its grants. One process at a time
    /// can open it. The default is a file in `mcp-sdk/oauth-proxy` in the user's state directory.
    pub fn database_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.database_file = Some(path.into());
        self
    }

    /// Allows client ID metadata documents from `origin` although its address is not public.
    pub fn trust_client_origin(mut self, origin: impl Into<String>) -> Self {
        self.trusted_client_origins.push(origin.into());
        self
    }

    /// Sets how long an access token is valid. The default is one hour.
    pub fn access_token_lifetime(mut self, lifetime: Duration) -> Self {
        self.access_token_lifetime = lifetime.min(MAX_LIFETIME);
        self
    }

    /// Sets how long a user stays signed in without a refresh. The default is 90 days.
    pub fn grant_idle_timeout(mut self, timeout: Duration) -> Self {
        self.grant_idle_timeout = timeout.min(MAX_LIFETIME);
        self
    }

    fn start_service(mut self, server: &ServerHandle) -> Result<Service, String> {
        let resource = parse_secure_url("public_url", &self.public_url)?;
        let issuer = resource.origin().ascii_serialization();
        let is_scope_character = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
        let is_invalid =
            |scope: &String| scope.is_empty() || !scope.bytes().all(is_scope_character);
        if let Some(scope) = self.access.list_scopes().into_iter().find(is_invalid) {
            return Err(format!(
                "{scope:?} is not a scope: pass each one separately, in ASCII with no space or quote"
            ));
        }
        if self.branding.name.is_empty() {
            self.branding.name = resource.host_str().unwrap_or_default().to_owned();
        }
        let trusted_origins = (self.trusted_client_origins.iter())
            .map(|origin| Ok(parse_secure_url("trust_client_origin", origin)?.origin()))
            .collect::<Result<_, String>>()?;
        let callback_url = parse_secure_url("public_url", &format!("{issuer}{CALLBACK_PATH}"))?;
        let provider = ProviderClient::new(self.provider, &self.access, callback_url)?;
        // A grant is valid only for the resource and the provider that it was made for.
        let deployment_id = hash_text(&format!(
            "{} {}",
            resource.as_str().trim_end_matches('/'),
            provider.settings.identifying_url()
        ));
        let key_purpose = format!("mcp-sdk oauth-proxy 1, browser, {deployment_id}");
        Ok(Service {
            storage: open_storage(server, &deployment_id, self.database_file)?,
            browser_key: Key::derive(&provider.settings.client_secret, &key_purpose),
            documents: DocumentFetcher::new(trusted_origins)?,
            resource,
            issuer,
            provider,
            access: self.access,
            branding: self.branding,
            access_token_lifetime: self.access_token_lifetime,
            grant_idle_timeout: self.grant_idle_timeout,
        })
    }
}

fn open_storage(
    server: &ServerHandle,
    deployment_id: &str,
    database_file: Option<PathBuf>,
) -> Result<Storage, String> {
    if server.store().is_some_and(|store| store.is_shared())
        && let Some(records) = server.records(&format!("{EXTENSION_ID}/{deployment_id}"))
    {
        return Ok(Storage::Store(records));
    }
    let state_directory = dirs::state_dir().or_else(dirs::data_local_dir);
    let default_path = state_directory
        .map(|directory| directory.join(format!("mcp-sdk/oauth-proxy/{deployment_id}.redb")));
    let hint = "set `OAuthProxy::database_file`, or use a shared `Server::store`";
    let path = database_file
        .or(default_path)
        .ok_or_else(|| format!("the user has no state directory: {hint}"))?;
    let database = Database::open(&path, deployment_id);
    database
        .map(Storage::File)
        .map_err(|error| format!("cannot open {}: {error}; {hint}", path.display()))
}

impl From<OAuthProxy> for Extension {
    fn from(proxy: OAuthProxy) -> Self {
        let service: Arc<OnceLock<Arc<Service>>> = Arc::default();
        let server_handle: Arc<OnceLock<ServerHandle>> = Arc::default();
        let mut extension = Self::new(EXTENSION_ID);
        for (path, endpoint) in ENDPOINTS {
            let service = Arc::clone(&service);
            extension = extension.public_route(path, move |request| {
                let service = service
                    .get()
                    .expect("the service is set before the first request");
                handle_request(Arc::clone(service), endpoint, request)
            });
        }
        // An invalid URL is reported when the service starts.
        let protection = parse_secure_url("public_url", &proxy.public_url)
            .ok()
            .map(|url| {
                let issuer = url.origin().ascii_serialization();
                Protection::new(
                    &proxy.public_url,
                    GrantVerifier {
                        service: Arc::clone(&service),
                        issuer,
                    },
                )
            });
        let (handle_slot, service_slot) = (Arc::clone(&server_handle), Arc::clone(&service));
        extension
            .configure(move |server| {
                handle_slot.get_or_init(|| server.handle());
                protection.into_iter().fold(server, mcp_sdk::Server::auth)
            })
            .require(move |_| {
                let server = server_handle
                    .get()
                    .ok_or("the extension was not added to a server")?;
                let service = proxy.clone().start_service(server)?;
                service_slot
                    .set(Arc::new(service))
                    .map_err(|_| "the proxy has started already".into())
            })
            .background(move |_| delete_expired_records(service))
    }
}

async fn delete_expired_records(service: Arc<OnceLock<Arc<Service>>>) {
    while let Some(Storage::File(database)) = service.get().map(|service| &service.storage) {
        if let Err(error) = database.delete_expired().await {
            tracing::warn!(%error, "cannot delete expired grants");
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}
