//! The named items for a function, a block, a group and a trait.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Generics, Ident, ItemTrait, Visibility, parse_quote};

use super::client::Method;
use super::context::{Expander, Target, local};
use super::plan::Plan;
use crate::ast::Handler;
use crate::attr::Kind;

fn to_pascal_case(ident: &Ident) -> String {
    let capitalize = |word: &str| {
        let mut characters = word.chars();
        characters
            .next()
            .map(|first| first.to_uppercase().chain(characters).collect::<String>())
    };
    let name: String = ident
        .unraw()
        .to_string()
        .split('_')
        .filter_map(capitalize)
        .collect();
    if name.starts_with(char::is_alphabetic) {
        name
    } else {
        format!("_{name}")
    }
}

impl Expander<'_> {
    /// For `fn add`: `AddTool`, and the trait `AddCall` on `Client`.
    pub(crate) fn expand_function(&self, handler: &Handler, vis: &Visibility) -> TokenStream {
        let (sdk, function) = (&self.sdk, &handler.signature.ident);
        let (stem, noun) = (to_pascal_case(function), handler.kind.noun());
        let suffix = match handler.kind {
            Kind::Tool => "Tool",
            Kind::Prompt => "Prompt",
            Kind::Resource => "Resource",
            Kind::Method => "Method",
        };
        let handler_type = format_ident!("{suffix}Handler");
        let unit = format_ident!("{stem}{suffix}", span = function.span());
        let call = format_ident!("{stem}Call", span = function.span());
        let unit_doc = format!(
            "The {noun} `{}`. Register it with `Server::{noun}`.",
            function.unraw()
        );
        let call_doc = format!("Gives `Client` the method `{}`.", handler.method().unraw());
        let plan = Plan::new(self, handler, &stem);
        let build = match handler.errors.is_empty() {
            true => self.build_handler(handler, &plan, None),
            false => quote!({ ::core::unreachable!() }),
        };
        let (declared, defined): (TokenStream, TokenStream) = self
            .client_method(handler, &plan, &quote!(self))
            .map(
                |Method {
                     docs,
                     signature,
                     body,
                 }| (quote!(#docs #signature;), quote!(#signature #body)),
            )
            .unwrap_or_default();
        quote! {
            #plan

            #[doc = #unit_doc]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            #[allow(dead_code, unreachable_pub)]
            #vis struct #unit;

            #sdk::__with_server! {
                #[automatically_derived]
                impl ::core::convert::From<#unit> for #sdk::server::#handler_type {
                    fn from(_: #unit) -> Self #build
                }
            }

            #sdk::__with_client! {
                #[doc = #call_doc]
                #[allow(dead_code, unreachable_pub, private_bounds, private_interfaces, clippy::too_many_arguments, clippy::wrong_self_convention)]
                #vis trait #call { #declared }

                #[automatically_derived]
                impl #call for #sdk::Client { #defined }
            }
        }
    }

    /// For `impl Calc`: `ToolSet`, and `CalcClient`.
    pub(crate) fn expand_impl(&self, name: &Ident, handlers: &[Handler]) -> TokenStream {
        let (this, owner) = (local("this"), &self.scope.owner);
        let plans = self.create_plans(handlers);
        let body = self.register(handlers, &plans, quote!(<#owner>), quote!(&*#this));
        let tool_set = self.impl_tool_set(self.shareable_generics(), quote!(#owner), body);
        self.expand_client(name, &parse_quote!(pub), handlers, &plans, tool_set)
    }

    /// For `group = Issues`: `IssuesServer` and `IssuesClient`.
    pub(crate) fn expand_group(&self, name: &Ident, handlers: &[Handler]) -> TokenStream {
        let (private, this, owner) = (&self.private, local("this"), &self.scope.owner);
        let server = format_ident!("{}Server", name.unraw(), span = name.span());
        let (plans, mut generics) = (self.create_plans(handlers), self.shareable_generics());
        let tool_set = if handlers.iter().any(Handler::needs_arc) {
            let body = self.register(handlers, &plans, quote!(<#owner>), quote!(&*#this));
            let body = quote!(let #this = #private::Arc::clone(&#this.0); #body);
            self.impl_tool_set(generics, quote!(#server<#private::Arc<#owner>>), body)
        } else {
            // `Borrow` would leave the block's own parameters unconstrained.
            generics.params.push(parse_quote!(
                __P: ::core::ops::Deref<Target = #owner> + ::core::marker::Send + ::core::marker::Sync + 'static
            ));
            let body = self.register(handlers, &plans, quote!(<#owner>), quote!(&*#this.0));
            self.impl_tool_set(generics, quote!(#server<__P>), body)
        };
        let vis = parse_quote!(pub);
        let doc = format!(
            "Serves the group `{}` of a value in an `Arc`. Register it with `Server::tools`.",
            name.unraw()
        );
        let (server, set) = (
            define_wrapper(&server, &vis, &doc),
            self.expand_client(name, &vis, handlers, &plans, tool_set),
        );
        quote!(#server #set)
    }

    /// For `trait Calc`: `CalcServer` and `CalcClient`.
    pub(crate) fn expand_trait(
        &self,
        item: &ItemTrait,
        handlers: &[Handler],
        client_only: bool,
    ) -> TokenStream {
        let (name, vis, sdk, private) = (&item.ident, &item.vis, &self.sdk, &self.private);
        let plans = self.create_plans(handlers);
        if client_only {
            return self.expand_client(name, vis, handlers, &plans, TokenStream::new());
        }
        let server = format_ident!("{}Server", name.unraw(), span = name.span());
        let ([this, get, registration], path) = (
            ["this", "get", "registration"].map(local),
            quote!(<__T as #name>),
        );
        let (register, register_wrapper, register_arc) = if handlers.iter().any(Handler::needs_arc)
        {
            let body = self.register(handlers, &plans, path, quote!(&*#this));
            let text = server.to_string();
            (
                quote!(fn __register<__T: #name + 'static>(#this: #private::Arc<__T>, #registration: &mut #private::Registration) { #body }),
                quote!(__register(#private::Arc::new(#private::unwrap_server(#this, #text).0), #registration)),
                quote!(__register(#this, #registration)),
            )
        } else {
            let body = self.register(handlers, &plans, path, quote!(#get(&#this)));
            (
                quote! {
                    fn __register<__T: #name + 'static, __P: ::core::marker::Send + ::core::marker::Sync + 'static>(
                        #this: #private::Arc<__P>, #get: fn(&__P) -> &__T, #registration: &mut #private::Registration,
                    ) { #body }
                },
                quote!(__register::<__T, Self>(#this, |#this| &#this.0, #registration)),
                quote!(__register::<__T, __T>(#this, |#this| #this, #registration)),
            )
        };
        let tool_set = self.impl_tool_set(
            parse_quote!(<__T: #name + 'static>),
            quote!(#server<__T>),
            register_wrapper,
        );
        let served = quote! {
            #[allow(unused_variables)]
            #register

            #tool_set

            #[allow(dead_code, unreachable_pub, private_bounds)]
            impl<__T: #name + 'static> #server<__T> {
                /// Serves an implementation that is shared, as with the servers of other traits.
                pub fn from_arc(#this: #private::Arc<__T>) -> #sdk::server::Group {
                    #private::collect_group(|#registration| #register_arc)
                }
            }
        };
        let doc = format!(
            "Serves an implementation of [`{}`]. Register it with `Server::tools`.",
            name.unraw()
        );
        let (server, set) = (
            define_wrapper(&server, vis, &doc),
            self.expand_client(name, vis, handlers, &plans, served),
        );
        quote!(#server #set)
    }

    /// The block's generics, for a value that a server can hold.
    fn shareable_generics(&self) -> Generics {
        let (mut generics, owner) = (self.scope.generics.clone(), &self.scope.owner);
        (generics.make_where_clause().predicates)
            .push(parse_quote!(#owner: ::core::marker::Send + ::core::marker::Sync + 'static));
        generics
    }

    fn create_plans(&self, handlers: &[Handler]) -> Vec<Plan> {
        let plan = |(index, handler): (usize, _)| Plan::new(self, handler, &index.to_string());
        handlers.iter().enumerate().map(plan).collect()
    }

    /// Statements that add each handler to the local `registration`.
    fn register(
        &self,
        handlers: &[Handler],
        plans: &[Plan],
        path: TokenStream,
        borrowed: TokenStream,
    ) -> TokenStream {
        let (registration, target) = (local("registration"), Target { path, borrowed });
        let valid = handlers
            .iter()
            .zip(plans)
            .filter(|(handler, _)| handler.errors.is_empty());
        let statements = valid.map(|(handler, plan)| {
            let (build, cfgs) = (
                self.build_handler(handler, plan, Some(&target)),
                &handler.cfgs,
            );
            let add = format_ident!("{}", handler.kind.noun());
            quote!(#(#cfgs)* #registration.#add(#build);)
        });
        statements.collect()
    }

    fn impl_tool_set(&self, generics: Generics, ty: TokenStream, body: TokenStream) -> TokenStream {
        let (sdk, private, this, registration) = (
            &self.sdk,
            &self.private,
            local("this"),
            local("registration"),
        );
        let (generics, _, where_clause) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            impl #generics #sdk::server::ToolSet for #ty #where_clause {
                #[allow(unused_variables)]
                fn __register(#this: #private::Arc<Self>, #registration: &mut #private::Registration) {
                    #body
                }
            }
        }
    }

    /// The client of several handlers, with the items that serve them.
    fn expand_client(
        &self,
        name: &Ident,
        vis: &Visibility,
        handlers: &[Handler],
        plans: &[Plan],
        served: TokenStream,
    ) -> TokenStream {
        let sdk = &self.sdk;
        let client = format_ident!("{}Client", name.unraw(), span = name.span());
        let doc = format!(
            "The typed client of `{}`. Create it with `{client}::from(client)`.",
            name.unraw()
        );
        let methods = handlers.iter().zip(plans).filter_map(|(handler, plan)| {
            let Method {
                docs,
                signature,
                body,
            } = self.client_method(handler, plan, &quote!(&self.0))?;
            let cfgs = &handler.cfgs;
            Some(quote!(#(#cfgs)* #docs pub #signature #body))
        });
        quote! {
            #sdk::__with_client! {
                #[doc = #doc]
                #[derive(::core::clone::Clone, ::core::fmt::Debug)]
                #[allow(dead_code, unreachable_pub)]
                #vis struct #client(#sdk::Client);
            }

            const _: () = {
                #(#plans)*

                #sdk::__with_client! {
                    #[automatically_derived]
                    impl ::core::convert::From<#sdk::Client> for #client {
                        fn from(client: #sdk::Client) -> Self {
                            Self(client)
                        }
                    }

                    #[automatically_derived]
                    impl ::core::convert::AsRef<#sdk::Client> for #client {
                        fn as_ref(&self) -> &#sdk::Client {
                            &self.0
                        }
                    }

                    #[allow(dead_code, unreachable_pub, private_bounds, private_interfaces, non_snake_case, clippy::registration)]
                    impl #client {
                        #(#methods)*
                    }
                }

                #sdk::__with_server! { #served }
            };
        }
    }
}

fn define_wrapper(name: &Ident, vis: &Visibility, doc: &str) -> TokenStream {
    quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::fmt::Debug)]
        #[allow(dead_code, unreachable_pub)]
        #vis struct #name<T>(pub T);
    }
}
