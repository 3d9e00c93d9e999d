//! The kinds of attribute, their positions, and the options that are valid for each.

use syn::Attribute;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
    Method,
}

impl Kind {
    pub(crate) fn from_attribute(attribute: &Attribute) -> Option<Self> {
        let name = &attribute.path().segments.last()?.ident;
        [Self::Tool, Self::Prompt, Self::Resource, Self::Method]
            .into_iter()
            .find(|kind| *name == format!("mcp_{}", kind.noun()))
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Method => "method",
        }
    }

    fn options(self) -> Vec<&'static str> {
        let specific: &[&[&str]] = match self {
            Self::Tool => &[LISTING_OPTIONS, EXECUTION_OPTIONS, TOOL],
            Self::Prompt => &[LISTING_OPTIONS, EXECUTION_OPTIONS],
            Self::Resource => &[LISTING_OPTIONS, EXECUTION_OPTIONS, &["uri"], RESOURCE],
            Self::Method => &[EXECUTION_OPTIONS, METHOD],
        };
        [&["name", "method"][..], &specific.concat()].concat()
    }
}

const LISTING_OPTIONS: &[&str] = &["title", "description", "icons", "meta"];
const EXECUTION_OPTIONS: &[&str] = &["scopes", "blocking", "timeout", "rate_limit"];
const TOOL: &[&str] = &[
    "read_only",
    "destructive",
    "idempotent",
    "open_world",
    "task",
    "replay",
    "raw_schema",
    "allow_unknown_arguments",
    "with",
];
const RESOURCE: &[&str] = &["mime_type", "cache", "public"];
const METHOD: &[&str] = &[
    "notification",
    "notifies",
    "long_lived",
    "subject",
    "idempotent",
    "replay",
];

/// The item that an attribute is applied to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Position {
    Function(Kind),
    Member(Kind),
    Impl,
    Trait,
}

impl Position {
    pub(super) fn options(self) -> Vec<&'static str> {
        let block = |specific| {
            [
                &["crate", specific, "prefix", "icons", "meta"],
                EXECUTION_OPTIONS,
                TOOL,
                RESOURCE,
            ]
            .concat()
        };
        match self {
            Self::Impl => block("group"),
            Self::Trait => block("client_only"),
            Self::Function(kind) => [vec!["crate"], kind.options()].concat(),
            Self::Member(kind @ (Kind::Tool | Kind::Prompt)) => {
                [kind.options(), vec!["prefix"]].concat()
            }
            Self::Member(kind) => kind.options(),
        }
    }
}
