//! Parses the attribute's options and its function.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{
    Attribute, Error, Expr, ExprArray, FnArg, GenericArgument, Ident, ItemFn, LitStr, Pat,
    PathArguments, Result, ReturnType, Token, Type, Visibility, parse_quote,
};

pub(crate) struct Declaration {
    pub(crate) visibility: Visibility,
    pub(crate) function: Ident,
    pub(crate) docs: Vec<Attribute>,
    pub(crate) name: Expr,
    pub(crate) title: Option<Expr>,
    pub(crate) scopes: Vec<Expr>,
    /// The names of variants of `Delivery`.
    pub(crate) deliveries: Vec<Ident>,
    pub(crate) data: Type,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) output: Type,
}

pub(crate) enum Parameter {
    Argument(Box<Argument>),
    Injected(Box<Type>),
}

pub(crate) struct Argument {
    pub(crate) name: Ident,
    pub(crate) ty: Type,
    /// For its field in the struct of arguments.
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) default: Option<Expr>,
}

const SIGNATURE_HINT: &str = "an event's function takes the emitted data by reference, and returns whether a \
    subscription receives it: `fn ticket_opened(ticket: &Ticket, priority: Priority) -> bool`";

/// Removes the parameter attributes from `function`, because the compiler would reject them.
pub(crate) fn parse(options: TokenStream, function: &mut ItemFn) -> Result<Declaration> {
    let signature = &mut function.sig;
    let inputs: Vec<FnArg> = signature.inputs.iter().cloned().collect();
    for input in &mut signature.inputs {
        if let FnArg::Typed(input) = input {
            input
                .attrs
                .retain(|attribute| !is_for_field(attribute) && !attribute.path().is_ident("mcp"));
        }
    }
    if let Some(token) = signature.asyncness {
        let message = "this runs for each event and subscriber, so it cannot wait: remove `async`, \
            and check access with `EventType::guarded`";
        return Err(Error::new_spanned(token, message));
    }
    if signature.generics.type_params().next().is_some() {
        let message = "an event has one schema, so its function cannot be generic";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    let ReturnType::Type(_, output) = &signature.output else {
        return Err(Error::new_spanned(&signature.ident, SIGNATURE_HINT));
    };
    let mut inputs = inputs.into_iter();
    let data = match inputs.next() {
        Some(FnArg::Typed(first)) => match *first.ty {
            Type::Reference(reference) => *reference.elem,
            other => return Err(Error::new_spanned(other, SIGNATURE_HINT)),
        },
        Some(receiver) => return Err(Error::new_spanned(receiver, SIGNATURE_HINT)),
        None => return Err(Error::new_spanned(&signature.ident, SIGNATURE_HINT)),
    };
    let name = signature.ident.unraw().to_string();
    let docs = function
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"));
    let mut declaration = Declaration {
        visibility: function.vis.clone(),
        function: signature.ident.clone(),
        docs: docs.cloned().collect(),
        name: parse_quote!(#name),
        title: None,
        scopes: Vec::new(),
        deliveries: vec![
            parse_quote!(Poll),
            parse_quote!(Push),
            parse_quote!(Webhook),
        ],
        data,
        parameters: inputs.map(parse_parameter).collect::<Result<_>>()?,
        output: (**output).clone(),
    };
    parse_options(options, &mut declaration)?;
    Ok(declaration)
}

fn parse_options(options: TokenStream, declaration: &mut Declaration) -> Result<()> {
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("name") {
            declaration.name = option.value()?.parse()?;
        } else if option.path.is_ident("title") {
            declaration.title = Some(option.value()?.parse()?);
        } else if option.path.is_ident("scopes") {
            let scopes: ExprArray = option.value()?.parse()?;
            declaration.scopes = scopes.elems.into_iter().collect();
        } else if option.path.is_ident("delivery") {
            let modes: ExprArray = option.value()?.parse()?;
            if modes.elems.is_empty() {
                return Err(Error::new_spanned(modes, "name at least one delivery"));
            }
            declaration.deliveries = modes
                .elems
                .iter()
                .map(parse_delivery)
                .collect::<Result<_>>()?;
        } else {
            return Err(option
                .error("the options of an event are `name`, `title`, `scopes` and `delivery`"));
        }
        Ok(())
    });
    parser.parse2(options)
}

