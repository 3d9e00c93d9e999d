//! Finds the primary through the Sentinels, and subscribes to their failover events.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{Client, ConnectionInfo, RedisResult, TlsMode};
use tokio::time::{sleep, timeout};

use super::address::Address;

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn find_primary(address: &Address, service: &str) -> RedisResult<Client> {
    let mut settings = SentinelNodeConnectionInfo::default()
        .set_redis_connection_info(address.settings.clone())
        .set_tcp_settings(address.nodes[0].tcp_settings().clone());
    if address.is_tls() {
        settings = settings.set_tls_mode(TlsMode::Secure);
    }
    Sentinel::build(address.nodes.clone())?
        .async_master_for(service, Some(&settings))
        .await
}

/// Calls `on_failover` whenever this Sentinel announces a new primary.
///
/// A primary that is replaced while it is running accepts writes, which are later discarded, for
/// about ten seconds until the Sentinels demote it. So its READONLY error would come too late.
pub(super) async fn watch_failovers<F: Future>(
    sentinel: ConnectionInfo,
    service: String,
    on_failover: impl Fn() -> F,
) -> Infallible {
    loop {
        let subscribed = timeout(TIMEOUT, async {
            let mut events = Client::open(sentinel.clone())?.get_async_pubsub().await?;
            events.subscribe("+switch-master").await?;
            RedisResult::Ok(events.split())
        });
        if let Ok(Ok((mut sink, mut events))) = subscribed.await {
            loop {
                match timeout(TIMEOUT, events.next()).await {
                    Ok(Some(event)) => {
                        let name = event.get_payload_bytes().split(|byte| *byte == b' ').next();
                        if name == Some(service.as_bytes()) {
                            on_failover().await;
                        }
                    }
                    Err(_) if matches!(timeout(TIMEOUT, sink.ping::<()>()).await, Ok(Ok(()))) => {}
                    _ => break,
                }
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
}
