//! Skills from a directory to a host.

mod directories;
mod frontmatter;
mod serving;
mod verifying;

use mcp_sdk::{CallError, Client, Server};
use mcp_skills::{SkillError, Skills, SkillsClient};

const FIXTURE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const REFUNDS: &str = "skill://billing/refunds/SKILL.md";

fn load_fixtures() -> Skills {
    Skills::from_dir(FIXTURE_DIRECTORY).unwrap()
}

/// A `SKILL.md`.
fn create_skill(name: &str) -> Vec<u8> {
    format!("---\nname: {name}\ndescription: Does {name}\n---\nBody\n").into()
}

fn create_server(skills: Skills) -> Server {
    Server::new("shop", "1.0.0").extension(skills)
}

async fn connect(server: Server) -> (Client, SkillsClient) {
    let client = Client::in_process(server).await.unwrap();
    (client.clone(), SkillsClient::new(client))
}

async fn list_skill_names(skills: &SkillsClient) -> Vec<String> {
    let list = skills.list().await.unwrap();
    assert!(list.skipped.is_empty(), "{:?}", list.skipped);
    list.skills
        .iter()
        .map(|value| value.name().to_owned())
        .collect()
}

fn get_error_code(error: impl Into<SkillError>) -> i64 {
    match error.into() {
        SkillError::Call(CallError::Rpc(error)) => error.code,
        other => panic!("not a JSON-RPC error: {other:?}"),
    }
}
