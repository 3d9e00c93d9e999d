//! The skills of a source, validated and kept in memory, so that the files match the manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcp_sdk::types::{JsonObject, Resource};

use super::error::InvalidSkill;
use super::source::{Bytes, Entry, Source, descendant_range, list_ancestors, list_descendants};
use crate::entry::{Skill, SkillFile};
use crate::frontmatter;
use crate::protocol::{
    DIRECTORY_TYPE, SKILL_FILE, check_limits, decode_path, encode_path, is_name,
};

const SCHEME: &str = "skill://";

/// The keys of both maps are from [`to_key`].
#[derive(Default)]
pub(super) struct Catalog {
    /// By the key of its directory.
    pub(super) skills: BTreeMap<String, Skill>,
    pub(super) nodes: BTreeMap<String, Node>,
    pub(super) skipped: Vec<InvalidSkill>,
}

pub(super) struct Node {
    pub(super) resource: Resource,
    pub(super) kind: NodeKind,
}

pub(super) enum NodeKind {
    /// With the keys of its children.
    Directory(BTreeSet<String>),
    File(Arc<Bytes>, SkillFile),
}

/// The first segment of a path is the host of a URI, which is case-insensitive.
fn to_key(path: &str) -> String {
    let mut key = path.to_owned();
    key[..path.find('/').unwrap_or(path.len())].make_ascii_lowercase();
    key
}

/// Normalizes `uri` to a key. Requests never access the file system.
pub(super) fn parse_key(uri: &str) -> Option<String> {
    let (scheme, path) = uri.split_at_checked(SCHEME.len())?;
    let path = decode_path(path.strip_suffix('/').unwrap_or(path))?;
    scheme.eq_ignore_ascii_case(SCHEME).then(|| to_key(&path))
}

impl Catalog {
    /// Omits each invalid skill, and fails only if no skill is valid.
    pub(super) fn load(mut source: Source) -> Result<Self, InvalidSkill> {
        let directory = source.directory.clone();
        let root_skill_name = move_root_skill(&mut source)
            .map_err(|reason| InvalidSkill::new(directory.join(SKILL_FILE), reason))?;
        let to_error = |(path, reason): PathError| {
            let original_path = root_skill_name
                .as_ref()
                .and_then(|name| path.strip_prefix(name)?.strip_prefix('/'));
            InvalidSkill::new(directory.join(original_path.unwrap_or(&path)), reason)
        };
        let mut entries = source.entries;
        let files = entries.iter().filter(|(_, entry)| entry.size().is_some());
        let roots: BTreeSet<_> = (files.filter_map(|(path, _)| path.strip_suffix("/SKILL.md")))
            .map(str::to_owned)
            .collect();

        let (mut catalog, mut valid_roots, mut hosts) =
            (Self::default(), BTreeMap::new(), BTreeMap::new());
        for root in &roots {
            let result = load_skill(&mut entries, root).and_then(|frontmatter| {
                let host = root.split('/').next().unwrap_or_default();
                if *hosts.entry(to_key(host)).or_insert(host) != host {
                    let reason =
                        "another top-level directory has the same name except for its case";
                    return Err((host.to_owned(), reason.to_owned()));
                }
                Ok(frontmatter)
            });
            match result {
                Ok(frontmatter) => _ = valid_roots.insert(root.as_str(), frontmatter),
                Err(error) => catalog.skipped.push(to_error(error)),
            }
        }
        for (path, entry) in entries {
            let is_in_valid_skill =
                list_ancestors(&path).any(|directory| valid_roots.contains_key(directory));
            let is_in_skill = list_ancestors(&path).any(|directory| roots.contains(directory));
            let is_miscased = path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE));
            match entry {
                Entry::InMemory(bytes) if is_in_valid_skill => catalog.add_node(&path, Some(bytes)),
                Entry::Directory if is_in_valid_skill => catalog.add_node(&path, None),
                Entry::Directory => {}
                _ if is_in_skill => {}
                Entry::Invalid(reason) => catalog.skipped.push(to_error((path, reason))),
                _ if is_miscased => {
                    let reason = format!("name this file {SKILL_FILE}, with exactly that case");
                    catalog.skipped.push(to_error((path, reason)));
                }
                _ => {}
            }
        }
        for (root, frontmatter) in valid_roots {
            catalog.add_skill(root, frontmatter);
        }
        for error in &catalog.skipped {
            tracing::error!(file = ?error.path(), reason = ?error.reason(), "skipping an invalid skill");
        }
        if catalog.skills.is_empty() {
            let reason = format!("there is no skill here: each is a directory with a {SKILL_FILE}");
            return Err(catalog
                .skipped
                .into_iter()
                .next()
                .unwrap_or_else(|| InvalidSkill::new(&directory, reason)));
        }
        Ok(catalog)
    }

    /// Adds a file, or a directory if `bytes` is `None`, and its ancestor directories.
    fn add_node(&mut self, path: &str, bytes: Option<Bytes>) {
        let mut child = to_key(path);
        self.nodes.insert(child.clone(), Node::new(path, bytes));
        for directory in Vec::from_iter(list_ancestors(path)).into_iter().rev() {
            let node =
                (self.nodes.entry(to_key(directory))).or_insert_with(|| Node::new(directory, None));
            if let NodeKind::Directory(children) = &mut node.kind {
                children.insert(child);
            }
            child = to_key(directory);
        }
    }

    /// Adds the entry of the skill in the directory `root`, whose nodes have been added.
    fn add_skill(&mut self, root: &str, frontmatter: JsonObject) {
        let key = to_key(root);
        let files = list_descendants(&self.nodes, &key).filter_map(|(_, node)| match &node.kind {
            NodeKind::File(_, file) => Some(file.clone()),
            NodeKind::Directory(_) => None,
        });
        let skill = Skill {
            uri: to_uri(&format!("{root}/{SKILL_FILE}")),
            frontmatter,
            files: Some(files.collect()),
        };
        if let Some(Node { resource, .. }) = self.nodes.get_mut(&format!("{key}/{SKILL_FILE}")) {
            resource.name = skill.name().to_owned();
            resource.description = Some(skill.description().to_owned());
        }
        self.skills.insert(key, skill);
    }
}

