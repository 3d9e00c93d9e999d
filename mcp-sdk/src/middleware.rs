//! The middleware chain that the server and the client share: the order of layers, and what a
//! panic does to a notification. `L` is one side's type-erased middleware trait.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::future::BoxFuture;
use mcp_protocol::message::{Message, Payload};

/// The order in which a message passes the layers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    /// From the first layer added to the last: a message from the client to the server.
    ToServer,
    /// From the last layer added to the first: a message from the server to the client.
    ToClient,
}

/// Receives a request after the last layer. `E` is the error type, and `X` is any data that the
/// layers attach to the request.
pub(crate) trait Destination<E, X = ()>: Sync {
    fn send(&self, request: Message, attachments: X) -> BoxFuture<'_, Result<Payload, E>>;
}

/// Middleware layers, outermost first.
pub(crate) struct Chain<L: ?Sized>(Vec<Box<L>>);

impl<L: ?Sized> Default for Chain<L> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<L: ?Sized> Chain<L> {
    /// Adds `layer` as the innermost.
    pub(crate) fn push(&mut self, layer: Box<L>) {
        self.0.push(layer);
    }

    /// Moves the layers of `inner` inside those of this chain.
    pub(crate) fn append(&mut self, inner: &mut Self) {
        self.0.append(&mut inner.0);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The layers in the order in which a message travelling in `direction` passes them.
    pub(crate) fn layers(&self, direction: Direction) -> Layers<'_, L> {
        Layers {
            remaining: &self.0,
            direction,
        }
    }

    /// Passes `notification` to `filter` for each layer. Returns `None` if one drops it or panics.
    pub(crate) fn filter_notification(
        &self,
        direction: Direction,
        notification: Message,
        filter: impl Fn(&L, Message) -> Option<Message>,
    ) -> Option<Message> {
        let mut layers = self.layers(direction);
        drop_on_panic(|| layers.try_fold(notification, |message, layer| filter(layer, message)))
    }
}

/// The layers that a request has yet to pass. It is `Copy`, so that a layer can retry the rest.
pub(crate) struct Layers<'a, L: ?Sized> {
    remaining: &'a [Box<L>],
    pub(crate) direction: Direction,
}

impl<L: ?Sized> Clone for Layers<'_, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: ?Sized> Copy for Layers<'_, L> {}

impl<'a, L: ?Sized> Layers<'a, L> {
    /// Removes and returns the next layer.
    pub(crate) fn pop(&mut self) -> Option<&'a L> {
        let (layer, remaining) = match self.direction {
            Direction::ToServer => self.remaining.split_first()?,
            Direction::ToClient => self.remaining.split_last()?,
        };
        self.remaining = remaining;
        Some(layer)
    }

    fn try_fold<T>(&mut self, mut value: T, step: impl Fn(T, &'a L) -> Option<T>) -> Option<T> {
        while let Some(layer) = self.pop() {
            value = step(value, layer)?;
        }
        Some(value)
    }
}

/// Runs a notification filter. A filter may exist to redact, so a panic drops the notification
/// instead of letting it through unchanged.
pub(crate) fn drop_on_panic(filter: impl FnOnce() -> Option<Message>) -> Option<Message> {
    catch_unwind(AssertUnwindSafe(filter)).unwrap_or_else(|_| {
        tracing::error!("a middleware panicked; its notification is dropped");
        None
    })
}
