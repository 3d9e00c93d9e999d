//! Compares prompts, resources and templates.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Change;
use crate::ToolList;

/// A list that holds only tools says nothing about the rest, so the rest is then not compared.
pub(super) fn compare(old: &ToolList, new: &ToolList, changes: &mut Vec<Change>) {
    if !old.has_more_than_tools() {
        return;
    }
    let kinds = [
        ("prompts", "prompt", "name", old.prompts(), new.prompts()),
        (
            "resources",
            "resource",
            "uri",
            old.resources(),
            new.resources(),
        ),
        (
            "resources",
            "template",
            "uriTemplate",
            old.resource_templates(),
            new.resource_templates(),
        ),
    ];
    for (prefix, noun, key, old, new) in kinds {
        let path =
            |entry: &Value| format!("{prefix}/{}", entry["name"].as_str().unwrap_or_default());
        let mut added = index_by(key, new);
        for (id, before) in index_by(key, old) {
            match added.remove(id) {
                Some(after) => compare_arguments(before, after, &path(before), changes),
                None => changes.push(Change::new(
                    true,
                    &path(before),
                    format!("the {noun} `{id}` was removed"),
                )),
            }
        }
        for (id, entry) in added {
            changes.push(Change::new(
                false,
                &path(entry),
                format!("the {noun} `{id}` was added"),
            ));
        }
    }
}

fn compare_arguments(old: &Value, new: &Value, path: &str, changes: &mut Vec<Change>) {
    let [old, mut new] = [old, new].map(|prompt| {
        index_by(
            "name",
            prompt["arguments"].as_array().map_or(&[], Vec::as_slice),
        )
    });
    let requiredness = |argument: &Value| {
        if argument["required"] == true {
            "required"
        } else {
            "optional"
        }
    };
    let mut record = |is_breaking, name: &str, description: String| {
        changes.push(Change::new(
            is_breaking,
            &format!("{path}/arguments/{name}"),
            description,
        ));
    };
    for (name, before) in old {
        match new.remove(name).map(requiredness) {
            Some(now) if now == requiredness(before) => {}
            Some(now) => record(now == "required", name, format!("it is now {now}")),
            None => record(
                true,
                name,
                format!("the {} argument was removed", requiredness(before)),
            ),
        }
    }
    for (name, now) in new
        .into_iter()
        .map(|(name, argument)| (name, requiredness(argument)))
    {
        record(
            now == "required",
            name,
            format!("the {now} argument was added"),
        );
    }
}

fn index_by<'a>(key: &str, entries: &'a [Value]) -> BTreeMap<&'a str, &'a Value> {
    entries
        .iter()
        .filter_map(|entry| Some((entry[key].as_str()?, entry)))
        .collect()
}
