//! The stored sessions of the revisions that start with `initialize`.
//!
//! A session is one small record and nothing else: no task, no channel, no timer.

pub(crate) mod hooks;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::handler::caller::format_owner;
use bytes::Bytes;
use mcp_types::{LoggingLevel, ProtocolVersion, RpcError};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::cluster::{Cluster, Signal};
use crate::handler::caller::{Caller, Channel};
use crate::handler::request_error::RequestError;
use mcp_auth::Principal;
use mcp_protocol::json::{self, JsonText};
use mcp_store::{Kind, StoreError};

const FORMAT: u8 = 1;

/// The stored form of a session, as JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionRecord {
    format: u8,
    owner: String,
    /// `None` between the opening of an HTTP+SSE stream and its `initialize`.
    pub(crate) version: Option<ProtocolVersion>,
    pub(crate) log_level: LoggingLevel,
    /// The replica that holds the stream of an HTTP+SSE session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stream_at: Option<String>,
    pub(crate) capabilities: JsonText,
    pub(crate) client: JsonText,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) subscriptions: BTreeSet<String>,
    /// In milliseconds since 1970. Only a server that measures its sessions writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opened_at: Option<u64>,
    /// The values of `SessionState`, by key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) state: BTreeMap<String, Box<RawValue>>,
}

/// The part of a record that each request needs.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordHead<'a> {
    format: u8,
    #[serde(borrow)]
    owner: Cow<'a, str>,
    version: Option<ProtocolVersion>,
    log_level: LoggingLevel,
    stream_at: Option<String>,
}

fn build_format_error() -> StoreError {
    StoreError::new("a session record is in a format that this release cannot read")
}

impl SessionRecord {
    pub(crate) fn new(principal: Option<&Principal>) -> Self {
        Self {
            format: FORMAT,
            owner: format_owner(principal),
            version: None,
            log_level: LoggingLevel::Info,
            stream_at: None,
            capabilities: JsonText::default(),
            client: JsonText::default(),
            subscriptions: BTreeSet::new(),
            opened_at: cfg!(feature = "metrics").then(crate::runtime::unix_millis),
            state: BTreeMap::new(),
        }
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        json::parse(bytes)
            .filter(|record: &Self| record.format == FORMAT)
            .ok_or_else(build_format_error)
    }

    fn encode(&self, limit: usize) -> Result<Bytes, RequestError> {
        let bytes = json::to_vec(self);
        check_size(bytes.len(), limit)?;
        Ok(bytes.into_boxed_slice().into())
    }
}

pub(crate) fn check_size(bytes: usize, limit: usize) -> Result<(), RpcError> {
    if bytes > limit {
        let message = format!("the session would exceed {limit} bytes (`Limits::session_bytes`)");
        return Err(RpcError::invalid_params(message));
    }
    Ok(())
}

/// A snapshot of a session, as one request reads it.
#[derive(Clone)]
pub(crate) struct SessionView {
    pub(crate) channel: Channel,
    pub(crate) record: Bytes,
    pub(crate) version: Option<ProtocolVersion>,
    log_level: LoggingLevel,
    #[cfg_attr(not(feature = "http-server"), allow(dead_code))]
    pub(crate) stream_at: Option<String>,
}

