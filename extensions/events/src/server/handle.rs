//! Emitting events, and changing their list while the server runs.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use mcp_sdk::store::StoreError;

use super::definition::EventType;
use super::entry::StoredEvent;
use super::registry::{LOG_APPENDED, Registry};
use crate::event::Event;
use crate::{random, timestamp, wire};

/// The specification's limit for a webhook body, minus 1 KiB for the envelope.
const MAX_EVENT_BYTES: usize = 255 << 10;

/// Emits events from anywhere. Get one from [`Events::handle`](crate::Events::handle), or take it
/// in a function as `&State<EventsHandle>`.
#[derive(Clone)]
pub struct EventsHandle(pub(super) Arc<Registry>);

impl EventsHandle {
    /// Emits `data` to the subscribers on every replica. When the future completes, the event is
    /// in the store.
    pub fn emit<E: Event>(&self, event: E, data: &E::Data) -> Emit {
        let _ = event;
        Emit {
            registry: Arc::clone(&self.0),
            name: E::NAME,
            event: serde_json::value::to_raw_value(data).map(|data| StoredEvent {
                id: format!("evt_{}", random::generate_token()),
                timestamp: timestamp::now(),
                data,
            }),
        }
    }

    /// Adds an event, replacing any with the same name, and notifies listening clients. Existing
    /// subscriptions continue, unless the new argument or payload schema is incompatible.
    ///
    /// The change applies to this replica only, so make it on each. Fails if the event is invalid.
    pub fn add(&self, event: impl Into<EventType>) -> std::io::Result<()> {
        self.0
            .add_definition(event.into().0.map_err(std::io::Error::other)?);
        self.notify_list_changed();
        Ok(())
    }

    /// Removes an event and ends its subscriptions. Returns whether it existed.
    pub fn remove(&self, name: &str) -> bool {
        let existed = self
            .0
            .get_topic(name)
            .is_some_and(|topic| topic.replace_definition(None));
        if existed {
            self.notify_list_changed();
        }
        existed
    }

    fn notify_list_changed(&self) {
        if let Some(runtime) = self.0.get_runtime() {
            runtime.server.list_changed(wire::LIST_CHANGED);
        }
    }
}

impl fmt::Debug for EventsHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventsHandle").finish_non_exhaustive()
    }
}

/// An event that is emitted when it is awaited. See [`EventsHandle::emit`].
#[must_use = "an event is emitted when it is awaited"]
pub struct Emit {
    registry: Arc<Registry>,
    name: &'static str,
    event: serde_json::Result<StoredEvent>,
}

impl Emit {
    /// Uses the event's upstream id instead of a random one. Clients deduplicate events by id, so
    /// this also makes it safe to emit again after an error.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        if let Ok(event) = &mut self.event {
            event.id = id.into();
        }
        self
    }

    /// Sets the time of the event. The default is now.
    pub fn timestamp(mut self, time: SystemTime) -> Self {
        if let Ok(event) = &mut self.event {
            event.timestamp = timestamp::from_system_time(time);
        }
        self
    }

    async fn send(self) -> Result<(), EmitErrorKind> {
        let event = self.event.map_err(EmitErrorKind::Json)?;
        let size = event.id.len() + event.data.get().len();
        if size > MAX_EVENT_BYTES {
            return Err(EmitErrorKind::TooLarge(size));
        }
        let topic = self
            .registry
            .get_topic(self.name)
            .filter(|topic| topic.get_definition().is_ok());
        let topic = topic.ok_or(EmitErrorKind::Unknown)?;
        let runtime = self
            .registry
            .get_runtime()
            .ok_or(EmitErrorKind::NotRunning)?;
        let appended = topic
            .log
            .append(&*runtime.store, runtime.settings.retention, &event);
        appended.await.map_err(EmitErrorKind::Store)?;
        runtime.publish_change(LOG_APPENDED, self.name).await;
        Ok(())
    }
}

impl IntoFuture for Emit {
    type Output = Result<(), EmitError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let name = self.name;
        Box::pin(async move { self.send().await.map_err(|kind| EmitError { name, kind }) })
    }
}

impl fmt::Debug for Emit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Emit").field(&self.name).finish()
    }
}

/// The error of an emit. After a store error, the event may have been emitted regardless.
#[derive(Debug)]
pub struct EmitError {
    name: &'static str,
    kind: EmitErrorKind,
}

#[derive(Debug)]
enum EmitErrorKind {
    Json(serde_json::Error),
    TooLarge(usize),
    Unknown,
    NotRunning,
    Store(StoreError),
}

impl fmt::Display for EmitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot emit `{}`: ", self.name)?;
        match &self.kind {
            EmitErrorKind::Json(_) => f.write_str("its data does not serialise as JSON"),
            EmitErrorKind::TooLarge(size) => write!(
                f,
                "it has {size} bytes and the limit is {MAX_EVENT_BYTES}; send an id, and serve the rest with a tool"
            ),
            EmitErrorKind::Unknown => {
                f.write_str("the event is not registered; add it with `Events::event`")
            }
            EmitErrorKind::NotRunning => f.write_str("the server has not started, or has stopped"),
            EmitErrorKind::Store(_) => f.write_str("the server's store is unavailable"),
        }
    }
}

impl Error for EmitError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.kind {
            EmitErrorKind::Json(error) => Some(error),
            EmitErrorKind::Store(error) => Some(error),
            _ => None,
        }
    }
}
