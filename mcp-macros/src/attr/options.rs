//! The options of a function, a method or a block.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Ident, LitStr, Path};

use super::kind::{Kind, Position};
use super::value::{self, List, OptionSet, parse_bare_or_quoted, parse_flag};
use crate::errors::Errors;

#[derive(Clone, Copy)]
pub(crate) enum Task {
    Never,
    Allowed { required: bool, deferred: bool },
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) krate: Option<Path>,
    pub(crate) group: Option<Ident>,
    pub(crate) prefix: Option<Expr>,
    pub(crate) name: Option<Expr>,
    pub(crate) title: Option<Expr>,
    pub(crate) description: Option<Expr>,
    pub(crate) icons: Option<List>,
    /// These three accumulate: first the block's values, then the method's.
    pub(crate) meta: Vec<TokenStream>,
    pub(crate) scopes: Vec<List>,
    pub(crate) with: Vec<Expr>,
    pub(crate) method: Option<Ident>,
    pub(crate) timeout: Option<Expr>,
    pub(crate) rate_limit: Option<Expr>,
    pub(crate) task: Option<Task>,
    pub(crate) uri: Option<Expr>,
    pub(crate) mime_type: Option<Expr>,
    pub(crate) cache: Option<Expr>,
    pub(crate) notifies: Option<Expr>,
    pub(crate) subject: Option<Ident>,
    /// The options that are true or false, each with its path, for the span of an error.
    flags: BTreeMap<String, (bool, Path)>,
}

impl Options {
    /// Continues after an invalid option, because the generated names may depend on a later one.
    pub(crate) fn parse(position: Position, tokens: TokenStream, errors: &mut Errors) -> Self {
        // A resource's URI may be the first option, without `uri =`.
        let starts_with_text =
            |input: ParseStream<'_>| Ok(input.peek(LitStr) & input.parse::<TokenStream>().is_ok());
        let tokens = match position {
            Position::Function(Kind::Resource) | Position::Member(Kind::Resource)
                if starts_with_text.parse2(tokens.clone()).unwrap_or(false) =>
            {
                quote!(uri = #tokens)
            }
            _ => tokens,
        };
        let (mut options, mut seen, mut first_error) =
            (Self::default(), OptionSet::new(position.options()), None);
        let parser = syn::meta::parser(|meta| {
            if let Err(error) = seen.insert(&meta).and_then(|name| options.set(name, &meta)) {
                first_error.get_or_insert(error);
                value::skip_option(meta.input)?;
            }
            Ok(())
        });
        let parsed = parser.parse2(tokens);
        errors.record(first_error.map_or(parsed, Err));
        options
    }

    fn set(&mut self, name: String, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
        match name.as_str() {
            "crate" => self.krate = Some(parse_bare_or_quoted(meta.value()?)?),
            "group" => self.group = Some(parse_bare_or_quoted(meta.value()?)?),
            "prefix" => self.prefix = Some(value::parse_text(meta.value()?)?),
            "name" => self.name = Some(value::parse_text(meta.value()?)?),
            "title" => self.title = Some(value::parse_text(meta.value()?)?),
            "description" => self.description = Some(value::parse_text(meta.value()?)?),
            "icons" => self.icons = Some(List::parse(meta.value()?)?),
            "meta" => self.meta.push(value::parse_object(meta.value()?)?),
            "scopes" => self.scopes.push(value::parse_scopes(meta.value()?)?),
            "with" => match meta.value()?.parse()? {
                Expr::Array(each) => self.with.extend(each.elems),
                one => self.with.push(one),
            },
            "method" => self.method = Some(parse_bare_or_quoted(meta.value()?)?),
            "timeout" => self.timeout = Some(value::parse_duration(meta.value()?)?),
            "rate_limit" => self.rate_limit = Some(value::parse_rate(meta.value()?)?),
            "task" => self.task = Some(parse_task(meta)?),
            "uri" => self.uri = Some(value::parse_text(meta.value()?)?),
            "mime_type" => self.mime_type = Some(value::parse_text(meta.value()?)?),
            "cache" => self.cache = Some(value::parse_duration(meta.value()?)?),
            "notifies" => self.notifies = Some(value::parse_text(meta.value()?)?),
            "subject" => self.subject = Some(parse_bare_or_quoted(meta.value()?)?),
            _ => {
                _ = self
                    .flags
                    .insert(name, (parse_flag(meta)?, meta.path.clone()))
            }
        }
        Ok(())
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.flags.get(name).map(|(value, _)| *value)
    }

    pub(crate) fn is_enabled(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// Returns the path of the flag `name`, if it is enabled.
    pub(crate) fn find_flag(&self, name: &str) -> Option<&Path> {
        let (value, path) = self.flags.get(name)?;
        value.then_some(path)
    }

    /// Copies from `block` each option that applies to a method of this `kind` and is not set.
    pub(crate) fn inherit(&mut self, block: &Self, kind: Kind, is_async: bool) {
        fn inherit_option<T: Clone>(own: &mut Option<T>, block: &Option<T>) {
            *own = own.take().or_else(|| block.clone());
        }
        self.scopes.splice(..0, block.scopes.iter().cloned());
        inherit_option(&mut self.timeout, &block.timeout);
        inherit_option(&mut self.rate_limit, &block.rate_limit);
        if kind != Kind::Method {
            self.meta.splice(..0, block.meta.iter().cloned());
            inherit_option(&mut self.icons, &block.icons);
        }
        if matches!(kind, Kind::Tool | Kind::Prompt) {
            inherit_option(&mut self.prefix, &block.prefix);
        }
        if kind == Kind::Tool {
            self.with.splice(..0, block.with.iter().cloned());
            inherit_option(&mut self.task, &block.task);
        }
        if kind == Kind::Resource {
            inherit_option(&mut self.mime_type, &block.mime_type);
            inherit_option(&mut self.cache, &block.cache);
        }
        // A tool with a hint about its writes is not read-only, and must not be retried as if it were.
        let writes = self.flag("destructive").is_some() || self.flag("idempotent").is_some();
        for (name, flag) in &block.flags {
            let applies = match name.as_str() {
                "client_only" => true,
                "blocking" => !is_async,
                "public" => kind == Kind::Resource,
                "read_only" => kind == Kind::Tool && !(writes && flag.0),
                "raw_schema" => flag.0,
                _ => kind == Kind::Tool,
            };
            if applies && (name == "raw_schema" || !self.flags.contains_key(name)) {
                self.flags.insert(name.clone(), flag.clone());
            }
        }
    }
}

fn parse_task(meta: &ParseNestedMeta<'_>) -> syn::Result<Task> {
    let (mut required, mut deferred) = (false, false);
    if meta.input.peek(syn::token::Paren) {
        let mut seen = OptionSet::new(vec!["required", "deferred"]);
        meta.parse_nested_meta(|meta| {
            match seen.insert(&meta)?.as_str() {
                "required" => required = true,
                _ => deferred = true,
            }
            Ok(())
        })?;
    } else if !parse_flag(meta)? {
        return Ok(Task::Never);
    }
    Ok(Task::Allowed { required, deferred })
}
