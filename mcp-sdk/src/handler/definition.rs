//! Builds handlers from the options of the attribute macros.

use std::sync::Arc;
use std::time::Duration;

use mcp_types::{
    Icon, JsonObject, Prompt, PromptArgument, Resource, ResourceTemplate, Tool, ToolAnnotations,
};
use serde_json::Value;

use super::completion::Completer;
use super::descriptor::{DefinitionError, Generate, Need};
use super::endpoint::{Endpoint, Run, TaskMode};
use super::listing::Listing;
use super::method::MethodHandler;
use super::parameter::{self, Parameter};
use super::prompt::PromptHandler;
use super::rate_limit::RateLimit;
use super::resource::ResourceHandler;
use super::setting::Setting;
use super::tool::ToolHandler;
use crate::limits::Bounded;
use mcp_protocol::keys;
use mcp_protocol::uri_template::UriTemplate;
use mcp_schema::{self as schema, Input, InputType, SchemaOptions};

/// The options of an attribute. Those of another kind of attribute stay at their defaults.
#[derive(Default)]
pub struct Definition {
    pub name: &'static str,
    pub title: Option<String>,
    /// The lines of the doc comment.
    pub docs: &'static [&'static str],
    pub description: Option<String>,
    pub icons: Vec<Icon>,
    /// A block's entries, and then its method's.
    pub meta: Vec<Value>,
    pub scopes: Vec<String>,
    pub parameters: &'static [Parameter],
    pub needs: &'static [Need],
    pub raw_schema: bool,
    pub allow_unknown_arguments: bool,
    pub timeout: Setting<Duration>,
    pub rate_limit: Setting<(u32, Duration)>,
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
    pub task: Option<TaskMode>,
    pub replay: bool,
    pub completers: Vec<(&'static str, Completer)>,
    pub uri: &'static str,
    pub mime_type: Option<String>,
    pub cache: Setting<Duration>,
    pub public: bool,
    pub notification: bool,
    pub long_lived: bool,
    pub subject: Option<String>,
}

// The arguments of a function that takes none. A doc comment here would reach the schema.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(expecting = "an object of arguments")]
pub struct NoArguments {}

/// The output schema that a tool's return type implies.
pub struct OutputSchema {
    /// The schema of the value or item, unless it is sent as content.
    pub generate: Option<Generate>,
    pub streams: bool,
}

/// The fields that all four kinds of list entry have.
macro_rules! describe {
    ($entry:ident, $definition:ident) => {
        $entry.title = $definition.title.take();
        $entry.description = $definition.description();
        $entry.icons =
            Some(std::mem::take(&mut $definition.icons)).filter(|icons| !icons.is_empty());
        $entry.meta = $definition.meta();
    };
}

impl Definition {
    pub fn tool(mut self, input: InputType, output: OutputSchema, run: Run) -> ToolHandler {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if !((1..=128).contains(&self.name.len()) && self.name.bytes().all(is_allowed)) {
            self.fail(
                "hosts refuse this tool name; use 1 to 128 ASCII letters, digits, `_`, `-` or `.`",
            );
        }
        let (input, _) = self.input(input);
        let mut tool = Tool::new(self.name, input.published_schema().clone());
        describe!(tool, self);
        tool.output_schema = output
            .generate
            .map(|generate| schema::derive_output_schema(generate, !self.raw_schema));
        if output.streams {
            tool.output_schema = tool.output_schema.map(schema::wrap_in_array);
            tool.meta
                .get_or_insert_default()
                .insert(keys::STREAM.to_owned(), true.into());
        }
        let mut hints = ToolAnnotations::default();
        hints.read_only_hint = self.read_only;
        hints.destructive_hint = self.destructive;
        hints.idempotent_hint = self.idempotent;
        hints.open_world_hint = self.open_world;
        tool.annotations = Some(hints).filter(|hints| *hints != ToolAnnotations::default());
        let handler =
            ToolHandler::assemble(tool, input, run).unwrap_or_else(|error| panic!("{error}"));
        ToolHandler(self.apply_options(handler.0))
    }

