//! Finds the declarations that have the same structure, whatever their names and descriptions.

use std::collections::HashMap;
use std::fmt::Write;
use std::hash::Hash;

use super::{ARGUMENTS, Id, Model, Shape, Type};

/// A round distinguishes the types that differ one level deeper. Past this, nothing is shared.
const MAX_ROUNDS: usize = 128;

/// For each declaration, the first that has the same structure. Unless `distinguishes_null`, it
/// does not matter whether a field distinguishes null from absence.
///
/// This is partition refinement: types start in one class if they are equal except for the types in
/// them, and classes are split until those types are in one class too. That also works for
/// recursive types.
pub(crate) fn originals(model: &Model, distinguishes_null: bool) -> Vec<Id> {
    let outlines =
        (0..model.types.len()).map(|id| get_structure_key(model, id, distinguishes_null));
    let (texts, parts): (Vec<_>, Vec<_>) = outlines.unzip();
    let mut classes = index_first_occurrences(texts.iter());
    for _ in 0..MAX_ROUNDS {
        let split = index_first_occurrences(parts.iter().zip(&classes).map(|(parts, class)| {
            (
                class,
                parts.iter().map(|part| classes[*part]).collect::<Vec<_>>(),
            )
        }));
        if split == classes {
            return classes;
        }
        classes = split;
    }
    (0..model.types.len()).collect()
}

/// For each key, the index of the first that equals it.
fn index_first_occurrences<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<Id> {
    let mut seen = HashMap::new();
    (keys.enumerate())
        .map(|(index, key)| *seen.entry(key).or_insert(index))
        .collect()
}

/// A declaration as text with placeholders, and the declarations that fill them.
fn get_structure_key(model: &Model, id: Id, distinguishes_null: bool) -> (String, Vec<Id>) {
    let (mut text, mut parts) = (String::new(), Vec::new());
    let declaration = &model.types[id];
    match &declaration.shape {
        // The type of the arguments says which tool is called.
        _ if declaration.name == ARGUMENTS => text = id.to_string(),
        Shape::Record(record) => {
            for field in &record.fields {
                let keeps_null = distinguishes_null && field.keeps_null;
                let _ = write!(
                    text,
                    "{:?}",
                    (&field.key, &field.ident, field.is_required, keeps_null)
                );
                format_type(&field.ty, &mut text, &mut parts);
            }
            if let Some((ident, rest)) = &record.rest {
                text += ident;
                format_type(rest, &mut text, &mut parts);
            }
        }
        Shape::Choice(constants) => {
            let mut all: Vec<_> = constants
                .iter()
                .map(|one| (&one.value, &one.ident))
                .collect();
            all.sort();
            text = format!("{all:?}");
        }
        Shape::Union(members) => {
            for member in members {
                text.extend(["|", &member.ident]);
                format_type(&member.ty, &mut text, &mut parts);
            }
        }
    }
    (text, parts)
}

fn format_type(ty: &Type, text: &mut String, parts: &mut Vec<Id>) {
    let (mark, inner) = match ty {
        Type::Named(id) => {
            parts.push(*id);
            ('_', &[][..])
        }
        Type::List(item) => ('[', std::slice::from_ref(&**item)),
        Type::Map(value) => ('{', std::slice::from_ref(&**value)),
        Type::Nullable(inner) => ('?', std::slice::from_ref(&**inner)),
        Type::Tuple(items) => ('(', items.as_slice()),
        plain => return text.push_str(&format!(" {plain:?};")),
    };
    text.push(mark);
    inner.iter().for_each(|ty| format_type(ty, text, parts));
    text.push(';');
}
