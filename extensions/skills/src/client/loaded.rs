//! A loaded skill, and verified reads of its files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use mcp_sdk::types::JsonObject;
use parking_lot::Mutex;
use serde_json::Value;

use super::error::SkillError;
use super::origin::Origin;
use crate::entry::{Skill, SkillFile};
use crate::frontmatter;
use crate::protocol::{
    DIRECTORY_TYPE, SKILL_FILE, check_limits, decode_path, encode_path, is_name, quote,
};

/// A skill whose `SKILL.md` is verified. It holds the entry that it was loaded from, which it derefs
/// to, and reads only that entry's files, from that entry's server.
///
/// Its text is the server's, and so is untrusted input to a model.
pub struct LoadedSkill {
    origin: Origin,
    entry: Arc<Skill>,
    /// By their paths. `None` for a dynamic skill.
    manifest: Option<BTreeMap<String, SkillFile>>,
    /// The size of each file of a dynamic skill that has been fetched.
    fetched: Mutex<HashMap<String, u64>>,
    text: String,
    body_offset: usize,
}

impl LoadedSkill {
    pub(super) async fn load(origin: Origin, entry: Arc<Skill>) -> Result<Self, SkillError> {
        let declined =
            |cause| SkillError::Declined(format!("{} is not loaded: {cause}", quote(entry.uri())));
        match entry.files() {
            Some(files) => check_limits(files.iter().map(SkillFile::size)).map_err(declined)?,
            None if origin.allows_dynamic => {}
            None => {
                return Err(declined(
                    "it is dynamic, and so cannot be verified (`SkillsClient::allow_dynamic`)"
                        .to_owned(),
                ));
            }
        }
        let with_path =
            |file: &SkillFile| Some((entry.get_relative_path(file.uri())?, file.clone()));
        let mut skill = Self {
            manifest: (entry.files()).map(|files| files.iter().filter_map(with_path).collect()),
            origin,
            entry,
            fetched: Mutex::default(),
            text: String::new(),
            body_offset: 0,
        };
        let bytes = skill.read(SKILL_FILE).await?;
        let fail = |cause| SkillError::Verification(format!("in {}, {cause}", quote(skill.uri())));
        let (fields, body_offset) = frontmatter::parse(&bytes).map_err(fail)?;
        if let Some(key) = find_different_key(&fields, skill.frontmatter()) {
            return Err(fail(format!(
                "the frontmatter's {} is not as in the entry",
                quote(key)
            )));
        }
        (skill.text, skill.body_offset) =
            (String::from_utf8_lossy(&bytes).into_owned(), body_offset);
        Ok(skill)
    }

    /// The complete `SKILL.md`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The instructions, which follow the frontmatter.
    pub fn body(&self) -> &str {
        &self.text[self.body_offset..]
    }

    /// Fetches and verifies a file. `reference` is a path from the skill's directory, as `SKILL.md`
    /// writes it, or the file's URI. One that is not in the entry fails with no request.
    pub async fn read(&self, reference: &str) -> Result<Vec<u8>, SkillError> {
        let path = self
            .resolve(reference)
            .ok_or_else(|| self.build_missing_file_error(reference))?;
        if let Some(manifest) = &self.manifest {
            // A link in Markdown may have escapes and a fragment.
            let as_link = || manifest.get(&decode_path(path.split('#').next()?)?);
            let file = manifest
                .get(&path)
                .or_else(as_link)
                .ok_or_else(|| self.build_missing_file_error(reference))?;
            return self.origin.fetch_verified(file).await;
        }
        self.record_fetched_size(&path, 0)?;
        let bytes = self.origin.fetch(&self.to_uri(&path)).await?;
        self.record_fetched_size(&path, bytes.len() as u64)
            .map(|()| bytes)
    }

    /// The names in one of its directories, such as `templates/`, or in its own for `""`. That of a
    /// directory ends in `/`. They come from the entry; only for a dynamic skill is the server asked.
    pub async fn list(&self, directory: &str) -> Result<Vec<String>, SkillError> {
        let path = self
            .resolve(directory)
            .ok_or_else(|| self.build_missing_file_error(directory))?;
        let prefix = if path.is_empty() {
            String::new()
        } else {
            format!("{path}/")
        };
        let paths: Vec<String> = match &self.manifest {
            Some(manifest) => manifest.keys().cloned().collect(),
            None => {
                let children = self
                    .origin
                    .read_directory(&self.to_uri(&path))
                    .await?
                    .into_iter();
                let paths = children.filter_map(|child| {
                    let is_directory = child.mime_type.as_deref() == Some(DIRECTORY_TYPE);
                    Some(self.get_relative_path(&child.uri)? + if is_directory { "/" } else { "" })
                });
                paths.collect()
            }
        };
        let inside = paths.iter().filter_map(|path| path.strip_prefix(&prefix));
        let names: BTreeSet<_> = inside
            .filter_map(|rest| rest.split_inclusive('/').next())
            .collect();
        match names.is_empty() && self.manifest.is_some() {
            true => Err(self.build_missing_file_error(directory)),
            false => Ok(names.into_iter().map(str::to_owned).collect()),
        }
    }

    /// The path that `reference` names, as a file system would resolve it. `None` if that is outside.
    fn resolve(&self, reference: &str) -> Option<String> {
        if reference.contains("://") || reference.starts_with('/') {
            let uri = reference.strip_suffix('/').unwrap_or(reference);
            return (uri == self.root())
                .then(String::new)
                .or_else(|| self.get_relative_path(uri));
        }
        let mut names = Vec::new();
        for name in reference.split('/') {
            match name {
                "" | "." => {}
                ".." => _ = names.pop()?,
                name => names.push(is_name(name).then_some(name)?),
            }
        }
        Some(names.join("/"))
    }

    fn to_uri(&self, path: &str) -> String {
        let uri = format!("{}/{}", self.root(), encode_path(path));
        uri.trim_end_matches('/').to_owned()
    }

    /// A dynamic skill has no sizes to check in advance, so the limits apply to the fetched files.
    fn record_fetched_size(&self, path: &str, size: u64) -> Result<(), SkillError> {
        let mut fetched = self.fetched.lock();
        if size > 0 {
            fetched.insert(path.to_owned(), size);
        }
        let declined = |cause| {
            SkillError::Declined(format!("no more of {} is read: {cause}", quote(self.uri())))
        };
        check_limits(fetched.values().copied()).map_err(declined)
    }

    fn build_missing_file_error(&self, reference: &str) -> SkillError {
        let (reference, uri) = (quote(reference), quote(self.uri()));
        SkillError::Verification(format!("{reference} is not among the files of {uri}"))
    }
}

fn find_different_key<'a>(a: &'a JsonObject, b: &'a JsonObject) -> Option<&'a String> {
    let is_equal_in_both = |key: &str| {
        a.get(key)
            .zip(b.get(key))
            .is_some_and(|(a, b)| is_equal(a, b))
    };
    a.keys().chain(b.keys()).find(|key| !is_equal_in_both(key))
}

/// JavaScript writes YAML's `1.0` as `1`.
fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| is_equal(a, b)))
        }
        _ => a == b,
    }
}

impl Deref for LoadedSkill {
    type Target = Skill;

    fn deref(&self) -> &Skill {
        &self.entry
    }
}

impl fmt::Debug for LoadedSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoadedSkill").field(&self.uri()).finish()
    }
}
