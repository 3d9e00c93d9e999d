//! Serves the shop, or searches any server that has its method.

use anyhow::{Result, bail};
use mcp_sdk::Client;
use shop::search::SearchCall;

const USAGE: &str =
    "usage: extension-points stdio | http ADDRESS | unix PATH | search QUERY COMMAND..";

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["stdio"] => shop::server()?.serve_stdio().await?,
        ["http", address] => shop::server()?.serve(address).await?,
        #[cfg(unix)]
        ["unix", path] => {
            shop::socket::serve(shop::server()?, tokio::net::UnixListener::bind(path)?).await?
        }
        ["search", query, program, ref rest @ ..] => {
            let mut command = tokio::process::Command::new(program);
            command.args(rest);
            let client = Client::spawn(command).await?;
            let hits = client.search(query.to_owned()).await?;
            println!(
                "{:?} under {}",
                hits.titles,
                client.connection().protocol_version()
            );
            client.connection().close().await;
        }
        _ => bail!(USAGE),
    }
    Ok(())
}
