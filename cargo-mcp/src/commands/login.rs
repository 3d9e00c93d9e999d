//! `cargo mcp login`

use std::process::{Command, Stdio};

use mcp_sdk::auth::{AuthErrorKind, ClientIdentity, Loopback, OAuth, SecretMethod};

use crate::failure::{Failure, Outcome};
use crate::terminal::text;
use crate::{credentials, terminal};

const EXAMPLES: &str = "\
The other commands then use and refresh the credentials. They are in $MCP_CREDENTIALS, or else in
cargo-mcp/credentials.json under $XDG_CONFIG_HOME, ~/.config or %APPDATA%.

Examples:
  cargo mcp login https://notes.example.com/mcp
  cargo mcp login https://notes.example.com/mcp --scope notes:write --no-browser
  cargo mcp login https://notes.example.com/mcp --client-id my-app --redirect-uri http://localhost:8400/callback";

/// Sign in to a server, in a browser
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Login {
    /// The server's endpoint
    url: String,
    /// Also request this scope, or several separated by spaces
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Use a client that is registered with the issuer; its secret, if any, is in $MCP_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Use the client ID metadata document at this URL
    #[arg(long, value_name = "URL", conflicts_with = "client_id")]
    client_metadata: Option<String>,
    /// Reject any other issuer; required with $MCP_CLIENT_SECRET
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Listen at http://127.0.0.1:PORT/callback [default: any free port]
    #[arg(long)]
    port: Option<u16>,
    /// Listen at this loopback URL, exactly as the client is registered
    #[arg(long, value_name = "URL", conflicts_with = "port")]
    redirect_uri: Option<String>,
    /// Print the address of the sign-in page, and open no browser
    #[arg(long)]
    no_browser: bool,
    /// Use PKCE with an issuer that does not list it, such as Entra ID or Cognito
    #[arg(long, help_heading = "Identity providers")]
    assume_pkce: bool,
    /// Send no `resource`, which Entra ID can reject; the scopes alone then determine the token's audience
    #[arg(long, help_heading = "Identity providers")]
    omit_resource: bool,
    /// Send this `audience`, for Auth0
    #[arg(long, value_name = "ID", help_heading = "Identity providers")]
    audience: Option<String>,
    /// Send this `prompt`, such as select_account [default: consent, for an OpenID refresh token]
    #[arg(long, value_name = "VALUE", help_heading = "Identity providers")]
    prompt: Option<String>,
    /// Send the client's secret in the header (basic) or in the form (post)
    #[arg(long, value_name = "METHOD", value_parser = ["basic", "post"], help_heading = "Identity providers")]
    secret_method: Option<String>,
}

impl Login {
    pub(super) async fn run(self) -> Outcome {
        let (store, should_open_browser) = (credentials::store()?, !self.no_browser);
        let show = move |page: &str| {
            terminal::note(&format!("Sign in at this address:\n\n  {page}\n"));
            if should_open_browser && let Err(cause) = open_browser(page) {
                terminal::warning(&format!(
                    "cannot start a browser ({cause}); open the address yourself"
                ));
            }
        };
        let agent = match &self.redirect_uri {
            Some(uri) => Loopback::bind_uri(uri, show).await,
            None => Loopback::bind(self.port.unwrap_or(0), show).await,
        };
        let agent = agent.map_err(|cause| {
            let flag = if self.redirect_uri.is_some() {
                "--redirect-uri"
            } else {
                "--port"
            };
            Failure::usage(format!(
                "cannot listen for the browser's redirect: {cause}; choose another {flag}"
            ))
        })?;
        let scopes = self
            .scopes
            .iter()
            .flat_map(|scopes| scopes.split_whitespace());
        let mut oauth = OAuth::authorization_code(agent)
            .client_name("cargo mcp")
            .scopes(scopes)
            .store(store.clone());
        if let Some(id) = self.client_id {
            oauth = oauth.client(match std::env::var("MCP_CLIENT_SECRET") {
                Ok(secret) if !secret.is_empty() => ClientIdentity::new(id).secret(secret),
                _ => ClientIdentity::new(id),
            });
        }
        if let Some(document) = self.client_metadata {
            oauth = oauth.metadata_document(document);
        }
        if let Some(issuer) = self.issuer {
            oauth = oauth.issuer(issuer);
        }
        if self.assume_pkce {
            oauth = oauth.assume_pkce();
        }
        if self.omit_resource {
            oauth = oauth.omit_resource();
        }
        if let Some(audience) = self.audience {
            oauth = oauth.audience(audience);
        }
        if let Some(prompt) = self.prompt {
            oauth = oauth.prompt(prompt);
        }
        if let Some(method) = self.secret_method {
            oauth = oauth.secret_method(match method.as_str() {
                "basic" => SecretMethod::Basic,
                _ => SecretMethod::Post,
            });
        }
        let saved = oauth
            .sign_in(&self.url)
            .await
            .map_err(|cause| match cause.kind() {
                AuthErrorKind::Denied => Failure::Negative(cause.to_string()),
                _ => Failure::usage(cause),
            })?;
        let (server, issuer, file) = (
            saved.server(),
            text::escape_line(saved.issuer()),
            store.path().display(),
        );
        terminal::note(&format!(
            "Signed in to {server} through {issuer}. The credentials are in {file}."
        ));
        Ok(())
    }
}

fn open_browser(page: &str) -> std::io::Result<()> {
    let mut command = match std::env::var_os("BROWSER").filter(|name| !name.is_empty()) {
        Some(named) => {
            let mut browser = Command::new(named);
            browser.arg(page);
            browser
        }
        // Not `open::that_detached`, which would pass the client's secret on.
        None => open::commands(page).swap_remove(0),
    };
    // Ctrl-C here must not close a browser that this has started.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.env_remove("MCP_CLIENT_SECRET").stdin(Stdio::null());
    command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map(drop)
}
