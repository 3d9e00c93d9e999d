//! Compares two Rust clients in the builder style, for what would fail to compile against the new.
//!
//! The wire may allow a change that Rust's types do not: a field of a result that is now always
//! there has lost its `Option`.

use std::collections::{HashMap, HashSet, VecDeque};

use super::Change;
use crate::builder::type_syntax;
use crate::model::{Field, Id, Model, Record, Shape, Target, Type, share};
use crate::schema;

pub(super) fn compare(old: &Model, new: &Model) -> Vec<Change> {
    let mut comparison = Comparison {
        old,
        new,
        seen: HashSet::new(),
        pending: VecDeque::new(),
        changes: Vec::new(),
    };
    let by_path: HashMap<_, _> = new
        .operations
        .iter()
        .map(|one| ((one.family, &one.path), one))
        .collect();
    for before in &old.operations {
        let path = &before.path;
        let Some(after) = by_path.get(&(before.family, path)) else {
            // The comparison of the lists reports what is gone. A resource may only have a new name.
            if matches!(before.target, Target::Uri(_) | Target::Template(..)) {
                comparison.record(path, format!("the method `{}` is gone", before.ident));
            }
            continue;
        };
        comparison.compare_names(path, "method", &before.ident, &after.ident);
        comparison.pending.push_back((
            before.types.start,
            after.types.start,
            format!("{path}/inputSchema"),
        ));
        if let (Some(before), Some(after)) = (&before.output, &after.output) {
            comparison.compare_result(before, after, &format!("{path}/outputSchema"));
        }
    }
    comparison.run()
}

struct Comparison<'a> {
    old: &'a Model,
    new: &'a Model,
    seen: HashSet<(Id, Id)>,
    /// Pairs of declarations at the same location, and its path.
    pending: VecDeque<(Id, Id, String)>,
    changes: Vec<Change>,
}

