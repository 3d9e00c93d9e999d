//! Servers that run as child processes. Each is a shell script.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::{CallError, Client};
use mcp_sdk::types::ProtocolVersion;
use test_support::with_timeout;

use tokio::io::{AsyncBufReadExt, BufReader};

const STATELESS: &str = r#"ok '{"supportedVersions":["2026-07-28"],"capabilities":{}}'"#;

/// A server that runs `probe` for `server/discover`, and has `arms` in its `case` on each line.
fn server(probe: &str, arms: &str) -> Command {
    let script = format!(
        r#"
        ok() {{ printf '{{"jsonrpc":"2.0","id":%s,"result":%s}}\n' "$id" "$1"; }}
        say() {{ ok "{{\"content\":[{{\"type\":\"text\",\"text\":\"$1\"}}]}}"; }}
        items() {{
          while [ "$sent" -lt "$1" ]; do
            printf '{{"jsonrpc":"2.0","method":"notifications/rs.mcp-sdk/item","params":{{"requestId":%s,"seq":%s,"item":%s}}}}\n' "$stream" "$sent" "$sent"
            sent=$((sent + 1))
          done
        }}
        while IFS= read -r line; do
          id=${{line#*'"id":'}}; id=${{id%%,*}}
          case $line in
            *server/discover*) {probe} ;;
            *'"initialize"'*) ok '{{"protocolVersion":"2025-06-18","capabilities":{{}}}}' ;;
            {arms}
            *'"pid"'*) say $$ ;;
          esac
        done"#
    );
    let mut command = Command::new("sh");
    command.args(["-c", &script]);
    command
}

async fn call_tool(client: &Client, tool: &str) -> Result<String, CallError> {
    Ok(with_timeout(client.tools().call(tool, ())).await?.text())
}

