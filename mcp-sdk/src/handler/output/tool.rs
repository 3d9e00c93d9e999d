//! Converts a tool's value to a result.

use std::borrow::Cow;

use mcp_types::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::content::{Content, WithContent};
use super::failure;
use crate::handler::context::Context;
use crate::handler::descriptor::Generate;
use crate::handler::outcome::{Outcome, ResultWriter};
use mcp_protocol::revision::Revision;
use mcp_protocol::{downgrade, json, keys};

/// A value that a tool returns. `DIRECT` says whether it is [`Direct`] or structured.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "derive `serde::Serialize` and `schemars::JsonSchema` for it, or return a `String` or a content type"
)]
pub trait Output<const DIRECT: bool> {
    const SCHEMA: Option<Generate>;

    fn write(self, cx: &Context) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Output<false> for T {
    const SCHEMA: Option<Generate> = Some(T::json_schema);

    fn write(self, cx: &Context) -> Outcome {
        let mut value = Vec::with_capacity(128);
        match json::write_finite(&mut value, &self) {
            Ok(()) => finish_structured(cx, &value),
            Err(error) => failure::from_serialization_error(cx, &error),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Direct> Output<true> for T {
    const SCHEMA: Option<Generate> = <T as Direct>::SCHEMA;

    fn write(self, cx: &Context) -> Outcome {
        Direct::write(self, cx)
    }
}

/// Returns the error response if the serialized `value` does not match the tool's `outputSchema`.
pub(super) fn find_output_error(cx: &Context, value: &[u8]) -> Option<Outcome> {
    let message = cx.descriptor()?.sample_typed_output(value).err()?;
    Some(failure::from_message(cx, &message))
}

fn finish_structured(cx: &Context, value: &[u8]) -> Outcome {
    find_output_error(cx, value).unwrap_or_else(|| Outcome(Ok(structured(cx, value).finish())))
}

fn needs_wrapping(cx: &Context) -> bool {
    cx.protocol_version().wraps_structured_content()
        && cx
            .descriptor()
            .is_some_and(|descriptor| descriptor.wraps_output)
}

/// A result with the JSON text `value` as its structured content and as its text.
pub(super) fn structured<'a>(cx: &'a Context, value: &[u8]) -> ResultWriter<'a> {
    let mut writer = cx.replier().begin(value.len() * 9 / 4 + 256);
    writer.text_content(value);
    write_structured(cx, &mut writer, value);
    writer
}

fn write_structured(cx: &Context, writer: &mut ResultWriter<'_>, value: &[u8]) {
    if needs_wrapping(cx) {
        let out = writer.field("structuredContent");
        out.extend_from_slice(br#"{"result":"#);
        out.extend_from_slice(value);
        out.push(b'}');
        writer.meta(keys::WRAPPED).extend_from_slice(b"true");
    } else if cx.protocol_version().has_structured_content() {
        writer.field("structuredContent").extend_from_slice(value);
    }
}

/// A value that determines its own content blocks.
pub trait Direct {
    const SCHEMA: Option<Generate> = None;

    fn write(self, cx: &Context) -> Outcome;
}

macro_rules! text {
    ($($type:ty),*) => {$(
        impl Direct for $type {
            fn write(self, cx: &Context) -> Outcome {
                let mut writer = cx.replier().begin(json::estimate_string_size(self.as_bytes()) + 256);
                writer.text_content(self.as_bytes());
                Outcome(Ok(writer.finish()))
            }
        }
    )*};
}

text!(String, &str, Box<str>, Cow<'_, str>);

impl Direct for () {
    fn write(self, cx: &Context) -> Outcome {
        let mut writer = cx.replier().begin(16);
        writer.field("content").extend_from_slice(b"[]");
        Outcome(Ok(writer.finish()))
    }
}

impl Direct for CallToolResult {
    fn write(mut self, cx: &Context) -> Outcome {
        if let Some(Err(message)) = cx.descriptor().map(|tool| tool.validate_output(&self)) {
            return failure::from_message(cx, &message);
        }
        let version = cx.protocol_version();
        if let Some(value) = &mut self.structured_content {
            if self.content.is_empty() && !version.has_structured_content() {
                self.content.push(ContentBlock::text(value.to_string()));
            }
            // Without an output schema whether it needs wrapping depends on the value.
            if needs_wrapping(cx) || (version.wraps_structured_content() && !value.is_object()) {
                *value = json!({"result": value.take()});
                self.meta
                    .get_or_insert_default()
                    .insert(keys::WRAPPED.to_owned(), true.into());
            }
        }
        Outcome(Ok(cx.replier().object(&downgrade::to_value(
            version,
            "CallToolResult",
            &self,
        ))))
    }
}

impl<T: Content> Direct for T {
    fn write(self, cx: &Context) -> Outcome {
        let mut blocks = Vec::new();
        self.append_to(&mut blocks);
        Direct::write(CallToolResult::new(blocks), cx)
    }
}

impl<T: Serialize + JsonSchema> Direct for WithContent<T> {
    const SCHEMA: Option<Generate> = Some(T::json_schema);

    fn write(self, cx: &Context) -> Outcome {
        let ((value, content), mut json) = (self.into_parts(), Vec::with_capacity(128));
        match json::write_finite(&mut json, &value) {
            Ok(()) => with_content(cx, &json, content),
            Err(error) => failure::from_serialization_error(cx, &error),
        }
    }
}

fn with_content(cx: &Context, value: &[u8], mut content: Vec<ContentBlock>) -> Outcome {
    if let Some(error) = find_output_error(cx, value) {
        return error;
    }
    let version = cx.protocol_version();
    let has_text = content
        .iter()
        .any(|block| matches!(block, ContentBlock::Text(_)));
    if !(has_text && version.has_structured_content()) {
        content.insert(0, ContentBlock::text(String::from_utf8_lossy(value)));
    }
    let result = downgrade::to_value(version, "CallToolResult", &CallToolResult::new(content));
    let mut writer = cx.replier().begin(value.len() * 9 / 4 + 256);
    json::write_value(writer.field("content"), &result["content"]);
    write_structured(cx, &mut writer, value);
    Outcome(Ok(writer.finish()))
}
