//! A server whose list has an entry that is not a valid tool.

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Server};
use serde_json::{Value, json};

use crate::run;

struct InvalidToolList;

impl Middleware for InvalidToolList {
    async fn request(
        &self,
        cx: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        if cx.method() != "tools/list" {
            return Ok(next
                .run(request)
                .await?
                .with("capabilities", json!({"tools": {}})));
        }
        let schema = json!({"type": "object", "properties": {}});
        let good = json!({"name": "good", "description": "Works.", "inputSchema": schema});
        Ok(Payload::new().with("tools", json!([{"name": "bare"}, good])))
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_invalid_entry_fails_the_lint_and_is_a_warning_elsewhere() {
    let server = Server::new("faulty", "1").middleware(InvalidToolList);
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let url = server.url();
    tokio::spawn(server.serve());

    let listed = run(&["list", &url]);
    assert!(listed.status == 0 && listed.stdout.contains("good"));
    assert!(
        listed
            .stderr
            .contains("\"bare\": missing field `inputSchema`")
    );

    let linted = run(&["lint", &url]);
    assert!(linted.status == 1 && linted.stderr.contains("1 problem in 2 tools"));
    assert!(
        linted
            .stdout
            .contains("\"bare\": missing field `inputSchema`")
    );
    let report: Value = serde_json::from_str(&run(&["lint", &url, "--json"]).stdout).unwrap();
    assert_eq!(report["findings"][0]["tool"], "bare");
}
