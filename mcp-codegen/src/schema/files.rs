//! Copies into a schema the files that its `$ref`s name, so that it is one document.
//!
//! Only files within the schema's directory are read, and nothing is fetched.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::forms::{UNRESOLVED, drop_siblings, ignores_siblings};
use super::walk;
use crate::input;

/// `document`, which is the file at `path`, with the files that it refers to; and their paths.
///
/// A `$ref` that cannot be followed stays, with the cause beside it.
pub(crate) fn bundle(document: &Value, path: &Path) -> (Value, Vec<PathBuf>) {
    let directory = path
        .parent()
        .filter(|directory| *directory != Path::new(""));
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let directory = real(directory.unwrap_or(Path::new(".")));
    let id = document["$id"].as_str().unwrap_or_default();
    let mut bundle = Bundle {
        base: id.rfind('/').map(|end| id[..=end].to_owned()),
        ignores_siblings: ignores_siblings(document),
        pointers: HashMap::from([(real(path), String::new())]),
        pending: Vec::new(),
        directory: directory.clone(),
    };
    let mut root = document.clone();
    bundle.redirect(&mut root, &directory, "");
    let mut paths = Vec::new();
    while let Some((path, mut file)) = bundle.pending.pop() {
        let pointer = bundle.pointers[&path].clone();
        bundle.redirect(&mut file, path.parent().unwrap_or(&directory), &pointer);
        let steps = pointer.split('/').skip(1);
        *steps.fold(&mut root, |location, step| {
            if !location.is_object() {
                *location = json!({});
            }
            &mut location[step]
        }) = file;
        paths.push(path);
    }
    (root, paths)
}

struct Bundle {
    directory: PathBuf,
    /// What the root's `$id` calls the directory.
    base: Option<String>,
    /// The dialect of the root, in which the whole bundle will be read.
    ignores_siblings: bool,
    /// The pointer of each file within the bundle.
    pointers: HashMap<PathBuf, String>,
    pending: Vec<(PathBuf, Value)>,
}

impl Bundle {
    /// Points the `$ref`s of `file`, which is in `directory` and goes to `pointer`, into the bundle.
    fn redirect(&mut self, file: &mut Value, directory: &Path, pointer: &str) {
        let is_old = match file.get("$schema") {
            Some(_) => ignores_siblings(file),
            None => self.ignores_siblings,
        };
        let mut embedded = HashSet::new();
        walk(file, &mut |schema| {
            embedded.extend(schema["$id"].as_str().map(str::to_owned));
        });
        let own = file["$id"].as_str().map(str::to_owned);
        walk(file, &mut |schema| {
            let Some(reference) = schema["$ref"].as_str().map(str::to_owned) else {
                return;
            };
            if let Some(keywords) = schema.as_object_mut().filter(|_| is_old) {
                drop_siblings(keywords);
            }
            let (target, fragment) = reference.split_once('#').unwrap_or((&reference, ""));
            let found = match target {
                _ if target.is_empty() || own.as_deref() == Some(target) => Ok(pointer.to_owned()),
                _ if embedded.contains(target) => return,
                _ => match self.locate(target, directory) {
                    Some(path) => self.load(&path),
                    None => return,
                },
            };
            match found {
                // An anchor is found anywhere in the bundle.
                Ok(_) if !fragment.is_empty() && !fragment.starts_with('/') => {
                    schema["$ref"] = json!(format!("#{fragment}"));
                }
                Ok(pointer) => schema["$ref"] = json!(format!("#{pointer}{fragment}")),
                Err(cause) => {
                    schema[UNRESOLVED] = json!(format!("the `$ref` {reference:?} {cause}"));
                    return;
                }
            }
            if self.ignores_siblings && !is_old {
                let mut siblings = schema.take();
                let reference = siblings.as_object_mut().and_then(|all| all.remove("$ref"));
                let mut parts = siblings["allOf"].as_array().cloned().unwrap_or_default();
                parts.push(json!({ "$ref": reference }));
                siblings["allOf"] = parts.into();
                *schema = siblings;
            }
        });
    }

    /// The file that `target` names, unless it is remote.
    fn locate(&self, target: &str, directory: &Path) -> Option<PathBuf> {
        let within = (self.base.as_deref()).and_then(|base| target.strip_prefix(base));
        let (directory, relative) = match within {
            Some(relative) => (&*self.directory, relative),
            None if target.contains(':') || target.starts_with("//") => return None,
            None => (directory, target),
        };
        Some(directory.join(&*percent_decode_str(relative).decode_utf8_lossy()))
    }

    fn load(&mut self, path: &Path) -> Result<String, String> {
        let unreadable = |cause: &dyn std::fmt::Display| format!("cannot be read: {cause}");
        let path = path.canonicalize().map_err(|cause| unreadable(&cause))?;
        if let Some(pointer) = self.pointers.get(&path) {
            return Ok(pointer.clone());
        }
        if !path.starts_with(&self.directory) {
            return Err("leads out of the schema's folder".into());
        }
        if !path.is_file() {
            return Err("is not a file".into());
        }
        let bytes = std::fs::read(&path).map_err(|cause| unreadable(&cause))?;
        let file = input::json(&bytes).map_err(|cause| unreadable(&cause))?;
        // The last step names the type: `colour.schema.json` becomes `Colour`.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split('.').find(|part| !part.is_empty()).unwrap_or("_");
        let stem = stem.replace(['~', '%', '#'], "_");
        let pointer = format!("/x-files/{}/$defs/{stem}", self.pointers.len());
        self.pointers.insert(path.clone(), pointer.clone());
        self.pending.push((path, file));
        Ok(pointer)
    }
}
