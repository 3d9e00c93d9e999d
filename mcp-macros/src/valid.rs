//! Reports the errors that are detectable from syntax alone, each with its fix.

use std::collections::HashSet;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{GenericParam, Safety, Type, parse_quote};

use crate::ast::{self, Borrow, Handler, Receiver};
use crate::attr::{Kind, string_literal};
use crate::errors::Errors;
use crate::scope::{self, Scope};
use crate::types;

/// The inherent methods of `Client`, which would silently shadow a generated one. A test in the
/// SDK compares this list with them.
const CLIENT_METHODS: &[&str] = &["connection", "prompts", "resources", "tasks", "tools"];
/// Every client has these from the prelude.
pub(crate) const PRELUDE_METHODS: &[&str] = &["clone", "into", "try_into"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    None,
    Impl,
    Trait,
}

pub(crate) fn check(handler: &mut Handler, owner: Owner, scope: &Scope) {
    let mut errors = std::mem::take(&mut handler.errors);
    // An option that failed to parse would be reported again as missing.
    let is_parsed = errors.is_empty();
    check_signature(handler, owner, &mut errors);
    check_params(handler, &mut errors);
    if is_parsed {
        check_output(handler, scope, &mut errors);
        check_names(handler, owner, &mut errors);
    }
    match handler.kind {
        Kind::Resource if errors.is_empty() => check_uri(handler, &mut errors),
        Kind::Method if errors.is_empty() => check_method(handler, &mut errors),
        _ => {}
    }
    handler.errors = errors;
}

fn check_signature(handler: &Handler, owner: Owner, errors: &mut Errors) {
    let (signature, noun) = (&handler.signature, handler.kind.noun());
    let or_skip = match owner {
        Owner::Trait => "; if it is not for clients, mark it `#[mcp(skip)]`",
        _ => "",
    };
    let params = signature.generics.params.iter();
    for param in params.filter(|param| !matches!(param, GenericParam::Lifetime(_))) {
        errors.push(
            param,
            format!(
                "a {noun} cannot be generic, since it has one schema; use a concrete type{or_skip}"
            ),
        );
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        errors.push(keyword, format!("a {noun} cannot be `unsafe`, since anybody may call it; check the arguments in a safe function"));
    }
    match (handler.receiver(), owner) {
        (Some(_), Owner::None) => errors.push(
            signature.receiver(),
            "this is a method; put `#[mcp_tool]` on its `impl` block or trait too",
        ),
        (Some(Receiver::Exclusive), _) => errors.push(
            signature.receiver(),
            format!("calls run concurrently, so take `&self` or `self: Arc<Self>`, and put mutable state behind a `Mutex`{or_skip}"),
        ),
        (None, Owner::Trait) => errors.push(
            &signature.ident,
            format!("a method of the trait needs `&self`{or_skip}"),
        ),
        _ => {}
    }
    if let Some(blocking) = handler.options.find_flag("blocking")
        && handler.is_async
    {
        errors.push(
            blocking,
            "`blocking` is for a synchronous function; remove it, or remove `async`",
        );
    }
}

fn check_output(handler: &Handler, scope: &Scope, errors: &mut Errors) {
    let is_stream = |ty: &Type| types::stream_item(ty).is_some();
    let is_unnameable =
        |ty: &Type| matches!(ty, Type::ImplTrait(_)) && !(handler.may_stream() && is_stream(ty));
    let output = types::without_generic_errors(&handler.output, scope, &parse_quote!(()));
    if let Some(ty) = types::find(&output, is_unnameable) {
        let hint = match handler.kind {
            Kind::Method if is_stream(&ty) => {
                r#"a method sends a stream as notifications; name them with `notifies = "com.example/item"`"#
            }
            _ if handler.may_stream() => {
                "the client has to name this type; return a concrete type, or `impl Stream<Item = T>`"
            }
            _ => "the client has to name this type; return a concrete type",
        };
        errors.push(ty, hint);
    }
}

fn check_names(handler: &Handler, owner: Owner, errors: &mut Errors) {
    let (method, options) = (handler.method(), &handler.options);
    let text = method.unraw().to_string();
    if PRELUDE_METHODS.contains(&text.as_str())
        || owner == Owner::None && CLIENT_METHODS.contains(&text.as_str())
    {
        errors.push(method, format!("the client has a method `{text}` of its own; name the generated one with `method = \"call_{text}\"`"));
    }
    let argument_options = (handler.arguments())
        .flat_map(|argument| [&argument.options.rename, &argument.options.header]);
    let shared = [
        &options.name,
        &options.prefix,
        &options.uri,
        &options.notifies,
    ];
    for text in shared.into_iter().chain(argument_options).flatten() {
        if scope::uses_self_value(text) {
            errors.push(
                text,
                "the client also needs this value, and has no `self`; write a string or a constant",
            );
        }
    }
    let is_portable = |name: String| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        (1..=128).contains(&name.len()) && name.bytes().all(is_allowed)
    };
    if handler.kind == Kind::Tool
        && !options.is_enabled("client_only")
        && !handler.literal_name().is_none_or(is_portable)
    {
        let tokens = options.name.as_ref().map_or_else(
            || handler.signature.ident.to_token_stream(),
            ToTokens::to_token_stream,
        );
        let option = match string_literal(&handler.unprefixed_name()).is_some_and(is_portable) {
            true => "prefix",
            false => "name",
        };
        errors.push(tokens, format!("hosts reject this tool name; set `{option}` to 1 to 128 ASCII letters, digits, `_`, `-` or `.`"));
    }
}

