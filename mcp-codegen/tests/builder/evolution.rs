//! What regenerating does to a caller when the server has changed.

use mcp_codegen::{Generator, ToolList, diff};
use serde_json::{Value, json};

use crate::{generator, list};

/// The tracker after a change of each kind that callers must survive.
pub(crate) fn next() -> ToolList {
    changed(&list("tracker"), CHANGES)
}

/// A pointer into the snapshot, and the JSON that it gets.
type Edit = (&'static str, &'static str);

#[rustfmt::skip]
const CHANGES: &[Edit] = &[
    ("/tools/0/inputSchema/required", r#"["dst", "src"]"#),
    ("/tools/0/inputSchema/properties/force", r#"{"type": "boolean"}"#),
    ("/tools/0/inputSchema/properties/src/type", r#"["string", "integer", "null"]"#),
    ("/tools/0/outputSchema", r#"{"properties": {"bytes": {"type": "integer"}}}"#),
    ("/tools/1/inputSchema/required", r#"["kind"]"#),
    ("/tools/1/inputSchema/properties/state", r#"{"enum": ["draft"]}"#),
    ("/tools/1/inputSchema/properties/files/items/required", r#"["path"]"#),
    ("/tools/1/inputSchema/properties/files/items/properties/mode", r#"{"enum": ["text"]}"#),
    ("/tools/1/outputSchema/properties/url", r#"{"type": "string"}"#),
    ("/tools/2/inputSchema/properties/state/enum", r#"["all", "closed", "open"]"#),
    ("/tools/2/inputSchema/properties/limit/minimum", "-1"),
    ("/tools/3/inputSchema/properties", r#"{"verbose": {"type": "boolean"}}"#),
    ("/tools/3/outputSchema", r#"{"properties": {"name": {"type": "string"}}}"#),
    ("/prompts/0/arguments/0/required", "false"),
];

fn changed(list: &ToolList, edits: &[Edit]) -> ToolList {
    let mut snapshot = json!(list);
    for (pointer, json) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        snapshot.pointer_mut(parent).unwrap()[key] = serde_json::from_str(json).unwrap();
    }
    ToolList::new(snapshot).unwrap()
}

/// The same code, against either client.
macro_rules! caller {
    ($test:ident, $client:ident) => {
        #[tokio::test]
        async fn $test() {
            use crate::$client::{TrackerClient, copy, create_issue, find, me};

            let issue = || Ok(json!({ "id": 1, "state": "open" }));
            let fake = TrackerClient::fake()
                .on(|sent: copy::Arguments| Ok(json!({ "to": sent.dst })))
                .on(move |_: create_issue::Arguments| issue())
                .on(move |_: find::Arguments| issue())
                .on(|_: me::Arguments| Ok(json!({ "login": "ada" })));
            let tracker = fake.connect().await.unwrap();

            assert_eq!(tracker.copy().src("a").dst("b").await.unwrap().text(), r#"{"to":"b"}"#);
            let file = create_issue::Attachment::builder().path("p").content("c");
            let issue = tracker.create_issue().title("t").files([file]).await.unwrap();
            assert_eq!(issue.state, create_issue::OutputState::Open);
            assert_eq!(tracker.find().state(find::State::Open).limit(5_u64).await.unwrap().id, 1);
            tracker.find().state(&issue.state).await.unwrap();
            assert_eq!(tracker.me().await.unwrap().login, "ada");
            drop(tracker.prompts().review().points(3).into_call());
        }
    };
}

caller!(a_caller_works_with_the_first_client, tracker);
caller!(the_same_caller_works_after_safe_changes, tracker_next);

#[test]
fn those_changes_are_called_safe() {
    let changes = generator().diff(&list("tracker"), &next());
    assert!(
        !changes.is_breaking() && changes.changes().len() >= CHANGES.len(),
        "{changes}"
    );
}

#[test]
fn a_change_that_only_the_wire_allows_is_breaking_for_the_code() {
    #[rustfmt::skip]
    let cases: [(Edit, &str); 7] = [
        (("/tools/2/outputSchema/required", r#"["id", "state", "filter"]"#), "`filter` is no longer an `Option`"),
        (("/tools/2/outputSchema/properties/state/enum", r#"["open"]"#), "the variant `Closed` is gone"),
        (("/tools/2/outputSchema/properties/filter/properties", r#"{"tag": {}}"#), "`text` is gone"),
        (("/tools/2/outputSchema/properties/filter/properties/tag", "{}"), "can no longer be passed as find/inputSchema"),
        (("/tools/2/inputSchema/properties/state", r#"{"type": "string"}"#), "the type `State` is now `String`"),
        (("/tools/1/inputSchema/properties/kind", r#"{"enum": ["issue", "task"]}"#), "`kind` is no longer filled in"),
        (("/resources/0/name", r#""intro""#), "the method `read_me` is gone"),
    ];
    let old = list("tracker");
    for (edit, expected) in cases {
        let new = changed(&old, &[edit]);
        assert!(!diff(&old, &new).is_breaking(), "{edit:?}");
        let changes = generator().diff(&old, &new);
        assert!(
            changes.is_breaking() && changes.to_string().contains(expected),
            "{changes}"
        );
    }
}

#[test]
fn an_omitted_tool_breaks_nothing() {
    let old = list("tracker");
    let new = changed(&old, &[("/tools/0/name", r#""duplicate""#)]);
    assert!(generator().diff(&old, &new).is_breaking());
    assert_eq!(generator().only(["find"]).diff(&old, &new).changes(), []);
}

#[test]
fn prompts_and_resources_are_saved_and_compared() {
    let old = list("tracker");
    assert_eq!(ToolList::new(&old).unwrap(), old);
    let edits = [
        ("/prompts/0/arguments/1/required", "true"),
        ("/resourceTemplates/0/uriTemplate", r#""n://{id}""#),
    ];
    assert_eq!(
        diff(&old, &changed(&old, &edits)).to_string(),
        "breaking: prompts/review/arguments/tone: it is now required\n\
         breaking: resources/note: the template `notes://{id}{?format}` was removed\n\
         safe: resources/note: the template `n://{id}` was added\n"
    );
    let tools_only = ToolList::new(old.tools()).unwrap();
    assert_eq!(diff(&tools_only, &old).changes(), []);
}

#[test]
fn descriptions_and_order_change_no_code() {
    let code = |list: &ToolList| {
        let module = Generator::new("Tracker").rust(list).unwrap();
        let lines = module
            .source()
            .lines()
            .filter(|line| !line.trim_start().starts_with("///"));
        lines.collect::<Vec<_>>().join("\n")
    };
    let old = list("tracker");
    let edits = [
        CHANGES[0],
        (
            "/tools/1/outputSchema/properties/filter/description",
            r#""A filter.""#,
        ),
    ];
    let mut new: Value = json!(changed(&old, &edits));
    new["tools"].as_array_mut().unwrap().reverse();
    assert_eq!(code(&ToolList::new(new).unwrap()), code(&old));
}
