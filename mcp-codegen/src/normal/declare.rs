//! Writes the definitions of structs, enums and unions.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::names::Case;
use super::shapes::{constant, description, field_docs, is_open, label, properties};
use super::{Location, Normalizer, Producer};
use crate::schema;
use crate::schema::forms::Form;
use crate::schema::merge::Kind;

impl Normalizer<'_> {
    pub(super) fn declaration(
        &mut self,
        location: &Location,
        mut forms: Vec<Form>,
        about: &Value,
    ) -> Value {
        let mut definition = match forms.as_slice() {
            [only] if only.kind == Kind::String => enumeration(&only.keywords),
            [_] => self.object(&forms.remove(0).keywords, location),
            _ => self.union(forms, location),
        };
        definition["description"] = description(about).into();
        definition
    }

    fn object(&mut self, keywords: &Value, location: &Location) -> Value {
        let declared = properties(keywords);
        let wire_names: Vec<_> = declared.keys().copied().collect();
        let fields = Case::Snake.identifiers(&wire_names, &[]);
        let preferred = schema::strings(&keywords["required"]);
        let order: BTreeMap<_, _> = preferred
            .iter()
            .enumerate()
            .map(|(at, name)| (name, at))
            .rev()
            .collect();
        let (mut all, mut required, mut arguments) = (Map::new(), Vec::new(), BTreeMap::new());
        for ((wire_name, property), field) in declared.iter().zip(fields) {
            let location = Location {
                path: format!("{}/properties/{}", location.path, schema::escape(wire_name)),
                name: Case::Pascal.identifier(wire_name),
                preferred: Case::Pascal.identifier(wire_name),
                parent: location.name.clone(),
                is_named: false,
            };
            let position = order.get(wire_name);
            let forms = self.read(property, &location);
            if forms.list.is_empty() && position.is_none() {
                continue;
            }
            let docs = field_docs(property, &forms.description, &forms.list);
            let constraints = (self.space.keeps_constraints).then(|| constraints(&forms.list));
            let mut lowered = match forms.list.as_slice() {
                [only]
                    if position.is_some()
                        && constant(only).is_some()
                        && self.producer == Producer::User =>
                {
                    json!({ "type": "string", "const": constant(only) })
                }
                list => {
                    let tag = list
                        .first()
                        .filter(|_| list.len() == 1)
                        .and_then(constant)
                        .map(str::to_owned);
                    let lowered = self.lower_forms(forms, &location);
                    let mut schema = lowered.schema;
                    if lowered.nullable && (position.is_some() || self.producer == Producer::User) {
                        schema["x-nullable"] = json!(true);
                    } else if let Some(position) = position {
                        arguments.insert(*position, field.clone());
                    }
                    if let Some(tag) = tag {
                        schema["x-tag"] = tag.into();
                    }
                    schema
                }
            };
            if let Some(constraints) = constraints {
                lowered["x-constraints"] = constraints.into();
            }
            lowered["x-name"] = json!(wire_name);
            lowered["description"] = docs.into();
            required.extend(position.map(|_| field.clone()));
            all.insert(field, lowered);
        }
        json!({
            "type": "object",
            "properties": all,
            "required": required,
            "additionalProperties": is_open(keywords),
            "x-new": arguments.values().collect::<Vec<_>>(),
            "x-received": self.producer == Producer::Server,
        })
    }

    fn union(&mut self, forms: Vec<Form>, location: &Location) -> Value {
        let origin = |form: &Form| Some(self.named(&self.root, Some(form.origin.as_deref()?)).name);
        let labels: Vec<_> = forms
            .iter()
            .map(|form| label(form, &forms, origin(form)))
            .collect();
        let (mut members, mut titles, mut types) = (Vec::new(), BTreeSet::new(), HashSet::new());
        for (index, (form, label)) in forms.into_iter().zip(labels).enumerate() {
            let numbered = (2..).map(|number| format!("{label}{number}"));
            let mut candidates = std::iter::once(label.clone()).chain(numbered);
            let title = candidates
                .find(|title| !titles.contains(title))
                .unwrap_or_default();
            let docs = description(&form.keywords["description"]);
            let mut member = self.single(form, &location.inner(&format!("anyOf/{index}"), &title));
            // Two members of one Rust type would have the same `From`.
            if types.insert(member.to_string()) {
                member["title"] = json!(title);
                member["description"] = docs.into();
                members.push(member);
                titles.insert(title);
            }
        }
        // A lone member is no union to typify, and as an alias it could not hold itself.
        json!({ "oneOf": members, "x-overlapping": true, "x-newtype": members.len() == 1 })
    }
}

/// The bounds, lengths and pattern of a value that has one form apart from null.
fn constraints(forms: &[Form]) -> Map<String, Value> {
    #[rustfmt::skip]
    const KEYWORDS: [&str; 12] = [
        "exclusiveMaximum", "exclusiveMinimum", "format", "maxItems", "maxLength", "maximum",
        "minItems", "minLength", "minimum", "multipleOf", "pattern", "uniqueItems",
    ];
    let mut forms = forms.iter().filter(|form| form.kind != Kind::Null);
    let (Some(only), None) = (forms.next(), forms.next()) else {
        return Map::new();
    };
    let kept = |keyword: &str| Some((keyword.to_owned(), only.keywords.get(keyword)?.clone()));
    KEYWORDS.into_iter().filter_map(kept).collect()
}

fn enumeration(keywords: &Value) -> Value {
    let mut seen = HashSet::new();
    let mut values = schema::strings(&keywords["enum"]);
    values.retain(|value| seen.insert(*value));
    let docs = values.iter().map(|value| {
        (
            (*value).to_owned(),
            description(&keywords["x-descriptions"][value]).into(),
        )
    });
    json!({
        "type": "string",
        "enum": Case::Pascal.identifiers(&values, &[]),
        "x-values": values,
        "x-descriptions": docs.collect::<Map<_, _>>(),
    })
}
