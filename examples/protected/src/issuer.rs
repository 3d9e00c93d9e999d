//! A mock identity provider and browser, so that the example is self-contained.
//!
//! It signs in anyone who asks, as `demo-user`. Never deploy it.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use reqwest::Url;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

pub(crate) const SERVICE: &str = "demo-service";
pub(crate) const SERVICE_SECRET: &str = "demo-secret";

type Form = HashMap<String, String>;

struct Issuer {
    url: String,
    key: EncodingKey,
    /// The authorization requests with an unused code, by PKCE challenge.
    approved: Mutex<HashMap<String, Form>>,
}

/// Starts the issuer on a free port, and returns its identifier.
pub(crate) async fn start() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let key =
        EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|pair| pair.to_pkcs8v1());
    let key = EncodingKey::from_ec_der(key.map_err(|_| anyhow!("cannot make a key"))?.as_ref());
    let keys = json!({"keys": [Jwk::from_encoding_key(&key, Algorithm::ES256)?]});
    let metadata = json!({
        "issuer": url,
        "jwks_uri": format!("{url}/keys"),
        "registration_endpoint": format!("{url}/register"),
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": format!("{url}/token"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "client_credentials"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
    });
    let allow_any_origin =
        async |response: Response| ([("access-control-allow-origin", "*")], response);
    let app = Router::new()
        .route(
            "/.well-known/oauth-authorization-server",
            get(Json(metadata)),
        )
        .route("/keys", get(Json(keys)))
        .route("/register", post(Json(json!({"client_id": "demo-client"}))))
        .route("/authorize", get(authorize))
        .route("/token", post(token))
        .layer(middleware::map_response(allow_any_origin))
        .with_state(Arc::new(Issuer {
            url: url.clone(),
            key,
            approved: Mutex::default(),
        }));
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(url)
}

/// Opens the issuer's page and follows its redirect, as a browser would.
pub(crate) fn visit(url: &str) {
    let browser = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build();
    let url = url.to_owned();
    tokio::spawn(async move { browser?.get(url).send().await });
}

fn parse_form(text: &[u8]) -> Form {
    form_urlencoded::parse(text).into_owned().collect()
}

fn get_field<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

async fn authorize(State(issuer): State<Arc<Issuer>>, uri: Uri) -> Response {
    let request = parse_form(uri.query().unwrap_or_default().as_bytes());
    let code = get_field(&request, "code_challenge").to_owned();
    let parameters = [("code", &*code), ("state", get_field(&request, "state"))];
    let Ok(redirect) = Url::parse_with_params(get_field(&request, "redirect_uri"), parameters)
    else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    println!(
        "The user agrees to: {}",
        get_field(&request, "scope").escape_debug()
    );
    issuer.approved.lock().await.insert(code, request);
    Redirect::to(redirect.as_str()).into_response()
}

async fn token(State(issuer): State<Arc<Issuer>>, body: Bytes) -> Response {
    let request = parse_form(&body);
    let grant = match get_field(&request, "grant_type") {
        "authorization_code" => {
            let challenge = URL_SAFE_NO_PAD.encode(digest(
                &SHA256,
                get_field(&request, "code_verifier").as_bytes(),
            ));
            let approved = issuer.approved.lock().await.remove(&challenge);
            approved.map(|approved| ("demo-user", approved))
        }
        "client_credentials" => {
            let client = (
                get_field(&request, "client_id"),
                get_field(&request, "client_secret"),
            );
            (client == (SERVICE, SERVICE_SECRET)).then_some((SERVICE, request))
        }
        _ => None,
    };
    let signed = grant.and_then(|(subject, grant)| {
        let claims = json!({
            "iss": issuer.url,
            "sub": subject,
            "aud": get_field(&grant, "resource"),
            "scope": get_field(&grant, "scope"),
            "exp": get_current_timestamp() + 3600,
        });
        jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &issuer.key).ok()
    });
    match signed {
        Some(token) => {
            Json(json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600}))
                .into_response()
        }
        None => (
            StatusCode::BAD_REQUEST,
            Json(json!({"error": "invalid_grant"})),
        )
            .into_response(),
    }
}
