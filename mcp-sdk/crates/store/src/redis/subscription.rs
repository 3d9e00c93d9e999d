//! A pub/sub connection, monitored so that its stream ends when it may have lost a message.
//!
//! An open connection is no proof of delivery: a demoted node keeps its subscribers, but publishers
//! use the new primary. So each second a probe is published through the command connection, like
//! any message, on a channel that only this subscription uses.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use redis::aio::PubSubSink;
use redis::cluster_async::ClusterConnection;
use redis::{Client, Msg, ProtocolVersion, PushInfo, PushKind, RedisResult};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::cluster::{ClusterNodes, NodeConnection};
use super::command::Command;
use super::manager::{ConnectionManager, OPERATION_TIMEOUT, run_with_timeout};
use super::topology::{Connection, Topology};
use crate::inbox::Inbox;
use crate::{BoxStream, Bytes, StoreError};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const UNSUBSCRIBE_TIMEOUT: Duration = Duration::from_millis(250);

/// Publishes a message, and returns whether the receiving node has a subscriber.
pub(super) async fn publish(
    manager: &Arc<ConnectionManager>,
    channel: &str,
    message: &[u8],
) -> Result<bool, StoreError> {
    // In a cluster PUBLISH goes to every node, but counts the subscribers of one.
    let name = if manager.is_cluster() {
        "SPUBLISH"
    } else {
        "PUBLISH"
    };
    let command = Command::new(name).arg(channel).arg(message);
    Ok(manager.send::<u64>(&command).await? > 0)
}

/// `probe` is the name of a channel that is unique to this subscription.
pub(super) async fn open(
    manager: &Arc<ConnectionManager>,
    mut channels: Vec<String>,
    probe: String,
) -> Result<BoxStream<'static, Bytes>, StoreError> {
    channels.push(probe.clone());
    let connection = manager
        .get_connection(Instant::now() + OPERATION_TIMEOUT)
        .await?;
    let subscribing = async {
        match (&*connection, &manager.topology) {
            (Connection::Primary(_, client), _) => subscribe_on_primary(client, &channels).await,
            (_, Topology::Cluster(nodes)) => subscribe_on_cluster(nodes, &channels).await,
            _ => unreachable!("a cluster connection implies a cluster topology"),
        }
    };
    let (sink, mut source) =
        run_with_timeout(manager.get_connect_timeout(), &manager.address, subscribing).await?;
    send_probe(manager, &probe).await?;

    let (guard, dropped) = oneshot::channel::<Infallible>();
    let (inbox, messages) = Inbox::new(guard);
    let manager = Arc::clone(manager);
    // A task, because the crate queues messages without bound for a reader that does not poll.
    tokio::spawn(async move {
        let probe_received = Notify::new();
        let route_message = |message: Msg| {
            if message.get_channel_name() == probe {
                probe_received.notify_one();
                return true;
            }
            inbox.try_send(Bytes::copy_from_slice(message.get_payload_bytes()))
        };
        let monitor = async {
            while timeout(OPERATION_TIMEOUT, probe_received.notified())
                .await
                .is_ok()
            {
                sleep(PROBE_INTERVAL).await;
                if send_probe(&manager, &probe).await.is_err() {
                    break;
                }
            }
            // Every message that counted this subscriber arrives before the confirmation.
            let _ = timeout(UNSUBSCRIBE_TIMEOUT, sink.unsubscribe(&channels)).await;
        };
        tokio::select! {
            () = async { while source.next().await.is_some_and(&route_message) {} } => return,
            _ = dropped => return,
            () = monitor => {}
        }
        while source
            .next()
            .now_or_never()
            .flatten()
            .is_some_and(&route_message)
        {}
    });
    Ok(messages)
}

async fn send_probe(manager: &Arc<ConnectionManager>, probe: &str) -> Result<(), StoreError> {
    // A demoted node still publishes. But it rejects a write, even one with no effect, and the
    // manager then reconnects to the primary.
    manager.send::<()>(&Command::new("DEL").arg(probe)).await?;
    if publish(manager, probe, b"").await? {
        return Ok(());
    }
    let cause = "the subscription is not on the primary";
    Err(StoreError::new(manager.address.format_error(cause)))
}

/// Keeps the connection open.
enum Sink {
    Primary(PubSubSink),
    Cluster(ClusterConnection<NodeConnection>),
}

impl Sink {
    async fn unsubscribe(self, channels: &[String]) -> RedisResult<()> {
        match self {
            Self::Primary(mut sink) => sink.unsubscribe(channels).await,
            Self::Cluster(mut connection) => connection.sunsubscribe(channels).await,
        }
    }
}

type Subscribed = (Sink, BoxStream<'static, Msg>);

async fn subscribe_on_primary(client: &Client, channels: &[String]) -> RedisResult<Subscribed> {
    let (mut sink, source) = client.get_async_pubsub().await?.split();
    sink.subscribe(channels).await?;
    Ok((Sink::Primary(sink), source.boxed()))
}

async fn subscribe_on_cluster(
    nodes: &ClusterNodes,
    channels: &[String],
) -> RedisResult<Subscribed> {
    let (sender, mut pushes) = mpsc::unbounded_channel::<PushInfo>();
    let client = nodes
        .create_client_builder()
        .use_protocol(ProtocolVersion::RESP3);
    let client = client.push_sender(sender).build()?;
    let mut connection = client.get_async_generic_connection().await?;
    connection.ssubscribe(channels).await?;
    // After a disconnection the crate resubscribes by itself, which only the additional
    // confirmations reveal.
    let mut confirmations = 0..channels.len();
    let source = stream::poll_fn(move |task| pushes.poll_recv(task))
        .take_while(move |push| {
            std::future::ready(match push.kind {
                PushKind::SSubscribe => confirmations.next().is_some(),
                PushKind::SUnsubscribe => false,
                _ => true,
            })
        })
        .filter_map(|push| std::future::ready(Msg::from_push_info(push)));
    Ok((Sink::Cluster(connection), source.boxed()))
}
