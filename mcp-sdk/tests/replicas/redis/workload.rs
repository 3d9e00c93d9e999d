//! A steady mix of calls, resumed streams, input requests and tasks, with a history of their
//! outcomes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::{AskError, CallError, Client, Context, State, Stream, mcp_tool};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::deployment::start_replicas;
use crate::proxy::{Disconnect, Proxy};
use crate::test_cluster::{Guest, SESSION_VERSION, STATELESS_VERSION, TestCluster, connect};

const ITEMS: u32 = 20;

/// How often each operation's function has run, on any replica.
type Runs = Arc<Mutex<HashMap<u32, u32>>>;

fn count_run(runs: &Runs, id: u32) -> u32 {
    *runs.lock().unwrap().entry(id).or_default() += 1;
    id * 100
}

#[mcp_tool]
fn plain(id: u32, runs: &State<Runs>) -> u32 {
    count_run(runs, id)
}

#[mcp_tool]
fn series(id: u32, runs: &State<Runs>) -> impl Stream<Item = u32> + use<> {
    let first = count_run(runs, id);
    futures::stream::iter(first..first + ITEMS).then(async |item| {
        sleep(Duration::from_millis(40)).await;
        item
    })
}

async fn confirm(cx: &Context, value: u32) -> Result<u32, AskError> {
    let guest: Guest = cx.elicit("value", value.to_string()).await?;
    Ok(guest.name.parse().unwrap())
}

#[mcp_tool]
async fn asking(cx: &Context, id: u32, runs: &State<Runs>) -> Result<u32, AskError> {
    confirm(cx, count_run(runs, id)).await
}

#[mcp_tool(task)]
async fn slow(cx: &Context, id: u32, asks: bool, runs: &State<Runs>) -> Result<u32, AskError> {
    let value = count_run(runs, id);
    sleep(Duration::from_millis(300)).await;
    if asks {
        confirm(cx, value).await
    } else {
        Ok(value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Call,
    Stream,
    InputRequest,
    Task,
    InputTask,
}

const KINDS: [Kind; 5] = [
    Kind::Call,
    Kind::Stream,
    Kind::InputRequest,
    Kind::Task,
    Kind::InputTask,
];

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) id: u32,
    pub(crate) kind: Kind,
    pub(crate) started_at: Instant,
    pub(crate) ended: Instant,
    pub(crate) received: Vec<u32>,
    pub(crate) error: Option<String>,
    pub(crate) runs: u32,
    task: Option<String>,
    /// A finished task's result, as it is read once more at the end.
    pub(crate) reread: Option<Result<u32, String>>,
}

impl Operation {
    pub(crate) fn expected(&self) -> Vec<u32> {
        let count = if self.kind == Kind::Stream { ITEMS } else { 1 };
        (self.id * 100..).take(count as usize).collect()
    }

    async fn perform(&mut self, client: &Client) -> Result<(), CallError> {
        let value = match self.kind {
            Kind::Call => client.plain(self.id).await?,
            Kind::InputRequest => client.asking(self.id).await?,
            Kind::Stream => {
                let mut items = client.series(self.id).await?;
                while let Some(item) = items.try_next().await? {
                    self.received.push(item);
                }
                return Ok(());
            }
            Kind::Task | Kind::InputTask => {
                let task = client
                    .slow(self.id, self.kind == Kind::InputTask)
                    .start()
                    .await?;
                self.task = task.id().map(str::to_owned);
                task.await?
            }
        };
        self.received.push(value);
        Ok(())
    }
}

#[derive(Default)]
struct Shared {
    history: Mutex<Vec<Operation>>,
    next_id: AtomicU32,
    stop: AtomicBool,
}

pub(crate) struct Workload {
    pub(crate) cluster: TestCluster,
    disconnecting_proxy: Proxy,
    runs: Runs,
    shared: Arc<Shared>,
    workers: JoinSet<()>,
}

impl Workload {
    /// Two clients for each kind, on three replicas behind round robin.
    pub(crate) async fn start(url: &str) -> Self {
        let runs = Runs::default();
        let cluster = start_replicas(url, 3, |server| {
            let server = server.state(Arc::clone(&runs)).tool(PlainTool);
            server.tool(SeriesTool).tool(AskingTool).tool(SlowTool)
        });
        let cluster = cluster.await;
        let (proxy, disconnecting_proxy) =
            (Proxy::start(&cluster).await, Proxy::start(&cluster).await);
        let mut random = fastrand::Rng::with_seed(14);
        disconnecting_proxy.schedule_disconnects((0..10_000).map(|_| Disconnect {
            after: random.usize(700..2000),
            half_open: false,
        }));
        let (shared, mut workers) = (Arc::<Shared>::default(), JoinSet::new());
        for kind in KINDS.into_iter().chain(KINDS) {
            let client = match kind {
                Kind::Stream => connect(&disconnecting_proxy.url, SESSION_VERSION).await,
                Kind::Call | Kind::InputRequest => connect(&proxy.url, SESSION_VERSION).await,
                Kind::Task | Kind::InputTask => connect(&proxy.url, STATELESS_VERSION).await,
            };
            workers.spawn(work(kind, client, Arc::clone(&shared)));
        }
        Self {
            cluster,
            disconnecting_proxy,
            runs,
            shared,
            workers,
        }
    }

    /// Waits until four new operations of each kind have succeeded.
    pub(crate) async fn wait_until_healthy(&self) {
        let since = Instant::now();
        let is_healthy = |kind| {
            let history = self.shared.history.lock().unwrap();
            let fresh = history
                .iter()
                .filter(|value| value.kind == kind && value.started_at > since);
            fresh.filter(|value| value.error.is_none()).count() >= 4
        };
        while !KINDS.into_iter().all(is_healthy) {
            let has_time = since.elapsed() < Duration::from_secs(100);
            assert!(has_time, "{:?}", KINDS.map(|kind| (kind, is_healthy(kind))));
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub(crate) async fn finish(self) -> Vec<Operation> {
        self.shared.stop.store(true, SeqCst);
        self.workers.join_all().await;
        assert!(
            self.disconnecting_proxy.get_disconnect_count() > 8,
            "streams were resumed"
        );
        let mut history = self.shared.history.lock().unwrap().clone();
        let client = connect(self.cluster.url(0), STATELESS_VERSION).await;
        let complete = async |operation: &mut Operation| {
            operation.runs = *self.runs.lock().unwrap().get(&operation.id).unwrap_or(&0);
            if let (Some(id), None) = (&operation.task, &operation.error) {
                let result = client.slow(0, false).resume(id).await;
                operation.reread = Some(result.map_err(|error| error.to_string()));
            }
        };
        futures::stream::iter(&mut history)
            .for_each_concurrent(32, complete)
            .await;
        history
    }
}

async fn work(kind: Kind, client: Client, shared: Arc<Shared>) {
    while !shared.stop.load(SeqCst) {
        let mut operation = Operation {
            id: shared.next_id.fetch_add(1, SeqCst),
            kind,
            started_at: Instant::now(),
            ended: Instant::now(),
            received: Vec::new(),
            error: None,
            runs: 0,
            task: None,
            reread: None,
        };
        let ended = timeout(Duration::from_secs(90), operation.perform(&client)).await;
        let ended = ended.unwrap_or_else(|_| panic!("it hangs: {operation:?}"));
        (operation.error, operation.ended) =
            (ended.err().map(|value| value.to_string()), Instant::now());
        shared.history.lock().unwrap().push(operation);
        sleep(Duration::from_millis(60)).await;
    }
}
