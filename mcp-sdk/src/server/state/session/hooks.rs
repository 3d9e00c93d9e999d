//! The user's hooks for the start and the end of a session.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_types::RpcError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::handler::context::Context;
use mcp_protocol::json::find_member;

/// A type that a session keeps one value of. Take it as
/// [`&SessionState<T>`](crate::server::SessionState).
///
/// The value is stored as JSON, and a later build of your server may read it. So change the type
/// only in ways that still read the old form, or give it another key.
pub trait SessionValue: Serialize + DeserializeOwned + Default + Clone + Send + 'static {
    /// Distinguishes this value from the session's other values.
    const KEY: &'static str;
}

/// The `T` in a session's record, or its default if there is none.
pub(crate) fn read_record_value<T: SessionValue>(record: &[u8]) -> Result<T, RpcError> {
    let state = str::from_utf8(record)
        .ok()
        .and_then(|value| find_member(value, "state"));
    read_value(state.and_then(|state| find_member(state, T::KEY)))
}

pub(crate) fn read_value<T: SessionValue>(json: Option<&str>) -> Result<T, RpcError> {
    json.map_or_else(|| Ok(T::default()), serde_json::from_str).map_err(|error| {
        tracing::error!(key = T::KEY, %error, "a session's value cannot be deserialized");
        RpcError::internal(format!(
            "the session's value `{}` has a format that this server cannot read: open a new session",
            T::KEY
        ))
    })
}

/// A session that has ended. See [`Server::on_session_end`](crate::Server::on_session_end).
#[derive(Clone)]
pub struct EndedSession {
    id: Arc<str>,
    record: Bytes,
}

impl EndedSession {
    /// The same as [`Session::id`](crate::server::Session::id).
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The session's last `T`. Fails if the stored value is not a valid `T`.
    pub fn state<T: SessionValue>(&self) -> Result<T, RpcError> {
        read_record_value(&self.record)
    }
}

impl fmt::Debug for EndedSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndedSession").finish_non_exhaustive()
    }
}

pub(crate) type StartHook =
    Arc<dyn Fn(Context) -> BoxFuture<'static, Result<(), RpcError>> + Send + Sync>;
type EndHook = Arc<dyn Fn(EndedSession) -> BoxFuture<'static, ()> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct EndHooks(pub(crate) Vec<EndHook>);

impl EndHooks {
    /// Runs each hook with the session's last `record`, if the session was initialized.
    pub(crate) async fn run(self, id: Arc<str>, record: Option<Bytes>) {
        let has_version =
            |record: &Bytes| Some(find_member(str::from_utf8(record).ok()?, "version")? != "null");
        let Some(record) =
            record.filter(|value| !self.0.is_empty() && has_version(value) == Some(true))
        else {
            return;
        };
        let session = EndedSession { id, record };
        for hook in self.0 {
            let future = AssertUnwindSafe(async { hook(session.clone()).await });
            if future.catch_unwind().await.is_err() {
                tracing::error!("a hook for the end of a session panicked");
            }
        }
    }
}
