//! The recipes of `docs/identity-providers.md`, against mock issuers that imitate each provider.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use mcp_sdk::auth::{
    ClientIdentity, FileStore, JwtVerifier, Loopback, OAuth, Protection, SigningKey, Verifier,
};
use serde_json::{Value, json};
use test_support::issuer::{ClaimsRule, get_rsa_key_pem};

use crate::fixtures::{Form, INSTANT_USER, MockIssuer, notes, open_in_browser, serve_with_url};
use crate::protected::get_status;
use crate::sign_in::{connect, expect_auth_error};

/// What distinguishes one provider from another.
struct ProviderProfile {
    path: &'static str,
    metadata: Value,
    grant: ClaimsRule,
}

impl ProviderProfile {
    async fn start(self) -> MockIssuer {
        MockIssuer::start_provider(self.path, self.metadata, self.grant).await
    }
}

fn user(provider: &MockIssuer) -> OAuth {
    let oauth = OAuth::authorization_code(INSTANT_USER).client(ClientIdentity::new("app"));
    oauth.issuer(&provider.url)
}

fn service(provider: &MockIssuer) -> OAuth {
    OAuth::client_credentials(ClientIdentity::new("job").secret("secret")).issuer(&provider.url)
}

async fn server(verifier: JwtVerifier, prefix: &str) -> String {
    serve_with_url(|url| {
        notes().auth(
            Protection::new(url, verifier)
                .scopes(["read"])
                .scope_prefix(prefix),
        )
    })
    .await
}

/// Signs in, and calls a tool that needs a further scope.
async fn assert_signs_in(url: &str, oauth: OAuth, subject: &str) {
    let client = connect(url, oauth).await.unwrap();
    assert_eq!(client.whoami().await.unwrap(), subject);
    assert_eq!(client.write("note".into()).await.unwrap(), 4);
}

fn is_service(form: &Form) -> bool {
    form["user"] == "service"
}

fn entra() -> ProviderProfile {
    ProviderProfile {
        path: "/tenant/v2.0",
        metadata: json!({
            "token_endpoint_auth_methods_supported": ["client_secret_post", "private_key_jwt", "client_secret_basic"],
            "scopes_supported": ["openid", "profile", "email", "offline_access"],
        }),
        grant: |form| {
            let ours = form["scope"]
                .split(' ')
                .filter_map(|scope| scope.strip_prefix("api://API/"));
            let scopes = ours.collect::<Vec<_>>().join(" ");
            match (is_service(form), scopes.as_str()) {
                _ if form
                    .get("redirect_uri")
                    .is_some_and(|uri| uri.contains("127.0.0.1")) =>
                {
                    Err("invalid_request")
                }
                _ if form.contains_key("resource") => Err("invalid_target"),
                (true, ".default") => Ok(
                    json!({"ver": "2.0", "aud": "API", "azp": "job", "sub": "job", "roles": ["read", "write"]}),
                ),
                (true, _) | (_, "") => Err("invalid_scope"),
                _ => Ok(
                    json!({"ver": "2.0", "aud": "API", "azp": "app", "sub": "user", "scp": scopes}),
                ),
            }
        },
    }
}

async fn entra_server(provider: &MockIssuer) -> String {
    let verifier = JwtVerifier::new(&provider.url).audience("API");
    server(verifier.scope_claims(["scp", "roles"]), "api://API/").await
}

#[tokio::test]
async fn entra_id_serves_a_user_and_a_service() {
    let provider = entra().start().await;
    let url = entra_server(&provider).await;
    let browser = Loopback::bind_uri("http://localhost:0/callback", open_in_browser)
        .await
        .unwrap();
    let for_user = OAuth::authorization_code(browser)
        .client(ClientIdentity::new("app"))
        .issuer(&provider.url);
    let for_user = for_user.assume_pkce().omit_resource();
    assert_signs_in(&url, for_user.prompt("select_account"), "user").await;
    let for_service = service(&provider).omit_resource();
    assert_signs_in(&url, for_service.only_scopes(["api://API/.default"]), "job").await;
}

#[tokio::test]
async fn a_saved_sign_in_refreshes_with_no_resource_if_it_began_with_none() {
    let (provider, directory) = (entra().start().await, tempfile::tempdir().unwrap());
    let (url, store) = (
        entra_server(&provider).await,
        FileStore::new(directory.path().join("saved")),
    );
    let oauth = user(&provider)
        .assume_pkce()
        .omit_resource()
        .store(store.clone());
    oauth.sign_in(&url).await.unwrap();
    let mut saved: Value = serde_json::from_slice(&std::fs::read(store.path()).unwrap()).unwrap();
    saved["credentials"][0]["token"]["access"] = "stale".into();
    std::fs::write(store.path(), saved.to_string()).unwrap();
    connect(&url, OAuth::saved(store)).await.unwrap();
}

