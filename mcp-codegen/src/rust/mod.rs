//! Turns named schemas into Rust items with typify. Nothing here knows MCP.
//!
//! [`prepare`] rewrites the schemas into forms that typify gets right. typify declares the types.
//! The other modules finish each declaration from its schema and replace typify's impls.
//!
//! Every object, enum and union must be a definition of its own, named as its Rust type. These
//! keywords refine the output:
//!
//! | Keyword | On | Effect |
//! | --- | --- | --- |
//! | `title` | a union's member | Names the variant |
//! | `x-unknown` | a union | Adds `Unknown`, for objects with another string in this property |
//! | `x-overlapping` | a union | Decodes the member that keeps most of a value, for members that nothing distinguishes |
//! | `x-values` | an enum | Provides the values on the wire, if `enum` holds the names of the variants |
//! | `x-descriptions` | an enum | Documents each value |
//! | `x-new` | an object | Orders the constructor's parameters |
//! | `x-selected-by` | an object | Lists optional properties without which a union does not pick it |
//! | `x-received` | an object | Omits the constructor and the setters |
//! | `x-name` | a property | Provides its name on the wire, if its key is the name of the field |
//! | `x-nullable` | a property | Lets it be null, which is then not the same as absent |
//! | `x-tag` | a property | Provides the one string that its type holds |
//! | `x-constraints` | a property | Provides keywords for the schema that its type derives |
//! | `x-decode` | a property | Names the function that decodes it |
//! | `x-newtype` | a definition | Makes a struct of what would be an alias |
//! | `x-external` | a definition | Names an existing type to use instead |

mod enums;
pub(crate) mod paths;
mod prepare;
mod print;
mod structs;
mod support;
mod unions;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use serde_json::Value;
use syn::{Fields, Item, ItemStruct};
use typify::{TypeSpace, TypeSpaceSettings};

use crate::Error;
use crate::schema::{self, Definitions};
pub(crate) use print::print;
pub(crate) use support::Support;

/// Each type's declaration and impls, by name, with the type at the path `number` for every JSON
/// `number`. The items of `support` must be in scope beside them, as the module `support`.
pub(crate) fn generate(
    definitions: &Definitions,
    number: &str,
    support: &mut Support,
) -> Result<BTreeMap<String, TokenStream>, Error> {
    let mut types = BTreeMap::new();
    if definitions
        .values()
        .all(|schema| schema.get("x-external").is_some())
    {
        return Ok(types);
    }
    for item in declare(prepare::for_typify(definitions, number))? {
        let name = match &item {
            Item::Struct(item) => item.ident.to_string(),
            Item::Enum(item) => item.ident.to_string(),
            _ => continue,
        };
        let schema = definitions.get(&name).ok_or_else(|| {
            Error::new(format!(
                "the type `{name}` has no definition of that name; give it one"
            ))
        })?;
        let items = match item {
            Item::Struct(item) if matches!(item.fields, Fields::Unnamed(_)) => {
                alias(&item, schema, support)
            }
            Item::Struct(item) => structs::finish(item, schema, support)?,
            Item::Enum(item) if schema::members(schema).is_some() => {
                unions::finish(item, schema, definitions, support)
            }
            Item::Enum(item) => enums::finish(item, schema, support),
            _ => continue,
        };
        types.insert(name, items);
    }
    Ok(types)
}

/// typify's newtype around a map or a string adds nothing.
fn alias(item: &ItemStruct, schema: &Value, support: &Support) -> TokenStream {
    let (docs, name) = (docs(&schema["description"]), &item.ident);
    let inner = item.fields.iter().map(|field| &field.ty);
    if schema["x-newtype"] != true {
        return quote!(#(#docs)* pub type #name = #(#inner)*;);
    }
    let attributes = support.attributes();
    quote! {
        #(#docs)*
        #[derive(Clone, Debug, PartialEq, ::serde::Serialize, ::serde::Deserialize)]
        #attributes
        pub struct #name(#(pub #inner)*);
    }
}

fn declare(definitions: Definitions) -> Result<Vec<Item>, Error> {
    let mut settings = TypeSpaceSettings::default();
    settings.with_map_type("::std::collections::BTreeMap");
    let mut schemas = Vec::new();
    for (name, schema) in definitions {
        if let Some(path) = schema["x-external"].as_str() {
            settings.with_replacement(&name, path, std::iter::empty());
        }
        let schema: schemars::schema::Schema = serde_json::from_value(schema)
            .map_err(|cause| Error::new(format!("`{name}` is not a JSON schema: {cause}")))?;
        schemas.push((name, schema));
    }
    let code = catch_unwind(AssertUnwindSafe(|| {
        let mut space = TypeSpace::new(&settings);
        space
            .add_ref_types(schemas)
            .map(|()| space.to_stream())
            .map_err(|cause| Error::new(format!("typify failed: {cause}")))
    }));
    let code = code.map_err(|_| Error::new("typify panicked"))??;
    let file: syn::File = syn::parse2(declarations(code))
        .map_err(|cause| Error::new(format!("typify wrote invalid Rust: {cause}")))?;
    Ok(file.items)
}

/// The structs and enums in `code`, without attributes. Its impls are most of it, and are not used.
fn declarations(code: TokenStream) -> TokenStream {
    let mut inside = false;
    let preferred = code.into_iter().filter(|token| {
        inside |= matches!(token, TokenTree::Ident(word) if word == "struct" || word == "enum");
        let preferred = inside;
        inside &= match token {
            TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
            TokenTree::Punct(mark) => mark.as_char() != ';',
            _ => true,
        };
        preferred
    });
    preferred.collect()
}

/// Doc attributes for a description in Markdown, one for each line.
pub(crate) fn docs(description: &Value) -> Vec<TokenStream> {
    let lines = description
        .as_str()
        .unwrap_or_default()
        .lines()
        .map(|line| format!(" {line}"));
    lines.map(|line| quote!(#[doc = #line])).collect()
}
