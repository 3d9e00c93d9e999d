//! The client side, also against hand-written servers.

use mcp_apps::client::Page;
use mcp_apps::{DisplayMode, Permission, View, Visibility};
use mcp_sdk::server::ResourceHandler;
use mcp_sdk::types::{ReadResourceResult, Resource, Tool};
use mcp_sdk::{CallError, Server};
use serde_json::{Value, json};

use crate::{connect_host, create_server};

fn create_tool(meta: Value) -> Tool {
    let tool = json!({ "name": "t", "inputSchema": { "type": "object" }, "_meta": meta });
    serde_json::from_value(tool).unwrap()
}

/// The page of a server whose contents have `members`. Its list entry declares one origin.
async fn read_page(members: Value) -> Result<Page, CallError> {
    let mut contents = json!({ "uri": "ui://v", "mimeType": "text/html;profile=mcp-app" });
    for (key, value) in members.as_object().unwrap() {
        contents[key] = value.clone();
    }
    let result: ReadResourceResult =
        serde_json::from_value(json!({ "contents": [contents] })).unwrap();
    let listed = json!({ "ui": { "csp": { "connectDomains": ["https://listed.example"] } } });
    let entry = Resource::new("ui://v", "v").with_meta(listed.as_object().unwrap().clone());
    let handler = ResourceHandler::new(entry, move |_| {
        std::future::ready(Ok::<_, String>(result.clone()))
    });
    let host = connect_host(Server::new("s", "1").resource(handler.unwrap())).await;
    let page = host
        .page(&create_tool(json!({ "ui/resourceUri": "ui://v" })))
        .await;
    page.map(Option::unwrap)
}

async fn read_page_with_frame_domain(origin: &str) -> Result<Page, CallError> {
    read_page(json!({ "text": "", "_meta": { "ui": { "csp": { "frameDomains": [origin] } } } }))
        .await
}

#[tokio::test]
async fn the_model_and_the_view_each_get_only_their_own_tools() {
    let host = connect_host(create_server()).await;
    let tools = host.model_tools().await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
    assert_eq!(names, ["book", "locate"]);
    assert!(host.page(&tools[0]).await.unwrap().is_none());

    for (name, arguments, text) in [
        ("pan", json!({ "east": 3 }), "3"),
        ("locate", json!({ "place": "Rome" }), "Rome is here"),
    ] {
        assert_eq!(
            host.call_from_view(name, &arguments).await.unwrap().text(),
            text
        );
    }
    for name in ["book", "absent"] {
        let result = host.call_from_view(name, &json!({})).await;
        assert!(matches!(result, Err(CallError::Invalid(cause)) if cause.contains(name)));
    }
}

#[test]
fn visibility_is_for_both_unless_a_list_says_otherwise() {
    for (ui, expected) in [
        (json!({}), (true, true)),
        (json!({ "visibility": null }), (true, true)),
        (json!({ "visibility": ["app", "model"] }), (true, true)),
        (json!({ "visibility": ["app", "later"] }), (false, true)),
        (json!({ "visibility": [] }), (false, false)),
    ] {
        let visibility = Visibility::of(&create_tool(json!({ "ui": ui })));
        assert_eq!(
            (visibility.includes_model(), visibility.includes_app()),
            expected,
            "{ui}"
        );
    }
}

#[tokio::test]
async fn the_policy_has_what_the_view_declares() {
    let host = connect_host(create_server()).await;
    let locate = &host.model_tools().await.unwrap()[1];
    let page = host.page(locate).await.unwrap().unwrap();
    let tiles = "https://*.tiles.example.com";
    assert_eq!(
        page.content_security_policy(),
        format!(
            "default-src 'none'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' {tiles}; \
             style-src 'self' 'unsafe-inline' {tiles}; img-src 'self' data: {tiles}; \
             media-src 'self' data: {tiles}; font-src {tiles}; \
             connect-src https://api.example.com wss://live.example.com:8443; \
             frame-src 'none'; object-src 'none'; base-uri 'self'"
        )
    );
    assert_eq!(page.allow_attribute(), "geolocation; clipboard-write");
    assert!(!page.asks_for(Permission::Camera));
    assert_eq!((page.prefers_border(), page.domain()), (Some(false), None));
}

#[tokio::test]
async fn contents_that_declare_nothing_get_no_network() {
    let nulls = json!({ "ui": { "csp": { "connectDomains": null }, "permissions": { "camera": null }, "new": 1 } });
    for members in [
        json!({ "blob": "PHA+", "_meta": { "ui": {} } }),
        json!({ "text": "<p>", "_meta": nulls }),
    ] {
        let page = read_page(members).await.unwrap();
        assert_eq!((page.html(), &*page.allow_attribute()), ("<p>", ""));
        assert_eq!(
            page.content_security_policy(),
            "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; \
             img-src 'self' data:; media-src 'self' data:; font-src 'none'; connect-src 'none'; \
             frame-src 'none'; object-src 'none'; base-uri 'self'"
        );
    }
}

