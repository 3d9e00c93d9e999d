//! A call while it runs: progress, logs, live items and cancellation.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use mcp_sdk::types::LoggingLevel;
use mcp_sdk::{CallError, Client, Context, Server, mcp_tool};
use serde_json::json;
use tokio::sync::{Semaphore, mpsc};

use crate::support::peers::{connect_all_clients, serve};

#[derive(Clone)]
struct Work {
    gate: Arc<Semaphore>,
    events: mpsc::UnboundedSender<&'static str>,
}

struct ReportsDrop(mpsc::UnboundedSender<&'static str>);

impl Drop for ReportsDrop {
    fn drop(&mut self) {
        let _ = self.0.send("dropped");
    }
}

#[mcp_tool]
impl Work {
    #[mcp_tool]
    fn report(cx: &Context) {
        for done in [1.0, 1.0, 0.5, f64::NAN, 2.5] {
            cx.progress(done, 3.0);
        }
        cx.log(LoggingLevel::Debug, "quiet");
        cx.log(LoggingLevel::Error, json!({"loud": true}));
    }

    /// Each item after the first needs a permit.
    #[mcp_tool]
    fn gated(&self) -> impl Stream<Item = u32> {
        let guard = ReportsDrop(self.events.clone());
        stream::iter(0..).then(move |n| {
            let _held = &guard;
            async move {
                if n > 0 {
                    self.gate.acquire().await.unwrap().forget();
                }
                n
            }
        })
    }

    #[mcp_tool]
    async fn forever(&self) {
        let _guard = ReportsDrop(self.events.clone());
        self.events.send("started").unwrap();
        std::future::pending().await
    }

    #[mcp_tool(blocking, timeout = "50ms")]
    fn spin(&self, cx: &Context) {
        while !cx.is_cancelled() {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.events.send("noticed").unwrap();
    }
}

fn work() -> (Work, mpsc::UnboundedReceiver<&'static str>) {
    let (events, receiver) = mpsc::unbounded_channel();
    (
        Work {
            gate: Arc::new(Semaphore::new(0)),
            events,
        },
        receiver,
    )
}

async fn clients(work: &Work) -> impl Iterator<Item = WorkClient> + use<> {
    connect_all_clients(
        || Server::new("work", "1").tools(work.clone()),
        Client::builder,
    )
    .await
    .into_iter()
    .map(WorkClient::from)
}

#[tokio::test]
async fn progress_only_rises_and_logs_respect_the_level() {
    let (logs, mut logged) = mpsc::unbounded_channel();
    let builder = || {
        let logs = logs.clone();
        Client::builder().on_log(LoggingLevel::Warning, move |log| {
            logs.send(log.data).unwrap()
        })
    };
    for client in connect_all_clients(|| Server::new("work", "1").tools(work().0), builder).await {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&seen);
        WorkClient::from(client)
            .report()
            .on_progress(move |progress| {
                record
                    .lock()
                    .unwrap()
                    .push((progress.progress, progress.total))
            })
            .await
            .unwrap();
        assert_eq!(*seen.lock().unwrap(), [(1.0, Some(3.0)), (2.5, Some(3.0))]);
        assert_eq!(logged.recv().await.unwrap(), json!({"loud": true}));
    }
    assert!(logged.is_empty());
}

#[tokio::test]
async fn an_item_arrives_before_the_next_is_produced_and_dropping_the_stream_cancels() {
    let (work, mut events) = work();
    for client in clients(&work).await {
        let mut items = client.gated().await.unwrap();
        assert_eq!(items.next().await.unwrap().unwrap(), 0);
        work.gate.add_permits(1);
        assert_eq!(items.next().await.unwrap().unwrap(), 1);
        drop(items);
        assert_eq!(events.recv().await, Some("dropped"));
    }
}

#[tokio::test]
async fn an_item_is_sent_even_if_making_the_next_blocks_the_thread() {
    #[mcp_tool]
    fn stubborn(
        gate: &mcp_sdk::State<Mutex<std::sync::mpsc::Receiver<()>>>,
    ) -> impl Stream<Item = u32> {
        stream::iter(0..2).inspect(|n| {
            if *n > 0 {
                gate.lock()
                    .unwrap()
                    .recv_timeout(Duration::from_secs(30))
                    .unwrap();
            }
        })
    }
    let (open, gate) = std::sync::mpsc::channel::<()>();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let url = runtime
        .spawn(serve(
            Server::new("s", "1")
                .state(Mutex::new(gate))
                .tool(StubbornTool),
        ))
        .await
        .unwrap();
    let mut items = Client::connect(url)
        .await
        .unwrap()
        .stubborn()
        .await
        .unwrap();
    assert_eq!(items.next().await.unwrap().unwrap(), 0);
    open.send(()).unwrap();
    assert_eq!(items.next().await.unwrap().unwrap(), 1);
    runtime.shutdown_background();
}

#[tokio::test]
async fn dropping_a_call_drops_its_function() {
    let (work, mut events) = work();
    for client in clients(&work).await {
        tokio::select! {
            result = client.forever().into_future() => panic!("{result:?}"),
            event = events.recv() => assert_eq!(event, Some("started")),
        }
        assert_eq!(events.recv().await, Some("dropped"));
    }
}

#[tokio::test]
async fn a_blocking_function_learns_of_its_timeout() {
    let (work, mut events) = work();
    let client = WorkClient::from(
        Client::in_process(Server::new("work", "1").tools(work))
            .await
            .unwrap(),
    );
    assert!(
        matches!(client.spin().await, Err(CallError::Failed(failure)) if failure.text().contains("timeout of 50ms"))
    );
    assert_eq!(events.recv().await, Some("noticed"));
}
