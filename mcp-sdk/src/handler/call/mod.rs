//! The state that a request's handler, middleware and exchange share. Each part has its own lock.

pub(crate) mod control;
pub(crate) mod input_requests;
pub(crate) mod outbox;
pub(crate) mod progress;
pub(crate) mod slot;

use std::sync::OnceLock;

use mcp_types::RequestId;
use parking_lot::Mutex;

use self::control::Control;
use self::input_requests::InputRequests;
use self::outbox::Outbox;
use self::progress::Progress;
use self::slot::SlotHolder;

/// One per request, however many middleware layers and mounts the request passes.
#[derive(Default)]
pub(crate) struct CallState {
    pub(crate) control: Control,
    pub(crate) outbox: Outbox,
    pub(crate) progress: Progress,
    pub(crate) slot: SlotHolder,
    pub(crate) input_requests: Mutex<InputRequests>,
    /// The latest retry that resumed the suspended handler. Notifications refer to it.
    pub(crate) retry: Mutex<Option<Box<RetryIds>>>,
    /// The name of the tool or prompt, for telemetry, once a provider or a mount has resolved it.
    pub(crate) resolved_name: OnceLock<String>,
}

/// The identifiers of a retry, which replace those of the original request.
pub(crate) struct RetryIds {
    pub(crate) request_id: RequestId,
    pub(crate) progress_token: Option<RequestId>,
}
