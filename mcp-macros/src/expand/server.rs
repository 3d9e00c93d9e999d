//! The server's side of a handler: the call of the function, between its arguments and its result.

use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;

use super::arguments::Arguments;
use super::context::{Expander, Target, call_at, local, respan};
use super::definition::with_self;
use super::plan::Plan;
use crate::ast::{Borrow, Handler, Param, Receiver};
use crate::attr::Kind;

/// The value in a `Result<_, Outcome>`, or else a return with the outcome.
fn or_return(result: TokenStream) -> TokenStream {
    let [value, outcome] = ["value", "outcome"].map(local);
    quote!(match #result { ::core::result::Result::Ok(#value) => #value, ::core::result::Result::Err(#outcome) => return #outcome })
}

impl Expander<'_> {
    /// A block that evaluates to the `ToolHandler`, or the handler of another kind.
    pub(super) fn build_handler(
        &self,
        handler: &Handler,
        plan: &Plan,
        target: Option<&Target>,
    ) -> TokenStream {
        let (sdk, private) = (&self.sdk, &self.private);
        let Plan { value, inner, .. } = plan;
        let [cx, this, arguments, returned] = ["cx", "this", "arguments", "returned"].map(local);
        let Arguments { items, ty } = self.define_arguments(handler);
        let at_output = |tokens| respan(tokens, handler.output.span());

        let decode = or_return(quote!(#private::arguments::<#ty>(&#cx)));
        let (call, describe) = (self.call_function(handler, target), self.describe_error());
        let (is_result, describe) = (&plan.is_result, at_output(describe));
        let unwrap =
            or_return(quote!(#private::unwrap_result::<_, #is_result>(#returned, #describe, &#cx)));
        let deliver = at_output(match (handler.kind, &handler.options.notifies) {
            (Kind::Tool, _) => {
                quote!(<#inner as #private::Serve<_>>::deliver(#returned, #describe, &#cx).await)
            }
            (Kind::Prompt, _) => quote!(#private::deliver_prompt(#returned, &#cx)),
            (Kind::Resource, _) => quote!(#inner::deliver(#returned, &#cx)),
            (Kind::Method, Some(name)) => {
                quote!(#inner::deliver(#returned, #describe, #name, &#cx).await)
            }
            _ if handler.options.is_enabled("notification") => {
                quote!(#private::deliver_nothing(#returned, &#cx))
            }
            _ => quote!(#private::deliver_result(#returned, &#cx)),
        });
        let share = (handler.receiver()).map(|_| quote!(let #this = #private::Arc::clone(&#this);));
        let acquisitions = self.acquire_injected(handler);
        let run = quote! {{
            #share
            #private::Box::new(move |#cx| {
                #share
                #private::Box::pin(async move {
                    let #arguments = #decode;
                    #acquisitions
                    let #returned = #call;
                    let #returned = #unwrap;
                    // As the block's value, its temporaries would outlive what they borrow.
                    let #returned = #deliver;
                    #returned
                })
            })
        }};

        let input = quote!(#private::InputType::of::<#ty>());
        let finish = match handler.kind {
            Kind::Tool => {
                let output = at_output(quote!(<#inner as #private::Serve<#value>>::OUTPUT));
                quote!(tool(#input, #output, #run))
            }
            Kind::Prompt => quote!(prompt(#input, #run)),
            Kind::Resource => {
                let mime_type = at_output(quote!(#inner::mime_type::<#value>()));
                quote!(resource(#input, #mime_type, #run))
            }
            Kind::Method => quote!(method(#input, #run)),
        };
        let definition = self.build_definition(handler, target);
        let mut built = quote!(#definition.#finish);
        for decorator in &handler.options.with {
            let decorator = with_self(quote!(#decorator), target);
            built = quote!(#sdk::server::ToolDecorator::decorate(&(#decorator), #built));
        }
        for argument in handler
            .arguments()
            .filter(|argument| argument.options.allow_path_escape)
        {
            let name = &argument.name;
            built = if argument.options.flatten {
                let schema = self.schema_of(argument);
                quote!(#private::allow_path_escape_in_fields(#built, #name, #schema))
            } else {
                quote!(#built.allow_path_escape(#name))
            };
        }
        quote!({ #items #built })
    }

    /// A closure that builds an `ErrorReport`. It is expanded for each function, because autoref
    /// specialization needs the concrete error type.
    fn describe_error(&self) -> TokenStream {
        let (private, error) = (&self.private, local("error"));
        quote!(|#error| {
            #[allow(unused_imports)]
            use #private::{InspectDeref as _, InspectFallback as _};
            let #error = &#private::Inspect(&#error);
            #private::describe_error(#error.0, #error.mcp_payload(), #error.mcp_protocol(), #error.mcp_cause())
        })
    }

    /// Statements that acquire the values that the injected parameters borrow from.
    fn acquire_injected(&self, handler: &Handler) -> TokenStream {
        let (private, cx, describe) = (&self.private, local("cx"), self.describe_error());
        let statements = handler.params.iter().enumerate().map(|(index, param)| {
            let Param::Injected(ty, borrow) = param else {
                return TokenStream::new();
            };
            let storage = local(&format!("storage_{index}"));
            let acquire = match borrow {
                Borrow::Exclusive => quote!(<#ty as #private::Extract>::extract),
                _ => quote!(<#ty as #private::Provide<_>>::acquire),
            };
            let acquire = call_at(acquire, quote!(&#cx), ty);
            let acquire = quote!({ let #storage = #acquire; #storage }.await);
            let unwrap =
                or_return(quote!(#private::unwrap_result::<_, true>(#acquire, #describe, &#cx)));
            match borrow {
                Borrow::Shared => quote!(let #storage = #unwrap;),
                Borrow::Exclusive => quote!(let mut #storage = #unwrap;),
                Borrow::Optional => quote!(let #storage = #acquire.ok();),
            }
        });
        statements.collect()
    }

    fn call_function(&self, handler: &Handler, target: Option<&Target>) -> TokenStream {
        let (private, is_blocking) = (&self.private, handler.options.is_enabled("blocking"));
        let [cx, this, arguments] = ["cx", "this", "arguments"].map(local);
        let passed = handler.params.iter().enumerate().map(|(index, param)| {
            let (ty, borrow) = match param {
                Param::Argument(argument) => {
                    return self.take_argument(handler, argument, &arguments);
                }
                Param::Injected(ty, borrow) => (ty, borrow),
            };
            let storage = local(&format!("storage_{index}"));
            let provide = |name| {
                call_at(
                    quote!(<#ty as #private::Provide<_>>::#name),
                    quote!(&#storage, &#cx),
                    ty,
                )
            };
            match borrow {
                Borrow::Exclusive => quote!(&mut #storage),
                Borrow::Optional => provide(quote!(borrow_optional)),
                Borrow::Shared if is_blocking => {
                    let borrowed = provide(quote!(borrow));
                    quote!(#borrowed?)
                }
                Borrow::Shared => or_return(provide(quote!(borrow))),
            }
        });
        let receiver = handler
            .receiver()
            .zip(target)
            .map(|(receiver, target)| match receiver {
                Receiver::Arc => quote!(#this),
                Receiver::ArcReference => quote!(&#this),
                _ => target.borrowed.clone(),
            });
        let (path, function) = (
            target.map(|target| &target.path).into_iter(),
            &handler.signature.ident,
        );
        let passed = receiver.into_iter().chain(passed);
        let call = quote!(#(#path::)* #function(#(#passed),*));
        if handler.is_async {
            quote!(#call.await)
        } else if is_blocking {
            or_return(
                quote!(#private::run_blocking(&#cx, move |#cx| ::core::result::Result::Ok(#call)).await),
            )
        } else {
            call
        }
    }
}
