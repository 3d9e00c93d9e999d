//! The Skills extension of MCP, for both sides.
//!
//! A skill is a directory with a `SKILL.md`, in the [Agent Skills](https://agentskills.io) format. A
//! server offers [`Skills`]. A host lists them with a `SkillsClient`, which fetches a file only when
//! it is asked for, and checks it against the skill's manifest.
//!
//! ```
//! use mcp_sdk::{Client, Server};
//! use mcp_skills::{Skills, SkillsClient};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let text = "---\nname: refunds\ndescription: Refunds an order\n---\nAsk for the order's number.\n";
//! let skills = Skills::from_files([("refunds/SKILL.md", text.as_bytes())])?;
//! let client = Client::in_process(Server::new("shop", "1.0.0").extension(skills)).await?;
//!
//! let listed = SkillsClient::new(client).list().await?.skills;
//! assert_eq!(listed[0].description(), "Refunds an order");
//! assert_eq!(listed[0].load().await?.body(), "Ask for the order's number.\n");
//! # Ok(()) }
//! ```

#[cfg(feature = "client")]
mod client;
mod entry;
mod frontmatter;
mod protocol;
mod server;
mod yaml;

pub use mcp_skills_macros::embed;

#[cfg(feature = "client")]
pub use self::client::{LoadedSkill, RemoteSkill, SkillError, SkillList, SkillsClient};
pub use self::entry::{Skill, SkillFile};
pub use self::server::{InvalidSkill, Skills};
