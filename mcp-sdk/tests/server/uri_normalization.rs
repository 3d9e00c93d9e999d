//! Arguments and URIs as other people's clients spell them.

use futures::StreamExt;
use mcp_sdk::client::Change;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::schema::Validator;
use mcp_sdk::server::{Forward, Hook, Item, MethodHandler, Middleware, ServerHandle};
use mcp_sdk::types::{RpcError, SubscriptionFilter};
use mcp_sdk::{Client, Context, Server, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::support::http_peer::{Peer, Post, Reply};
use crate::support::peers::connect_all_clients;

#[mcp_tool(read_only)]
fn inbox(urgent: Option<bool>) -> String {
    format!("{urgent:?}")
}

#[mcp_prompt]
fn triage(urgent: Option<bool>) -> String {
    format!("{urgent:?}")
}

#[mcp_resource(uri = "MyApp://Notes/{name}{?limit}")]
fn note(name: String, limit: Option<u8>) -> String {
    format!("{name} {limit:?}")
}

#[mcp_resource(uri = "MyApp://State")]
fn state(cx: &Context) -> String {
    cx.name().to_owned()
}

#[mcp_tool]
fn touch(server: &ServerHandle) {
    server.resource_updated("MyApp://State");
}

fn server() -> Server {
    let server = Server::new("s", "1").tool(InboxTool).tool(TouchTool);
    (server.prompt(TriagePrompt).resource(NoteResource)).resource(StateResource)
}

async fn read(peer: &Peer, uri: &str) -> Reply {
    let post = Post::request("resources/read", json!({"uri": uri}));
    peer.send(post.header("mcp-name", uri)).await
}

#[tokio::test]
async fn a_blank_and_an_empty_list_are_absent_arguments() {
    let peer = Peer::new(server());
    for arguments in [json!({"urgent": ""}), json!([])] {
        let called = peer.send(Post::call("inbox", arguments.clone())).await;
        assert_eq!(called.text(), "None");
        let get = Post::request(
            "prompts/get",
            json!({"name": "triage", "arguments": arguments}),
        );
        let prompt = peer.send(get).await.result();
        assert_eq!(prompt["messages"][0]["content"]["text"], "None");
    }
    let note = read(&peer, "MyApp://Notes/a?limit=").await.result();
    assert_eq!(note["contents"][0]["text"], "a None");
}

#[tokio::test]
async fn an_equivalent_uri_reads_the_same_resource_also_in_a_mount() {
    for server in [server(), Server::new("outer", "1").mount(server())] {
        let peer = Peer::new(server);
        for (uri, text) in [
            ("myapp://State", "MyApp://State"),
            ("myapp://state/", "MyApp://State"),
            ("MyApp://St%61te", "MyApp://State"),
            ("myapp://notes/x/../%41da?limit=2", "Ada Some(2)"),
        ] {
            let result = read(&peer, uri).await.result();
            assert_eq!(result["contents"][0]["text"], text, "{uri}");
        }
        for uri in ["myapp://state/x", "myapp://notes/a/"] {
            assert_eq!(read(&peer, uri).await.last()["error"]["data"]["uri"], uri);
        }
    }
}

#[tokio::test]
async fn another_spelling_gets_round_no_check_and_shows_nothing_hidden() {
    struct Guard;
    impl Middleware for Guard {
        async fn request(
            &self,
            _: &Context,
            request: Message,
            next: Forward<'_>,
        ) -> Result<Payload, RpcError> {
            match request.params().get::<String>("uri").as_deref() {
                Some("MyApp://State") => Err(RpcError::invalid_request("guarded")),
                _ => next.run(request).await,
            }
        }
    }
    impl Hook for Guard {
        fn is_visible(&self, _: &Context, _: Item<'_>) -> bool {
            false
        }
    }
    let outer = || Server::new("outer", "1");
    for guarded in [
        server().middleware(Guard),
        outer().middleware(Guard).mount(server()),
        outer().mount(server().middleware(Guard)),
    ] {
        let reply = read(&Peer::new(guarded), "myapp://state").await;
        assert_eq!(reply.last()["error"]["message"], "guarded");
    }
    let absent = read(&Peer::new(outer().resource(NoteResource)), "myapp://state").await;
    for hiding in [server().hook(Guard), outer().hook(Guard).mount(server())] {
        assert_eq!(
            read(&Peer::new(hiding), "myapp://state").await.last(),
            absent.last()
        );
    }
}

#[tokio::test]
async fn a_subscription_in_another_spelling_hears_of_changes() {
    for client in connect_all_clients(server, Client::builder).await {
        let uris = vec!["myapp://state/".to_owned()];
        let filter = SubscriptionFilter::new().with_resource_subscriptions(uris);
        let mut changes = client.connection().listen(filter).await.unwrap();
        client.touch().await.unwrap();
        let change = with_timeout(changes.next()).await;
        assert!(
            matches!(&change, Some(Ok(Change::Resource(uri))) if uri == "MyApp://State"),
            "{change:?}"
        );
    }
}

#[tokio::test]
async fn a_method_s_nested_arguments_are_checked_against_their_headers() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Place {
        #[schemars(extend("x-mcp-header" = "Region"))]
        #[serde(alias = "zone")]
        region: Option<String>,
    }
    let method = MethodHandler::request("x.y/place", |cx, params| async move {
        let arguments = params.get::<Value>("arguments").unwrap_or_default();
        let validator = Validator::<Place>::new().unwrap();
        let place = cx.decode_arguments(&validator, &arguments.to_string())?;
        Ok(json!({"region": place.region}).to_string().parse().unwrap())
    });
    let peer = Peer::new(server().method(method));
    let post = |arguments| Post::request("x.y/place", json!({"arguments": arguments}));
    let bare = post(json!({"region": "eu"}));
    let session = peer.session("2025-11-25").await;
    for right in [
        bare.clone().header("mcp-param-region", "eu"),
        bare.clone().in_session(&session),
    ] {
        assert_eq!(peer.send(right).await.result()["region"], "eu");
    }
    peer.send(bare)
        .await
        .assert_error(400, -32020, "mcp-param-region");
    let aliased = peer.send(post(json!({"zone": "eu"}))).await.last();
    assert_eq!(aliased["error"]["code"], -32602);
}
