//! A client that signs in, refreshes and steps up by itself.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use axum::routing::any;
use axum::{Json, Router};
use futures::TryStreamExt;
use futures::future::{join_all, try_join_all};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, Validation};
use mcp_sdk::auth::{
    AuthError, AuthErrorKind, ClientIdentity, Loopback, OAuth, Protection, UserAgent, Verifier,
    VerifyError,
};
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{CallError, Client, Principal};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use crate::fixtures::{
    ApprovingUser, INSTANT_USER, MockIssuer, NotesClient, build_http_client, build_protected_notes,
    listen, notes, run, serve_notes, serve_with_url,
};

pub(crate) async fn connect(url: &str, oauth: OAuth) -> Result<NotesClient, CallError> {
    Client::builder()
        .auth(oauth)
        .connect(url)
        .await
        .map(NotesClient::from)
}

async fn connect_as_user() -> (MockIssuer, NotesClient) {
    let issuer = MockIssuer::start().await;
    let client = connect(
        &serve_notes(&issuer).await,
        OAuth::authorization_code(INSTANT_USER),
    )
    .await;
    (issuer, client.unwrap())
}

#[track_caller]
pub(crate) fn expect_auth_error<T>(result: Result<T, CallError>) -> AuthError {
    match result.err() {
        Some(CallError::Auth(error)) => error,
        other => panic!("expected an authorization error, and got {other:?}"),
    }
}

fn get_requested_scopes(issuer: &MockIssuer) -> Vec<String> {
    issuer
        .find_requests("/authorize")
        .iter()
        .map(|form| form["scope"].clone())
        .collect()
}

#[tokio::test]
async fn it_signs_in_and_steps_up_under_every_revision() {
    for &version in ProtocolVersion::ALL {
        let issuer = MockIssuer::start().await;
        let url = serve_notes(&issuer).await;
        let url = if version == ProtocolVersion::V2024_11_05 {
            url.replace("/mcp", "/sse")
        } else {
            url
        };
        let client = Client::builder()
            .protocol_version(version)
            .auth(OAuth::authorization_code(INSTANT_USER));
        let client = NotesClient::from(client.connect(&url).await.unwrap());
        assert_eq!(client.whoami().await.unwrap(), "first");
        assert_eq!(client.write("abc".into()).await.unwrap(), 3);
        assert_eq!(
            client
                .export()
                .await
                .unwrap()
                .try_collect::<Vec<_>>()
                .await
                .unwrap(),
            [0, 1, 2]
        );
        assert_eq!(
            get_requested_scopes(&issuer),
            ["read", "read write", "read write export"],
            "{version}"
        );
        assert_eq!(issuer.find_requests("/register").len(), 1);
    }
}