    pub fn prompt(mut self, input: InputType, run: Run) -> PromptHandler {
        let (input, order) = self.input(input);
        let mut prompt = Prompt::new(self.name);
        describe!(prompt, self);
        prompt.arguments = Some(prompt_arguments(input.published_schema(), &order))
            .filter(|arguments| !arguments.is_empty());
        PromptHandler(self.apply_options(Endpoint::new(Listing::Prompt(prompt), input, run)))
    }

    pub fn resource(
        mut self,
        input: InputType,
        default_mime_type: Option<&str>,
        run: Run,
    ) -> ResourceHandler {
        let (input, names) = self.input(input);
        let parsed = UriTemplate::parse(self.uri).unwrap_or_else(|error| self.fail(error));
        self.check_variables(&parsed, &names);
        let mime_type = self
            .mime_type
            .take()
            .or(default_mime_type.map(str::to_owned));
        let has_variables = parsed.variables().next().is_some();
        let pattern = has_variables.then(|| Arc::new(parsed));
        let listing = if pattern.is_none() {
            let mut resource = Resource::new(self.uri, self.name);
            describe!(resource, self);
            resource.mime_type = mime_type;
            Listing::Resource(resource)
        } else {
            let mut template = ResourceTemplate::new(self.uri, self.name);
            describe!(template, self);
            template.mime_type = mime_type;
            Listing::Template(template)
        };
        let mut endpoint = Endpoint::new(listing, input, super::resource::reject_path_escapes(run));
        endpoint.descriptor_mut().pattern = pattern;
        ResourceHandler(self.apply_options(endpoint))
    }

    pub fn method(mut self, input: InputType, run: Run) -> MethodHandler {
        let (input, _) = self.input(input);
        let listing = Listing::Method {
            name: self.name.to_owned(),
            is_notification: self.notification,
        };
        let mut endpoint = Endpoint::new(listing, input, run);
        endpoint.is_long_lived = self.long_lived;
        endpoint.subject = self.subject.take();
        MethodHandler(self.apply_options(endpoint))
    }

    /// The input, and the names of the arguments in the order of the parameters.
    fn input(&self, input: InputType) -> (Input, Vec<String>) {
        let names = parameter::names(self.parameters).unwrap_or_else(|clash| self.fail(clash));
        let flattened_types = self
            .parameters
            .iter()
            .filter_map(|parameter| match parameter {
                Parameter::Flattened(_, input) => Some(*input),
                _ => None,
            });
        let options = SchemaOptions {
            is_raw: self.raw_schema,
            allows_unknown_keys: self.allow_unknown_arguments,
            flattened_types: &Vec::from_iter(flattened_types),
        };
        let input = Input::from_type(input, options);
        (input.unwrap_or_else(|error| self.fail(error)), names)
    }

    /// The macro can compare only string literals, so constants are checked here.
    fn check_variables(&self, template: &UriTemplate, names: &[String]) {
        if matches!(self.parameters, [Parameter::Whole(_)]) {
            return;
        }
        let uri = self.uri;
        if let Some(name) = names
            .iter()
            .find(|name| template.variables().all(|it| it != *name))
        {
            self.fail(format!("`{uri}` has no variable for the argument `{name}`"));
        }
        if let Some(variable) = template
            .variables()
            .find(|it| names.iter().all(|name| name != it))
        {
            self.fail(format!("no parameter takes `{{{variable}}}` of `{uri}`"));
        }
    }

    fn meta(&mut self) -> Option<JsonObject> {
        let mut all = None;
        for entries in std::mem::take(&mut self.meta) {
            let Value::Object(entries) = entries else {
                self.fail("its `meta` must be a JSON object");
            };
            all.get_or_insert_with(JsonObject::new).extend(entries);
        }
        all
    }

    fn setting<T: Copy>(&self, option: &str, setting: &Setting<T>) -> Option<T> {
        let fail = |reason| self.fail(format!("its `{option}` {reason}"));
        setting.0.as_ref().copied().unwrap_or_else(fail)
    }

