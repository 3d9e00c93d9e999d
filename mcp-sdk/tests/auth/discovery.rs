//! Which issuer receives a credential, and servers and issuers that deviate from the RFCs.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::routing::any;
use axum::{Json, Router};
use mcp_sdk::auth::{AuthErrorKind, ClientIdentity, IdentityProvider, Loopback, OAuth, SigningKey};
use serde_json::{Value, json};
use test_support::issuer::get_rsa_key_pem;

use crate::fixtures::{
    INSTANT_USER, MockIssuer, build_protected_notes, listen, open_in_browser, run, serve_notes,
};
use crate::sign_in::{connect, expect_auth_error};

#[tokio::test]
async fn no_credential_is_sent_unless_the_issuer_is_configured() {
    let (issuer, provider) = (MockIssuer::start().await, MockIssuer::start().await);
    let url = serve_notes(&issuer).await;
    let public = || ClientIdentity::new("job");
    let key = SigningKey::from_pem(get_rsa_key_pem()).unwrap();
    let get_jwt = || async { Ok("jwt".to_owned()) };
    for oauth in [
        OAuth::client_credentials(public().secret("secret")),
        OAuth::client_credentials(public().key(key)),
        OAuth::authorization_code(INSTANT_USER).client(public().secret("secret")),
        OAuth::workload(get_jwt),
        OAuth::enterprise(
            public(),
            IdentityProvider::new(&provider.url, public(), get_jwt),
        ),
    ] {
        let sign_in_error = oauth.sign_in(&url).await.unwrap_err();
        for error in [sign_in_error, expect_auth_error(connect(&url, oauth).await)] {
            let text = error.to_string();
            assert_eq!(error.kind(), AuthErrorKind::Untrusted, "{text}");
            assert!(
                text.contains("OAuth::issuer") && text.contains(&issuer.url),
                "{text}"
            );
        }
    }
    assert!(issuer.state().requests.is_empty() && provider.state().requests.is_empty());
    connect(
        &url,
        OAuth::authorization_code(INSTANT_USER).client(public()),
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn an_unknown_token_type_is_sent_as_bearer() {
    let issuer = MockIssuer::start().await;
    let url = serve_notes(&issuer).await;
    for (token_type, is_usable) in [
        ("user", true),
        ("bot", true),
        ("mac", false),
        ("DPoP", false),
    ] {
        issuer.state().token_overrides = json!({"token_type": token_type});
        let result = connect(&url, OAuth::authorization_code(INSTANT_USER)).await;
        assert_eq!(result.is_ok(), is_usable, "{token_type}");
    }
}

#[tokio::test]
async fn granted_scopes_joined_with_commas_are_not_requested_as_one_scope() {
    let issuer = MockIssuer::start().await;
    issuer.state().token_overrides = json!({"scope": "profile,read"});
    let oauth = OAuth::authorization_code(INSTANT_USER).scopes(["profile"]);
    let client = connect(&serve_notes(&issuer).await, oauth).await.unwrap();
    client.write("a".into()).await.unwrap();
    assert_eq!(
        issuer.find_requests("/authorize")[1]["scope"],
        "profile read write"
    );
}

/// Serves the notes behind a gateway whose challenge has an unquoted `resource_metadata`. Only that
/// URL has the metadata, whose `resource` is built from the server's origin.
async fn serve_behind_gateway(issuer: &MockIssuer, build_resource: fn(&str) -> Value) -> String {
    let (listener, origin) = listen().await;
    let url = format!("{origin}/mcp");
    let metadata =
        json!({"resource": build_resource(&origin), "authorization_servers": [issuer.url]});
    let challenge = format!("Bearer scope=read, resource_metadata={origin}/meta");
    let gateway = move |request: Request, next: Next| {
        let challenge = [("www-authenticate", challenge.clone())];
        async move {
            if request.headers().contains_key("authorization") {
                return next.run(request).await;
            }
            (StatusCode::UNAUTHORIZED, challenge).into_response()
        }
    };
    let server = build_protected_notes(&url, issuer)
        .into_router()
        .layer(from_fn(gateway));
    run(
        listener,
        Router::new()
            .route("/meta", any(Json(metadata)))
            .fallback_service(server),
    );
    url
}

#[tokio::test]
async fn an_unquoted_resource_metadata_url_is_used() {
    let issuer = MockIssuer::start().await;
    let url = serve_behind_gateway(&issuer, |origin| json!(format!("{origin}/mcp"))).await;
    connect(&url, OAuth::authorization_code(INSTANT_USER))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_resource_array_must_contain_an_identifier_that_covers_the_server() {
    let issuer = MockIssuer::start().await;
    let build_array =
        |origin: &str| json!([format!("{origin}/other"), origin, format!("{origin}/mcp")]);
    let url = serve_behind_gateway(&issuer, build_array).await;
    connect(&url, OAuth::authorization_code(INSTANT_USER))
        .await
        .unwrap();
    assert_eq!(issuer.find_requests("/authorize")[0]["resource"], url);

    for build_array in [
        |origin: &str| json!([format!("{origin}/other")]),
        |_: &str| json!([]),
    ] {
        let url = serve_behind_gateway(&issuer, build_array).await;
        let error = expect_auth_error(connect(&url, OAuth::authorization_code(INSTANT_USER)).await);
        assert_eq!(error.kind(), AuthErrorKind::Untrusted);
    }
}

#[tokio::test]
async fn a_loopback_redirect_uri_reaches_the_issuer_as_written() {
    let issuer = MockIssuer::start().await;
    let url = serve_notes(&issuer).await;
    for path in ["/callback", "/oauth/done", ""] {
        let uri = format!("http://localhost:{}{path}", test_support::find_free_port());
        let agent = Loopback::bind_uri(&uri, open_in_browser).await.unwrap();
        connect(&url, OAuth::authorization_code(agent))
            .await
            .unwrap();
        assert_eq!(
            issuer.find_requests("/authorize").last().unwrap()["redirect_uri"],
            uri
        );
    }
    for uri in [
        "https://localhost/callback",
        "http://app.example/callback",
        "localhost:80",
        "http://localhost:0/#a",
    ] {
        let error = Loopback::bind_uri(uri, |_| {}).await.unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput, "{uri}");
    }
}
