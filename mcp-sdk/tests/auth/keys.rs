//! An issuer's keys: rotation, the cache, and outages.

use std::time::Duration;

use futures::future::join_all;
use jsonwebtoken::get_current_timestamp;
use mcp_sdk::auth::{JwtVerifier, Verifier};
use serde_json::json;

use crate::fixtures::MockIssuer;
use crate::protected::{get_status, start_issuer_and_server, whoami};

#[tokio::test]
async fn keys_rotate_without_a_restart() {
    let (issuer, url) = start_issuer_and_server().await;
    let old = issuer.mint_token(&url, json!({}));
    assert_eq!(get_status(&url, &old).await, 200);
    issuer.add_key();
    issuer.state().keys.remove(0);
    assert_eq!(
        get_status(&url, &issuer.mint_token(&url, json!({}))).await,
        200
    );
    assert_eq!(get_status(&url, &old).await, 401);
}

#[tokio::test]
async fn a_withdrawn_key_stops_working_when_the_cache_is_old() {
    let issuer = MockIssuer::start().await;
    let verifier = JwtVerifier::new(&issuer.url).audience("notes");
    let token = issuer.mint_token("notes", json!({}));
    verifier.verify(&token, &[]).await.unwrap();
    issuer.state().keys.clear();
    verifier.verify(&token, &[]).await.unwrap();
    advance_clock(Duration::from_secs(301)).await;
    assert!(
        !verifier
            .verify(&token, &[])
            .await
            .unwrap_err()
            .is_unavailable()
    );
}

#[tokio::test]
async fn a_token_that_was_seen_before_is_still_checked_for_audience_and_expiry() {
    let issuer = MockIssuer::start().await;
    let verifier = JwtVerifier::new(&issuer.url).leeway(Duration::ZERO);
    let (notes, mail) = (["notes".to_owned()], ["mail".to_owned()]);
    let token = issuer.mint_token("notes", json!({}));
    let first = verifier.verify(&token, &notes).await.unwrap();
    let again = verifier.verify(&token, &notes).await.unwrap();
    assert!(
        std::ptr::eq(first.claims(), again.claims()),
        "decoded twice"
    );
    let rejection = verifier.verify(&token, &mail).await.unwrap_err();
    assert_eq!(rejection.to_string(), "the token is for another audience");
    let (signed, _) = token.rsplit_once('.').unwrap();
    let other = issuer.mint_token("mail", json!({}));
    let forged = format!("{signed}.{}", other.rsplit_once('.').unwrap().1);
    assert!(verifier.verify(&forged, &notes).await.is_err());

    // Token expiry uses the system clock, which a test cannot advance.
    let (short_lived, end) = loop {
        let end = get_current_timestamp() + 1;
        let short_lived = issuer.mint_token("notes", json!({"exp": end}));
        if verifier.verify(&short_lived, &notes).await.is_ok() {
            break (short_lived, end);
        }
        assert!(get_current_timestamp() > end);
    };
    while get_current_timestamp() <= end {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let rejection = verifier.verify(&short_lived, &notes).await.unwrap_err();
    assert_eq!(rejection.to_string(), "the token has expired");
}

async fn advance_clock(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn tokens_with_unknown_keys_share_their_fetches() {
    let (issuer, other_issuer) = (MockIssuer::start().await, MockIssuer::start().await);
    let verifier = JwtVerifier::new(&issuer.url);
    let token = other_issuer.mint_token("notes", json!({"iss": issuer.url}));
    let outcomes = join_all((0..50).map(|_| verifier.verify(&token, &[]))).await;
    assert!(outcomes.iter().all(Result::is_err));
    assert!(issuer.find_requests("/keys").len() <= 2);
}

#[tokio::test]
async fn an_issuer_that_is_down_is_503_and_not_401() {
    let (issuer, url) = start_issuer_and_server().await;
    let token = issuer.mint_token(&url, json!({}));
    issuer.state().is_down = true;
    let response = whoami(&url).bearer_auth(&token).send().await.unwrap();
    assert_eq!(response.status(), 503);
    assert!(
        response.headers().contains_key("retry-after")
            && !response.headers().contains_key("www-authenticate")
    );
    assert!(!response.text().await.unwrap().contains(&issuer.url));
    issuer.state().is_down = false;
    assert_eq!(get_status(&url, &token).await, 200);
}

#[tokio::test]
async fn known_keys_serve_through_an_outage_for_an_hour() {
    let issuer = MockIssuer::start().await;
    let verifier = JwtVerifier::new(&issuer.url).audience("notes");
    let token = issuer.mint_token("notes", json!({}));
    verifier.verify(&token, &[]).await.unwrap();
    issuer.state().is_down = true;
    advance_clock(Duration::from_secs(30 * 60)).await;
    verifier.verify(&token, &[]).await.unwrap();
    advance_clock(Duration::from_secs(40 * 60)).await;
    assert!(
        verifier
            .verify(&token, &[])
            .await
            .unwrap_err()
            .is_unavailable()
    );
}
