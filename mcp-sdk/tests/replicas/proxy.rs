//! A round-robin proxy on loopback, which can disconnect responses.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::test_cluster::TestCluster;

#[derive(Clone, Copy)]
pub(crate) struct Disconnect {
    /// The bytes that are forwarded first. In the stream of a POST they count from the end of the
    /// first event, since a client has no id to resume from before that.
    pub(crate) after: usize,
    /// Only the client sees the connection end.
    pub(crate) half_open: bool,
}

#[derive(Default)]
struct ProxyState {
    targets: Vec<SocketAddr>,
    connection_count: usize,
    disconnects: Vec<Disconnect>,
    disconnect_count: usize,
    connections: Vec<tokio::task::AbortHandle>,
}

pub(crate) struct Proxy {
    pub(crate) url: String,
    state: Arc<Mutex<ProxyState>>,
}

impl Proxy {
    pub(crate) async fn start(cluster: &TestCluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            url: format!("http://{}/mcp", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        proxy.route(cluster, 0..cluster.replicas.len());
        let state = Arc::clone(&proxy.state);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut locked = state.lock().unwrap();
                let target = locked.targets[locked.connection_count % locked.targets.len()];
                locked.connection_count += 1;
                let relay = tokio::spawn(relay(client, target, Arc::clone(&state)));
                locked.connections.push(relay.abort_handle());
            }
        });
        proxy
    }

    /// Sends later connections to these replicas, in turn.
    pub(crate) fn route(&self, cluster: &TestCluster, replicas: impl IntoIterator<Item = usize>) {
        let address = |replica| cluster.url(replica).split('/').nth(2).unwrap().parse();
        let targets = replicas.into_iter().map(address).map(Result::unwrap);
        self.state.lock().unwrap().targets = targets.collect();
    }

    /// Applies one of `disconnects` to each of the next event streams.
    pub(crate) fn schedule_disconnects(&self, disconnects: impl IntoIterator<Item = Disconnect>) {
        self.state.lock().unwrap().disconnects.extend(disconnects);
    }

    pub(crate) fn get_connection_count(&self) -> usize {
        self.state.lock().unwrap().connection_count
    }

    pub(crate) fn get_disconnect_count(&self) -> usize {
        self.state.lock().unwrap().disconnect_count
    }

    /// Closes every connection now.
    pub(crate) fn close_connections(&self) {
        for connection in self.state.lock().unwrap().connections.drain(..) {
            connection.abort();
        }
    }
}

async fn relay(
    mut client: TcpStream,
    target: SocketAddr,
    state: Arc<Mutex<ProxyState>>,
) -> std::io::Result<()> {
    // This buffer's content is lost at a disconnect, and autotuning would grow it past any log.
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(256 << 10)?;
    let mut server = socket.connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut method = [0];
    client.peek(&mut method).await?;
    let ((mut requests, mut down), (mut responses, mut up)) = (client.split(), server.split());
    let answer = async {
        let (mut buffer, mut head, mut disconnect) =
            (vec![0; 64 << 10], Some(Vec::new()), None::<Disconnect>);
        loop {
            let length = responses.read(&mut buffer).await?;
            if length == 0 {
                return Ok::<_, std::io::Error>(None);
            }
            if let Some(seen) = &mut head {
                let get_loss_window = seen.len();
                seen.extend_from_slice(&buffer[..length]);
                let start = match method {
                    [b'G'] => Some(0),
                    _ => seen
                        .windows(2)
                        .position(|end| end == b"\n\n")
                        .map(|at| at + 2),
                };
                if let Some(start) = start {
                    disconnect = state.lock().unwrap().disconnects.pop();
                    disconnect
                        .iter_mut()
                        .for_each(|disconnect| disconnect.after += start - get_loss_window);
                    head = None;
                }
            }
            let passed = disconnect.map_or(length, |disconnect| disconnect.after.min(length));
            down.write_all(&buffer[..passed]).await?;
            match &mut disconnect {
                Some(disconnect) if passed < length => return Ok(Some(*disconnect)),
                Some(disconnect) => disconnect.after -= passed,
                None => {}
            }
        }
    };
    let disconnect = tokio::select! {
        disconnect = answer => disconnect?,
        _ = tokio::io::copy(&mut requests, &mut up) => None,
    };
    if let Some(disconnect) = disconnect {
        state.lock().unwrap().disconnect_count += 1;
        drop(client);
        if disconnect.half_open {
            std::future::pending::<()>().await;
        }
    }
    Ok(())
}
