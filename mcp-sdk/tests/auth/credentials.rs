//! Credentials that outlive a client.

use std::fs;
use std::path::PathBuf;

use futures::future::try_join_all;
use mcp_sdk::auth::{AuthErrorKind, CredentialStore, Credentials, FileStore, OAuth};
use mcp_sdk::{CallError, Client};
use serde_json::{Value, json};

use crate::fixtures::{INSTANT_USER, MockIssuer, NotesClient, serve_notes};
use crate::sign_in::expect_auth_error;

const FIXTURE: &str = include_str!("../fixtures/credentials-v1.json");

/// A store in a directory that does not exist yet. Dropping it deletes the directory.
struct Scratch {
    directory: PathBuf,
    store: FileStore,
}

impl Scratch {
    fn new() -> Self {
        let directory =
            std::env::temp_dir().join(format!("mcp-sdk-credentials-{:x}", fastrand::u64(..)));
        Self {
            store: FileStore::new(directory.join("credentials.json")),
            directory,
        }
    }

    fn with(text: &str) -> Self {
        let scratch = Self::new();
        fs::create_dir(&scratch.directory).unwrap();
        fs::write(scratch.store.path(), text).unwrap();
        scratch
    }

    async fn connect_as_user(issuer: &MockIssuer) -> (Self, String) {
        let (scratch, url) = (Self::new(), serve_notes(issuer).await);
        OAuth::authorization_code(INSTANT_USER)
            .store(scratch.store.clone())
            .sign_in(&url)
            .await
            .unwrap();
        (scratch, url)
    }

    async fn connect(&self, url: &str) -> Result<NotesClient, CallError> {
        Client::builder()
            .auth(OAuth::saved(self.store.clone()))
            .connect(url)
            .await
            .map(NotesClient::from)
    }

    fn text(&self) -> String {
        fs::read_to_string(self.store.path()).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}

fn example(server: &str) -> Credentials {
    let mut entry = serde_json::from_str::<Value>(FIXTURE).unwrap()["credentials"][0].take();
    entry["server"] = json!(server);
    serde_json::from_value(entry).unwrap()
}

#[tokio::test]
async fn version_1_of_the_file_is_read_and_written_unchanged() {
    let scratch = Scratch::with(FIXTURE);
    let server = "https://notes.example.com/mcp";
    assert!(
        scratch
            .store
            .load("https://other.example.com", server)
            .await
            .unwrap()
            .is_none()
    );
    let saved = scratch
        .store
        .load("https://login.example.com", server)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(saved.scopes(), ["read", "offline_access"]);
    assert!(!format!("{saved:?}").contains("secret"));
    scratch.store.save(&saved).await.unwrap();
    assert_eq!(scratch.text(), FIXTURE.replace("\r\n", "\n"));
    assert_eq!(
        scratch
            .store
            .find("HTTPS://Notes.example.com:443/mcp/?a=1")
            .await
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn a_newer_or_corrupt_file_is_named_and_left_alone() {
    let damaged = FIXTURE.replace("1790003570000", "\"secret-misplaced\"");
    for (text, cause) in [
        (r#"{"version": 2, "vault": []}"#, "version 2"),
        (&FIXTURE[..200], "line"),
        (&damaged, "line 24"),
    ] {
        let scratch = Scratch::with(text);
        let error = scratch
            .store
            .save(&example("https://a.example"))
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(cause)
                && error.contains("credentials.json")
                && !error.contains("secret"),
            "{error}"
        );
        assert_eq!(scratch.text(), text);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_the_file() {
    use std::os::unix::fs::PermissionsExt;
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let scratch = Scratch::new();
    scratch
        .store
        .save(&example("https://a.example"))
        .await
        .unwrap();
    assert_eq!(
        (mode(scratch.store.path()), mode(&scratch.directory)),
        (0o600, 0o700)
    );
    fs::set_permissions(scratch.store.path(), fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(
        scratch.directory.join("credentials.json.new"),
        "left by a crash",
    )
    .unwrap();
    scratch
        .store
        .save(&example("https://b.example"))
        .await
        .unwrap();
    assert_eq!(mode(scratch.store.path()), 0o600);
}

#[tokio::test]
async fn concurrent_writers_lose_nothing() {
    let scratch = Scratch::new();
    let all: Vec<_> = (0..12)
        .map(|n| example(&format!("https://{n}.example")))
        .collect();
    try_join_all(all.iter().map(|one| scratch.store.save(one)))
        .await
        .unwrap();
    assert_eq!(
        scratch
            .store
            .remove("https://3.example")
            .await
            .unwrap()
            .len(),
        1
    );
    assert_eq!(scratch.text().matches("\"issuer\"").count(), 11);
}

#[tokio::test]
async fn later_clients_use_a_sign_in_and_share_its_refresh() {
    let issuer = MockIssuer::start().await;
    let (scratch, url) = Scratch::connect_as_user(&issuer).await;
    let clients = try_join_all((0..5).map(|_| scratch.connect(&url)))
        .await
        .unwrap();
    issuer.state().access_tokens.clear();
    try_join_all(clients.iter().map(|client| client.whoami().into_future()))
        .await
        .unwrap();
    assert_eq!(
        (
            issuer.find_requests("/authorize").len(),
            issuer.find_requests("refresh_token").len()
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn with_a_known_issuer_the_saved_token_needs_no_discovery() {
    let issuer = MockIssuer::start().await;
    let (scratch, url) = Scratch::connect_as_user(&issuer).await;
    issuer.state().requests.clear();
    let oauth = OAuth::saved(scratch.store.clone()).issuer(&issuer.url);
    Client::builder().auth(oauth).connect(url).await.unwrap();
    assert!(issuer.state().requests.is_empty());
}

#[tokio::test]
async fn saved_credentials_serve_their_own_server_and_scopes_alone() {
    let issuer = MockIssuer::start().await;
    let (scratch, url) = Scratch::connect_as_user(&issuer).await;
    assert_eq!(
        expect_auth_error(scratch.connect(&serve_notes(&issuer).await).await).kind(),
        AuthErrorKind::SignInRequired
    );
    let error = expect_auth_error(
        scratch
            .connect(&url)
            .await
            .unwrap()
            .write(String::new())
            .await,
    );
    assert!(
        error.kind() == AuthErrorKind::SignInRequired && error.to_string().contains("read write"),
        "{error}"
    );
}

#[tokio::test]
async fn revoked_credentials_need_a_new_sign_in() {
    let issuer = MockIssuer::start().await;
    let (scratch, url) = Scratch::connect_as_user(&issuer).await;
    let saved = scratch.store.find(&url).await.unwrap().remove(0);
    assert!(
        OAuth::saved(scratch.store.clone())
            .revoke(&saved)
            .await
            .unwrap()
    );
    issuer.state().access_tokens.clear();
    assert_eq!(
        expect_auth_error(scratch.connect(&url).await).kind(),
        AuthErrorKind::SignInRequired
    );
    assert!(!scratch.text().contains("secret-refresh"));
}
