//! Introspection of opaque tokens.

use std::time::Duration;

use jsonwebtoken::get_current_timestamp;
use mcp_sdk::auth::{IntrospectionVerifier, Protection, Verifier};
use serde_json::{Value, json};

use crate::fixtures::{MockIssuer, notes, serve_with_url};
use crate::protected::get_status;

fn verifier(issuer: &MockIssuer) -> IntrospectionVerifier {
    IntrospectionVerifier::new(&issuer.url, "notes", "secret")
}

fn activate(issuer: &MockIssuer, token: &str, audience: &str, changes: Value) {
    let mut claims = issuer.build_claims(audience, changes);
    claims["active"] = true.into();
    issuer.state().introspected.insert(token.to_owned(), claims);
}

async fn server(verifier: IntrospectionVerifier) -> String {
    serve_with_url(|url| notes().auth(Protection::new(url, verifier).scopes(["read"]))).await
}

#[tokio::test]
async fn an_active_token_is_introspected_once_and_outlasts_an_outage() {
    let issuer = MockIssuer::start().await;
    let url = server(verifier(&issuer)).await;
    activate(&issuer, "a+b/c=", &url, json!({}));
    assert_eq!(get_status(&url, "a+b/c=").await, 200);
    assert_eq!(get_status(&url, "made-up").await, 401);
    issuer.state().is_down = true;
    assert_eq!(get_status(&url, "a+b/c=").await, 200);
    let asked = issuer.find_requests("/introspect");
    assert_eq!(asked.len(), 2);
    assert_eq!(asked[0]["authorization"], "Basic bm90ZXM6c2VjcmV0");
    assert_eq!(get_status(&url, "made-up").await, 503);
}

#[tokio::test]
async fn a_response_follows_the_rules_of_a_jwt() {
    let issuer = MockIssuer::start().await;
    let verifier = verifier(&issuer);
    for (changes, expected) in [
        (json!({"aud": "mail"}), "another audience"),
        (json!({"aud": null}), "no valid `aud`"),
        (json!({"sub": null, "client_id": "job"}), "no valid `sub`"),
        (json!({"iss": "https://other.example"}), "another issuer"),
        (json!({"exp": get_current_timestamp() - 1}), "expired"),
        (
            json!({"token_type": "refresh_token"}),
            "not an access token",
        ),
        (json!({"cnf": {"jkt": "x"}}), "bound to a key"),
    ] {
        activate(&issuer, "token", "notes", changes);
        let rejection = verifier
            .verify("token", &["notes".into()])
            .await
            .unwrap_err();
        assert!(
            rejection.to_string().contains(expected) && !rejection.is_unavailable(),
            "{rejection}"
        );
    }
    activate(&issuer, "token", "notes", json!({"iss": null, "exp": null}));
    let caller = verifier.verify("token", &["notes".into()]).await.unwrap();
    assert_eq!(
        (caller.subject(), caller.issuer()),
        ("first", Some(&*issuer.url))
    );
    let from_the_cache = verifier.verify("token", &["mail".into()]).await;
    assert!(
        from_the_cache
            .unwrap_err()
            .to_string()
            .contains("another audience")
    );
}

#[tokio::test]
async fn a_revoked_token_stops_once_it_has_left_the_cache() {
    let issuer = MockIssuer::start().await;
    for (max_age, capacity) in [(Duration::ZERO, 10), (Duration::MAX, 1)] {
        let url = server(verifier(&issuer).cache(max_age, capacity)).await;
        for token in ["first", "second"] {
            activate(&issuer, token, &url, json!({}));
            assert_eq!(get_status(&url, token).await, 200);
        }
        issuer.state().introspected.clear();
        assert_eq!(get_status(&url, "first").await, 401);
    }
}

#[tokio::test]
async fn the_servers_own_wrong_secret_is_not_blamed_on_the_caller() {
    let issuer = MockIssuer::start().await;
    issuer.state().metadata =
        json!({"introspection_endpoint_auth_methods_supported": ["client_secret_post"]});
    issuer.state().rejection_rule = Some(|what, form| {
        (what == "/introspect" && form["client_secret"] != "secret")
            .then_some((401, "invalid_client"))
    });
    for (secret, expected) in [("secret", 200), ("wrong", 503)] {
        let url = server(IntrospectionVerifier::new(&issuer.url, "notes", secret)).await;
        activate(&issuer, "token", &url, json!({}));
        assert_eq!(get_status(&url, "token").await, expected);
    }
}
