//! HTTP responses with one JSON message, and the status of each kind of error.

use axum::body::Body;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use mcp_protocol::header::NOT_EXECUTED;
use mcp_types::{RequestId, RpcError};

use crate::handler::request_error::{RequestError, RequestErrorKind};
use crate::server::step::Response;
use mcp_store::StoreError;

pub(crate) type HttpResponse = http::Response<Body>;

/// The error response to a request that is rejected before dispatch.
pub(crate) struct Rejection {
    status: Option<StatusCode>,
    reason: Box<Reason>,
}

enum Reason {
    RequestError(RequestError, Option<RequestId>),
    Response(Response),
}

impl Rejection {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status: Some(status),
            ..RequestError::malformed(RpcError::invalid_request(message)).into()
        }
    }

    pub(super) fn into_response(self) -> HttpResponse {
        let response = match *self.reason {
            Reason::RequestError(request_error, id) => request_error.response(id.as_ref()),
            Reason::Response(response) => response,
        };
        let get_default_status = || get_status(response.kind.as_ref(), true);
        with_json(self.status.unwrap_or_else(get_default_status), response)
    }

    /// Sets the id of the rejected request.
    pub(super) fn with_request_id(mut self, request: &RequestId) -> Self {
        if let Reason::RequestError(_, id) = &mut *self.reason {
            *id = Some(request.clone());
        }
        self
    }
}

impl From<RequestError> for Rejection {
    fn from(request_error: RequestError) -> Self {
        Self {
            status: None,
            reason: Box::new(Reason::RequestError(request_error, None)),
        }
    }
}

impl From<StoreError> for Rejection {
    fn from(error: StoreError) -> Self {
        RequestError::from(error).into()
    }
}

impl From<Response> for Rejection {
    fn from(response: Response) -> Self {
        Self {
            status: None,
            reason: Box::new(Reason::Response(response)),
        }
    }
}

/// In a session, an error has status 200 unless it is a transport error, because 404 there means
/// that the session has ended.
pub(super) fn get_status(kind: Option<&RequestErrorKind>, has_error_statuses: bool) -> StatusCode {
    match kind {
        Some(RequestErrorKind::Malformed) => StatusCode::BAD_REQUEST,
        Some(RequestErrorKind::UnknownSession) => StatusCode::NOT_FOUND,
        Some(RequestErrorKind::Busy | RequestErrorKind::ResultDropped) => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        Some(RequestErrorKind::Scopes(_) | RequestErrorKind::Unauthenticated) => {
            StatusCode::FORBIDDEN
        }
        Some(RequestErrorKind::Code(RpcError::SIGN_IN_REQUIRED)) => StatusCode::UNAUTHORIZED,
        Some(RequestErrorKind::Code(RpcError::METHOD_NOT_FOUND)) if has_error_statuses => {
            StatusCode::NOT_FOUND
        }
        Some(RequestErrorKind::Code(
            RpcError::HEADER_MISMATCH
            | RpcError::MISSING_CAPABILITY
            | RpcError::UNSUPPORTED_VERSION,
        )) if has_error_statuses => StatusCode::BAD_REQUEST,
        Some(RequestErrorKind::Code(_)) | None => StatusCode::OK,
    }
}

/// The scopes that a rejected call requires, as a response extension from which its challenge is
/// built.
#[cfg(feature = "auth-server")]
#[derive(Clone)]
pub(super) struct RequiredScopes(pub(super) Vec<String>);

pub(super) fn with_json(status: StatusCode, message: Response) -> HttpResponse {
    let mut response = with_status(status, message.bytes.into());
    let headers = response.headers_mut();
    headers.insert(
        CONTENT_TYPE,
        const { HeaderValue::from_static("application/json") },
    );
    if let Some(kind @ (RequestErrorKind::Busy | RequestErrorKind::ResultDropped)) = &message.kind {
        headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        if *kind == RequestErrorKind::Busy {
            headers.insert(NOT_EXECUTED, HeaderValue::from_static("true"));
        }
    }
    #[cfg(feature = "auth-server")]
    if let Some(RequestErrorKind::Scopes(scopes)) = message.kind {
        response.extensions_mut().insert(RequiredScopes(scopes));
    }
    response
}

pub(super) fn with_status(status: StatusCode, body: Body) -> HttpResponse {
    let mut response = HttpResponse::new(body);
    *response.status_mut() = status;
    response
}

pub(super) fn build_accepted() -> HttpResponse {
    with_status(StatusCode::ACCEPTED, Body::empty())
}

pub(super) fn build_readiness(is_ready: bool) -> HttpResponse {
    match is_ready {
        true => with_status(StatusCode::OK, "ready\n".into()),
        false => with_status(StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into()),
    }
}
