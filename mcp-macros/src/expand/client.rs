//! The client's side of a handler: one typed method.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::context::Expander;
use super::plan::Plan;
use crate::ast::{self, Argument, Handler};
use crate::attr::Kind;
use crate::{types, valid};

pub(super) struct Method {
    pub(super) docs: TokenStream,
    pub(super) signature: TokenStream,
    pub(super) body: TokenStream,
}

/// The return type of a client method, its trait bound, and its body.
struct Call {
    output: TokenStream,
    bound: Option<TokenStream>,
    body: TokenStream,
}

impl Expander<'_> {
    pub(super) fn client_method(
        &self,
        handler: &Handler,
        plan: &Plan,
        client: &TokenStream,
    ) -> Option<Method> {
        if !handler.errors.is_empty() {
            return build_placeholder_method(handler, plan);
        }
        let (sdk, method) = (&self.sdk, handler.method());
        let Call {
            output,
            bound,
            body,
        } = self.build_call(handler, plan, client);
        // A bound under `for<..>` is checked only where the method is called. So a program that only
        // serves needs no `Serialize` on arguments and no `Deserialize` on results.
        let bounds = handler.arguments().map(|Argument { ty, options, .. }| {
            // Of an `Option`, only what is inside is sent.
            let sent = types::get_option_item(ty)
                .filter(|_| !options.flatten)
                .unwrap_or(ty);
            quote!(#sent: #sdk::serde::Serialize)
        });
        let bounds = bounds.chain(bound);
        let params = (handler.arguments()).map(|Argument { ident, ty, .. }| quote!(#ident: #ty));
        let params = quote!(#(#params),*);
        // The client is not generic, so a method that needs the block's parameters takes them.
        let needed = self.scope.is_used_by(quote!(#params #output #body));
        let generics = needed.then_some(&self.scope.generics);
        let inherited = generics.and_then(|generics| generics.where_clause.as_ref());
        let inherited = inherited.into_iter().flat_map(|clause| &clause.predicates);
        Some(Method {
            docs: build_docs(handler),
            signature: quote!(fn #method #generics(&self, #params) -> #output where #(#inherited,)* #(for<'__call> #bounds),*),
            body: quote!({ #body }),
        })
    }

    fn serialize_arguments(&self, handler: &Handler) -> TokenStream {
        let private = &self.private;
        if let Some(Argument { ident, .. }) = handler.sole_flattened_argument() {
            return quote!(#private::Arguments::whole(&#ident));
        }
        let calls = handler.arguments().map(|argument| {
            let Argument { ident, name, .. } = argument;
            if argument.options.flatten {
                quote!(.flatten(&#ident))
            } else if types::is_named(&argument.ty, "Option") {
                quote!(.optional(#name, &#ident))
            } else {
                quote!(.arg(#name, &#ident))
            }
        });
        quote!(#private::Arguments::new() #(#calls)*)
    }

    fn build_call(&self, handler: &Handler, plan: &Plan, client: &TokenStream) -> Call {
        let (sdk, private, options) = (&self.sdk, &self.private, &handler.options);
        let Plan {
            value,
            inner,
            received,
            ..
        } = plan;
        let (name, arguments) = (self.name(handler), self.serialize_arguments(handler));
        let is_read_only = options.is_enabled("read_only");
        let is_repeatable = is_read_only || options.is_enabled("idempotent");
        let (output, bound, body) = match handler.kind {
            Kind::Tool => {
                let headers =
                    handler
                        .arguments()
                        .filter_map(|Argument { name, options, .. }| {
                            (options.header.as_ref()).map(|header| quote!((#name, #header)))
                        });
                let spec = quote!(const { &#private::ToolSpec { name: #name, repeatable: #is_repeatable, read_only: #is_read_only, headers: &[#(#headers),*] } });
                let invoke = quote!(#private::Invoke<#value, #received::Error>);
                (
                    quote!(<#inner as #private::Signature<#value, #received::Error>>::Call),
                    Some(quote!(#inner: #invoke)),
                    quote!(<#inner as #invoke>::invoke(#client, #spec, #arguments, #received::decode)),
                )
            }
            Kind::Prompt => (
                quote!(#private::PromptCall),
                None,
                quote!(#private::prompt(#client, #name, #arguments)),
            ),
            Kind::Resource => {
                let uri = &options.uri;
                (
                    quote!(<#inner as #private::Signature<#value, ::core::convert::Infallible>>::Call),
                    Some(quote!(#inner: #private::Read<#value>)),
                    quote!(<#inner as #private::Read<#value>>::read(#client, #uri, #arguments)),
                )
            }
            Kind::Method if options.is_enabled("notification") => (
                quote!(#private::Notify),
                None,
                quote!(#private::notify(#client, #name, #arguments)),
            ),
            Kind::Method => {
                let (long_lived, subject) = (options.is_enabled("long_lived"), handler.subject());
                let spec = quote!(#private::MethodSpec { name: #name, repeatable: #is_repeatable, long_lived: #long_lived, subject: const { &[#subject] } });
                let readable = quote!(#sdk::serde::de::DeserializeOwned + 'static);
                match &options.notifies {
                    Some(notifies) => {
                        let item = quote!(<#inner as #private::Notifier<#value>>::Item);
                        (
                            quote!(#private::Notifications<#item>),
                            Some(quote!(#item: #readable)),
                            quote!(#private::notifications(#client, #spec, #arguments, #notifies)),
                        )
                    }
                    None => (
                        quote!(#sdk::client::Call<#value>),
                        Some(quote!(#value: #readable)),
                        quote!(#private::request(#client, #spec, #arguments)),
                    ),
                }
            }
        };
        Call {
            output,
            bound,
            body,
        }
    }
}

/// The method of a handler that has errors, so that its call sites report no further errors.
fn build_placeholder_method(handler: &Handler, plan: &Plan) -> Option<Method> {
    let (method, error_type) = (handler.method(), &plan.inner);
    let is_argument = |param: &&syn::PatType| {
        ast::parse_injected(&param.ty).is_none_or(|(ty, _)| types::suggest_owned_type(ty).is_some())
    };
    let params = ast::typed_inputs(&handler.signature).filter(is_argument);
    let params = params.map(|_| quote!(_: #error_type));
    let is_taken = valid::PRELUDE_METHODS
        .iter()
        .any(|name| method.unraw() == name);
    (!is_taken).then(|| Method {
        docs: build_docs(handler),
        signature: quote!(fn #method(&self, #(#params),*) -> #error_type),
        body: quote!({ ::core::unreachable!() }),
    })
}

/// The function's docs up to its first example, which would otherwise be tested twice.
fn build_docs(handler: &Handler) -> TokenStream {
    let is_example = |line: &&syn::Expr| matches!(line, syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) if text.value().contains("```"));
    let lines = handler.docs.iter().take_while(|line| !is_example(line));
    let calls = format!(" Calls the server's {} of this name.", handler.kind.noun());
    quote!(#(#[doc = #lines])* #[doc = ""] #[doc = #calls])
}