/// A path within the source, and the reason why it is invalid.
type PathError = (String, String);

/// Reads the files of the skill in `root` into memory, validates them, and returns its frontmatter.
fn load_skill(entries: &mut BTreeMap<String, Entry>, root: &str) -> Result<JsonObject, PathError> {
    let skill_path = format!("{root}/{SKILL_FILE}");
    let to_skill_error = |reason| (skill_path.clone(), reason);
    check_limits(list_descendants(entries, root).filter_map(|(_, entry)| entry.size()))
        .map_err(to_skill_error)?;
    let mut frontmatter = JsonObject::new();
    for (path, entry) in entries.range_mut(descendant_range(root)) {
        if !path.split('/').all(is_name) {
            let reason = "a name in a skill cannot have a backslash or a control character";
            return Err((path.clone(), reason.to_owned()));
        }
        let bytes = entry.load().map_err(|reason| (path.clone(), reason))?;
        if *path == skill_path {
            let (fields, name) =
                parse_frontmatter(bytes.unwrap_or_default()).map_err(to_skill_error)?;
            let directory = root.rsplit('/').next().unwrap_or_default();
            if name != directory {
                return Err(to_skill_error(format!(
                    "the `name` is {name:?}, and must be that of its directory, {directory:?}"
                )));
            }
            frontmatter = fields;
        }
    }
    Ok(frontmatter)
}

/// Returns the validated fields of a `SKILL.md`, and its name.
fn parse_frontmatter(bytes: &[u8]) -> Result<(JsonObject, String), String> {
    let (fields, _) = frontmatter::parse(bytes)?;
    let name = frontmatter::validate_name(&fields)?.to_owned();
    frontmatter::check_lengths(&fields)?;
    Ok((fields, name))
}

/// If the source is itself one skill, moves it into a directory with the skill's name, and returns
/// that name.
fn move_root_skill(source: &mut Source) -> Result<Option<String>, String> {
    let Some(entry) = source.entries.get_mut(SKILL_FILE) else {
        return Ok(None);
    };
    check_limits(entry.size().into_iter())?;
    let (_, name) = parse_frontmatter(entry.load()?.ok_or("this is not a file")?)?;
    let entries = std::mem::take(&mut source.entries).into_iter();
    source.entries = entries
        .map(|(path, entry)| (format!("{name}/{path}"), entry))
        .collect();
    Ok(Some(name))
}

fn to_uri(path: &str) -> String {
    format!("{SCHEME}{}", encode_path(path))
}

impl Node {
    fn new(path: &str, bytes: Option<Bytes>) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default();
        let mut resource = Resource::new(to_uri(path), name);
        resource.mime_type = Some(
            bytes
                .as_ref()
                .map_or(DIRECTORY_TYPE, |bytes| guess_mime_type(name, bytes))
                .to_owned(),
        );
        resource.size = bytes.as_ref().map(|bytes| bytes.len() as i64);
        let kind = match bytes {
            Some(bytes) => {
                let file = SkillFile::from_bytes(to_uri(path), &bytes);
                NodeKind::File(Arc::new(bytes), file)
            }
            None => NodeKind::Directory(BTreeSet::new()),
        };
        Self { resource, kind }
    }
}

/// `bytes` as text, if they round-trip as a JSON string.
pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
}

fn guess_mime_type(name: &str, bytes: &[u8]) -> &'static str {
    match (mime_guess::from_path(name).first_raw(), as_text(bytes)) {
        // The table maps `.ts` to a video type.
        (Some(known), text) if !(text.is_some() && known.starts_with("video/")) => known,
        (_, Some(_)) => "text/plain",
        (_, None) => "application/octet-stream",
    }
}
