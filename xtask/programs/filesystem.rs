//! Uses the filesystem server through a client generated from it. The arguments are the server's
//! command, whose last argument is the one directory that it may use.

mod filesystem {
    include!(concat!(env!("GENERATED"), "/filesystem.rs"));
}

use std::process::Command;

use filesystem::{FilesystemClient, edit_file, read_text_file};
use mcp_sdk::{CallError, Client};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let mut server = Command::new(&words[0]);
    server.args(&words[1..]);
    let files = FilesystemClient::from(Client::spawn(server).await?);
    let directory = format!("{}/notes", words[words.len() - 1]);
    let path = format!("{directory}/größe.txt");

    files.create_directory(directory.clone()).await?;
    files
        .write_file(path.clone(), "one\ntwo\nthree\n".into())
        .await?;
    assert_eq!(std::fs::read_to_string(&path)?, "one\ntwo\nthree\n");
    assert_eq!(
        files.list_directory(directory.clone()).await?.content,
        "[FILE] größe.txt"
    );

    let edit = edit_file::EditsItem::new("two", "2");
    files
        .edit_file(edit_file::Arguments::new(&path, [edit]))
        .await?;
    let read = || read_text_file::Arguments::new(&path);
    assert_eq!(
        files.read_text_file(read()).await?.content,
        "one\n2\nthree\n"
    );
    assert_eq!(
        files.read_text_file(read().with_head(2)).await?.content,
        "one\n2"
    );

    let missing = files.read_text_file(read_text_file::Arguments::new(format!("{directory}/none")));
    assert!(
        matches!(missing.await, Err(CallError::Failed(failure)) if failure.text().contains("ENOENT"))
    );
    files.as_ref().connection().close().await;
    println!("the generated client wrote, listed, edited and read a file");
    Ok(())
}
