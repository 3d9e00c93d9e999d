//! The server's notifications, parsed lazily, and the serialization of the client's.

use std::ops::Range;

use mcp_protocol::json::{find_member, span_of};
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;
use mcp_protocol::{json, keys};
use mcp_types::RequestId;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::method_name::MethodName;
use super::parse::{deserialize_present, parse_unsigned, payload};
use crate::client::change::Change;

/// A notification from the server.
pub(crate) struct Notification {
    pub(crate) method: MethodName,
    /// The id of the request that it belongs to, if it names one.
    pub(crate) request: Option<u64>,
    /// Middleware dropped it. Only a live item continues in this state, because items are counted.
    pub(crate) is_suppressed: bool,
    text: String,
    params: Option<Range<usize>>,
    /// The sequence number and the span of a live item.
    item: Option<(u64, Range<usize>)>,
}

impl Notification {
    /// `params` is a span of `text`. Only the members that its method defines are parsed.
    pub(super) fn new(method: MethodName, text: String, params: Option<Range<usize>>) -> Self {
        let mut notification = Self {
            method,
            request: None,
            is_suppressed: false,
            text,
            params,
            item: None,
        };
        let params = notification.params();
        let id = |key| find_member(params, key).and_then(parse_unsigned);
        (notification.request, notification.item) = match notification.method.core() {
            Some(Method::StreamItem) => locate_item(&notification.text, params).unzip(),
            Some(Method::StreamOpen | Method::Cancelled) => (id("requestId"), None),
            Some(Method::Progress) => (id("progressToken"), None),
            _ => {
                let tag = find_member(params, "_meta")
                    .and_then(|m| find_member(m, keys::SUBSCRIPTION_ID));
                (tag.and_then(parse_unsigned), None)
            }
        };
        notification
    }

    pub(crate) fn to_message(&self) -> Message {
        Message::new(self.method.as_str(), payload(self.params()))
    }

    /// Replaces the notification with `message`, for the same request.
    pub(crate) fn replaced_by(self, message: &Message) -> Self {
        let text = message.params().as_str().to_owned();
        let params = Some(0..text.len());
        Self {
            request: self.request,
            ..Self::new(MethodName::parse(message.method()), text, params)
        }
    }

    pub(crate) fn is(&self, method: Method) -> bool {
        self.method == method
    }

    pub(crate) fn size(&self) -> usize {
        self.text.len()
    }

    /// The JSON text of its parameters.
    pub(crate) fn params(&self) -> &str {
        self.params.clone().map_or("{}", |span| &self.text[span])
    }

    fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        serde_json::from_str(find_member(self.params(), key)?).ok()
    }

    /// The request that a cancellation names, which may be one of the server's own.
    pub(crate) fn cancelled(&self) -> Option<RequestId> {
        self.get("requestId")
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        Some(Progress {
            progress: self.get("progress")?,
            total: self.get("total"),
            message: self.get("message"),
        })
    }

    pub(crate) fn change(&self) -> Option<Change> {
        match self.method.core()? {
            Method::ToolsChanged => Some(Change::Tools),
            Method::PromptsChanged => Some(Change::Prompts),
            Method::ResourcesChanged => Some(Change::Resources),
            Method::ResourceUpdated => self.get("uri").map(Change::Resource),
            _ => None,
        }
    }

    /// The sequence number, if this is a live item.
    pub(crate) fn seq(&self) -> Option<u64> {
        self.item.as_ref().map(|(seq, _)| *seq)
    }

    pub(crate) fn into_item(self) -> Option<StreamedItem> {
        let (text, (seq, span)) = (self.text, self.item?);
        Some(StreamedItem {
            seq,
            is_suppressed: self.is_suppressed,
            text,
            span,
        })
    }
}

/// Extracts the request id, sequence number and span of a live item in one pass.
fn locate_item(text: &str, params: &str) -> Option<(u64, (u64, Range<usize>))> {
    #[derive(Deserialize)]
    struct ItemView<'a> {
        #[serde(borrow, rename = "requestId")]
        request: &'a RawValue,
        #[serde(borrow)]
        seq: &'a RawValue,
        #[serde(borrow, default, deserialize_with = "deserialize_present")]
        item: Option<&'a RawValue>,
    }
    let view: ItemView<'_> = serde_json::from_str(params).ok()?;
    let span = span_of(text, view.item?.get());
    Some((
        parse_unsigned(view.request.get())?,
        (parse_unsigned(view.seq.get())?, span),
    ))
}

/// An item of a streaming tool, not yet decoded.
pub(crate) struct StreamedItem {
    pub(crate) seq: u64,
    pub(crate) is_suppressed: bool,
    text: String,
    span: Range<usize>,
}

impl StreamedItem {
    pub(crate) fn new(seq: u64, text: String) -> Self {
        let span = 0..text.len();
        Self {
            seq,
            is_suppressed: false,
            text,
            span,
        }
    }

    pub(crate) fn json(&self) -> &str {
        &self.text[self.span.clone()]
    }
}

/// The text of one of the client's notifications.
pub(crate) fn encode(message: &Message) -> Vec<u8> {
    let mut out = br#"{"jsonrpc":"2.0","method":"#.to_vec();
    json::write_value(&mut out, message.method());
    if message.params().as_str() != "{}" {
        out.extend_from_slice(br#","params":"#);
        out.extend_from_slice(message.params().as_str().as_bytes());
    }
    out.push(b'}');
    out
}

/// A call's progress, as its server reports it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The work done so far, in units of the server's choice.
    pub progress: f64,
    /// The total amount of work, if known.
    pub total: Option<f64>,
    /// A human-readable status.
    pub message: Option<String>,
}
