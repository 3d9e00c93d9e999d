//! A session's value, kept in Redis.

use futures::future::join_all;
use mcp_sdk::server::{SessionState, SessionValue};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Server, mcp_tool};
use serde::{Deserialize, Serialize};
use test_support::with_timeout;
use tokio::sync::mpsc::unbounded_channel;

use super::deployment::{REDIS, ReplicatedPair, Shards, start_replicas};
use crate::proxy::Proxy;
use crate::test_cluster::{SESSION_VERSION, connect};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Cart(Vec<u32>);

impl SessionValue for Cart {
    const KEY: &str = "cart";
}

#[mcp_tool]
async fn buy(cart: &SessionState<Cart>, item: u32) -> Result<(), RpcError> {
    cart.update(|cart| cart.0.push(item)).await?;
    Ok(())
}

async fn two_replicas_fill_one_cart(url: &str) {
    let (sender, mut ended) = unbounded_channel();
    let shop = |server: Server| {
        let sender = sender.clone();
        server.tool(BuyTool).on_session_end(move |session| {
            let _ = sender.send(session.state::<Cart>().unwrap().0);
            async {}
        })
    };
    let cluster = start_replicas(url, 2, shop).await;
    let proxy = Proxy::start(&cluster).await;
    let client = connect(&proxy.url, SESSION_VERSION).await;
    let purchases = (0..10).map(|item| client.buy(item).into_future());
    for bought in with_timeout(join_all(purchases)).await {
        bought.unwrap();
    }
    client.connection().close().await;
    let mut cart = with_timeout(ended.recv()).await.unwrap();
    cart.sort_unstable();
    assert_eq!(cart, Vec::from_iter(0..10));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn no_update_of_a_sessions_value_is_lost_between_replicas() {
    let (pair, shards) = tokio::join!(
        ReplicatedPair::start(REDIS, ""),
        Shards::start(REDIS, "", 0)
    );
    two_replicas_fill_one_cart(pair.primary.url()).await;
    two_replicas_fill_one_cart(shards.url()).await;
}
