//! Routes `tasks/*` requests to the upstream that has the task. A caller reaches only its own.

use std::collections::HashSet;

use futures_util::future::join_all;
use mcp_protocol::json;
use mcp_protocol::revision::Revision;
use mcp_sdk::Context;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::Forward;

use super::forward::forward_request;
use super::messages::{self, Response};
use super::provider::Upstreams;
use super::upstream::{SealedKind, Upstream};
use super::{caller, resources};

/// An experimental method of 2025-11-25.
const LIST_TASKS: &str = "tasks/list";
const MAX_LIST_PAGES: usize = 1000;

pub(super) async fn route_task_request(
    upstreams: &Upstreams,
    cx: &Context,
    mut request: Message,
    next: Forward<'_>,
) -> Response {
    let Some(public_id) = request.params().get::<String>("taskId") else {
        return match request.method() {
            LIST_TASKS => list_tasks(upstreams, cx, request, next).await,
            _ => next.run(request).await,
        };
    };
    for upstream in upstreams.0.iter() {
        let upstream_id = match cx.protocol_version().has_sessions() {
            true => (upstream.pool.find_session_connection(cx))
                .and_then(|connection| connection.task_ids.lock().get(&public_id).cloned()),
            false => upstream.unseal(cx, SealedKind::TaskId, &public_id),
        };
        let Some(upstream_id) = upstream_id else {
            continue;
        };
        // This also removes duplicate members, of which the upstream might read another.
        request.params_mut().insert("taskId", upstream_id);
        let mut result = forward_request(upstream, cx, request, None).await?;
        if json::find_member(result.as_str(), "taskId").is_some() {
            result.insert("taskId", public_id);
        }
        resources::qualify_result(upstream, cx, &mut result, None).await;
        return Ok(result);
    }
    next.run(request).await
}

async fn list_tasks(
    upstreams: &Upstreams,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let lists = join_all(
        upstreams
            .0
            .iter()
            .map(|upstream| list_session_tasks(upstream, cx)),
    )
    .await;
    let mut lists = Vec::from_iter(lists.into_iter().flatten());
    let mut result = match next.run(request).await {
        Err(error) if lists.is_empty() => return Err(error),
        local => local.unwrap_or_default(),
    };
    lists.push(result.get("tasks").unwrap_or_default());
    messages::set_member(&mut result, "tasks", &lists.concat());
    Ok(result)
}

/// An upstream may list one client's tasks in all its sessions, so the list is filtered.
async fn list_session_tasks(upstream: &Upstream, cx: &Context) -> Option<Vec<Payload>> {
    let connection = upstream.pool.find_session_connection(cx)?;
    let client = connection.client()?;
    json::find_path(
        client.connection().description().as_str(),
        &["capabilities", "tasks"],
    )?;
    let (mut tasks, mut params, mut cursors) = (Vec::new(), Payload::new(), HashSet::new());
    let mut reservation = caller::reserve_memory(cx, 0).ok()?;
    while tasks.len() < connection.task_ids.lock().len() {
        let page: Payload = client
            .connection()
            .request(LIST_TASKS, &params)
            .await
            .ok()?;
        reservation
            .try_grow_to(reservation.bytes() + page.as_str().len())
            .ok()?;
        let listed = page.get::<Vec<Payload>>("tasks").unwrap_or_default();
        tasks.extend(listed.into_iter().filter(|task| {
            task.get::<String>("taskId")
                .is_some_and(|id| connection.task_ids.lock().contains(&id))
        }));
        match page.get::<String>("nextCursor") {
            Some(cursor) if cursors.len() < MAX_LIST_PAGES && cursors.insert(cursor.clone()) => {
                params.insert("cursor", cursor);
            }
            _ => break,
        }
    }
    Some(tasks)
}
