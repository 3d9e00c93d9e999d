//! The response to a request, written straight into the bytes that are sent.

use std::fmt;

use mcp_types::{ProtocolVersion, RequestId, RpcError};
use serde_json::Value;

use super::request_error::RequestError;
use mcp_protocol::json::{self, find_member, for_each_member};
use mcp_protocol::keys;
use mcp_protocol::message::Payload;
use mcp_protocol::revision::Revision;

const BEFORE_ID: &[u8] = br#"{"jsonrpc":"2.0","id":"#;
const BEFORE_RESULT: &[u8] = br#","result":"#;

/// The result or the protocol error of a call. A [`Hook`](crate::server::Hook) sees it, and can
/// replace it with an [`RpcError`] through `.into()`.
pub struct Outcome(pub(crate) Result<Reply, RequestError>);

impl Outcome {
    /// Whether this is a protocol error, or a tool result with `isError`.
    pub fn is_error(&self) -> bool {
        self.0.as_ref().map_or(true, |reply| reply.is_error)
    }

    /// The result as JSON text, or the protocol error.
    pub fn result(&self) -> Result<&str, &RpcError> {
        self.0
            .as_ref()
            .map(Reply::result)
            .map_err(|failure| &failure.error)
    }
}

impl From<RpcError> for Outcome {
    fn from(error: RpcError) -> Self {
        Self(Err(error.into()))
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome")
            .field("is_error", &self.is_error())
            .finish_non_exhaustive()
    }
}

/// A serialized JSON-RPC response with a result.
pub(crate) struct Reply {
    pub(crate) bytes: Vec<u8>,
    result_offset: usize,
    pub(crate) is_error: bool,
}

impl Reply {
    /// The response to `id` whose result is the JSON text `result`.
    pub(crate) fn from_result(id: &RequestId, result: &str, is_error: bool) -> Self {
        let mut bytes = [BEFORE_ID, &json::to_vec(id), BEFORE_RESULT].concat();
        let result_offset = bytes.len();
        bytes.reserve_exact(result.len() + 1);
        bytes.extend_from_slice(result.as_bytes());
        bytes.push(b'}');
        Self {
            bytes,
            result_offset,
            is_error,
        }
    }

    pub(crate) fn result(&self) -> &str {
        std::str::from_utf8(&self.bytes[self.result_offset..self.bytes.len() - 1])
            .unwrap_or_default()
    }
}

/// The envelope and the `_meta` that every result of one request has.
#[derive(Clone, Copy)]
pub(crate) struct Replier<'a> {
    pub(crate) id: &'a RequestId,
    pub(crate) version: ProtocolVersion,
    pub(crate) server_info: &'a [u8],
}

impl<'a> Replier<'a> {
    /// Starts a result that will have about `size` bytes of fields.
    pub(crate) fn begin(self, size: usize) -> ResultWriter<'a> {
        let mut out = Vec::with_capacity(size + self.server_info.len() + 160);
        out.extend_from_slice(BEFORE_ID);
        json::write_value(&mut out, self.id);
        out.extend_from_slice(BEFORE_RESULT);
        out.push(b'{');
        ResultWriter {
            replier: self,
            result_offset: out.len() - 1,
            out,
            meta: Vec::new(),
            result_type: "complete",
            explicit_result_type: None,
            is_error: false,
        }
    }

    /// Writes `result` unchanged, except that it adds the members that the revision requires and
    /// removes a `resultType` that the revision does not have.
    pub(crate) fn payload(mut self, result: &Payload) -> Reply {
        let (mut has_type, mut has_info, mut is_error) = (false, false, false);
        for_each_member(result.as_str(), &mut |name, value| match name {
            "resultType" => has_type = true,
            "_meta" => has_info = find_member(value, keys::SERVER_INFO).is_some(),
            _ => is_error |= (name, value) == ("isError", "true"),
        });
        if has_info {
            self.server_info = &[];
        }
        let mut writer = self.begin(result.as_str().len());
        writer.is_error = is_error;
        let is_complete = match self.version.has_result_type() {
            true => has_type && has_info,
            false => !has_type,
        };
        if is_complete {
            return writer.finish_verbatim(result);
        }
        for_each_member(result.as_str(), &mut |name, value| match name {
            "resultType" => writer.explicit_result_type = Some(value.to_owned()),
            "_meta" => for_each_member(value, &mut |key, value| {
                writer.meta(key).extend_from_slice(value.as_bytes())
            }),
            _ => writer
                .escaped_field(name)
                .extend_from_slice(value.as_bytes()),
        });
        writer.finish()
    }

    /// A result with the fields of `object`.
    pub(crate) fn object(self, object: &Value) -> Reply {
        let mut writer = self.begin(128);
        writer.fields(object);
        writer.finish()
    }
}