#[tokio::test]
async fn a_domain_adds_one_source_to_the_policy_and_nothing_else() {
    for origin in [
        "example.com",
        "http://localhost:*",
        "https://cdn.example.com/lib@1.2/",
    ] {
        let policy = read_page_with_frame_domain(origin)
            .await
            .unwrap()
            .content_security_policy();
        assert!(
            policy.contains(&format!("; frame-src {origin}; ")),
            "{policy}"
        );
    }
    for text in [
        "",
        "*",
        "https:",
        "https://*",
        "'unsafe-eval'",
        "a.example b.example",
        "+https://a.example",
        "1://a.example",
        "https://a.example; script-src *",
        "https://a.example/,x",
        "https://a.example\r\nX: y",
        "https://a.example/\"><p>",
    ] {
        let error = read_page_with_frame_domain(text)
            .await
            .unwrap_err()
            .to_string();
        assert!(error.contains("is not an origin"), "{text:?}: {error}");
    }
}

#[tokio::test]
async fn anything_but_a_page_is_rejected_with_its_cause() {
    for (members, cause) in [
        (
            json!({ "text": "", "mimeType": "text/html" }),
            "its type is \"text/html\"",
        ),
        (
            json!({ "text": "", "uri": "ui://other" }),
            "no contents have its URI",
        ),
        (json!({ "blob": "/w==" }), "not UTF-8"),
        (
            json!({ "text": "", "_meta": { "ui": { "csp": "*" } } }),
            "`_meta.ui` is not valid",
        ),
    ] {
        let error = read_page(members).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let elsewhere = create_tool(json!({ "ui": { "resourceUri": "notes://1" } }));
    let error = connect_host(create_server())
        .await
        .page(&elsewhere)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("does not start with `ui://`"));
}

#[tokio::test]
async fn contents_without_settings_fall_back_to_the_list_entry() {
    for meta in [json!(null), json!({ "other": 1 }), json!({ "ui": null })] {
        let page = read_page(json!({ "text": "", "_meta": meta }))
            .await
            .unwrap();
        let policy = page.content_security_policy();
        assert!(
            policy.contains("connect-src https://listed.example;"),
            "{policy}"
        );
    }
}

async fn serve_and_read(view: View) -> Page {
    let host = connect_host(Server::new("s", "1").resource(&view)).await;
    let tool = create_tool(json!({ "ui": { "resourceUri": "ui://v" } }));
    host.page(&tool).await.unwrap().unwrap()
}

#[tokio::test]
async fn blob_is_a_valid_resource_domain() {
    let page = serve_and_read(View::new("ui://v", "").resource_domains(["blob:"])).await;
    let policy = page.content_security_policy();
    assert!(
        policy.contains("media-src 'self' data: blob:;") && policy.contains("connect-src 'none'"),
        "{policy}"
    );
}

#[tokio::test]
async fn display_modes_are_in_the_resources_settings() {
    use DisplayMode::{Fullscreen, Inline, PictureInPicture};

    let view = View::new("ui://v", "");
    for (view, modes, preferred) in [
        (view.clone(), None, None),
        (view.clone().script(""), Some(vec![Inline]), None),
        (
            view.clone().display_mode(PictureInPicture),
            Some(vec![Inline, PictureInPicture]),
            None,
        ),
        (
            view.display_mode(Fullscreen)
                .preferred_display_mode(Fullscreen),
            Some(vec![Inline, Fullscreen]),
            Some(Fullscreen),
        ),
    ] {
        let page = serve_and_read(view).await;
        assert_eq!(
            (page.display_modes(), page.preferred_display_mode()),
            (modes, preferred)
        );
    }
    for (ui, modes, preferred) in [
        (
            json!({ "availableDisplayModes": ["inline", "wall", 1], "preferredDisplayMode": "pip" }),
            Some(vec![Inline]),
            None,
        ),
        (
            json!({ "availableDisplayModes": "all", "preferredDisplayMode": "pip" }),
            None,
            Some(PictureInPicture),
        ),
        (json!({ "preferredDisplayMode": "wall" }), None, None),
    ] {
        let page = read_page(json!({ "text": "", "_meta": { "ui": ui } }))
            .await
            .unwrap();
        assert_eq!(
            (page.display_modes(), page.preferred_display_mode()),
            (modes, preferred)
        );
    }
}
