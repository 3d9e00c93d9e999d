//! The file in which `login` leaves credentials for the other commands.

use std::path::PathBuf;

use mcp_sdk::auth::{FileStore, OAuth};

use crate::failure::{Failure, Outcome};
use crate::terminal;

pub(crate) fn store() -> Outcome<FileStore> {
    let path = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let directory = path("XDG_CONFIG_HOME")
        .filter(|directory| directory.is_absolute())
        .or_else(|| path("APPDATA").filter(|_| cfg!(windows)))
        .or_else(|| Some(path("HOME")?.join(".config")));
    let file = path("MCP_CREDENTIALS")
        .or_else(|| Some(directory?.join("cargo-mcp").join("credentials.json")));
    file.map(FileStore::new).ok_or_else(|| {
        Failure::usage("there is no home directory for credentials; name a file in MCP_CREDENTIALS")
    })
}

/// The settings that use the sign-in for `url`, if there is one.
pub(crate) async fn saved(url: &str) -> Option<OAuth> {
    let store = store().ok()?;
    match store.find(url).await {
        Ok(saved) => Some(OAuth::saved(store).issuer(saved.first()?.issuer())),
        // Connecting says what is wrong with the URL.
        Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => None,
        Err(error) => {
            terminal::warning(&format!("no saved sign-in is used: {error}"));
            None
        }
    }
}