impl Comparison<'_> {
    fn record(&mut self, path: &str, description: String) {
        self.changes.push(Change::new(
            true,
            path,
            format!("in the generated code, {description}"),
        ));
    }

    fn compare_names(&mut self, path: &str, noun: &str, old: &str, new: &str) {
        if old != new {
            self.record(
                path,
                format!("the {noun} `{old}` is now `{new}`; keep its name in [rename]"),
            );
        }
    }

    fn run(mut self) -> Vec<Change> {
        let mut pairs = Vec::new();
        while let Some((old, new, path)) = self.pending.pop_front() {
            if self.seen.insert((old, new)) {
                self.compare_declarations(old, new, &path);
                pairs.push((old, new, path));
            }
        }
        // A part of a result that an argument took must still fit it. An enum does, since an
        // argument takes any enum that has only values of its own.
        pairs.retain(|(old, ..)| !matches!(self.old.types[*old].shape, Shape::Choice(_)));
        let [before, after] = [self.old, self.new].map(|model| share::originals(model, false));
        let (inputs, results): (Vec<_>, Vec<_>) = pairs
            .iter()
            .partition(|(old, ..)| self.old.types[*old].is_input);
        let mut receivers = HashMap::<_, HashMap<_, _>>::new();
        for (old, new, path) in inputs {
            receivers
                .entry(before[*old])
                .or_default()
                .entry(after[*new])
                .or_insert(path);
        }
        for (old, new, path) in results {
            let receivers = receivers.get(&before[*old]).into_iter().flatten();
            if let Some(receiver) = receivers
                .filter(|(class, _)| **class != after[*new])
                .map(|(_, path)| path)
                .min()
            {
                self.record(path, format!("it can no longer be passed as {receiver}"));
            }
        }
        self.changes
    }

    fn compare_declarations(&mut self, old: Id, new: Id, path: &str) {
        let (before, after) = (&self.old.types[old], &self.new.types[new]);
        self.compare_names(path, "type", &before.name, &after.name);
        match (&before.shape, &after.shape) {
            (Shape::Record(old), Shape::Record(new)) => {
                self.compare_records(old, new, path, before.is_input)
            }
            (Shape::Choice(old), Shape::Choice(new)) => {
                let idents: HashMap<_, _> =
                    new.iter().map(|one| (&one.value, &one.ident)).collect();
                for constant in old {
                    match idents.get(&constant.value) {
                        Some(ident) => self.compare_names(path, "variant", &constant.ident, ident),
                        None => {
                            self.record(path, format!("the variant `{}` is gone", constant.ident))
                        }
                    }
                }
            }
            (Shape::Union(old), Shape::Union(new)) => {
                for member in old {
                    match new.iter().find(|other| other.ident == member.ident) {
                        Some(other) => self.compare_result(&member.ty, &other.ty, path),
                        None => {
                            self.record(path, format!("the variant `{}` is gone", member.ident))
                        }
                    }
                }
            }
            _ => self.record(path, format!("`{}` is another kind of type", before.name)),
        }
    }

    fn compare_records(&mut self, old: &Record, new: &Record, path: &str, is_input: bool) {
        let by_key: HashMap<_, _> = new.fields.iter().map(|field| (&field.key, field)).collect();
        for before in &old.fields {
            let path = format!("{path}/properties/{}", schema::escape(&before.key));
            let Some(after) = by_key.get(&before.key) else {
                self.record(&path, format!("`{}` is gone", before.ident));
                continue;
            };
            self.compare_names(&path, "field", &before.ident, &after.ident);
            let (old, new) = (before.ty.split_null().0, after.ty.split_null().0);
            let options = |field: &Field| type_syntax::presence(field).1;
            if !is_input {
                if options(before) != options(after) {
                    let verb = if options(after) == 0 {
                        "is no longer"
                    } else {
                        "is now"
                    };
                    self.record(&path, format!("`{}` {verb} an `Option`", before.ident));
                }
                self.compare_result(old, new, &path);
            } else if before.fixed.is_none() {
                self.compare_argument(old, new, &path);
            } else if after.fixed.is_none() {
                self.record(&path, format!("`{}` is no longer filled in", before.ident));
            }
        }
        let path = format!("{path}/additionalProperties");
        match (&old.rest, &new.rest) {
            (Some((before, old)), Some((after, new))) => {
                self.compare_names(&path, "field", before, after);
                match is_input {
                    true => self.compare_argument(old, new, &path),
                    false => self.compare_result(old, new, &path),
                }
            }
            (Some((ident, _)), None) => self.record(&path, format!("`{ident}` is gone")),
            (None, _) => {}
        }
    }

    /// A value that is read must keep its type.
    fn compare_result(&mut self, old: &Type, new: &Type, path: &str) {
        match (old, new) {
            (Type::Named(old), Type::Named(new)) => {
                self.pending.push_back((*old, *new, path.to_owned()))
            }
            (Type::List(old), Type::List(new)) => {
                self.compare_result(old, new, &format!("{path}/items"))
            }
            (Type::Map(old), Type::Map(new)) => {
                self.compare_result(old, new, &format!("{path}/additionalProperties"))
            }
            (Type::Nullable(old), Type::Nullable(new)) => self.compare_result(old, new, path),
            (Type::Tuple(old), Type::Tuple(new)) if old.len() == new.len() => {
                old.iter()
                    .zip(new)
                    .for_each(|(old, new)| self.compare_result(old, new, path));
            }
            _ if old == new => {}
            _ => {
                let (old, new) = (
                    type_syntax::owned(self.old, old),
                    type_syntax::owned(self.new, new),
                );
                self.record(path, format!("the type `{old}` is now `{new}`"));
            }
        }
    }

    /// A setter must still accept every value that it accepted.
    fn compare_argument(&mut self, old: &Type, new: &Type, path: &str) {
        let members = match new {
            Type::Named(id) => match &self.new.types[*id].shape {
                Shape::Union(members) => members.as_slice(),
                _ => &[],
            },
            _ => &[],
        };
        match (old, new) {
            (Type::List(old), Type::List(new)) => {
                self.compare_argument(old, new, &format!("{path}/items"))
            }
            (Type::Map(old), Type::Map(new)) => {
                self.compare_argument(old, new, &format!("{path}/additionalProperties"))
            }
            _ if accepts_scalar(new, old)
                || members.iter().any(|member| accepts_scalar(&member.ty, old)) => {}
            _ => self.compare_result(old, new, path),
        }
    }
}

fn accepts_scalar(setter: &Type, value: &Type) -> bool {
    match value {
        Type::Integer { .. } => matches!(setter, Type::Integer { .. } | Type::Number | Type::Any),
        Type::Boolean | Type::Number | Type::String => setter == value || *setter == Type::Any,
        _ => false,
    }
}
