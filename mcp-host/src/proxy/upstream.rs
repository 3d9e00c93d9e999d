//! One server behind the proxy: its connections, its errors, and the sealing of its handles.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use mcp_protocol::revision::Revision;
use mcp_sdk::server::ServerHandle;
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Client, Context};

use super::caller;
use super::catalog::ListStore;
use super::connection::Connection;
use super::pool::Pool;
use crate::names;

pub(super) struct Upstream {
    pub(super) pool: Pool,
    pub(super) lists: ListStore,
    /// The prefix of its names, in a many-server proxy.
    pub(super) prefix: Option<String>,
    /// All upstreams of the proxy, this one included.
    pub(super) group: OnceLock<Weak<[Arc<Upstream>]>>,
    /// The proxy's server has no other source, so every request is for this upstream and waits for it.
    pub(super) is_transparent: bool,
    pub(super) startup_wait: Duration,
    pub(super) shares_anonymous_session: bool,
    /// For its key ring.
    pub(super) server: ServerHandle,
}

/// A value that is sealed as one kind never opens as another.
#[derive(Clone, Copy, Debug)]
pub(super) enum SealedKind<'a> {
    /// The upstream's own `requestState`.
    RequestState,
    /// The id of a suspended call with this method and name.
    SuspendedCall(&'a str, &'a str),
    TaskId,
}

impl Upstream {
    pub(super) fn name(&self) -> &str {
        &self.pool.connector.name
    }

    pub(super) fn allows_tool(&self, name: &str) -> bool {
        self.pool.connector.source.tools.allows(name)
    }

    /// Returns the name that callers use for the tool or prompt `name`.
    pub(super) fn qualify_name(&self, name: String) -> String {
        match &self.prefix {
            Some(prefix) => names::qualify(prefix, &name),
            None => name,
        }
    }

    /// Returns the caller's connection, for a request that changes no upstream state.
    pub(super) async fn connect(
        &self,
        cx: &Context,
    ) -> Result<(Arc<Connection>, Client), RpcError> {
        loop {
            let connection = self.pool.get_connection(cx)?;
            let client = connection.wait_for_client().await;
            let client = client.map_err(|error| self.describe_failure(cx, &error))?;
            // If a shared connection has come back with a session, the pool returns another next.
            if !(client.connection().protocol_version().has_sessions()
                && connection.inbox.is_shared())
            {
                return Ok((connection, client));
            }
        }
    }

    /// Like [`connect`](Self::connect), for a request that can do without this upstream.
    pub(super) async fn connect_if_available(
        &self,
        cx: &Context,
    ) -> Option<(Arc<Connection>, Client)> {
        let connection = self.pool.get_connection(cx).ok()?;
        let client = connection.wait_for_client_up_to(self.startup_wait).await?;
        Some((connection, client))
    }

    /// Whether each call of this caller needs an upstream session of its own.
    pub(super) fn is_isolated(&self, cx: &Context) -> bool {
        !self.shares_anonymous_session && caller::is_anonymous(cx)
    }

    /// Returns a connection on which the caller may change upstream state.
    pub(super) async fn connect_for_call(
        &self,
        cx: &Context,
    ) -> Result<(Arc<Connection>, Client), RpcError> {
        let (connection, client) = self.connect(cx).await?;
        let version = client.connection().protocol_version();
        if !(version.has_sessions() && self.is_isolated(cx)) {
            return Ok((connection, client));
        }
        // The pool may have to close this connection, and wait for its process, to open the next.
        drop((connection, client));
        let connection = self.pool.open_isolated(cx, version)?;
        let client = connection.wait_for_client().await;
        Ok((
            connection,
            client.map_err(|error| self.describe_failure(cx, &error))?,
        ))
    }

    /// Returns the error for the caller, and has the connection checked if it may be broken.
    pub(super) fn handle_error(
        &self,
        cx: &Context,
        connection: &Connection,
        error: CallError,
    ) -> RpcError {
        match error {
            CallError::Rpc(error) => return error,
            CallError::Limit(_) | CallError::Cancelled => {}
            CallError::Timeout(_) => connection.request_health_check(),
            // The client may recover by itself, and then nothing else would report the failure.
            _ => {
                if matches!(error, CallError::SessionLost(_)) {
                    connection.acknowledge_state_loss();
                }
                self.pool.connector.report_failure(&error);
                connection.request_health_check();
            }
        }
        self.describe_failure(cx, &error)
    }

    pub(super) fn describe_state_loss(&self) -> String {
        format!(
            "the session with upstream server `{}` was lost, with the state that earlier calls left in it",
            self.name()
        )
    }

    /// The cause may contain an address or a child's standard error, which callers on HTTP must not see.
    fn describe_failure(&self, cx: &Context, error: &CallError) -> RpcError {
        let name = self.name();
        let (summary, is_sensitive) = match error {
            CallError::Limit(limit) if limit.setting() == "memory_budget" => {
                return RpcError::internal(format!(
                    "the response of upstream server `{name}` does not fit the proxy's memory budget now (`Limits::memory_bytes`)"
                ));
            }
            CallError::Timeout(_) | CallError::Limit(_) | CallError::Cancelled => (
                format!("the request to upstream server `{name}` failed"),
                false,
            ),
            CallError::SessionLost(_) => (self.describe_state_loss(), true),
            _ => (format!("upstream server `{name}` is unavailable"), true),
        };
        RpcError::internal(match is_sensitive && !cx.headers().is_empty() {
            true => format!("{summary}; the proxy's log has the cause"),
            false => format!("{summary}: {error}"),
        })
    }

    /// The upstream sees one client, the proxy, so its handles would work for any caller. A sealed
    /// handle works only for this principal, and identifies this upstream.
    pub(super) fn seal(
        &self,
        cx: &Context,
        kind: SealedKind<'_>,
        text: &str,
    ) -> Result<String, RpcError> {
        let purpose = format_purpose(self.name(), kind, &caller::format_principal(cx));
        let sealed = self.server.seal(&purpose, text.as_bytes());
        sealed.ok_or_else(|| RpcError::internal("the proxy cannot seal its state"))
    }

    pub(super) fn unseal(
        &self,
        cx: &Context,
        kind: SealedKind<'_>,
        sealed: &str,
    ) -> Option<String> {
        let purpose = format_purpose(self.name(), kind, &caller::format_principal(cx));
        String::from_utf8(self.server.open(&purpose, sealed)?).ok()
    }
}

/// Callers keep sealed values across releases, so this text is a stored format.
fn format_purpose(server: &str, kind: SealedKind<'_>, principal: &str) -> String {
    let kind = match kind {
        SealedKind::RequestState => vec!["state"],
        SealedKind::SuspendedCall(method, name) => vec!["call", method, name],
        SealedKind::TaskId => vec!["task"],
    };
    format!(
        "rs.mcp-sdk/proxy 1 {} {principal}",
        serde_json::json!((server, kind))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealing_purposes_of_format_1_are_stable_across_releases() {
        let format = |kind| format_purpose("git", kind, "null");
        assert_eq!(
            format(SealedKind::TaskId),
            r#"rs.mcp-sdk/proxy 1 ["git",["task"]] null"#
        );
        assert_eq!(
            format(SealedKind::RequestState),
            r#"rs.mcp-sdk/proxy 1 ["git",["state"]] null"#
        );
    }
}
