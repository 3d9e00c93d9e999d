//! Detects changes to a project's sources.
//!
//! It polls the files a few times a second. Unlike file system notifications, that works on every
//! file system, in containers and over networks, and with each way that editors save.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use super::dep_info::parse_prerequisites;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A file's modification time and size.
pub(super) type Stamp = (SystemTime, u64);

pub(super) fn read_stamp(file: &Path) -> Option<Stamp> {
    let metadata = std::fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

pub(super) struct SourceWatcher {
    directories: Vec<PathBuf>,
    /// The other files that the last successful build read.
    inputs: BTreeSet<PathBuf>,
    stamps: BTreeMap<PathBuf, Stamp>,
}

impl SourceWatcher {
    /// The Rust files and manifests in these packages' directories, and the manifests above them.
    pub(super) fn new(directories: Vec<PathBuf>) -> Self {
        let above = directories
            .iter()
            .flat_map(|directory| directory.ancestors());
        let inputs = above
            .map(|directory| directory.join("Cargo.toml"))
            .filter(|file| file.exists())
            .collect();
        let mut sources = Self {
            directories,
            inputs,
            stamps: BTreeMap::new(),
        };
        sources.stamps = sources.scan();
        sources
    }

    /// Adds the files that Cargo lists beside `binary`: all local sources, and what they include.
    pub(super) fn add_build_inputs(&mut self, binary: &Path) {
        let listed = std::fs::read_to_string(binary.with_extension("d")).unwrap_or_default();
        for file in parse_prerequisites(&listed) {
            if let Some(stamp) = read_stamp(&file) {
                // One that was recorded before the build keeps that stamp, so an edit meanwhile counts.
                self.stamps.entry(file.clone()).or_insert(stamp);
                self.inputs.insert(file);
            }
        }
    }

    /// Returns once something has changed, and has then been stable for one interval.
    pub(super) async fn wait_for_change(&mut self) {
        let mut has_changed = false;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = tokio::task::block_in_place(|| self.scan());
            if now == self.stamps && has_changed {
                return;
            }
            has_changed |= now != self.stamps;
            self.stamps = now;
        }
    }

    fn scan(&self) -> BTreeMap<PathBuf, Stamp> {
        let entries = self.directories.iter().flat_map(|directory| {
            WalkDir::new(directory)
                .into_iter()
                .filter_entry(may_contain_sources)
        });
        let files = entries.flatten().map(DirEntry::into_path);
        let sources = files.filter(|file| {
            file.extension().is_some_and(|extension| extension == "rs")
                || file.ends_with("Cargo.toml")
        });
        let all = sources.chain(self.inputs.iter().cloned());
        all.filter_map(|file| Some((read_stamp(&file)?, file)))
            .map(|(stamp, file)| (file, stamp))
            .collect()
    }
}

fn may_contain_sources(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_built = entry.depth() == 1 && name == "target";
    entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || is_built)
}
