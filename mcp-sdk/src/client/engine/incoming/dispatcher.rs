//! Routes each message from the server to a request, a handler or the subscriptions.

use std::sync::Arc;

use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;

use crate::client::change::Change;
use crate::client::codec::envelope::ServerMessage;
use crate::client::codec::notification::Notification;
use crate::client::engine::services::ClientServices;
use crate::client::transport::interface::{
    MessageSender, MessageSink, RequestEvent, Routed, TransportContext,
};
use crate::telemetry::{Observation, SpanStatus};

/// Builds the context for this client's transports.
pub(crate) fn transport_context(services: &Arc<ClientServices>) -> Arc<TransportContext> {
    Arc::new(TransportContext {
        sink: Box::new(Dispatcher(services.clone())),
        server: services.observer.0.clone(),
        clock: services.clock.clone(),
        violations: services.violations.clone(),
        max_message_bytes: services.settings.max_message_bytes,
        memory_budget: services.settings.memory_budget.clone(),
        stream_window: services.settings.stream_window,
    })
}

struct Dispatcher(Arc<ClientServices>);

impl Dispatcher {
    fn notified(&self, notification: Notification, origin: Option<u64>) -> Routed {
        let (services, named) = (&self.0, notification.request);
        let handlers = &services.settings.handlers;
        let to =
            |request, notification| Routed::To(request, RequestEvent::Notification(notification));
        let request = match notification.method.core() {
            Some(Method::Progress) => {
                let Some(token) = named else {
                    return Routed::Done;
                };
                let id = services.progress_routes.lock().get(&token).copied();
                return to(id.or(named), notification);
            }
            // These are meaningful only to their request.
            Some(Method::StreamOpen | Method::StreamItem) => {
                return named.map_or(Routed::Done, |_| to(named, notification));
            }
            // If it names no subscription, the transport may be able to infer one.
            Some(Method::ListenAcknowledged) => return to(named, notification),
            // Such a server sends no requests, so this ends one of the client's subscriptions.
            Some(Method::Cancelled)
                if services.responder.version().has_input_required_results() =>
            {
                named
            }
            Some(Method::Cancelled) => {
                if let Some(id) = notification.cancelled() {
                    services.responder.cancel_handler(&id);
                }
                return Routed::Done;
            }
            _ => match notification.change() {
                Some(change) => {
                    services.invalidate(&change);
                    // In a session, changes name no subscription and go to every listener.
                    if named.is_none() {
                        services.listeners.broadcast(&change);
                    }
                    named
                }
                None => {
                    handlers.notify(&notification);
                    named.or(origin)
                }
            },
        };
        if request.is_some() {
            return to(request, notification);
        }
        handlers.handle_unclaimed(&notification);
        Routed::Done
    }
}

impl MessageSink for Dispatcher {
    fn accept(
        &self,
        message: ServerMessage,
        origin: Option<u64>,
        message_sender: &Arc<dyn MessageSender>,
    ) -> Routed {
        match message {
            ServerMessage::Response(id, result) => Routed::To(id, result.into()),
            ServerMessage::Notification(notification) => {
                // Stream items belong to their call's span.
                let mut observation = match notification.seq() {
                    None => (self.0.observer)
                        .received(notification.method.as_str(), notification.params()),
                    Some(_) => Observation::default(),
                };
                let routed = observation.in_scope(|| {
                    let kept = self.0.settings.middleware.incoming(notification);
                    kept.map_or(Routed::Done, |notification| {
                        self.notified(notification, origin)
                    })
                });
                observation.end(SpanStatus::Ok);
                routed
            }
            ServerMessage::Request(request) => {
                let handler =
                    self.0
                        .responder
                        .spawn_handler(request, origin, message_sender.clone());
                handler.map_or(Routed::Done, Routed::HandlerStarted)
            }
            ServerMessage::Unrelated => Routed::Done,
        }
    }

    fn missed_messages(&self) {
        self.0.invalidate(&Change::Unknown);
        self.0.listeners.broadcast(&Change::Unknown);
    }

    fn disconnected(&self) {
        self.0.responder.cancel_all_handlers();
    }

    #[cfg(all(feature = "auth", feature = "http-client"))]
    fn credentials_changed(&self) {
        // A private result is valid only for the token that fetched it.
        self.0.cache.invalidate(&Change::Unknown);
    }
}
