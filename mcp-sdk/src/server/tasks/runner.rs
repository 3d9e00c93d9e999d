//! Runs a task's function, and keeps its record up to date.
//!
//! The function runs in its own tokio task, so that blocking in it does not delay lease renewal.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mcp_types::{JsonObject, RpcError, TaskStatus};
use serde_json::value::RawValue;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::quota::TaskQuota;
use super::record::TaskRecord;
use crate::handler::call::control::Stop;
use crate::handler::context::Context;
use crate::handler::outcome::Outcome;
use crate::runtime;
use crate::server::running_call::{RunningCall, shutdown_stop};
use crate::server::state::cluster::{Cluster, Signal};
use crate::server::state::task_eviction;
use mcp_store::StoreError;

/// The interval at which the record is read without a signal, since signals can be lost.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The delays, in poll intervals, between checks of an unfetched result. Clients poll at least
/// every 2 s.
const RESTORE_CHECK_DELAYS: [u32; 3] = [1, 2, 4];
/// The maximum total time of those checks, however long the store is down.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Signals {
    record_changed: Notify,
    fetched: Notify,
}

pub(super) async fn run(
    cluster: Arc<Cluster>,
    id: String,
    function: RunningCall,
    record: TaskRecord,
    quota: Arc<TaskQuota>,
) {
    let (cx, signals) = (function.cx.clone(), Arc::<Signals>::default());
    let receive = |cx: Option<Context>| {
        let signals = Arc::clone(&signals);
        cluster.watch(id.as_str().into(), move |signal| {
            match (signal, &cx) {
                (Signal::Shutdown, Some(cx)) => cx.control().stop(shutdown_stop()),
                (Signal::ClientResponse(key, response), Some(cx)) => {
                    _ = cx.input_requests().respond(key, response)
                }
                (Signal::Fetched, _) => signals.fetched.notify_one(),
                _ => signals.record_changed.notify_one(),
            }
            true
        })
    };
    let watch = receive(Some(cx.clone()));
    let (result_sender, ended) = oneshot::channel();
    tokio::spawn(runtime::boxed(poll_call(
        function,
        Arc::clone(&signals),
        result_sender,
    )));
    let mut task = TaskRunner {
        cluster: &cluster,
        id: &id,
        quota: &quota,
        record,
    };
    let (outcome, function) = tokio::select! {
        Ok(ended) = ended => ended,
        () = task.sync_record(&cx, &signals.record_changed) => return cx.control().stop(Stop::Cancelled),
    };
    // The result may have to wait for the store, and its record is a second copy.
    let mut reservation = cluster.budget.new_reservation(cx.caller().quota_key());
    let outcome =
        outcome.map(
            |outcome| match reservation.try_grow_to(2 * size_of_result(&outcome)) {
                Ok(()) => outcome,
                Err(cause) => {
                    RpcError::internal(format!("the task ran, but its result is dropped: {cause}"))
                        .into()
                }
            },
        );
    let is_stored = task.finish(outcome).await;
    let _watch = receive(None);
    // The call is dropped only here, so that a drain waits until the result is stored.
    drop((function, watch, cx, reservation));
    let size = task
        .record
        .result
        .as_ref()
        .map_or(0, |result| result.get().len());
    if is_stored && let Some(_copy_permit) = cluster.reserve_copy(size) {
        // An expired record must not be restored.
        let time = RESTORE_TIMEOUT.min(cluster.limits.task_retention / 2);
        tokio::select! {
            biased;
            () = signals.fetched.notified() => {}
            _ = timeout(time, task.restore_if_lost()) => {}
        }
    }
}

fn size_of_result(outcome: &Outcome) -> usize {
    outcome.0.as_ref().map_or(0, |reply| reply.bytes.len())
}

async fn poll_call(
    mut function: RunningCall,
    signals: Arc<Signals>,
    result_sender: oneshot::Sender<(Option<Outcome>, RunningCall)>,
) {
    let (cx, mut published) = (function.cx.clone(), JsonObject::new());
    let outcome = poll_fn(|task| {
        let polled = function.poll(task);
        // A task has no stream for notifications.
        cx.outbox().take();
        let open = cx.input_requests().collect_unanswered();
        if matches!(polled, Poll::Pending) && open != published {
            published = open;
            signals.record_changed.notify_one();
        }
        polled
    })
    .await;
    let _ = result_sender.send((outcome, function));
}

struct TaskRunner<'a> {
    cluster: &'a Cluster,
    id: &'a str,
    quota: &'a TaskQuota,
    /// The last version that was read.
    record: TaskRecord,
}

