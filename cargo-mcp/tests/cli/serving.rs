//! `proxy` and `dev`, with a client of the SDK on their standard streams.

use std::time::Duration;

use futures_util::StreamExt;
use mcp_sdk::client::{Change, Changes};
use mcp_sdk::types::{ProtocolVersion, SubscriptionFilter};
use mcp_sdk::{Client, Context, Server, mcp_tool};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr};

use crate::install::{command_in, project};
use crate::{command, file, run};

/// A command that serves stdio, and its client.
struct ServingProcess {
    client: Client,
    stderr: Lines<BufReader<ChildStderr>>,
    child: Child,
}

/// Longer than the usual timeout, since `dev` compiles a project.
async fn with_build_timeout<T>(work: impl IntoFuture<Output = T>) -> T {
    let bounded = tokio::time::timeout(Duration::from_secs(240), work);
    bounded.await.expect("timed out after 240 seconds")
}

impl ServingProcess {
    async fn start(command: std::process::Command) -> Self {
        let mut child = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let client = Client::builder().protocol_version(ProtocolVersion::V2025_11_25);
        Self {
            client: with_build_timeout(client.connect_io(output, input))
                .await
                .unwrap(),
            stderr: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
        }
    }

    async fn wait_for_stderr(&mut self, expected: &str) {
        while !with_build_timeout(self.stderr.next_line())
            .await
            .unwrap()
            .expect(expected)
            .contains(expected)
        {}
    }

    /// Lists again at each notification, until the tools are these.
    async fn wait_for_tools(&self, changes: &mut Changes, expected: &[&str]) {
        loop {
            let tools = with_build_timeout(self.client.tools().list())
                .await
                .unwrap_or_default();
            if tools.iter().map(|tool| &tool.name).eq(expected) {
                return;
            }
            assert_eq!(
                with_build_timeout(changes.next()).await.unwrap().unwrap(),
                Change::Tools
            );
        }
    }

    async fn listen(&self) -> Changes {
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        self.client.connection().listen(filter).await.unwrap()
    }

    async fn call_text(&self, tool: &str) -> String {
        with_build_timeout(self.client.tools().call(tool, ()))
            .await
            .unwrap()
            .text()
    }

    async fn assert_exits_at_end_of_input(mut self) {
        self.client.connection().close().await;
        assert!(
            with_build_timeout(self.child.wait())
                .await
                .unwrap()
                .success()
        );
    }
}

/// Shows the key that it was sent.
#[mcp_tool]
fn key(cx: &Context) -> String {
    format!("{:?}", cx.headers().get("x-key"))
}

async fn start_key_server() -> String {
    let server = Server::new("keys", "1")
        .tool(KeyTool)
        .bind("127.0.0.1:0")
        .await
        .unwrap();
    let url = server.url();
    tokio::spawn(server.serve());
    url
}

#[tokio::test]
async fn a_configuration_is_served_as_one_without_its_invalid_servers() {
    let servers = json!({"mcpServers": {
        "good": {"url": start_key_server().await, "headers": {"X-Key": "k"}},
        "dead": {"command": "cargo-mcp-no-such-program"},
        "off": {"command": "cargo-mcp-no-such-program", "disabled": true},
        "unset": {"command": "${CARGO_MCP_NOT_SET}"},
    }});
    let config = file("proxy.json", servers);
    let mut served = ServingProcess::start(command(&["proxy", "--config", &config])).await;
    served
        .wait_for_tools(&mut served.listen().await, &["good__key"])
        .await;
    assert_eq!(served.call_text("good__key").await, r#"Some("k")"#);
    served.wait_for_stderr("CARGO_MCP_NOT_SET").await;
    served.wait_for_stderr("the server `dead` failed").await;
    served.assert_exits_at_end_of_input().await;

    run(&["proxy", &config]).fails(2, "to serve all its servers, write --config");
    run(&["proxy", "--config", &config, "-H", "A: b"]).fails(2, "every server");
}

#[tokio::test]
async fn a_stdio_server_is_served_on_http() {
    let (url, inner) = (start_key_server().await, env!("CARGO_BIN_EXE_cargo-mcp"));
    let outer = command(&[
        "proxy", "--listen", "0", "--", inner, "proxy", &url, "-H", "X-Key: k",
    ]);
    let mut child = tokio::process::Command::from(outer)
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    let line = with_build_timeout(stderr.next_line())
        .await
        .unwrap()
        .unwrap();
    let client = Client::connect(line.strip_prefix("listening on ").expect(&line))
        .await
        .unwrap();
    assert_eq!(
        with_build_timeout(client.tools().call("key", ()))
            .await
            .unwrap()
            .text(),
        r#"Some("k")"#
    );
}

#[test]
fn serving_other_machines_needs_explicit_choices() {
    // Each is rejected before anything listens or connects.
    let run_proxy = |options: &[&str]| {
        run(&[&["proxy"], options, &["--", "cargo-mcp-no-such-program"]].concat())
    };
    for address in ["0.0.0.0:0", "[::]:0"] {
        run_proxy(&["--listen", address, "--share-session"]).fails(2, "--allow-unauthenticated");
        run_proxy(&["--listen", address, "--allow-unauthenticated"]).fails(2, "--isolate-calls");
    }
    run_proxy(&["--listen", "0", "--allow-host", "tools.example.com"]).fails(2, "--isolate-calls");
}

/// A 2025-11-25 server whose tool counts its calls.
#[cfg(unix)]
const COUNTER: &str = r#"count=0; while read -r line; do
    id=${line#*'"id":'}; id=${id%%,*}
    case $line in
        *'"initialize"'*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
        *'"tools/call"'*) count=$((count + 1)); body='"result":{"content":[{"type":"text","text":"'$count'"}]}' ;;
        *'"id":'*) body='"error":{"code":-32601,"message":"unknown method"}' ;;
        *) continue ;;
    esac
    echo '{"jsonrpc":"2.0","id":'$id,$body'}'
