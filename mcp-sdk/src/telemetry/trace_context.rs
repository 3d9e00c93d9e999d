//! Trace context and baggage in `_meta`.
//!
//! MCP specifies W3C trace context, so it is always propagated. Baggage can contain user data, so
//! it is propagated only by the global propagator that the program sets.

use std::collections::HashMap;

use mcp_types::JsonObject;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, global};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use mcp_protocol::json::{find_member, for_each_member};

/// Limits on the entries of a peer's `_meta` that propagators receive.
/// W3C baggage has at most 8,192 bytes.
const MAX_ENTRIES: usize = 64;
const MAX_ENTRY_BYTES: usize = 16 * 1024;

fn for_each_propagator(mut visit: impl FnMut(&dyn TextMapPropagator)) {
    visit(&TraceContextPropagator::new());
    global::get_text_map_propagator(|configured| {
        // The default propagator has no fields, and its extraction discards the given context.
        if configured.fields().next().is_some() {
            visit(configured);
        }
    });
}

/// The layer synchronizes OpenTelemetry's current context with `tracing`, unless that is disabled.
fn get_ambient_context() -> Context {
    let current = Context::current();
    let traced = (!current.has_active_span()).then(|| Span::current().context());
    traced.filter(Context::has_active_span).unwrap_or(current)
}

/// Makes `span` a child of the span in `params._meta`. The ambient span, such as that of the
/// HTTP request, is then a link.
pub(super) fn set_remote_parent(span: &Span, params: &str) {
    let mut carrier = HashMap::new();
    for_each_member(
        find_member(params, "_meta").unwrap_or("{}"),
        &mut |key, value| {
            // The keys of propagators have no prefix.
            if !key.contains('/')
                && carrier.len() < MAX_ENTRIES
                && key.len() + value.len() <= MAX_ENTRY_BYTES
                && let Ok(value) = serde_json::from_str::<String>(value)
            {
                carrier.insert(key.to_ascii_lowercase(), value);
            }
        },
    );
    if carrier.is_empty() {
        return;
    }
    let mut parent = get_ambient_context();
    let ambient_span = parent.span().span_context().clone();
    for_each_propagator(|propagator| parent = propagator.extract_with_context(&parent, &carrier));
    if parent.span().span_context().span_id() != ambient_span.span_id() {
        span.add_link(ambient_span);
    }
    // This fails only where the subscriber has no OpenTelemetry layer.
    let _ = span.set_parent(parent);
}

/// Returns the `_meta` entries for `span`, or for the ambient span if `span` is disabled.
pub(super) fn export(span: Option<&Span>) -> JsonObject {
    let span_context = span.map(Span::context).filter(Context::has_active_span);
    let (context, mut carrier) = (
        span_context.unwrap_or_else(get_ambient_context),
        HashMap::new(),
    );
    for_each_propagator(|propagator| propagator.inject_context(&context, &mut carrier));
    let entries = carrier.into_iter().filter(|(_, value)| !value.is_empty());
    entries.map(|(key, value)| (key, value.into())).collect()
}

/// The layer ignores a new value of `otel.name` once the span has started.
#[cfg(feature = "server")]
pub(super) fn rename_span(span: &Span, name: String) {
    span.context().span().update_name(name);
}
