//! The private items that generated types share.

use std::collections::{BTreeMap, HashSet};

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Type, parse_quote};

/// Collects what the types have requested, so that nothing unused is emitted.
#[derive(Default)]
pub(crate) struct Support {
    is_for_client: bool,
    derives_schema: bool,
    markers: BTreeMap<String, Ident>,
    marker_names: HashSet<Ident>,
    keeps_null: bool,
    compares_readings: bool,
    has_codec: bool,
}

impl Support {
    /// For a module that depends on `mcp-sdk` alone, and may have thousands of types.
    pub(crate) fn for_client() -> Self {
        Self {
            is_for_client: true,
            ..Self::default()
        }
    }

    /// For a module that depends on serde itself, and on schemars if it `derives_schema`.
    pub(crate) fn for_types(derives_schema: bool) -> Self {
        Self {
            derives_schema,
            ..Self::default()
        }
    }

    /// Whether to implement serde's traits with the macros of `codec.rs.in`. The derives would be
    /// nine tenths of the time that a client takes to compile.
    pub(super) fn use_codec(&mut self) -> bool {
        self.has_codec = self.is_for_client;
        self.has_codec
    }

    /// The source that goes after [`into_items`](Self::into_items).
    pub(crate) fn codec(&self) -> Option<&'static str> {
        self.has_codec.then_some(include_str!("codec.rs.in"))
    }

    /// The attributes that follow each derive of serde's traits.
    pub(super) fn attributes(&self) -> TokenStream {
        let serde = (self.is_for_client).then(|| quote!(#[serde(crate = "::mcp_sdk::serde")]));
        let schema = (self.derives_schema).then(|| quote!(#[derive(::schemars::JsonSchema)]));
        quote!(#serde #schema)
    }

    /// A type of no size that is written as the string `constant` and reads no other.
    pub(super) fn marker(&mut self, constant: &str) -> Type {
        if !self.markers.contains_key(constant) {
            let letters = constant.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
            let mut name = format_ident!("Is{}", letters.to_upper_camel_case());
            while !self.marker_names.insert(name.clone()) {
                name = format_ident!("{name}{}", self.markers.len());
            }
            self.markers.insert(constant.into(), name);
        }
        let name = &self.markers[constant];
        parse_quote!(support::#name)
    }

    /// The path of a decoder for an `Option` that reads null as a value, not as absence.
    pub(super) fn keep_null(&mut self) -> &'static str {
        self.keeps_null = true;
        "support::keep_null"
    }

    /// The path of a type that decodes a union whose members overlap.
    pub(super) fn readings(&mut self) -> TokenStream {
        self.compares_readings = true;
        quote!(support::Readings)
    }

    pub(crate) fn into_items(self) -> TokenStream {
        let mut items = TokenStream::new();
        if self.keeps_null {
            items.extend(quote! {
                pub(super) fn keep_null<'de, D: ::serde::Deserializer<'de>, T: ::serde::Deserialize<'de>>(
                    deserializer: D,
                ) -> ::std::result::Result<::std::option::Option<T>, D::Error> {
                    T::deserialize(deserializer).map(Some)
                }
            });
        }
        if self.compares_readings {
            items.extend(readings());
        }
        let attributes = self.attributes();
        for (constant, name) in self.markers {
            items.extend(quote! {
                #[derive(Clone, Copy, Debug, Default, PartialEq, ::serde::Serialize, ::serde::Deserialize)]
                #attributes
                pub(super) enum #name {
                    #[default]
                    #[serde(rename = #constant)]
                    Fixed,
                }
            });
        }
        items
    }
}

/// Structs ignore unknown fields, so the first member that decodes may drop most of a value.
fn readings() -> TokenStream {
    quote! {
        /// The ways to read a value as a member of the union `T`.
        pub(super) struct Readings<T> {
            found: Vec<T>,
            faults: Vec<String>,
        }

        impl<T: ::serde::Serialize> Readings<T> {
            pub(super) fn new() -> Self {
                Self { found: Vec::new(), faults: Vec::new() }
            }

            /// Tries one member.
            pub(super) fn add<M: ::serde::de::DeserializeOwned>(&mut self, value: &::serde_json::Value, variant: fn(M) -> T) {
                match M::deserialize(value) {
                    Ok(member) => self.found.push(variant(member)),
                    Err(fault) => self.faults.push(fault.to_string()),
                }
            }

            /// The first of the readings that keep most of `value`.
            pub(super) fn closest<E: ::serde::de::Error>(mut self, value: &::serde_json::Value, union: &str) -> Result<T, E> {
                if self.found.len() > 1 {
                    self.found.sort_by_cached_key(|reading| {
                        lost(value, &::serde_json::to_value(reading).unwrap_or_default())
                    });
                }
                self.faults.insert(0, format!("no variant of {union} fits"));
                self.found.into_iter().next().ok_or_else(|| E::custom(self.faults.join("; ")))
            }
        }

        /// How many parts of `value` are not in `kept`.
        fn lost(value: &::serde_json::Value, kept: &::serde_json::Value) -> usize {
            match value {
                ::serde_json::Value::Object(all) => all.iter().map(|(key, part)| lost(part, &kept[key]) + usize::from(kept.get(key).is_none())).sum(),
                ::serde_json::Value::Array(all) => all.iter().enumerate().map(|(at, part)| lost(part, &kept[at])).sum(),
                _ => usize::from(value != kept),
            }
        }
    }
}
