//! A protected server: tokens, challenges and metadata.

use axum::Router;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use mcp_sdk::auth::{
    Algorithm, JwtVerifier, OAuth, Protection, StaticTokens, Verifier, VerifyError,
};
use mcp_sdk::{Client, Principal};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::fixtures::{
    INSTANT_USER, MockIssuer, NotesClient, build_http_client, build_stateless_request, listen,
    notes, run, serve_with_url,
};
use crate::support::peers::serve;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

async fn with_jwt(verifier: JwtVerifier) -> String {
    serve_with_url(|url| notes().auth(Protection::new(url, verifier).scopes(["read"]))).await
}

pub(crate) async fn start_issuer_and_server() -> (MockIssuer, String) {
    let issuer = MockIssuer::start().await;
    let url = with_jwt(JwtVerifier::new(&issuer.url)).await;
    (issuer, url)
}

/// The status and the challenge.
pub(crate) async fn get_status_and_challenge(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    let challenge = response
        .headers()
        .get("www-authenticate")
        .map(|value| value.to_str().unwrap().to_owned());
    (response.status().as_u16(), challenge.unwrap_or_default())
}

pub(crate) fn whoami(url: &str) -> RequestBuilder {
    build_stateless_request(url, "tools/call", json!({"name": "whoami"}))
}

pub(crate) async fn get_status(url: &str, token: &str) -> u16 {
    get_status_and_challenge(whoami(url).bearer_auth(token))
        .await
        .0
}

fn metadata_url(url: &str) -> String {
    url.replace("/mcp", &format!("{WELL_KNOWN}/mcp"))
}

#[tokio::test]
async fn a_valid_token_returns_the_function_its_caller() {
    let issuer = MockIssuer::start().await;
    let verifier = JwtVerifier::new(&issuer.url).audience("api://notes");
    let token = issuer.mint_token(
        "api://notes",
        json!({"scope": null, "scp": ["a", "b"], "email": "first@example.com"}),
    );
    let caller = verifier.verify(&token, &[]).await.unwrap();
    assert_eq!(
        (caller.subject(), caller.issuer()),
        ("first", Some(&*issuer.url))
    );
    assert_eq!(caller.scopes(), ["a", "b"]);
    assert_eq!(caller.claim("email").unwrap(), "first@example.com");

    let url = with_jwt(verifier).await;
    for audience in [
        json!(url),
        json!(format!("{url}/")),
        json!(["urn:other", url]),
    ] {
        let client =
            Client::builder().bearer_token(issuer.mint_token("", json!({"aud": audience})));
        assert_eq!(
            NotesClient::from(client.connect(&url).await.unwrap())
                .whoami()
                .await
                .unwrap(),
            "first"
        );
    }
    assert_eq!(issuer.find_requests("/keys").len(), 1);
}

