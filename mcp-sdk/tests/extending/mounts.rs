//! One server under another.

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Hook, Item, Middleware, Mount, Next, Outcome};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Server, State, mcp_tool};
use serde_json::json;

use crate::extensions::assert_start_fails;
use crate::fixture::{self, CallEvents};
use crate::line_peer::LinePeer;
use crate::methods::mirror;
use crate::middleware::Log;
use crate::providers::{Names, pages, remote};
use crate::support::http_peer::{self, Peer, Post};
use crate::support::peers::connect_all_clients;

/// Hides one name, and records each call.
struct HidingHook(&'static str, Log);

impl Hook for HidingHook {
    fn is_visible(&self, _: &Context, item: Item<'_>) -> bool {
        item.name() != self.0
    }

    async fn call(&self, cx: &Context, next: Next<'_>) -> Outcome {
        self.1.1.lock().unwrap().push(format!("hook {}", cx.name()));
        next.run().await
    }
}

fn mount_with_prefix(prefix: &str, inner: Server) -> Server {
    Server::new("outer", "1").mount(Mount::new(inner).prefix(prefix))
}

#[tokio::test]
async fn all_that_a_call_does_passes_through_a_mount() {
    let events = CallEvents::new();
    for client in connect_all_clients(
        || mount_with_prefix("w_", fixture::server(&events)),
        fixture::client,
    )
    .await
    {
        fixture::assert_features_work(&client, "w_", &events).await;
    }
}

#[tokio::test]
async fn it_also_passes_through_two_mounts_with_hooks_middleware_and_a_provider() {
    let events = CallEvents::new();
    let server = || {
        let middle = mount_with_prefix("b_", fixture::server(&events).middleware(Log::default()));
        let middle = middle
            .hook(HidingHook("", Log::default()))
            .tool_provider(Names(&[]));
        mount_with_prefix("a_", middle).middleware(Log::default())
    };
    for client in connect_all_clients(server, fixture::client).await {
        fixture::assert_features_work(&client, "a_b_", &events).await;
    }
}

#[tokio::test]
async fn a_renamed_filtered_or_hidden_entry_is_in_no_list_and_cannot_be_called() {
    let inner = fixture::server(&CallEvents::new()).hook(HidingHook("later", Log::default()));
    let mount = Mount::new(inner)
        .prefix("w_")
        .rename("add", "sum")
        .filter(|item| !["wait", "note"].contains(&item.name()));
    let peer = Peer::new(
        http_peer::server()
            .mount(mount)
            .hook(HidingHook("w_locate", Log::default())),
    );
    assert_eq!(pages(&peer).await, ["echo sum w_count"]);
    assert_eq!(
        peer.send(Post::call("sum", json!({"a": 1, "b": 2})))
            .await
            .text(),
        "3"
    );
    for name in [
        "add", "w_add", "w_sum", "count", "w_wait", "w_later", "w_locate",
    ] {
        let expected_text = format!("there is no tool {name:?}");
        peer.send(Post::call(name, json!({})))
            .await
            .assert_error(200, -32602, &expected_text);
    }
    let session = peer.session("2025-11-25").await;
    for method in ["resources/read", "resources/subscribe"] {
        let post = Post::request(method, json!({"uri": "note://1"})).in_session(&session);
        peer.send(post)
            .await
            .assert_error(200, -32002, "no resource");
    }
}

#[tokio::test]
async fn each_server_sees_its_own_names_and_the_outer_one_comes_first() {
    let outer = Log("outer", Default::default());
    let inner = http_peer::server()
        .middleware(Log("inner", outer.1.clone()))
        .hook(HidingHook("", outer.clone()));
    let peer = Peer::new(
        mount_with_prefix("in_", inner)
            .middleware(outer.clone())
            .hook(HidingHook("", outer.clone())),
    );
    assert_eq!(
        peer.send(Post::call("in_echo", json!({"text": "hi"})))
            .await
            .text(),
        "hi"
    );
    assert_eq!(
        outer.take()[..4],
        [
            "outer request tools/call in_echo",
            "hook in_echo",
            "inner request tools/call echo",
            "hook echo"
        ]
    );
}

#[tokio::test]
async fn a_mounted_server_keeps_its_providers_methods_completions_and_fallback() {
    let inner = remote()
        .method(mirror("x.y/m"))
        .fallback(|_, request| async { Ok(request.into_params()) });
    let server = mount_with_prefix("r_", inner)
        .mount(Mount::new(fixture::server(&CallEvents::new())).prefix("w_"));
    let peer = Peer::new(server);
    assert_eq!(
        peer.send(Post::call("r_open", json!({}))).await.result()["got"]["name"],
        "open"
    );
    for method in ["x.y/m", "x.y/unknown"] {
        assert_eq!(
            peer.send(Post::request(method, json!({"a": 1})))
                .await
                .result()["a"],
            1
        );
    }
    let complete = async |name| {
        let params = json!({"ref": {"type": "ref/prompt", "name": name}, "argument": {"name": "loudly", "value": "t"}});
        peer.send(Post::request("completion/complete", params))
            .await
            .result()
    };
    assert_eq!(complete("r_p").await["got"]["ref"]["name"], "p");
    assert_eq!(
        complete("w_greet").await["completion"]["values"],
        json!(["true"])
    );
    let paged = mount_with_prefix(
        "p_",
        Server::new("s", "1").tool_provider(Names(&["a", "b", "c"])),
    );
    assert_eq!(pages(&Peer::new(paged)).await, ["p_a p_b", "p_c"]);
}

#[tokio::test]
async fn the_handle_of_a_mounted_server_changes_the_outer_lists_and_tells_its_clients() {
    let inner = fixture::server(&CallEvents::new());
    let handle = inner.handle();
    let mut peer = LinePeer::in_session(mount_with_prefix("w_", inner)).await;
    assert_eq!(
        peer.request("resources/subscribe", json!({"uri": "note://1"}))
            .await["result"],
        json!({})
    );
    handle.resource_updated("note://1");
    assert_eq!(peer.next().await["params"]["uri"], "note://1");
    assert!(handle.remove_tool("add"));
    assert_eq!(
        peer.next().await["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(
        peer.request("tools/list", json!({})).await["result"]["tools"][0]["name"],
        "w_count"
    );
}

/// Modifies the parameters of each request with the first function, and its result with the second.
struct Rewrite(fn(&mut Payload), fn(&mut Payload));

impl Middleware for Rewrite {
    async fn request(
        &self,
        _: &Context,
        mut request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        self.0(request.params_mut());
        let mut result = next.run(request).await?;
        self.1(&mut result);
        Ok(result)
    }
}

/// Middleware that modifies nothing, only the request, and only the result.
fn create_neutral_rewrites() -> [Rewrite; 3] {
    let add_meta = |payload: &mut Payload| payload.insert_meta("x.y/tag", 1);
    [
        Rewrite(|_| {}, |_| {}),
        Rewrite(add_meta, |_| {}),
        Rewrite(|_| {}, add_meta),
    ]
}

#[tokio::test]
async fn pagination_passes_through_the_middleware_of_nested_mounts() {
    let list_pages = async |rewrite| {
        let inner = Server::new("s", "1").tool_provider(Names(&["a", "b", "c"]));
        let middle = mount_with_prefix("q_", inner.middleware(rewrite)).middleware(Log::default());
        pages(&Peer::new(mount_with_prefix("p_", middle))).await
    };
    for rewrite in create_neutral_rewrites() {
        assert_eq!(list_pages(rewrite).await, ["p_q_a p_q_b", "p_q_c"]);
    }
    let replace_tools = Rewrite(
        |_| {},
        |result| result.insert("tools", json!([{"name": "z"}])),
    );
    assert_eq!(list_pages(replace_tools).await, ["p_q_z", "p_q_z"]);
}

#[tokio::test]
async fn a_completion_has_the_inner_prompt_name_behind_the_middleware_of_nested_mounts() {
    for rewrite in create_neutral_rewrites() {
        let middle = mount_with_prefix("b_", remote().middleware(Log::default()));
        let peer = Peer::new(mount_with_prefix("a_", middle.middleware(rewrite)));
        let params = json!({"ref": {"type": "ref/prompt", "name": "a_b_p"}, "argument": {"name": "x", "value": ""}});
        let response = peer
            .send(Post::request("completion/complete", params))
            .await;
        let expected = json!({"type": "ref/prompt", "name": "p"});
        assert_eq!(response.result()["got"]["ref"], expected);
    }
}

struct Reader;

#[mcp_tool]
impl Reader {
    /// Reads both states.
    #[mcp_tool]
    fn read(&self, number: &State<u8>, text: &State<&'static str>) -> String {
        format!("{} {}", **number, **text)
    }
}

#[tokio::test]
async fn a_mounted_server_has_its_own_state_and_else_the_outer_ones() {
    let own = Mount::new(Server::new("own", "1").tools(Reader).state(2_u8)).prefix("own_");
    let server = Server::new("s", "1").mount(Mount::tools(Reader)).mount(own);
    let peer = Peer::new(server.state(1_u8).state("outer"));
    assert_eq!(
        peer.send(Post::call("read", json!({}))).await.text(),
        "1 outer"
    );
    assert_eq!(
        peer.send(Post::call("own_read", json!({}))).await.text(),
        "2 outer"
    );
    assert_start_fails(
        Server::new("s", "1").mount(Mount::tools(Reader)),
        &["`read`", "Server::state"],
    );
}

#[tokio::test]
async fn request_state_of_one_mount_does_not_open_in_another() {
    let tools_of = |prefix| {
        Mount::new(fixture::server(&CallEvents::new()))
            .prefix(prefix)
            .filter(|item| matches!(item, Item::Tool(_)))
    };
    let peer = Peer::new(
        Server::new("s", "1")
            .mount(tools_of("a_"))
            .mount(tools_of("b_")),
    );
    let capabilities = [
        "params",
        "_meta",
        "io.modelcontextprotocol/clientCapabilities",
    ];
    let call = |name| Post::call(name, json!({})).set(&capabilities, json!({"roots": {}}));
    let state = peer.send(call("a_locate")).await.result()["requestState"].take();
    let retry = |name| call(name).set(&["params", "requestState"], state.clone());
    peer.send(retry("a_locate")).await.result();
    peer.send(retry("b_locate"))
        .await
        .assert_error(200, -32602, "another request");
}

#[tokio::test]
async fn a_clash_of_names_or_a_rename_of_nothing_fails_at_the_start() {
    let inner = || Server::new("inner", "1").tool(http_peer::EchoTool);
    let outer = || Server::new("outer", "1").tool(http_peer::EchoTool);
    assert_start_fails(outer().mount(inner()), &["`echo`", "`outer`", "`inner`"]);
    assert_start_fails(
        outer().mount(Mount::new(inner()).rename("ecko", "e")),
        &["`ecko`", "`inner`"],
    );
}
