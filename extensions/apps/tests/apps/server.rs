//! The responses and the startup checks of a server with views.

use std::panic::catch_unwind;

use mcp_apps::{View, client};
use mcp_sdk::server::{Mount, ResourceHandler};
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{Client, Context, Server, mcp_resource, mcp_tool};
use serde_json::{Value, json};

use crate::{LocateCall, connect_host, create_server, create_tool_server, list_tool_names};

#[tokio::test]
async fn a_host_gets_the_view_and_its_settings_under_every_revision() {
    for &version in ProtocolVersion::ALL {
        let builder = Client::builder().protocol_version(version);
        let connecting = builder
            .extension(client::extension())
            .in_process(create_server());
        let client = connecting.await.unwrap();
        assert!(
            client
                .connection()
                .extension("io.modelcontextprotocol/ui")
                .is_some()
        );

        let tools = json!(client.tools().list().await.unwrap());
        assert_eq!(
            [0, 1, 2].map(|index| &tools[index]["_meta"]["ui"]),
            [
                &json!({ "visibility": ["model"] }),
                &json!({ "resourceUri": "ui://atlas/map" }),
                &json!({ "resourceUri": "ui://atlas/map", "visibility": ["app"] }),
            ],
            "{version}"
        );
        let read = client.resources().read("ui://atlas/map").await.unwrap();
        let csp = json!({
            "connectDomains": ["https://api.example.com", "wss://live.example.com:8443"],
            "resourceDomains": ["https://*.tiles.example.com"],
            "wasmUnsafeEval": true,
        });
        let permissions = json!({ "clipboardWrite": {}, "geolocation": {} });
        assert_eq!(
            json!(read.contents),
            json!([{
                "uri": "ui://atlas/map",
                "mimeType": "text/html;profile=mcp-app",
                "text": "<!doctype html><title>Map</title>",
                "_meta": { "ui": { "csp": csp, "permissions": permissions, "prefersBorder": false } },
            }]),
            "{version}"
        );
    }
}

#[tokio::test]
async fn a_host_that_shows_no_views_gets_normal_results_and_none_of_their_tools() {
    let other_type = || {
        let extension = mcp_sdk::client::Extension::new("io.modelcontextprotocol/ui");
        Client::builder().extension(extension.settings(json!({ "mimeTypes": ["text/uri-list"] })))
    };
    for &version in ProtocolVersion::ALL {
        for builder in [Client::builder(), other_type()] {
            let connecting = builder
                .protocol_version(version)
                .in_process(create_server());
            let client = connecting.await.unwrap();
            assert_eq!(
                list_tool_names(&client).await,
                ["book", "locate"],
                "{version}"
            );
            assert_eq!(client.locate("Rome".into()).await.unwrap(), "Rome is here");
            let hidden = client.tools().call("pan", json!({ "east": 1 })).await;
            assert!(hidden.is_err(), "{version}");
        }
    }
}

#[tokio::test]
async fn a_host_of_which_no_session_is_kept_still_gets_the_tools_of_its_views() {
    let server = create_server()
        .sessionless()
        .bind("127.0.0.1:0")
        .await
        .unwrap();
    let builder = Client::builder().protocol_version(ProtocolVersion::V2025_11_25);
    let connecting = builder.extension(client::extension()).connect(server.url());
    tokio::spawn(server.serve());
    let client = connecting.await.unwrap();
    assert_eq!(list_tool_names(&client).await, ["book", "locate", "pan"]);
}

#[mcp_tool]
fn shows_views(cx: &Context) -> bool {
    mcp_apps::is_supported(cx)
}

#[tokio::test]
async fn a_tool_can_ask_whether_its_caller_shows_views() {
    let server = || create_server().tool(ShowsViewsTool);
    assert!(
        connect_host(server())
            .await
            .as_ref()
            .shows_views()
            .await
            .unwrap()
    );
    let plain = Client::in_process(server()).await.unwrap();
    assert!(!plain.shows_views().await.unwrap());
}

