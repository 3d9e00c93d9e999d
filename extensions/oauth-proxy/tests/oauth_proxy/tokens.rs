//! The token and revocation endpoints.

use std::time::Duration;

use mcp_oauth_proxy::Access;
use serde_json::json;

use crate::deployment::{Deployment, REDIRECT_URI, create_server};

#[tokio::test]
async fn a_code_needs_its_verifier_client_redirect_uri_and_resource() {
    let deployment = Deployment::start(Access::anyone()).await;
    let redirect_uri = ("redirect_uri", "http://127.0.0.1:9/callback");
    let code = deployment.obtain_code(&[redirect_uri]).await;
    let other_client = deployment.register_public_client("Editor").await;
    for (overrides, expected) in [
        (
            &[redirect_uri, ("code_verifier", "other")][..],
            "invalid_grant",
        ),
        (&[redirect_uri, ("code_verifier", "")], "invalid_request"),
        (
            &[redirect_uri, ("client_id", &other_client)],
            "invalid_grant",
        ),
        (
            &[redirect_uri, ("resource", "https://other.test/mcp")],
            "invalid_target",
        ),
        (
            &[("redirect_uri", "http://127.0.0.1:10/callback")],
            "invalid_grant",
        ),
    ] {
        assert_eq!(
            deployment.redeem(&code, overrides).await.1["error"],
            expected,
            "{overrides:?}"
        );
    }
    let resource = format!("{}/mcp", deployment.origin);
    assert_eq!(
        deployment
            .redeem(&code, &[redirect_uri, ("resource", &resource)])
            .await
            .0,
        200
    );
}

#[tokio::test]
async fn a_replayed_code_revokes_its_tokens() {
    let deployment = Deployment::start(Access::anyone()).await;
    let code = deployment.obtain_code(&[]).await;
    let (_, tokens) = deployment.redeem(&code, &[]).await;
    assert!(deployment.call(&tokens, "describe_caller").await.is_ok());
    assert_eq!(
        deployment.redeem(&code, &[]).await.1["error"],
        "invalid_grant"
    );
    assert_eq!(deployment.call(&tokens, "describe_caller").await, Err(401));
}

#[tokio::test]
async fn a_client_with_a_secret_must_present_it() {
    let mut deployment = Deployment::start(Access::anyone()).await;
    let (_, client) = deployment
        .register(json!({"redirect_uris": [REDIRECT_URI]}))
        .await;
    deployment.client_id = client["client_id"].as_str().unwrap().to_owned();
    let code = deployment.obtain_code(&[]).await;
    for (secret, status) in [
        ("", 401),
        ("other", 401),
        (client["client_secret"].as_str().unwrap(), 200),
    ] {
        assert_eq!(
            deployment
                .redeem(&code, &[("client_secret", secret)])
                .await
                .0,
            status
        );
    }
}

#[tokio::test]
async fn a_refresh_token_is_valid_until_a_successor_is_used_and_then_ends_the_grant() {
    let deployment = Deployment::start(Access::anyone()).await;
    let first = deployment.sign_in().await;
    let ((_, second), (retry_status, _)) = (
        deployment.refresh(&first).await,
        deployment.refresh(&first).await,
    );
    assert_eq!(retry_status, 200);
    let (_, third) = deployment.refresh(&second).await;
    assert!(deployment.call(&third, "describe_caller").await.is_ok());
    assert_eq!(deployment.refresh(&first).await.1["error"], "invalid_grant");
    assert_eq!(deployment.call(&third, "describe_caller").await, Err(401));
    assert_eq!(deployment.refresh(&third).await.1["error"], "invalid_grant");
}

#[tokio::test]
async fn only_a_live_access_token_of_this_server_is_accepted() {
    let deployment = Deployment::start(Access::anyone()).await;
    let (tokens, code) = (
        deployment.sign_in().await,
        deployment.obtain_code(&[]).await,
    );
    let relabelled = tokens["refresh_token"]
        .as_str()
        .unwrap()
        .replace("mcp_rt1", "mcp_at1");
    let other_tokens = Deployment::start(Access::anyone()).await.sign_in().await;
    for token in [
        &tokens["refresh_token"],
        &json!(relabelled),
        &json!(code),
        &json!("gho_0"),
        &other_tokens["access_token"],
    ] {
        assert_eq!(
            deployment
                .send_call(token, "describe_caller")
                .await
                .status(),
            401,
            "{token}"
        );
    }
    let expiring = Deployment::start_with(Access::anyone(), |proxy| {
        create_server(proxy.access_token_lifetime(Duration::ZERO))
    })
    .await;
    assert_eq!(
        expiring
            .call(&expiring.sign_in().await, "describe_caller")
            .await,
        Err(401)
    );
}

#[tokio::test]
async fn a_token_has_the_granted_scopes_and_loses_them_with_the_membership() {
    let access = Access::anyone()
        .scopes(["read"])
        .or(Access::organization("acme").scopes(["write"]))
        .or(Access::ids(["1"]).scopes(["admin"]));
    let deployment = Deployment::start(access).await;
    let code = deployment
        .obtain_code(&[("scope", "read admin openid")])
        .await;
    let (_, narrow) = deployment.redeem(&code, &[("scope", "write admin")]).await;
    assert!(
        deployment
            .call(&narrow, "describe_caller")
            .await
            .unwrap()
            .starts_with(r#"7 ["read"] "#)
    );
    assert_eq!(deployment.refresh(&narrow).await.1["scope"], "read");
    assert_eq!(
        deployment.provider.state.lock().requested_scope.as_deref(),
        Some("read:org")
    );

    let tokens = deployment.sign_in().await;
    assert_eq!(tokens["scope"], "read write");
    deployment.provider.state.lock().has_left_organization = true;
    assert_eq!(deployment.refresh(&tokens).await.1["scope"], "read");
}

#[tokio::test]
async fn revoking_a_refresh_token_ends_the_grant_and_an_access_token_only_itself() {
    let deployment = Deployment::start(Access::anyone()).await;
    let revoke = async |token: &serde_json::Value| {
        deployment
            .post_form("/revoke", &[("token", token.as_str().unwrap())])
            .await
            .0
    };
    let tokens = deployment.sign_in().await;
    assert_eq!(revoke(&json!("unknown")).await, 200);
    assert_eq!(revoke(&tokens["access_token"]).await, 200);
    assert_eq!(deployment.call(&tokens, "describe_caller").await, Err(401));
    let (_, tokens) = deployment.refresh(&tokens).await;
    assert_eq!(revoke(&tokens["refresh_token"]).await, 200);
    assert_eq!(deployment.call(&tokens, "describe_caller").await, Err(401));
}
