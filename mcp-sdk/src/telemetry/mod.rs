//! Spans and metrics, following the OpenTelemetry semantic conventions for MCP
//! (`open-telemetry/semantic-conventions-genai` at 753c589d).
//!
//! Spans go to `tracing`, with this module's path as their target. With the feature `metrics`,
//! metrics go to the recorder that the program installs for the `metrics` crate.

#[cfg(feature = "metrics")]
mod metrics;
mod observation;
mod peer;
#[cfg(feature = "opentelemetry")]
mod trace_context;

#[cfg(feature = "metrics")]
pub(crate) use self::metrics::record_session;
pub(crate) use self::observation::{Observation, Operation, SpanStatus};
#[allow(unused_imports, reason = "each transport has its own feature")]
pub(crate) use self::peer::Network;
pub(crate) use self::peer::{Peer, Side};

/// The bucket boundaries, in seconds, that the conventions advise for the four histograms whose
/// names end in `.duration`. The `metrics` crate leaves buckets to the exporter, so pass these to it.
pub const DURATION_BUCKETS: &[f64] = &[
    0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0,
];

/// Adds `delta` to the gauge `name`.
#[cfg(feature = "server")]
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(crate) fn add_to_gauge(name: &'static str, delta: f64) {
    #[cfg(feature = "metrics")]
    ::metrics::gauge!(name).increment(delta);
}

/// Measures a client's session from [`start`](Self::start) until it is ended or dropped.
#[cfg(feature = "client")]
#[derive(Default)]
pub(crate) struct SessionTimer {
    #[cfg(feature = "metrics")]
    running: parking_lot::Mutex<Option<(Peer, std::time::Instant)>>,
}

#[cfg(feature = "client")]
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
impl SessionTimer {
    pub(crate) fn start(&self, server: &Peer) {
        #[cfg(feature = "metrics")]
        (self.running.lock()).replace((server.clone(), std::time::Instant::now()));
    }

    pub(crate) fn end(&self, is_lost: bool) {
        #[cfg(feature = "metrics")]
        if let Some((server, started_at)) = self.running.lock().take() {
            record_session(
                &server,
                started_at.elapsed(),
                is_lost.then_some("session_lost"),
            );
        }
    }
}

#[cfg(feature = "client")]
impl Drop for SessionTimer {
    fn drop(&mut self) {
        self.end(false);
    }
}
