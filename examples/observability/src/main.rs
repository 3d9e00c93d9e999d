//! One trace from a client's call into its tool, and the metrics of both sides.
//!
//! This prints them. A deployment installs its own exporter and recorder in `install_telemetry`.

use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{Client, Server, mcp_tool};
use metrics_util::debugging::{DebuggingRecorder, Snapshotter};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tokio::sync::mpsc;
use tracing::Instrument;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

type Error = Box<dyn std::error::Error>;

/// Parses a number.
#[mcp_tool]
fn parse(text: String) -> Result<i64, std::num::ParseIntError> {
    tracing::info_span!("parsing").in_scope(|| text.parse())
}

#[derive(Debug)]
struct ChannelExporter(mpsc::UnboundedSender<SpanData>);

impl SpanExporter for ChannelExporter {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        spans.into_iter().for_each(|span| _ = self.0.send(span));
        Ok(())
    }
}

fn install_telemetry() -> Result<(mpsc::UnboundedReceiver<SpanData>, Snapshotter), Error> {
    let (exporter, spans) = mpsc::unbounded_channel();
    let provider = SdkTracerProvider::builder()
        .with_simple_exporter(ChannelExporter(exporter))
        .build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("example"));
    tracing_subscriber::registry()
        .with(LevelFilter::INFO)
        .with(layer)
        .try_init()?;

    let recorder = DebuggingRecorder::new();
    let metrics = recorder.snapshotter();
    recorder.install()?;
    Ok((spans, metrics))
}

/// Makes one call that fails, in a session that stays open.
async fn make_failing_call() -> Result<Client, Error> {
    let server = Server::new("numbers", "1.0.0")
        .tool(ParseTool)
        .bind("127.0.0.1:0")
        .await?;
    let url = server.url();
    tokio::spawn(server.serve());
    let client = Client::builder()
        .protocol_version(ProtocolVersion::V2025_11_25)
        .connect(url)
        .await?;
    let result = client
        .parse("a secret".to_owned())
        .into_future()
        .instrument(tracing::info_span!("checkout"))
        .await;
    println!("{:?}", result.map_err(|error| error.to_string()));
    Ok(client)
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let (mut spans, metrics) = install_telemetry()?;
    let _client = make_failing_call().await?;
    while let Ok(span) = spans.try_recv() {
        println!(
            "trace {} {:?} {}",
            span.span_context.trace_id(),
            span.span_kind,
            span.name
        );
    }
    for (key, _, _, value) in metrics.snapshot().into_vec() {
        println!("{} {value:?}", key.key());
    }
    Ok(())
}

#[cfg(test)]
mod tests;
