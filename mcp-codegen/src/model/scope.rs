//! The names of the types of one operation.

use std::collections::HashMap;

use super::{ARGUMENTS, OUTPUT};
use crate::normal::names::TYPES_IN_SCOPE;

/// What a generated Rust module has in scope, apart from [`TYPES_IN_SCOPE`].
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    ARGUMENTS, OUTPUT, "Draft", "Entries", "Given", "Input", "Integer", "Json", "List", "Request",
    "Set", "StreamCall", "Text",
];

/// How often each name has been requested.
#[derive(Default)]
pub(super) struct Scope(HashMap<String, usize>);

impl Scope {
    /// `preferred`, or else a name like it. Arguments are named first, so a result gets the
    /// alternative name.
    pub(super) fn claim(&mut self, preferred: &str, is_input: bool) -> String {
        // `R0` and similar names are type parameters, and `..Builder` is a struct's builder.
        let is_parameter = preferred
            .strip_prefix('R')
            .is_some_and(|rest| rest.parse::<u8>().is_ok());
        let is_reserved = RESERVED.contains(&preferred) || TYPES_IN_SCOPE.contains(&preferred);
        let mut stem = preferred.to_owned();
        if is_reserved || is_parameter || preferred.ends_with("Builder") {
            stem += "Type";
        }
        if !is_input && self.0.contains_key(&stem) && !stem.starts_with(OUTPUT) {
            stem.insert_str(0, OUTPUT);
        }
        let mut name = stem.clone();
        while self.0.contains_key(&name) {
            let count = self.0.entry(stem.clone()).or_default();
            *count += 1;
            name = format!("{stem}{count}");
            // `R` and 2 would be a type parameter.
            if stem == "R" {
                name += "Type";
            }
        }
        self.0.insert(name.clone(), 1);
        name
    }

    pub(super) fn release(&mut self, name: &str) {
        self.0.remove(name);
    }
}

/// The name for an item of the list called `plural`.
pub(super) fn singular(plural: &str) -> String {
    #[rustfmt::skip]
    const ENDINGS: &[(&str, &str)] = &[
        ("ies", "y"), ("sses", "ss"), ("tuses", "tus"), ("xes", "x"), ("ches", "ch"), ("shes", "sh"),
        ("ss", "ssItem"), ("us", "usItem"), ("is", "isItem"), ("s", ""), ("", "Item"),
    ];
    let mut endings = ENDINGS.iter();
    endings
        .find_map(|(ending, new)| Some(format!("{}{new}", plural.strip_suffix(ending)?)))
        .unwrap_or_default()
}
