//! The state and the span functions that all parts of an expansion share.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use crate::ast::Handler;
use crate::attr::Options;
use crate::scope::Scope;

pub(crate) struct Expander<'a> {
    /// The path of the SDK.
    pub(super) sdk: TokenStream,
    pub(super) private: TokenStream,
    pub(super) scope: &'a Scope,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(options: &Options, scope: &'a Scope) -> Self {
        let sdk =
            (options.krate.as_ref()).map_or_else(|| quote!(::mcp_sdk), ToTokens::to_token_stream);
        Self {
            private: quote!(#sdk::__private),
            sdk,
            scope,
        }
    }

    /// A constant expression that classifies `ty`: the bitwise OR of the `Probe` constants `names`.
    pub(super) fn probe(&self, ty: impl ToTokens, names: &[&str]) -> TokenStream {
        let private = &self.private;
        let names = names.iter().map(|name| format_ident!("{name}"));
        quote!({ #[allow(unused_imports)] use #private::Fallback as _; #(#private::Probe::<#ty>::#names)|* })
    }

    /// The name on the wire, as a constant expression.
    pub(super) fn name(&self, handler: &Handler) -> TokenStream {
        let (private, own) = (&self.private, handler.unprefixed_name());
        match (handler.literal_name(), &handler.options.prefix) {
            (Some(whole), _) => quote!(#whole),
            (None, None) => quote!(#own),
            (None, Some(prefix)) => {
                quote!(#private::PrefixedName::as_str(&const { #private::PrefixedName::new(#prefix, #own) }))
            }
        }
    }
}

/// A local name that the user's code cannot capture or shadow.
pub(super) fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// `tokens`, reported at `span`: an unmet bound then points at the user's type.
pub(super) fn respan(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = proc_macro2::Group::new(group.delimiter(), respan(group.stream(), span)).into();
        }
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

/// The call of `<ty as Trait>::function`, with exactly the span of `ty`, so that the compiler
/// deduplicates the errors of the call and of the type.
pub(super) fn call_at(function: TokenStream, arguments: TokenStream, ty: &Type) -> TokenStream {
    let mut tokens: Vec<_> = respan(quote!(#function(#arguments)), ty.span())
        .into_iter()
        .collect();
    let last = ty.to_token_stream().into_iter().last();
    for token in tokens.iter_mut().rev().take(2) {
        token.set_span(last.as_ref().map_or(ty.span(), TokenTree::span));
    }
    tokens[0].set_span(ty.span());
    tokens.into_iter().collect()
}

/// How generated code reaches the value whose methods it serves. That is held in the local `this`.
pub(super) struct Target {
    /// The path that qualifies a method's name.
    pub(super) path: TokenStream,
    /// The value as a reference.
    pub(super) borrowed: TokenStream,
}
