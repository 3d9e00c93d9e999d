//! An OAuth authorization server on loopback, whose user approves every request.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair as RsaKeyPair, KeySize};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey, Header, get_current_timestamp};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

/// The query parameters, body members and headers of a request.
pub type Form = HashMap<String, String>;
/// Returns the status and the `error` code with which to reject a request, given its name.
pub type RejectionRule = fn(&str, &Form) -> Option<(u16, &'static str)>;
/// Returns the claims of a JWT access token, or an `error` code. The form merges the token request
/// with its authorization request, and `endpoint` is the token endpoint's URL.
pub type ClaimsRule = fn(&Form) -> Result<Value, &'static str>;

/// In PKCS #8. Generated once, because that is slow.
static RSA_KEY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let pair = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
    pair.as_der().unwrap().as_ref().to_vec()
});

/// A 2048-bit RSA private key in PEM form.
pub fn get_rsa_key_pem() -> String {
    let encoded = STANDARD.encode(&*RSA_KEY);
    format!("-----BEGIN PRIVATE KEY-----\n{encoded}\n-----END PRIVATE KEY-----\n")
}

/// A handle to a running issuer. Clones share its state.
#[derive(Clone, Debug)]
pub struct MockIssuer {
    /// The issuer identifier.
    pub url: String,
    origin: String,
    state: Arc<Mutex<IssuerState>>,
}

/// The issuer's behavior and history, which a test can read and change at any time.
#[derive(Debug, Default)]
pub struct IssuerState {
    /// The published keys and their ids. The last one signs.
    pub keys: Vec<(String, EncodingKey)>,
    /// Responds to every request with 502.
    pub is_down: bool,
    /// The subject who signs in.
    pub user: String,
    /// The lifetime of access tokens, in seconds.
    pub expires_in: f64,
    /// A scope that is never granted.
    pub withheld_scope: String,
    /// Members that replace those of the metadata.
    pub metadata: Value,
    /// Members that replace those of each published key.
    pub jwk_overrides: Value,
    /// Members that replace those of each token response.
    pub token_overrides: Value,
    /// Members added to each registration response. A `scope` is replaced with the client's.
    pub registration: Map<String, Value>,
    /// Runs before any endpoint.
    pub rejection_rule: Option<RejectionRule>,
    /// If set, access tokens are JWTs. Otherwise they are opaque.
    pub claims_rule: Option<ClaimsRule>,
    /// Introspection responses for tokens that the issuer did not issue.
    pub introspected: HashMap<String, Value>,
    /// Every request, named by its grant type or else by its path.
    pub requests: Vec<(String, Form)>,
    /// The grant behind each valid access token.
    pub access_tokens: HashMap<String, Form>,
    /// The grant behind each valid refresh token.
    pub refresh_tokens: HashMap<String, Form>,
    codes: HashMap<String, Form>,
}

impl MockIssuer {
    /// Starts an issuer that has one ES256 key and issues opaque tokens.
    pub async fn start() -> Self {
        let issuer = Self::listen("").await;
        issuer.add_key();
        issuer
    }

    /// Starts an issuer that imitates an identity provider: it is identified by `path`, issues RS256
    /// JWTs, and lists no PKCE method unless `metadata` does.
    pub async fn start_provider(path: &str, metadata: Value, claims_rule: ClaimsRule) -> Self {
        /// The PKCS #8 header that precedes a 2048-bit key's PKCS #1 form.
        const PKCS8_HEADER_BYTES: usize = 26;
        let issuer = Self::listen(path).await;
        let mut state = issuer.state();
        let key = EncodingKey::from_rsa_der(&RSA_KEY[PKCS8_HEADER_BYTES..]);
        state.keys.push(("rsa".into(), key));
        let defaults = json!({"code_challenge_methods_supported": null, "id_token_signing_alg_values_supported": ["RS256"]});
        state.metadata = merge_objects(defaults, &metadata);
        state.claims_rule = Some(claims_rule);
        drop(state);
        issuer
    }

    async fn listen(path: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let state = IssuerState {
            user: "first".into(),
            expires_in: 3600.0,
            ..IssuerState::default()
        };
        let issuer = Self {
            url: format!("{origin}{path}"),
            origin,
            state: Arc::new(Mutex::new(state)),
        };
        let router = Router::new()
            .fallback(handle_request)
            .with_state(issuer.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        issuer
    }

    /// Locks the state.
    pub fn state(&self) -> MutexGuard<'_, IssuerState> {
        self.state.lock()
    }

