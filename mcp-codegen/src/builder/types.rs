//! Prints structs, enums and unions.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::setters::Setters;
use super::{cycles, type_syntax};
use crate::model::{ARGUMENTS, Constant, Id, Member, Model, Operation, Record, Shape, Type, share};
use crate::text::Text;

const JSON_SCHEMA: &str = "::mcp_sdk::schemars::JsonSchema";

pub(super) struct Types<'a> {
    model: &'a Model,
    /// What the options add.
    derives: Vec<&'a str>,
    /// The originals that a caller constructs.
    inputs: HashSet<Id>,
    /// For an input's original, the originals in results whose values it can take.
    find_compatible_types: HashMap<Id, BTreeSet<Id>>,
    /// Declarations with the same number contain each other, directly or through others.
    cycles: Vec<usize>,
}

impl<'a> Types<'a> {
    pub(super) fn new(model: &'a Model, derives: &'a [String]) -> Self {
        let derives =
            derives
                .iter()
                .filter_map(|derive| match derive.trim().trim_start_matches("::") {
                    "JsonSchema" | "schemars::JsonSchema" | "mcp_sdk::schemars::JsonSchema" => {
                        Some(JSON_SCHEMA)
                    }
                    // Every type has these.
                    "Serialize" | "Deserialize" | "serde::Serialize" | "serde::Deserialize" => None,
                    _ => Some(derive.trim()),
                });
        let inputs = model.types.iter().filter(|one| one.is_input);
        Self {
            model,
            derives: derives.collect(),
            inputs: inputs.map(|one| one.original).collect(),
            find_compatible_types: find_compatible_types(model),
            cycles: cycles::find_components(model),
        }
    }

    pub(super) fn declare(&self, text: &mut Text, id: Id) {
        let declaration = &self.model.types[id];
        text.gap();
        text.doc(&declaration.docs);
        let mut derives = vec!["Clone", "Debug", "PartialEq"];
        if let Shape::Choice(_) = declaration.shape {
            derives.extend(["Eq", "Hash"]);
        }
        for derive in &self.derives {
            let is_possible = *derive != "Default" || matches!(declaration.shape, Shape::Record(_));
            if is_possible && !derives.contains(derive) {
                derives.push(derive);
            }
        }
        text.line(format!("#[derive({})]", derives.join(", ")));
        self.schemars(text, "crate = \"::mcp_sdk::schemars\"");
        text.line("#[non_exhaustive]");
        match &declaration.shape {
            Shape::Record(record) => self.record(text, id, record),
            Shape::Choice(constants) => self.choice(text, &declaration.name, constants),
            Shape::Union(members) => self.union(text, id, members),
        }
    }

    /// `JsonSchema` would read the JSON form from serde's attributes, which these types lack.
    fn schemars(&self, text: &mut Text, option: &str) {
        if self.derives.contains(&JSON_SCHEMA) {
            text.line(format!("#[schemars({option})]"));
        }
    }

    fn stored(&self, holder: Id, ty: &Type) -> String {
        let is_cyclic = |id: Id| self.cycles[self.model.types[id].original] == self.cycles[holder];
        type_syntax::stored(self.model, ty, &is_cyclic)
    }

    fn record(&self, text: &mut Text, id: Id, record: &Record) {
        let name = &self.model.types[id].name;
        let mut wire = Vec::new();
        text.block(format!("pub struct {name} {{"), "}", |text| {
            for field in &record.fields {
                // The request's setters have the docs of the arguments.
                if name != ARGUMENTS || self.derives.contains(&JSON_SCHEMA) {
                    text.doc(&field.docs);
                }
                if field.key != field.ident {
                    self.schemars(text, &format!("rename = {:?}", field.key));
                }
                let (presence, options) = type_syntax::presence(field);
                let ty = self.stored(id, field.ty.split_null().0);
                let (open, close) = ("Option<".repeat(options), ">".repeat(options));
                text.line(format!("pub {}: {open}{ty}{close},", field.ident));
                wire.push(format!("{}: {presence} {:?}", field.ident, field.key));
            }
            if let Some((ident, ty)) = &record.rest {
                text.doc("Every property that has no field of its own.");
                self.schemars(text, "flatten");
                text.line(format!(
                    "pub {ident}: BTreeMap<String, {}>,",
                    type_syntax::owned(self.model, ty)
                ));
                wire.push(format!("{ident}: rest \"\""));
            }
        });
        text.list(&format!("support::record!({name} {{ "), &wire, " });");
        if name == ARGUMENTS || !self.inputs.contains(&id) {
            return;
        }
        let builder = format!("{name}Builder");
        let setters = Setters::new(self.model, id, &builder);
        text.gap();
        text.block(format!("impl {name} {{"), "}", |text| {
            text.doc("Starts a value for an argument of this type.");
            let (ty, value) = (setters.initial_type(), setters.initial_value("Draft", "()"));
            text.line(format!("pub fn builder() -> {ty} {{ {value} }}"));
        });
        text.gap();
        text.line("#[must_use]");
        text.line(setters.declaration(""));
        text.line(format!(
            "support::builder!({name}: {});",
            setters.generic_type()
        ));
        setters.print(text, None);
    }

