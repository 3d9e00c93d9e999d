//! Generates the items of a declaration.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Meta};

use crate::declaration::{Argument, Declaration, Parameter};

pub(crate) fn expand_items(declaration: &Declaration) -> TokenStream {
    let stem = to_upper_camel_case(&declaration.function.unraw().to_string());
    let format_name =
        |suffix: &str| format_ident!("{stem}{suffix}", span = declaration.function.span());
    let (event, arguments) = (format_name("Event"), format_name("Arguments"));
    let mut items = expand_arguments_struct(declaration, &arguments);
    items.extend(expand_event_struct(declaration, &event, &arguments));
    items.extend(expand_client_trait(
        declaration,
        &format_name("Subscribe"),
        &event,
        &arguments,
    ));
    items
}

fn list_arguments(declaration: &Declaration) -> impl Iterator<Item = &Argument> {
    declaration
        .parameters
        .iter()
        .filter_map(|parameter| match parameter {
            Parameter::Argument(argument) => Some(&**argument),
            Parameter::Injected(_) => None,
        })
}

fn expand_arguments_struct(declaration: &Declaration, arguments: &Ident) -> TokenStream {
    let visibility = &declaration.visibility;
    let (mut fields, mut defaults) = (TokenStream::new(), TokenStream::new());
    for Argument {
        name,
        ty,
        attributes,
        default,
    } in list_arguments(declaration)
    {
        if let Some(default) = default {
            let function = format_ident!("default_{}", name.unraw());
            defaults.extend(quote!(fn #function() -> #ty { #default }));
            let path = format!("{arguments}::{function}");
            fields.extend(quote!(#[serde(default = #path)]));
        }
        fields.extend(quote!(#(#attributes)* pub #name: #ty,));
    }
    quote! {
        #[derive(
            ::mcp_events::__private::serde::Serialize,
            ::mcp_events::__private::serde::Deserialize,
            ::mcp_events::__private::schemars::JsonSchema,
            ::core::clone::Clone,
        )]
        #[serde(crate = "::mcp_events::__private::serde")]
        #[schemars(crate = "::mcp_events::__private::schemars")]
        #[allow(missing_docs)]
        #visibility struct #arguments { #fields }

        impl #arguments { #defaults }
    }
}

fn expand_event_struct(declaration: &Declaration, event: &Ident, arguments: &Ident) -> TokenStream {
    let Declaration {
        visibility,
        function,
        docs,
        name,
        title,
        scopes,
        deliveries,
        data,
        output,
        ..
    } = declaration;
    let title = match title {
        Some(title) => quote!(::core::option::Option::Some(#title)),
        None => quote!(::core::option::Option::None),
    };
    let lines = docs.iter().filter_map(|doc| match &doc.meta {
        Meta::NameValue(doc) => Some(&doc.value),
        _ => None,
    });
    let injection =
        |ty: &syn::Type| quote_spanned!(ty.span()=> <#ty as ::mcp_events::__private::Inject>);
    let needs = declaration
        .parameters
        .iter()
        .filter_map(|parameter| match parameter {
            Parameter::Injected(ty) => Some(injection(ty)),
            Parameter::Argument(_) => None,
        });
    let values = declaration
        .parameters
        .iter()
        .map(|parameter| match parameter {
            Parameter::Injected(ty) => {
                let injection = injection(ty);
                quote!(#injection::inject(__principal)?)
            }
            Parameter::Argument(argument) => {
                let name = &argument.name;
                quote!(::core::clone::Clone::clone(&__arguments.#name))
            }
        });
    let selection =
        quote_spanned!(output.span()=> <#output as ::mcp_events::__private::Selection<#data>>);
    let doc = format!("The event that `{function}` declares.");
    quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #visibility struct #event;

        impl ::mcp_events::Event for #event {
            type Data = #data;
            type Arguments = #arguments;
            type Payload = #selection::Payload;

            const NAME: &'static str = #name;
            const OPTIONS: ::mcp_events::__private::Options = ::mcp_events::__private::Options {
                title: #title,
                docs: &[#(#lines),*],
                scopes: &[#(#scopes),*],
                deliveries: &[#(::mcp_events::Delivery::#deliveries),*],
                needs_principal: false #(|| #needs::NEEDS_PRINCIPAL)*,
            };

            fn select(
                __data: &#data,
                __arguments: &#arguments,
                __principal: ::core::option::Option<&::mcp_events::__private::Principal>,
            ) -> ::core::option::Option<::mcp_events::__private::Selected<Self::Payload>> {
                #selection::selected(#function(__data, #(#values),*))
            }
        }
    }
}

fn expand_client_trait(
    declaration: &Declaration,
    name: &Ident,
    event: &Ident,
    arguments: &Ident,
) -> TokenStream {
    let Declaration {
        visibility,
        function,
        docs,
        ..
    } = declaration;
    let (names, types): (Vec<_>, Vec<_>) = list_arguments(declaration)
        .map(|argument| (&argument.name, &argument.ty))
        .unzip();
    let signature = quote! {
        fn #function(&self, #(#names: #types),*)
            -> ::mcp_events::Subscribe<<#event as ::mcp_events::Event>::Payload>
    };
    let doc = format!("Adds the subscription method `{function}` to `Client`.");
    quote! {
        ::mcp_events::__with_client! {
            #[doc = #doc]
            #[allow(dead_code, missing_docs, clippy::too_many_arguments)]
            #visibility trait #name {
                #(#docs)*
                #signature;
            }

            impl #name for ::mcp_events::__private::Client {
                #signature {
                    let arguments = #arguments { #(#names),* };
                    ::mcp_events::Subscribe::new(self, <#event as ::mcp_events::Event>::NAME, arguments)
                }
            }
        }
    }
}

fn to_upper_camel_case(snake_case: &str) -> String {
    let words = snake_case.split('_').flat_map(|word| {
        let mut letters = word.chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        first.chain(letters)
    });
    words.collect()
}