impl SessionView {
    /// `None` if the record belongs to another principal, which must be indistinguishable from no
    /// record.
    pub(crate) fn from_record(
        channel: Channel,
        record: Bytes,
        principal: Option<&Principal>,
    ) -> Result<Option<Self>, StoreError> {
        let head: RecordHead<'_> = json::parse(&record)
            .filter(|head: &RecordHead<'_>| head.format == FORMAT)
            .ok_or_else(build_format_error)?;
        let RecordHead {
            version,
            log_level,
            stream_at,
            ..
        } = head;
        let is_owner = head.owner == format_owner(principal);
        Ok(is_owner.then_some(Self {
            channel,
            record,
            version,
            log_level,
            stream_at,
        }))
    }

    /// Finds a stored session and renews it.
    #[cfg_attr(not(feature = "http-server"), allow(dead_code))]
    pub(crate) async fn open(
        cluster: &Arc<Cluster>,
        id: &str,
        principal: Option<&Principal>,
    ) -> Result<Option<Self>, StoreError> {
        if !mcp_protocol::random::is_id(id) {
            return Ok(None);
        }
        cluster.join().await?;
        match cluster
            .store
            .get(Kind::Session, id, Some(cluster.limits.session_idle))
            .await?
        {
            Some(record) => Self::from_record(
                Channel {
                    id: id.into(),
                    local: None,
                },
                record,
                principal,
            ),
            None => Ok(None),
        }
    }

    /// The sender of a request in this session.
    pub(crate) fn caller(self) -> Caller {
        let mut caller = Caller::new(
            self.version
                .unwrap_or(mcp_protocol::revision::LATEST_WITH_SESSIONS),
        );
        caller.channel = Some(self.channel);
        caller.record = Some(self.record);
        caller.log_level = Some(self.log_level);
        caller
    }
}

/// Saves a new session. Past the limit, the sessions that have been idle longest are evicted.
pub(crate) async fn create(
    cluster: &Arc<Cluster>,
    channel: &Channel,
    record: &SessionRecord,
) -> Result<(), RequestError> {
    let (store, limits) = (&cluster.store, &cluster.limits);
    let bytes = record.encode(limits.session_bytes)?;
    if let Some(local) = &channel.local {
        *local.lock() = Some(bytes);
        return Ok(());
    }
    cluster.join().await?;
    let write = || {
        store.put(
            Kind::Session,
            &channel.id,
            bytes.clone(),
            limits.session_idle,
        )
    };
    super::task_eviction::write_with_eviction(cluster, write).await?;
    let mut active_ids = BTreeSet::new();
    'search: loop {
        let surplus = store.surplus(Kind::Session, limits.sessions).await?;
        if surplus.is_empty() {
            return Ok(());
        }
        for id in surplus {
            if id != *channel.id && !cluster.is_held(&id).await? {
                store.delete(Kind::Session, &id).await?;
                continue;
            }
            // Renewing an active session moves it to the back of the eviction order.
            store
                .get(Kind::Session, &id, Some(limits.session_idle))
                .await?;
            if !active_ids.insert(id) || active_ids.len() > 1024 {
                break 'search;
            }
        }
    }
    store.delete(Kind::Session, &channel.id).await?;
    Err(RequestError::busy(format!(
        "all {} sessions are in use (`Limits::sessions`)",
        limits.sessions
    )))
}

/// The current record, if the session still exists.
pub(crate) async fn load(
    cluster: &Cluster,
    channel: &Channel,
) -> Result<Option<Bytes>, StoreError> {
    match &channel.local {
        Some(local) => Ok(local.lock().clone()),
        None => cluster.store.get(Kind::Session, &channel.id, None).await,
    }
}

/// Changes a record by compare-and-swap, so that no concurrent change is lost.
pub(crate) async fn update(
    cluster: &Cluster,
    channel: &Channel,
    change: &(dyn Fn(&mut SessionRecord) + Sync),
) -> Result<(), RequestError> {
    loop {
        let old = load(cluster, channel)
            .await?
            .ok_or_else(|| RpcError::invalid_request("the session has ended"))?;
        let mut record = SessionRecord::decode(&old)?;
        change(&mut record);
        let new = record.encode(cluster.limits.session_bytes)?;
        if let Some(local) = &channel.local {
            let mut current = local.lock();
            if current.as_ref() != Some(&old) {
                continue;
            }
            *current = Some(new);
            return Ok(());
        }
        if cluster
            .store
            .replace(
                Kind::Session,
                &channel.id,
                old,
                new,
                cluster.limits.session_idle,
            )
            .await?
        {
            return Ok(());
        }
    }
}

