//! Typed calls to a server of which only the list of tools is known. `library.rs` comes from:
//!
//! ```text
//! cargo mcp generate tools.json --options library.toml --out src/library.rs
//! ```

mod library;
mod mock_server;

use library::{LibraryClient, find_books};
use mcp_sdk::{CallError, Client};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a real server: `Client::connect(url)` or `Client::spawn(command)`.
    let library = LibraryClient::from(Client::in_process(mock_server::server()?).await?);
    for line in borrow_all(&library, "the").await? {
        println!("{line}");
    }
    Ok(())
}

/// Borrows each book that has `words` in its title, oldest first, and says how that went.
async fn borrow_all(library: &LibraryClient, words: &str) -> Result<Vec<String>, CallError> {
    let found = library
        .find_books()
        .title_words(words)
        .sort_by(find_books::SortBy::Year)
        .await?;
    let mut lines = Vec::new();
    for find_books::Book { title, year, .. } in &found.books {
        lines.push(match library.borrow_book().title(title).weeks(2).await {
            Ok(loan) => format!("{title} ({year}) is due in {} days", loan.due_in_days),
            Err(CallError::Failed(reason)) => format!("{title} is not to be had: {reason}"),
            Err(other) => return Err(other),
        });
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use mcp_codegen::{Generator, ToolList};

    use super::library::borrow_book;
    use super::*;

    #[tokio::test]
    async fn a_book_that_is_out_does_not_stop_the_others() {
        let book = |title: &str, year| find_books::Book {
            title: title.into(),
            year,
        };
        let fake = LibraryClient::fake()
            .on(move |_: find_books::Arguments| {
                Ok(find_books::Output {
                    books: vec![book("Emma", 1815), book("Kim", 1901)],
                })
            })
            .on(|loan: borrow_book::Arguments| match loan.title.as_str() {
                "Emma" => Err("it is out".into()),
                _ => Ok(borrow_book::Output { due_in_days: 3 }),
            });

        let lines = borrow_all(&fake.connect().await.unwrap(), "m")
            .await
            .unwrap();
        assert_eq!(
            lines,
            [
                "Emma is not to be had: it is out",
                "Kim (1901) is due in 3 days"
            ]
        );
    }

    fn snapshot() -> (Generator, ToolList) {
        (
            Generator::read("library.toml").unwrap(),
            ToolList::read("tools.json").unwrap(),
        )
    }

    #[test]
    fn the_module_is_generated_from_the_snapshot() {
        let (generator, tools) = snapshot();
        let module = generator.rust(&tools).unwrap();
        assert_eq!(
            module.source(),
            include_str!("library.rs").replace("\r\n", "\n")
        );
    }

    #[tokio::test]
    async fn the_server_has_not_broken_its_clients() {
        let client = Client::in_process(mock_server::server().unwrap())
            .await
            .unwrap();
        let live = ToolList::new(client.tools().list().await.unwrap()).unwrap();
        let (generator, saved) = snapshot();
        let changes = generator.diff(&saved, &live);
        assert!(!changes.is_breaking(), "{changes}");
    }
}
