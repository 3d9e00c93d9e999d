//! Claim validation, and the settings for issuers with other claim names.

use mcp_sdk::auth::{JwtVerifier, Protection, Verifier};
use serde_json::{Value, json};

use crate::fixtures::{
    MockIssuer, build_http_client, build_stateless_request, notes, serve_with_url,
};
use crate::protected::{get_status, get_status_and_challenge};

/// The caller's subject and scopes, or the reason that the token is rejected.
async fn describe_verification(
    issuer: &MockIssuer,
    verifier: &JwtVerifier,
    changes: Value,
) -> String {
    let token = issuer.mint_token("notes", changes);
    match verifier.verify(&token, &["notes".to_owned()]).await {
        Ok(caller) => format!("{}: {}", caller.subject(), caller.scopes().join(" ")),
        Err(rejection) => rejection.to_string(),
    }
}

#[tokio::test]
async fn a_token_that_says_it_is_of_another_kind_is_rejected() {
    let issuer = MockIssuer::start().await;
    let verifier = JwtVerifier::new(&issuer.url);
    for (sign, changes) in [
        ("token_use", json!({"token_use": "id"})),
        ("token_use", json!({"token_use": "refresh_token"})),
        ("typ", json!({"typ": "ID"})),
        ("typ", json!({"typ": "Offline"})),
        ("at_hash", json!({"at_hash": "x"})),
        ("c_hash", json!({"c_hash": "x"})),
        ("jti", json!({"ver": 1, "jti": "ID.x"})),
        ("nonce", json!({"nonce": "x", "scope": null})),
    ] {
        assert_eq!(
            describe_verification(&issuer, &verifier, changes).await,
            format!("the token is not an access token, as its `{sign}` shows")
        );
    }
    for changes in [
        json!({"token_use": "access"}),
        json!({"typ": "Bearer", "nonce": "x"}),
        json!({"ver": 1, "jti": "AT.x"}),
    ] {
        assert_eq!(
            describe_verification(&issuer, &verifier, changes).await,
            "first: read"
        );
    }
}

#[tokio::test]
async fn only_a_trusted_client_of_that_issuer_may_omit_the_audience() {
    let (issuer, other) = (MockIssuer::start().await, MockIssuer::start().await);
    let verifier = JwtVerifier::new(&issuer.url)
        .trust_client("job")
        .or_issuer(&other.url);
    let (missing_audience, other_audience) = (
        "the token has no valid `aud`",
        "the token is for another audience",
    );
    for (from, changes, expected) in [
        (
            &issuer,
            json!({"aud": null, "client_id": "job"}),
            "first: read",
        ),
        (
            &issuer,
            json!({"aud": null, "sub": null, "client_id": "job"}),
            "job: read",
        ),
        (
            &issuer,
            json!({"aud": null, "client_id": "shop"}),
            missing_audience,
        ),
        (&issuer, json!({"aud": null}), missing_audience),
        (
            &issuer,
            json!({"aud": 7, "client_id": "job"}),
            missing_audience,
        ),
        (
            &issuer,
            json!({"aud": "mail", "client_id": "job"}),
            other_audience,
        ),
        (
            &issuer,
            json!({"aud": "job", "client_id": "job"}),
            other_audience,
        ),
        (
            &issuer,
            json!({"aud": [], "client_id": "job"}),
            other_audience,
        ),
        (
            &other,
            json!({"aud": null, "client_id": "job"}),
            missing_audience,
        ),
    ] {
        assert_eq!(
            describe_verification(from, &verifier, changes.clone()).await,
            expected,
            "{changes}"
        );
    }
}

#[tokio::test]
async fn scopes_come_from_the_named_claims_and_no_others() {
    let issuer = MockIssuer::start().await;
    let claims = json!({"scp": "a b", "roles": ["c"], "realm": {"roles": ["d"]}, "https://x.example/p": ["e"]});
    let plain = JwtVerifier::new(&issuer.url);
    assert_eq!(
        describe_verification(&issuer, &plain, claims.clone()).await,
        "first: read"
    );
    let named = plain.scope_claims([
        "scp",
        "roles",
        "/realm/roles",
        "https://x.example/p",
        "absent",
    ]);
    assert_eq!(
        describe_verification(&issuer, &named, claims).await,
        "first: a b c d e"
    );
}

#[tokio::test]
async fn clients_are_told_the_prefix_and_tokens_may_have_it_or_not() {
    let issuer = MockIssuer::start().await;
    let url = serve_with_url(|url| {
        let protection = Protection::new(url, JwtVerifier::new(&issuer.url));
        notes().auth(protection.scopes(["read"]).scope_prefix("api://notes/"))
    })
    .await;
    for (scope, expected) in [
        ("read", 200),
        ("api://notes/read", 200),
        ("api://mail/read", 403),
    ] {
        assert_eq!(
            get_status(&url, &issuer.mint_token(&url, json!({"scope": scope}))).await,
            expected
        );
    }
    let write = build_stateless_request(
        &url,
        "tools/call",
        json!({"name": "write", "arguments": {"text": ""}}),
    );
    let (_, challenge) =
        get_status_and_challenge(write.bearer_auth(issuer.mint_token(&url, json!({})))).await;
    assert!(
        challenge.contains(r#"scope="api://notes/read api://notes/write""#),
        "{challenge}"
    );
    let metadata = build_http_client()
        .get(format!("{url}/.well-known/oauth-protected-resource"))
        .send();
    let metadata: Value = metadata.await.unwrap().json().await.unwrap();
    assert_eq!(metadata["scopes_supported"], json!(["api://notes/read"]));
}
