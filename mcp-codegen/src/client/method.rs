//! One tool as a method of the trait.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use serde_json::{Value, json};

use crate::normal::{Namespace, Normalizer, Producer, prose};
use crate::previous::Previous;
use crate::tools::Tool;
use crate::{Warning, rust, schema};

const ARGUMENTS: &str = "Arguments";
/// With more parameters than this, a call is easier to read with a struct.
const MOST_PARAMETERS: usize = 3;

/// The protocol's name for each hint, and the attribute's.
const HINTS: &[(&str, &str)] = &[
    ("readOnlyHint", "read_only"),
    ("destructiveHint", "destructive"),
    ("idempotentHint", "idempotent"),
    ("openWorldHint", "open_world"),
];

pub(super) struct Method<'a> {
    tool: Tool<'a>,
    /// The name of the method, and of the module of its types.
    ident: Ident,
    /// The plain parameters with their docs, unless the method takes `Arguments`.
    parameters: Option<Vec<(TokenStream, String)>>,
    /// `Output`, or a stream's `Item`, unless the result is untyped.
    result: Option<&'static str>,
    pub(super) space: Namespace,
}

impl<'a> Method<'a> {
    pub(super) fn new(tool: Tool<'a>, identifier: &str, previous: &Previous) -> Self {
        let mut space = Namespace::default();
        let result = match tool.output() {
            _ if tool.streams() => Some("Item"),
            Some(_) => Some("Output"),
            None => None,
        };
        // The arguments must not take the result's name.
        space
            .definitions
            .extend(result.map(|name| (name.to_owned(), json!({}))));

        let input = &tool.0["inputSchema"];
        let parameters = if takes_nothing(input) {
            Some(Vec::new())
        } else {
            let path = format!("{}/inputSchema", tool.name());
            Normalizer::new(input, ARGUMENTS, &path, Producer::User, &mut space).object_root(input);
            previous.keep_order(identifier, &mut space.definitions);
            plain_parameters(&space.definitions[ARGUMENTS])
        };
        if parameters.is_some() {
            space.definitions.remove(ARGUMENTS);
        }

        if let Some(name) = result {
            space.definitions.remove(name);
            let schema = tool.output().unwrap_or(&Value::Null);
            let schema = if tool.streams() {
                &schema["items"]
            } else {
                schema
            };
            let path = format!("{}/outputSchema", tool.name());
            Normalizer::new(
                &tool.0["outputSchema"],
                name,
                &path,
                Producer::Server,
                &mut space,
            )
            .root(schema);
            previous.keep_order(identifier, &mut space.definitions);
            // The macro reads a `String` from the text blocks, where this one is quoted JSON.
            if let Some(output) = space
                .definitions
                .get_mut("Output")
                .filter(|_| name == "Output")
                && output["type"] == "string"
            {
                output["x-newtype"] = json!(true);
            }
        }
        Self {
            tool,
            ident: format_ident!("{identifier}"),
            parameters,
            result,
            space,
        }
    }

    /// Gives up on the types of this one tool.
    pub(super) fn untype(&mut self, cause: &str) {
        let definitions = &mut self.space.definitions;
        definitions.clear();
        if self.parameters.is_none() {
            definitions.insert(ARGUMENTS.into(), json!({ "type": "object" }));
        }
        definitions.extend(self.result.map(|name| (name.to_owned(), json!({}))));
        self.space.warnings = vec![Warning::new(self.tool.name(), cause)];
    }

    pub(super) fn signature(&self) -> TokenStream {
        let (ident, name) = (&self.ident, self.tool.name());
        let hints = HINTS.iter().filter_map(|(hint, option)| {
            let option = format_ident!("{option}");
            self.tool.hint(hint).map(|is_set| {
                if is_set {
                    quote!(#option)
                } else {
                    quote!(#option = false)
                }
            })
        });
        let parameters = match &self.parameters {
            Some(plain) => plain
                .iter()
                .map(|(parameter, _)| parameter.clone())
                .collect(),
            None => vec![quote!(#[mcp(flatten)] arguments: #ident::Arguments)],
        };
        let function = quote!(fn #ident(&self #(, #parameters)*));
        let signature = match self.result {
            Some("Item") => quote!(#function -> impl ::mcp_sdk::Stream<Item = #ident::Item>),
            Some(_) => quote!(async #function -> #ident::Output),
            None => quote!(async #function -> ::mcp_sdk::types::CallToolResult),
        };
        let docs = rust::docs(&self.docs().into());
        quote!(#(#docs)* #[mcp_tool(name = #name #(, #hints)*)] #signature;)
    }

    fn docs(&self) -> String {
        let described = self
            .parameters
            .iter()
            .flatten()
            .map(|(_, docs)| docs.clone());
        let paragraphs = std::iter::once(prose::markdown(self.tool.summary())).chain(described);
        paragraphs
            .filter(|docs| !docs.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

/// The specification lets a tool with no parameters say just `{"type": "object"}`.
fn takes_nothing(input: &Value) -> bool {
    let is_idle = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" | "required" => *value == json!({}) || *value == json!([]),
        "additionalProperties" => *value == false,
        "type" => value == "object",
        "$ref" | "allOf" | "anyOf" | "oneOf" | "patternProperties" | "then" | "else" => false,
        _ => true,
    };
    input.as_object().into_iter().flatten().all(is_idle)
}

/// A parameter for each argument, if they are few, all required, and all of simple types.
fn plain_parameters(arguments: &Value) -> Option<Vec<(TokenStream, String)>> {
    let order = schema::strings(&arguments["x-new"]);
    let is_complete = order.len() == arguments["properties"].as_object()?.len();
    if !is_complete || order.len() > MOST_PARAMETERS || arguments["additionalProperties"] == true {
        return None;
    }
    let parameters = order.into_iter().map(|field| {
        let property = &arguments["properties"][field];
        let ty = match property["type"].as_str()? {
            "boolean" => quote!(bool),
            "integer" if property["minimum"] == 0 => quote!(u64),
            "integer" => quote!(i64),
            "number" => quote!(::mcp_sdk::types::Number),
            "string" => quote!(String),
            _ => return None,
        };
        let (ident, name) = (format_ident!("{field}"), property["x-name"].as_str()?);
        let rename = (name != field).then(|| quote!(#[mcp(rename = #name)]));
        let docs = match property["description"].as_str()? {
            "" => String::new(),
            // A fence must start its line, and anything else must not follow one.
            docs if docs.starts_with("```") => format!("`{field}`:\n{docs}"),
            docs => format!("`{field}`: {docs}"),
        };
        Some((quote!(#rename #ident: #ty), docs))
    });
    parameters.collect()
}
