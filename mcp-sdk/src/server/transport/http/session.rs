//! GET and DELETE on the endpoint: a session's standalone SSE stream, a resume, and its
//! termination.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http_body::Body as _;

use super::body::Accepts;
use super::response::{self, HttpResponse, Rejection};
use super::resumable::reader;
use super::sse;
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use crate::server::methods::subscription::Subscription;
use crate::server::state::session;
use crate::server::transport::identify::MessageOrigin;
use mcp_protocol::header;
use mcp_protocol::revision::Revision;

/// An event id on the standalone stream is this prefix and the id of its change.
const CHANGE_ID_PREFIX: &str = "change.";

pub(super) async fn handle_get(
    core: &Arc<Core>,
    origin: MessageOrigin,
) -> Result<HttpResponse, Rejection> {
    if !Accepts::from_headers(&origin.headers).events {
        return Err(Rejection::new(
            StatusCode::NOT_ACCEPTABLE,
            "accept text/event-stream",
        ));
    }
    let caller = origin.identify_session_owner(core).await?;
    let last_event_id = caller
        .parts
        .headers
        .get(header::LAST_EVENT_ID)
        .map(|id| String::from_utf8_lossy(id.as_bytes().trim_ascii()));
    let after = match last_event_id
        .as_deref()
        .filter(|id| !id.is_empty())
        .map(|id| (id, id.strip_prefix(CHANGE_ID_PREFIX)))
    {
        Some((id, None)) => {
            let resumed = reader::resume_stream(core, &caller, id).await?;
            let size = usize::try_from(resumed.body().size_hint().lower()).unwrap_or(usize::MAX);
            (core.budget().check_capacity(caller.quota_key(), size)).map_err(RequestError::busy)?;
            return Ok(resumed);
        }
        Some((_, Some(change))) => Some(change.parse().unwrap_or_default()),
        None => None,
    };
    let subscription = Subscription::open_for_session(core, &caller, after).await?;
    let first = match caller.version.primes_streams() {
        true => sse::format_priming_event(
            &format!("{CHANGE_ID_PREFIX}{}", subscription.start),
            500..2000,
        )
        .into(),
        false => Bytes::new(),
    };
    let notifications = stream::unfold(subscription, |mut subscription| async {
        let mut events = Vec::new();
        for (id, line) in subscription.next().await? {
            sse::frame_with(&mut events, &line, |out| {
                out.extend(
                    id.map(|id| format!("id: {CHANGE_ID_PREFIX}{id}\n"))
                        .unwrap_or_default()
                        .bytes(),
                )
            });
        }
        Some(((events.into(), false), subscription))
    });
    Ok(sse::from_chunks(
        stream::iter([(first, false)]).chain(notifications.boxed()),
    ))
}

pub(super) async fn handle_delete(
    core: &Arc<Core>,
    origin: MessageOrigin,
) -> Result<HttpResponse, Rejection> {
    let caller = origin.identify_session_owner(core).await?;
    let id = Arc::clone(&caller.channel().map_err(RequestError::from)?.id);
    session::end(&core.cluster, &id).await?;
    let hooks = core.session_end_hooks();
    if !hooks.0.is_empty() {
        // The hooks run on a task, so that they finish even if the client disconnects.
        let _ = tokio::spawn(crate::runtime::boxed(hooks.run(id, caller.record))).await;
    }
    Ok(response::with_status(StatusCode::OK, Body::empty()))
}