    /// A definition is source code, so an error in it is a bug, and panics at startup.
    fn fail(&self, reason: impl std::fmt::Display) -> ! {
        panic!("{}", DefinitionError::new(self.name, reason))
    }

    fn description(&self) -> Option<String> {
        let text = self
            .description
            .clone()
            .unwrap_or_else(|| unindent(self.docs));
        Some(text).filter(|text| !text.is_empty())
    }

    fn apply_options(self, mut endpoint: Endpoint) -> Endpoint {
        // RFC 6749, section 3.3. Scopes are sent in a header, quoted and space-separated.
        let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
        if let Some(scope) = self
            .scopes
            .iter()
            .find(|it| it.is_empty() || !it.bytes().all(is_allowed))
        {
            self.fail(format!(
                "{scope:?} is not one scope: give each a string of its own, with no spaces"
            ));
        }
        endpoint.timeout = self.setting("timeout", &self.timeout).map(Bounded::bounded);
        endpoint.rate_limit = (self.setting("rate_limit", &self.rate_limit))
            .map(|(calls, period)| Arc::new(RateLimit::new(calls, period)));
        let descriptor = endpoint.descriptor_mut();
        descriptor.cache = self.setting("cache", &self.cache).unwrap_or_default();
        descriptor.cache_public = self.public;
        descriptor.needs = self.needs;
        descriptor.allows_unknown_arguments = self.allow_unknown_arguments;
        descriptor.scopes = self.scopes;
        endpoint.task = self.task;
        endpoint.replay = self.replay || self.idempotent == Some(true);

        for (argument, complete) in self.completers {
            endpoint.add_completer(argument.to_owned(), move |request| complete(request));
        }
        endpoint
    }
}

/// A doc comment as rustdoc reads it: without the common indent, or the stars of a block comment.
fn unindent(docs: &[&str]) -> String {
    let mut lines = Vec::new();
    for doc in docs {
        let starred = doc
            .lines()
            .skip(1)
            .all(|line| line.trim().is_empty() || line.trim_start().starts_with('*'));
        for (number, line) in doc.split('\n').enumerate() {
            let line = if starred && number > 0 {
                line.trim_start().strip_prefix('*').unwrap_or_default()
            } else {
                line
            };
            lines.push(line.trim_end());
        }
    }
    let indent = |line: &&str| {
        line.bytes()
            .take_while(|byte| matches!(byte, b' ' | b'\t'))
            .count()
    };
    let common = lines
        .iter()
        .filter(|line| !line.is_empty())
        .map(indent)
        .min()
        .unwrap_or_default();
    let lines: Vec<_> = lines
        .iter()
        .map(|line| line.get(common..).unwrap_or_default())
        .collect();
    lines.join("\n").trim().to_owned()
}

/// The arguments of a prompt, in the order of the function's parameters.
fn prompt_arguments(schema: &JsonObject, order: &[String]) -> Vec<PromptArgument> {
    let required = schema.get("required").and_then(Value::as_array);
    let Some(properties) = schema.get("properties").and_then(Value::as_object) else {
        return Vec::new();
    };
    let others = properties.iter().filter(|(name, _)| !order.contains(name));
    others
        .chain(
            order
                .iter()
                .filter_map(|name| properties.get_key_value(name)),
        )
        .map(|(name, property)| {
            let mut argument = PromptArgument::new(name.clone());
            argument.title = property["title"].as_str().map(str::to_owned);
            argument.description = property["description"].as_str().map(str::to_owned);
            argument.required =
                Some(required.is_some_and(|required| required.iter().any(|other| other == name)));
            argument
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::unindent;

    #[test]
    fn doc_comments_lose_their_indent_and_stars() {
        assert_eq!(unindent(&[" One.", "", "   - two"]), "One.\n\n  - two");
        assert_eq!(unindent(&["\n * One.\n *\n * Two.\n "]), "One.\n\nTwo.");
        assert_eq!(unindent(&[" * a list item"]), "* a list item");
    }
}
