//! Checks that the memory budget has capacity for a request's output.
//!
//! The size of a result is known only once it exists, so waiting for capacity would not save memory.
//! Output that does not fit is dropped, and its caller receives an error. The transport counts the
//! output that fits until the client has read it.

use mcp_types::RpcError;

use crate::handler::call::control::Flag;
use crate::handler::context::Context;
use crate::handler::outcome::Outcome;
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use mcp_store::budget::{CapacityError, UNMETERED_BYTES};

/// Returns `outcome`, or an error if it does not fit.
pub(super) fn check_outcome(core: &Core, cx: &Context, mut outcome: Outcome) -> Outcome {
    let bytes = match &mut outcome.0 {
        Ok(reply) if reply.bytes.len() > UNMETERED_BYTES => &mut reply.bytes,
        _ => return outcome,
    };
    // The request's reservation is about to be released. Crediting it lets a server whose budget is
    // full of requests still respond to them.
    let (caller, request_bytes) = (cx.caller(), 2 * cx.incoming_request().size());
    let reserved_bytes = (caller.reservation.as_ref()).map_or(0, |reservation| reservation.bytes());
    let needed_bytes = (bytes.len()).saturating_sub(reserved_bytes.min(request_bytes));
    match (core.budget()).check_capacity(caller.quota_key(), needed_bytes) {
        Ok(()) => {
            if bytes.capacity() > bytes.len() + bytes.len() / 4 {
                bytes.shrink_to_fit();
            }
            outcome
        }
        // A 503 invites the client to repeat the request.
        Err(error) if is_safe_to_repeat(cx) => Outcome(Err(RequestError::result_dropped(error))),
        Err(error) => output_dropped(&error).into(),
    }
}

/// Checks the messages that a call sends before its result.
pub(super) fn check_messages(core: &Core, cx: &Context, lines: &[u8]) -> Result<(), RpcError> {
    if lines.len() <= UNMETERED_BYTES {
        return Ok(());
    }
    let checked = (core.budget()).check_capacity(cx.caller().quota_key(), lines.len());
    checked.map_err(|error| output_dropped(&error))
}

pub(super) fn output_dropped(cause: &CapacityError) -> RpcError {
    RpcError::internal(format!("the call ran, but its output is dropped: {cause}"))
}

fn is_safe_to_repeat(cx: &Context) -> bool {
    cx.control().is_raised(Flag::SafeToRepeat)
        || (cx.descriptor()).is_some_and(|descriptor| descriptor.listing.is_safe_to_repeat())
}
