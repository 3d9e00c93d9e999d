//! The counters and histograms, and their labels.

use std::sync::Once;
use std::time::{Duration, Instant};

use metrics::{
    Label, Unit, counter, describe_counter, describe_gauge, describe_histogram, histogram,
};

use super::peer::{Peer, Side};

/// Returns the names of the operation counter, the operation histogram and the session histogram.
fn get_metric_names(side: Side) -> [&'static str; 3] {
    match side {
        Side::Server => [
            "mcp.server.operations",
            "mcp.server.operation.duration",
            "mcp.server.session.duration",
        ],
        Side::Client => [
            "mcp.client.operations",
            "mcp.client.operation.duration",
            "mcp.client.session.duration",
        ],
    }
}

fn describe_metrics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for (side, verb) in [(Side::Client, "sent"), (Side::Server, "received")] {
            let [count, duration, session] = get_metric_names(side);
            describe_counter!(count, format!("MCP requests and notifications {verb}"));
            let description = format!("How long the MCP requests and notifications {verb} took");
            describe_histogram!(duration, Unit::Seconds, description);
            describe_histogram!(session, Unit::Seconds, "How long MCP sessions duration");
        }
        describe_gauge!("mcp.server.running_calls", "Handlers that are running");
        describe_gauge!(
            "mcp.server.open_streams",
            "Open listening and resumed streams"
        );
        describe_gauge!(
            "mcp.server.sessions",
            "Sessions in the store, across replicas"
        );
    });
}

/// A client's address is never a label, because its cardinality is unbounded.
fn get_peer_labels(peer: &Peer, side: Side) -> impl Iterator<Item = Label> {
    let network = [
        "network.transport",
        "network.protocol.name",
        "network.protocol.version",
    ];
    let protocol = [("mcp.protocol.version", Some(peer.version.as_str()))]
        .into_iter()
        .chain(network.into_iter().zip(peer.network.attributes()))
        .filter_map(|(key, value)| Some(Label::new(key, value?)));
    let server = (peer.address.iter())
        .filter(move |_| side == Side::Client && peer.side == Side::Server)
        .flat_map(|(host, port)| {
            [
                ("server.address", host.clone()),
                ("server.port", port.to_string()),
            ]
        });
    protocol.chain(server.map(|(key, value)| Label::new(key, value)))
}

/// The labels and the start time of one operation.
pub(super) struct OperationTimer {
    side: Side,
    labels: Vec<Label>,
    started_at: Instant,
}

impl OperationTimer {
    pub(super) fn start(
        side: Side,
        peer: &Peer,
        operation_labels: [(&'static str, Option<&str>); 4],
    ) -> Self {
        let operation_labels = (operation_labels.into_iter())
            .filter_map(|(key, value)| Some(Label::new(key, value?.to_owned())));
        Self {
            side,
            labels: operation_labels
                .chain(get_peer_labels(peer, side))
                .collect(),
            started_at: Instant::now(),
        }
    }

    #[cfg(feature = "server")]
    pub(super) fn set_label(&mut self, key: &'static str, value: &str) {
        let label = Label::new(key, value.to_owned());
        match self.labels.iter_mut().find(|label| label.key() == key) {
            Some(existing) => *existing = label,
            None => self.labels.push(label),
        }
    }

    pub(super) fn end(mut self, error: Option<String>, code: Option<i64>) {
        describe_metrics();
        let [count, duration, _] = get_metric_names(self.side);
        let code = code.map(|code| Label::new("rpc.status_code", code.to_string()));
        (self.labels).extend(
            error
                .map(|error| Label::new("error.type", error))
                .into_iter()
                .chain(code),
        );
        counter!(count, self.labels.clone()).increment(1);
        histogram!(duration, self.labels).record(self.started_at.elapsed());
    }
}

/// Records that the session with `peer` has ended.
pub(crate) fn record_session(peer: &Peer, duration: Duration, error: Option<&'static str>) {
    describe_metrics();
    let side = match peer.side {
        Side::Server => Side::Client,
        Side::Client => Side::Server,
    };
    let error = error.map(|error| Label::new("error.type", error));
    let [.., name] = get_metric_names(side);
    // The conventions define these two labels for operations only.
    let is_session_label = |label: &Label| {
        !matches!(
            label.key(),
            "network.transport" | "network.protocol.version"
        )
    };
    let labels = get_peer_labels(peer, side)
        .filter(is_session_label)
        .chain(error);
    histogram!(name, labels.collect::<Vec<_>>()).record(duration);
}