    /// Publishes a new ES256 key, which signs all later tokens.
    pub fn add_key(&self) {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let der = pair.to_pkcs8v1().unwrap();
        let id = URL_SAFE_NO_PAD.encode(digest(&SHA256, der.as_ref()));
        self.state()
            .keys
            .push((id, EncodingKey::from_ec_der(der.as_ref())));
    }

    /// Signs a JWT with the claims of [`build_claims`](Self::build_claims).
    pub fn mint_token(&self, audience: &str, changes: Value) -> String {
        self.state().sign(&self.build_claims(audience, changes))
    }

    /// The claims of a valid token for `audience`, with `changes` applied. A null removes a claim.
    pub fn build_claims(&self, audience: &str, changes: Value) -> Value {
        let claims = json!({"iss": self.url, "aud": audience, "sub": "first", "scope": "read", "exp": get_current_timestamp() + 600});
        merge_objects(claims, &changes)
    }

    /// The requests with this path or grant type.
    pub fn find_requests(&self, name: &str) -> Vec<Form> {
        let state = self.state();
        let matching = state.requests.iter().filter(|request| request.0 == name);
        matching.map(|request| request.1.clone()).collect()
    }

    /// The published RSA or EC keys.
    pub fn build_jwks(&self) -> Vec<Value> {
        self.state().build_jwks()
    }

    fn build_metadata(&self, overrides: &Value) -> Value {
        let origin = &self.origin;
        let metadata = json!({
            "issuer": self.url,
            "jwks_uri": format!("{origin}/keys"),
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "revocation_endpoint": format!("{origin}/revoke"),
            "introspection_endpoint": format!("{origin}/introspect"),
            "code_challenge_methods_supported": ["S256"],
        });
        merge_objects(metadata, overrides)
    }

    fn issue_tokens(&self, state: &mut IssuerState, form: &Form) -> Result<Value, &'static str> {
        let mut grant = state.redeem_grant(form).ok_or("invalid_grant")?;
        let requested = grant.get("scope").map_or("", String::as_str).split(' ');
        let scopes: Vec<_> = requested
            .filter(|scope| *scope != state.withheld_scope)
            .collect();
        grant.insert("scope".into(), scopes.join(" "));
        let serial = state.requests.len();
        let access_token = match state.claims_rule {
            None => format!("secret-access-{serial}"),
            Some(claims_rule) => {
                let mut parameters = form.clone();
                parameters.extend(grant.clone());
                parameters.insert("endpoint".into(), format!("{}/token", self.origin));
                let registered = json!({"iss": self.url, "exp": get_current_timestamp() + 600});
                state.sign(&merge_objects(claims_rule(&parameters)?, &registered))
            }
        };
        let token_type = if form.contains_key("dpop") {
            "DPoP"
        } else {
            "bearer"
        };
        let mut tokens = json!({"access_token": access_token, "token_type": token_type, "expires_in": state.expires_in, "scope": grant["scope"]});
        if grant["user"] != "service" {
            let refresh_token = format!("secret-refresh-{serial}");
            tokens["refresh_token"] = refresh_token.as_str().into();
            state.refresh_tokens.insert(refresh_token, grant.clone());
        }
        state.access_tokens.insert(access_token, grant);
        Ok(merge_objects(tokens, &state.token_overrides))
    }
}

impl IssuerState {
    fn sign(&self, claims: &Value) -> String {
        let (id, key) = self.keys.last().unwrap();
        let header = Header {
            kid: Some(id.clone()),
            ..Header::new(select_algorithm(key))
        };
        jsonwebtoken::encode(&header, claims, key).unwrap()
    }

    fn build_jwks(&self) -> Vec<Value> {
        let build_jwk = |(id, key): &(String, EncodingKey)| {
            let mut jwk = Jwk::from_encoding_key(key, select_algorithm(key)).unwrap();
            jwk.common.key_id = Some(id.clone());
            merge_objects(json!(jwk), &self.jwk_overrides)
        };
        self.keys.iter().map(build_jwk).collect()
    }

