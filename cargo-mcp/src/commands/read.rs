//! `cargo mcp read`

use mcp_sdk::{CallError, Client};
use serde_json::json;

use crate::connect::{Purpose, connect};
use crate::failure::{Failure, Outcome, find_similar};
use crate::source::Options;
use crate::terminal::content::Format;
use crate::terminal::{self, progress, text};

const USAGE: &str = "\
cargo mcp read [OPTIONS] <SOURCE> <URI> [NAME=VALUE]...
       cargo mcp read [OPTIONS] <URI> [NAME=VALUE]... -- <COMMAND>...";

const EXAMPLES: &str = "\
Examples:
  cargo mcp read http://127.0.0.1:8080/mcp notes://today
  cargo mcp read http://127.0.0.1:8080/mcp 'notes://{title}' title='to do'
  cargo mcp read images://logo --raw -- python server.py > logo.png";

/// Read a resource
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub(crate) struct Read {
    /// A URL or a name with --config, then a URI, or a URI template and its variables
    #[arg(value_name = "SOURCE URI NAME=VALUE")]
    words: Vec<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

impl Read {
    pub(super) async fn run(self) -> Outcome {
        self.format.check()?;
        let (server, template, pairs) = self.options.split_target(&self.words, "URI")?;
        let variables = parse_variables(template, pairs)?;
        let client = connect(server, &self.options, Purpose::Call).await?;
        let call = match variables.is_empty() {
            true => client.resources().read(template),
            false => client.resources().read_template(template, &variables),
        };
        let result = match call.on_progress(progress::show).await {
            Ok(result) => json!(result),
            Err(error) => return Err(with_suggestion(error, &client, template).await),
        };
        progress::clear();
        if self.format.json {
            return terminal::print_line(&text::format_json(&result));
        }
        let mut contents = result["contents"].as_array().into_iter().flatten();
        contents.try_for_each(|contents| self.format.print(contents))
    }
}

/// The values in `pairs`, checked against the variables of `template`.
fn parse_variables(
    template: &str,
    pairs: &[String],
) -> Outcome<serde_json::Map<String, serde_json::Value>> {
    let (mut properties, mut required) = (serde_json::Map::new(), Vec::new());
    for (expression, _) in template
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split_once('}'))
    {
        for variable in expression
            .trim_start_matches(['+', '#', '.', '/', ';', '?', '&'])
            .split(',')
        {
            let name = variable.split([':', '*']).next().unwrap_or_default();
            let string = json!({ "type": "string" });
            properties.insert(
                name.to_owned(),
                if variable.ends_with('*') {
                    json!({ "items": string })
                } else {
                    string
                },
            );
            required.extend((!expression.starts_with(['?', '&'])).then_some(name));
        }
    }
    let schema =
        json!({ "properties": properties, "required": required, "additionalProperties": false });
    crate::arguments::parse_arguments(serde_json::Map::new(), pairs, &schema)
}

/// A list need not have every resource, so it is fetched only after an error.
async fn with_suggestion(error: CallError, client: &Client, uri: &str) -> Failure {
    let is_rpc_error = matches!(error, CallError::Rpc(_));
    let message = match Failure::from(error) {
        Failure::Usage(message) if is_rpc_error => message,
        failure => return failure,
    };
    let fixed = client
        .resources()
        .list()
        .await
        .into_iter()
        .flatten()
        .map(|resource| resource.uri);
    let templates = client
        .resources()
        .templates()
        .await
        .into_iter()
        .flatten()
        .map(|template| template.uri_template);
    let known: Vec<_> = fixed
        .chain(templates)
        .filter(|known| known != uri)
        .collect();
    match find_similar(uri, &known.iter().map(String::as_str).collect::<Vec<_>>()) {
        Some(nearest) => Failure::Usage(format!(
            "{message}; did you mean `{}`?",
            text::escape_line(nearest)
        )),
        None => Failure::Usage(message),
    }
}
