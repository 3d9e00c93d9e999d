//! Writes sets of revisions as ranges, so that a new revision changes only what it has changed.
//!
//! A range is `first..last`, with both included, or `first..` if it reaches the newest revision.

use serde_json::{Value, json};

use crate::{Error, schema};

/// The format of the model's file. In memory, and in files of format 1, each set is a list.
const FORMAT: u64 = 2;

/// The model as it is stored.
pub fn to_file(model: &Value) -> Value {
    let mut file = model.clone();
    let all = schema::strings(&model["x-revisions"]);
    each_set(&mut file, &mut |set| {
        let ranges = ranges(set, &all).into_iter();
        let texts = ranges.map(|(first, last)| format!("{first}..{}", last.unwrap_or_default()));
        *set = json!(texts.collect::<Vec<_>>().join(" "));
    });
    file["x-format"] = json!(FORMAT);
    file
}

/// The model that `file` stores.
///
/// # Errors
///
/// If the file is of a later format.
pub fn from_file(mut file: Value) -> Result<Value, Error> {
    if !matches!(file["x-format"].as_u64(), Some(1..=FORMAT)) {
        return Err(Error::new(format!(
            "the model has format {}; run `cargo xtask import`",
            file["x-format"]
        )));
    }
    expand_ranges(&mut file);
    file["x-format"] = json!(1);
    Ok(file)
}

/// Replaces the ranges in `model` with lists.
pub(super) fn expand_ranges(model: &mut Value) {
    let all = model["x-revisions"].clone();
    each_set(model, &mut |set| {
        let Some(text) = set.as_str() else { return };
        let holds = |revision: &&str| {
            let mut ranges = text.split(' ').filter_map(|range| range.split_once(".."));
            ranges.any(|(first, last)| first <= *revision && (last.is_empty() || *revision <= last))
        };
        *set = schema::strings(&all).into_iter().filter(holds).collect();
    });
}

/// The first and last of each run of `all` that is in `set`. The newest revision ends no run.
pub(super) fn ranges<'a>(set: &Value, all: &[&'a str]) -> Vec<(&'a str, Option<&'a str>)> {
    let members = schema::strings(set);
    let runs = all.split(|revision| !members.contains(revision));
    runs.filter_map(|run| {
        let last = run.last().filter(|last| Some(*last) != all.last());
        Some((*run.first()?, last.copied()))
    })
    .collect()
}

fn each_set(model: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    for (_, method) in model["x-methods"].as_object_mut().into_iter().flatten() {
        visit(&mut method["revisions"]);
    }
    for (_, definition) in model["$defs"].as_object_mut().into_iter().flatten() {
        schema::walk(definition, &mut |schema| {
            schema.get_mut("x-revisions").map(&mut *visit);
        });
    }
}
