//! The type of the object that a caller sends.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Expr, Generics};

use super::context::{Expander, respan};
use crate::ast::{Argument, Handler};
use crate::attr::string_literal;

pub(super) struct Arguments {
    pub(super) items: TokenStream,
    /// The type that is deserialized from the request, and that defines the input schema.
    pub(super) ty: TokenStream,
}

impl Expander<'_> {
    /// The type of an argument's field, and the trait that converts between the two. A type without
    /// the required traits gets a placeholder, so that its only error is from
    /// [`Self::check_argument_type`].
    fn field_conversion(&self, argument: &Argument) -> TokenStream {
        let (private, ty) = (&self.private, &argument.ty);
        let fits = match self.scope.is_used_by(ty) {
            true => quote!(true),
            false => self.probe(ty, &["ARGUMENT"]),
        };
        quote!(<#ty as #private::Fit<#fits>>)
    }

    fn check_argument_type(&self, argument: &Argument) -> Option<TokenStream> {
        let (private, ty) = (&self.private, &argument.ty);
        let kind = self.probe(
            ty,
            &["INJECTED", "EXTRACTED", "MAYBE_INJECTED", "MAYBE_EXTRACTED"],
        );
        let check = respan(quote!(#private::Owned::<#kind>::check::<#ty>()), ty.span());
        (!self.scope.is_used_by(ty)).then(|| quote!(const _: () = #check;))
    }

    /// The value for a parameter, out of the local that holds the decoded arguments.
    pub(super) fn take_argument(
        &self,
        handler: &Handler,
        argument: &Argument,
        decoded: &syn::Ident,
    ) -> TokenStream {
        let (field_conversion, field) = (self.field_conversion(argument), &argument.ident);
        match (
            handler.sole_flattened_argument(),
            has_named_constants(handler),
        ) {
            (Some(_), _) => quote!(#field_conversion::take(#decoded)),
            (None, true) => quote!(#field_conversion::take(#decoded.0.#field)),
            (None, false) => quote!(#field_conversion::take(#decoded.#field)),
        }
    }

    /// The schema of a `flatten` parameter.
    pub(super) fn schema_of(&self, argument: &Argument) -> TokenStream {
        let (private, field_conversion) = (&self.private, self.field_conversion(argument));
        quote!(#private::InputType::of::<#field_conversion::Field>())
    }

    pub(super) fn define_arguments(&self, handler: &Handler) -> Arguments {
        let (sdk, private, scope) = (&self.sdk, &self.private, self.scope);
        let mut items: TokenStream = handler
            .arguments()
            .filter_map(|argument| self.check_argument_type(argument))
            .collect();
        if let Some(whole) = handler.sole_flattened_argument() {
            let field_conversion = self.field_conversion(whole);
            return Arguments {
                items,
                ty: quote!(#field_conversion::Field),
            };
        }
        if handler.arguments().next().is_none() {
            return Arguments {
                items,
                ty: quote!(#private::NoArguments),
            };
        }
        // An item inside a function has none of its generics, so it declares them again.
        let is_generic = handler.arguments().any(|argument| {
            let Argument {
                ty,
                name,
                schema_attrs,
                options,
                ..
            } = argument;
            let (default, header) = (options.default.iter().flatten(), &options.header);
            scope.is_used_by(quote!(#ty, #name, #header, #(#default)* #(#schema_attrs)*))
        });
        let generics = match is_generic {
            true => scope.generics.clone(),
            false => Generics::default(),
        };
        let (declared, used, where_clause) = generics.split_for_impl();
        let mut fields = Vec::new();
        for (index, argument) in handler.arguments().enumerate() {
            fields.push(self.define_field(index, argument, &generics, &mut items));
        }
        let (serde, schemars) = (
            quote!(#sdk::serde).to_string(),
            quote!(#sdk::schemars).to_string(),
        );
        let unbounded = is_generic.then(|| {
            let owner = &scope.owner;
            fields
                .push(quote!(#[serde(skip)] __generics: ::core::marker::PhantomData<fn(&#owner)>));
            quote!(#[serde(bound = "")] #[schemars(bound = "")])
        });
        let undescribed = (handler.arguments().any(|argument| argument.options.flatten))
            .then(|| quote!(#[schemars(transform = #private::without_docs)]));
        items.extend(quote! {
            #[derive(#sdk::serde::Deserialize, #sdk::schemars::JsonSchema)]
            #[serde(crate = #serde, expecting = "an object of arguments")]
            #[schemars(crate = #schemars)]
            #unbounded #undescribed
            #[allow(non_snake_case)]
            struct __Arguments #declared #where_clause { #(#fields),* }
        });
        let mut ty = quote!(__Arguments #used);
        if has_named_constants(handler) {
            let names = handler
                .arguments()
                .enumerate()
                .filter(|(_, argument)| string_literal(&argument.name).is_none());
            let names = names.map(|(index, Argument { name, .. })| {
                let placeholder = placeholder(index);
                quote!((#placeholder, #name))
            });
            items.extend(quote! {
                impl #declared #private::Renames for #ty #where_clause {
                    const NAMES: &'static [(&'static str, &'static str)] = &[#(#names),*];
                }
            });
            ty = quote!(#private::Renamed<#ty>);
        }
        Arguments { items, ty }
    }

    /// A field of `__Arguments`. Its type alias and default function are added to `items`.
    fn define_field(
        &self,
        index: usize,
        argument: &Argument,
        generics: &Generics,
        items: &mut TokenStream,
    ) -> TokenStream {
        let Argument {
            ident,
            ty,
            schema_attrs,
            options,
            ..
        } = argument;
        let field_conversion = self.field_conversion(argument);
        let field_type = if self.scope.is_used_by(ty) {
            ty.to_token_stream()
        } else {
            let alias = format_ident!("__Argument{index}");
            items.extend(
                quote!(#[allow(clippy::type_complexity)] type #alias = #field_conversion::Field;),
            );
            alias.into_token_stream()
        };
        if options.flatten {
            return quote!(#[serde(flatten)] #ident: #field_type);
        }
        let default = options.default.as_ref().map(|default| {
            let Some(value) = default else {
                return quote!(#[serde(default)]);
            };
            let (function, value) = (format_ident!("__default_{index}"), self.convert_default(value, argument));
            let (declared, used, where_clause) = generics.split_for_impl();
            items.extend(quote!(fn #function #declared() -> #field_type #where_clause { #field_conversion::put(#value) }));
            let used = used.as_turbofish();
            let function = quote!(#function #used).to_string();
            quote!(#[serde(default = #function)])
        });
        let name = string_literal(&argument.name).unwrap_or_else(|| placeholder(index));
        // serde would read null as the outer `None`, which is absence.
        let is_nested_option = crate::types::get_option_item(ty)
            .and_then(crate::types::get_option_item)
            .is_some();
        let nullable = is_nested_option.then(|| {
            let private = &self.private;
            let function = quote!(#private::deserialize_present).to_string();
            let default = default.is_none().then(|| quote!(default,));
            quote!(#[serde(#default deserialize_with = #function)])
        });
        let header = options.header.iter();
        quote!(#(#schema_attrs)* #[serde(rename = #name)] #default #nullable #(#[schemars(extend("x-mcp-header" = #header))])* #ident: #field_type)
    }

    /// Text is converted to the parameter's type. Any other expression must keep its inference.
    fn convert_default(&self, value: &Expr, Argument { ty, .. }: &Argument) -> TokenStream {
        let private = &self.private;
        let is_constant = |path: &syn::Path| {
            let last = path.segments.last().map(|last| last.ident.to_string());
            last.is_some_and(|name| !name.contains(char::is_lowercase))
        };
        match value {
            _ if string_literal(value).is_some() => quote!(#value.into()),
            Expr::Path(path) if is_constant(&path.path) => {
                quote!(#private::Constant::<#ty, _>::convert(#value))
            }
            _ => quote!(#value),
        }
    }
}

/// Whether an argument is named by a constant, which serde's `rename` cannot take.
fn has_named_constants(handler: &Handler) -> bool {
    handler
        .arguments()
        .any(|argument| string_literal(&argument.name).is_none())
}

fn placeholder(index: usize) -> String {
    format!("__argument_{index}")
}
