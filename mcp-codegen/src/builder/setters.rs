//! Prints a builder: a struct with a setter for each field of a record.
//!
//! It has a type parameter for each required field, which is `missing::field` until the setter
//! makes it `Set`. Only a builder with all of them set can be sent.

use std::collections::HashSet;

use super::type_syntax;
use crate::model::{Field, Id, Model, Type};
use crate::text::Text;

/// Each setter lists every parameter. The server reports a missing field beyond these.
const MAX_TRACKED_FIELDS: usize = 24;

/// The fields that have a type parameter.
pub(super) fn tracked(fields: &[Field]) -> impl Iterator<Item = &Field> {
    let required = fields
        .iter()
        .filter(|field| field.is_required && field.fixed.is_none());
    required.take(MAX_TRACKED_FIELDS)
}

pub(super) struct Setters<'a> {
    model: &'a Model,
    name: &'a str,
    fields: &'a [Field],
    rest: Option<&'a (String, Type)>,
    tracked: Vec<&'a Field>,
}

impl<'a> Setters<'a> {
    /// The builder `name` for the record `id`.
    pub(super) fn new(model: &'a Model, id: Id, name: &'a str) -> Self {
        let record = model.record(id);
        let fields = record.map_or(&[][..], |record| &record.fields);
        Self {
            model,
            name,
            fields,
            rest: record.and_then(|record| record.rest.as_ref()),
            tracked: tracked(fields).collect(),
        }
    }

    /// `<..>` with `each` for every parameter, or nothing.
    fn generics(&self, each: impl Fn(String, &Field) -> String) -> String {
        let all = self.tracked.iter().enumerate();
        let all: Vec<_> = all
            .map(|(at, field)| each(format!("R{at}"), field))
            .collect();
        match all.is_empty() {
            true => String::new(),
            false => format!("<{}>", all.join(", ")),
        }
    }

    pub(super) fn generic_type(&self) -> String {
        self.name.to_owned() + &self.generics(|parameter, _| parameter)
    }

    pub(super) fn initial_type(&self) -> String {
        self.name.to_owned() + &self.generics(|_, field| format!("missing::{}", field.ident))
    }

    /// A builder for `target`, with only the fields set that can have no other value.
    pub(super) fn initial_value(&self, draft: &str, target: &str) -> String {
        let fixed = self
            .fields
            .iter()
            .filter_map(|field| Some((&field.key, field.fixed.as_ref()?)));
        let fixed: Vec<_> = fixed.map(|pair| format!("{pair:?}")).collect();
        match fixed.is_empty() {
            true => format!("{}({draft}::new({target}))", self.name),
            false => format!(
                "{}({draft}::new({target}).extend::<String>([{}]))",
                self.name,
                fixed.join(", ")
            ),
        }
    }

    /// `target` is the second type argument of its `Draft`, with the comma.
    pub(super) fn declaration(&self, target: &str) -> String {
        let state = type_syntax::tuple((0..self.tracked.len()).map(|at| format!("R{at}")));
        let generics = self.generics(|parameter, _| parameter + " = Set");
        format!(
            "pub struct {}{generics}(pub(super) Draft<{state}{target}>);",
            self.name
        )
    }

    /// The `where` clause that holds once every required field is set.
    pub(super) fn complete_clause(&self) -> String {
        let bounds = self.generics(|parameter, _| parameter + ": Given");
        bounds.replace('<', " where ").replace('>', "")
    }

    /// The impl with the setters, and then `more`.
    pub(super) fn print(&self, text: &mut Text, more: Option<String>) {
        let settable: Vec<_> = self
            .fields
            .iter()
            .filter(|field| field.fixed.is_none())
            .collect();
        if settable.is_empty() && self.rest.is_none() && more.is_none() {
            return;
        }
        let mut idents: HashSet<_> = self
            .fields
            .iter()
            .map(|field| field.ident.clone())
            .collect();
        let head = format!(
            "impl{} {} {{",
            self.generics(|parameter, _| parameter),
            self.generic_type()
        );
        text.gap();
        text.block(head, "}", |text| {
            for field in settable {
                self.setter(text, field, &mut idents);
            }
            if let Some((ident, ty)) = self.rest {
                text.doc("Sets a property that has no setter of its own.");
                text.line(format!(
                    "pub fn {ident}(self, key: &str, value: impl Input<{}>) -> Self {{ Self(self.0.extend([(key, value)])) }}",
                    type_syntax::taken(self.model, ty)
                ));
            }
            text.lines(&more.unwrap_or_default());
        });
    }

    fn setter(&self, text: &mut Text, field: &Field, idents: &mut HashSet<String>) {
        let Field { key, ident, .. } = field;
        let is_this = |other: &Field| other.key == *key;
        let (next, make) = match self.tracked.iter().any(|other| is_this(other)) {
            true => {
                let states = self.generics(|parameter, other| {
                    if is_this(other) {
                        "Set".into()
                    } else {
                        parameter
                    }
                });
                (self.name.to_owned() + &states, self.name)
            }
            false => ("Self".to_owned(), "Self"),
        };
        let (ty, is_nullable) = field.ty.split_null();
        text.doc(&field.docs);
        text.line(format!(
            "pub fn {ident}(self, value: impl Input<{}>) -> {next} {{ {make}(self.0.set({key:?}, value)) }}",
            type_syntax::taken(self.model, ty)
        ));
        if is_nullable {
            let mut null = format!("{}_null", ident.trim_end_matches('_'));
            while !idents.insert(null.clone()) {
                null.push('_');
            }
            text.doc(&format!("Sends null for `{ident}`."));
            text.line(format!(
                "pub fn {null}(self) -> {next} {{ {make}(self.0.set::<Json, _>({key:?}, ())) }}"
            ));
        }
    }
}
