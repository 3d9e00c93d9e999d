//! JSON-RPC batches, which 2025-03-26 requires.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use mcp_types::{RequestId, RpcError};
use serde::de::{Deserializer, Error, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{capacity, dispatch, incoming, notification};
use crate::handler::caller::Caller;
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use crate::server::step::{DispatchResult, Response, Running, Step};
use mcp_protocol::envelope::{self, Incoming, Request};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_store::budget::{MemoryReservation, UNMETERED_BYTES};

pub(crate) fn is_batch(text: &str) -> bool {
    text.trim_ascii_start().starts_with('[')
}

/// Starts the requests of a batch concurrently, and returns their merged steps with their ids.
/// Returns `None` if no member needs a response.
pub(crate) async fn start(
    core: &Arc<Core>,
    text: &str,
    caller: &Caller,
) -> Result<Option<(Running, Vec<RequestId>)>, RequestError> {
    let invalid_request =
        |message: String| RequestError::malformed(RpcError::invalid_request(message));
    let limit = core.limits().batch_length;
    let mut reader = serde_json::Deserializer::from_str(text);
    let members = reader
        .deserialize_seq(BoundedMembers(limit))
        .and_then(|members| reader.end().map(|()| members));
    let members = members.map_err(|error| match error.is_data() {
        true => invalid_request(format!(
            "the batch has more than {limit} messages (`Limits::batch_length`)"
        )),
        false => RequestError::malformed(RpcError::parse_error(format!(
            "the message is not JSON: {error}"
        ))),
    })?;
    if !caller.version.has_batches() {
        return Err(invalid_request(
            "a batch needs a session of protocol 2025-03-26 or earlier".to_owned(),
        ));
    }
    if members.is_empty() {
        return Err(invalid_request("the batch is empty".to_owned()));
    }

    // Notifications are handled first: if the store fails, no request has run and the batch can be
    // resent.
    let mut requests = Vec::new();
    for member in members {
        match incoming::parse(member.get().to_owned(), core.limits()) {
            Ok(Incoming::Request(request)) => requests.push(Ok(request)),
            Ok(message) => notification::receive(core, caller, message).await?,
            Err(response) => requests.push(Err(response)),
        }
    }
    let ids = requests
        .iter()
        .flatten()
        .map(|request| request.id.clone())
        .collect();
    let start = |member: Result<Request, Response>| match member {
        Ok(request) if request.method == Method::Initialize.name() => DispatchResult::Ready(
            invalid_request("`initialize` cannot be in a batch".to_owned())
                .response(Some(&request.id)),
        ),
        Ok(request) => dispatch::start_request(core, request, caller.clone()),
        Err(response) => DispatchResult::Ready(response),
    };
    let members: Vec<_> = requests
        .into_iter()
        .map(|member| start(member).into_running())
        .collect();
    Ok((!members.is_empty()).then(|| {
        (
            merge(members, core.budget().new_reservation(caller.quota_key())),
            ids,
        )
    }))
}

/// Forwards notifications as they arrive, and ends with the array of responses.
fn merge(members: Vec<Running>, reservation: MemoryReservation) -> Running {
    let members = members.into_iter().map(|member| {
        let until_done = stream::unfold(Some(member.steps), |steps| async {
            let mut steps = steps?;
            let step = steps.next().await?;
            let rest = (!matches!(step, Step::Done { .. })).then_some(steps);
            Some((step, rest))
        });
        until_done.boxed()
    });
    let steps = stream::unfold(
        (stream::select_all(members), Vec::new(), reservation),
        |(mut members, mut array, mut reservation)| async {
            let step = loop {
                match members.next().await {
                    Some(Step::Messages(messages) | Step::Release(messages)) => {
                        break Step::Messages(messages);
                    }
                    Some(Step::Done { messages, response }) => {
                        if let Some(response) = response {
                            append_response(&mut array, &mut reservation, response);
                        }
                        if let Some(messages) = messages {
                            break Step::Messages(messages);
                        }
                    }
                    None if array.is_empty() => {
                        break Step::Done {
                            messages: None,
                            response: None,
                        };
                    }
                    None => {
                        array.push(b']');
                        array.shrink_to_fit();
                        reservation.resize(0);
                        break Step::done(Response {
                            bytes: std::mem::take(&mut array),
                            kind: None,
                        });
                    }
                }
            };
            Some((step, (members, array, reservation)))
        },
    );
    Running {
        steps: steps.boxed(),
        call: None,
    }
}

/// Appends `response`, or an error instead if it does not fit in the memory budget.
fn append_response(
    array: &mut Vec<u8>,
    reservation: &mut MemoryReservation,
    mut response: Response,
) {
    // The array doubles as it grows, and the transport copies it to frame it.
    let needed_bytes = 3 * (array.len() + response.bytes.len());
    if response.bytes.len() <= UNMETERED_BYTES {
        reservation.resize(needed_bytes);
    } else if let Err(cause) = reservation.try_grow_to(needed_bytes) {
        let id = envelope::find_leading_id(&response.bytes);
        response = RequestError::from(capacity::output_dropped(&cause)).response(id.as_ref());
    }
    array.push(if array.is_empty() { b'[' } else { b',' });
    array.extend_from_slice(&response.bytes);
}

/// Reads at most this many members, so that an oversized batch is rejected quickly.
struct BoundedMembers(usize);

impl<'de> Visitor<'de> for BoundedMembers {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a batch")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while members.len() < self.0 {
            let Some(member) = sequence.next_element()? else {
                return Ok(members);
            };
            members.push(member);
        }
        sequence
            .next_element::<IgnoredAny>()?
            .map_or(Ok(members), |_| Err(A::Error::custom("too long")))
    }
}