fn parse_delivery(mode: &Expr) -> Result<Ident> {
    match mode {
        Expr::Path(mode) if mode.path.is_ident("poll") => Ok(parse_quote!(Poll)),
        Expr::Path(mode) if mode.path.is_ident("push") => Ok(parse_quote!(Push)),
        Expr::Path(mode) if mode.path.is_ident("webhook") => Ok(parse_quote!(Webhook)),
        other => Err(Error::new_spanned(
            other,
            "write `poll`, `push` or `webhook`",
        )),
    }
}

fn parse_parameter(input: FnArg) -> Result<Parameter> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(input, SIGNATURE_HINT));
    };
    if is_borrowed(&input.ty) {
        return Ok(Parameter::Injected(input.ty));
    }
    let Pat::Ident(pattern) = *input.pat else {
        let message = "an argument needs a name, which subscribers use";
        return Err(Error::new_spanned(input.pat, message));
    };
    let (attributes, others): (Vec<_>, Vec<_>) = input.attrs.into_iter().partition(is_for_field);
    let mut argument = Argument {
        name: pattern.ident,
        ty: *input.ty,
        attributes,
        default: None,
    };
    for attribute in others
        .iter()
        .filter(|attribute| attribute.path().is_ident("mcp"))
    {
        attribute.parse_nested_meta(|option| {
            if option.path.is_ident("default") {
                argument.default = Some(match option.input.peek(Token![=]) {
                    true => option.value()?.parse()?,
                    false => parse_quote!(::core::default::Default::default()),
                });
            } else if option.path.is_ident("rename") {
                let name: LitStr = option.value()?.parse()?;
                argument
                    .attributes
                    .push(parse_quote!(#[serde(rename = #name)]));
            } else if option.path.is_ident("header") {
                let header: Expr = option.value()?.parse()?;
                let attribute = parse_quote!(#[schemars(extend("x-mcp-header" = #header))]);
                argument.attributes.push(attribute);
            } else {
                let message = "the options of an argument are `default`, `rename` and `header`";
                return Err(option.error(message));
            }
            Ok(())
        })?;
    }
    Ok(Parameter::Argument(Box::new(argument)))
}

fn is_for_field(attribute: &Attribute) -> bool {
    attribute.path().is_ident("doc") || attribute.path().is_ident("schemars")
}

/// `&T` or `Option<&T>`. An argument is owned, since it is read from the wire.
fn is_borrowed(ty: &Type) -> bool {
    match ty {
        Type::Reference(_) => true,
        Type::Group(group) => is_borrowed(&group.elem),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            matches!(&last.arguments, PathArguments::AngleBracketed(inner)
                if matches!(inner.args.first(), Some(GenericArgument::Type(Type::Reference(_)))))
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use quote::quote;

    use super::*;

    #[test]
    fn an_invalid_declaration_is_rejected_with_a_hint() {
        let valid = quote!(
            fn f(t: &T) -> bool {}
        );
        for (options, function, hint) in [
            (
                quote!(),
                quote!(
                    fn f() -> bool {}
                ),
                "by reference",
            ),
            (
                quote!(),
                quote!(
                    fn f(t: T) -> bool {}
                ),
                "by reference",
            ),
            (
                quote!(),
                quote!(
                    fn f(&self) -> bool {}
                ),
                "by reference",
            ),
            (
                quote!(),
                quote!(
                    fn f(t: &T) {}
                ),
                "-> bool",
            ),
            (
                quote!(),
                quote!(
                    async fn f(t: &T) -> bool {}
                ),
                "remove `async`",
            ),
            (
                quote!(),
                quote!(
                    fn f<T>(t: &T) -> bool {}
                ),
                "generic",
            ),
            (
                quote!(),
                quote!(
                    fn f(t: &T, (a, b): (u8, u8)) -> bool {}
                ),
                "needs a name",
            ),
            (
                quote!(),
                quote!(
                    fn f(t: &T, #[mcp(flat)] a: A) -> bool {}
                ),
                "`rename`",
            ),
            (quote!(label = "x"), valid.clone(), "`scopes`"),
            (quote!(delivery = []), valid.clone(), "at least one"),
            (quote!(delivery = [mail]), valid, "`webhook`"),
        ] {
            let parsed = parse(options, &mut syn::parse2(function).unwrap());
            let error = parsed.err().unwrap().to_string();
            assert!(error.contains(hint), "{error}");
        }
    }
}