async fn wait_for_exit(pid: &str) {
    let runs = || {
        let state = Command::new("sh")
            .args(["-c", &format!("kill -0 {pid} 2>/dev/null")])
            .status();
        // An orphan stays a zombie in a container whose first process reaps nothing.
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        state.unwrap().success() && !stat.contains(") Z ")
    };
    with_timeout(async {
        while runs() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn stray_lines_are_skipped() {
    let noise = r#"echo 'Starting...'; echo; echo '[INFO] up'; echo '{"level":30,"id":1}'; printf '\377\n';
        echo '{"level":50,"error":{"code":1,"message":"a log line"}}'"#;
    let client = Client::spawn(server(&format!("{noise}; {STATELESS}"), ""))
        .await
        .unwrap();
    assert_eq!(
        client.connection().protocol_version(),
        ProtocolVersion::LATEST
    );
    call_tool(&client, "pid").await.unwrap();
}

#[tokio::test]
async fn an_older_server_may_reject_ignore_or_die_of_the_probe() {
    let refuse = r#"echo '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"no"}}'"#;
    let results = [refuse, ":", "exit 1", "read -r next; exit 1"].map(async |probe| {
        let client = with_timeout(Client::spawn(server(probe, "")))
            .await
            .unwrap();
        assert_eq!(
            client.connection().protocol_version(),
            ProtocolVersion::V2025_06_18
        );
        call_tool(&client, "pid").await.unwrap();
    });
    futures::future::join_all(results).await;
}

#[tokio::test]
async fn a_server_that_cannot_run_is_an_error_that_says_why() {
    let error = Client::spawn(Command::new("/no/such/server"))
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("cannot start \"/no/such/server\""),
        "{error}"
    );
    let mut failing = Command::new("sh");
    failing.args(["-c", "exit 3"]);
    let error = with_timeout(Client::spawn(failing))
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("exit status: 3"), "{error}");
}

#[tokio::test]
async fn a_server_that_dies_fails_its_call_and_is_started_again() {
    let client = Client::spawn(server(STATELESS, r#"*'"crash"'*) exit 7 ;;"#))
        .await
        .unwrap();
    let before = call_tool(&client, "pid").await.unwrap();
    let error = call_tool(&client, "crash").await.unwrap_err().to_string();
    assert!(error.contains("exit status: 7"), "{error}");
    assert_ne!(call_tool(&client, "pid").await.unwrap(), before);
}

#[tokio::test]
async fn dropping_the_client_ends_the_child_and_its_descendants() {
    // Both ignore SIGTERM, and the child ignores the end of its input.
    let arm = r#"*'"fork"'*) trap '' TERM; sleep 100 & say "$$ $!"; wait ;;"#;
    let client = Client::spawn(server(STATELESS, arm)).await.unwrap();
    let pids = call_tool(&client, "fork").await.unwrap();
    drop(client);
    for pid in pids.split(' ') {
        wait_for_exit(pid).await;
    }
}

#[test]
fn shutting_the_runtime_down_ends_the_descendants_too() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let (client, pid) = runtime().block_on(async {
        let arm = r#"*'"fork"'*) sleep 100 & say $! ;;"#;
        let client = Client::spawn(server(STATELESS, arm)).await.unwrap();
        let pid = call_tool(&client, "fork").await.unwrap();
        (client, pid)
    });
    runtime().block_on(wait_for_exit(&pid));
    drop(client);
}

#[tokio::test]
async fn an_overlong_line_fails_its_call_and_no_later_one() {
    let arm = r#"*'"big"'*) say "$(printf '%09000d' 0)" ;;"#;
    let client = Client::builder()
        .max_message_bytes(2000)
        .spawn(server(STATELESS, arm));
    let client = client.await.unwrap();
    assert!(matches!(
        call_tool(&client, "big").await,
        Err(CallError::Limit(_))
    ));
    call_tool(&client, "pid").await.unwrap();
}

#[tokio::test]
async fn an_unread_stream_holds_its_window_and_blocks_no_other_call() {
    let arms = r#"
        *'"count"'*'"window":4'*) stream=$id; sent=0; items 4 ;;
        *rs.mcp-sdk/ack*) taken=${line##*:}; items $((${taken%%'}'*} + 4)) ;;
        *notifications/cancelled*) case $line in *":$stream}"*) sent=cancelled ;; esac ;;
        *'"sent"'*) say $sent ;;"#;
    let client = Client::builder()
        .stream_window(4)
        .spawn(server(STATELESS, arms));
    let client = client.await.unwrap();
    let mut items = client.tools().stream("count", ()).await.unwrap();
    assert_eq!(call_tool(&client, "sent").await.unwrap(), "4");
    let read: Vec<_> = with_timeout(items.by_ref().take(100).try_collect())
        .await
        .unwrap();
    assert_eq!(read, (0..100).collect::<Vec<_>>());
    assert_eq!(call_tool(&client, "sent").await.unwrap(), "104");
    drop(items);
    assert_eq!(call_tool(&client, "sent").await.unwrap(), "cancelled");
}

#[tokio::test]
async fn a_server_that_ignores_the_window_meets_the_limit() {
    let arm = r#"*'"flood"'*) stream=$id; sent=0; items 500 ;;"#;
    let builder = Client::builder().stream_window(4).max_message_bytes(2000);
    let client = builder.spawn(server(STATELESS, arm)).await.unwrap();
    let items = client.tools().stream("flood", ()).await.unwrap();
    call_tool(&client, "pid").await.unwrap();
    assert!(matches!(
        items.try_collect::<Vec<_>>().await,
        Err(CallError::Limit(_))
    ));
}

async fn failure(command: Command) -> String {
    with_timeout(Client::spawn(command))
        .await
        .unwrap_err()
        .to_string()
}

