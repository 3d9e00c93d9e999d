//! Issuers with requirements that their metadata does not declare.

use mcp_sdk::auth::{AuthErrorKind, ClientIdentity, FileStore, OAuth, SecretMethod};
use serde_json::json;

use crate::fixtures::{Form, INSTANT_USER, MockIssuer, serve_notes};
use crate::sign_in::{connect, expect_auth_error};

fn user() -> OAuth {
    OAuth::authorization_code(INSTANT_USER)
}

fn service() -> OAuth {
    OAuth::client_credentials(ClientIdentity::new("job").secret("secret")).trust_discovered_issuer()
}

/// The parameter `name` of each request for `what`.
fn get_parameters(issuer: &MockIssuer, what: &str, name: &str) -> Vec<String> {
    let value = |form: &Form| form.get(name).cloned().unwrap_or_default();
    issuer.find_requests(what).iter().map(value).collect()
}

async fn with_both_secret_methods() -> (MockIssuer, String) {
    let issuer = MockIssuer::start().await;
    issuer.state().metadata = json!({"token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"]});
    issuer
        .state()
        .registration
        .insert("client_secret".into(), "secret".into());
    let url = serve_notes(&issuer).await;
    (issuer, url)
}

#[tokio::test]
async fn the_secret_goes_in_the_form_unless_the_user_chooses_the_header() {
    let (issuer, url) = with_both_secret_methods().await;
    for oauth in [user(), service()] {
        connect(&url, oauth.clone()).await.unwrap();
        connect(&url, oauth.secret_method(SecretMethod::Basic))
            .await
            .unwrap();
    }
    assert_eq!(
        get_parameters(&issuer, "/register", "token_endpoint_auth_method"),
        ["client_secret_post", "client_secret_basic"]
    );
    for grant in ["authorization_code", "client_credentials"] {
        assert_eq!(
            get_parameters(&issuer, grant, "client_secret"),
            ["secret", ""]
        );
        let headers = get_parameters(&issuer, grant, "authorization");
        assert!(
            headers[0].is_empty() && headers[1].starts_with("Basic "),
            "{headers:?}"
        );
    }
}

#[tokio::test]
async fn a_client_that_the_issuer_knows_only_by_the_header_still_gets_its_token() {
    let (issuer, url) = with_both_secret_methods().await;
    issuer.state().rejection_rule = Some(|_, form| {
        form.contains_key("client_secret")
            .then_some((401, "invalid_client"))
    });
    connect(&url, service()).await.unwrap();
    let chosen = connect(&url, service().secret_method(SecretMethod::Post)).await;
    assert!(
        expect_auth_error(chosen)
            .to_string()
            .contains("invalid_client")
    );
    assert_eq!(
        get_parameters(&issuer, "client_credentials", "client_secret"),
        ["secret", "", "secret"]
    );
}

#[tokio::test]
async fn a_client_registers_its_scopes_and_again_when_they_widen() {
    let issuer = MockIssuer::start().await;
    issuer.state().metadata = json!({"scopes_supported": ["offline_access"]});
    issuer
        .state()
        .registration
        .insert("scope".into(), "".into());
    let client = connect(&serve_notes(&issuer).await, user()).await.unwrap();
    client.write("a".into()).await.unwrap();
    let expected = ["read offline_access", "read offline_access write"];
    assert_eq!(get_parameters(&issuer, "/register", "scope"), expected);
    assert_eq!(get_parameters(&issuer, "/authorize", "scope"), expected);
}

#[tokio::test]
async fn an_issuer_that_rejects_scopes_in_a_registration_gets_one_without() {
    let issuer = MockIssuer::start().await;
    issuer.state().rejection_rule = Some(|what, form| {
        (what == "/register" && form.contains_key("scope"))
            .then_some((400, "invalid_client_metadata"))
    });
    let client = connect(&serve_notes(&issuer).await, user()).await.unwrap();
    client.write("a".into()).await.unwrap();
    assert_eq!(get_parameters(&issuer, "/register", "scope"), ["read", ""]);
}

#[tokio::test]
async fn consent_goes_with_offline_access_at_an_openid_issuer() {
    let issuer = MockIssuer::start().await;
    let url = serve_notes(&issuer).await;
    for (scopes, oauth) in [
        (json!(["openid", "offline_access"]), user()),
        (json!(["openid"]), user().scopes(["offline_access"])),
        (json!(["openid"]), user()),
        (json!(["offline_access"]), user()),
        (json!(["openid", "offline_access"]), user().prompt("login")),
    ] {
        issuer.state().metadata = json!({"scopes_supported": scopes});
        connect(&url, oauth).await.unwrap();
    }
    assert_eq!(
        get_parameters(&issuer, "/authorize", "prompt"),
        ["consent", "consent", "", "", "login"]
    );
}

#[tokio::test]
async fn unlisted_pkce_needs_the_setting_that_the_error_names() {
    let issuer = MockIssuer::start().await;
    let url = serve_notes(&issuer).await;
    issuer.state().metadata = json!({"code_challenge_methods_supported": null});
    let rejection = expect_auth_error(connect(&url, user()).await).to_string();
    assert!(rejection.contains("OAuth::assume_pkce"), "{rejection}");
    connect(&url, user().assume_pkce()).await.unwrap();
    assert_eq!(
        get_parameters(&issuer, "/authorize", "code_challenge_method"),
        ["S256"]
    );
}

#[tokio::test]
async fn fixed_scopes_are_never_widened() {
    let issuer = MockIssuer::start().await;
    let oauth = user().only_scopes(["read"]);
    let client = connect(&serve_notes(&issuer).await, oauth).await.unwrap();
    let rejection = expect_auth_error(client.write("a".into()).await);
    assert_eq!(rejection.kind(), AuthErrorKind::InsufficientScope);
    assert_eq!(get_parameters(&issuer, "/authorize", "scope"), ["read"]);
}

#[tokio::test]
async fn credentials_that_an_editor_saved_with_a_byte_order_mark_still_serve() {
    let (issuer, directory) = (MockIssuer::start().await, tempfile::tempdir().unwrap());
    let (url, store) = (
        serve_notes(&issuer).await,
        FileStore::new(directory.path().join("saved")),
    );
    user().store(store.clone()).sign_in(&url).await.unwrap();
    let text = std::fs::read_to_string(store.path()).unwrap();
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        std::fs::write(store.path(), bytes).unwrap();
        connect(&url, OAuth::saved(store.clone())).await.unwrap();
    }
}
