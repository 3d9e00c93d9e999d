use std::io::{BufRead, BufReader};
use std::sync::{LazyLock, mpsc};

use futures_util::{StreamExt, stream};
use mcp_sdk::{AskError, Context, Server, Stream, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::{Value, json};

use crate::{command, file, run, run_with};

/// Repeats a text.
#[mcp_tool]
fn repeat(text: String, times: u8) -> Result<String, String> {
    if times == 0 {
        Err("nothing\u{1b}[31m to say".into())
    } else {
        Ok(text.repeat(times.into()))
    }
}

#[mcp_tool]
fn sum(numbers: Vec<i64>) -> i64 {
    numbers.iter().sum()
}

#[mcp_tool]
fn header(cx: &Context) -> String {
    format!("{:?}", cx.headers().get("x-team"))
}

/// Yields one item and then stays pending.
#[mcp_tool]
fn stall() -> impl Stream<Item = u32> {
    struct DropGuard;
    impl Drop for DropGuard {
        fn drop(&mut self) {
            DROPPED.add_permits(1);
        }
    }
    let guard = DropGuard;
    stream::iter([1])
        .chain(stream::pending())
        .inspect(move |_| {
            let _kept = &guard;
        })
}

static DROPPED: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(0);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    #[schemars(range(max = 9))]
    cups: u8,
    name: Option<String>,
}

#[mcp_tool]
async fn order(cx: &Context) -> Result<String, AskError> {
    let order: Order = cx.elicit("order", "How many?").await?;
    Ok(format!("{} for {:?}", order.cups, order.name))
}

#[mcp_resource(uri = "notes://{title}")]
fn note(title: String) -> String {
    format!("about {title}")
}

#[mcp_prompt]
fn review(language: String) -> String {
    format!("Review this {language}.")
}

static URL: LazyLock<String> = LazyLock::new(|| {
    let (sender, url) = mpsc::channel();
    std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let server = Server::new("cli", "1.0.0")
                .tool(RepeatTool)
                .tool(SumTool)
                .tool(HeaderTool)
                .tool(StallTool)
                .tool(OrderTool);
            let server = server
                .resource(NoteResource)
                .prompt(ReviewPrompt)
                .bind("127.0.0.1:0")
                .await
                .unwrap();
            sender.send(server.url().to_string()).unwrap();
            server.serve().await.unwrap();
        });
    });
    url.recv().unwrap()
});

#[test]
fn values_get_the_types_of_the_schema() {
    run(&["call", &URL, "repeat", "text=07", "times=2"]).prints("0707\n");
    run(&["call", &URL, "sum", "numbers=1", "numbers=-3"]).prints("-2\n");
    run(&[
        "call",
        &URL,
        "repeat",
        "--args",
        r#"{"text": "a", "times": 1}"#,
        "times=3",
    ])
    .prints("aaa\n");
}

#[test]
fn a_tools_error_is_1_and_a_wrong_call_is_2() {
    let failed = run(&["call", &URL, "repeat", "text=a", "times=0"]);
    failed.fails(1, "nothing\\u{1b}[31m to say");
    assert_eq!(failed.stdout, "");
    run(&["call", &URL, "repaet"]).fails(2, "did you mean `repeat`?");
    run(&["call", &URL, "repeat", "text=a"]).fails(2, "add times=...");
    run(&["call", &URL, "repeat", "text=a", "times=x"]).fails(2, "accepts an integer");
    run(&["call", &format!("{}/wrong", *URL), "repeat"])
        .fails(2, "endpoint of this server is /mcp");
}

#[test]
fn controls_reach_the_output_only_when_asked_for() {
    let text = "a\u{1b}\u{9b}\u{202e}\n";
    let call = |format: &[&str]| {
        run(&[
            &["call", &URL, "repeat", &format!("text={text}"), "times=1"],
            format,
        ]
        .concat())
    };
    call(&[]).prints("a\\u{1b}\\u{9b}\\u{202e}\n");
    call(&["--raw"]).prints(text);
    let printed = call(&["--json"]).stdout;
    assert!(printed.is_ascii());
    assert_eq!(
        serde_json::from_str::<Value>(&printed).unwrap()["content"][0]["text"],
        text
    );
}

#[test]
fn a_header_comes_from_the_line_or_from_the_configuration() {
    run(&["call", &URL, "header", "-H", "X-Team: blue"]).prints("Some(\"blue\")\n");
    let config = file(
        "headers.json",
        json!({ "mcpServers": { "cli": { "url": *URL, "headers": { "X-Team": "red" } } } }),
    );
    run(&["call", "--config", &config, "cli", "header"]).prints("Some(\"red\")\n");
}

#[test]
fn an_elicitation_prompts_again_until_the_value_is_valid() {
    let answered = run_with(&["call", &URL, "order"], "y\n\nmany\n12\n2\n\n");
    answered.prints("2 for None\n");
    assert!(
        answered.stderr.contains("must be at most 9"),
        "{}",
        answered.stderr
    );
    run_with(&["call", &URL, "order"], "n\n").fails(1, "declined");
    run(&["call", &URL, "order"]).fails(1, "How many?");
}

#[test]
fn the_tool_filter_of_an_entry_applies_to_lists_and_calls() {
    let config = file(
        "filter.json",
        json!({ "mcpServers": { "cli": { "url": *URL, "tools": ["sum"] } } }),
    );
    let listed = run(&["list", "--config", &config, "cli"]).stdout;
    assert!(
        listed.contains("sum") && !listed.contains("repeat"),
        "{listed}"
    );
    run(&["call", "--config", &config, "cli", "sum", "numbers=2"]).prints("2\n");
    run(&["call", "--config", &config, "cli", "header"])
        .fails(2, "does not allow the tool `header`");
}

#[test]
fn resources_and_prompts_work_like_tools() {
    run(&["read", &URL, "notes://{title}", "title=to do"]).prints("about to do\n");
    run(&["read", &URL, "note://{title}", "title=title"])
        .fails(2, "did you mean `notes://{title}`?");
    run(&["prompt", &URL, "review", "language=Rust"]).prints("user:\nReview this Rust.\n");
    run(&["prompt", &URL, "review", "langauge=Rust"]).fails(2, "did you mean `language`?");
    let listed = run(&["list", &URL]).stdout;
    assert!(
        ["Repeats a text.", "notes://{title}", "review"]
            .iter()
            .all(|part| listed.contains(part)),
        "{listed}"
    );
}

#[test]
fn a_snapshot_is_equivalent_to_its_server() {
    let snapshot = file("snapshot.json", run(&["list", &URL, "--json"]).stdout);
    run(&["diff", &snapshot, &URL]).prints("");
    run(&["generate", &snapshot, "--name", "Cli"])
        .prints(&run(&["generate", &URL, "--name", "Cli"]).stdout);
    run(&["lint", &URL]).prints("");
}

#[cfg(unix)]
#[tokio::test]
async fn items_are_live_and_ctrl_c_cancels_the_call() {
    let mut child = command(&["call", &URL, "stall"]).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "1");
    let signal = std::process::Command::new("sh")
        .arg("-c")
        .arg(format!("kill -INT {}", child.id()))
        .status();
    assert!(signal.unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    DROPPED.acquire().await.unwrap().forget();
}
