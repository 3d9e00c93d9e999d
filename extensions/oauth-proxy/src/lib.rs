//! Signs users in to an MCP server through GitHub, Google, Entra or any other OAuth provider.
//!
//! Hosts register themselves with a server's authorization server, and those providers do not allow
//! that. [`OAuthProxy`] is an OAuth 2.1 authorization server towards hosts, and one registered
//! client towards the provider. It issues its own tokens, which are valid only for this server.
//!
//! ```
//! use mcp_oauth_proxy::{Access, OAuthProxy, Provider, ProviderToken};
//! use mcp_sdk::{Server, mcp_tool};
//!
//! /// Lists the caller's repositories.
//! #[mcp_tool(read_only)]
//! async fn list_repositories(token: &ProviderToken) -> Result<String, reqwest::Error> {
//!     let request = reqwest::Client::new().get("https://api.github.com/user/repos");
//!     let request = request.header("user-agent", "notes").bearer_auth(token.secret());
//!     request.send().await?.text().await
//! }
//!
//! # let (client_id, client_secret) = ("id", "secret");
//! let provider = Provider::github(client_id, client_secret).scopes(["repo"]);
//! let proxy = OAuthProxy::new("https://notes.example.com/mcp", provider, Access::organization("acme"));
//! let server = Server::new("notes", "1.0.0").tool(ListRepositoriesTool).extension(proxy);
//! ```
//!
//! Register `https://notes.example.com/oauth/callback` as the redirect URI with the provider.
//!
//! # Stored formats
//!
//! Each has version 1. Only a user whom [`Access`] admits causes a write to storage.
//!
//! | Data | Location | Contents |
//! | --- | --- | --- |
//! | Registration | The `client_id` itself | The client's name, its redirect URIs and the hash of its secret |
//! | Pending sign-in | An encrypted cookie | The validated request, for ten minutes |
//! | Grant | One record | The user, the hashes of the code and tokens, and the provider's encrypted tokens |
//! | Grant index | One record for each user | The keys of the user's newest 64 grants |
//!
//! A grant's encryption key is stored only wrapped by each of its tokens. A copy of the storage
//! therefore reveals no token.

mod access;
mod client;
mod crypto;
mod endpoints;
mod grant;
mod page;
mod provider;
mod provider_token;
mod proxy;
mod service;
mod storage;
mod user;
mod verifier;

pub use self::access::Access;
pub use self::provider::Provider;
pub use self::provider_token::ProviderToken;
pub use self::proxy::OAuthProxy;
pub use self::user::User;
