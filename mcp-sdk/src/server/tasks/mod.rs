//! The tasks extension: calls that outlive their connection.

mod quota;
mod record;
mod runner;

use std::sync::Arc;
use std::time::Duration;

use crate::handler::caller::format_owner;
use mcp_types::{RpcError, TaskStatus};
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::quota::TaskQuota;
use self::record::TaskRecord;
use super::core::Core;
use super::running_call::RunningCall;
use super::state::cluster::{Cluster, Signal};
use super::state::task_eviction;
use crate::handler::call::input_requests::Delivery;
use crate::handler::caller::Caller;
use crate::handler::input::missing_capability;
use crate::handler::outcome::Reply;
use crate::handler::params::RetryParams;
use crate::handler::request_error::{RequestError, RequestErrorKind};
use crate::runtime;
use mcp_protocol::envelope::{Request, truncate_for_error};
use mcp_protocol::json::has_object;
use mcp_protocol::keys;
use mcp_protocol::method::Method;
use mcp_store::{Kind, StoreError};

/// How long a request waits for a runner to restore a lost record. A runner polls once a second.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(3);
/// Bounds the signals that one `tasks/update` sends. The record carries any number of responses.
const MAX_SIGNALLED_RESPONSES: usize = 32;

pub(crate) fn is_supported(request: &Request, caller: &Caller) -> bool {
    let declares = |capabilities| has_object(capabilities, &["extensions", keys::TASKS_EXTENSION]);
    caller.can_have_tasks() && (request.raw_meta(keys::CLIENT_CAPABILITIES)).is_some_and(declares)
}

pub(crate) fn unsupported(caller: &Caller) -> RpcError {
    if caller.lacks_shared_store {
        return RpcError::invalid_request(
            "this request needs a task, and this server has no shared store to keep one in (`Server::sessionless`)",
        );
    }
    let message = format!(
        "this request needs a client with the extension {}",
        keys::TASKS_EXTENSION
    );
    missing_capability(&message, json!({"extensions": {keys::TASKS_EXTENSION: {}}}))
}

/// Stores a task for `function`, starts it, and responds to its call with the task's id.
pub(crate) async fn start(
    core: Arc<Core>,
    function: RunningCall,
    has_run: bool,
) -> Result<Reply, RequestError> {
    let mut started = create(&core, function).await;
    if let Err(refusal) = &mut started
        && has_run
    {
        // `Busy` would invite a retry of a call that has run in part.
        refusal.kind = RequestErrorKind::Code(refusal.error.code);
    }
    started
}

async fn create(core: &Core, function: RunningCall) -> Result<Reply, RequestError> {
    let (cx, cluster) = (function.cx.clone(), &core.cluster);
    cluster.join().await?;
    let quota = Arc::new(TaskQuota::acquire(cluster, cx.quota_key()).await?);
    let (id, record) = (
        mcp_protocol::random::generate_id(),
        TaskRecord::new(format_owner(cx.principal()), &cluster.replica),
    );
    cluster.lease(&id).await?;
    task_eviction::write_with_eviction(cluster, || record.save(cluster, &id)).await?;
    let mut writer = cx.replier().begin(256);
    writer.result_type = "task";
    record.write_fields(&mut writer, &id, cluster);
    cx.input_requests().delivery = Delivery::Task;
    let runner = runner::run(
        Arc::clone(cluster),
        id.clone(),
        function,
        record,
        Arc::clone(&quota),
    );
    tokio::spawn(runtime::boxed(
        quota.hold_until_fetched(cluster, &id, runner),
    ));
    Ok(writer.finish())
}

