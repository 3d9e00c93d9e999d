//! The example as processes. Run these with `cargo test -p events -- --include-ignored`.

#[path = "../../../extensions/events/tests/events/endpoint.rs"]
mod endpoint;

use std::collections::BTreeSet;
use std::process::Stdio;

use events::{OpenTicketCall, Priority, Ticket, TicketOpenedSubscribe};
use futures::TryStreamExt;
use mcp_events::{Received, Subscription, WebhookReceiver};
use mcp_sdk::Client;
use test_support::{RedisServer, with_timeout};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

async fn start_replica(settings: &[(&str, &str)]) -> (Child, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_events"));
    command
        .env("PORT", "0")
        .env_remove("REDIS_URL")
        .envs(settings.iter().copied());
    let mut child = command
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let line = with_timeout(lines.next_line())
        .await
        .unwrap()
        .expect("the process has exited");
    (
        child,
        line.strip_prefix("listening on ").unwrap().to_owned(),
    )
}

/// Sends each connection to the first replica that is up.
async fn start_load_balancer(urls: [String; 2]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let replicas = urls.map(|url| {
        url.replace("http://", "")
            .replace("/mcp", "")
            .parse::<std::net::SocketAddr>()
            .unwrap()
    });
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut replica = TcpStream::connect(&replicas[..]).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut replica).await },
            );
        }
    });
    url
}

async fn read_title(tickets: &mut Subscription<Ticket>) -> String {
    match with_timeout(tickets.try_next()).await.unwrap().unwrap() {
        Received::Event(event) => event.payload.title,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn it_runs_without_redis_and_filters_by_priority() {
    let (_replica, url) = start_replica(&[]).await;
    let client = Client::connect(url).await.unwrap();
    let mut urgent = client.ticket_opened(Some(Priority::High)).await.unwrap();
    client
        .open_ticket("A typo".into(), Priority::Low)
        .await
        .unwrap();
    client
        .open_ticket("A fire".into(), Priority::High)
        .await
        .unwrap();
    assert_eq!(read_title(&mut urgent).await, "A fire");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn no_delivery_misses_an_event_when_its_replica_is_killed_and_a_flush_is_a_gap() {
    let redis = RedisServer::start().await;
    let port = redis.port();
    let certificate_path = format!("{}/events-{port}.pem", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&certificate_path, endpoint::certificate()).unwrap();
    let settings = [
        ("REDIS_URL", redis.url()),
        ("MCP_STATE_KEY", &"5e".repeat(32)),
        ("API_TOKEN", "a token"),
        ("WEBHOOK_ADDRESS", "127.0.0.1"),
        ("WEBHOOK_CA", &certificate_path),
    ];
    let connect = async |url: String| {
        let client = Client::builder().header("authorization", "Bearer a token");
        client.connect(url).await.unwrap()
    };
    let endpoint = endpoint::Endpoint::bind().await;
    let receiver = WebhookReceiver::new(&endpoint.url);
    let hooks = receiver.clone();
    endpoint.serve(move |headers, body| {
        let hooks = hooks.clone();
        async move { hooks.receive(&headers, &body).await }
    });

    // The second replica is stopped at first, so that the first acquires the webhooks' lease.
    let ((mut first_replica, first), (second_replica, second)) = (
        start_replica(&settings).await,
        start_replica(&settings).await,
    );
    let send_signal = async |name: &str| {
        let script = format!("kill -{name} {}", second_replica.id().unwrap());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .await
                .unwrap()
                .success()
        );
    };
    send_signal("STOP").await;
    let client = connect(start_load_balancer([first, second.clone()]).await).await;
    let subscribe_high = || client.ticket_opened(Some(Priority::High));
    let mut subscriptions = [
        subscribe_high().poll(),
        subscribe_high().push(),
        subscribe_high().webhook(&receiver),
    ]
    .map(IntoFuture::into_future);
    let mut subscriptions = futures::future::try_join_all(&mut subscriptions)
        .await
        .unwrap();
    client
        .open_ticket("first".into(), Priority::High)
        .await
        .unwrap();
    for tickets in &mut subscriptions {
        assert_eq!(read_title(tickets).await, "first");
    }
    send_signal("CONT").await;

    let (opener, mut opened) = (connect(second).await, BTreeSet::new());
    for number in 0..60 {
        if number == 30 {
            client
                .open_ticket("its last".into(), Priority::High)
                .await
                .unwrap();
            opened.insert("its last".to_owned());
            first_replica.kill().await.unwrap();
        }
        opener
            .open_ticket("low".into(), Priority::Low)
            .await
            .unwrap();
        opened.insert(
            opener
                .open_ticket(number.to_string(), Priority::High)
                .await
                .unwrap()
                .title,
        );
    }
    for tickets in &mut subscriptions {
        let mut missing = opened.clone();
        while !missing.is_empty() {
            let title = read_title(tickets).await;
            assert!(
                missing.remove(&title),
                "{title} is a duplicate or was not emitted"
            );
        }
    }

    redis.run_command::<()>("FLUSHALL").await;
    for tickets in &mut subscriptions {
        let received = with_timeout(tickets.try_next()).await.unwrap();
        assert!(matches!(received, Some(Received::Gap)), "{received:?}");
    }
    opener
        .open_ticket("after the flush".into(), Priority::High)
        .await
        .unwrap();
    for tickets in &mut subscriptions {
        assert_eq!(read_title(tickets).await, "after the flush");
    }
    std::fs::remove_file(certificate_path).unwrap();
}
