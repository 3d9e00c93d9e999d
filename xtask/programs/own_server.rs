//! A server of ours. It serves stdio, or saves the list that a client of 2025 gets to its argument.
//!
//! With `--cfg generated`, it compares the clients generated from those two with the macro's.

use futures_util::stream;
use mcp_sdk::schemars::JsonSchema;
use mcp_sdk::serde::{Deserialize, Serialize};
use mcp_sdk::serde_json::json;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{Client, Server, Stream, mcp_tool};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(crate = "mcp_sdk::serde", tag = "kind", rename_all = "snake_case")]
#[schemars(crate = "mcp_sdk::schemars")]
enum Payment {
    Cash,
    Card { last_digits: u16 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(crate = "mcp_sdk::serde")]
#[schemars(crate = "mcp_sdk::schemars")]
struct Category {
    name: String,
    price: Option<f64>,
    shelf: (u8, String),
    children: Vec<Category>,
}

fn category(depth: u32) -> Category {
    Category {
        name: format!("level {depth}"),
        price: (depth > 0).then_some(1.5),
        shelf: (7, "top".into()),
        children: (0..depth).map(category).collect(),
    }
}

struct Shop;

#[mcp_tool]
impl Shop {
    #[mcp_tool(read_only)]
    fn add(&self, a: i64, b: i64) -> i64 {
        a + b
    }

    #[mcp_tool]
    fn greet(&self, name: String) -> String {
        format!("Hello, \"{name}\"")
    }

    #[mcp_tool]
    fn find(&self, id: u32) -> Result<Option<Category>, String> {
        match id {
            0 => Ok(None),
            1..=3 => Ok(Some(category(id))),
            _ => Err(format!("{id} is too deep")),
        }
    }

    #[mcp_tool]
    fn pay(&self, payment: Payment, copies: Option<u8>) -> Vec<Payment> {
        std::iter::once(payment)
            .chain((0..copies.unwrap_or(0)).map(|_| Payment::Cash))
            .collect()
    }

    #[mcp_tool]
    fn browse(&self, count: u32) -> impl Stream<Item = Category> + use<> {
        stream::iter((0..count).map(category))
    }
}

async fn connect(version: ProtocolVersion) -> Client {
    let server = Server::new("shop", "1.0.0").tools(Shop);
    Client::builder()
        .protocol_version(version)
        .in_process(server)
        .await
        .unwrap()
}

#[cfg(not(generated))]
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let Some(path) = std::env::args().nth(1) else {
        return Server::new("shop", "1.0.0").tools(Shop).serve_stdio().await;
    };
    let tools = connect("2025-11-25".parse().unwrap())
        .await
        .tools()
        .list()
        .await
        .unwrap();
    std::fs::write(path, json!({ "tools": tools }).to_string())
}

#[cfg(generated)]
macro_rules! compare {
    ($module:ident, $client:expr) => {{
        mod $module {
            include!(concat!(env!("GENERATED"), "/", stringify!($module), ".rs"));
        }
        use futures_util::TryStreamExt;
        use $module::pay;

        let (ours, generated) = (
            ShopClient::from($client.clone()),
            $module::ShopClient::from($client.clone()),
        );
        assert_eq!(generated.add(40, 2).await?, ours.add(40, 2).await?);
        let greeting = json!(generated.greet("Ada".into()).await?);
        assert_eq!(
            greeting["content"][0]["text"],
            ours.greet("Ada".into()).await?
        );
        for id in 0..3 {
            assert_eq!(
                json!(generated.find(id.into()).await?),
                json!(ours.find(id).await?)
            );
        }
        let failure = ours.find(9).await.err().map(|error| error.to_string());
        assert_eq!(
            Some(generated.find(9).await.unwrap_err().to_string()),
            failure
        );
        let card = pay::Arguments::new(pay::PaymentCard::new(1234)).with_copies(1);
        let paid = ours
            .pay(Payment::Card { last_digits: 1234 }, Some(1))
            .await?;
        assert_eq!(json!(generated.pay(card).await?), json!(paid));
        let streamed: Vec<_> = generated.browse(3).await?.try_collect().await?;
        let expected: Vec<_> = ours.browse(3).await?.try_collect().await?;
        assert_eq!((streamed.len(), json!(streamed)), (3, json!(expected)));
    }};
}

#[cfg(generated)]
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    for version in [
        "2024-11-05",
        "2025-03-26",
        "2025-06-18",
        "2025-11-25",
        "2026-07-28",
    ] {
        let client = connect(version.parse().unwrap()).await;
        compare!(live, client);
        compare!(wrapped, client);
    }
    println!("the generated clients give what the macro's does, under each revision");
    Ok(())
}
