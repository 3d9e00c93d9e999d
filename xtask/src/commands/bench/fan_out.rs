//! One event at a time, to subscribers that each have a connection.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::process::Core;
use super::request::{self, Connection};
use super::rounds::RoundResult;

pub(super) struct FanOut {
    publisher: Connection,
    subscribers: Vec<Connection>,
    number: u64,
}

impl FanOut {
    pub(super) fn open(address: SocketAddr, subscribers: usize) -> Result<Self> {
        let subscribe = |_| {
            let mut connection = Connection::open(address)?;
            connection.send(&request::stateless(
                "events/stream",
                json!({"name": "ticked"}),
            ))?;
            let first = String::from_utf8(connection.chunk()?)?;
            ensure!(
                first.contains("events/active"),
                "no confirmation, but {first}"
            );
            Ok(connection)
        };
        Ok(Self {
            subscribers: (0..subscribers).map(subscribe).collect::<Result<_>>()?,
            publisher: Connection::open(address)?,
            number: 0,
        })
    }

    /// Publishes for a second. An event counts once every subscriber has it.
    pub(super) fn run(&mut self) -> Result<RoundResult> {
        Core::Load.pin_this_thread()?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while start.elapsed() < Duration::from_secs(1) {
            self.number += 1;
            let (sent, expected) = (
                Instant::now(),
                format!(r#""data":{{"number":{}}}"#, self.number),
            );
            let call = json!({"name": "publish", "arguments": {"a": self.number}});
            self.publisher
                .exchange(&request::stateless("tools/call", call))?;
            for subscriber in &mut self.subscribers {
                // A keep-alive or a heartbeat can come first.
                while let chunk = String::from_utf8(subscriber.chunk()?)?
                    && !chunk.contains(&expected)
                {
                    ensure!(
                        chunk.starts_with(':') || chunk.contains("heartbeat"),
                        "a wrong event: {chunk}"
                    );
                }
            }
            times.push(sent.elapsed());
        }
        Ok(RoundResult::from_latencies(times, 0, start.elapsed()))
    }
}
