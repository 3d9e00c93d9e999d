//! Parses the three kinds of annotated item: a function, an `impl` block and a trait. The item and
//! its generated items are emitted even if there are errors, so that one error does not cause
//! others.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Ident, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Meta, ReturnType, TraitItem,
    TraitItemFn, Type, parse_quote,
};

use crate::ast::{self, Handler};
use crate::attr::{self, Kind, Options, ParamOptions, Position};
use crate::errors::Errors;
use crate::expand::Expander;
use crate::scope::Scope;
use crate::types;
use crate::valid::{self, Owner};

pub(crate) fn expand(kind: Kind, options: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut item = match syn::parse2::<Item>(tokens.clone()) {
        Ok(item) => item,
        // rustc reports the syntax error with a better message.
        Err(_) => return tokens,
    };
    let generated = match &mut item {
        Item::Fn(item) => Some(expand_function(kind, options, item)),
        Item::Impl(item) => expand_impl(options, item, &mut errors),
        Item::Trait(item) => expand_trait(options, item, &mut errors),
        _ => {
            let message = format!(
                "`#[mcp_{}]` goes on a function, an `impl` block or a trait",
                kind.noun()
            );
            errors.record(Err(syn::Error::new(
                proc_macro2::Span::call_site(),
                message,
            )))
        }
    };
    let errors = errors.to_compile_errors();
    quote!(#item #generated #(#errors)*)
}

fn expand_function(kind: Kind, options: TokenStream, item: &mut ItemFn) -> TokenStream {
    let scope = Scope::default();
    let mut handler = Handler::extract((kind, options), &item.attrs, &mut item.sig, &scope);
    valid::check(&mut handler, Owner::None, &scope);
    // It is inside a block, where no item can be added.
    if handler.receiver().is_some() {
        return handler.errors.to_compile_errors().collect();
    }
    Expander::new(&handler.options, &scope).expand_function(&handler, &item.vis)
}

/// Removes a method's attribute, and returns its kind and options.
fn take_marker(attrs: &mut Vec<Attribute>, errors: &mut Errors) -> Option<(Kind, TokenStream)> {
    let mut markers = attrs.extract_if(.., |attribute| Kind::from_attribute(attribute).is_some());
    let marker = markers.next()?;
    for extra in markers {
        errors.push(
            extra,
            "a method is one tool, prompt or resource; remove this attribute",
        );
    }
    let kind = Kind::from_attribute(&marker)?;
    let tokens = match marker.meta {
        Meta::List(list) => list.tokens,
        Meta::Path(_) => TokenStream::new(),
        Meta::NameValue(pair) => pair.value.to_token_stream(),
    };
    Some((kind, tokens))
}

/// Applies a block's options to its methods, and validates them.
fn inherit_and_check(handlers: &mut [Handler], shared: &Options, owner: Owner, scope: &Scope) {
    for handler in handlers.iter_mut() {
        (handler.options).inherit(shared, handler.kind, handler.is_async);
        valid::check(handler, owner, scope);
    }
    valid::check_unique_names(handlers);
}

fn expand_impl(
    options: TokenStream,
    item: &mut ItemImpl,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let scope = Scope::from_impl(item);
    let shared = Options::parse(Position::Impl, scope.resolve(options), errors);
    let mut handlers = Vec::new();
    for member in &mut item.items {
        if let ImplItem::Fn(method) = member
            && let Some(marker) = take_marker(&mut method.attrs, errors)
        {
            handlers.push(Handler::extract(
                marker,
                &method.attrs,
                &mut method.sig,
                &scope,
            ));
        }
    }
    if let Some((path, _)) = &item.trait_ {
        errors.push(
            path,
            "put `#[mcp_tool]` on the trait itself; its implementations need no attribute",
        );
        return None;
    }
    if handlers.is_empty() {
        errors.push(
            &item.self_ty,
            "no method is marked; put `#[mcp_tool]` on each one that is a tool",
        );
    }
    let Type::Path(path) = types::strip_groups(&item.self_ty) else {
        errors.push(
            &item.self_ty,
            "the client is named after this type; use a struct or an enum",
        );
        return None;
    };
    inherit_and_check(&mut handlers, &shared, Owner::Impl, &scope);
    let expander = Expander::new(&shared, &scope);
    Some(match &shared.group {
        Some(group) => expander.expand_group(group, &handlers),
        None => expander.expand_impl(&path.path.segments.last()?.ident, &handlers),
    })
}

fn expand_trait(
    options: TokenStream,
    item: &mut ItemTrait,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let scope = Scope::from_trait(item);
    let shared = Options::parse(Position::Trait, scope.resolve(options), errors);
    let (mut handlers, completers) = (Vec::new(), find_completers(item));
    for member in &mut item.items {
        let TraitItem::Fn(method) = member else {
            continue;
        };
        let is_skipped =
            attr::take_skip(&mut method.attrs, errors) || completers.contains(&method.sig.ident);
        // A required method is a tool by default. A provided method must opt in.
        let implied = method.default.is_none() && !is_skipped;
        let marker = take_marker(&mut method.attrs, errors)
            .or(implied.then(|| (Kind::Tool, TokenStream::new())));
        match marker {
            Some(_) if is_skipped => errors.push(
                &method.sig.ident,
                "this method is both served and skipped; remove one of its attributes",
            ),
            None if !is_skipped => continue,
            _ => {}
        }
        handlers.extend(
            marker.map(|marker| Handler::extract(marker, &method.attrs, &mut method.sig, &scope)),
        );
        make_sendable(method);
    }
    item.colon_token.get_or_insert_default();
    item.supertraits.push(parse_quote!(::core::marker::Send));
    item.supertraits.push(parse_quote!(::core::marker::Sync));
    // A program may use the client alone, and a tool has as many parameters as its API has.
    item.attrs
        .push(parse_quote!(#[allow(dead_code, clippy::too_many_arguments)]));
    if !item.generics.params.is_empty() {
        errors.push(
            &item.generics,
            "the trait cannot be generic, since it has one client; use concrete or associated types",
        );
        return None;
    }
    inherit_and_check(&mut handlers, &shared, Owner::Trait, &scope);
    Some(Expander::new(&shared, &scope).expand_trait(
        item,
        &handlers,
        shared.is_enabled("client_only"),
    ))
}

/// The methods that a `complete = Self::name` in the trait refers to. They are not tools.
fn find_completers(item: &ItemTrait) -> Vec<Ident> {
    let signatures = item.items.iter().filter_map(|member| match member {
        TraitItem::Fn(method) => Some(&method.sig),
        _ => None,
    });
    let named = signatures.flat_map(ast::typed_inputs).filter_map(|param| {
        let options = param
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("mcp"));
        let path = ParamOptions::parse(Kind::Prompt, options)
            .ok()?
            .complete?
            .path;
        (path.segments.first()?.ident == "Self").then_some(path.segments.last()?.ident.clone())
    });
    named.collect()
}

/// Turns `async fn` into `fn -> impl Future + Send`, which an implementation still writes as `async
/// fn`.
fn make_sendable(method: &mut TraitItemFn) {
    let mut output: Type = match &method.sig.output {
        ReturnType::Default if method.sig.asyncness.is_none() => return,
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => (**ty).clone(),
    };
    if method.sig.asyncness.take().is_some() {
        output = parse_quote!(impl ::core::future::Future<Output = #output>);
        if let Some(body) = &mut method.default {
            *body = parse_quote!({ async move #body });
            method
                .attrs
                .push(parse_quote!(#[allow(clippy::manual_async_fn)]));
        }
    }
    let output = types::add_send_bounds(&output);
    method.sig.output = parse_quote!(-> #output);
}
