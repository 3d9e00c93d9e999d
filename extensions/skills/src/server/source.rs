//! The listing of a directory of skills, or of files in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::error::InvalidSkill;
use crate::protocol::{MAX_BYTES, is_name};

pub(super) type Bytes = Cow<'static, [u8]>;

pub(super) struct Source {
    /// The prefix of a path in an error.
    pub(super) directory: PathBuf,
    /// By their paths, with `/` between the names.
    pub(super) entries: BTreeMap<String, Entry>,
}

pub(super) enum Entry {
    Directory,
    /// With its real path and its size.
    OnDisk(PathBuf, u64),
    InMemory(Bytes),
    /// With the reason why it cannot be served. It invalidates each skill that contains it.
    Invalid(String),
}

impl Entry {
    /// `None` for a directory.
    pub(super) fn size(&self) -> Option<u64> {
        match self {
            Self::Directory | Self::Invalid(_) => None,
            Self::OnDisk(_, size) => Some(*size),
            Self::InMemory(bytes) => Some(bytes.len() as u64),
        }
    }

    /// Reads a file into memory, and returns its bytes, or `None` for a directory.
    pub(super) fn load(&mut self) -> Result<Option<&[u8]>, String> {
        if let Self::OnDisk(path, size) = self {
            let mut bytes = Vec::new();
            let read = |file: File| file.take(MAX_BYTES + 1).read_to_end(&mut bytes);
            let length = File::open(path)
                .and_then(read)
                .map_err(|error| error.to_string())?;
            if length as u64 != *size {
                return Err("the file changed while it was read".to_owned());
            }
            *self = Self::InMemory(bytes.into());
        }
        match self {
            Self::InMemory(bytes) => Ok(Some(bytes)),
            Self::Invalid(reason) => Err(reason.clone()),
            Self::Directory | Self::OnDisk(..) => Ok(None),
        }
    }

    /// Returns `None` for a socket or a pipe, which has no contents to serve.
    fn from_dir_entry(dir_entry: &DirEntry, root: &Path) -> io::Result<Option<Self>> {
        let real_path = dir_entry.path().canonicalize()?;
        if !real_path.starts_with(root) {
            return Err(io::Error::other(
                "this link leads out of the directory of skills",
            ));
        }
        if dir_entry.file_name().to_str().is_none() {
            return Err(io::Error::other("this name is not UTF-8"));
        }
        let metadata = dir_entry.metadata()?;
        Ok(match metadata.is_dir() {
            true => Some(Self::Directory),
            false => metadata
                .is_file()
                .then_some(Self::OnDisk(real_path, metadata.len())),
        })
    }
}

impl Source {
    pub(super) fn from_directory(directory: &Path) -> Result<Self, InvalidSkill> {
        let root =
            (directory.canonicalize()).map_err(|cause| InvalidSkill::new(directory, cause))?;
        if !root.is_dir() {
            return Err(InvalidSkill::new(directory, "this is not a directory"));
        }
        let mut entries = BTreeMap::new();
        let walk = WalkDir::new(directory)
            .min_depth(1)
            .follow_links(true)
            .into_iter();
        // `.git`, `.env` and an editor's files are not part of a skill.
        let mut walk = walk.filter_entry(|dir_entry| !is_hidden(dir_entry.path()));
        while let Some(result) = walk.next() {
            let (path, entry) = match result {
                Ok(dir_entry) => match Entry::from_dir_entry(&dir_entry, &root) {
                    Ok(Some(entry)) => (dir_entry.into_path(), entry),
                    Ok(None) => continue,
                    Err(error) => {
                        if dir_entry.file_type().is_dir() {
                            walk.skip_current_dir();
                        }
                        (dir_entry.into_path(), Entry::Invalid(error.to_string()))
                    }
                },
                Err(error) => {
                    let reason = error
                        .io_error()
                        .map_or("this link makes a loop".to_owned(), ToString::to_string);
                    match error.path().filter(|_| error.depth() > 0) {
                        // Such as an editor's lock file, which is a dangling link.
                        Some(path) if is_hidden(path) => continue,
                        Some(path) => (path.to_owned(), Entry::Invalid(reason)),
                        None => return Err(InvalidSkill::new(directory, reason)),
                    }
                }
            };
            let path = path
                .strip_prefix(directory)
                .unwrap_or(&path)
                .to_string_lossy();
            entries.insert(path.replace(std::path::MAIN_SEPARATOR, "/"), entry);
        }
        Ok(Self {
            directory: directory.to_owned(),
            entries,
        })
    }

    pub(super) fn from_files(
        files: impl Iterator<Item = (String, Bytes)>,
    ) -> Result<Self, InvalidSkill> {
        let mut entries = BTreeMap::new();
        for (path, bytes) in files {
            if !path.split('/').all(is_name) {
                let cause = "a path must be names with `/` between them, and no `.` or `..`";
                return Err(InvalidSkill::new(path, cause));
            }
            let mut is_unique = entries
                .insert(path.clone(), Entry::InMemory(bytes))
                .is_none();
            for directory in list_ancestors(&path) {
                let entry = entries
                    .entry(directory.to_owned())
                    .or_insert(Entry::Directory);
                is_unique &= matches!(entry, Entry::Directory);
            }
            if !is_unique {
                return Err(InvalidSkill::new(
                    path,
                    "another file has this path, or a part of it",
                ));
            }
        }
        Ok(Self {
            directory: PathBuf::new(),
            entries,
        })
    }
}

fn is_hidden(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The directories that contain `path`, outermost first.
pub(super) fn list_ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The descendants of `directory` in a map by path.
pub(super) fn list_descendants<'a, T>(
    map: &'a BTreeMap<String, T>,
    directory: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    map.range(descendant_range(directory))
}

pub(super) fn descendant_range(directory: &str) -> Range<String> {
    // `0` is the character after `/`.
    format!("{directory}/")..format!("{directory}0")
}
