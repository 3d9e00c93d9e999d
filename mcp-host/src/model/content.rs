//! Selects the content of a tool result that a model receives: each value once, no binary data as
//! text, and no more than the size limits.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mcp_sdk::types::{CallToolResult, ContentBlock, ResourceContents, Role};
use serde_json::Value;

use super::format::Format;

/// A shorter string in structured content costs about as much as the marker that would replace it.
const MIN_REPLACED_BYTES: usize = 128;
/// Unlabelled base64 below this length may be a cursor or a signature that the model must pass on.
const MIN_UNLABELLED_BINARY_BYTES: usize = 8 << 10;
const MAX_MEDIA_COUNT: usize = 50;

/// The limits of one result.
#[derive(Clone, Copy, Debug)]
pub(super) struct ResultLimits {
    pub(super) text_bytes: usize,
    pub(super) media_bytes: usize,
}

pub(super) enum Part<'a> {
    Text(String),
    /// An image, a PDF or audio, in base64.
    Media {
        mime_type: &'static str,
        data: &'a str,
    },
}

impl Part<'_> {
    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Media { .. } => None,
        }
    }
}

/// Converts `result` to at least one part. No part is blank, because Anthropic rejects blank text.
pub(super) fn select_parts(
    format: Format,
    result: &CallToolResult,
    limits: ResultLimits,
) -> Vec<Part<'_>> {
    let structured = result
        .structured_content
        .as_ref()
        .filter(|value| !value.is_null());
    let mut binary_data = HashSet::from_iter(result.content.iter().filter_map(get_binary_data));
    if let Some(value) = structured {
        collect_binary_data(value, &mut binary_data);
    }
    let blocks = result.content.iter().filter(|block| is_for_model(block));
    let mut parts = Vec::from_iter(
        blocks
            .clone()
            .filter_map(|block| convert_block(format, block)),
    );

    // The protocol recommends that a tool repeats its structured content as text, but not all do.
    if let Some(value) = structured {
        let index = ContentIndex::new(blocks.filter_map(get_text).collect(), result);
        if !index.is_repeated_by(value) {
            let mut value = value.clone();
            index.replace_repeated_strings(&mut value);
            parts.push(Part::Text(value.to_string()));
        }
    }
    for part in &mut parts {
        if let Part::Text(text) = part {
            replace_binary_data(text, &binary_data);
        }
    }
    let mut parts = apply_limits(parts, limits);
    if parts.is_empty() {
        parts.push(Part::Text("[The tool returned no output.]".into()));
    }
    parts
}

fn is_for_model(block: &ContentBlock) -> bool {
    let annotations = match block {
        ContentBlock::Text(block) => &block.annotations,
        ContentBlock::Image(block) => &block.annotations,
        ContentBlock::Audio(block) => &block.annotations,
        ContentBlock::ResourceLink(block) => &block.annotations,
        ContentBlock::Resource(block) => &block.annotations,
        _ => &None,
    };
    let audience = annotations
        .as_ref()
        .and_then(|annotations| annotations.audience.as_ref());
    audience.is_none_or(|roles| roles.is_empty() || roles.contains(&Role::Assistant))
}

fn get_text(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Text(block) => Some(&block.text),
        ContentBlock::Resource(block) => match &block.resource {
            ResourceContents::Text(contents) => Some(&contents.text),
            _ => None,
        },
        _ => None,
    }
}

fn get_binary_data(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Image(block) => Some(&block.data),
        ContentBlock::Audio(block) => Some(&block.data),
        ContentBlock::Resource(block) => match &block.resource {
            ResourceContents::Blob(contents) => Some(&contents.blob),
            _ => None,
        },
        _ => None,
    }
}

fn convert_block(format: Format, block: &ContentBlock) -> Option<Part<'_>> {
    Some(match block {
        ContentBlock::Text(block) if block.text.trim().is_empty() => return None,
        ContentBlock::Text(block) => Part::Text(block.text.clone()),
        ContentBlock::Image(image) => {
            convert_media(format, &image.mime_type, &image.data, "An image")
        }
        ContentBlock::Audio(audio) => convert_media(format, &audio.mime_type, &audio.data, "Audio"),
        ContentBlock::ResourceLink(link) => {
            let description = link.description.as_deref().unwrap_or_default();
            let text = format!("[Resource {}: {}] {description}", link.name, link.uri);
            Part::Text(text.trim_end().into())
        }
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::Text(contents) => {
                Part::Text(format!("[Resource {}]\n{}", contents.uri, contents.text))
            }
            ResourceContents::Blob(contents) => {
                let mime_type = contents
                    .mime_type
                    .as_deref()
                    .unwrap_or("application/octet-stream");
                convert_media(
                    format,
                    mime_type,
                    &contents.blob,
                    &format!("The resource {}", contents.uri),
                )
            }
            _ => Part::Text("[A resource with neither text nor a blob is omitted.]".into()),
        },
        other => Part::Text(format!(
            "[Content of type {} is omitted.]",
            serde_json::json!(other)["type"]
        )),
    })
}

fn convert_media<'a>(format: Format, mime_type: &str, data: &'a str, label: &str) -> Part<'a> {
    let reason = match format.find_media_type(mime_type) {
        Some(mime_type) if !data.is_empty() => return Part::Media { mime_type, data },
        Some(_) => "it is empty",
        None => "this API does not accept the type in a tool result",
    };
    Part::Text(format!("[{label} ({mime_type}) is omitted: {reason}.]"))
}

