//! The requests that one call has sent to its client, and their responses.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context as TaskContext, Poll, Waker};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_types::{JsonObject, RequestId, RpcError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::outbox::Outbox;
use mcp_protocol::json::{self, JsonText};
use mcp_protocol::message::Message;

/// The results that a client has sent, by the key of their request.
pub(crate) type InputResponses = BTreeMap<String, JsonText>;

/// How an input request reaches the client.
#[derive(Default)]
pub(crate) enum Delivery {
    /// In an `input_required` result, which ends the round.
    #[default]
    Retry,
    /// As a JSON-RPC request on the call's stream. Its id starts with this replica's, so that any
    /// replica can route the response.
    Stream { replica: Arc<str> },
    /// In the task's record.
    Task,
}

/// What a re-executed handler needs from earlier rounds: the content of request state version 1.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ReplayLog {
    /// The digest of each input request, by key.
    #[serde(rename = "asked")]
    pub(crate) request_digests: BTreeMap<String, String>,
    #[serde(rename = "answers")]
    pub(crate) responses: InputResponses,
    /// The values of `Context::once`, as JSON text.
    pub(crate) memos: BTreeMap<String, String>,
}

/// The result of [`InputRequests::open`].
pub(crate) enum Opened {
    /// The client has already sent the response.
    Recorded(JsonText),
    /// The request is pending under this id.
    Pending(String),
}

struct PendingRequest {
    id: String,
    request: Message,
    response: Option<Result<JsonText, RpcError>>,
    waker: Option<Waker>,
}

#[derive(Default)]
pub(crate) struct InputRequests {
    pub(crate) delivery: Delivery,
    pub(crate) log: ReplayLog,
    /// Code that may not be re-executed has requested input, so a round ends by suspension.
    pub(crate) must_suspend: bool,
    /// The binding of request state version 1, once a re-executable handler has requested input.
    pub(crate) replay_binding: Option<String>,
    /// The scopes of the handler that requested input. A retry must have them to resume it.
    pub(crate) required_scopes: Vec<String>,
    /// The number of running `once` blocks whose values the next round needs.
    pub(crate) running_memo_count: usize,
    /// The error to send if the handler fails after a request that the client does not support.
    pub(crate) missing_capability: Option<RpcError>,
    /// The reason why no more responses can arrive.
    closed_reason: Option<RpcError>,
    pending: Vec<PendingRequest>,
    key_counts: BTreeMap<String, usize>,
}

impl InputRequests {
    /// Registers `request` under `key`, and sends it if it is delivered on the stream.
    pub(crate) fn open(&mut self, outbox: &Outbox, key: &str, request: Message) -> Opened {
        let id = match &self.delivery {
            Delivery::Stream { replica } => {
                let id = new_request_id(replica);
                outbox.push_request(&RequestId::String(id.clone()), &request);
                id
            }
            Delivery::Task => self.make_unique("input", key),
            Delivery::Retry => {
                let (key, digest) = (self.make_unique("input", key), digest(&to_value(&request)));
                // A response that arrived without state has no digest, and matches by key alone.
                let previous = self.log.request_digests.insert(key.clone(), digest.clone());
                if previous.is_some_and(|previous| previous != digest) {
                    self.log.responses.remove(&key);
                }
                if let Some(response) = self.log.responses.get(&key) {
                    return Opened::Recorded(response.clone());
                }
                key
            }
        };
        self.pending.push(PendingRequest {
            id: id.clone(),
            request,
            response: self.closed_reason.clone().map(Err),
            waker: None,
        });
        Opened::Pending(id)
    }

    /// Appends `#2`, `#3` and so on to a key that is reused, as in a loop.
    fn make_unique(&mut self, namespace: &str, key: &str) -> String {
        let count = (self.key_counts.entry(format!("{namespace} {key}"))).or_default();
        *count += 1;
        match *count {
            1 => key.to_owned(),
            count => format!("{key}#{count}"),
        }
    }