    /// Consumes the code or refresh token in `form`, and returns the request that it was issued for.
    fn redeem_grant(&mut self, form: &Form) -> Option<Form> {
        match form["grant_type"].as_str() {
            "authorization_code" => {
                let challenge =
                    URL_SAFE_NO_PAD.encode(digest(&SHA256, form["code_verifier"].as_bytes()));
                let grant = self.codes.remove(&form["code"])?;
                (grant["code_challenge"] == challenge
                    && grant["redirect_uri"] == form["redirect_uri"])
                    .then_some(grant)
            }
            "refresh_token" => (self.refresh_tokens.remove(&form["refresh_token"]))
                .filter(|grant| grant.get("client_id") == form.get("client_id")),
            _ if form.get("assertion").is_some_and(|jwt| jwt == "stale-jwt") => None,
            _ => Some(
                form.clone()
                    .into_iter()
                    .chain([("user".into(), "service".into())])
                    .collect(),
            ),
        }
    }

    fn introspect(&self, token: &str) -> Value {
        match (self.introspected.get(token), self.access_tokens.get(token)) {
            (Some(response), _) => response.clone(),
            (None, Some(grant)) => {
                json!({"active": true, "sub": grant["user"], "aud": grant["resource"], "scope": grant["scope"]})
            }
            (None, None) => json!({"active": false}),
        }
    }
}

fn select_algorithm(key: &EncodingKey) -> Algorithm {
    match key.family() {
        AlgorithmFamily::Rsa => Algorithm::RS256,
        _ => Algorithm::ES256,
    }
}

/// Applies the members of `changes` to `object`. A null removes a member.
fn merge_objects(mut object: Value, changes: &Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().cloned().unwrap_or_default());
    members.retain(|_, value| !value.is_null());
    object
}

async fn read_form(request: Request) -> Form {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
    let query = parts.uri.query().unwrap_or_default().as_bytes();
    let mut form: Form = form_urlencoded::parse(query).into_owned().collect();
    match serde_json::from_slice::<Map<String, Value>>(&body) {
        Ok(members) => form.extend(
            (members.iter())
                .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))),
        ),
        Err(_) => form.extend(form_urlencoded::parse(&body).into_owned()),
    }
    let headers = parts.headers.iter();
    form.extend(
        headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())),
    );
    form
}

async fn handle_request(State(issuer): State<MockIssuer>, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    let mut form = read_form(request).await;
    let mut state = issuer.state();
    let name = form.get("grant_type").unwrap_or(&path).clone();
    state.requests.push((name.clone(), form.clone()));
    let serial = state.requests.len();
    if let Some((status, error)) = state.rejection_rule.and_then(|rule| rule(&name, &form)) {
        let status = StatusCode::from_u16(status).unwrap();
        return (status, Json(json!({"error": error}))).into_response();
    }
    let issuer_path = issuer.url[issuer.origin.len()..].trim_end_matches('/');
    let document = match path.as_str() {
        _ if state.is_down => return StatusCode::BAD_GATEWAY.into_response(),
        _ if path == format!("{issuer_path}/.well-known/openid-configuration") => {
            issuer.build_metadata(&state.metadata)
        }
        "/keys" => {
            let unknown_key = json!({"kty": "future-type", "kid": "other"});
            json!({"keys": ([vec![unknown_key], state.build_jwks()].concat())})
        }
        "/register" => {
            let mut client = state.registration.clone();
            client.insert("client_id".into(), format!("client-{serial}").into());
            if let Some(scope) = client.get_mut("scope") {
                *scope = json!(form.get("scope"));
            }
            client.into()
        }
        "/introspect" => state.introspect(&form["token"]),
        "/authorize" => {
            let redirect = format!(
                "{}?code=code-{serial}&state={}",
                form["redirect_uri"], form["state"]
            );
            form.insert("user".into(), state.user.clone());
            state.codes.insert(format!("code-{serial}"), form);
            return Redirect::to(&redirect).into_response();
        }
        "/revoke" => {
            state.refresh_tokens.remove(&form["token"]);
            return StatusCode::OK.into_response();
        }
        "/token" => match issuer.issue_tokens(&mut state, &form) {
            Ok(tokens) => tokens,
            Err(error) => {
                // Some issuers echo the request, which the client must redact.
                let description = format!("rejected: {:?}", form.get("assertion"));
                let error = json!({"error": error, "error_description": description});
                return (StatusCode::BAD_REQUEST, Json(error)).into_response();
            }
        },
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    Json(document).into_response()
}
