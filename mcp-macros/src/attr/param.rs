//! The options of `#[mcp(..)]`.

use syn::{Attribute, Expr, ExprPath, Token};

use super::kind::Kind;
use super::value::{self, OptionSet, parse_bare_or_quoted};
use crate::errors::Errors;

#[derive(Default)]
pub(crate) struct ParamOptions {
    /// `Some(None)` stands for `Default::default()`.
    pub(crate) default: Option<Option<Expr>>,
    pub(crate) rename: Option<Expr>,
    pub(crate) header: Option<Expr>,
    pub(crate) complete: Option<ExprPath>,
    pub(crate) flatten: bool,
    pub(crate) allow_path_escape: bool,
}

impl ParamOptions {
    pub(crate) fn parse<'a>(
        kind: Kind,
        attributes: impl Iterator<Item = &'a Attribute>,
    ) -> syn::Result<Self> {
        let mut options = Self::default();
        let mut known = vec!["default", "rename", "flatten"];
        known.extend(match kind {
            Kind::Tool => Some("header"),
            Kind::Prompt | Kind::Resource => Some("complete"),
            Kind::Method => None,
        });
        known.extend((kind == Kind::Resource).then_some("allow_path_escape"));
        let mut seen = OptionSet::new(known);
        for attribute in attributes {
            attribute.parse_nested_meta(|meta| {
                match seen.insert(&meta)?.as_str() {
                    "default" if meta.input.peek(Token![=]) => {
                        options.default = Some(Some(meta.value()?.parse()?))
                    }
                    "default" => options.default = Some(None),
                    "rename" => options.rename = Some(value::parse_text(meta.value()?)?),
                    "header" => options.header = Some(value::parse_text(meta.value()?)?),
                    "complete" => options.complete = Some(parse_bare_or_quoted(meta.value()?)?),
                    "allow_path_escape" => options.allow_path_escape = true,
                    _ => options.flatten = true,
                }
                Ok(())
            })?;
        }
        Ok(options)
    }
}

/// Removes `#[mcp(skip)]` from a method, and returns whether it was present.
pub(crate) fn take_skip(attributes: &mut Vec<Attribute>, errors: &mut Errors) -> bool {
    let (mut seen, before) = (OptionSet::new(vec!["skip"]), attributes.len());
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("mcp")) {
        errors.record(attribute.parse_nested_meta(|meta| seen.insert(&meta).map(drop)));
    }
    attributes.len() < before
}
