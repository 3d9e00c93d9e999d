//! Resident memory per idle session and per open stream.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::load;
use super::request::{self, Connection};
use super::results::{Sample, Samples};
use super::rows::{IdleResource, Implementation, Job};

const COUNT: usize = 10_000;
/// These come first and are not counted, since they also page the server's code in.
const WARM_UP: usize = 20;

pub(super) fn measure(
    resource: IdleResource,
    implementations: &[Implementation],
) -> Result<Samples> {
    let mut samples = Samples::default();
    for &implementation in implementations {
        let cost = measure_kib_each(resource, implementation).context(implementation.title())?;
        samples.push(
            implementation,
            Sample {
                cost,
                ..Sample::default()
            },
        );
    }
    Ok(samples)
}

fn measure_kib_each(resource: IdleResource, implementation: Implementation) -> Result<f64> {
    let (server, address) = load::server(implementation, Job::SessionCall, None)?;
    let mut connection = Connection::open(address)?;
    let (mut sessions, mut streams) = (Vec::new(), Vec::new());
    let mut open = |count: usize| -> Result<f64> {
        for _ in 0..count {
            match resource {
                IdleResource::Session => sessions.push(connection.initialize()?),
                IdleResource::Listener => streams.push(listen(address).with_context(|| {
                    format!(
                        "at stream {}; `ulimit -n` must exceed {}",
                        streams.len(),
                        COUNT + 100
                    )
                })?),
            }
        }
        server.resident_kib()
    };
    let before = open(WARM_UP)?;
    let after = open(COUNT)?;
    // A server could look small by forgetting sessions. The oldest would go first.
    if let Some(oldest) = sessions.first() {
        let call = request::in_session(oldest, &request::message("tools/call", &request::add()));
        load::check(Job::SessionCall, &connection.exchange(&call)?)?;
    }
    Ok((after - before) / COUNT as f64)
}

fn listen(address: SocketAddr) -> Result<Connection> {
    let mut connection = Connection::open(address)?;
    let expected = json!({"notifications": {"toolsListChanged": true}});
    connection.send(&request::stateless("subscriptions/listen", expected))?;
    let first = String::from_utf8(connection.chunk()?)?;
    ensure!(
        first.contains(r#""toolsListChanged":true"#),
        "no acknowledgement, but {first}"
    );
    Ok(connection)
}