#[tokio::test]
async fn the_error_names_what_is_missing() {
    for (directory, fault) in [
        ("/no/such/folder", "does not exist"),
        ("/bin/sh", "is not a directory"),
    ] {
        let mut command = server(STATELESS, "");
        command.current_dir(directory);
        let error = failure(command).await;
        assert!(error.contains(&format!("{directory:?} {fault}")), "{error}");
    }
    let error = failure(Command::new("no-such-server")).await;
    assert!(error.contains("PATH"), "{error}");
    let error = failure(Command::new("sh -c true")).await;
    assert!(error.contains("each argument separately"), "{error}");

    let script = format!(
        "{}/crlf-{}.sh",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    // Written by another process, since a child that this one forks meanwhile would hold it open.
    let write = r#"printf '#!/bin/sh\r\nexit\r\n' > "$0""#;
    Command::new("sh")
        .args(["-c", write, &script])
        .status()
        .unwrap();
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    let error = failure(Command::new(&script)).await;
    std::fs::remove_file(script).unwrap();
    assert!(error.contains("interpreter"), "{error}");
}

#[tokio::test]
async fn the_error_ends_with_the_end_of_a_piped_standard_error() {
    let last_words = r"echo first >&2; seq 1000 >&2; printf '\033[31mKEY is not set' >&2; exit 1";
    let mut at_start = Command::new("sh");
    at_start.args(["-c", last_words]).stderr(Stdio::piped());
    let mut in_a_call = server(STATELESS, &format!(r#"*'"crash"'*) {last_words} ;;"#));
    in_a_call.stderr(Stdio::piped());
    let client = Client::spawn(in_a_call).await.unwrap();
    for error in [
        failure(at_start).await,
        call_tool(&client, "crash").await.unwrap_err().to_string(),
    ] {
        assert!(
            error.contains("exit status: 1") && error.contains("KEY is not set"),
            "{error}"
        );
        assert!(
            !error.contains("first") && !error.contains('\x1b'),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_child_that_is_stopped_for_the_terminal_is_an_error() {
    // The system sends these to a background group that reads the terminal, or turns its echo off.
    let results = ["TTIN", "TTOU"].map(async |signal| {
        let error = failure(server(&format!("kill -{signal} 0"), "")).await;
        assert!(error.contains("stopped to use the terminal"), "{error}");
    });
    futures::future::join_all(results).await;
}

#[tokio::test]
async fn no_child_outlives_a_program_that_is_interrupted_or_killed() {
    const NAME: &str = "children::no_child_outlives_a_program_that_is_interrupted_or_killed";
    if std::env::var_os("PLAY_THE_PROGRAM").is_some() {
        let arm = r#"*'"fork"'*) trap '' TERM; sleep 100 & say "$$ $!"; wait ;;"#;
        let client = Client::spawn(server(STATELESS, arm)).await.unwrap();
        println!("\npids {}", call_tool(&client, "fork").await.unwrap());
        return with_timeout(std::future::pending()).await;
    }
    // A shell starts its background jobs with SIGINT ignored, so SIGTERM stands in for it here.
    let results = [15, 9].map(async |signal| {
        let mut program = Command::new(std::env::current_exe().unwrap());
        program
            .args(["--exact", NAME, "--nocapture"])
            .env("PLAY_THE_PROGRAM", "1");
        program.stdout(Stdio::piped()).process_group(0);
        let mut program = tokio::process::Command::from(program).spawn().unwrap();
        let mut lines = BufReader::new(program.stdout.take().unwrap()).lines();
        let pids = loop {
            let line = with_timeout(lines.next_line()).await.unwrap().unwrap();
            if let Some(pids) = line.strip_prefix("pids ") {
                break pids.to_owned();
            }
        };
        let kill = format!("kill -{signal} -{}", program.id().unwrap());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(
            with_timeout(program.wait()).await.unwrap().signal(),
            Some(signal)
        );
        for pid in pids.split(' ') {
            wait_for_exit(pid).await;
        }
    });
    futures::future::join_all(results).await;
}
