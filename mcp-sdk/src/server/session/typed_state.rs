//! A typed value that a session keeps.

use std::fmt;

use mcp_types::RpcError;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::handle::Session;
use crate::handler::context::Context;
use crate::handler::inject::FromContext;
use crate::server::state::session;
use crate::server::state::session::hooks::{SessionValue, read_record_value, read_value};
use mcp_protocol::json;
use mcp_protocol::revision::Revision;

/// The `T` of the caller's session. Take it as `&SessionState<T>`.
///
/// It starts as `T::default()` and lives in the session's record, so it follows the session to any
/// replica and ends with it. All of a session's values count toward
/// [`Limits::session_bytes`](crate::server::Limits::session_bytes).
///
/// 2026-07-28 has no sessions, and a sessionless server keeps none. There the call is rejected with
/// -32600 before the function runs, and an `Option<&SessionState<T>>` is `None`.
///
/// ```
/// use mcp_sdk::mcp_tool;
/// use mcp_sdk::server::{SessionState, SessionValue};
/// use mcp_sdk::types::RpcError;
///
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Cart(Vec<String>);
///
/// impl SessionValue for Cart {
///     const KEY: &str = "cart";
/// }
///
/// /// Puts an item in the cart, and returns the number of items.
/// #[mcp_tool]
/// async fn add(cart: &SessionState<Cart>, item: String) -> Result<usize, RpcError> {
///     Ok(cart.update(|cart| cart.0.push(item.clone())).await?.0.len())
/// }
/// ```
pub struct SessionState<T> {
    session: Session,
    latest: Mutex<T>,
}

impl<T: SessionValue> SessionState<T> {
    /// The value at the start of this request, or after its last update. This does not read the store.
    pub fn get(&self) -> T {
        self.latest.lock().clone()
    }

    /// Replaces the value.
    pub async fn set(&self, value: T) -> Result<(), RpcError> {
        self.update(move |old| old.clone_from(&value))
            .await
            .map(drop)
    }

    /// Changes the stored value, and returns the new one. If another request changes the session
    /// meanwhile, `change` runs again on the newer value, so no change is lost.
    ///
    /// Fails, and changes nothing, if the session has ended or would be too large.
    pub async fn update(&self, change: impl FnMut(&mut T) + Send) -> Result<T, RpcError> {
        let (change, changed) = (Mutex::new(change), Mutex::new(Ok(T::default())));
        let rewrite = |record: &mut session::SessionRecord| {
            let stored = record.state.get(T::KEY).map(|json| json.get());
            *changed.lock() = read_value(stored).and_then(|mut value| {
                change.lock()(&mut value);
                record.state.insert(T::KEY.to_owned(), encode(&value)?);
                Ok(value)
            });
        };
        let Session {
            cluster, channel, ..
        } = &self.session;
        (session::update(cluster, channel, &rewrite).await).map_err(|refusal| refusal.error)?;
        let value = changed.lock().clone()?;
        self.latest.lock().clone_from(&value);
        Ok(value)
    }
}

fn encode<T: SessionValue>(value: &T) -> Result<Box<RawValue>, RpcError> {
    let mut json = Vec::new();
    let written = json::write_finite(&mut json, value).and_then(|()| serde_json::from_slice(&json));
    written.map_err(|error| {
        RpcError::internal(format!(
            "the session's value `{}` cannot be stored: {error}",
            T::KEY
        ))
    })
}

impl<T: SessionValue> FromContext for SessionState<T> {
    type Error = RpcError;

    async fn from_context(cx: &Context) -> Result<Self, RpcError> {
        let (Some(session), Some(record)) = (cx.session(), &cx.caller().record) else {
            let version = cx.protocol_version();
            let reason = match version.has_sessions() {
                true => "this server keeps none".to_owned(),
                false => format!("{version} has none: connect with an earlier revision"),
            };
            let message = format!("`{}` keeps state in a session, and {reason}", cx.label());
            return Err(RpcError::invalid_request(message));
        };
        let latest = Mutex::new(read_record_value(record)?);
        Ok(Self { session, latest })
    }
}

impl<T> fmt::Debug for SessionState<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionState").finish_non_exhaustive()
    }
}
