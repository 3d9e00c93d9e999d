//! The presets and settings of a provider.

use std::fmt;

use crate::access::{Access, Condition};

/// The provider at which users sign in, and this server's registration there.
///
/// Register a confidential web application whose redirect URI is `/oauth/callback` on this server's
/// public origin.
#[derive(Clone)]
#[must_use = "pass it to `OAuthProxy::new`"]
pub struct Provider {
    pub(super) kind: ProviderKind,
    pub(super) source: EndpointSource,
    pub(super) client_id: String,
    pub(crate) client_secret: String,
    pub(crate) name: String,
    pub(crate) scopes: Vec<String>,
    pub(super) parameters: Vec<(String, String)>,
    pub(super) uses_basic_auth: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ProviderKind {
    GitHub,
    Google,
    Entra,
    OpenId,
    Plain,
}

#[derive(Clone, Debug)]
pub(super) enum EndpointSource {
    Discovery {
        issuer: String,
    },
    Fixed {
        authorization: String,
        token: String,
        user: String,
    },
}

impl Provider {
    /// An OAuth app or a GitHub App on github.com.
    pub fn github(client_id: impl Into<String>, client_secret: impl Into<String>) -> Self {
        Self::from_github_urls(
            "https://github.com",
            "https://api.github.com",
            client_id,
            client_secret,
        )
    }

    /// The same on the GitHub Enterprise Server at `url`, such as `https://github.example.com`.
    pub fn github_enterprise(
        url: &str,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let url = url.trim_end_matches('/');
        Self::from_github_urls(url, &format!("{url}/api/v3"), client_id, client_secret)
    }

    /// A Google OAuth client of the type "Web application".
    pub fn google(client_id: impl Into<String>, client_secret: impl Into<String>) -> Self {
        let provider = Self::openid("https://accounts.google.com", client_id, client_secret);
        // Google issues a refresh token only for offline access, and only when it shows its consent page.
        Self {
            kind: ProviderKind::Google,
            ..provider
        }
        .name("Google")
        .parameter("access_type", "offline")
        .parameter("prompt", "consent")
    }

    /// A Microsoft Entra ID application. `tenant` is a tenant's id or domain, or `organizations` or
    /// `common` for a multitenant application. A user's [id](crate::User::id) is their object id.
    pub fn entra(
        tenant: &str,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let issuer = format!("https://login.microsoftonline.com/{tenant}/v2.0");
        let provider = Self::openid(issuer, client_id, client_secret);
        Self {
            kind: ProviderKind::Entra,
            ..provider
        }
        .name("Microsoft")
    }

    /// Any OpenID Connect issuer. Its endpoints are discovered at the first sign-in.
    pub fn openid(
        issuer: impl Into<String>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let source = EndpointSource::Discovery {
            issuer: issuer.into(),
        };
        Self::new(
            ProviderKind::OpenId,
            source,
            client_id.into(),
            client_secret.into(),
        )
    }

    /// Any OAuth 2 provider. `user_url` must return a JSON object with the `id` or `sub` of the
    /// bearer token's user.
    pub fn oauth2(
        authorization_url: impl Into<String>,
        token_url: impl Into<String>,
        user_url: impl Into<String>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let source = EndpointSource::Fixed {
            authorization: authorization_url.into(),
            token: token_url.into(),
            user: user_url.into(),
        };
        Self::new(
            ProviderKind::Plain,
            source,
            client_id.into(),
            client_secret.into(),
        )
    }

    /// Adds the provider's scopes that tools need for their [`ProviderToken`](crate::ProviderToken).
    /// The scopes that identify the user are added automatically.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for scope in scopes.into_iter().map(Into::into) {
            if !self.scopes.contains(&scope) {
                self.scopes.push(scope);
            }
        }
        self
    }

    /// Sets a parameter of the authorization request, such as Auth0's `audience`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.parameters.retain(|(existing, _)| *existing != name);
        self.parameters.push((name, value.into()));
        self
    }

    /// Sets the provider's name on the consent page. The default is its host name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sends the client secret in an `Authorization` header instead of the request body. An OpenID
    /// issuer's metadata selects this by itself.
    pub fn basic_auth(mut self) -> Self {
        self.uses_basic_auth = true;
        self
    }

    fn from_github_urls(
        web_url: &str,
        api_url: &str,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let provider = Self::oauth2(
            format!("{web_url}/login/oauth/authorize"),
            format!("{web_url}/login/oauth/access_token"),
            format!("{api_url}/user"),
            client_id,
            client_secret,
        );
        Self {
            kind: ProviderKind::GitHub,
            ..provider
        }
        .name("GitHub")
    }

    fn new(
        kind: ProviderKind,
        source: EndpointSource,
        client_id: String,
        client_secret: String,
    ) -> Self {
        let mut provider = Self {
            kind,
            source,
            client_id,
            client_secret,
            name: String::new(),
            scopes: Vec::new(),
            parameters: Vec::new(),
            uses_basic_auth: false,
        };
        let url = url::Url::parse(provider.identifying_url()).ok();
        provider.name = url
            .and_then(|url| Some(url.host_str()?.to_owned()))
            .unwrap_or_default();
        provider
    }

    /// The URL that distinguishes this provider from others. It is the principal's issuer.
    pub(crate) fn identifying_url(&self) -> &str {
        match &self.source {
            EndpointSource::Discovery { issuer } => issuer,
            EndpointSource::Fixed { authorization, .. } => authorization,
        }
    }

    /// Adds the scopes that identify a user for `access`. Fails on a rule that the provider has no
    /// data for, which would silently admit nobody.
    pub(super) fn adapt_to_access(mut self, access: &Access) -> Result<Self, String> {
        use ProviderKind::{Entra, GitHub, Google, OpenId, Plain};
        if matches!(self.source, EndpointSource::Discovery { .. }) {
            self = self.scopes(["openid", "email", "profile"]);
        }
        for condition in access.conditions() {
            let reason = match (condition, self.kind) {
                (Condition::Organization(_), GitHub) => {
                    self = self.scopes(["read:org"]);
                    continue;
                }
                (Condition::Domain(_) | Condition::Emails(_), GitHub) => {
                    self = self.scopes(["user:email"]);
                    continue;
                }
                (Condition::Organization(_), OpenId | Plain) => {
                    "`Access::organization` needs the preset for GitHub, Google or Entra; use `Access::domain` or `Access::function`"
                }
                (Condition::Domain(_) | Condition::Emails(_), Entra) => {
                    "Entra does not verify email addresses; use `Access::organization` or `Access::ids`"
                }
                (Condition::Logins(_), Google | Entra | OpenId) => {
                    "an OpenID issuer has no unique logins; use `Access::emails` or `Access::ids`"
                }
                _ => continue,
            };
            return Err(reason.to_owned());
        }
        Ok(self)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("source", &self.source)
            .field("client_id", &self.client_id)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
