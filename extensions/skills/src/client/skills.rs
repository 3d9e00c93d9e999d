//! A server's skills, before any is loaded.

use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use mcp_sdk::Client;
use mcp_sdk::message::Payload;
use mcp_sdk::types::Resource;

use super::error::SkillError;
use super::loaded::LoadedSkill;
use super::origin::{Origin, parse_entry};
use crate::entry::Skill;
use crate::protocol::LIST;

/// The skills of one server. It fetches no file until a skill is loaded, and keeps up to 32 MiB of
/// verified files in memory. A clone shares them.
#[derive(Clone)]
pub struct SkillsClient(Origin);

/// The skills that a server lists. It may serve more, which [`SkillsClient::get`] finds by their URIs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SkillList {
    /// In the server's order. Two may have the same name.
    pub skills: Vec<RemoteSkill>,
    /// The error of each invalid entry.
    pub skipped: Vec<SkillError>,
}

/// A skill's entry, which it derefs to, bound to the server that it came from.
#[derive(Clone)]
pub struct RemoteSkill {
    origin: Origin,
    entry: Arc<Skill>,
}

impl SkillsClient {
    /// Creates the client. It sends no request.
    pub fn new(client: Client) -> Self {
        Self(Origin::new(client))
    }

    /// Loads dynamic skills too, whose files have no digests. An approval cannot be bound to one.
    #[must_use]
    pub fn allow_dynamic(mut self) -> Self {
        self.0.allows_dynamic = true;
        self
    }

    /// The maximum size of all pages of a list, counting 1 KiB of overhead for each entry. The
    /// default is 64 MiB.
    #[must_use]
    pub fn max_list_bytes(mut self, limit: usize) -> Self {
        self.0.max_list_bytes = limit;
        self
    }

    /// Every listed skill. A server that does not declare the extension has none, and is not asked.
    pub async fn list(&self) -> Result<SkillList, SkillError> {
        let (mut list, mut seen) = (SkillList::default(), HashSet::new());
        let add_entry = |text: &str| {
            match parse_entry(text) {
                Ok(entry) if seen.insert(entry.uri().to_owned()) => {
                    list.skills.push(self.bind(entry))
                }
                Ok(_) => {}
                Err(error) => list.skipped.push(error),
            }
            Ok(())
        };
        if self.0.get_settings().is_ok() {
            self.0
                .visit_list_entries(LIST, Payload::new(), "skills", add_entry)
                .await?;
        }
        Ok(list)
    }

    /// The skill whose `SKILL.md` is at `uri`, listed or not.
    pub async fn get(&self, uri: &str) -> Result<RemoteSkill, SkillError> {
        Ok(self.bind(self.0.get_entry(uri).await?))
    }

    /// The current children of the directory `uri`, from every page. This adds nothing to
    /// a skill: for the files of a loaded one, use [`LoadedSkill::list`].
    pub async fn read_directory(&self, uri: &str) -> Result<Vec<Resource>, SkillError> {
        self.0.read_directory(uri).await
    }

    fn bind(&self, entry: Skill) -> RemoteSkill {
        RemoteSkill {
            origin: self.0.clone(),
            entry: Arc::new(entry),
        }
    }
}

impl RemoteSkill {
    /// Fetches its `SKILL.md`, and checks the size, the digest and the frontmatter against this
    /// entry. Call it when the skill is to be used, after any approval.
    pub async fn load(&self) -> Result<LoadedSkill, SkillError> {
        LoadedSkill::load(self.origin.clone(), Arc::clone(&self.entry)).await
    }

    /// The server's current entry for it. If the [fingerprint](Skill::fingerprint) differs, an
    /// earlier approval has ended.
    pub async fn refresh(&self) -> Result<Self, SkillError> {
        SkillsClient(self.origin.clone()).get(self.uri()).await
    }
}

impl Deref for RemoteSkill {
    type Target = Skill;

    fn deref(&self) -> &Skill {
        &self.entry
    }
}

impl fmt::Debug for RemoteSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteSkill").field(&self.uri()).finish()
    }
}

impl fmt::Debug for SkillsClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SkillsClient").finish_non_exhaustive()
    }
}
