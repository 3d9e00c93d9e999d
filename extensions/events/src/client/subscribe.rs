//! Starting a subscription.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use backon::BackoffBuilder;
use futures_util::future::BoxFuture;
use mcp_sdk::message::Payload;
use mcp_sdk::{CallError, Client};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::driver::{self, Driver};
use super::receiver::{Registration, WebhookReceiver};
use super::subscription::Subscription;
use super::{poll, push, webhook};
use crate::event::Delivery;

/// The number of buffered updates at which the delivery waits for the stream's consumer.
const UPDATE_BUFFER_CAPACITY: usize = 64;

/// A subscription with payloads of type `P`, which starts when it is awaited.
///
/// It is by push if the server offers that, and otherwise by poll.
#[must_use = "a subscription starts when it is awaited"]
pub struct Subscribe<P> {
    options: SubscribeOptions,
    payload: PhantomData<fn() -> P>,
}

struct SubscribeOptions {
    client: Client,
    name: String,
    arguments: serde_json::Result<Payload>,
    cursor: Option<String>,
    max_age: Option<Duration>,
    delivery: Option<Delivery>,
    receiver: Option<WebhookReceiver>,
    timing: Timing,
}

#[derive(Clone, Copy)]
struct Timing {
    min_poll_interval: Duration,
    heartbeat: Duration,
    lifetime: Duration,
}

impl<P> Subscribe<P> {
    /// For an event of any server. [`#[mcp_event]`](crate::mcp_event) gives `Client` a typed method
    /// that calls this. `arguments` must serialise as a JSON object.
    pub fn new(client: &Client, name: impl Into<String>, arguments: impl Serialize) -> Self {
        let options = SubscribeOptions {
            client: client.clone(),
            name: name.into(),
            arguments: Payload::encode(&arguments),
            cursor: None,
            max_age: None,
            delivery: None,
            receiver: None,
            timing: Timing {
                min_poll_interval: Duration::from_secs(1),
                heartbeat: Duration::from_secs(10),
                lifetime: Duration::from_secs(600),
            },
        };
        Self {
            options,
            payload: PhantomData,
        }
    }

    /// Resumes from an earlier [`Subscription::cursor`], of any delivery. `None` starts from now.
    pub fn cursor(mut self, cursor: impl Into<Option<String>>) -> Self {
        self.options.cursor = cursor.into();
        self
    }

    /// Skips events older than `age` when resuming, and reports them as a gap.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.options.max_age = Some(age);
        self
    }

    /// Receives by poll, as often as the server requests but no more than once a second.
    pub fn poll(mut self) -> Self {
        self.options.delivery = Some(Delivery::Poll);
        self
    }

    /// Receives by push.
    pub fn push(mut self) -> Self {
        self.options.delivery = Some(Delivery::Push);
        self
    }

    /// Receives by webhook. The client must be authenticated.
    pub fn webhook(mut self, receiver: &WebhookReceiver) -> Self {
        (self.options.delivery, self.options.receiver) =
            (Some(Delivery::Webhook), Some(receiver.clone()));
        self
    }

    /// The minimum interval between polls, whatever the server requests. The default is a second.
    pub fn min_poll_interval(mut self, interval: Duration) -> Self {
        self.options.timing.min_poll_interval = interval;
        self
    }

    /// The requested heartbeat interval of a push stream. After three times the interval
    /// that the server grants, the client reconnects. The default is 10 seconds.
    pub fn heartbeat(mut self, interval: Duration) -> Self {
        self.options.timing.heartbeat = interval;
        self
    }

    /// The requested lifetime of a webhook subscription. The client refreshes it at half the
    /// lifetime that the server grants. The default is 10 minutes.
    pub fn lifetime(mut self, lifetime: Duration) -> Self {
        self.options.timing.lifetime = lifetime.min(Duration::from_secs(365 * 24 * 3600));
        self
    }
}

impl<P> fmt::Debug for Subscribe<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscribe")
            .field(&self.options.name)
            .finish()
    }
}

impl<P: 'static> IntoFuture for Subscribe<P> {
    type Output = Result<Subscription<P>, CallError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    /// Resolves once the server has accepted the subscription, so no later event is missed.
    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (updates, received) = mpsc::channel(UPDATE_BUFFER_CAPACITY);
            let (started, start) = oneshot::channel();
            let options = self.options;
            let arguments = options.arguments.map_err(|error| {
                CallError::Invalid(format!("the arguments are not valid: {error}"))
            })?;
            let mut key = Payload::new().with("name", &*options.name);
            _ = key.try_insert("arguments", &arguments);
            let event = driver::find_event(&options.client, &options.name).await?;
            let preferred = if event.offers(Delivery::Push) {
                Delivery::Push
            } else {
                Delivery::Poll
            };
            let mode = match (options.delivery.unwrap_or(preferred), options.receiver) {
                (delivery, _) if !event.offers(delivery) => {
                    return Err(CallError::Invalid(format!(
                        "the server does not deliver {:?} by {} to this client",
                        options.name,
                        delivery.as_str()
                    )));
                }
                (Delivery::Webhook, Some(receiver)) => {
                    Mode::Webhook(receiver.register(key.as_str()).await?)
                }
                (Delivery::Poll, _) => Mode::Poll,
                _ => Mode::Push,
            };
            let driver = Driver {
                client: options.client,
                event,
                key,
                max_age: options.max_age,
                cursor: options.cursor,
                updates,
                started: Some(started),
                failure_count: 0,
                backoff: driver::RECONNECT_BACKOFF.build(),
            };
            let task = tokio::spawn(run_delivery(driver, mode, options.timing));
            let cursor = start.await.map_err(|_| CallError::Cancelled)??;
            Ok(Subscription::new(received, task, cursor))
        })
    }
}

enum Mode {
    Poll,
    Push,
    Webhook(Registration),
}

/// Runs the delivery with retries, until it fails permanently or the stream is dropped.
async fn run_delivery(mut driver: Driver, mut mode: Mode, timing: Timing) {
    let updates = driver.updates.clone();
    let deliver = async {
        loop {
            let Err(error) = match &mut mode {
                Mode::Poll => poll::receive_by_poll(&mut driver, timing.min_poll_interval).await,
                Mode::Push => push::receive_by_push(&mut driver, timing.heartbeat).await,
                Mode::Webhook(registration) => {
                    webhook::receive_by_webhook(&mut driver, registration, timing.lifetime).await
                }
            };
            if let Err(error) = driver.recover(error).await {
                return error;
            }
        }
    };
    let error = tokio::select! {
        error = deliver => Some(error),
        () = updates.closed() => None,
    };
    match (error, mode) {
        (Some(error), _) => driver.report_error(error).await,
        (None, Mode::Webhook(registration)) => webhook::unsubscribe(&driver, &registration).await,
        (None, _) => {}
    }
}
