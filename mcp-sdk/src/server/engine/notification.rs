//! The client messages that have no response: notifications, and responses to the server's
//! requests.

use std::future::poll_fn;
use std::sync::Arc;

use futures_util::FutureExt;
use mcp_types::{RequestId, RpcError};
use serde::Deserialize;

use super::invoke;
use crate::handler::call::control::Stop;
use crate::handler::caller::Caller;
use crate::handler::context::Context;
use crate::handler::outcome::Outcome;
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::catalog::access;
use crate::server::catalog::registry::List;
use crate::server::core::Core;
use crate::server::observe;
use crate::server::running_call::RunningCall;
use crate::server::state::cluster::Signal;
use crate::server::state::session;
use crate::telemetry::{Observation, SpanStatus};
use mcp_protocol::envelope::{Incoming, Request, find_params};
use mcp_protocol::json::JsonText;
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;
use mcp_protocol::payload;
use mcp_store::StoreError;

/// Routes a message to its recipient. One without a recipient is ignored.
pub(crate) async fn receive(
    core: &Arc<Core>,
    caller: &Caller,
    incoming: Incoming,
) -> Result<(), RequestError> {
    match incoming {
        Incoming::Notification { method, body } => {
            let params = payload::from_valid_json(find_params(&body).to_owned());
            match apply_middleware(core, caller, Message::new(method, params)) {
                Some(notification) => {
                    let (method, params) = (notification.method(), notification.params().as_str());
                    let is_registered = Observation::is_enabled()
                        && core.live.registry().get(List::Methods, method).is_some();
                    let mut observation =
                        observe::start_notification(method, params, caller, is_registered);
                    let handled = match signal_call(core, caller, &notification).await {
                        Ok(()) => serve(core, caller, &notification, &mut observation),
                        Err(error) => Err(error.into()),
                    };
                    let error = handled.as_ref().err();
                    observation.end(error.map_or(SpanStatus::Ok, observe::error_to_status));
                    handled
                }
                None => Ok(()),
            }
        }
        Incoming::Response {
            id: Some(RequestId::String(id)),
            result,
        } => Ok(deliver_response(core, caller, id, result).await?),
        Incoming::Response { .. } | Incoming::Request(_) => Ok(()),
    }
}

fn apply_middleware(core: &Core, caller: &Caller, notification: Message) -> Option<Message> {
    if core.middleware.is_empty() {
        return Some(notification);
    }
    let request = Request::placeholder().with_message(&notification).ok()?;
    let cx = Context::without_stream(&core.environment, request, caller.clone());
    core.middleware.filter_incoming(&cx, notification)
}

/// Routes a cancellation or an acknowledgement to its call, on any replica.
async fn signal_call(
    core: &Core,
    caller: &Caller,
    notification: &Message,
) -> Result<(), StoreError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct RequestReference {
        request_id: RequestId,
        #[serde(default)]
        count: u64,
    }
    let reference = || notification.params().decode::<RequestReference>().ok();
    let signal = match Method::parse(notification.method()) {
        Some(Method::Cancelled) => {
            reference().map(|reference| Signal::Cancel(reference.request_id))
        }
        Some(Method::StreamAck) => {
            reference().map(|reference| Signal::Ack(reference.request_id, reference.count))
        }
        _ => None,
    };
    match (signal, &caller.channel) {
        (Some(signal), Some(channel)) => session::send_signal(&core.cluster, channel, signal).await,
        _ => Ok(()),
    }
}

/// Starts the handler of a notification, on this server or a mounted one.
fn serve(
    core: &Arc<Core>,
    caller: &Caller,
    notification: &Message,
    observation: &mut Observation,
) -> Result<(), RequestError> {
    let registered = core
        .live
        .registry()
        .get(List::Methods, notification.method());
    let Some(endpoint) = registered else {
        return core.mounts().try_for_each(|inner| {
            let filtered = apply_middleware(inner, caller, notification.clone());
            filtered.map_or(Ok(()), |notification| {
                serve(inner, caller, &notification, observation)
            })
        });
    };
    if !endpoint.is_notification() {
        return Ok(());
    }
    access::check_scopes(&endpoint.descriptor, caller.principal.as_ref())?;
    let permit = core.admit_call(caller)?;
    let mut request = Request::placeholder().with_message(notification)?;
    invoke::extract_arguments(&mut request, List::Methods, &endpoint);
    let role = endpoint.to_role();
    let cx = Context::new(None, &core.environment, request, caller.clone(), role);
    cx.close_stream();
    let observation = std::mem::take(observation);
    let mut function = RunningCall::new(cx.clone(), endpoint.run(&cx), Some(permit), observation);
    let watch = core.cluster.watch(Arc::default(), move |signal| {
        if matches!(signal, Signal::Shutdown) {
            cx.control().stop(Stop::Cancelled);
        }
        false
    });
    let mut future = runtime::boxed(async move {
        let _watch = watch;
        let outcome = poll_fn(|task| function.poll(task)).await;
        if let Some(Err(error)) = outcome.as_ref().map(Outcome::result) {
            tracing::warn!(method = function.cx.method(), %error, "a notification handler failed");
        }
    });
    // The first poll is inline, so that handlers start in the order of their notifications.
    if future.as_mut().now_or_never().is_none() {
        tokio::spawn(future);
    }
    Ok(())
}

async fn deliver_response(
    core: &Core,
    caller: &Caller,
    id: String,
    result: Result<JsonText, RpcError>,
) -> Result<(), StoreError> {
    let cluster = &core.cluster;
    let replica = id.split_once('.').map(|(replica, _)| replica);
    let replica = replica.filter(|replica| replica.len() == cluster.replica.len());
    let (Some(replica), Some(channel)) = (replica, &caller.channel) else {
        return Ok(());
    };
    let is_delivered = cluster
        .send(
            replica,
            &channel.id,
            Signal::ClientResponse(id.clone(), result),
        )
        .await?;
    // A replica that is reconnecting still needs the response, so the client must resend it.
    if is_delivered || cluster.is_dead(replica).await? {
        Ok(())
    } else {
        Err(StoreError::new(
            "the replica that sent the request is unreachable",
        ))
    }
}