#[tokio::test]
async fn concurrent_calls_share_one_refresh_and_one_step_up() {
    let (issuer, client) = connect_as_user().await;
    for refreshes in 1..=2 {
        issuer.state().access_tokens.clear();
        try_join_all((0..30).map(|_| client.whoami().into_future()))
            .await
            .unwrap();
        assert_eq!(issuer.find_requests("refresh_token").len(), refreshes);
    }
    try_join_all((0..30).map(|_| client.write(String::new()).into_future()))
        .await
        .unwrap();
    assert_eq!(get_requested_scopes(&issuer), ["read", "read write"]);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires() {
    let issuer = MockIssuer::start().await;
    issuer.state().expires_in = 0.001;
    let client = connect(
        &serve_notes(&issuer).await,
        OAuth::authorization_code(INSTANT_USER),
    )
    .await
    .unwrap();
    issuer.state().expires_in = 3600.0;
    tokio::time::sleep(Duration::from_millis(5)).await;
    try_join_all((0..10).map(|_| client.whoami().into_future()))
        .await
        .unwrap();
    assert_eq!(
        (
            issuer.find_requests("refresh_token").len(),
            issuer.find_requests("/authorize").len()
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn a_token_that_still_works_is_used_while_the_issuer_is_down() {
    let issuer = MockIssuer::start().await;
    issuer.state().expires_in = 0.001;
    let client = connect(
        &serve_notes(&issuer).await,
        OAuth::authorization_code(INSTANT_USER),
    )
    .await
    .unwrap();
    issuer.state().is_down = true;
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(client.whoami().await.unwrap(), "first");
}

#[tokio::test]
async fn an_outage_of_the_issuer_does_not_end_the_sign_in() {
    let (issuer, client) = connect_as_user().await;
    issuer.state().access_tokens.clear();
    issuer.state().is_down = true;
    let before = issuer.state().requests.len();
    let recover = async {
        while issuer.state().requests.len() < before + 3 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        issuer.state().is_down = false;
    };
    assert_eq!(
        tokio::join!(client.whoami().into_future(), recover)
            .0
            .unwrap(),
        "first"
    );
    assert_eq!(issuer.find_requests("/authorize").len(), 1);
}

#[tokio::test]
async fn a_large_call_with_an_old_token_is_resent() {
    let issuer = MockIssuer::start().await;
    let client = connect(
        &serve_notes(&issuer).await,
        OAuth::authorization_code(INSTANT_USER).scopes(["write"]),
    )
    .await
    .unwrap();
    issuer.state().access_tokens.clear();
    assert_eq!(client.write("x".repeat(6 << 20)).await.unwrap(), 6 << 20);
}

#[tokio::test]
async fn the_cache_does_not_outlive_a_change_of_user() {
    let (issuer, client) = connect_as_user().await;
    assert_eq!(client.mine().await.unwrap(), "first");
    {
        let mut state = issuer.state();
        state.user = "second".into();
        state.access_tokens.clear();
        state.refresh_tokens.clear();
    }
    assert_eq!(
        client.mine().await.unwrap(),
        "first",
        "this comes from the cache"
    );
    assert_eq!(client.whoami().await.unwrap(), "second");
    assert_eq!(client.mine().await.unwrap(), "second");
}

#[tokio::test]
async fn the_users_time_counts_against_no_timeout() {
    /// Takes ten minutes by the runtime's clock.
    struct Slow;
    impl UserAgent for Slow {
        fn redirect_uri(&self) -> &str {
            "http://127.0.0.1/callback"
        }

        async fn authorize(&self, url: &str) -> Result<String, AuthError> {
            let answer = INSTANT_USER.authorize(url).await;
            tokio::time::pause();
            tokio::time::sleep(Duration::from_secs(600)).await;
            tokio::time::resume();
            answer
        }
    }
    let (issuer, minute) = (MockIssuer::start().await, Duration::from_secs(60));
    let client = Client::builder()
        .timeout(minute)
        .auth(OAuth::authorization_code(Slow));
    let client = NotesClient::from(client.connect(serve_notes(&issuer).await).await.unwrap());
    client.write(String::new()).timeout(minute).await.unwrap();
    assert_eq!(
        client
            .export()
            .timeout(minute)
            .await
            .unwrap()
            .try_collect::<Vec<_>>()
            .await
            .unwrap()
            .len(),
        3
    );
    assert_eq!(issuer.find_requests("/authorize").len(), 3);
}

#[tokio::test]
async fn a_scope_that_is_withheld_is_requested_once() {
    let (issuer, client) = connect_as_user().await;
    issuer.state().withheld_scope = "write".into();
    for _ in 0..3 {
        let error = expect_auth_error(client.write(String::new()).await);
        assert!(
            error.kind() == AuthErrorKind::InsufficientScope && error.to_string().contains("write")
        );
        issuer.state().access_tokens.clear();
        assert_eq!(client.whoami().await.unwrap(), "first");
    }
    assert_eq!(get_requested_scopes(&issuer), ["read", "read write"]);
}

#[tokio::test]
async fn a_user_who_declines_is_asked_once_for_all_waiting_calls() {
    struct Once(Arc<Mutex<u32>>);
    impl UserAgent for Once {
        fn redirect_uri(&self) -> &str {
            "http://127.0.0.1/callback"
        }

        async fn authorize(&self, url: &str) -> Result<String, AuthError> {
            let answer = ApprovingUser(Duration::from_millis(20))
                .authorize(url)
                .await?;
            let mut visits = self.0.lock().unwrap();
            *visits += 1;
            Ok(if *visits == 1 {
                answer
            } else {
                answer + "&error=access_denied"
            })
        }
    }
    let (issuer, visits) = (MockIssuer::start().await, Arc::default());
    let client = Client::builder()
        .protocol_version(ProtocolVersion::V2025_11_25)
        .auth(OAuth::authorization_code(Once(Arc::clone(&visits))));
    let client = client.connect(serve_notes(&issuer).await).await.unwrap();
    let notes = NotesClient::from(client.clone());
    for result in join_all((0..10).map(|_| notes.write(String::new()).into_future())).await {
        assert_eq!(expect_auth_error(result).kind(), AuthErrorKind::Denied);
    }
    // Closing the session must not prompt the user either.
    issuer.state().access_tokens.clear();
    issuer.state().refresh_tokens.clear();
    client.connection().close().await;
    assert_eq!(*visits.lock().unwrap(), 2);
}

#[tokio::test]
async fn a_server_that_rejects_a_new_token_causes_no_loop_and_no_leak() {
    struct RejectingVerifier(String);
    impl Verifier for RejectingVerifier {
        async fn verify(&self, token: &str, _: &[String]) -> Result<Principal, VerifyError> {
            Err(VerifyError::invalid(format!(
                "{token} has the wrong audience"
            )))
        }

        fn issuers(&self) -> Vec<String> {
            vec![self.0.clone()]
        }
    }
    let issuer = MockIssuer::start().await;
    let url = serve_with_url(|url| {
        notes().auth(Protection::new(url, RejectingVerifier(issuer.url.clone())).scopes(["read"]))
    })
    .await;
    let error = expect_auth_error(connect(&url, OAuth::authorization_code(INSTANT_USER)).await);
    assert_eq!(
        (error.kind(), issuer.find_requests("/authorize").len()),
        (AuthErrorKind::TokenRejected, 1)
    );
    assert!(
        error.to_string().contains("wrong audience") && !format!("{error:?}").contains("secret"),
        "{error}"
    );
}

#[tokio::test]
async fn a_service_gets_a_new_token_when_its_old_one_ends() {
    let issuer = MockIssuer::start().await;
    let oauth = OAuth::client_credentials(ClientIdentity::new("job").secret("secret-1"))
        .issuer(&issuer.url);
    assert!(!format!("{oauth:?} {:?}", Client::builder().auth(oauth.clone())).contains("secret-1"));
    let client = connect(&serve_notes(&issuer).await, oauth).await.unwrap();
    issuer.state().access_tokens.clear();
    assert_eq!(client.write("a".into()).await.unwrap(), 1);
    let scopes: Vec<_> = issuer
        .find_requests("client_credentials")
        .iter()
        .map(|form| form["scope"].clone())
        .collect();
    assert_eq!(scopes, ["read", "read", "read write"]);
}

#[tokio::test]
async fn a_rejected_workload_token_is_sent_once_and_not_repeated_in_the_error() {
    let issuer = MockIssuer::start().await;
    let error = expect_auth_error(
        connect(
            &serve_notes(&issuer).await,
            OAuth::workload(|| async { Ok("stale-jwt\n".to_owned()) }).issuer(&issuer.url),
        )
        .await,
    );
    assert!(
        error.to_string().contains("invalid_grant") && !error.to_string().contains("stale-jwt"),
        "{error}"
    );
    assert_eq!(
        issuer
            .find_requests("urn:ietf:params:oauth:grant-type:jwt-bearer")
            .len(),
        1
    );
}

#[tokio::test]
async fn a_secret_goes_to_its_own_issuer_alone() {
    let (own, other, (listener, origin)) = (
        MockIssuer::start().await,
        MockIssuer::start().await,
        listen().await,
    );
    let service = || OAuth::client_credentials(ClientIdentity::new("job").secret("secret-1"));
    let error =
        expect_auth_error(connect(&serve_notes(&other).await, service().issuer(&own.url)).await);
    assert_eq!(error.kind(), AuthErrorKind::Untrusted);

    // A client that trusts discovery stays with the first issuer.
    let (url, named) = (
        format!("{origin}/mcp"),
        Arc::new(Mutex::new(own.url.clone())),
    );
    let metadata = {
        let (url, named) = (url.clone(), Arc::clone(&named));
        move || async move {
            Json(json!({"resource": url, "authorization_servers": [*named.lock().unwrap()]}))
        }
    };
    let server = build_protected_notes(&url, &own).into_router();
    run(
        listener,
        Router::new()
            .route("/.well-known/oauth-protected-resource/mcp", any(metadata))
            .fallback_service(server),
    );
    let client = connect(&url, service().trust_discovered_issuer())
        .await
        .unwrap();
    named.lock().unwrap().clone_from(&other.url);
    own.state().access_tokens.clear();
    assert_eq!(
        expect_auth_error(client.whoami().await).kind(),
        AuthErrorKind::Untrusted
    );
    assert!(other.state().requests.is_empty());
}

#[tokio::test]
async fn an_endpoint_without_https_is_rejected_before_the_user_is_asked() {
    for endpoint in [
        "authorization_endpoint",
        "token_endpoint",
        "registration_endpoint",
    ] {
        let issuer = MockIssuer::start().await;
        issuer.state().metadata[endpoint] = issuer.url.replace("http:", "ftp:").into();
        let error = expect_auth_error(
            connect(
                &serve_notes(&issuer).await,
                OAuth::authorization_code(INSTANT_USER),
            )
            .await,
        );
        assert!(
            error.kind() == AuthErrorKind::Untrusted && error.to_string().contains("HTTPS"),
            "{error}"
        );
        assert!(issuer.find_requests("/authorize").is_empty());
    }
}

#[tokio::test]
async fn no_token_secret_or_header_follows_a_redirect_or_reaches_another_party() {
    let (issuer, other_issuer, (listener, origin)) = (
        MockIssuer::start().await,
        MockIssuer::start().await,
        listen().await,
    );
    let (url, away) = (format!("{origin}/mcp"), other_issuer.url.clone());
    let server = build_protected_notes(&url, &issuer).into_router();
    let divert = move |request: Request, next: axum::middleware::Next| {
        let away = away.clone();
        async move {
            match request.headers().contains_key("authorization") {
                true => Redirect::temporary(&away).into_response(),
                false => next.run(request).await,
            }
        }
    };
    run(
        listener,
        server
            .fallback(StatusCode::NOT_FOUND)
            .layer(axum::middleware::from_fn(divert)),
    );
    let oauth = || {
        OAuth::client_credentials(ClientIdentity::new("job").secret("secret-1")).issuer(&issuer.url)
    };
    let result = Client::builder()
        .header("x-api-key", "for-the-server")
        .auth(oauth())
        .connect(&url)
        .await;
    assert!(matches!(result, Err(CallError::Transport(error)) if error.status() == Some(307)));
    assert!(
        issuer
            .state()
            .requests
            .iter()
            .all(|(_, request)| !request.contains_key("x-api-key"))
    );

    issuer.state().metadata["token_endpoint"] = format!("{origin}/token").into();
    assert!(
        expect_auth_error(connect(&url, oauth()).await)
            .to_string()
            .contains("307")
    );
    assert!(other_issuer.state().requests.is_empty());
}

#[tokio::test]
async fn the_loopback_redirect_waits_for_its_own_state() {
    let (issuer, (show, mut shown)) = (MockIssuer::start().await, mpsc::unbounded_channel());
    let agent = Loopback::bind(0, move |url| show.send(url.to_owned()).unwrap())
        .await
        .unwrap();
    let callback = agent.redirect_uri().to_owned();
    let browser = async {
        let page = shown.recv().await.unwrap();
        let _unused = TcpStream::connect(callback.split('/').nth(2).unwrap())
            .await
            .unwrap();
        for stray in [
            callback.replace("callback", "favicon.ico"),
            format!("{callback}?code=x&state=y"),
            format!("{callback}?error=x"),
        ] {
            assert_eq!(
                build_http_client()
                    .get(stray)
                    .send()
                    .await
                    .unwrap()
                    .status(),
                404
            );
        }
        let back = INSTANT_USER.authorize(&page).await.unwrap();
        build_http_client()
            .get(back)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let url = serve_notes(&issuer).await;
    let (client, page) = tokio::join!(connect(&url, OAuth::authorization_code(agent)), browser);
    assert_eq!(client.unwrap().whoami().await.unwrap(), "first");
    assert!(page.contains("close this page"));
}

/// The key and the claims of a DPoP proof whose signature is good.
fn read_proof(proof: &str) -> (Jwk, Value) {
    let jwk = jsonwebtoken::decode_header(proof).unwrap().jwk.unwrap();
    let mut rules = Validation::new(jsonwebtoken::Algorithm::ES256);
    rules.required_spec_claims.clear();
    let proof = jsonwebtoken::decode(proof, &DecodingKey::from_jwk(&jwk).unwrap(), &rules);
    (jwk, proof.unwrap().claims)
}

#[tokio::test]
async fn a_server_that_requires_dpop_gets_proofs_from_one_key_across_a_refresh() {
    let (issuer, (listener, origin)) = (MockIssuer::start().await, listen().await);
    let (url, proofs) = (format!("{origin}/mcp"), Arc::new(Mutex::new(Vec::new())));
    let gateway = {
        let proofs = Arc::clone(&proofs);
        move |mut request: Request| {
            let header = |name| Some(request.headers().get(name)?.to_str().unwrap().to_owned());
            let challenge = match (
                header("authorization"),
                header("dpop").as_deref().map(read_proof),
            ) {
                _ if request.uri().path() != "/mcp" => None,
                (Some(token), Some(proof)) if proof.1["nonce"] == "n-1" => {
                    let bearer = format!("Bearer {}", token.strip_prefix("DPoP ").unwrap());
                    request
                        .headers_mut()
                        .insert("authorization", bearer.parse().unwrap());
                    proofs.lock().unwrap().push(proof);
                    None
                }
                (_, Some(_)) => Some(r#"DPoP error="use_dpop_nonce""#),
                (_, None) => Some(r#"DPoP algs="ES256""#),
            };
            let rejection = challenge.map(|challenge| {
                (
                    StatusCode::UNAUTHORIZED,
                    [("www-authenticate", challenge), ("dpop-nonce", "n-1")],
                )
            });
            std::future::ready(rejection.map_or(Ok(request), Err))
        }
    };
    let server = build_protected_notes(&url, &issuer);
    run(
        listener,
        server
            .into_router()
            .layer(axum::middleware::map_request(gateway)),
    );

    let client = connect(
        &format!("{url}?tenant=1"),
        OAuth::authorization_code(INSTANT_USER),
    )
    .await
    .unwrap();
    issuer.state().access_tokens.clear();
    assert_eq!(client.whoami().await.unwrap(), "first");
    let key = read_proof(&issuer.find_requests("authorization_code")[0]["dpop"]).0;
    assert_eq!(
        read_proof(&issuer.find_requests("refresh_token")[0]["dpop"]).0,
        key
    );
    assert_eq!(client.write("a".into()).await.unwrap(), 1);
    assert!(issuer.find_requests("authorization_code")[1].contains_key("dpop"));
    let proofs = proofs.lock().unwrap();
    assert!(
        proofs[..3]
            .iter()
            .all(|proof| proof.0 == key && proof.1["htu"] == url)
    );
    assert_eq!(
        proofs
            .iter()
            .map(|proof| proof.1["jti"].to_string())
            .collect::<HashSet<_>>()
            .len(),
        proofs.len()
    );
}
