//! Subscribing to change notifications: `subscriptions/listen`, and `resources/subscribe` in a session.

use std::sync::Arc;

use mcp_types::RpcError;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::subscription::{Subscription, subscription_meta};
use crate::handler::call::control::Stop;
use crate::handler::context::Context;
use crate::handler::outcome::Reply;
use crate::handler::params::decode_params;
use crate::handler::request_error::RequestError;
use crate::server::catalog::access;
use crate::server::catalog::registry::List;
use crate::server::core::Core;
use crate::server::lookup::{self, Lookup};
use crate::server::state::changes::{Change, Filter};
use crate::server::state::cluster::Signal;
use crate::server::state::session;
use crate::server::tasks;
use mcp_protocol::json::{self, find_member};
use mcp_protocol::keys;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestedFilter {
    tools_list_changed: Option<bool>,
    prompts_list_changed: Option<bool>,
    resources_list_changed: Option<bool>,
    resource_subscriptions: Option<Vec<String>>,
    task_ids: Option<Vec<IgnoredAny>>,
}

/// Serves `subscriptions/listen` until it is cancelled or the server closes.
pub(crate) async fn listen(core: &Arc<Core>, cx: &Context) -> Result<Reply, RequestError> {
    // Boxed, so that an open stream does not keep the memory of this future.
    let mut subscription = Box::pin(open_subscription(core, cx)).await?;
    while let Some(notifications) = subscription.next_changes(cx.request_id()).await {
        for notification in notifications {
            cx.send_notification(notification).await?;
        }
    }
    // Only a graceful shutdown ends the stream with a response.
    if !core.live.lifecycle().is_draining() {
        cx.control().stop(Stop::Cancelled);
        return std::future::pending().await;
    }
    let mut writer = cx.replier().begin(64);
    json::write_value(writer.meta(keys::SUBSCRIPTION_ID), cx.request_id());
    Ok(writer.finish())
}

/// Opens the subscription, and sends the notification that acknowledges it.
async fn open_subscription(core: &Arc<Core>, cx: &Context) -> Result<Subscription, RequestError> {
    let (filter, accepted) = negotiate_filter(core, cx).await?;
    cx.release_permit();
    let subscription = Subscription::open_for_request(core, cx.request_id(), cx.caller(), filter)?;
    core.cluster.join().await?;
    let params = (Payload::new().with("_meta", subscription_meta(cx.request_id())))
        .with("notifications", accepted);
    let acknowledgement = Message::new(Method::ListenAcknowledged.name(), params);
    cx.send_notification(acknowledgement).await?;
    Ok(subscription)
}

/// The supported part of the requested filter, as a `Filter` and as the acknowledgement's JSON.
async fn negotiate_filter(core: &Core, cx: &Context) -> Result<(Filter, Value), RequestError> {
    let (request, caller) = (cx.incoming_request(), cx.caller());
    #[derive(Deserialize)]
    struct Params {
        notifications: RequestedFilter,
    }
    // A list of short strings takes many times its text, so the text is measured first.
    let filter_json = find_member(request.raw_params(), "notifications").unwrap_or_default();
    let limit = core.limits().session_bytes;
    let limit_error = || {
        RpcError::invalid_params(format!(
            "the subscriptions take more than {limit} bytes (`Limits::session_bytes`)"
        ))
    };
    // A URI has two count_quotes, and takes at least eight bytes of the limit.
    let count_quotes = |uris: &str| memchr::memchr_iter(b'"', uris.as_bytes()).count();
    let exceeds_limit = |uris: &str| uris.len() / 2 > limit || count_quotes(uris) * 4 > limit;
    if find_member(filter_json, "resourceSubscriptions").is_some_and(exceeds_limit) {
        return Err(limit_error().into());
    }
    let requested = decode_params::<Params>(request)?.notifications;
    if requested.task_ids.is_some() && !tasks::is_supported(request, caller) {
        return Err(tasks::unsupported(caller).into());
    }
    if !caller.can_stream {
        return Err(RequestError::malformed(RpcError::invalid_request(
            "listening needs a client that accepts text/event-stream",
        )));
    }
    let offers = |list| core.offers(list);
    let (mut filter, mut accepted) = (Filter::default(), json!({}));
    for (name, requested, list, change) in [
        (
            "toolsListChanged",
            requested.tools_list_changed,
            List::Tools,
            Change::Tools,
        ),
        (
            "promptsListChanged",
            requested.prompts_list_changed,
            List::Prompts,
            Change::Prompts,
        ),
        (
            "resourcesListChanged",
            requested.resources_list_changed,
            List::Resources,
            Change::Resources,
        ),
    ] {
        if requested == Some(true) && offers(list) {
            accepted[name] = true.into();
            filter.lists.push(change);
        }
    }
    for (name, method) in &core.list_filters {
        if find_member(filter_json, name) == Some("true") {
            accepted[name] = true.into();
            filter.lists.push(Change::Extension(method.clone()));
        }
    }
    if let Some(uris) = requested
        .resource_subscriptions
        .filter(|_| offers(List::Resources))
    {
        if uris.iter().map(|uri| uri.len() + 3).sum::<usize>() > limit {
            return Err(limit_error().into());
        }
        for uri in uris {
            let uri = lookup::find_equivalent_uri(core, &uri).unwrap_or(uri);
            if authorize_subscription(core, cx, &uri).await.is_ok() {
                filter.uris.insert(uri);
            }
        }
        accepted["resourceSubscriptions"] = json!(filter.uris);
    }
    Ok((filter, accepted))
}

/// A caller may subscribe to a resource that it may read, or that does not exist yet.
async fn authorize_subscription(core: &Core, cx: &Context, uri: &str) -> Result<(), RequestError> {
    let (request, caller) = (cx.incoming_request(), cx.caller());
    match lookup::find(core, cx, List::Resources, uri, request, caller).await? {
        Lookup::Visible(entry) => {
            access::check_scopes(&entry.endpoint().descriptor, caller.principal.as_ref())
        }
        Lookup::Hidden => {
            Err(access::unknown_entry_error(List::Resources, uri, caller.version).into())
        }
        Lookup::Absent => Ok(()),
    }
}

/// `resources/subscribe` and `resources/unsubscribe`.
pub(crate) async fn subscribe(core: &Core, cx: &Context) -> Result<Reply, RequestError> {
    let (uri, channel) = (
        cx.incoming_request().required_name()?,
        cx.caller().channel()?,
    );
    let is_subscribed = cx.method() == Method::Subscribe.name();
    if is_subscribed {
        authorize_subscription(core, cx, uri).await?;
    }
    session::update(&core.cluster, channel, &|record| match is_subscribed {
        true => _ = record.subscriptions.insert(uri.to_owned()),
        false => _ = record.subscriptions.remove(uri),
    })
    .await?;
    let signal = Signal::Subscribed(uri.to_owned(), is_subscribed);
    session::send_signal(&core.cluster, channel, signal).await?;
    Ok(cx.replier().begin(0).finish())
}
