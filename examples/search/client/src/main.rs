//! Prints the matches of a directory search as they come: `search-client TEXT [URL]`.

use futures::TryStreamExt;
use mcp_sdk::Client;
use search_api::{Match, SearchClient};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let text = arguments.next().ok_or("usage: search-client TEXT [URL]")?;
    let url = arguments
        .next()
        .unwrap_or_else(|| "http://127.0.0.1:8080/mcp".to_owned());

    let search = SearchClient::from(Client::connect(url).await?);
    let mut matches = search.find(text, None).await?;
    while let Some(Match { path, number, line }) = matches.try_next().await? {
        // Quoting keeps a file's control codes from the terminal.
        println!("{}:{number}: {line:?}", path.escape_debug());
    }
    Ok(())
}