    /// Starts a `once` block. Returns its unique key, and its value from an earlier round.
    pub(crate) fn begin_memo(&mut self, key: &str) -> (String, Option<String>) {
        self.running_memo_count += 1;
        let key = self.make_unique("once", key);
        let recorded = self.log.memos.get(&key).cloned();
        (key, recorded)
    }

    pub(crate) fn is_on_stream(&self) -> bool {
        matches!(self.delivery, Delivery::Stream { .. })
    }

    pub(crate) fn is_for_task(&self) -> bool {
        matches!(self.delivery, Delivery::Task)
    }

    /// Whether the call needs an `input_required` result to continue.
    pub(crate) fn needs_retry(&self) -> bool {
        matches!(self.delivery, Delivery::Retry)
            && (self.must_suspend || self.running_memo_count == 0)
            && self.unanswered().next().is_some()
    }

    fn unanswered(&self) -> impl Iterator<Item = &PendingRequest> {
        (self.pending.iter()).filter(|pending| pending.response.is_none())
    }

    /// The requests that have no response, by id.
    pub(crate) fn collect_unanswered(&self) -> JsonObject {
        let entry = |pending: &PendingRequest| (pending.id.clone(), to_value(&pending.request));
        json::collect_object(self.unanswered().map(entry))
    }

    /// Writes the value of `inputRequests`. The members of each request keep their order.
    pub(crate) fn write_unanswered(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, pending) in self.unanswered().enumerate() {
            out.extend((index > 0).then_some(b','));
            json::write_value(out, &pending.id);
            out.extend_from_slice(br#":{"method":"#);
            json::write_value(out, pending.request.method());
            out.extend_from_slice(br#","params":"#);
            out.extend_from_slice(pending.request.params().as_str().as_bytes());
            out.push(b'}');
        }
        out.push(b'}');
    }

    /// Completes the request `id`. Returns `false` if no such request awaits a response.
    pub(crate) fn respond(&mut self, id: &str, response: &Result<JsonText, RpcError>) -> bool {
        let mut requests = self.pending.iter_mut();
        let Some(pending) = requests.find(|pending| pending.id == id && pending.response.is_none())
        else {
            return false;
        };
        pending.response = Some(response.clone());
        pending.waker.take().into_iter().for_each(Waker::wake);
        true
    }

    /// Fails all current and future requests, if they are delivered on the stream.
    pub(crate) fn close(&mut self, reason: &RpcError) {
        if self.is_on_stream() {
            self.reject_all(reason);
        }
    }

    /// Fails all current and future requests.
    pub(crate) fn reject_all(&mut self, reason: &RpcError) {
        self.closed_reason = Some(reason.clone());
        let ids: Vec<_> = self
            .unanswered()
            .map(|pending| pending.id.clone())
            .collect();
        for id in ids {
            self.respond(&id, &Err(reason.clone()));
        }
    }

    pub(crate) fn poll_response(
        &mut self,
        id: &str,
        task: &TaskContext<'_>,
    ) -> Poll<Result<JsonText, RpcError>> {
        let Some(pending) = self.pending.iter_mut().find(|pending| pending.id == id) else {
            return Poll::Pending;
        };
        pending.waker = Some(task.waker().clone());
        pending.response.clone().map_or(Poll::Pending, Poll::Ready)
    }

    /// Removes the request `id`. Returns `true` if it had no response.
    pub(crate) fn remove(&mut self, id: &str) -> bool {
        let index = self.pending.iter().position(|pending| pending.id == id);
        index.is_some_and(|index| self.pending.remove(index).response.is_none())
    }
}

fn to_value(request: &Message) -> Value {
    let params: Value = request.params().decode().unwrap_or_default();
    json!({"method": request.method(), "params": params})
}

/// The id of a request to a client. It names `replica`, since the response may reach any other.
pub(crate) fn new_request_id(replica: &str) -> String {
    format!("{replica}.{}", mcp_protocol::random::generate_id())
}

/// A digest of `value` that does not depend on key order or white space.
pub(crate) fn digest(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    URL_SAFE_NO_PAD.encode(&Sha256::digest(value.to_string())[..16])
}
