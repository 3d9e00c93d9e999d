//! Serializes a request.

use mcp_protocol::json::for_each_member;
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_protocol::{json, keys, payload};
use mcp_types::JsonObject;

use super::request::{OutgoingRequest, PROGRESS_TOKEN};
use crate::client::engine::session::state::ClientSession;

impl OutgoingRequest {
    /// Serializes one attempt. `trace` is the trace context of its span.
    pub(crate) fn encode(
        &self,
        id: u64,
        session: &ClientSession,
        trace: Option<&JsonObject>,
        requests_task: bool,
    ) -> Vec<u8> {
        let own_meta = self.meta.as_ref().map_or(0, |meta| meta.as_str().len());
        let mut out = self.buffer(256 + session.meta.as_str().len() + own_meta);
        out.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
        json::write_value(&mut out, &id);
        out.extend_from_slice(br#","method":"#);
        json::write_short_string(&mut out, self.method.as_str());
        out.extend_from_slice(br#","params":{"#);
        self.write_params(&mut out);
        if requests_task {
            write_member(&mut out, "task", "{}");
        }
        self.write_meta(&mut out, id, session, trace);
        out.extend_from_slice(b"}}");
        out
    }

    /// The request as middleware sees it, without the session-dependent `_meta` entries.
    pub(crate) fn to_message(&self) -> Message {
        let mut out = self.buffer(128);
        out.push(b'{');
        self.write_params(&mut out);
        if let Some(meta) = &self.meta {
            write_member(&mut out, "_meta", meta.as_str());
        }
        out.push(b'}');
        let params = payload::from_valid_json(String::from_utf8(out).unwrap_or_default());
        Message::new(self.method.as_str(), params)
    }

    fn buffer(&self, spare: usize) -> Vec<u8> {
        let parts = self
            .arguments
            .iter()
            .chain([&self.params, &self.input_responses]);
        Vec::with_capacity(spare + parts.map(|part| part.members().len()).sum::<usize>())
    }

    /// Appends the members of `params` other than `_meta`.
    fn write_params(&self, out: &mut Vec<u8>) {
        if let Some((target, name)) = self.method.core().and_then(Method::target).zip(self.name()) {
            json::write_key(out, target.key());
            json::write_short_string(out, name);
        }
        if let Some(arguments) = &self.arguments {
            start_member(out, "arguments");
            out.push(b'{');
            out.extend_from_slice(arguments.members());
            out.push(b'}');
        }
        for members in [self.params.members(), self.input_responses.members()] {
            if !members.is_empty() {
                write_separator(out);
                out.extend_from_slice(members);
            }
        }
    }

    /// Appends the `_meta` member, unless it would be empty.
    fn write_meta(
        &self,
        out: &mut Vec<u8>,
        id: u64,
        session: &ClientSession,
        trace: Option<&JsonObject>,
    ) {
        let before = out.len();
        start_member(out, "_meta");
        out.push(b'{');
        let empty = out.len();
        let session_meta = session.meta.as_str();
        match &self.meta {
            None => out.extend_from_slice(&session_meta.as_bytes()[1..session_meta.len() - 1]),
            Some(own) => {
                // A session negotiated these in `initialize`, and its server would interpret them
                // as a stateless request.
                let negotiated = [keys::CLIENT_INFO, keys::CLIENT_CAPABILITIES];
                let mut provided = Vec::new();
                for_each_member(own.as_str(), &mut |key, value| {
                    if !(session.version.has_sessions() && negotiated.contains(&key)) {
                        provided.push((key.to_owned(), value));
                    }
                });
                for_each_member(session_meta, &mut |key, value| {
                    if !provided.iter().any(|(own, _)| own == key) {
                        write_member(out, key, value);
                    }
                });
                for (key, value) in provided {
                    write_member(out, &key, value);
                }
            }
        }
        // A multiplexed transport has no per-call keep-alives, so progress notifications reset the
        // idle timeout.
        if self.wants_progress || (session.window.is_some() && self.method == Method::CallTool) {
            start_member(out, PROGRESS_TOKEN);
            json::write_value(out, &id);
        }
        if self.live {
            start_member(out, keys::STREAM);
            out.push(b'{');
            if let Some(window) = session.window {
                start_member(out, "window");
                json::write_value(out, &window);
            }
            out.push(b'}');
        }
        for (key, value) in trace
            .into_iter()
            .flatten()
            .filter(|(key, _)| !self.has_meta(key))
        {
            write_member(out, key, &value.to_string());
        }
        if out.len() == empty {
            out.truncate(before);
        } else {
            out.push(b'}');
        }
    }
}

fn write_separator(out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
}

fn start_member(out: &mut Vec<u8>, key: &str) {
    write_separator(out);
    json::write_key(out, key);
}

fn write_member(out: &mut Vec<u8>, key: &str, value: &str) {
    write_separator(out);
    json::write_short_string(out, key);
    out.push(b':');
    out.extend_from_slice(value.as_bytes());
}
