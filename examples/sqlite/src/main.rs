//! Tools over a SQLite database, with streamed rows and a confirmation before a delete.
//!
//! `sqlite-example FILE [ADDRESS]` serves that database. With no arguments it shows the tools on one
//! in memory, and exits.

mod notes;

use futures::TryStreamExt;
use mcp_sdk::types::{ElicitAction, ElicitResult, JsonObject};
use mcp_sdk::{Client, Server};

use crate::notes::{Notes, NotesClient};

type Error = Box<dyn std::error::Error>;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let Some(file) = arguments.next() else {
        return show().await;
    };
    let address = arguments
        .next()
        .unwrap_or_else(|| "127.0.0.1:8080".to_owned());
    let server = server(&file)?.shutdown_on_signal().bind(address).await?;
    println!("{}", server.url());
    Ok(server.serve().await?)
}

fn server(file: &str) -> Result<Server, Error> {
    Ok(Server::new("notes", "1.0.0").tools(Notes::open(file)?))
}

/// A client whose user gives this response to each confirmation.
async fn client(confirm: bool) -> Result<NotesClient, Error> {
    let builder = Client::builder().on_elicit(move |form| async move {
        println!("{} {confirm}", form.message);
        let content = JsonObject::from_iter([("confirm".to_owned(), confirm.into())]);
        ElicitResult::new(ElicitAction::Accept).with_content(content)
    });
    Ok(builder.in_process(server(":memory:")?).await?.into())
}

async fn show() -> Result<(), Error> {
    let notes = client(true).await?;
    for text in ["buy milk", "buy stamps", "water the fern"] {
        notes.add(text.to_owned()).await?;
    }
    println!("deleted {}", notes.delete("buy".to_owned()).await?);
    let mut rows = notes.search(String::new()).await?;
    while let Some(note) = rows.try_next().await? {
        println!("{note:?}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn rows_are_deleted_only_after_a_yes() {
        for (confirm, deleted) in [(true, 125), (false, 0)] {
            let notes = client(confirm).await.unwrap();
            for n in 0..250 {
                notes
                    .add(format!("{n} is {}", ["even", "odd"][n % 2]))
                    .await
                    .unwrap();
            }
            assert_eq!(notes.delete("odd".into()).await.unwrap(), deleted);
            let rows: Vec<_> = notes
                .search(String::new())
                .await
                .unwrap()
                .try_collect()
                .await
                .unwrap();
            assert_eq!(rows.len(), 250 - deleted);
        }
    }
}