done"#;

#[cfg(unix)]
#[tokio::test]
async fn anonymous_callers_on_loopback_keep_their_upstream_state_unless_isolated() {
    for (options, expected) in [(&[][..], ["1", "2"]), (&["--isolate-calls"], ["1", "1"])] {
        let proxy = command(
            &[
                &["proxy", "--listen", "0"],
                options,
                &["--", "sh", "-c", COUNTER],
            ]
            .concat(),
        );
        let mut child = tokio::process::Command::from(proxy)
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        let line = with_build_timeout(stderr.next_line())
            .await
            .unwrap()
            .unwrap();
        let client = Client::connect(line.strip_prefix("listening on ").expect(&line))
            .await
            .unwrap();
        for count in expected {
            assert_eq!(
                with_build_timeout(client.tools().call("count", ()))
                    .await
                    .unwrap()
                    .text(),
                count
            );
        }
    }
}

/// A server with one tool, named by the file `tool.txt`. It has no dependencies, to build at once.
const SERVER: &str = r##"
const TOOL: &str = include_str!("../tool.txt");

fn main() {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let Some((_, rest)) = line.split_once(r#""id":"#) else { continue };
        let id = rest.split([',', '}']).next().unwrap();
        let result = if line.contains("initialize") {
            r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}"#.to_owned()
        } else if line.contains("tools/list") {
            format!(r#"{{"tools":[{{"name":"{TOOL}","inputSchema":{{"type":"object"}}}}]}}"#)
        } else {
            r#"{"content":[{"type":"text","text":"as it was"}]}"#.to_owned()
        };
        println!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    }
}
"##;

#[tokio::test]
async fn a_client_of_dev_sees_each_good_build_and_never_reconnects() {
    let root = project("dev", SERVER);
    let write = |path, text: &str| std::fs::write(root.join(path), text).unwrap();

    // It starts even if the first build fails, here for a missing file.
    let mut served = ServingProcess::start(command_in(&root, &["dev"])).await;
    let mut changes = served.listen().await;
    served.wait_for_stderr("waiting for a change").await;
    write("tool.txt", "first");
    write("src/main.rs", &format!("{SERVER}\n"));
    served.wait_for_tools(&mut changes, &["first"]).await;

    write("tool.txt", "second");
    served.wait_for_tools(&mut changes, &["second"]).await;

    write(
        "src/main.rs",
        &format!("{SERVER} const BROKEN: u8 = nothing;"),
    );
    served.wait_for_stderr("cannot find value `nothing`").await;
    served
        .wait_for_stderr("still serving the last successful build")
        .await;
    assert_eq!(served.call_text("second").await, "as it was");

    write(
        "src/main.rs",
        &SERVER
            .replace("as it was", "fixed")
            .replace("{TOOL}", "{TOOL}_fixed"),
    );
    served.wait_for_tools(&mut changes, &["second_fixed"]).await;
    assert_eq!(served.call_text("second_fixed").await, "fixed");
    served.assert_exits_at_end_of_input().await;
}
