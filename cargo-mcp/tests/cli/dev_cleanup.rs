//! `dev` leaves no binary copy and no running build, whichever signal ends it.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use test_support::wait_until;

use crate::install::{command_in, project};

/// Once the file `block` exists, this blocks, with a listener that shows that it is running.
const BUILD_SCRIPT: &str = r#"fn main() {
    if std::path::Path::new("block").exists() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        std::fs::write("address", listener.local_addr().unwrap().to_string()).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(90));
    }
}"#;

#[tokio::test]
async fn a_killed_dev_removes_its_copies_and_ends_its_build() {
    let root = project("dev-cleanup", "fn main() {}");
    fs::write(root.join("build.rs"), BUILD_SCRIPT).unwrap();
    let count_copies = || {
        let entries = walkdir::WalkDir::new(root.join("target/mcp-dev"))
            .into_iter()
            .flatten();
        entries.filter(|entry| entry.file_name() == "notes").count()
    };
    for signal in [Signal::TERM, Signal::KILL] {
        let mut command = tokio::process::Command::from(command_in(&root, &["dev"]));
        let child = command.kill_on_drop(true).spawn().unwrap();
        wait_until(async || count_copies() == 1).await;

        fs::write(root.join("block"), "").unwrap();
        fs::write(
            root.join("src/main.rs"),
            format!("fn main() {{}} // {signal:?}"),
        )
        .unwrap();
        let read_address = || fs::read_to_string(root.join("address")).unwrap_or_default();
        let is_building = || std::net::TcpStream::connect(read_address()).is_ok();
        wait_until(async || is_building()).await;

        kill_process(
            Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(),
            signal,
        )
        .unwrap();
        wait_until(async || count_copies() == 0 && !is_building()).await;
        fs::remove_file(root.join("block")).unwrap();
    }
}