    fn choice(&self, text: &mut Text, name: &str, constants: &[Constant]) {
        text.block(format!("pub enum {name} {{"), "}", |text| {
            for constant in constants {
                text.doc(&constant.docs);
                self.schemars(text, &format!("rename = {:?}", constant.value));
                text.line(format!("{},", constant.ident));
            }
            self.schemars(text, "untagged");
            text.line("Unrecognized(String),");
        });
        let wire: Vec<_> = constants
            .iter()
            .map(|one| format!("{}: {:?}", one.ident, one.value))
            .collect();
        text.list(&format!("support::choice!({name} {{ "), &wire, " });");
    }

    fn union(&self, text: &mut Text, id: Id, members: &[Member]) {
        let name = &self.model.types[id].name;
        self.schemars(text, "untagged");
        text.block(format!("pub enum {name} {{"), "}", |text| {
            for member in members {
                text.doc(&member.docs);
                text.line(format!(
                    "{}({}),",
                    member.ident,
                    self.stored(id, &member.ty)
                ));
            }
            text.line("Unrecognized(Value),");
        });
        let wire = members.iter().map(|member| {
            let fields = match member.ty {
                Type::Named(id) => self
                    .model
                    .record(id)
                    .map_or(&[][..], |record| &record.fields),
                _ => &[],
            };
            let tags = fields
                .iter()
                .filter_map(|field| Some((&field.key, field.fixed.as_ref()?)));
            match tags.collect::<Vec<_>>().as_slice() {
                [] => member.ident.clone(),
                tags => format!("{} {tags:?}", member.ident),
            }
        });
        text.list(
            &format!("support::one_of!({name} {{ "),
            &wire.collect::<Vec<_>>(),
            " });",
        );
        if self.inputs.contains(&id) {
            self.member_inputs(text, name, members);
        }
    }

    /// Lets a union accept what its members accept.
    fn member_inputs(&self, text: &mut Text, name: &str, members: &[Member]) {
        let mut lines = BTreeSet::new();
        let lists = members
            .iter()
            .filter(|member| matches!(member.ty, Type::List(_)))
            .count();
        let mut seen = HashSet::new();
        for member in members {
            let marker = |kind: &str| format!("impl support::Takes{kind} for {name} {{}}");
            match &member.ty {
                Type::Boolean => lines.extend([marker("Boolean")]),
                Type::Integer { .. } => lines.extend([marker("Integer")]),
                Type::Number => lines.extend([marker("Integer"), marker("Float")]),
                Type::String => lines.extend([marker("String")]),
                Type::List(item) if lists == 1 => {
                    let item = type_syntax::taken(self.model, item);
                    lines.insert(format!(
                        "impl support::TakesList for {name} {{ type Item = {item}; }}"
                    ));
                }
                Type::Named(id) if seen.insert(self.model.types[*id].original) => {
                    let declaration = &self.model.types[*id];
                    lines.insert(format!("support::takes!({name}: {});", declaration.name));
                    if self.model.record(*id).is_some() {
                        let builder = self.path(declaration.original) + "Builder";
                        let builder = Setters::new(self.model, *id, &builder).generic_type();
                        lines.insert(format!("support::takes!({name}: {builder});"));
                    }
                }
                _ => {}
            }
        }
        lines.into_iter().for_each(|line| text.line(line));
    }

    /// Lets a part of a result be passed as an argument that has another type but accepts its values.
    pub(super) fn print_conversions(&self, text: &mut Text, operation: &Operation) {
        for id in operation.types.clone() {
            for twin in self
                .find_compatible_types
                .get(&id)
                .into_iter()
                .flatten()
                .filter(|twin| **twin != id)
            {
                text.line(format!(
                    "support::takes!({}: {});",
                    self.model.types[id].name,
                    self.path(*twin)
                ));
            }
        }
    }

    /// The path of a declaration from any tool's module.
    fn path(&self, id: Id) -> String {
        let declaration = &self.model.types[id];
        format!(
            "super::{}::{}",
            self.model.operations[declaration.owner].ident, declaration.name
        )
    }
}

/// An argument's struct may distinguish null from absence where a result's of the same schema does not,
/// and its enum may have more values.
fn find_compatible_types(model: &Model) -> HashMap<Id, BTreeSet<Id>> {
    let values = |id: Id| match &model.types[id].shape {
        Shape::Choice(constants) => constants.iter().map(|one| &one.value).collect(),
        _ => BTreeSet::new(),
    };
    let originals = |is_input| {
        let side = model.types.iter().filter(|one| one.is_input == is_input);
        side.map(|one| one.original).collect::<BTreeSet<_>>()
    };
    let loose = share::originals(model, false);
    let (mut by_class, mut by_first_value) =
        (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for result in originals(false) {
        by_class.entry(loose[result]).or_default().push(result);
        if let Some(first) = values(result).first() {
            by_first_value.entry(*first).or_default().push(result);
        }
    }
    let find_compatible_types = originals(true).into_iter().map(|input| {
        let taken = values(input);
        let enums = taken
            .iter()
            .filter_map(|value| by_first_value.get(value))
            .flatten();
        let narrower = enums.filter(|result| values(**result).is_subset(&taken));
        let alike = by_class.get(&loose[input]).into_iter().flatten();
        (input, alike.chain(narrower).copied().collect())
    });
    find_compatible_types.collect()
}