/// The values in a result's `content`, for comparison with its structured content.
struct ContentIndex<'a> {
    texts: HashSet<&'a str>,
    binary_data: HashSet<&'a str>,
    /// Each block as JSON, and each text that parses as JSON.
    values: HashSet<Value>,
}

impl<'a> ContentIndex<'a> {
    fn new(texts: HashSet<&'a str>, result: &'a CallToolResult) -> Self {
        let parsed_texts = texts
            .iter()
            .filter_map(|text| serde_json::from_str(text).ok());
        let blocks = result
            .content
            .iter()
            .filter_map(|block| serde_json::to_value(block).ok());
        Self {
            values: parsed_texts.chain(blocks).collect(),
            binary_data: result.content.iter().filter_map(get_binary_data).collect(),
            texts,
        }
    }

    /// Whether `value` adds nothing to the content, apart from the key of a wrapper object.
    fn is_repeated_by(&self, value: &Value) -> bool {
        self.values.contains(value)
            || match value {
                Value::String(text) => {
                    self.texts.contains(&**text) || self.binary_data.contains(&**text)
                }
                Value::Array(items) => {
                    !items.is_empty() && items.iter().all(|item| self.is_repeated_by(item))
                }
                Value::Object(members) => {
                    members.len() == 1 && members.values().all(|member| self.is_repeated_by(member))
                }
                _ => false,
            }
    }

    fn replace_repeated_strings(&self, value: &mut Value) {
        match value {
            Value::String(text)
                if text.len() >= MIN_REPLACED_BYTES && self.texts.contains(&**text) =>
            {
                *text = "[The same as the text above.]".into();
            }
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.replace_repeated_strings(item)),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| self.replace_repeated_strings(member)),
            _ => {}
        }
    }
}

/// Collects the base64 in structured content: in content blocks, in `data:` URLs, and long strings
/// that decode to something other than text.
fn collect_binary_data<'a>(value: &'a Value, binary_data: &mut HashSet<&'a str>) {
    match value {
        Value::String(text) => {
            let data_url = text
                .strip_prefix("data:")
                .and_then(|url| url.split_once(";base64,"));
            match data_url {
                Some((_, data)) => _ = binary_data.insert(data),
                None if is_unlabelled_binary(text) => _ = binary_data.insert(text),
                None => {}
            }
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect_binary_data(item, binary_data)),
        Value::Object(members) => {
            let is_media_block = ["image", "audio", "blob"]
                .iter()
                .any(|name| value["type"] == *name);
            let key = if is_media_block { "data" } else { "blob" };
            if is_media_block || members.contains_key("uri") {
                binary_data.extend(value[key].as_str());
            }
            members
                .values()
                .for_each(|member| collect_binary_data(member, binary_data));
        }
        _ => {}
    }
}

fn is_unlabelled_binary(text: &str) -> bool {
    // Hexadecimal, digits and biological sequences also decode as base64, but lack one of these.
    let classes = [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
    ];
    text.len() >= MIN_UNLABELLED_BINARY_BYTES
        && classes
            .iter()
            .all(|is_in_class| text.as_bytes().iter().any(is_in_class))
        && BASE64_STANDARD
            .decode(text)
            .is_ok_and(|bytes| str::from_utf8(&bytes).is_err())
}

/// Replaces each run of base64 in `text` that is one of `binary_data` with a marker. Any other run
/// stays: it may be part of a file that the model will write back.
fn replace_binary_data(text: &mut String, binary_data: &HashSet<&str>) {
    if binary_data.is_empty() {
        return;
    }
    let is_delimiter = |c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c);
    let mut replaced = String::new();
    for segment in text.split_inclusive(is_delimiter) {
        let run = segment.trim_end_matches(is_delimiter);
        if run.len() >= MIN_REPLACED_BYTES && binary_data.contains(run) {
            replaced += &format!("[{} bytes of base64 are omitted.]", run.len());
            replaced += &segment[run.len()..];
        } else {
            replaced += segment;
        }
    }
    *text = replaced;
}

/// Keeps the leading text and the media that are within `limits`, and describes the remainder.
fn apply_limits(parts: Vec<Part<'_>>, limits: ResultLimits) -> Vec<Part<'_>> {
    let (mut remaining, mut kept) = (limits, Vec::new());
    let (mut media_count, mut omitted_media_count, mut omitted_text_bytes) = (0, 0, 0);
    for part in parts {
        match part {
            Part::Text(mut text) => {
                let max_length = text.len().min(remaining.text_bytes);
                let length = (0..=max_length)
                    .rfind(|&index| text.is_char_boundary(index))
                    .unwrap_or(0);
                remaining.text_bytes -= max_length;
                omitted_text_bytes += text.len() - length;
                text.truncate(length);
                if !text.trim().is_empty() {
                    kept.push(Part::Text(text));
                }
            }
            Part::Media { data, .. }
                if data.len() > remaining.media_bytes || media_count == MAX_MEDIA_COUNT =>
            {
                omitted_media_count += 1;
            }
            Part::Media { data, .. } => {
                remaining.media_bytes -= data.len();
                media_count += 1;
                kept.push(part);
            }
        }
    }
    if omitted_text_bytes > 0 {
        kept.push(Part::Text(format!(
            "[Truncated: {omitted_text_bytes} more bytes of text are omitted. The limit is {} bytes.]",
            limits.text_bytes
        )));
    }
    if omitted_media_count > 0 {
        kept.push(Part::Text(format!(
            "[Truncated: {omitted_media_count} of the attachments are omitted. The limit is {MAX_MEDIA_COUNT} attachments and {} bytes.]",
            limits.media_bytes
        )));
    }
    kept
}
