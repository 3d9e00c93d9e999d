//! `cargo mcp logout`

use mcp_sdk::auth::OAuth;

use crate::failure::{Failure, Outcome};
use crate::{credentials, terminal};

const EXAMPLES: &str = "\
Examples:
  cargo mcp logout https://notes.example.com/mcp";

/// Remove a server's saved credentials, and revoke them if their issuer offers that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Logout {
    /// The endpoint that was given to login
    url: String,
}

impl Logout {
    pub(super) async fn run(self) -> Outcome {
        let store = credentials::store()?;
        let removed = store.remove(&self.url).await.map_err(Failure::usage)?;
        let oauth = OAuth::saved(store);
        for credentials in &removed {
            if let Err(error) = oauth.revoke(credentials).await {
                terminal::warning(&format!(
                    "the tokens are removed here, but their issuer has not revoked them: {error}"
                ));
            }
        }
        terminal::note(&match removed.first() {
            Some(credentials) => format!("Signed out of {}.", credentials.server()),
            None => "There is no sign-in for that server.".to_owned(),
        });
        Ok(())
    }
}