fn check_params(handler: &Handler, errors: &mut Errors) {
    for param in ast::typed_inputs(&handler.signature) {
        check_param_type(&param.ty, errors);
    }
    let (mut names, mut headers) = (HashSet::new(), HashSet::new());
    for argument in handler.arguments() {
        let options = &argument.options;
        if let Some(name) = string_literal(&argument.name).filter(|_| !options.flatten)
            && !names.insert(name.clone())
        {
            errors.push(
                &argument.ident,
                format!("two arguments are named `{name}`; rename one"),
            );
        }
        let has_other_options = options.default.is_some()
            || options.rename.is_some()
            || options.header.is_some()
            || options.complete.is_some()
            || (argument.schema_attrs.iter()).any(|attribute| !attribute.path().is_ident("doc"));
        if options.flatten && has_other_options {
            errors.push(
                &argument.ident,
                "the fields of a `flatten` struct are the arguments; move these options onto them",
            );
        }
        if let Some(default) = options
            .default
            .iter()
            .flatten()
            .find(|default| scope::uses_self_value(default))
        {
            errors.push(default, "a default is part of the schema, and has no `self`; write a constant, or take an `Option`");
        }
        let Some(name) = options.header.as_ref().and_then(string_literal) else {
            continue;
        };
        let is_allowed =
            |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        if name.is_empty() || !name.bytes().all(is_allowed) {
            errors.push(
                &options.header,
                "this is not a header name; use letters, digits and `-`",
            );
        } else if !headers.insert(name.to_ascii_lowercase()) {
            errors.push(
                &options.header,
                "two arguments are mirrored in this header; rename one",
            );
        }
    }
}

fn check_param_type(ty: &Type, errors: &mut Errors) {
    if let Some((injected, borrow)) = ast::parse_injected(ty) {
        let owned = types::suggest_owned_type(injected).map(|owned| match borrow {
            Borrow::Optional => format!("Option<{owned}>"),
            _ => owned,
        });
        if let Some(owned) = owned {
            errors.push(
                ty,
                format!("a reference is injected by the server; for an argument, take `{owned}`"),
            );
        }
    } else if let Some(inner) = types::find(ty, |ty| {
        matches!(ty, Type::Reference(_) | Type::ImplTrait(_))
    }) {
        errors.push(
            inner,
            "an argument is read from JSON; use an owned, concrete type",
        );
    }
}

fn check_method(handler: &Handler, errors: &mut Errors) {
    let options = &handler.options;
    if options.name.is_none() {
        errors.push(
            &handler.signature.ident,
            r#"a method needs a name: `#[mcp_method(name = "com.example/search")]`"#,
        );
    }
    let is_for_requests = options.notifies.is_some()
        || options.subject.is_some()
        || options.is_enabled("long_lived")
        || options.is_enabled("idempotent");
    if let Some(notification) = options
        .find_flag("notification")
        .filter(|_| is_for_requests)
    {
        errors.push(notification, "a notification has no response; remove this, or `notifies`, `subject`, `long_lived` and `idempotent`");
    }
    if let Some(subject) = &options.subject
        && (handler.arguments())
            .all(|argument| argument.ident != *subject && !argument.options.flatten)
    {
        errors.push(
            subject,
            "no argument has this name; name a parameter that is a `String`",
        );
    }
}

fn check_uri(handler: &Handler, errors: &mut Errors) {
    let Some(uri) = &handler.options.uri else {
        return errors.push(
            &handler.signature.ident,
            r#"a resource needs a URI: `#[mcp_resource(uri = "notes://{id}")]`"#,
        );
    };
    // The SDK checks a URI that is not a literal at registration.
    let Some(text) = string_literal(uri) else {
        return;
    };
    let parts = match mcp_uri_template::parse(&text) {
        Ok(parts) => parts,
        Err(reason) => return errors.push(uri, format!("invalid URI template: {reason}")),
    };
    let variables = mcp_uri_template::list_variables(&parts);
    let names = handler
        .arguments()
        .map(|argument| string_literal(&argument.name).filter(|_| !argument.options.flatten));
    let Some(names) = names.collect::<Option<Vec<_>>>() else {
        return;
    };
    for (argument, name) in handler.arguments().zip(&names) {
        if !variables.contains(&name.as_str()) {
            errors.push(
                &argument.ident,
                format!("the URI has no variable for this parameter; add `{{{name}}}` to it"),
            );
        }
    }
    for variable in variables
        .iter()
        .filter(|variable| names.iter().all(|name| name != *variable))
    {
        errors.push(
            uri,
            format!("no parameter takes `{{{variable}}}`; add one with that name"),
        );
    }
}

/// Two handlers of one block cannot share a name. Those under `#[cfg]` may exclude each other.
pub(crate) fn check_unique_names(handlers: &mut [Handler]) {
    let mut seen = HashSet::new();
    for handler in handlers
        .iter_mut()
        .filter(|handler| handler.cfgs.is_empty())
    {
        let (noun, uri) = (handler.kind.noun(), handler.options.uri.as_ref());
        if let Some(name) = uri.map_or_else(|| handler.literal_name(), string_literal)
            && !seen.insert((noun, name.clone()))
        {
            handler.errors.push(
                &handler.signature.ident,
                format!("duplicate {noun} `{name}`; rename one"),
            );
        }
    }
}