#[tokio::test]
async fn each_kind_of_invalid_token_gets_401_and_its_reason() {
    let ((issuer, url), other_issuer) =
        (start_issuer_and_server().await, MockIssuer::start().await);
    let now = get_current_timestamp();
    let (key_id, key) = issuer.state().keys[0].clone();
    let claims = issuer.build_claims(&url, json!({}));
    let sign = |header: Header, key: &EncodingKey| {
        jsonwebtoken::encode(
            &Header {
                kid: Some(key_id.clone()),
                ..header
            },
            &claims,
            key,
        )
        .unwrap()
    };
    let es256 = || Header::new(jsonwebtoken::Algorithm::ES256);
    let unsigned = |algorithm: &str| {
        let header = json!({"alg": algorithm, "kid": key_id}).to_string();
        format!(
            "{}.{}.",
            URL_SAFE_NO_PAD.encode(header),
            URL_SAFE_NO_PAD.encode(claims.to_string())
        )
    };
    let other_key = other_issuer.state().keys[0].1.clone();
    let cases = [
        (
            issuer.mint_token(&url, json!({"exp": now - 120})),
            "the token has expired",
        ),
        (
            issuer.mint_token(&url, json!({"nbf": now + 600})),
            "the token is not valid yet",
        ),
        (
            issuer.mint_token(&url, json!({"exp": null})),
            "the token has no valid `exp`",
        ),
        (
            issuer.mint_token("https://other.example/mcp", json!({})),
            "the token is for another audience",
        ),
        (
            issuer.mint_token(&format!("{url}x"), json!({})),
            "the token is for another audience",
        ),
        (
            issuer.mint_token(&url, json!({"aud": null})),
            "the token has no valid `aud`",
        ),
        (
            issuer.mint_token(&url, json!({"sub": ""})),
            "the token has no valid `sub`",
        ),
        (
            issuer.mint_token(&url, json!({"iss": other_issuer.url})),
            "the token is from another issuer",
        ),
        (
            other_issuer.mint_token(&url, json!({})),
            "the token is from another issuer",
        ),
        (
            other_issuer.mint_token(&url, json!({"iss": issuer.url})),
            "no key of the issuer has signed the token",
        ),
        (
            sign(es256(), &other_key),
            "no key of the issuer has signed the token",
        ),
        (
            unsigned("ES256"),
            "no key of the issuer has signed the token",
        ),
        (unsigned("none"), "the token is not a signed JWT"),
        ("opaque".to_owned(), "the token is not a signed JWT"),
        (
            sign(
                Header::default(),
                &EncodingKey::from_secret(b"shared").unwrap(),
            ),
            "the token's algorithm is not allowed",
        ),
        (
            sign(
                Header {
                    typ: Some("oauth-id-jag+jwt".into()),
                    ..es256()
                },
                &key,
            ),
            "the token is not an access token",
        ),
        (
            issuer.mint_token(&url, json!({"cnf": {"jkt": "x"}})),
            "the token is bound to a key, and this server accepts only bearer tokens",
        ),
    ];
    let place = metadata_url(&url);
    for (token, reason) in cases {
        let challenge = format!(
            r#"Bearer error="invalid_token", error_description="{reason}", scope="read", resource_metadata="{place}""#
        );
        assert_eq!(
            get_status_and_challenge(whoami(&url).bearer_auth(token)).await,
            (401, challenge)
        );
    }
    assert!(other_issuer.state().requests.is_empty());
}

#[tokio::test]
async fn only_the_allowed_algorithms_are_accepted() {
    let issuer = MockIssuer::start().await;
    let url = with_jwt(JwtVerifier::new(&issuer.url).algorithms([Algorithm::Rs256])).await;
    assert_eq!(
        get_status(&url, &issuer.mint_token(&url, json!({}))).await,
        401
    );
}

#[tokio::test]
async fn each_of_two_issuers_verifies_with_its_own_keys() {
    let (one, other) = (MockIssuer::start().await, MockIssuer::start().await);
    let url = with_jwt(
        JwtVerifier::new(&one.url)
            .or_issuer(&other.url)
            .jwks_uri(format!("{}/keys", other.url)),
    )
    .await;
    assert_eq!(
        get_status(&url, &one.mint_token(&url, json!({}))).await,
        200
    );
    assert_eq!(
        get_status(&url, &other.mint_token(&url, json!({}))).await,
        200
    );
    assert_eq!(
        get_status(&url, &other.mint_token(&url, json!({"iss": one.url}))).await,
        401
    );
    assert_eq!(other.state().requests.len(), 1);
}

#[tokio::test]
async fn every_route_but_readiness_and_metadata_needs_a_token() {
    let (issuer, url) = start_issuer_and_server().await;
    let origin = url.trim_end_matches("/mcp");
    let in_query = format!("/mcp?access_token={}", issuer.mint_token(&url, json!({})));
    for path in [
        "/mcp",
        "/mcp/",
        &in_query,
        "/sse",
        "/sse/message?sessionId=1",
    ] {
        for method in [Method::GET, Method::POST, Method::DELETE] {
            let request = build_http_client()
                .request(method, format!("{origin}{path}"))
                .header("mcp-session-id", "1");
            let challenge = format!(
                r#"Bearer scope="read", resource_metadata="{origin}{WELL_KNOWN}{}""#,
                &path[..4]
            );
            assert_eq!(
                get_status_and_challenge(request).await,
                (401, challenge),
                "{path}"
            );
        }
    }
    assert_eq!(
        get_status_and_challenge(build_http_client().get(format!("{url}/ready")))
            .await
            .0,
        200
    );
}

