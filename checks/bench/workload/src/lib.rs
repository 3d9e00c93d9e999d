//! What all implementations share: the filler tools, the listener and the loop that drives a client.
//!
//! `cargo xtask bench` starts each implementation as `NAME ROLE [ARGUMENT]`. A server prints its address.
//! A client runs one round for each line of input, and prints what it counted.

pub mod table;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::ListenerExt;
use futures_util::{Stream, stream};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub const ANY_PORT: &str = "127.0.0.1:0";
/// The calls that a client has in flight.
pub const IN_FLIGHT: usize = 16;
const ROUND: Duration = Duration::from_secs(1);

/// The role and its argument, from the command line.
pub fn role() -> (String, String) {
    let mut arguments = std::env::args().skip(1);
    let mut next = || arguments.next().unwrap_or_default();
    (next(), next())
}

/// A tool that is there to be listed, and to be passed over in a look-up.
pub struct Filler {
    pub name: String,
    pub description: String,
    pub schema: Map<String, Value>,
}

pub fn fillers(count: usize) -> impl Iterator<Item = Filler> {
    (0..count).map(|number| {
        let properties = json!({
            "query": {"type": "string", "description": "The words to look for."},
            "limit": {"type": "integer", "minimum": 0, "description": "The most rows to return."},
            "exact": {"type": "boolean", "description": "Whether to match whole words only."},
        });
        Filler {
            name: format!("search_{number:04}"),
            description: format!("Searches table {number}, and returns the rows that match."),
            schema: Map::from_iter([
                ("type".into(), json!("object")),
                ("properties".into(), properties),
                ("required".into(), json!(["query"])),
            ]),
        }
    })
}

/// Numbers that come from another task, so that the reader has to wait for each. A stream that only
/// yields would be ready again at the next poll, before anything is written.
pub fn paced(to: u64) -> impl Stream<Item = u64> {
    let (sender, mut numbers) = tokio::sync::mpsc::channel(1);
    tokio::spawn(async move {
        for number in 0..to {
            _ = sender.send(number).await;
            tokio::task::yield_now().await;
        }
    });
    stream::poll_fn(move |task| numbers.poll_recv(task))
}

pub fn print_address(address: SocketAddr) {
    println!("{address}");
}

/// Serves `router` on `axum::serve`, with `TCP_NODELAY`.
pub async fn serve(router: Router) -> Result {
    let listener = TcpListener::bind(ANY_PORT).await?;
    print_address(listener.local_addr()?);
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).expect("an open socket"));
    Ok(axum::serve(listener, router).await?)
}

/// Calls `add` for a round at each line of input, and checks every sum.
pub async fn drive<F>(add: impl Fn(i64, i64) -> F + Clone + Send + 'static) -> Result
where
    F: Future<Output = Result<i64>> + Send + 'static,
{
    while tokio::task::spawn_blocking(|| io::stdin().read_line(&mut String::new())).await?? > 0 {
        let start = Instant::now();
        let mut callers: JoinSet<_> = (0..IN_FLIGHT)
            .map(|_| call_until(start + ROUND, add.clone()))
            .collect();
        let mut times = Vec::new();
        while let Some(caller) = callers.join_next().await {
            times.extend(caller??);
        }
        let (calls, seconds) = (times.len(), start.elapsed().as_secs_f64());
        let p99 = times.select_nth_unstable(calls * 99 / 100).1.as_micros() as u64;
        let counted = json!({"calls": calls, "failed": 0, "seconds": seconds, "p99_us": p99});
        println!("{counted}");
    }
    Ok(())
}

async fn call_until<F>(end: Instant, add: impl Fn(i64, i64) -> F) -> Result<Vec<Duration>>
where
    F: Future<Output = Result<i64>>,
{
    let (mut times, mut last) = (Vec::new(), Instant::now());
    while last < end {
        let a = times.len() as i64;
        let sum = add(a, 2).await?;
        if sum != a + 2 {
            return Err(format!("{a} + 2 came back as {sum}").into());
        }
        let now = Instant::now();
        times.push(now - last);
        last = now;
    }
    Ok(times)
}
