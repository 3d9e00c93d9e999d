//! A handler's options, as the SDK's `Definition`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::Expr;
use syn::spanned::Spanned;

use super::context::{Expander, Target, local, respan};
use crate::ast::{Argument, Borrow, Handler, Param};
use crate::attr::{List, Task};
use crate::scope;

impl Expander<'_> {
    pub(super) fn build_definition(
        &self,
        handler: &Handler,
        target: Option<&Target>,
    ) -> TokenStream {
        let (sdk, private, options) = (&self.sdk, &self.private, &handler.options);
        let (name, docs) = (self.name(handler), &handler.docs);
        let some = |value: TokenStream| quote!(::core::option::Option::Some(#value));
        let text = |text: &Expr| respan(quote!(#private::to_text(&(#text))), text.span());
        let needs = handler.params.iter().filter_map(|param| match param {
            Param::Injected(_, Borrow::Exclusive) | Param::Argument(_) => None,
            Param::Injected(ty, borrow) => {
                let optional = (*borrow == Borrow::Optional).then(|| quote!(.optional()));
                Some(respan(
                    quote!(<#ty as #private::Provide<_>>::NEED #optional),
                    ty.span(),
                ))
            }
        });
        let mut fields =
            vec![quote!(name: #name, docs: &[#(#docs),*], needs: const { &[#(#needs),*] })];
        let mut set = |field: &str, value: Option<TokenStream>| {
            let field = format_ident!("{field}");
            fields.extend(value.map(|value| quote!(#field: #value)));
        };
        for (field, value) in [
            ("title", &options.title),
            ("description", &options.description),
            ("mime_type", &options.mime_type),
            ("subject", &handler.subject()),
        ] {
            set(field, value.as_ref().map(text).map(some));
        }
        for hint in ["read_only", "destructive", "idempotent", "open_world"] {
            set(hint, options.flag(hint).map(|value| some(quote!(#value))));
        }
        for flag in [
            "raw_schema",
            "allow_unknown_arguments",
            "replay",
            "public",
            "notification",
            "long_lived",
        ] {
            set(flag, options.is_enabled(flag).then(|| quote!(true)));
        }
        for (field, kind, value) in [
            ("timeout", quote!(ToDuration), &options.timeout),
            ("cache", quote!(ToDuration), &options.cache),
            ("rate_limit", quote!(ToRate), &options.rate_limit),
        ] {
            // A bare `None`, which overrides a block's setting, has no inferable type.
            let value = value
                .as_ref()
                .filter(|value| value.to_token_stream().to_string() != "None");
            set(
                field,
                value.map(|value| {
                    respan(quote!(#private::#kind::to_setting(&(#value))), value.span())
                }),
            );
        }
        set(
            "icons",
            self.build_list(options.icons.as_slice(), &quote!(ToIcon::to_icon)),
        );
        set(
            "scopes",
            self.build_list(&options.scopes, &quote!(ToScope::to_scope)),
        );
        let meta = &options.meta;
        set(
            "meta",
            (!meta.is_empty()).then(|| quote!([#(#sdk::serde_json::json!(#meta)),*].into())),
        );
        if let Some(Task::Allowed { required, deferred }) = options.task {
            let mode = quote!(#private::TaskMode { required: #required, deferred: #deferred });
            set("task", Some(some(mode)));
        }
        set("uri", options.uri.as_ref().map(|uri| quote!(#uri)));
        set("parameters", self.list_parameters(handler));
        set("completers", self.list_completers(handler, target));
        let definition =
            quote!(#private::Definition { #(#fields,)* ..::core::default::Default::default() });
        with_self(definition, target)
    }

    /// A `Vec` of the items of all `lists`, each passed through the SDK's function `convert`.
    fn build_list(&self, lists: &[List], convert: &TokenStream) -> Option<TokenStream> {
        let private = &self.private;
        let items = lists.iter().map(|list| match list {
            List::Each(items) => {
                let items = items
                    .iter()
                    .map(|value| respan(quote!(#private::#convert(&(#value))), value.span()));
                quote!(#private::Vec::from([#(#items),*]))
            }
            List::Whole(all) => respan(
                quote!((#all).iter().map(#private::#convert).collect::<#private::Vec<_>>()),
                all.span(),
            ),
        });
        (!lists.is_empty()).then(|| quote!(#private::concat([#(#items),*])))
    }

    /// The arguments in order, so that the SDK can check names that come from constants or schemas.
    fn list_parameters(&self, handler: &Handler) -> Option<TokenStream> {
        let private = &self.private;
        let items = handler.arguments().map(|argument| {
            let name = &argument.name;
            if handler.sole_flattened_argument().is_some() {
                quote!(#private::Parameter::Whole(#name))
            } else if argument.options.flatten {
                let schema = self.schema_of(argument);
                quote!(#private::Parameter::Flattened(#name, #schema))
            } else {
                quote!(#private::Parameter::Named(#name))
            }
        });
        handler
            .arguments()
            .next()
            .map(|_| quote!(const { &[#(#items),*] }))
    }

    fn list_completers(&self, handler: &Handler, target: Option<&Target>) -> Option<TokenStream> {
        let (private, this, request) = (&self.private, local("this"), local("request"));
        let share = target.map(|_| quote!(let #this = #private::Arc::clone(&#this);));
        let owner = target.map_or_else(|| quote!(&()), |target| target.borrowed.clone());
        let items = handler
            .arguments()
            .filter_map(|Argument { name, options, .. }| {
                let function = options.complete.as_ref()?;
                let suggest = respan(quote!(#private::Suggest::suggest), function.span());
                Some(quote!((#name, {
                    #share
                    #private::box_completer(move |#request| {
                        #share
                        async move { #suggest(#function, #owner, #request).await }
                    })
                })))
            });
        let items: Vec<_> = items.collect();
        (!items.is_empty()).then(|| quote!([#(#items),*].into()))
    }
}

/// Options are evaluated when a value is registered, and may read it as `self`.
pub(super) fn with_self(tokens: TokenStream, target: Option<&Target>) -> TokenStream {
    match target {
        Some(target) => scope::with_self_value(tokens, &target.borrowed),
        None => tokens,
    }
}
