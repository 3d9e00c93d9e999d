//! Content blocks in a `Vec` or an `Option`, and together with a typed value.

use mcp_sdk::types::{ContentBlock, ImageContent, ProtocolVersion, ResourceLink};
use mcp_sdk::{Client, Server, WithContent, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::{connect_all_clients, version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Chart {
    points: u32,
}

fn image() -> ImageContent {
    ImageContent::new("AAAA", "image/png")
}

#[mcp_tool]
fn pages(count: usize) -> Vec<ImageContent> {
    vec![image(); count]
}

#[mcp_tool]
fn chart(caption: Option<String>) -> WithContent<Chart> {
    let chart = WithContent::new(Chart { points: 2 }).with(image());
    caption.into_iter().fold(chart, WithContent::with_text)
}

struct Gallery;

#[mcp_tool]
impl Gallery {
    #[mcp_tool]
    fn cover(&self, is_present: bool) -> Result<Option<ImageContent>, String> {
        Ok(is_present.then(image))
    }

    #[mcp_tool]
    fn count(&self) -> Result<WithContent<u32>, String> {
        Ok(WithContent::new(3).with_text("Three."))
    }
}

#[mcp_tool]
trait Album {
    fn photos(&self, is_present: bool) -> Option<Vec<ImageContent>>;

    fn links(&self) -> Vec<ResourceLink>;

    async fn best(&self) -> WithContent<Vec<String>>;
}

impl Album for Gallery {
    fn photos(&self, is_present: bool) -> Option<Vec<ImageContent>> {
        is_present.then(|| vec![image(); 2])
    }

    fn links(&self) -> Vec<ResourceLink> {
        vec![ResourceLink::new("album://1", "one")]
    }

    async fn best(&self) -> WithContent<Vec<String>> {
        WithContent::new(vec!["a".to_owned()]).with(image())
    }
}

fn create_server() -> Server {
    let server = Server::new("s", "1").tool(PagesTool).tool(ChartTool);
    server.tools(Gallery).tools(AlbumServer(Gallery))
}

#[tokio::test]
async fn content_round_trips_in_a_vec_or_an_option() {
    for client in connect_all_clients(create_server, Client::builder).await {
        let (gallery, album) = (
            GalleryClient::from(client.clone()),
            AlbumClient::from(client.clone()),
        );
        for count in [0, 2] {
            assert_eq!(client.pages(count).await.unwrap(), pages(count));
        }
        for is_present in [false, true] {
            assert_eq!(
                gallery.cover(is_present).await.unwrap(),
                is_present.then(image)
            );
            assert_eq!(
                album.photos(is_present).await.unwrap(),
                Gallery.photos(is_present)
            );
        }
        if version(&client) >= ProtocolVersion::V2025_06_18 {
            assert_eq!(album.links().await.unwrap(), Gallery.links());
        }
    }
}

#[tokio::test]
async fn the_typed_client_gets_a_value_and_its_content_under_every_revision() {
    for client in connect_all_clients(create_server, Client::builder).await {
        for caption in [None, Some("Two points.".to_owned()), Some("7".to_owned())] {
            assert_eq!(client.chart(caption.clone()).await.unwrap(), chart(caption));
        }
        let count = GalleryClient::from(client.clone()).count().await.unwrap();
        assert_eq!(count.into_parts(), (3, vec![ContentBlock::text("Three.")]));
        assert_eq!(
            AlbumClient::from(client).best().await.unwrap(),
            Gallery.best().await
        );
    }
}

#[tokio::test]
async fn a_value_with_content_has_an_output_schema_and_its_json_unless_it_has_text() {
    let peer = Peer::new(create_server());
    let tools = peer
        .send(Post::request("tools/list", json!({})))
        .await
        .result();
    let schema = |name: &str| {
        let mut tools = tools["tools"].as_array().unwrap().iter();
        tools
            .find(|tool| tool["name"] == name)
            .unwrap()
            .get("outputSchema")
    };
    assert_eq!(schema("chart").unwrap()["required"], json!(["points"]));
    assert_eq!((schema("pages"), schema("cover")), (None, None));

    let plain = peer.send(Post::call("chart", json!({}))).await.result();
    assert_eq!(plain["structuredContent"], json!({"points": 2}));
    assert_eq!(
        plain["content"],
        json!([
            ContentBlock::text(r#"{"points":2}"#),
            ContentBlock::from(image())
        ])
    );
    let captioned = peer
        .send(Post::call("chart", json!({"caption": "Two."})))
        .await
        .result();
    assert_eq!(
        captioned["content"],
        json!([ContentBlock::from(image()), ContentBlock::text("Two.")])
    );
}