#[tokio::test]
async fn cognito_serves_a_user_and_a_service() {
    let profile = ProviderProfile {
        path: "/eu-west-1_pool",
        metadata: json!({
            "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
            "scopes_supported": ["openid", "email", "phone", "profile"],
        }),
        grant: |form| match is_service(form) {
            true => Ok(
                json!({"token_use": "access", "client_id": "job", "sub": "job", "scope": form["scope"]}),
            ),
            false => Ok(
                json!({"token_use": "access", "client_id": "app", "sub": "user", "scope": form["scope"], "aud": form["resource"]}),
            ),
        },
    };
    let provider = profile.start().await;
    let verifier = JwtVerifier::new(&provider.url).trust_client("job");
    let url = server(verifier, "https://notes.example.com/mcp/").await;
    assert_signs_in(&url, user(&provider).assume_pkce(), "user").await;
    assert_signs_in(&url, service(&provider), "job").await;
    let id_token = provider.mint_token("", json!({"token_use": "id", "aud": "job", "sub": "user"}));
    assert_eq!(get_status(&url, &id_token).await, 401);
}

#[tokio::test]
async fn okta_serves_a_user_and_a_service_with_a_key() {
    let profile = ProviderProfile {
        path: "/oauth2/default",
        metadata: json!({"code_challenge_methods_supported": ["S256"], "scopes_supported": ["openid", "offline_access"]}),
        grant: |form| {
            if let Some(assertion) = form.get("client_assertion") {
                let assertion =
                    jsonwebtoken::dangerous::insecure_decode::<Value>(assertion).unwrap();
                if assertion.claims["aud"] != form["endpoint"] {
                    return Err("invalid_client");
                }
            }
            let subject = if is_service(form) { "job" } else { "user" };
            let scopes: Vec<_> = form["scope"].split(' ').collect();
            Ok(
                json!({"ver": 1, "jti": "AT.x", "aud": "api://notes", "cid": form["client_id"], "sub": subject, "scp": scopes}),
            )
        },
    };
    let provider = profile.start().await;
    let url = server(JwtVerifier::new(&provider.url).audience("api://notes"), "").await;
    assert_signs_in(&url, user(&provider), "user").await;
    let job = ClientIdentity::new("job").key(SigningKey::from_pem(get_rsa_key_pem()).unwrap());
    let rejection = expect_auth_error(
        connect(
            &url,
            OAuth::client_credentials(job.clone()).issuer(&provider.url),
        )
        .await,
    );
    assert!(
        rejection.to_string().contains("invalid_client"),
        "{rejection}"
    );
    assert_signs_in(
        &url,
        OAuth::client_credentials(job.assert_to_endpoint()).issuer(&provider.url),
        "job",
    )
    .await;
}

#[tokio::test]
async fn auth0_serves_a_user_and_a_service() {
    let profile = ProviderProfile {
        path: "/",
        metadata: json!({"code_challenge_methods_supported": ["S256", "plain"], "scopes_supported": ["openid", "offline_access"]}),
        grant: |form| {
            let audience = form.get("audience").ok_or("access_denied")?;
            Ok(match is_service(form) {
                true => {
                    json!({"aud": audience, "sub": "job@clients", "gty": "client-credentials", "scope": "read write"})
                }
                false => {
                    json!({"aud": [audience, "https://tenant.example/userinfo"], "sub": "auth0|1", "scope": "offline_access", "permissions": ["read", "write"]})
                }
            })
        },
    };
    let provider = profile.start().await;
    let verifier = JwtVerifier::new(&provider.url).scope_claims(["scope", "permissions"]);
    let url = server(verifier, "").await;
    assert_signs_in(&url, user(&provider).audience(&url), "auth0|1").await;
    assert_signs_in(&url, service(&provider).audience(&url), "job@clients").await;
}

fn keycloak() -> ProviderProfile {
    ProviderProfile {
        path: "/realms/staff",
        metadata: json!({"code_challenge_methods_supported": ["plain", "S256"], "scopes_supported": ["openid", "offline_access", "read", "write"]}),
        grant: |form| {
            let subject = if is_service(form) { "job" } else { "user" };
            Ok(
                json!({"typ": "Bearer", "aud": [form["resource"], "account"], "sub": subject, "scope": format!("profile {}", form["scope"])}),
            )
        },
    }
}

#[tokio::test]
async fn keycloak_serves_a_user_and_a_service() {
    let provider = keycloak().start().await;
    let url = server(JwtVerifier::new(&provider.url), "").await;
    assert_signs_in(&url, user(&provider), "user").await;
    assert_signs_in(&url, service(&provider), "job").await;
    let id_token = provider.mint_token("", json!({"typ": "ID", "aud": url, "sub": "user"}));
    assert_eq!(get_status(&url, &id_token).await, 401);
}

#[tokio::test]
async fn an_rsa_key_verifies_however_its_numbers_are_encoded() {
    let provider = keycloak().start().await;
    let token = provider.mint_token("", json!({"aud": "notes", "sub": "user"}));
    let with_zero = [
        vec![0],
        URL_SAFE_NO_PAD
            .decode(provider.build_jwks()[0]["n"].as_str().unwrap())
            .unwrap(),
    ]
    .concat();
    for (name, spelling) in [
        ("n", URL_SAFE_NO_PAD.encode(&with_zero)),
        ("n", STANDARD.encode(&with_zero)),
        ("e", "AAEAAQ==".to_owned()),
    ] {
        provider.state().jwk_overrides[name] = spelling.into();
        let verifier = JwtVerifier::new(&provider.url);
        verifier.verify(&token, &["notes".into()]).await.unwrap();
    }
}
