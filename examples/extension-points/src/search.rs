//! A custom method, in an extension that each side declares with a setting.

use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, State, client, mcp_method, server};
use serde::{Deserialize, Serialize};

use crate::branch;
use crate::database::Database;

/// The extension's id.
pub const ID: &str = "com.example/search";

const MAX_HITS: u32 = 2;

/// What a search finds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hits {
    /// The products' titles.
    pub titles: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct ClientSettings {
    highlight: bool,
}

/// Finds the products whose title has `query` in it.
#[mcp_method(name = "com.example/search", idempotent)]
pub async fn search(
    cx: &Context,
    database: &State<Database>,
    #[schemars(length(min = 1))] query: String,
) -> Result<Hits, RpcError> {
    let select = "SELECT id, title FROM products WHERE branch = ?1 AND instr(title, ?2) ORDER BY id LIMIT ?3";
    let found = database
        .select(select, (branch::from_context(cx), query.clone(), MAX_HITS))
        .await?;
    let highlights = cx
        .client_extension(ID)
        .is_some_and(|it: ClientSettings| it.highlight);
    let shown = if highlights {
        format!("*{query}*")
    } else {
        query.clone()
    };
    let titles = found
        .iter()
        .map(|product| product.title.replace(&query, &shown));
    Ok(Hits {
        titles: titles.collect(),
    })
}

pub(crate) fn server_extension() -> server::Extension {
    server::Extension::new(ID)
        .setting("maxHits", MAX_HITS)
        .method(SearchMethod)
}

/// Asks for hits with their matches marked.
pub fn client_extension() -> client::Extension {
    client::Extension::new(ID).settings(ClientSettings { highlight: true })
}