/// Handles `tasks/get`, `tasks/update` and `tasks/cancel`, on any replica.
pub(crate) async fn serve(
    core: &Core,
    request: &Request,
    caller: &Caller,
) -> Result<Reply, RequestError> {
    if !is_supported(request, caller) {
        return Err(unsupported(caller).into());
    }
    let (id, cluster) = (request.required_name()?, &core.cluster);
    let build_unknown_task_error = || {
        RpcError::invalid_params(format!(
            "there is no task {:?}: it may have expired (`Limits::task_retention`, `Limits::tasks`)",
            truncate_for_error(id)
        ))
    };
    if !mcp_protocol::random::is_id(id) {
        return Err(build_unknown_task_error().into());
    }
    cluster.join().await?;
    let owner = format_owner(caller.principal.as_ref());
    let mut record = find_task(cluster, id, &owner)
        .await?
        .ok_or_else(build_unknown_task_error)?;
    let mut writer = core.replier(request, caller).begin(256);
    match Method::parse(&request.method) {
        Some(Method::GetTask) => {
            if !record.is_terminal() && cluster.has_lease_expired(id).await? {
                let fail = |record: &mut TaskRecord| {
                    record.fail(RpcError::internal(
                        "the replica that ran this task has died",
                    ))
                };
                record = TaskRecord::update(cluster, id, None, fail)
                    .await?
                    .ok_or_else(build_unknown_task_error)?;
            }
            if record.is_terminal() {
                mark_fetched(cluster, id, &record).await;
            }
            record.write_fields(&mut writer, id, cluster);
            return Ok(writer.finish());
        }
        Some(Method::UpdateTask) => {
            let answers = RetryParams::decode(request)?.answers;
            let take = |record: &mut TaskRecord| {
                let (resolved, pending) = std::mem::take(&mut record.input_requests)
                    .into_iter()
                    .partition(|(key, _)| answers.contains_key(key));
                record.set_input_requests(pending);
                record.input_responses.extend(
                    resolved
                        .into_iter()
                        .map(|(key, _)| (key.clone(), answers[&key].clone())),
                );
            };
            let updated = TaskRecord::update(cluster, id, None, take).await?;
            // A failover may drop this write or the input request, and a client does not respond
            // twice. So the runner also gets each response as a signal.
            if cluster.store.is_shared() {
                for (key, answer) in answers.iter().take(MAX_SIGNALLED_RESPONSES) {
                    let signal = Signal::ClientResponse(key.clone(), Ok(answer.clone()));
                    cluster.send(&record.replica, id, signal).await?;
                }
            }
            updated
        }
        _ => {
            let cancel = |record: &mut TaskRecord| record.end(TaskStatus::Cancelled);
            let cancelled = TaskRecord::update(cluster, id, None, cancel).await?;
            mark_fetched(cluster, id, &record).await;
            cancelled
        }
    };
    // This only reduces latency, since the runner also polls the record.
    let _ = cluster
        .send(&record.replica, id, Signal::RecordChanged)
        .await;
    Ok(writer.finish())
}

/// Another principal's task must be indistinguishable from a missing one.
async fn find_task(
    cluster: &Cluster,
    id: &str,
    owner: &str,
) -> Result<Option<TaskRecord>, StoreError> {
    let started_at = Instant::now();
    loop {
        let record = TaskRecord::update(cluster, id, None, |_| {}).await?;
        // In a cluster the lease may be on a shard that has lost nothing.
        let is_lost = match record {
            Some(record) if record.owner == owner => return Ok(Some(record)),
            Some(_) => false,
            None => cluster.has_lease(id).await?,
        };
        if !is_lost && !cluster.may_have_lost_data().await? {
            return Ok(None);
        }
        if started_at.elapsed() >= RESTORE_TIMEOUT {
            return match cluster.is_recovering() {
                true => Err(StoreError::new("the store is recovering from an outage")),
                false => Ok(None),
            };
        }
        sleep(RESTORE_TIMEOUT / 20).await;
    }
}

/// Unpins a task that its client has fetched or cancelled, so that it can be evicted.
async fn mark_fetched(cluster: &Cluster, id: &str, record: &TaskRecord) {
    // Failures are ignored, since the leases and the runner's copy expire.
    let unfetched = task_eviction::format_unfetched_key(id);
    let _ = tokio::join!(
        cluster.send(&record.replica, id, Signal::Fetched),
        cluster.store.delete(Kind::Lease, id),
        cluster.store.delete(Kind::Lease, &unfetched)
    );
}