#[tokio::test]
async fn the_extension_at_the_root_serves_the_views_of_mounts() {
    let top = || {
        let server = Server::new("top", "1").extension(mcp_apps::extension());
        server.mount(Mount::new(create_tool_server()).prefix("atlas_"))
    };
    let plain = Client::in_process(top()).await.unwrap();
    assert_eq!(
        list_tool_names(&plain).await,
        ["atlas_book", "atlas_locate"]
    );
    let host = connect_host(top()).await;
    let locate = &host.model_tools().await.unwrap()[1];
    assert!(host.page(locate).await.unwrap().is_some());
}

#[mcp_tool(meta = { "ui": { "resourceUri": "ui://atlas/globe" } })]
fn spin() {}

#[mcp_resource("ui://atlas/globe", mime_type = "text/html")]
fn plain_globe() -> &'static str {
    ""
}

#[mcp_resource("ui://atlas/{name}", mime_type = "text/html; profile=mcp-app")]
fn any_view(name: String) -> String {
    name
}

#[tokio::test]
async fn a_server_does_not_start_without_a_view_that_a_tool_names() {
    let spinning = || create_server().tool(SpinTool);
    for server in [spinning(), spinning().resource(PlainGlobeResource)] {
        let error = server.start().map(drop).unwrap_err().to_string();
        assert!(
            error.contains("`spin` names the view `ui://atlas/globe`"),
            "{error}"
        );
    }
    let globe = View::new("ui://atlas/globe", "");
    assert!(spinning().resource(&globe).start().is_ok());
    assert!(spinning().resource(AnyViewResource).start().is_ok());
}

#[test]
fn a_bad_view_is_rejected_with_its_uri_and_the_cause() {
    let get_panic_message = |view: View| {
        let panic = catch_unwind(|| drop(ResourceHandler::from(&view))).unwrap_err();
        *panic.downcast::<String>().unwrap()
    };
    for uri in ["https://example.com/map", "ui://", "map"] {
        let error = get_panic_message(View::new(uri, ""));
        assert!(
            error.contains(uri) && error.contains("needs `ui://`"),
            "{error}"
        );
    }
    let error = get_panic_message(
        View::new("ui://a", "").frame_domains(["https://a.example, https://b.example"]),
    );
    assert!(
        error.contains("`ui://a`") && error.contains("is not an origin"),
        "{error}"
    );
}

async fn read_page(html: &str, script: &str) -> String {
    let view = View::new("ui://a", html).script(script);
    let client = Client::in_process(Server::new("s", "1").resource(&view));
    let read = client.await.unwrap().resources().read("ui://a").await;
    let text = &json!(read.unwrap())["contents"][0]["text"];
    text.as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_script_arrives_unchanged_whatever_it_contains() {
    let script = "const tags = '</script><!--<SCRIPT>\u{2028}\\';\r\n";
    let page = read_page("<!doctype html><body></body>", script)
        .await
        .to_lowercase();
    assert_eq!(page.matches("</script").count(), 1);
    assert!(!page.contains("<!--"));
    let (_, call) = page.rsplit_once("\nstart(").unwrap();
    let settings: Value = serde_json::from_str(call.rsplit_once(");").unwrap().0).unwrap();
    assert_eq!(settings["script"], script.to_lowercase());
}

#[tokio::test]
async fn the_script_goes_at_the_end_of_the_body_however_the_page_is_saved() {
    for (start, end) in [
        ("<!doctype html><p>é", ""),
        ("<!doctype html><body>\n", "</body>\n</html>\n"),
        ("<!DOCTYPE html><BODY>\r\n", "</BODY>\r\n</HTML>\r\n"),
        ("<!doctype html><p title='</body>'>ééééé", "</html>"),
    ] {
        let page = read_page(&format!("\u{feff}{start}{end}"), "").await;
        assert!(page.starts_with(&format!("{start}<script")), "{start}");
        assert!(page.ends_with(&format!("</script>{end}")), "{start}");
    }
}

#[tokio::test]
async fn the_declarations_have_every_tool_and_let_a_view_call_its_own() {
    let types = mcp_apps::declarations(create_server()).await.unwrap();
    for part in [
        "east: number;",
        "namespace Book",
        r#"McpApp<ServerTools, "locate" | "pan">"#,
    ] {
        assert!(types.contains(part), "{part} in {types}");
    }
}