impl TaskRunner<'_> {
    /// Publishes input requests and progress, and delivers responses. Returns if the task is
    /// cancelled.
    async fn sync_record(&mut self, cx: &Context, record_changed: &Notify) {
        let retention = self.cluster.limits.task_retention;
        loop {
            let _ = timeout(POLL_INTERVAL.min(retention / 4), record_changed.notified()).await;
            let sync = |record: &mut TaskRecord| {
                let mut requests = cx.input_requests();
                for (key, response) in std::mem::take(&mut record.input_responses) {
                    requests.respond(&key, &Ok(response));
                }
                record.set_input_requests(requests.collect_unanswered());
                record.status_message = cx.progress_state().status();
            };
            // A failure is an outage of the store. The work goes on, and the next round catches up.
            // The renewal keeps running tasks behind the finished ones in the line for eviction.
            let _ = self.update(Some(retention), sync).await;
            if self.record.is_terminal() {
                return;
            }
            // The lease is per task and not per replica, so that a record which the store restored
            // from before the task's end does not stay `working` forever.
            let _ = self.cluster.lease(self.id).await;
        }
    }

    /// Stores the outcome, retrying while the store is down or full. Returns whether it succeeded.
    async fn finish(&mut self, outcome: Option<Outcome>) -> bool {
        let end = |record: &mut TaskRecord| match outcome.as_ref().map(Outcome::result) {
            Some(Ok(result)) => {
                record.end(TaskStatus::Completed);
                record.result = RawValue::from_string(result.to_owned()).ok();
            }
            Some(Err(error)) => record.fail(error.clone()),
            None => record.end(TaskStatus::Cancelled),
        };
        let retention = self.cluster.limits.task_retention;
        let size = outcome.as_ref().map_or(0, size_of_result);
        let (started_at, mut was_full) = (Instant::now(), false);
        while let Err(error) = self.store_result(size, &end).await {
            if started_at.elapsed() >= retention {
                tracing::error!(%error, "the result of a task is lost: the store rejected every write");
                return false;
            }
            let _ = self.cluster.lease(self.id).await;
            if error.is_full() {
                if task_eviction::evict_bytes(self.cluster, size)
                    .await
                    .unwrap_or(false)
                {
                    continue;
                }
                if !std::mem::replace(&mut was_full, true) {
                    tracing::warn!(%error, "the store has no room for the result of a task, which waits until it has");
                }
                self.wait_for_capacity().await;
            } else {
                sleep(POLL_INTERVAL).await;
            }
        }
        true
    }

    /// Pins the result before it stores it, since a client's fetch must find the lease to delete.
    async fn store_result(
        &mut self,
        size: usize,
        end: impl Fn(&mut TaskRecord),
    ) -> Result<(), StoreError> {
        if !self.record.is_terminal() {
            self.quota.reserve_result(self.cluster, size)?;
            let lease_key = task_eviction::format_unfetched_key(self.id);
            let retention = self.cluster.limits.task_retention;
            self.cluster.lease_for(&lease_key, retention).await?;
        }
        self.update(None, end).await
    }

    /// Redis counts the buffer of a rejected write, and so briefly rejects small writes too.
    /// Attempts are therefore spaced, and the status is written between them.
    async fn wait_for_capacity(&mut self) {
        let set_status = |record: &mut TaskRecord| {
            record.status_message = Some("the result waits for room in the server's store".into());
        };
        let rounds = if self.cluster.store.is_shared() { 3 } else { 1 };
        for _ in 0..rounds {
            sleep(POLL_INTERVAL).await;
            let _ = self
                .update(Some(self.cluster.limits.task_retention), set_status)
                .await;
            if self.record.is_terminal() {
                return;
            }
            let _ = self.cluster.lease(self.id).await;
        }
    }

    /// Stores the result again if the store loses it before the client has had time to fetch it.
    async fn restore_if_lost(&mut self) {
        let finished = self.record.clone();
        for delay in RESTORE_CHECK_DELAYS {
            sleep(POLL_INTERVAL * delay).await;
            let restore = |record: &mut TaskRecord| record.clone_from(&finished);
            while self.update(None, restore).await.is_err() {
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    async fn update(
        &mut self,
        renew: Option<Duration>,
        change: impl Fn(&mut TaskRecord),
    ) -> Result<(), StoreError> {
        loop {
            if let Some(record) = TaskRecord::update(self.cluster, self.id, renew, &change).await? {
                self.record = record;
                return Ok(());
            }
            // The store has lost its data, but the work is still here.
            self.cluster.lease(self.id).await?;
            self.record.save(self.cluster, self.id).await?;
            sleep(Duration::from_millis(10)).await;
        }
    }
}
