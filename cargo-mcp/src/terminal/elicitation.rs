//! Prompts the user for a server's elicitations, line by line, so that a pipe can respond too.

use std::io::IsTerminal;

use console::style;
use mcp_codegen::input::alternatives;
use mcp_sdk::types::{ElicitAction, ElicitRequestFormParams, ElicitRequestUrlParams, ElicitResult};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::{note, progress, text, write_stderr};
use crate::arguments;

/// Held for a whole elicitation, since a server may send several at once.
static STDIN_LOCK: Mutex<()> = Mutex::new(());

pub(crate) async fn elicit_form(request: ElicitRequestFormParams) -> ElicitResult {
    run_dialogue(request.message, move || {
        let schema = Value::Object(request.requested_schema);
        let required: Vec<_> = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        let mut fields: Vec<_> = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .collect();
        fields.sort_by_key(|(name, _)| {
            required
                .iter()
                .position(|required| required == name)
                .unwrap_or(usize::MAX)
        });
        if !confirm(if fields.is_empty() {
            "Accept?"
        } else {
            "Answer it?"
        })? {
            return Some(ElicitResult::new(ElicitAction::Decline));
        }
        let mut content = Map::new();
        for (name, property) in fields {
            let value = read_field(name, property, &schema, required.contains(&name.as_str()))?;
            content.extend(value.map(|value| (name.clone(), value)));
        }
        Some(ElicitResult::new(ElicitAction::Accept).with_content(content))
    })
    .await
}

/// The user opens the page. Nothing here follows a server's URL.
pub(crate) async fn elicit_url(request: ElicitRequestUrlParams) -> ElicitResult {
    run_dialogue(request.message, move || {
        note(&format!(
            "It wants you to open {}",
            text::escape_line(&request.url)
        ));
        let action = if confirm("Have you opened it?")? {
            ElicitAction::Accept
        } else {
            ElicitAction::Decline
        };
        Some(ElicitResult::new(action))
    })
    .await
}

/// `dialogue` returns `None` at the end of the input, which cancels the elicitation.
async fn run_dialogue(
    message: String,
    dialogue: impl FnOnce() -> Option<ElicitResult> + Send + 'static,
) -> ElicitResult {
    let task = tokio::task::spawn_blocking(move || {
        let _guard = STDIN_LOCK.lock();
        progress::pause(true);
        write_stderr(&format!(
            "{} {}\n",
            style("The server asks:").for_stderr().bold(),
            text::escape_block(&message)
        ));
        let answer = dialogue();
        progress::pause(false);
        answer
    });
    (task.await.ok().flatten()).unwrap_or_else(|| ElicitResult::new(ElicitAction::Cancel))
}

fn confirm(question: &str) -> Option<bool> {
    loop {
        match read_line(&format!("{question} [y/n]"))?
            .trim()
            .to_ascii_lowercase()
            .as_str()
        {
            "y" | "yes" => return Some(true),
            "n" | "no" => return Some(false),
            _ => note("Type y or n."),
        }
    }
}

/// The value of one field, unless it is omitted.
fn read_field(
    name: &str,
    property: &Value,
    form: &Value,
    is_required: bool,
) -> Option<Option<Value>> {
    let is_list = property["type"] == "array";
    let single = if is_list {
        &property["items"]
    } else {
        property
    };
    let forms = alternatives(form, single);
    if let Some(description) = property["description"].as_str() {
        note(description);
    }
    for (_, choice) in forms.iter().filter(|_| forms.len() > 1) {
        if let (Some(value), Some(title)) = (choice["enum"][0].as_str(), choice["title"].as_str()) {
            note(&text::escape_line(&format!("  {value}: {title}")));
        }
    }
    let default = property.get("default").filter(|default| !default.is_null());
    let mut prompt = format!(
        "{} ({}",
        property["title"].as_str().unwrap_or(name),
        arguments::describe_expected(&forms)
    );
    prompt += if is_list {
        "; several, with commas"
    } else {
        ""
    };
    prompt += &match default {
        Some(default) => format!("; default {default}):"),
        None if is_required => "):".to_owned(),
        None => "; optional):".to_owned(),
    };
    loop {
        let line = read_line(&prompt)?;
        let typed = match line.trim() {
            "" if is_required && default.is_none() => Err("is required".to_owned()),
            "" => return Some(default.cloned()),
            answer if is_list => arguments::parse_values(
                &answer.split(',').map(str::trim).collect::<Vec<_>>(),
                property,
                form,
            ),
            answer => arguments::parse_values(&[answer], property, form),
        };
        match typed.and_then(|value| check_bounds(value, property)) {
            Ok(value) => return Some(Some(value)),
            Err(error) => note(&format!("This {error}.")),
        }
    }
}

/// Checked here, because a rejection by the server would discard the whole form.
fn check_bounds(value: Value, property: &Value) -> Result<Value, String> {
    let (size, min, max, unit) = match &value {
        Value::Number(number) => (
            number.as_f64().unwrap_or_default(),
            "minimum",
            "maximum",
            "",
        ),
        Value::String(text) => (
            text.chars().count() as f64,
            "minLength",
            "maxLength",
            " characters",
        ),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items"),
        _ => return Ok(value),
    };
    match (property[min].as_f64(), property[max].as_f64()) {
        (Some(min), _) if size < min => Err(format!("must be at least {min}{unit}")),
        (_, Some(max)) if size > max => Err(format!("must be at most {max}{unit}")),
        _ => Ok(value),
    }
}

fn read_line(prompt: &str) -> Option<String> {
    write_stderr(&format!(
        "{} ",
        style(text::escape_line(prompt)).for_stderr().cyan()
    ));
    let mut line = String::new();
    let has_line = std::io::stdin()
        .read_line(&mut line)
        .is_ok_and(|length| length > 0);
    if !has_line || !std::io::stdin().is_terminal() {
        write_stderr("\n");
    }
    has_line.then_some(line)
}
