//! A server's skills, as an extension.

use std::borrow::Cow;
use std::fmt;
use std::future::ready;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{Extension, MethodHandler};
use mcp_sdk::types::RpcError;
use serde_json::Value;

use super::catalog::Catalog;
use super::error::InvalidSkill;
use super::methods::{FileProvider, Params, SkillService};
use super::source::Source;
use crate::entry::Skill;
use crate::protocol::{DIRECTORY_READ, EXTENSION, GET, LIST, READ_DIRECTORY};

/// Skills to serve. Pass them to [`Server::extension`](mcp_sdk::Server::extension).
///
/// Each directory with a `SKILL.md` is a skill, at any depth: `billing/refunds/SKILL.md` is served as
/// `skill://billing/refunds/SKILL.md`. The files are read once, so a manifest is never stale.
///
/// ```no_run
/// use mcp_sdk::Server;
/// use mcp_skills::Skills;
///
/// # async fn run() -> std::io::Result<()> {
/// let skills = Skills::from_dir("skills")?;
/// Server::new("shop", "1.0.0").extension(skills).serve_stdio().await
/// # }
/// ```
#[must_use = "pass them to `Server::extension`"]
pub struct Skills(SkillService);

impl Skills {
    /// Reads the skills in `directory`, which may be one skill itself. Names that start with a dot,
    /// and files that are in no skill, are omitted.
    ///
    /// A skill that violates a rule or a limit of the format, or has a link that leads out of
    /// `directory`, is logged and [skipped](Self::skipped). Fails if no skill is valid.
    pub fn from_dir(directory: impl AsRef<Path>) -> Result<Self, InvalidSkill> {
        Self::from_source(Source::from_directory(directory.as_ref())?)
    }

    /// Like [`from_dir`](Self::from_dir), for files in memory. Each has its path, with `/` between
    /// the names, and its bytes. [`embed!`](crate::embed) makes these of a directory.
    pub fn from_files<P, B>(files: impl IntoIterator<Item = (P, B)>) -> Result<Self, InvalidSkill>
    where
        P: Into<String>,
        B: Into<Cow<'static, [u8]>>,
    {
        let files = files.into_iter();
        Self::from_source(Source::from_files(
            files.map(|(path, bytes)| (path.into(), bytes.into())),
        )?)
    }

    fn from_source(source: Source) -> Result<Self, InvalidSkill> {
        Ok(Self(SkillService {
            catalog: Catalog::load(source)?,
            listed: None,
            visible: None,
            scopes: Vec::new(),
            page_size: 100,
            cache: Duration::ZERO,
        }))
    }

    /// The entries of all the skills.
    pub fn entries(&self) -> impl Iterator<Item = &Skill> {
        self.0.catalog.skills.values()
    }

    /// The file and the cause for each skill that is not served. Assert in a test that it is empty.
    pub fn skipped(&self) -> &[InvalidSkill] {
        &self.0.catalog.skipped
    }

    /// Lists only the skills that satisfy `predicate`. The others are still served by their URIs.
    pub fn listed(mut self, predicate: impl Fn(&Skill) -> bool + Send + Sync + 'static) -> Self {
        self.0.listed = Some(Box::new(predicate));
        self
    }

    /// Serves a caller only the skills that satisfy `predicate`. For it, the others do not exist, except as
    /// files of a visible skill that they are nested in.
    pub fn visible(
        mut self,
        predicate: impl Fn(&Context, &Skill) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.0.visible = Some(Box::new(predicate));
        self
    }

    /// Requires these scopes of a caller that lists or reads skills.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// The maximum number of skills, or children of a directory, on one page. The default is 100.
    pub fn page_size(mut self, entries: usize) -> Self {
        self.0.page_size = entries.max(1);
        self
    }

    /// How long a host may cache an entry. The default is zero.
    pub fn cache(mut self, ttl: Duration) -> Self {
        self.0.cache = ttl;
        self
    }
}

impl From<Skills> for Extension {
    fn from(Skills(served): Skills) -> Self {
        type Method = fn(&SkillService, &Context, &Params) -> Result<Value, RpcError>;
        let served = Arc::new(served);
        let method = |name: &str, handle: Method| {
            let shared = Arc::clone(&served);
            let handler = MethodHandler::request(name, move |cx, params| {
                let result =
                    Params::decode(&params).and_then(|params| handle(&shared, &cx, &params));
                let encode = |result| {
                    Payload::encode(&result).map_err(|error| RpcError::internal(error.to_string()))
                };
                ready(result.and_then(encode))
            });
            handler.scopes(&served.scopes)
        };
        Self::new(EXTENSION)
            .setting(DIRECTORY_READ, true)
            .method(method(LIST, SkillService::list))
            .method(method(GET, SkillService::get))
            .method(method(READ_DIRECTORY, SkillService::read_directory))
            .configure(|server| server.resource_provider(FileProvider(served)))
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.entries().map(Skill::uri))
            .finish()
    }
}
