//! The server extension and its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{Extension, MethodHandler};
use mcp_sdk::types::{ProtocolVersion, RpcError};

use super::definition::EventType;
use super::handle::EventsHandle;
use super::log::Retention;
use super::registry::{Registry, Runtime, Settings};
#[cfg(feature = "webhooks")]
use super::webhook::{self, settings::Webhooks};
use super::{error, list, poll, push};
use crate::event::Delivery;
use crate::wire;

/// The events of a server. Pass it to [`Server::extension`](mcp_sdk::Server::extension).
///
/// Their history is in the server's store. With a shared store, a subscriber can resume at any
/// replica, and across restarts.
#[must_use = "pass it to `Server::extension`"]
pub struct Events {
    registry: Arc<Registry>,
    settings: Settings,
    #[cfg(feature = "webhooks")]
    webhooks: Option<Webhooks>,
    /// The first configuration error, which prevents the server from starting.
    config_error: Option<String>,
}

impl Events {
    /// Creates an extension with no events. Added events are delivered by poll and push.
    pub fn new() -> Self {
        Self {
            registry: Arc::default(),
            settings: Settings {
                retention: Retention {
                    bytes: 16 << 20,
                    time: Duration::from_secs(7 * 24 * 3600),
                },
                poll_interval: Duration::from_secs(2),
                recheck_interval: Duration::from_secs(60),
                has_webhooks: false,
            },
            #[cfg(feature = "webhooks")]
            webhooks: None,
            config_error: None,
        }
    }

    /// Adds an event. The server fails to start if the event is invalid or its name is a duplicate.
    pub fn event(mut self, event: impl Into<EventType>) -> Self {
        let added = event.into().0.and_then(|definition| {
            let name = definition.name;
            match self.registry.add_definition(definition) {
                true => Err(format!("the event `{name}` is added twice")),
                false => Ok(()),
            }
        });
        self.config_error = self.config_error.or(added.err());
        self
    }

    /// Also delivers by webhook, to subscribers who are authenticated.
    #[cfg(feature = "webhooks")]
    pub fn webhooks(mut self, webhooks: Webhooks) -> Self {
        self.settings.has_webhooks = true;
        self.webhooks = Some(webhooks);
        self
    }

    /// How much of each event's history is kept for subscribers who are behind. The default is
    /// 16 MiB.
    pub fn history_bytes(mut self, bytes: usize) -> Self {
        self.settings.retention.bytes = bytes;
        self
    }

    /// How long an event's history is kept after it was last emitted. The default is 7 days.
    pub fn history_time(mut self, time: Duration) -> Self {
        self.settings.retention.time = time.max(Duration::from_secs(1));
        self
    }

    /// How long clients are asked to wait between polls. The default is 2 seconds.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// How often a [guard](EventType::guarded) runs for an active subscription. The default
    /// is a minute.
    pub fn recheck_interval(mut self, interval: Duration) -> Self {
        self.settings.recheck_interval = interval.max(Duration::from_millis(10));
        self
    }

    /// Returns a handle that emits these events once the server has started.
    pub fn handle(&self) -> EventsHandle {
        EventsHandle(Arc::clone(&self.registry))
    }
}

impl Default for Events {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

impl From<Events> for Extension {
    fn from(events: Events) -> Self {
        let handle = events.handle();
        let (registry, settings, config_error) =
            (events.registry, events.settings, events.config_error);
        #[cfg(feature = "webhooks")]
        let (sender, config_error) = match events
            .webhooks
            .map(webhook::sender::Sender::new)
            .transpose()
        {
            Ok(sender) => (sender.map(Arc::new), config_error),
            Err(error) => (None, config_error.or(Some(error))),
        };

        let create_unsupported_method = |name| {
            create_method(name, &registry, async |_, _, _| {
                Err(error::unsupported_delivery(Delivery::Webhook.as_str()))
            })
        };
        let webhook_methods = [wire::SUBSCRIBE, wire::UNSUBSCRIBE].map(create_unsupported_method);
        #[cfg(feature = "webhooks")]
        let webhook_methods =
            sender.as_ref().map_or(webhook_methods, |sender| {
                let sender = Arc::clone(sender);
                [
                    create_method(wire::SUBSCRIBE, &registry, move |registry, cx, params| {
                        let sender = Arc::clone(&sender);
                        async move {
                            webhook::methods::subscribe(&registry, &sender, &cx, &params).await
                        }
                    }),
                    create_method(
                        wire::UNSUBSCRIBE,
                        &registry,
                        async |registry, cx, params| {
                            webhook::methods::unsubscribe(&registry, &cx, &params).await
                        },
                    ),
                ]
            });
        let [subscribe, unsubscribe] = webhook_methods;
        let list = create_method(wire::LIST, &registry, async |registry, cx, params| {
            list::list_events(&registry, &cx, &params)
        });
        let poll = create_method(wire::POLL, &registry, async |registry, cx, params| {
            poll::poll_events(&registry, &cx, &params).await
        });
        let stream = create_method(wire::STREAM, &registry, async |registry, cx, params| {
            push::stream_events(&registry, &cx, &params).await
        });

        Extension::new(wire::EXTENSION)
            .since(ProtocolVersion::V2026_07_28)
            .setting("listChanged", true)
            .list_filter(wire::LIST_FILTER, wire::LIST_CHANGED)
            .method(list)
            .method(poll.subject("name"))
            .method(stream.subject("name").long_lived())
            .method(subscribe.subject("name"))
            .method(unsubscribe.subject("name"))
            .configure(|server| server.state(handle))
            .require(move |_| config_error.clone().map_or(Ok(()), Err))
            .background(move |server| {
                let runtime = Runtime::new(server, settings).map(Arc::new);
                runtime
                    .iter()
                    .for_each(|runtime| registry.set_runtime(runtime));
                async move {
                    let Some(runtime) = runtime else { return };
                    #[cfg(feature = "webhooks")]
                    if let Some(sender) = sender {
                        let deliver =
                            webhook::supervisor::supervise_topics(&registry, &runtime, &sender);
                        tokio::join!(registry.sync_with_replicas(&runtime), deliver);
                        return;
                    }
                    registry.sync_with_replicas(&runtime).await;
                }
            })
    }
}

fn create_method<F>(
    name: &str,
    registry: &Arc<Registry>,
    serve: impl Fn(Arc<Registry>, Context, Payload) -> F + Send + Sync + 'static,
) -> MethodHandler
where
    F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
{
    let registry = Arc::clone(registry);
    MethodHandler::request(name, move |cx, params| {
        serve(Arc::clone(&registry), cx, params)
    })
}
