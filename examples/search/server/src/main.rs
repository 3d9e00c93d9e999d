//! Serves a search of one directory: `search-server DIRECTORY [ADDRESS]`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use futures::{Stream, stream};
use mcp_sdk::Server;
use search_api::{Match, Search, SearchError, SearchServer};
use tokio::sync::mpsc;
use walkdir::WalkDir;

struct Directory {
    root: PathBuf,
}

impl Search for Directory {
    async fn find(
        &self,
        text: String,
        directory: Option<String>,
    ) -> Result<impl Stream<Item = Match>, SearchError> {
        let (root, directory) = (self.root.clone(), directory.unwrap_or_default());
        let start = root
            .join(&directory)
            .canonicalize()
            .ok()
            .filter(|start| start.starts_with(&root) && start.is_dir());
        let start = start.ok_or(SearchError::NoSuchDirectory(directory))?;
        // The channel is small, so the walk goes no faster than the client reads.
        let (matches, mut found) = mpsc::channel(64);
        tokio::task::spawn_blocking(move || walk(&root, &start, &text, &matches));
        Ok(stream::poll_fn(move |task| found.poll_recv(task)))
    }
}

/// Ends early once the call is cancelled, which closes the channel.
fn walk(root: &Path, start: &Path, text: &str, matches: &mpsc::Sender<Match>) {
    let entries = WalkDir::new(start)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    for entry in entries
        .take_while(|_| !matches.is_closed())
        .filter(|entry| entry.file_type().is_file())
    {
        let Ok(file) = File::open(entry.path()) else {
            continue;
        };
        let path = entry
            .path()
            .strip_prefix(root)
            .unwrap_or(entry.path())
            .display()
            .to_string();
        // A file is read as far as it is text.
        let lines = (1..).zip(BufReader::new(file).lines().map_while(Result::ok));
        for (number, line) in lines.filter(|(_, line)| line.contains(text)) {
            if matches
                .blocking_send(Match {
                    path: path.clone(),
                    number,
                    line,
                })
                .is_err()
            {
                return;
            }
        }
    }
}

fn server(directory: &Path) -> std::io::Result<Server> {
    Ok(
        Server::new("search", "1.0.0").tools(SearchServer(Directory {
            root: directory.canonicalize()?,
        })),
    )
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let directory = arguments
        .next()
        .ok_or("usage: search-server DIRECTORY [ADDRESS]")?;
    let address = arguments
        .next()
        .unwrap_or_else(|| "127.0.0.1:8080".to_owned());
    let server = server(directory.as_ref())?
        .shutdown_on_signal()
        .bind(address)
        .await?;
    println!("{}", server.url());
    Ok(server.serve().await?)
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use mcp_sdk::{CallError, Client};
    use search_api::SearchClient;

    use super::*;

    #[tokio::test]
    async fn the_search_finds_lines_only_below_its_root() {
        let server = server(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap();
        let search = SearchClient::from(Client::in_process(server).await.unwrap());
        let found: Vec<_> = search
            .find(concat!("name = \"", "search").into(), None)
            .await
            .unwrap()
            .try_collect()
            .await
            .unwrap();
        assert_eq!(
            found,
            [Match {
                path: "Cargo.toml".into(),
                number: 2,
                line: "name = \"search-server\"".into()
            }]
        );
        let outside = search.find("a".into(), Some("..".into())).await;
        assert!(matches!(
            outside,
            Err(CallError::Tool(SearchError::NoSuchDirectory(_)))
        ));
    }
}
