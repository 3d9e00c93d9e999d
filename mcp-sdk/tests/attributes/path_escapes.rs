//! A variable of a resource URI cannot leave the directory that a function joins it to.

use mcp_sdk::server::{Completion, ResourceHandler};
use mcp_sdk::types::{ReadResourceResult, ResourceTemplate, RpcError};
use mcp_sdk::{CallError, Client, Server, mcp_resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::connect_all_clients;

fn suggest_value(request: Completion) -> Vec<String> {
    vec![request.value().to_owned()]
}

#[mcp_resource(uri = "notes://public/{name}")]
fn note(#[mcp(complete = suggest_value)] name: String) -> String {
    name
}

#[mcp_resource(uri = "files://root/{+path}{?extra}")]
fn file(path: String, extra: Option<Vec<String>>) -> String {
    format!("{path}{}", extra.unwrap_or_default().concat())
}

#[mcp_resource(uri = "tree://root{/segments*}")]
fn tree(segments: Vec<String>) -> String {
    segments.join("/")
}

#[mcp_resource(uri = "git://{repo}/{revisionRange}")]
fn diff(
    repo: String,
    #[mcp(allow_path_escape, rename = "revisionRange", complete = suggest_value)] range: String,
) -> String {
    format!("{repo} {range}")
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Query {
    pointer: String,
}

#[mcp_resource(uri = "json://{document}{?pointer}")]
fn query(document: String, #[mcp(flatten, allow_path_escape)] query: Query) -> String {
    format!("{document} {}", query.pointer)
}

fn create_server() -> Server {
    let template = ResourceTemplate::new("dynamic://{checked}/{exempt}", "dynamic");
    let dynamic = ResourceHandler::template(template, async |_, variables| {
        let contents = json!({"contents": [{"uri": "dynamic://", "text": variables["exempt"]}]});
        serde_json::from_value::<ReadResourceResult>(contents)
    });
    Server::new("s", "1")
        .resource(NoteResource)
        .resource(FileResource)
        .resource(TreeResource)
        .resource(DiffResource)
        .resource(QueryResource)
        .resource(dynamic.unwrap().allow_path_escape("exempt"))
}

fn create_read_request(uri: &str) -> Post {
    Post::request("resources/read", json!({"uri": uri})).header("mcp-name", uri)
}

#[tokio::test]
async fn an_escaping_variable_is_rejected_with_its_name() {
    let peer = Peer::new(create_server());
    for (uri, expected) in [
        (
            "notes://public/..%2Fprivate.txt",
            "`name` leaves its directory",
        ),
        (
            "notes://public/%2e%2e%5Cprivate.txt",
            "`name` leaves its directory",
        ),
        (
            "notes://public/a%2F.%2F%2F..%2F..%2Fb",
            "`name` leaves its directory",
        ),
        ("notes://public/..", "`name` leaves its directory"),
        (
            "NOTES://PUBLIC/..%2Fprivate.txt",
            "`name` leaves its directory",
        ),
        (
            "notes://public/%2Fetc%2Fpasswd",
            "`name` is an absolute path",
        ),
        (
            "notes://public/%5C%5Chost%5Cshare",
            "`name` is an absolute path",
        ),
        ("notes://public/C:private.txt", "`name` is an absolute path"),
        ("notes://public/a%00.txt", "`name` contains a NUL"),
        ("files://root/../private.txt", "`path` leaves its directory"),
        ("files://root//etc/passwd", "`path` is an absolute path"),
        (
            "files://root/a?extra=%5B%22..%2Fb%22%5D",
            "`extra` leaves its directory",
        ),
        ("tree://root/a/%2E%2E", "`segments` leaves its directory"),
        ("tree://root//etc/passwd", "`segments` is an absolute path"),
        ("git://..%2Fother/a", "`repo` leaves its directory"),
        (
            "json://..%2Fother?pointer=a",
            "`document` leaves its directory",
        ),
        ("dynamic://..%2Fa/b", "`checked` leaves its directory"),
    ] {
        let error = peer.send(create_read_request(uri)).await.last()["error"].take();
        assert_eq!(error["code"], RpcError::INVALID_PARAMS, "{uri}");
        assert!(
            error["message"].as_str().unwrap().contains(expected),
            "{uri}: {error}"
        );
    }
}

#[tokio::test]
async fn a_contained_or_exempt_variable_reaches_the_function_unchanged() {
    let peer = Peer::new(create_server());
    for (uri, expected) in [
        ("notes://public/1.0..2.0", "1.0..2.0"),
        ("notes://public/..hidden", "..hidden"),
        ("notes://public/a%2F..%2Fb", "a/../b"),
        ("notes://public/%252e%252e%252Fa", "%2e%2e%2Fa"),
        ("notes://public/urn:a", "urn:a"),
        ("files://root/a/b.txt", "a/b.txt"),
        ("tree://root/a/b", "a/b"),
        ("git://sdk/..%2Fmain", "sdk ../main"),
        ("json://a?pointer=%2Fb%2F0", "a /b/0"),
        ("dynamic://a/%2Fb", "/b"),
    ] {
        let result = peer.send(create_read_request(uri)).await.result();
        assert_eq!(result["contents"][0]["text"], expected, "{uri}");
    }
}

#[tokio::test]
async fn every_revision_rejects_an_escaping_variable() {
    for client in connect_all_clients(create_server, Client::builder).await {
        let result = client.note("../private.txt".into()).await;
        assert!(
            matches!(&result, Err(CallError::Rpc(error)) if error.message.contains("allow_path_escape")),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_completer_does_not_receive_an_escaping_variable() {
    let peer = Peer::new(create_server());
    let (notes, git) = ("notes://public/{name}", "git://{repo}/{revisionRange}");
    for (uri, name, value, repo, expected) in [
        (notes, "name", "a/", "sdk", json!(["a/"])),
        (notes, "name", "../", "sdk", json!([])),
        (git, "revisionRange", "../", "sdk", json!(["../"])),
        (git, "revisionRange", "main", "../other", json!([])),
    ] {
        let params = json!({
            "ref": {"type": "ref/resource", "uri": uri},
            "argument": {"name": name, "value": value},
            "context": {"arguments": {"repo": repo}},
        });
        let result = peer
            .send(Post::request("completion/complete", params))
            .await
            .result();
        assert_eq!(
            result["completion"]["values"], expected,
            "{value} in {repo}"
        );
    }
}
