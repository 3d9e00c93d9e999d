//! The messages to running calls and streams, from this replica or another.

use std::sync::atomic::{AtomicBool, Ordering};

use mcp_types::{RequestId, RpcError};
use serde::{Deserialize, Serialize};

use crate::handler::call::input_requests::InputResponses;
use crate::server::state::changes::{self, Change};
use mcp_protocol::envelope;
use mcp_protocol::json::JsonText;
use mcp_protocol::message::Message;

/// Replicas of two releases exchange these during an upgrade. A replica ignores what it cannot
/// read, so add variants and optional fields, and change none.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Signal {
    /// To a session: the client cancels a request.
    Cancel(RequestId),
    /// To a session: the client has consumed this many items of a request's stream.
    Ack(RequestId, u64),
    /// To a session or a task: the client's response to a request of the server.
    #[serde(rename = "answer")]
    ClientResponse(String, Result<JsonText, RpcError>),
    /// To a session: it has ended.
    Ended,
    /// To a session: it now does, or does not, subscribe to a URI.
    Subscribed(String, bool),
    /// To a session or an event log: the stream with this token replaces the earlier ones.
    Listening(u64),
    /// To a session: a message for its standalone stream.
    Push(PushedMessage),
    /// To an HTTP+SSE session: messages for its stream, each ended by a newline.
    Deliver(String),
    /// To an HTTP+SSE session: under this token, this replica runs these requests.
    Running(u64, String, Vec<RequestId>),
    /// To an HTTP+SSE session: the requests under this token have been answered.
    Finished(u64),
    /// To an event log's writer: a reader on this replica has come as far as this entry.
    Reading(String, u64),
    /// To an event log's reader or a task's runner: the store has something new.
    #[serde(rename = "look")]
    RecordChanged,
    /// To an event log's reader: the log has no writer, so no more will come than it holds.
    NoWriter,
    /// To a task's runner: a client has the result.
    Fetched,
    /// To a suspended handler: a retry requests a chunk of its output.
    Pull(Box<Pull>),
    /// To a suspended handler: the retry with this address has ended.
    Detach(String),
    /// To a retry: the chunk with this sequence number.
    Chunk(u64, Chunk),
    /// To a retry: no handler is suspended at the address of its pull.
    NoHandler,
    /// To every replica: a list or a resource has changed.
    Changed(u64, Change),
    /// To all work on this replica: the drain time is over.
    #[serde(skip)]
    Shutdown,
    /// To a session on this replica: the store no longer has it, so no message can reach its calls.
    #[serde(skip)]
    Lost,
}

impl Signal {
    /// Whether no record compensates for the loss of this signal, and a duplicate is harmless.
    pub(super) fn needs_resend_after_outage(&self) -> bool {
        matches!(
            self,
            Self::Cancel(_) | Self::ClientResponse(..) | Self::Ended | Self::Detach(_)
        )
    }
}

/// A message for a session's standalone stream. Between replicas, it is a newline-terminated line.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) enum PushedMessage {
    /// Delivered within this process: a request if it has an id, otherwise a notification.
    Local(Message, Option<RequestId>),
    /// Received through the store.
    Line(String),
}

impl PushedMessage {
    /// The approximate length of the line.
    pub(crate) fn estimate_bytes(&self) -> usize {
        const ENVELOPE_BYTES: usize = 40;
        match self {
            Self::Local(message, _) => {
                ENVELOPE_BYTES + message.method().len() + message.params().as_str().len()
            }
            Self::Line(line) => line.len(),
        }
    }
}

impl From<String> for PushedMessage {
    fn from(line: String) -> Self {
        Self::Line(line)
    }
}

impl From<PushedMessage> for String {
    fn from(pushed: PushedMessage) -> Self {
        match pushed {
            PushedMessage::Local(message, id) => {
                let mut line = Vec::new();
                envelope::write_message(&mut line, &message, id.as_ref());
                Self::from_utf8(line).unwrap_or_default()
            }
            PushedMessage::Line(line) => line,
        }
    }
}

