//! A TCP relay that acts like the DNS name of a managed Redis: it can be pointed at another node,
//! and open connections stay on the old one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::time::Duration;

use test_support::RedisServer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const PASSWORD: &str = RedisServer::PASSWORD;

pub(crate) struct RedisEndpoint {
    pub(crate) url: String,
    port: Arc<AtomicU16>,
}

impl RedisEndpoint {
    /// Each reply is delayed by `delay`.
    pub(crate) async fn start(node: &RedisServer, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let name = Self {
            url: format!("redis://:{PASSWORD}@{}", listener.local_addr().unwrap()),
            port: Arc::new(AtomicU16::new(node.port())),
        };
        let port = Arc::clone(&name.port);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port.load(SeqCst), delay));
            }
        });
        name
    }

    pub(crate) fn point_at(&self, node: &RedisServer) {
        self.port.store(node.port(), SeqCst);
    }
}

async fn relay(mut client: TcpStream, port: u16, delay: Duration) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut commands, mut down), (mut replies, mut up)) = (client.split(), server.split());
    let (send, mut in_transit) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = replies.read(&mut buffer).await {
            let _ = send.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    };
    let write = async {
        while let Some((due, bytes)) = in_transit.recv().await {
            sleep_until(due).await;
            let _ = down.write_all(&bytes).await;
        }
    };
    tokio::select! {
        _ = async { tokio::join!(read, write) } => {}
        _ = tokio::io::copy(&mut commands, &mut up) => {}
    }
    Ok(())
}
