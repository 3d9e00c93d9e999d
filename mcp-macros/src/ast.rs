//! The parsed form of an annotated function.

use proc_macro2::TokenStream;
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{
    Attribute, Expr, FnArg, Ident, Meta, Pat, PatType, ReceiverKind, ReturnType, Signature, Type,
    parse_quote,
};

use crate::attr::{Kind, Options, ParamOptions, Position, string_literal};
use crate::errors::Errors;
use crate::scope::Scope;
use crate::types;

pub(crate) struct Handler {
    pub(crate) kind: Kind,
    pub(crate) options: Options,
    /// As written, before the attributes of its parameters are removed.
    pub(crate) signature: Signature,
    pub(crate) docs: Vec<Expr>,
    pub(crate) cfgs: Vec<Attribute>,
    pub(crate) params: Vec<Param>,
    pub(crate) is_async: bool,
    /// The return type, or the output of the returned future.
    pub(crate) output: Type,
    /// If there are any, only placeholder items are generated.
    pub(crate) errors: Errors,
}

/// How a method takes `self`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receiver {
    Reference,
    Arc,
    ArcReference,
    /// `self`, `&mut self` or another receiver that concurrent calls cannot share.
    Exclusive,
}

pub(crate) enum Param {
    /// A reference that the server supplies, with the type that it refers to.
    Injected(Box<Type>, Borrow),
    Argument(Box<Argument>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Borrow {
    /// `&T`
    Shared,
    /// `&mut T`
    Exclusive,
    /// `Option<&T>`
    Optional,
}

/// A parameter that the caller supplies.
pub(crate) struct Argument {
    pub(crate) ident: Ident,
    pub(crate) name: Expr,
    pub(crate) ty: Type,
    /// Doc comments and `#[schemars(..)]`.
    pub(crate) schema_attrs: Vec<Attribute>,
    pub(crate) options: ParamOptions,
}

/// Whether the macro consumes this attribute of a parameter. rustc would reject any of them.
fn is_consumed(attribute: &Attribute) -> bool {
    ["doc", "mcp", "schemars", "serde"]
        .iter()
        .any(|name| attribute.path().is_ident(name))
}

fn strip_params(signature: &mut Signature) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(param) = input {
            param.attrs.retain(|attribute| !is_consumed(attribute));
        }
    }
}

pub(crate) fn typed_inputs(signature: &Signature) -> impl Iterator<Item = &PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(param) => Some(param),
        FnArg::Receiver(_) => None,
    })
}