/// A retry's request for the chunk `sequence`, which also acknowledges the previous chunk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pull {
    /// The replica and the address at which the retry receives chunks.
    pub(crate) replica: String,
    pub(crate) address: String,
    pub(crate) sequence: u64,
    /// Present in the pulls of the first chunk.
    pub(crate) request: Option<ResumeRequest>,
}

/// What a retry passes to the suspended handler.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ResumeRequest {
    pub(crate) round: u64,
    pub(crate) id: RequestId,
    pub(crate) progress_token: Option<RequestId>,
    /// The id of the retry's dedicated connection, if it has one.
    pub(crate) connection: Option<String>,
    pub(crate) responses: InputResponses,
}

/// A part of a resumed handler's output. The texts of chunks are concatenated up to one with `end`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chunk {
    pub(crate) text: String,
    pub(crate) end: Option<ChunkEnd>,
}

/// What the concatenated text is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum ChunkEnd {
    /// Notifications, each terminated by a newline.
    Messages,
    /// The round's result.
    Result {
        is_error: bool,
    },
    Error(RpcError),
    Cancelled,
}

/// A stream's claim to be the only one at its address.
pub(crate) struct StreamClaim {
    pub(crate) token: u64,
    has_begun: AtomicBool,
}

impl StreamClaim {
    pub(crate) fn new() -> Self {
        Self {
            token: changes::generate_change_id(),
            has_begun: AtomicBool::new(false),
        }
    }

    /// Processes the token of a [`Signal::Listening`]. All replicas see these in the same order, so
    /// a token that precedes this stream's own belongs to an earlier stream.
    pub(crate) fn is_ended_by(&self, token: u64) -> bool {
        let is_own = token == self.token;
        self.has_begun.fetch_or(is_own, Ordering::Relaxed) && !is_own
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Addressed {
    pub(super) to: String,
    pub(super) signal: Signal,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_stream_ends_a_claim() {
        let claim = StreamClaim::new();
        assert!(!claim.is_ended_by(claim.token ^ 1));
        assert!(!claim.is_ended_by(claim.token));
        assert!(claim.is_ended_by(claim.token ^ 2));
    }

    #[test]
    fn signals_of_format_1_are_read_and_written_unchanged() {
        for signal in [
            r#"{"cancel":7}"#,
            r#"{"ack":["a",3]}"#,
            r#"{"answer":["r.q",{"Ok":{"action":"accept"}}]}"#,
            r#"{"answer":["r.q",{"Err":{"code":-1,"message":"no"}}]}"#,
            r#""ended""#,
            r#"{"subscribed":["file:///a",true]}"#,
            r#"{"listening":9}"#,
            r#"{"deliver":"{}\n"}"#,
            r#"{"running":[3,"r",[1,"a"]]}"#,
            r#"{"finished":3}"#,
            r#"{"push":"{}\n"}"#,
            r#"{"reading":["r",4]}"#,
            r#""look""#,
            r#""noWriter""#,
            r#""fetched""#,
            r#"{"pull":{"replica":"r","address":"a","sequence":0,"request":{"round":1,"id":7,"progressToken":null,"connection":null,"responses":{"k":{"action":"accept"}}}}}"#,
            r#"{"detach":"a"}"#,
            r#"{"chunk":[0,{"text":"{}","end":{"result":{"isError":false}}}]}"#,
            r#""noHandler""#,
            r#"{"changed":[5,"tools"]}"#,
            r#"{"changed":[5,{"updated":"file:///a"}]}"#,
        ] {
            let text = format!(r#"{{"to":"s","signal":{signal}}}"#);
            let read: Addressed = serde_json::from_str(&text).unwrap();
            assert_eq!(serde_json::to_string(&read).unwrap(), text);
        }
    }
}
