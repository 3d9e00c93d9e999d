//! Servers that die, come back, or are replaced.

use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use mcp_host::Source;
use mcp_sdk::client::Change;
use mcp_sdk::types::SubscriptionFilter;
use mcp_sdk::{CallError, Server};
use tokio::task::JoinSet;

use super::fixture::{self, HeadersTool, Probe};
use super::{
    SESSIONS, STATELESS, call_text, client_builder, create_proxy, create_stdio_source,
    expect_rpc_error, serve_http,
};
use test_support::with_timeout;

/// A server whose connections a test can close, and then reject.
#[derive(Clone)]
struct KillableServer(Arc<Mutex<Option<JoinSet<std::io::Result<()>>>>>);

impl KillableServer {
    fn set_alive(&self, is_alive: bool) {
        *self.0.lock().unwrap() = is_alive.then(JoinSet::new);
    }

    fn source(&self, version: mcp_sdk::types::ProtocolVersion, probe: &Arc<Probe>) -> Source {
        let (connections, probe) = (self.clone(), Arc::clone(probe));
        Source::new(move |client| {
            let (near, far) = tokio::io::duplex(1 << 16);
            let ((reader, writer), (input, output)) =
                (tokio::io::split(near), tokio::io::split(far));
            let serving = fixture::create_server(&probe).serve_io(input, output);
            let is_alive = connections
                .0
                .lock()
                .unwrap()
                .as_mut()
                .map(|all| all.spawn(serving))
                .is_some();
            async move {
                match is_alive {
                    true => {
                        client
                            .protocol_version(version)
                            .connect_io(reader, writer)
                            .await
                    }
                    false => Err(CallError::Invalid("the key s3cret is wrong".into())),
                }
            }
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_dies_gives_errors_and_then_recovers_with_its_subscriptions() {
    for (upstream, caller) in [
        (SESSIONS, SESSIONS),
        (SESSIONS, STATELESS),
        (STATELESS, SESSIONS),
        (STATELESS, STATELESS),
    ] {
        let (killable, probe) = (KillableServer(Arc::default()), fixture::create_probe());
        killable.set_alive(true);
        let server = create_proxy(killable.source(upstream, &probe)).into_server();
        let client = client_builder(caller).in_process(server).await.unwrap();
        let filter = SubscriptionFilter::new().with_prompts_list_changed(true);
        let filter = filter.with_resource_subscriptions(vec!["note://1".to_owned()]);
        let mut changes = client.connection().listen(filter).await.unwrap();

        let killing = async {
            let _ = probe.started.acquire().await;
            killable.set_alive(false);
        };
        let (running, ()) = tokio::join!(with_timeout(client.tools().call("wait", ())), killing);
        assert!(expect_rpc_error(running).message.contains("`fixture`"));
        assert_eq!(
            expect_rpc_error(with_timeout(client.tools().call("tally", ())).await).code,
            -32603
        );

        killable.set_alive(true);
        while with_timeout(changes.next()).await.unwrap().unwrap() != Change::Prompts {}
        let note = Change::Resource("note://1".into());
        assert_eq!(
            with_timeout(changes.next()).await.unwrap().unwrap(),
            note,
            "it may have been missed"
        );
        call_text(&client, "change").await;
        assert_eq!(
            with_timeout(changes.next()).await.unwrap().unwrap(),
            note,
            "{caller} to {upstream}"
        );
    }
}

#[tokio::test]
async fn a_server_that_never_started_fails_no_handshake_and_its_cause_stays_off_http() {
    let (sender, mut statuses) = tokio::sync::mpsc::unbounded_channel();
    let dead =
        create_proxy(KillableServer(Arc::default()).source(STATELESS, &fixture::create_probe()));
    let dead = dead.on_status(move |name, status| _ = sender.send(format!("{name} {status}")));
    let client = client_builder(SESSIONS)
        .connect(serve_http(dead.into_server()).await)
        .await
        .unwrap();
    let message = expect_rpc_error(client.tools().list().await).message;
    assert!(
        message.contains("`fixture`") && !message.contains("s3cret"),
        "{message}"
    );
    assert!(statuses.try_recv().unwrap().contains("s3cret"));
    assert!(statuses.try_recv().is_err(), "it is reported once");
}

#[tokio::test(start_paused = true)]
async fn a_replaced_server_is_announced_and_a_running_call_keeps_the_old_one() {
    for caller in [SESSIONS, STATELESS] {
        let probe = fixture::create_probe();
        let servers = Mutex::new(vec![
            Server::new("new", "2").tool(HeadersTool),
            fixture::create_server(&probe),
        ]);
        let proxy = create_proxy(create_stdio_source(caller, move || {
            servers.lock().unwrap().pop().unwrap()
        }));
        let handle = proxy.handle();
        let client = client_builder(caller)
            .in_process(proxy.into_server())
            .await
            .unwrap();
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let mut changes = client.connection().listen(filter).await.unwrap();
        let replacing = async {
            let _ = probe.started.acquire().await;
            handle.reconnect();
            assert_eq!(changes.next().await.unwrap().unwrap(), Change::Tools);
            assert_eq!(client.tools().list().await.unwrap()[0].name, "headers");
        };
        tokio::select! {
            result = client.tools().call("wait", ()).into_future() => panic!("{result:?}"),
            () = with_timeout(replacing) => assert_eq!(probe.cancelled.available_permits(), 0),
        }
        with_timeout(handle.close()).await;
        assert!(
            expect_rpc_error(with_timeout(client.tools().call("headers", ())).await)
                .message
                .contains("closed")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_session_ends_its_connection_upstream() {
    let (killable, probe) = (KillableServer(Arc::default()), fixture::create_probe());
    killable.set_alive(true);
    let server = create_proxy(killable.source(SESSIONS, &probe))
        .into_server()
        .start()
        .unwrap();
    let (near, far) = tokio::io::duplex(1 << 16);
    let ((reader, writer), (input, output)) = (tokio::io::split(near), tokio::io::split(far));
    let serving = server.clone();
    tokio::spawn(async move { serving.serve_io(input, output).await });
    let client = client_builder(SESSIONS)
        .connect_io(reader, writer)
        .await
        .unwrap();
    call_text(&client, "tally").await;
    client.connection().close().await;
    let mut connections = killable.0.lock().unwrap().take().unwrap();
    assert!(with_timeout(connections.join_next()).await.unwrap().is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_cause_of_a_broken_call_is_reported_and_then_the_servers_return() {
    let (killable, probe) = (KillableServer(Arc::default()), fixture::create_probe());
    killable.set_alive(true);
    let (sender, mut statuses) = tokio::sync::mpsc::unbounded_channel();
    let proxy = create_proxy(killable.source(SESSIONS, &probe))
        .on_status(move |_, value| _ = sender.send(value.to_string()));
    let client = client_builder(SESSIONS)
        .in_process(proxy.into_server())
        .await
        .unwrap();
    assert_eq!(statuses.try_recv().unwrap(), "ready");
    let cutting = async {
        let _ = probe.started.acquire().await;
        killable.set_alive(true);
    };
    let (running, ()) = tokio::join!(with_timeout(client.tools().call("wait", ())), cutting);
    let cause = statuses.try_recv().unwrap();
    assert!(
        expect_rpc_error(running)
            .message
            .ends_with(cause.strip_prefix("failed").unwrap())
    );
    while with_timeout(statuses.recv()).await.unwrap() != "ready" {}
}