#[tokio::test]
async fn the_header_is_read_in_any_ordinary_spelling() {
    let url =
        serve(notes().auth(StaticTokens::new().token("s3cret\n", Principal::new("ci")))).await;
    let with = async |values: &[&str]| {
        get_status_and_challenge(values.iter().fold(whoami(&url), |request, value| {
            request.header("authorization", *value)
        }))
        .await
    };
    for value in ["Bearer s3cret", "bearer s3cret", "BEARER   s3cret"] {
        assert_eq!(with(&[value]).await.0, 200, "{value}");
    }
    for value in ["Basic s3cret", "s3cret", "Bearer"] {
        assert_eq!(
            with(&[value]).await,
            (401, r#"Bearer realm="mcp""#.to_owned()),
            "{value}"
        );
    }
    assert_eq!(with(&["Bearer s3cre"]).await.0, 401);
    assert_eq!(
        with(&["Bearer s3cret", "Bearer other"]).await,
        (400, r#"Bearer error="invalid_request""#.to_owned())
    );
    assert_eq!(
        get_status_and_challenge(build_http_client().get(metadata_url(&url)))
            .await
            .0,
        404
    );
}

#[tokio::test]
async fn a_missing_scope_gets_403_with_all_that_the_request_needs() {
    let (issuer, url) = start_issuer_and_server().await;
    let challenge = |scopes| {
        (
            403,
            format!(
                r#"Bearer error="insufficient_scope", scope="{scopes}", resource_metadata="{}""#,
                metadata_url(&url)
            ),
        )
    };
    let ask = |granted, method, params| {
        get_status_and_challenge(
            build_stateless_request(&url, method, params)
                .bearer_auth(issuer.mint_token(&url, json!({"scope": granted}))),
        )
    };
    assert_eq!(
        ask("write", "tools/list", json!({})).await,
        challenge("read")
    );
    assert_eq!(
        ask("read export", "tools/call", json!({"name": "export"})).await,
        challenge("read export write")
    );
    assert_eq!(
        ask("read", "prompts/get", json!({"name": "draft"})).await,
        challenge("read write")
    );
    assert_eq!(
        ask("read", "resources/read", json!({"uri": "notes://audit"})).await,
        challenge("read write")
    );
    assert_eq!(
        ask(
            "read write",
            "resources/read",
            json!({"uri": "notes://audit"})
        )
        .await
        .0,
        200
    );
}

#[tokio::test]
async fn a_broad_scope_includes_narrow_ones_at_any_depth() {
    let tokens = StaticTokens::new()
        .token("a", Principal::new("a").with_scopes(["admin"]))
        .token("r", Principal::new("r").with_scopes(["read"]));
    let protection = Protection::from(tokens)
        .scopes(["read"])
        .scope_includes("write", ["read"])
        .scope_includes("admin", ["write", "admin"]);
    let url = serve(notes().auth(protection)).await;
    let draft = |token| {
        get_status_and_challenge(
            build_stateless_request(&url, "prompts/get", json!({"name": "draft"}))
                .bearer_auth(token),
        )
    };
    assert_eq!((draft("a").await.0, draft("r").await.0), (200, 403));
}

#[tokio::test]
async fn what_needs_a_token_is_never_publicly_cacheable() {
    let (issuer, url) = start_issuer_and_server().await;
    for method in [
        "server/discover",
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
        "resources/read",
    ] {
        let params = if method == "resources/read" {
            json!({"uri": "notes://mine"})
        } else {
            json!({})
        };
        let response = build_stateless_request(&url, method, params)
            .bearer_auth(issuer.mint_token(&url, json!({})))
            .send()
            .await
            .unwrap();
        assert_eq!(
            response.json::<Value>().await.unwrap()["result"]["cacheScope"],
            "private",
            "{method}"
        );
    }
}

#[tokio::test]
async fn a_verifiers_text_stays_text_and_its_panic_is_503() {
    struct Odd;
    impl Verifier for Odd {
        async fn verify(&self, token: &str, _: &[String]) -> Result<Principal, VerifyError> {
            assert_ne!(token, "panic");
            Err(VerifyError::invalid("a\", scope=\"x\r\nü\\"))
        }
    }
    let url = serve_with_url(|url| notes().auth(Protection::new(url, Odd))).await;
    assert_eq!(get_status(&url, "panic").await, 503);
    let challenge = r#"Bearer error="invalid_token", error_description="a?, scope=?x????""#;
    assert_eq!(
        get_status_and_challenge(whoami(&url).bearer_auth("t")).await,
        (401, challenge.to_owned())
    );
}

#[tokio::test]
async fn the_metadata_is_public_and_any_page_can_read_it() {
    let (issuer, url) = start_issuer_and_server().await;
    let origin = url.trim_end_matches("/mcp");
    for (suffix, path) in [("", "/mcp"), ("/mcp", "/mcp"), ("/sse", "/sse")] {
        let ask = |method| {
            build_http_client()
                .request(method, format!("{origin}{WELL_KNOWN}{suffix}"))
                .header("origin", "https://page.example")
        };
        let preflight = ask(Method::OPTIONS)
            .header("access-control-request-headers", "mcp-protocol-version")
            .send()
            .await
            .unwrap();
        assert_eq!(
            preflight.headers()["access-control-allow-headers"],
            "mcp-protocol-version"
        );
        let response = ask(Method::GET).send().await.unwrap();
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
        let expected = json!({
            "resource": format!("{origin}{path}"),
            "authorization_servers": [issuer.url],
            "scopes_supported": ["read"],
            "bearer_methods_supported": ["header"],
        });
        assert_eq!(response.json::<Value>().await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_page_on_an_allowed_origin_can_read_its_challenge() {
    let url = serve(
        notes()
            .auth(StaticTokens::new())
            .allow_origin("https://app.example"),
    )
    .await;
    let preflight = build_http_client()
        .request(Method::OPTIONS, &url)
        .header("origin", "https://app.example");
    let preflight = preflight
        .header("access-control-request-headers", "authorization")
        .send()
        .await
        .unwrap();
    assert_eq!(
        preflight.headers()["access-control-allow-headers"],
        "authorization"
    );
    let rejection = whoami(&url)
        .header("origin", "https://app.example")
        .send()
        .await
        .unwrap();
    assert_eq!(rejection.status(), 401);
    assert!(
        rejection.headers()["access-control-expose-headers"]
            .to_str()
            .unwrap()
            .contains("WWW-Authenticate")
    );
}

#[tokio::test]
async fn behind_a_proxy_the_public_url_is_used_and_the_host_header_is_not() {
    let issuer = MockIssuer::start().await;
    let url = serve(notes().auth(Protection::new(
        "https://Notes.example/mcp",
        JwtVerifier::new(&issuer.url),
    )))
    .await;
    let expected = format!(r#"Bearer resource_metadata="https://notes.example{WELL_KNOWN}/mcp""#);
    assert_eq!(
        get_status_and_challenge(whoami(&url).header("host", "notes.example")).await,
        (401, expected)
    );
    assert_eq!(
        get_status(
            &url,
            &issuer.mint_token("https://notes.example/mcp", json!({}))
        )
        .await,
        200
    );
    assert_eq!(
        get_status(&url, &issuer.mint_token(&url, json!({}))).await,
        401
    );
}

#[tokio::test]
async fn a_client_signs_in_to_servers_that_are_nested_or_merged() {
    let (issuer, (listener, origin)) = (MockIssuer::start().await, listen().await);
    let protection = |path: &str| {
        Protection::new(
            format!("{origin}{path}"),
            crate::fixtures::OpaqueTokenVerifier(issuer.clone()),
        )
        .scopes(["read"])
    };
    let app = Router::new()
        .nest(
            "/team/a",
            notes().auth(protection("/team/a/mcp")).into_router(),
        )
        .merge(notes().auth(protection("/mcp")).into_router())
        .merge(
            notes()
                .path("/b")
                .legacy_sse_path(None)
                .auth(protection("/b").root_metadata(false))
                .into_router(),
        );
    run(listener, app);
    for path in ["/team/a/mcp", "/team/a/sse", "/mcp", "/b"] {
        let client = Client::builder()
            .auth(OAuth::authorization_code(INSTANT_USER))
            .connect(format!("{origin}{path}"));
        assert_eq!(
            NotesClient::from(client.await.unwrap())
                .whoami()
                .await
                .unwrap(),
            "first"
        );
        assert_eq!(
            issuer.find_requests("/authorize").last().unwrap()["resource"],
            format!("{origin}{path}")
        );
    }
}

#[tokio::test]
async fn bad_settings_keep_the_server_from_starting() {
    let verifier = || JwtVerifier::new("https://id.example");
    for (protection, cause) in [
        (
            Protection::new("notes.example/mcp", verifier()),
            "public URL",
        ),
        (
            Protection::new(
                "https://notes.example/mcp",
                JwtVerifier::new("http://id.example"),
            ),
            "HTTPS",
        ),
        (
            Protection::new("https://notes.example/mcp", verifier()).scopes(["read write"]),
            "not a scope",
        ),
    ] {
        let error = notes()
            .auth(protection)
            .bind("127.0.0.1:0")
            .await
            .err()
            .unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
