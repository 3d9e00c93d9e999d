//! Finds the types that contain themselves with no `Vec` or map between, and so need a `Box`.

use crate::model::{Id, Model, Shape, Type};

/// The strongly connected component of each original declaration, as a number.
///
/// This is Kosaraju's algorithm, with explicit stacks because definitions can form long chains.
pub(super) fn find_components(model: &Model) -> Vec<usize> {
    let count = model.types.len();
    let mut held: Vec<_> = (0..count)
        .map(|id| list_direct_children(model, id))
        .collect();
    let mut holders = vec![Vec::new(); count];
    for (holder, parts) in held.iter().enumerate() {
        parts.iter().for_each(|part| holders[*part].push(holder));
    }

    let (mut finished, mut is_seen) = (Vec::new(), vec![false; count]);
    for start in 0..count {
        let mut path =
            Vec::from_iter((!std::mem::replace(&mut is_seen[start], true)).then_some(start));
        while let Some(&id) = path.last() {
            match held[id].pop() {
                Some(part) if !std::mem::replace(&mut is_seen[part], true) => path.push(part),
                Some(_) => {}
                None => finished.extend(path.pop()),
            }
        }
    }

    let mut find_components = vec![usize::MAX; count];
    for start in finished.into_iter().rev() {
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            if find_components[id] == usize::MAX {
                find_components[id] = start;
                pending.extend(&holders[id]);
            }
        }
    }
    find_components
}

/// The originals that are directly in the declaration `id`.
fn list_direct_children(model: &Model, id: Id) -> Vec<Id> {
    let mut pending: Vec<_> = match &model.types[id].shape {
        Shape::Record(record) => record.fields.iter().map(|field| &field.ty).collect(),
        Shape::Union(members) => members.iter().map(|member| &member.ty).collect(),
        Shape::Choice(_) => Vec::new(),
    };
    let mut held = Vec::new();
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Named(id) => held.push(model.types[*id].original),
            Type::Nullable(inner) => pending.push(inner),
            Type::Tuple(items) => pending.extend(items),
            _ => {}
        }
    }
    held
}
