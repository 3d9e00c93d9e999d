//! How the model's types are written in Rust.

use crate::model::{Field, Id, Model, Type};

/// The type of a value.
pub(crate) fn owned(model: &Model, ty: &Type) -> String {
    stored(model, ty, &|_| false)
}

/// The type of a value inside a declaration, with a `Box` around each type that `is_cyclic`.
pub(super) fn stored(model: &Model, ty: &Type, is_cyclic: &dyn Fn(Id) -> bool) -> String {
    match ty {
        Type::Any => "Value".into(),
        Type::Boolean => "bool".into(),
        Type::Integer { is_unsigned: true } => "u64".into(),
        Type::Integer { is_unsigned: false } => "i64".into(),
        Type::Number => "Number".into(),
        Type::String | Type::Text => "String".into(),
        Type::List(item) => format!("Vec<{}>", owned(model, item)),
        Type::Map(value) => format!("BTreeMap<String, {}>", owned(model, value)),
        Type::Tuple(items) => tuple(items.iter().map(|item| stored(model, item, is_cyclic))),
        Type::Nullable(inner) => format!("Option<{}>", stored(model, inner, is_cyclic)),
        Type::Named(id) if is_cyclic(*id) => format!("Box<{}>", model.types[*id].name),
        Type::Named(id) => model.types[*id].name.clone(),
        Type::Custom(rust) => rust.clone(),
    }
}

/// The `T` of `impl Input<T>`.
pub(crate) fn taken(model: &Model, ty: &Type) -> String {
    match ty {
        Type::Any => "Json".into(),
        Type::Integer { .. } => "Integer".into(),
        Type::Text => "Text".into(),
        Type::List(item) => format!("List<{}>", taken(model, item)),
        Type::Map(value) => format!("Entries<{}>", taken(model, value)),
        other => owned(model, other),
    }
}

/// How `record!` reads and writes a field, and how many `Option`s are around its type.
pub(crate) fn presence(field: &Field) -> (&'static str, usize) {
    let is_nullable = field.ty.split_null().1;
    match (field.is_required, field.keeps_null) {
        (true, _) if is_nullable => ("nullable", 1),
        (true, _) => ("required", 0),
        (false, true) => ("exact", 1 + usize::from(is_nullable)),
        (false, false) => ("optional", 1),
    }
}

pub(super) fn tuple(items: impl Iterator<Item = String>) -> String {
    match items.collect::<Vec<_>>().as_slice() {
        [only] => format!("({only},)"),
        items => format!("({})", items.join(", ")),
    }
}
