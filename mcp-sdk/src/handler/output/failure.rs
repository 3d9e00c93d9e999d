//! Converts a function's error to a response.

use mcp_types::RpcError;

use super::error::ErrorReport;
use crate::handler::context::Context;
use crate::handler::descriptor::Descriptor;
use crate::handler::outcome::Outcome;
use mcp_protocol::{json, keys};

/// The response for a function's error: `isError` from a tool, a protocol error from the others.
pub(crate) fn from_error(cx: &Context, error: ErrorReport) -> Outcome {
    from_stream_error(cx, error, None)
}

/// Like [`from_error`], for a stream that has sent `count` live items.
pub(super) fn from_stream_error(cx: &Context, error: ErrorReport, count: Option<u64>) -> Outcome {
    let ErrorReport {
        mut text,
        chain,
        payload,
        protocol,
    } = error;
    let is_replaced =
        (protocol.as_ref()).is_some_and(|error| error.message != text && error.to_string() != text);
    // Log the details that the response omits.
    if chain.is_some() || is_replaced {
        let error = chain.as_deref().unwrap_or(&text);
        tracing::warn!(
            method = cx.method(),
            name = cx.name(),
            error,
            "a function failed"
        );
    }
    if let Some(error) = protocol {
        return error.into();
    }
    if let Some(chain) = chain.filter(|_| cx.environment().exposes_causes) {
        text = chain;
    }
    if let Some(missing) = cx.input_requests().missing_capability.take() {
        return missing.into();
    }
    if !cx.descriptor().is_some_and(Descriptor::is_tool) {
        return RpcError::internal(text).into();
    }
    let mut writer = cx.replier().begin(text.len());
    writer.text_content(text.as_bytes());
    writer.mark_error();
    if let Some(payload) = payload {
        writer.meta(keys::ERROR).extend_from_slice(&payload);
    }
    if let Some(count) = count {
        json::write_value(writer.meta(keys::COUNT), &count);
    }
    Outcome(Ok(writer.finish()))
}

fn create_text_report(text: String) -> ErrorReport {
    ErrorReport {
        text,
        ..ErrorReport::default()
    }
}

/// The response for an error that is only a message.
pub(crate) fn from_message(cx: &Context, message: &str) -> Outcome {
    from_error(cx, create_text_report(message.to_owned()))
}

pub(crate) fn from_serialization_error(cx: &Context, error: &serde_json::Error) -> Outcome {
    from_error(cx, report_serialization_error(cx, "the result", error))
}

/// Reports that a value cannot be serialized. `what` names the value for the caller.
pub(super) fn report_serialization_error(
    cx: &Context,
    what: &str,
    error: &serde_json::Error,
) -> ErrorReport {
    tracing::error!(name = cx.name(), %error, "a result cannot be written as JSON");
    // A non-finite number usually results from the arguments, so the model should see the error.
    if json::is_non_finite_error(error) {
        return create_text_report(format!("{what} cannot be sent: {error}"));
    }
    let message = format!("the result cannot be written as JSON: {error}");
    ErrorReport {
        protocol: Some(RpcError::internal(&message)),
        ..create_text_report(message)
    }
}
