//! The type aliases through which the compiler classifies a function's return type.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, parse_quote};

use super::context::Expander;
use crate::ast::Handler;
use crate::attr::Kind;
use crate::types;

pub(super) struct Plan {
    /// Whether the function returns a `Result`, as a constant.
    pub(super) is_result: TokenStream,
    /// The return type without its outer `Result`.
    pub(super) value: TokenStream,
    /// Sends and receives that value. For a handler with errors, the type that reports the first.
    pub(super) inner: Ident,
    /// Provides the client's error type, and the function that decodes it.
    pub(super) received: TokenStream,
    items: TokenStream,
}

impl Plan {
    pub(super) fn new(expander: &Expander<'_>, handler: &Handler, stem: &str) -> Self {
        let (private, scope) = (&expander.private, expander.scope);
        let [returned, value, failure, item, inner] =
            ["Returned", "Value", "Failure", "Item", "Plan"]
                .map(|part| format_ident!("__Mcp{stem}{part}"));
        let probe = |ty: &dyn ToTokens, name| expander.probe(ty, &[name]);
        let placeholder_type = parse_quote!(#private::GenericPlaceholder);
        let named = types::make_nameable(&handler.output, private);
        let named = types::without_generic_errors(&named, scope, &placeholder_type);
        let shape = types::without_generics(&named, scope, &placeholder_type);
        let is_result = probe(&returned, "RESULT");
        let split = quote!(#private::IntoResult<#is_result>);
        let mut aliases = vec![
            (&returned, shape.to_token_stream()),
            (&value, quote!(<#returned as #split>::Ok)),
            (&failure, quote!(<#returned as #split>::Err)),
        ];
        let item_is_result = probe(&item, "RESULT");
        match handler.kind {
            Kind::Tool => {
                let (streams, direct) = (probe(&value, "STREAM"), probe(&value, "DIRECT"));
                let item_error = quote!(<#item as #private::IntoResult<#item_is_result>>::Err);
                let is_typed = probe(&item_error, "TYPED");
                aliases.push((
                    &item,
                    quote!(<#value as #private::MaybeStream<#streams>>::Item),
                ));
                let plan =
                    quote!(#private::ToolPlan<#streams, #direct, #item_is_result, #is_typed>);
                aliases.push((&inner, plan));
            }
            Kind::Resource => {
                let is_option = probe(&value, "OPTION");
                let found = quote!(<#value as #private::IntoOption<#is_option>>::Value);
                let direct = probe(&found, "CONTENTS");
                aliases.push((&inner, quote!(#private::ResourcePlan<#is_option, #direct>)));
            }
            Kind::Method if handler.may_stream() => {
                let streams = probe(&value, "STREAM");
                aliases.push((
                    &item,
                    quote!(<#value as #private::MaybeStream<#streams>>::Item),
                ));
                aliases.push((&inner, quote!(#private::NotifierPlan<#item_is_result>)));
            }
            Kind::Prompt | Kind::Method => {}
        }
        let (cfgs, mut errors) = (&handler.cfgs, handler.errors.to_compile_errors());
        let items = match errors.next() {
            // The compiler accepts any use of a type that is an error, so none is reported again.
            // A `compile_error!` in a constant produces such a type; in type position it would
            // produce `()`.
            Some(first) => quote!(#[allow(dead_code)] type #inner = <() as #private::IntoResult<{ #first }>>::Ok; #(#errors)*),
            None => (aliases.iter())
                .map(|(name, ty)| quote!(#(#cfgs)* #[allow(dead_code, clippy::type_complexity)] type #name = #ty;))
                .collect(),
        };
        let is_typed = probe(&failure, "TYPED");
        Self {
            value: match scope.is_used_by(&named) {
                true => quote!(<#named as #split>::Ok),
                false => value.to_token_stream(),
            },
            received: quote_spanned!(handler.output.span()=> <#failure as #private::ClientError<#is_typed>>),
            is_result,
            inner,
            items,
        }
    }
}

impl ToTokens for Plan {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.items.to_tokens(tokens);
    }
}
