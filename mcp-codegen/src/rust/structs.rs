//! Finishes a struct: its fields' encodings, its constructor and its setters.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use serde_json::Value;
use syn::{Field, GenericArgument, Ident, ItemStruct, LitStr, PathArguments, Type, parse_quote};

use super::docs;
use super::support::Support;
use crate::{Error, schema};

/// Who decides a field's value, and when.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The schema does. The field is private.
    Constant,
    /// The caller of `new` does.
    Argument,
    /// The caller of a setter does. Until then the field is `None`.
    Setting,
    /// The field holds the properties that the schema does not declare.
    Rest,
}

struct Member {
    property: String,
    ident: Ident,
    kind: Kind,
    /// The field's type without its `Option`.
    inner: Type,
    /// The field is an `Option<Option<_>>`, which distinguishes null from absence.
    wraps_twice: bool,
    declaration: TokenStream,
    /// Its entry in `support::record!`.
    wire: TokenStream,
    initial: TokenStream,
}

pub(super) fn finish(
    item: ItemStruct,
    schema: &Value,
    support: &mut Support,
) -> Result<TokenStream, Error> {
    let name = &item.ident;
    let order = schema::strings(&schema["x-new"]);
    let is_open = schema["additionalProperties"] == true;
    // `record!` has no flattened field.
    let has_codec = !is_open && support.use_codec();
    let mut members: Vec<_> = item
        .fields
        .iter()
        .map(|field| member(field, schema, has_codec, support))
        .collect();
    if is_open {
        members.retain(|member| schema["properties"].get(&member.property).is_some());
        members.push(rest(&members));
    }
    let places: HashMap<_, _> = order.iter().copied().zip(0..).collect();
    members.sort_by_cached_key(|member| {
        let location = places.get(member.property.as_str()).copied();
        (
            member.kind as u8,
            location.unwrap_or(usize::MAX),
            member.property.starts_with('_'),
        )
    });
    let arguments: Vec<_> = members
        .iter()
        .filter(|member| member.kind == Kind::Argument)
        .collect();
    if let Some(unknown_field) = order
        .iter()
        .find(|name| !arguments.iter().any(|a| a.property == **name))
    {
        return Err(Error::new(format!(
            "`{name}` lists `{unknown_field}` for its constructor, but does not require it"
        )));
    }

    let type_docs = docs(&schema["description"]);
    let default = arguments.is_empty().then(|| quote!(Default,));
    let declarations = members.iter().map(|member| &member.declaration);
    let parameters = arguments.iter().map(|member| parameter(member));
    let initials = members.iter().map(|member| &member.initial);
    let setters = members
        .iter()
        .filter(|member| member.kind == Kind::Setting)
        .map(setter);
    let summary = if arguments.is_empty() {
        " Creates one with no optional field set."
    } else {
        " Creates one from its required fields."
    };
    let methods = (schema["x-received"] != true).then(|| {
        quote! {
            impl #name {
                #[doc = #summary]
                pub fn new(#(#parameters),*) -> Self {
                    Self { #(#initials,)* }
                }
                #(#setters)*
            }
        }
    });
    let wire = members.iter().map(|member| &member.wire);
    let (derives, attributes, codec) = match has_codec {
        true => (
            None,
            None,
            Some(quote!(support::record!(#name #(, #wire)*);)),
        ),
        false => (
            Some(quote!(, ::serde::Serialize, ::serde::Deserialize)),
            Some(support.attributes()),
            None,
        ),
    };
    Ok(quote! {
        #(#type_docs)*
        #[derive(Clone, Debug, #default PartialEq #derives)]
        #attributes
        #[non_exhaustive]
        pub struct #name {
            #(#declarations,)*
        }

        #codec

        #methods
    })
}

fn member(field: &Field, parent: &Value, has_codec: bool, support: &mut Support) -> Member {
    let ident = field
        .ident
        .clone()
        .unwrap_or_else(|| format_ident!("value"));
    let property = renamed(field).unwrap_or_else(|| ident.to_string());
    let schema = &parent["properties"][&property];
    let required = schema::is_required(parent, &property);
    let nullable = option_of(&field.ty).or((schema["x-nullable"] == true).then_some(&field.ty));
    let wraps_twice = !required && schema["x-nullable"] == true;
    let (kind, inner) = match (schema["const"].as_str(), nullable) {
        (Some(constant), _) => (Kind::Constant, support.marker(constant)),
        (None, None) if required => (Kind::Argument, field.ty.clone()),
        (None, inner) => (Kind::Setting, inner.unwrap_or(&field.ty).clone()),
    };

    let mut serde = Vec::new();
    let wire_name = schema["x-name"].as_str().unwrap_or(&property);
    if ident != wire_name {
        serde.push(quote!(rename = #wire_name));
    }
    let is_any = inner.to_token_stream().to_string() == quote!(::serde_json::Value).to_string();
    let keeps_null = wraps_twice || (is_any && !required);
    let decoder = schema["x-decode"]
        .as_str()
        .or_else(|| (keeps_null && !has_codec).then(|| support.keep_null()));
    if let Some(decoder) = decoder {
        serde.push(quote!(default, deserialize_with = #decoder));
    }
    if !required {
        serde.push(quote!(skip_serializing_if = "Option::is_none"));
    }
    let serde = (!serde.is_empty() && !has_codec).then(|| quote!(#[serde(#(#serde),*)]));
    let constraints = constraints(&schema["x-constraints"]);
    let serde = quote!(#serde #constraints);
    let wire = match (required, keeps_null) {
        (true, _) => quote!(required(#ident, #wire_name)),
        (false, false) => quote!(optional(#ident, #wire_name)),
        (false, true) => quote!(exact(#ident, #wire_name)),
    };

    let docs = docs(&schema["description"]);
    let mut optional = quote!(::std::option::Option<#inner>);
    if wraps_twice {
        optional = quote!(::std::option::Option<#optional>);
    }
    let (declaration, initial) = match kind {
        Kind::Constant if required => {
            (quote!(#serde #ident: #inner), quote!(#ident: #inner::Fixed))
        }
        Kind::Constant => (
            quote!(#serde #ident: #optional),
            quote!(#ident: Some(#inner::Fixed)),
        ),
        Kind::Argument if is_literal(&inner) => {
            (quote!(#(#docs)* #serde pub #ident: #inner), quote!(#ident))
        }
        Kind::Argument => (
            quote!(#(#docs)* #serde pub #ident: #inner),
            quote!(#ident: #ident.into()),
        ),
        Kind::Setting | Kind::Rest => (
            quote!(#(#docs)* #serde pub #ident: #optional),
            quote!(#ident: None),
        ),
    };
    Member {
        property,
        ident,
        kind,
        inner,
        wraps_twice,
        declaration,
        wire,
        initial,
    }
}

/// The attribute that puts `keywords`, whose values are scalars, into a derived schema.
fn constraints(keywords: &Value) -> Option<TokenStream> {
    let keywords = keywords.as_object().filter(|all| !all.is_empty())?;
    let entries = keywords.iter().filter_map(|(keyword, value)| {
        let value = match value {
            Value::Bool(flag) => quote!(#flag),
            Value::String(text) => quote!(#text),
            // With a suffix, since a bare literal would have to fit an `i32`.
            number => (number.as_i64().map(|whole| quote!(#whole)))
                .or_else(|| number.as_u64().map(|whole| quote!(#whole)))
                .or_else(|| number.as_f64().map(|real| quote!(#real)))?,
        };
        Some(quote!(#keyword = #value))
    });
    Some(quote!(#[schemars(extend(#(#entries),*))]))
}

fn rest(others: &[Member]) -> Member {
    let mut ident = format_ident!("extra");
    while others.iter().any(|other| other.ident == ident) {
        ident = format_ident!("{ident}_");
    }
    let inner: Type = parse_quote!(::serde_json::Map<::std::string::String, ::serde_json::Value>);
    Member {
        property: String::new(),
        kind: Kind::Rest,
        declaration: quote! {
            /// Every member that has no field of its own.
            #[serde(flatten)]
            pub #ident: #inner
        },
        wire: TokenStream::new(),
        initial: quote!(#ident: Default::default()),
        ident,
        wraps_twice: false,
        inner,
    }
}

fn setter(member: &Member) -> TokenStream {
    let ident = &member.ident;
    let name = format_ident!("with_{}", ident.to_string().trim_end_matches('_'));
    let doc = format!(" Sets [`{ident}`](Self::{ident}).");
    let parameter = parameter(member);
    let mut value = if is_literal(&member.inner) {
        quote!(#ident)
    } else {
        quote!(#ident.into())
    };
    if member.wraps_twice {
        value = quote!(Some(#value));
    }
    quote! {
        #[doc = #doc]
        #[must_use]
        pub fn #name(mut self, #parameter) -> Self {
            self.#ident = Some(#value);
            self
        }
    }
}

fn parameter(Member { ident, inner, .. }: &Member) -> TokenStream {
    if is_literal(inner) {
        quote!(#ident: #inner)
    } else {
        quote!(#ident: impl ::std::convert::Into<#inner>)
    }
}

/// Whether the type is taken as it is. A bare `5` is an `i32`, which is not `Into<u64>`.
fn is_literal(ty: &Type) -> bool {
    matches!(ty.to_token_stream().to_string().as_str(), "u64" | "bool")
}

/// The `T` of `Option<T>`.
fn option_of(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

/// The name in typify's `#[serde(rename = "..")]`.
fn renamed(field: &Field) -> Option<String> {
    let mut name = None;
    for attribute in field
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"))
    {
        let parsed = attribute.parse_nested_meta(|option| {
            if let Ok(value) = option.value() {
                let value: LitStr = value.parse()?;
                if option.path.is_ident("rename") {
                    name = Some(value.value());
                }
            }
            Ok(())
        });
        parsed.ok()?;
    }
    name
}
