//! The entry that describes a skill: its frontmatter, and the manifest of its files.

use std::collections::BTreeSet;

use mcp_sdk::types::JsonObject;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::frontmatter;
use crate::protocol::{SKILL_FILE, decode_path, quote};

/// A skill as a server describes it. It serialises as the protocol's entry, and only a valid entry
/// deserialises.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UnvalidatedSkill")]
pub struct Skill {
    pub(crate) uri: String,
    pub(crate) frontmatter: JsonObject,
    #[serde(rename = "resources", serialize_with = "serialize_files")]
    pub(crate) files: Option<Vec<SkillFile>>,
}

/// A file in a skill's manifest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillFile {
    uri: String,
    digest: String,
    size: u64,
}

impl Skill {
    /// The URI of its `SKILL.md`. This identifies the skill within one server, but not across servers.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// A label, which another skill may have too.
    pub fn name(&self) -> &str {
        self.get_text_field("name")
    }

    /// What the skill does, and when to use it.
    pub fn description(&self) -> &str {
        self.get_text_field("description")
    }

    /// Every field that the author wrote. `allowed-tools` is a server's request, and grants nothing
    /// until the user has approved it.
    pub fn frontmatter(&self) -> &JsonObject {
        &self.frontmatter
    }

    /// All its files, with `SKILL.md` and those of nested skills. `None` for a dynamic skill, which
    /// the server makes on request and nothing can verify.
    pub fn files(&self) -> Option<&[SkillFile]> {
        self.files.as_deref()
    }

    /// A digest of each file's URI and digest, to keep with a user's approval: the approval ends
    /// when this changes. It is the same in every release. `None` for a dynamic skill.
    pub fn fingerprint(&self) -> Option<String> {
        let files = self.files()?.iter();
        let pairs: BTreeSet<_> = files.map(|file| (&file.digest, &file.uri)).collect();
        let lines = pairs
            .into_iter()
            .map(|(digest, uri)| format!("{digest} {uri}\n"));
        Some(compute_digest(lines.collect::<String>().as_bytes()))
    }

    /// The URI of its directory.
    pub(crate) fn root(&self) -> &str {
        self.uri.rsplit_once('/').map_or("", |(root, _)| root)
    }

    /// The path of `uri` from the skill's directory, if it is inside.
    pub(crate) fn get_relative_path(&self, uri: &str) -> Option<String> {
        decode_path(uri.strip_prefix(self.root())?.strip_prefix('/')?)
    }

    fn get_text_field(&self, key: &str) -> &str {
        (self.frontmatter.get(key).and_then(Value::as_str)).unwrap_or_default()
    }

    fn validate(&self) -> Result<(), String> {
        let name = frontmatter::validate_name(&self.frontmatter)?;
        if !self.uri.ends_with(&format!("/{name}/{SKILL_FILE}")) {
            return Err(format!("its URI must end in /{name}/{SKILL_FILE}"));
        }
        let Some(files) = self.files() else {
            return Ok(());
        };
        let mut paths = BTreeSet::new();
        for file in files {
            let is_hex =
                |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
            let reason = match self
                .get_relative_path(&file.uri)
                .map(|path| paths.insert(path))
            {
                None => "is not a file in the skill's directory",
                Some(false) => "is listed twice",
                _ if !file.digest.strip_prefix("sha256:").is_some_and(is_hex) => {
                    "has no SHA-256 digest"
                }
                _ => continue,
            };
            return Err(format!("{} {reason}", quote(&file.uri)));
        }
        match paths.contains(SKILL_FILE) {
            true => Ok(()),
            false => Err(format!("its `resources` lack {SKILL_FILE}")),
        }
    }
}

impl SkillFile {
    pub(crate) fn from_bytes(uri: String, bytes: &[u8]) -> Self {
        Self {
            uri,
            digest: compute_digest(bytes),
            size: bytes.len() as u64,
        }
    }

    /// The URI to read it from.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// `sha256:` and the hexadecimal digest of its bytes.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}

fn compute_digest(bytes: &[u8]) -> String {
    let hex = Sha256::digest(bytes)
        .into_iter()
        .map(|byte| format!("{byte:02x}"));
    format!("sha256:{}", hex.collect::<String>())
}

fn serialize_files<S: Serializer>(
    files: &Option<Vec<SkillFile>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match files {
        Some(files) => files.serialize(serializer),
        None => serializer.serialize_str("dynamic"),
    }
}

#[derive(Deserialize)]
struct UnvalidatedSkill {
    uri: String,
    frontmatter: JsonObject,
    resources: Value,
}

impl TryFrom<UnvalidatedSkill> for Skill {
    type Error = String;

    fn try_from(entry: UnvalidatedSkill) -> Result<Self, String> {
        let mut files: Option<Vec<SkillFile>> = match entry.resources {
            Value::String(keyword) if keyword == "dynamic" => None,
            list @ Value::Array(_) => {
                serde_json::from_value(list).map_err(|error| format!("in `resources`: {error}"))?
            }
            _ => return Err("`resources` must be an array or \"dynamic\"".to_owned()),
        };
        // Uppercase digits violate the specification, but are unambiguous.
        (files.iter_mut().flatten()).for_each(|file| file.digest.make_ascii_lowercase());
        let skill = Self {
            uri: entry.uri,
            frontmatter: entry.frontmatter,
            files,
        };
        skill.validate().map(|()| skill)
    }
}
