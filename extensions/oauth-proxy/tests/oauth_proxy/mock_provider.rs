//! A provider with GitHub's endpoints and habits: errors have the status 200, and each refresh
//! token works once.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

type Fields = HashMap<String, String>;
type Shared = Arc<Mutex<ProviderState>>;

#[derive(Default)]
pub(crate) struct ProviderState {
    pub(crate) is_down: bool,
    pub(crate) is_revoked: bool,
    pub(crate) has_left_organization: bool,
    /// `None` for tokens that do not expire.
    pub(crate) expires_in: Option<u64>,
    pub(crate) authorization_count: usize,
    pub(crate) refresh_count: usize,
    pub(crate) requested_scope: Option<String>,
}

pub(crate) struct MockProvider {
    pub(crate) url: String,
    pub(crate) state: Shared,
}

impl MockProvider {
    pub(crate) async fn start() -> Self {
        let state = Shared::default();
        let router = Router::new()
            .route("/login/oauth/authorize", get(authorize))
            .route("/login/oauth/access_token", post(issue_token))
            .route("/api/v3/{*path}", get(serve_api))
            .layer(from_fn_with_state(Arc::clone(&state), fail_if_down))
            .with_state(Arc::clone(&state));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, state }
    }
}

async fn fail_if_down(
    State(state): State<Shared>,
    request: Request,
    next: Next,
) -> impl IntoResponse {
    let is_down = state.lock().is_down;
    match is_down {
        true => StatusCode::BAD_GATEWAY.into_response(),
        false => next.run(request).await,
    }
}

async fn authorize(State(state): State<Shared>, Query(query): Query<Fields>) -> Redirect {
    let mut state = state.lock();
    state.authorization_count += 1;
    state.requested_scope = query.get("scope").cloned();
    Redirect::to(&format!(
        "{}?code=provider-code&state={}",
        query["redirect_uri"], query["state"]
    ))
}

async fn issue_token(State(state): State<Shared>, Form(form): Form<Fields>) -> Json<Value> {
    let mut state = state.lock();
    assert_eq!(form["client_secret"], "provider-secret");
    if let Some(token) = form.get("refresh_token") {
        if state.is_revoked || *token != format!("ghr_{}", state.refresh_count) {
            return Json(json!({"error": "bad_refresh_token"}));
        }
        state.refresh_count += 1;
    }
    let mut body = json!({"access_token": format!("gho_{}", state.refresh_count), "token_type": "bearer", "scope": "repo,gist"});
    if let Some(seconds) = state.expires_in {
        body["expires_in"] = seconds.into();
        body["refresh_token"] = format!("ghr_{}", state.refresh_count).into();
    }
    Json(body)
}

async fn serve_api(
    State(state): State<Shared>,
    Path(path): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    let state = state.lock();
    if state.is_revoked || headers["authorization"] != format!("Bearer gho_{}", state.refresh_count)
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(Json(match path.as_str() {
        "user" => json!({"id": 7, "login": "ada", "email": "ada@unverified.test"}),
        "user/emails" => {
            json!([{"email": "ada@acme.test", "verified": true}, {"email": "ada@unverified.test", "verified": false}])
        }
        "user/memberships/orgs/acme" if !state.has_left_organization => json!({"state": "active"}),
        "user/memberships/orgs/invited" => json!({"state": "pending"}),
        _ => return Err(StatusCode::NOT_FOUND),
    }))
}
