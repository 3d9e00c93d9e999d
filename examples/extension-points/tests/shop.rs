//! Each extension point of the shop, over each transport, with sessions and without.

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use mcp_sdk::types::{ElicitAction, ElicitResult, JsonObject, ProtocolVersion, RpcError};
use mcp_sdk::{CallError, Client};
use serde_json::json;
use shop::branch::SendBranch;
use shop::search::{self, SearchCall};

/// A client of `branch` for each transport and revision.
async fn clients(branch: &'static str) -> Vec<Client> {
    let server = shop::server().unwrap().bind("127.0.0.1:0").await.unwrap();
    let url = server.url();
    tokio::spawn(server.serve());
    #[cfg(unix)]
    let path = {
        let name = format!(
            "shop-{}-{}",
            std::process::id(),
            url.replace([':', '/'], "")
        );
        let path = std::env::temp_dir().join(name);
        let listener = tokio::net::UnixListener::bind(&path).unwrap();
        tokio::spawn(shop::socket::serve(shop::server().unwrap(), listener));
        path
    };
    let mut clients = Vec::new();
    for version in [ProtocolVersion::V2026_07_28, ProtocolVersion::V2025_11_25] {
        let client = || {
            Client::builder()
                .protocol_version(version)
                .middleware(SendBranch(branch))
                .extension(search::client_extension())
                .on_elicit(async |_| {
                    let content = JsonObject::from_iter([("reason".to_owned(), "broken".into())]);
                    ElicitResult::new(ElicitAction::Accept).with_content(content)
                })
        };
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_extension-points"));
        command.arg("stdio");
        clients.push(client().connect(&url).await.unwrap());
        clients.push(client().spawn(command).await.unwrap());
        #[cfg(unix)]
        clients.push(shop::socket::connect(client(), &path).await.unwrap());
    }
    #[cfg(unix)]
    std::fs::remove_file(path).unwrap();
    clients
}

#[tokio::test]
async fn the_method_is_typed_and_each_side_sees_the_setting_of_the_other() {
    for client in clients("north").await {
        let settings = client.connection().extension(search::ID).unwrap();
        assert_eq!(settings.get("maxHits"), Some(2));
        assert_eq!(
            client.search("lamp".into()).await.unwrap().titles,
            ["Desk *lamp*", "Floor *lamp*"]
        );
        let empty = client.search(String::new()).await;
        assert!(matches!(empty, Err(CallError::Rpc(it)) if it.code == RpcError::INVALID_PARAMS));
    }
    let plain = Client::in_process(shop::server().unwrap()).await.unwrap();
    assert_eq!(plain.search("Rug".into()).await.unwrap().titles, ["Rug"]);
}

#[tokio::test]
async fn middleware_carries_the_branch_to_methods_lists_and_streamed_messages() {
    for client in clients("south").await {
        assert_eq!(
            client.search("lamp".into()).await.unwrap().titles,
            ["Lava *lamp*"]
        );
        assert_eq!(client.resources().list().await.unwrap().len(), 1);
        let reports = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&reports);
        let count = client.tools().call("stock_count", json!({}));
        count
            .on_progress(move |it| seen.lock().unwrap().extend(it.message))
            .await
            .unwrap();
        assert_eq!(*reports.lock().unwrap(), ["south: halfway"]);
    }
    let lost = Client::builder().middleware(SendBranch("west"));
    let error = lost.in_process(shop::server().unwrap()).await.unwrap_err();
    assert!(error.to_string().contains("the branches are"), "{error}");
}

#[tokio::test]
async fn the_provider_pages_its_list_and_serves_only_what_it_would_list() {
    for client in clients("north").await {
        let listed = client.resources().list().await.unwrap();
        let names: Vec<_> = listed.iter().map(|it| &it.name).collect();
        assert_eq!(
            names,
            ["Desk lamp", "Floor lamp", "Oil lamp", "Bookcase", "Rug"]
        );
        let read = client.resources().read(&listed[4].uri).await.unwrap();
        assert_eq!(json!(read)["contents"][0]["text"], "Rug");
        assert!(client.resources().read("shop://products/6").await.is_err());
    }
}

#[tokio::test]
async fn the_mounted_server_is_renamed_and_filtered_and_its_streams_and_elicitations_pass() {
    for client in clients("north").await {
        let tools = client.tools().list().await.unwrap();
        let mut names: Vec<_> = tools.iter().map(|it| &it.name).collect();
        names.sort();
        assert_eq!(names, ["stock_count", "stock_shelves", "write_off"]);
        assert!(
            client
                .tools()
                .call("stock_unlock", json!({}))
                .await
                .is_err()
        );
        let shelves = client
            .tools()
            .stream("stock_shelves", json!({}))
            .await
            .unwrap();
        assert_eq!(shelves.try_collect::<Vec<_>>().await.unwrap(), [1, 2, 3]);
        let result = client.tools().call("write_off", json!({})).await.unwrap();
        assert_eq!(json!(result)["content"][0]["text"], "discarded: broken");
    }
}
