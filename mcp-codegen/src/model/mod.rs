//! What a server offers, as operations and types. The Rust and TypeScript clients are printed from it.
//!
//! A type is named after its own location alone, and is the same as another if their structures are.
//! So a change to one part of a list, or to a description, leaves the rest of the client as it was.

mod lower;
mod operations;
mod scope;
pub(crate) mod share;

use std::ops::Range;

use crate::Warning;

/// An index into [`Model::types`].
pub(crate) type Id = usize;

pub(crate) const ARGUMENTS: &str = "Arguments";
pub(crate) const OUTPUT: &str = "Output";

#[derive(Default)]
pub(crate) struct Model {
    /// Tools, then prompts, then resources, each by name.
    pub(crate) operations: Vec<Operation>,
    pub(crate) types: Vec<Declaration>,
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    Tool,
    Prompt,
    Resource,
}

pub(crate) struct Operation {
    pub(crate) family: Family,
    pub(crate) name: String,
    /// Where it is, for messages and patterns: `search`, `prompts/review` or `resources/note`.
    pub(crate) path: String,
    pub(crate) target: Target,
    /// The name of its method and of its module, in snake case.
    pub(crate) ident: String,
    pub(crate) docs: String,
    /// Its declarations. The first is the record of its arguments.
    pub(crate) types: Range<Id>,
    /// The type of a tool's result, if it is known.
    pub(crate) output: Option<Type>,
}

pub(crate) enum Target {
    Tool { is_repeatable: bool, streams: bool },
    Prompt,
    Uri(String),
    Template(String, Vec<mcp_uri_template::Part>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Any,
    Boolean,
    Integer {
        is_unsigned: bool,
    },
    Number,
    String,
    /// A prompt's argument or a template's variable: a string, or what can be written as one.
    Text,
    List(Box<Type>),
    Tuple(Vec<Type>),
    Map(Box<Type>),
    Nullable(Box<Type>),
    Named(Id),
    /// A Rust type from the options.
    Custom(String),
}

impl Type {
    /// The type apart from null, and whether it has null.
    pub(crate) fn split_null(&self) -> (&Self, bool) {
        match self {
            Self::Nullable(inner) => (inner, true),
            other => (other, false),
        }
    }
}

pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) docs: String,
    /// The index of its operation.
    pub(crate) owner: usize,
    /// The caller constructs its values.
    pub(crate) is_input: bool,
    pub(crate) shape: Shape,
    /// The first declaration with the same structure, which may be this one. Only that is written out.
    pub(crate) original: Id,
}

pub(crate) enum Shape {
    Record(Record),
    /// One of some strings.
    Choice(Vec<Constant>),
    Union(Vec<Member>),
}

#[derive(Default)]
pub(crate) struct Record {
    /// The required ones first, each kind by name.
    pub(crate) fields: Vec<Field>,
    /// The identifier for the properties that are not declared, and the type of each.
    pub(crate) rest: Option<(String, Type)>,
}

pub(crate) struct Field {
    pub(crate) key: String,
    pub(crate) ident: String,
    pub(crate) docs: String,
    pub(crate) ty: Type,
    pub(crate) is_required: bool,
    /// The one value of a required field, which the caller need not provide.
    pub(crate) fixed: Option<String>,
    /// It is optional, and null is not the same as absent.
    pub(crate) keeps_null: bool,
}

pub(crate) struct Constant {
    pub(crate) value: String,
    pub(crate) ident: String,
    pub(crate) docs: String,
}

pub(crate) struct Member {
    pub(crate) ident: String,
    pub(crate) docs: String,
    pub(crate) ty: Type,
}

impl Model {
    /// The record that `id` declares, if it is one.
    pub(crate) fn record(&self, id: Id) -> Option<&Record> {
        match &self.types[id].shape {
            Shape::Record(record) => Some(record),
            _ => None,
        }
    }

    /// The fields of the arguments of `operation`.
    pub(crate) fn arguments(&self, operation: &Operation) -> &[Field] {
        self.record(operation.types.start)
            .map_or(&[], |record| &record.fields)
    }

    /// Whether the result of `operation` is a declaration that is itself called `Output`.
    pub(crate) fn declares_output(&self, operation: &Operation) -> bool {
        matches!(operation.output, Some(Type::Named(id)) if self.types[id].name == OUTPUT)
    }
}
