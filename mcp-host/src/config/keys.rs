//! Classifies the keys of an entry, so that no restriction is skipped and every unused key is reported.

use serde_json::Value;

use super::filter::ToolFilter;
use super::syntax::{iter_members, normalize_key};

/// The keys that are applied, besides tool filters and the timeout.
const APPLIED_KEYS: &[&str] = &[
    "args",
    "bearer_token_env_var",
    "command",
    "cwd",
    "disabled",
    "enabled",
    "env",
    "envFile",
    "env_http_headers",
    "env_vars",
    "environment",
    "headers",
    "httpUrl",
    "http_headers",
    "serverUrl",
    "url",
];

/// Keys that describe an entry and do not change how it runs.
const DESCRIPTIVE_KEYS: &[&str] = &[
    "description",
    "gallery",
    "name",
    "source",
    "type",
    "version",
];

/// What precedes `tools` in the key of an allowlist, in any spelling: `allowedTools`, `enabled_tools`.
const ALLOW_PREFIXES: &[&str] = &["allow", "allowed", "enabled", "include", "included"];
const DENY_PREFIXES: &[&str] = &[
    "blocked",
    "denied",
    "deny",
    "disabled",
    "disallowed",
    "exclude",
    "excluded",
];

/// A key that contains one of these requests a restriction that this library cannot enforce.
const UNSUPPORTED_RESTRICTIONS: &[&str] = &[
    "sandbox",
    "permissions",
    "toolfilter",
    "allowlist",
    "denylist",
    "blocklist",
];

/// Validates the keys of an entry and returns its tool filter.
pub(super) fn read_restrictions(fields: &Value) -> Result<ToolFilter, String> {
    let mut filter = ToolFilter::default();
    for (key, value) in fields.as_object().ok_or("the entry is not an object")? {
        let normalized = normalize_key(key);
        // A misspelled `disabled` would otherwise start a server that is meant to be off.
        match APPLIED_KEYS
            .iter()
            .find(|known| normalize_key(known) == normalized)
        {
            Some(known) if known != key => {
                return Err(format!("there is `{key}`; write `{known}`"));
            }
            Some(&"disabled" | &"enabled") if !value.is_boolean() && !value.is_null() => {
                return Err(format!(
                    "`{key}` is not true or false; write it without quotes"
                ));
            }
            _ => {}
        }
        let is_unsupported = UNSUPPORTED_RESTRICTIONS.iter().any(|word| normalized.contains(word))
            // Codex runs such a server in a remote executor.
            || (key == "environment_id" && value != "local");
        if is_unsupported && is_set(value) {
            return Err(format!(
                "`{key}` requests a sandbox or another restriction that only its host can enforce; to run the server without it, remove the key"
            ));
        }
        filter = match value {
            Value::Null => filter,
            Value::Object(_) if normalized == "tools" => apply_tool_table(filter, value)?,
            _ => apply_tool_list(filter, key, &normalized, value)?,
        };
    }
    Ok(filter)
}

/// Whether the normalized key is that of an allowlist (`true`) or of a denylist (`false`).
fn classify_tool_list(normalized_key: &str) -> Option<bool> {
    match normalized_key.strip_suffix("tools")? {
        "" => Some(true),
        prefix if ALLOW_PREFIXES.contains(&prefix) => Some(true),
        prefix => DENY_PREFIXES.contains(&prefix).then_some(false),
    }
}

fn apply_tool_list(
    filter: ToolFilter,
    key: &str,
    normalized_key: &str,
    value: &Value,
) -> Result<ToolFilter, String> {
    let Some(is_allowlist) = classify_tool_list(normalized_key) else {
        return Ok(filter);
    };
    let names: Option<Vec<_>> = match value {
        Value::Array(items) => items.iter().map(Value::as_str).collect(),
        _ => (value == "*").then(|| vec!["*"]),
    };
    let names = names.ok_or_else(|| format!("`{key}` is not an array of tool names"))?;
    // Gemini CLI allows a signature after a name, as in `read(path)`.
    let names = names
        .into_iter()
        .map(|name| name.split_once('(').map_or(name, |parts| parts.0));
    Ok(match is_allowlist {
        true => filter.only(names),
        false => filter.except(names),
    })
}

/// `tools` as an object: `include` and `exclude` lists, or settings by tool name.
fn apply_tool_table(filter: ToolFilter, table: &Value) -> Result<ToolFilter, String> {
    iter_members(table).try_fold(filter, |filter, (key, value)| {
        let list_key = normalize_key(key) + "tools";
        match value {
            Value::Bool(false) => Ok(filter.except([key])),
            Value::Object(_) if is_disabled(value) => Ok(filter.except([key])),
            Value::Bool(true) | Value::Object(_) => Ok(filter),
            _ if classify_tool_list(&list_key).is_some() => {
                apply_tool_list(filter, &format!("tools.{key}"), &list_key, value)
            }
            _ => Err(format!("`tools.{key}` is not true, false or an object")),
        }
    })
}

pub(super) fn is_disabled(fields: &Value) -> bool {
    fields["disabled"] == true || fields["enabled"] == false
}

/// Whether the key has a value that may affect its host and has no effect here.
pub(super) fn is_ignored(key: &str, value: &Value) -> bool {
    let has_tool_settings = iter_members(value).any(|(_, settings)| {
        iter_members(settings).any(|(key, _)| key != "enabled" && key != "disabled")
    });
    let is_applied = APPLIED_KEYS.contains(&key)
        || (classify_tool_list(&normalize_key(key)).is_some() && !has_tool_settings);
    is_set(value) && !is_applied && !DESCRIPTIVE_KEYS.contains(&key)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Object(members) => !members.is_empty(),
        _ => true,
    }
}
