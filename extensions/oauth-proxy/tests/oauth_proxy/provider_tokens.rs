//! The user's token at the provider.

use futures_util::future::join_all;
use mcp_oauth_proxy::Access;

use crate::deployment::Deployment;

#[tokio::test]
async fn a_tool_gets_the_token_and_no_claim_or_debug_form_has_it() {
    let deployment = Deployment::start(Access::anyone()).await;
    let tokens = deployment.sign_in().await;
    assert_eq!(
        deployment
            .call(&tokens, "get_provider_token")
            .await
            .unwrap(),
        "gho_0 ProviderToken { .. }"
    );
    let caller = deployment.call(&tokens, "describe_caller").await.unwrap();
    assert!(caller.contains(r#""login":"ada""#) && !format!("{caller}{tokens}").contains("gho_"));
}

#[tokio::test]
async fn concurrent_calls_refresh_an_expiring_token_once() {
    let deployment = Deployment::start(Access::anyone()).await;
    deployment.provider.state.lock().expires_in = Some(50);
    let tokens = deployment.sign_in().await;
    deployment.provider.state.lock().expires_in = Some(3600);
    for text in join_all((0..8).map(|_| deployment.call(&tokens, "get_provider_token"))).await {
        assert!(text.unwrap().starts_with("gho_1 "));
    }
    assert_eq!(deployment.provider.state.lock().refresh_count, 1);
}

#[tokio::test]
async fn a_revoked_token_gets_the_challenge_for_a_new_sign_in() {
    for (tool, expires_in) in [("report_rejection", None), ("get_provider_token", Some(50))] {
        let deployment = Deployment::start(Access::anyone()).await;
        deployment.provider.state.lock().expires_in = expires_in;
        let tokens = deployment.sign_in().await;
        deployment.provider.state.lock().is_revoked = true;
        let response = deployment.send_call(&tokens["access_token"], tool).await;
        assert_eq!(response.status(), 401, "{tool}");
        let challenge = response.headers()["www-authenticate"].to_str().unwrap();
        assert!(challenge.contains("invalid_token") && challenge.contains("resource_metadata"));
        assert_eq!(
            deployment.refresh(&tokens).await.1["error"],
            "invalid_grant"
        );
    }
}

#[tokio::test]
async fn an_outage_of_the_provider_signs_nobody_out_and_leaving_the_organization_does() {
    let deployment = Deployment::start(Access::organization("acme")).await;
    deployment.provider.state.lock().expires_in = Some(50);
    let tokens = deployment.sign_in().await;
    deployment.provider.state.lock().is_down = true;
    let (_, tokens) = deployment.refresh(&tokens).await;
    assert!(
        deployment
            .call(&tokens, "get_provider_token")
            .await
            .unwrap()
            .starts_with("gho_0 ")
    );
    deployment.provider.state.lock().is_down = false;
    assert!(
        deployment
            .call(&tokens, "get_provider_token")
            .await
            .unwrap()
            .starts_with("gho_1 ")
    );
    deployment.provider.state.lock().has_left_organization = true;
    assert_eq!(
        deployment.refresh(&tokens).await.1["error"],
        "invalid_grant"
    );
}