pub(crate) struct ResultWriter<'a> {
    replier: Replier<'a>,
    out: Vec<u8>,
    meta: Vec<u8>,
    result_offset: usize,
    pub(crate) result_type: &'static str,
    /// JSON text that overrides `result_type`.
    explicit_result_type: Option<String>,
    is_error: bool,
}

impl ResultWriter<'_> {
    /// Starts a field. The caller appends its value.
    pub(crate) fn field(&mut self, name: &str) -> &mut Vec<u8> {
        self.write_separator();
        json::write_key(&mut self.out, name);
        &mut self.out
    }

    /// Starts an entry of `_meta`. The caller appends its value.
    pub(crate) fn meta(&mut self, key: &str) -> &mut Vec<u8> {
        match self.meta.is_empty() {
            true => self.meta.reserve(64),
            false => self.meta.push(b','),
        }
        json::write_short_string(&mut self.meta, key);
        self.meta.push(b':');
        &mut self.meta
    }

    /// Writes a tool's `content` as one block of text.
    pub(crate) fn text_content(&mut self, text: &[u8]) {
        let out = self.field("content");
        out.extend_from_slice(br#"[{"type":"text","text":"#);
        json::write_string(out, text);
        out.extend_from_slice(b"}]");
    }

    pub(crate) fn mark_error(&mut self) {
        self.is_error = true;
        self.field("isError").extend_from_slice(b"true");
    }

    /// Copies the fields of `object`, except those that [`finish`](Self::finish) writes.
    pub(crate) fn fields(&mut self, object: &Value) {
        for (name, value) in object.as_object().into_iter().flatten() {
            match (name.as_str(), value) {
                ("resultType", _) => {}
                ("isError", Value::Bool(true)) => self.mark_error(),
                ("_meta", meta) => {
                    let entries = meta.as_object().into_iter().flatten();
                    for (key, value) in entries.filter(|(key, _)| *key != keys::SERVER_INFO) {
                        json::write_value(self.meta(key), value);
                    }
                }
                _ => json::write_value(self.escaped_field(name), value),
            }
        }
    }

    /// Like [`field`](Self::field), for a name that may need escapes.
    fn escaped_field(&mut self, name: &str) -> &mut Vec<u8> {
        self.write_separator();
        json::write_short_string(&mut self.out, name);
        self.out.push(b':');
        &mut self.out
    }

    fn write_separator(&mut self) {
        if self.out.len() > self.result_offset + 1 {
            self.out.push(b',');
        }
    }

    /// The reply whose entire result is `result`. No field may have been written.
    fn finish_verbatim(mut self, result: &Payload) -> Reply {
        self.out.truncate(self.result_offset);
        self.out.extend_from_slice(result.as_str().as_bytes());
        self.close()
    }

    fn close(mut self) -> Reply {
        self.out.push(b'}');
        Reply {
            bytes: self.out,
            result_offset: self.result_offset,
            is_error: self.is_error,
        }
    }

    pub(crate) fn finish(mut self) -> Reply {
        let mut server_info: &[u8] = &[];
        if self.replier.version.has_result_type() {
            server_info = self.replier.server_info;
            let (explicit_type, default_type) =
                (self.explicit_result_type.take(), self.result_type);
            let out = self.field("resultType");
            match explicit_type {
                Some(explicit_type) => out.extend_from_slice(explicit_type.as_bytes()),
                None => json::write_short_string(out, default_type),
            }
        }
        if !(self.meta.is_empty() && server_info.is_empty()) {
            self.field("_meta").push(b'{');
            self.out.extend_from_slice(&self.meta);
            if !self.meta.is_empty() && !server_info.is_empty() {
                self.out.push(b',');
            }
            self.out.extend_from_slice(server_info);
            self.out.push(b'}');
        }
        self.out.push(b'}');
        self.close()
    }
}

/// Serializes a JSON-RPC error response. `id` is `None` if the request's id was unreadable.
pub(crate) fn error_response(id: Option<&RequestId>, error: &RpcError) -> Vec<u8> {
    let mut out = br#"{"jsonrpc":"2.0","#.to_vec();
    if let Some(id) = id {
        json::write_key(&mut out, "id");
        json::write_value(&mut out, id);
        out.push(b',');
    }
    json::write_key(&mut out, "error");
    json::write_value(&mut out, error);
    out.push(b'}');
    out
}