/// Sends a signal to a session's work, wherever it runs.
pub(crate) async fn send_signal(
    cluster: &Cluster,
    channel: &Channel,
    signal: Signal,
) -> Result<(), StoreError> {
    let has_one_receiver = matches!(signal, Signal::Cancel(_) | Signal::Ack(..));
    if channel.local.is_some() {
        cluster.deliver(&channel.id, &signal);
    } else if !(has_one_receiver && cluster.deliver(&channel.id, &signal)) {
        cluster.broadcast(&channel.id, signal).await?;
    }
    Ok(())
}

/// Deletes a stored session, and ends its calls and streams.
pub(crate) async fn end(cluster: &Cluster, id: &str) -> Result<(), StoreError> {
    #[cfg(feature = "metrics")]
    let record = cluster.store.get(Kind::Session, id, None).await?;
    cluster.store.delete(Kind::Session, id).await?;
    #[cfg(feature = "metrics")]
    record_duration(record, crate::telemetry::Network::Http(None));
    cluster.broadcast(id, Signal::Ended).await
}

/// Reports how long the session of `record` has lasted, if it was initialized.
#[cfg(feature = "metrics")]
pub(crate) fn record_duration(record: Option<Bytes>, network: crate::telemetry::Network) {
    use crate::telemetry::{Peer, Side, record_session};

    let record = record.and_then(|bytes| SessionRecord::decode(&bytes).ok());
    if let Some((version, opened_at)) =
        record.and_then(|record| record.version.zip(record.opened_at))
    {
        let mut client = Peer::new(Side::Client, version);
        client.network = network;
        let duration = std::time::Duration::from_millis(
            crate::runtime::unix_millis().saturating_sub(opened_at),
        );
        record_session(&client, duration, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format":1,"owner":"3:idp:ada","version":"2025-06-18","logLevel":"warning","streamAt":"0123456789abcdef","capabilities":{"roots":{}},"client":{"name":"host"},"subscriptions":["file:///a"]}"#;

    fn open(
        record: &str,
        principal: Option<&Principal>,
    ) -> Result<Option<SessionView>, StoreError> {
        SessionView::from_record(
            Channel {
                id: "s".into(),
                local: None,
            },
            Bytes::from(record.to_owned()),
            principal,
        )
    }

    #[test]
    fn a_record_of_format_1_opens_only_for_its_owner() {
        let session = open(FORMAT_1, Some(&Principal::new("ada").with_issuer("idp")))
            .unwrap()
            .unwrap();
        assert_eq!(
            (session.version, session.log_level),
            (Some(ProtocolVersion::V2025_06_18), LoggingLevel::Warning)
        );
        assert_eq!(
            serde_json::to_string(&SessionRecord::decode(&session.record).unwrap()).unwrap(),
            FORMAT_1
        );
        assert!(
            open(FORMAT_1, Some(&Principal::new("ada")))
                .unwrap()
                .is_none()
        );
        assert!(open(FORMAT_1, None).unwrap().is_none());
    }

    #[test]
    fn the_opening_time_is_kept() {
        let stored = FORMAT_1.replace("]}", r#"],"openedAt":1790000000000}"#);
        let record = SessionRecord::decode(stored.as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), stored);
    }

    #[test]
    fn a_record_of_format_1_keeps_the_values_of_the_user() {
        let state = r#"["file:///a"],"state":{"cart":{"total":1e400}}"#;
        let stored = FORMAT_1.replace(r#"["file:///a"]"#, state);
        let record = SessionRecord::decode(stored.as_bytes()).unwrap();
        assert_eq!(record.state["cart"].get(), r#"{"total":1e400}"#);
        assert_eq!(serde_json::to_string(&record).unwrap(), stored);
    }

    #[test]
    fn a_record_of_a_later_format_is_an_error_and_not_an_absence() {
        assert!(open(&FORMAT_1.replace(r#""format":1"#, r#""format":2"#), None).is_err());
    }
}