impl Handler {
    /// Parses a function, and removes the consumed attributes from its parameters.
    pub(crate) fn extract(
        (kind, options): (Kind, TokenStream),
        attrs: &[Attribute],
        signature: &mut Signature,
        scope: &Scope,
    ) -> Self {
        let mut errors = Errors::default();
        let position = match scope.owner {
            Some(_) => Position::Member(kind),
            None => Position::Function(kind),
        };
        let options = Options::parse(position, scope.resolve(options), &mut errors);
        let params = typed_inputs(signature)
            .enumerate()
            .filter_map(|(index, param)| Param::new(kind, index, param, scope, &mut errors))
            .collect();
        let declared = match &signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => scope.resolved(&**ty),
        };
        let awaited = types::future_output(&declared).filter(|_| signature.asyncness.is_none());
        let docs = attrs.iter().filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(doc.value.clone()),
            _ => None,
        });
        let cfgs = attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("cfg"));
        let handler = Self {
            kind,
            options,
            signature: signature.clone(),
            docs: docs.collect(),
            cfgs: cfgs.cloned().collect(),
            params,
            is_async: signature.asyncness.is_some() || awaited.is_some(),
            output: awaited.unwrap_or(declared),
            errors,
        };
        strip_params(signature);
        handler
    }

    /// The name on the wire, without the block's prefix.
    pub(crate) fn unprefixed_name(&self) -> Expr {
        let name = self.signature.ident.unraw().to_string();
        (self.options.name.clone()).unwrap_or_else(|| parse_quote!(#name))
    }

    /// The prefixed name, if the prefix and the name are both literals.
    pub(crate) fn literal_name(&self) -> Option<String> {
        let prefix = self.options.prefix.as_ref();
        Some(
            prefix.map_or(Some(String::new()), string_literal)?
                + &string_literal(&self.unprefixed_name())?,
        )
    }

    /// The wire name of the argument that is the target of a custom request.
    pub(crate) fn subject(&self) -> Option<Expr> {
        let subject = self.options.subject.as_ref()?;
        let argument = self.arguments().find(|argument| argument.ident == *subject);
        let member = subject.unraw().to_string();
        Some(argument.map_or_else(|| parse_quote!(#member), |argument| argument.name.clone()))
    }

    /// The name of the client's method.
    pub(crate) fn method(&self) -> &Ident {
        (self.options.method.as_ref()).unwrap_or(&self.signature.ident)
    }

    pub(crate) fn receiver(&self) -> Option<Receiver> {
        Some(match &self.signature.receiver()?.kind {
            ReceiverKind::Reference(_, _, None) => Receiver::Reference,
            ReceiverKind::Typed(_, ty) => match types::strip_groups(ty) {
                ty if types::is_named(ty, "Arc") => Receiver::Arc,
                Type::Reference(reference) if reference.mutability.is_some() => Receiver::Exclusive,
                Type::Reference(reference) if types::is_named(&reference.elem, "Arc") => {
                    Receiver::ArcReference
                }
                Type::Reference(_) => Receiver::Reference,
                _ => Receiver::Exclusive,
            },
            _ => Receiver::Exclusive,
        })
    }

    pub(crate) fn needs_arc(&self) -> bool {
        matches!(
            self.receiver(),
            Some(Receiver::Arc | Receiver::ArcReference)
        )
    }

    /// Whether it may return a stream.
    pub(crate) fn may_stream(&self) -> bool {
        self.kind == Kind::Tool || self.options.notifies.is_some()
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.params.iter().filter_map(|param| match param {
            Param::Argument(argument) => Some(&**argument),
            Param::Injected(..) => None,
        })
    }

    /// The only argument, if it is `flatten`: its type is then the entire argument object.
    pub(crate) fn sole_flattened_argument(&self) -> Option<&Argument> {
        let mut arguments = self.arguments();
        arguments
            .next()
            .filter(|argument| argument.options.flatten && arguments.next().is_none())
    }
}

/// The `T` of a parameter that the server supplies.
pub(crate) fn parse_injected(ty: &Type) -> Option<(&Type, Borrow)> {
    match types::strip_groups(types::get_option_item(ty).unwrap_or(ty)) {
        Type::Reference(reference) => match (types::get_option_item(ty), &reference.mutability) {
            (None, None) => Some((&*reference.elem, Borrow::Shared)),
            (None, Some(_)) => Some((&*reference.elem, Borrow::Exclusive)),
            (Some(_), None) => Some((&*reference.elem, Borrow::Optional)),
            (Some(_), Some(_)) => None,
        },
        _ => None,
    }
}

impl Param {
    fn new(
        kind: Kind,
        index: usize,
        param: &PatType,
        scope: &Scope,
        errors: &mut Errors,
    ) -> Option<Self> {
        let mut attrs = param.attrs.clone();
        for attribute in &mut attrs {
            if let Meta::List(list) = &mut attribute.meta {
                list.tokens = scope.resolve(std::mem::take(&mut list.tokens));
            }
        }
        let named = |name: &'static str| {
            attrs
                .iter()
                .filter(move |attribute| attribute.path().is_ident(name))
        };
        for attribute in named("serde") {
            errors.push(attribute, r#"serde attributes do not apply to a parameter; use `#[mcp(default)]`, `#[mcp(rename = "..")]` or `#[mcp(flatten)]`"#);
        }
        for attribute in named("cfg") {
            errors.push(
                attribute,
                "a parameter cannot be conditional; put `#[cfg]` on the function",
            );
        }
        let ty = scope.resolved(&*param.ty);
        if let Some((injected, borrow)) = parse_injected(&ty) {
            // `&str` is an argument that should be owned, which is reported as that.
            let options = named("mcp").chain(named("schemars"));
            for attribute in options.filter(|_| types::suggest_owned_type(injected).is_none()) {
                errors.push(attribute, "a reference is injected by the server and takes no options; remove this, or take the value");
            }
            return Some(Self::Injected(Box::new(injected.clone()), borrow));
        }
        let mut options = errors.record(ParamOptions::parse(kind, named("mcp")))?;
        // A quoted path was a string until now, so `Self` in it is still unresolved.
        options.complete = options.complete.map(|path| scope.resolved(&path));
        let ident = match &*param.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ if options.flatten => format_ident!("arguments_{index}"),
            pattern => {
                errors.push(pattern, "an argument needs a name; write `name: Type`, or mark a struct of arguments `#[mcp(flatten)]`");
                return None;
            }
        };
        let name = ident.unraw().to_string();
        Some(Self::Argument(Box::new(Argument {
            name: options
                .rename
                .clone()
                .unwrap_or_else(|| parse_quote!(#name)),
            schema_attrs: named("doc").chain(named("schemars")).cloned().collect(),
            ident,
            ty,
            options,
        })))
    }
}
