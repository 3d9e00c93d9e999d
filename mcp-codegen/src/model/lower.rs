//! Turns the schemas of one document into the model's types.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use super::scope::{Scope, singular};
use super::{
    ARGUMENTS, Constant, Declaration, Field, Id, Member, Model, OUTPUT, Record, Shape, Type,
};
use crate::Warning;
use crate::normal::names::Case;
use crate::normal::shapes::{self, Items, MAX_DEPTH, TOO_DEEP_REASON};
use crate::options::Rules;
use crate::schema;
use crate::schema::forms::{Form, Forms, Reader};
use crate::schema::merge::Kind;

/// The variant for what a server adds later.
const UNRECOGNIZED: &str = "Unrecognized";
/// The methods of a request, which no setter may hide.
const METHODS: &[&str] = &["clone", "into_call", "into_future", "into_stream"];

/// Where a schema is, and what its type would be called.
#[derive(Clone)]
struct Location {
    path: String,
    name: String,
    /// The declaration that it is in.
    parent: Option<Id>,
    /// It was reached through a `$ref`.
    is_defined: bool,
}

impl Location {
    fn inner(&self, step: &str, name: String) -> Self {
        Self {
            path: format!("{}/{step}", self.path),
            name: Case::Pascal.identifier(&name),
            parent: self.parent,
            is_defined: false,
        }
    }
}

pub(super) struct Lowering<'a, 'o> {
    model: &'a mut Model,
    scope: &'a mut Scope,
    rules: &'a Rules<'o>,
    reader: Reader<'a>,
    /// The document's own path.
    path: String,
    is_input: bool,
    /// The declaration for each path and content, which any number of `$ref`s may lead to.
    defined: HashMap<(String, String), Id>,
    /// The content and the parent of each declaration. Finding one inside itself ends a recursion.
    ancestry: HashMap<Id, (String, Option<Id>)>,
    /// Declarations that have a name and no shape yet. Shallow ones are named first.
    pending: VecDeque<(Id, Location, Vec<Form>)>,
    /// The `$ref`s of the arrays and maps that the current schema is in.
    trail: Vec<Option<String>>,
}

impl<'a, 'o> Lowering<'a, 'o> {
    pub(super) fn new(
        model: &'a mut Model,
        scope: &'a mut Scope,
        rules: &'a Rules<'o>,
        document: &'a Value,
        path: String,
        is_input: bool,
    ) -> Self {
        Self {
            model,
            scope,
            rules,
            reader: Reader::new(document),
            path,
            is_input,
            defined: HashMap::new(),
            ancestry: HashMap::new(),
            pending: VecDeque::new(),
            trail: Vec::new(),
        }
    }

    /// Declares `Arguments`, which is a record whatever `schema` is, so that each has a setter.
    pub(super) fn arguments(mut self, schema: &Value) {
        let mut location = self.root("");
        let keywords = match self.reader.forms(schema) {
            Ok(forms) => one_object(&forms.list),
            Err(cause) => {
                self.fall_back(&location, &cause);
                json!({ "additionalProperties": true })
            }
        };
        let id = self.push(ARGUMENTS.to_owned(), String::new());
        location.parent = Some(id);
        self.model.types[id].shape = self.record(&keywords, &location);
        self.finish();
    }

    /// The type of a result. If it is a declaration, and never null, that is called `Output`.
    pub(super) fn output(mut self, schema: &Value) -> Type {
        let location = self.root(OUTPUT);
        let mut forms = self.read(schema, &location);
        forms.origin = None;
        if let [only] = forms.list.as_mut_slice() {
            only.origin = None;
        }
        let ty = self.lower_forms(forms, &location);
        if let (Type::Named(id), Some((_, root, _))) = (&ty, self.pending.front_mut()) {
            root.name = OUTPUT.to_owned();
            if self.rules.name(Case::Pascal, &location.path).is_none() {
                let claimed = std::mem::replace(&mut self.model.types[*id].name, OUTPUT.to_owned());
                self.scope.release(&claimed);
            }
        }
        self.finish();
        ty
    }

    fn root(&self, name: &str) -> Location {
        Location {
            path: self.path.clone(),
            name: name.to_owned(),
            parent: None,
            is_defined: false,
        }
    }

    fn finish(&mut self) {
        while let Some((id, location, forms)) = self.pending.pop_front() {
            self.model.types[id].shape = match forms.as_slice() {
                [only] if only.kind == Kind::String => self.choice(&only.keywords, &location),
                [only] => self.record(&only.keywords, &location),
                _ => self.union(&forms, &location),
            };
        }
    }

    /// The forms of `schema`, or with a warning those of any value.
    fn read(&mut self, schema: &Value, location: &Location) -> Forms {
        self.reader.forms(schema).unwrap_or_else(|cause| {
            if self.rules.replacement(&location.path).is_none() {
                self.fall_back(location, &cause);
            }
            Forms::any(schema)
        })
    }

    fn fall_back(&mut self, location: &Location, cause: &str) -> Type {
        self.model
            .warnings
            .push(Warning::new(&location.path, cause));
        Type::Any
    }

    fn lower(&mut self, schema: &Value, location: &Location) -> Type {
        let forms = self.read(schema, location);
        self.lower_forms(forms, location)
    }

    fn lower_forms(&mut self, forms: Forms, written: &Location) -> Type {
        let has_null = forms.list.iter().any(|form| form.kind == Kind::Null);
        let mut list = shapes::distinct(forms.list);
        let origin = match list.as_slice() {
            [only] => only.origin.clone().or(forms.origin),
            _ => forms.origin,
        };
        let location = self.follow(written, origin.as_deref());
        let ty = if let Some(ty) = self.replaced(written).or_else(|| self.replaced(&location)) {
            ty
        } else if list.is_empty() || list.iter().any(|form| form.kind == Kind::Any) {
            Type::Any
        } else if list.len() > 1 {
            self.declare(location, list, &forms.description)
        } else {
            self.single(
                Form {
                    origin,
                    ..list.remove(0)
                },
                location,
            )
        };
        match ty {
            ty if has_null && ty != Type::Any => Type::Nullable(Box::new(ty)),
            ty => ty,
        }
    }

    fn replaced(&self, location: &Location) -> Option<Type> {
        self.rules.replacement(&location.path).map(custom)
    }

    /// `location`, or the location that the `$ref` `origin` names.
    fn follow(&self, location: &Location, origin: Option<&str>) -> Location {
        let Some(origin) = origin else {
            return location.clone();
        };
        let renamed = self
            .rules
            .name(Case::Pascal, &location.path)
            .map(str::to_owned);
        Location {
            path: format!("{}{}", self.path, origin.trim_start_matches('#')),
            name: renamed.unwrap_or_else(|| definition_name(origin)),
            parent: location.parent,
            is_defined: true,
        }
    }

    fn single(&mut self, form: Form, location: Location) -> Type {
        if shapes::needs_name(&form) {
            let description = form.keywords["description"].clone();
            return self.declare(location, vec![form], &description);
        }
        let (keywords, options) = (&form.keywords, self.rules.options);
        let by_format = keywords["format"]
            .as_str()
            .and_then(|format| options.formats.get(format));
        let by_kind = (options.numbers.as_ref()).filter(|ty| {
            form.kind == Kind::Number && (ty.starts_with('f') || !has_fraction(keywords))
        });
        if let Some(rust) = by_format.or(by_kind).filter(|_| self.rules.is_rust) {
            return custom(rust);
        }
        match form.kind {
            Kind::Boolean => Type::Boolean,
            Kind::Integer => Type::Integer {
                is_unsigned: shapes::is_unsigned(keywords),
            },
            Kind::Number => Type::Number,
            Kind::String => Type::String,
            Kind::Any | Kind::Null => Type::Any,
            Kind::Array | Kind::Object => {
                if self.trail.len() >= MAX_DEPTH
                    || (form.origin.is_some() && self.trail.contains(&form.origin))
                {
                    return self.fall_back(&location, TOO_DEEP_REASON);
                }
                self.trail.push(form.origin.clone());
                let ty = match form.kind {
                    Kind::Array => self.array(keywords, &location),
                    _ => Type::Map(Box::new(self.other_properties(keywords, &location))),
                };
                self.trail.pop();
                ty
            }
        }
    }

    fn array(&mut self, keywords: &Value, location: &Location) -> Type {
        let item = match shapes::items(keywords) {
            Ok(Items::Each(item)) => {
                self.lower(item, &location.inner("items", singular(&location.name)))
            }
            Ok(Items::Tuple(items)) => {
                let items = items.iter().enumerate().map(|(index, item)| {
                    let name = format!("{}_item{index}", location.name);
                    self.lower(item, &location.inner(&format!("prefixItems/{index}"), name))
                });
                return Type::Tuple(items.collect());
            }
            Err(cause) => self.fall_back(location, cause),
        };
        Type::List(Box::new(item))
    }

    fn other_properties(&mut self, keywords: &Value, location: &Location) -> Type {
        let location = location.inner("additionalProperties", format!("{}_value", location.name));
        self.lower(&shapes::other_properties(keywords), &location)
    }

    /// The declaration of `forms`, whose shape follows later.
    fn declare(&mut self, mut location: Location, forms: Vec<Form>, description: &Value) -> Type {
        let content: String = forms.iter().map(shapes::content).collect();
        let key = (location.path.clone(), content.clone());
        let mut ancestors = std::iter::successors(location.parent, |id| self.ancestry.get(id)?.1);
        let is_alike = |id: &Id| {
            self.ancestry
                .get(id)
                .is_some_and(|(own, _)| *own == content)
        };
        let existing = match self.defined.get(&key) {
            None if !location.is_defined => ancestors.find(is_alike),
            existing => existing.copied(),
        };
        if let Some(id) = existing {
            return Type::Named(id);
        }
        let preferred = self
            .rules
            .name(Case::Pascal, &location.path)
            .unwrap_or(&location.name)
            .to_owned();
        // The description of a property is on its field.
        let is_described = location.is_defined || location.parent.is_none();
        let docs = shapes::description(if is_described {
            description
        } else {
            &Value::Null
        });
        let name = self.scope.claim(&preferred, self.is_input);
        let id = self.push(name, docs);
        self.ancestry.insert(id, (content, location.parent));
        self.defined.insert(key, id);
        (location.name, location.parent) = (preferred, Some(id));
        self.pending.push_back((id, location, forms));
        Type::Named(id)
    }

    fn push(&mut self, name: String, docs: String) -> Id {
        let id = self.model.types.len();
        self.model.types.push(Declaration {
            name,
            docs,
            owner: self.model.operations.len(),
            is_input: self.is_input,
            shape: Shape::Record(Record::default()),
            original: id,
        });
        id
    }

    fn record(&mut self, keywords: &Value, location: &Location) -> Shape {
        let declared = shapes::properties(keywords);
        let step = |key: &str| format!("properties/{}", schema::escape(key));
        let keys: Vec<_> = (declared.keys())
            .map(|key| (format!("{}/{}", location.path, step(key)), *key))
            .collect();
        let idents = self.rules.identifiers(Case::Snake, &keys, METHODS);
        let required: HashSet<_> = schema::strings(&keywords["required"]).into_iter().collect();
        let mut fields = Vec::new();
        for ((key, property), ident) in declared.iter().zip(idents) {
            let location = location.inner(&step(key), format!("{}_{ident}", location.name));
            let (forms, is_required) = (self.read(property, &location), required.contains(key));
            let fixed = match forms.list.as_slice() {
                [] if !is_required => continue,
                [only] if is_required => shapes::constant(only).map(str::to_owned),
                _ => None,
            };
            let docs = shapes::field_docs(property, &forms.description, &forms.list);
            let ty = self.lower_forms(forms, &location);
            fields.push(Field {
                key: (*key).to_owned(),
                ident,
                docs,
                is_required,
                fixed,
                keeps_null: !is_required
                    && (ty == Type::Any || (self.is_input && ty.split_null().1)),
                ty,
            });
        }
        fields.sort_by_key(|field| !field.is_required);
        let rest = shapes::is_open(keywords).then(|| {
            let mut ident = "extra".to_owned();
            while fields.iter().any(|field| field.ident == ident) {
                ident.push('_');
            }
            (ident, self.other_properties(keywords, location))
        });
        Shape::Record(Record { fields, rest })
    }

    fn choice(&mut self, keywords: &Value, location: &Location) -> Shape {
        let mut seen = HashSet::new();
        let values = schema::strings(&keywords["enum"]).into_iter();
        let values: Vec<_> = (values.filter(|value| seen.insert(*value)))
            .map(|value| {
                (
                    format!("{}/enum/{}", location.path, schema::escape(value)),
                    value,
                )
            })
            .collect();
        let idents = self
            .rules
            .identifiers(Case::Pascal, &values, &[UNRECOGNIZED]);
        let constants = values
            .iter()
            .zip(idents)
            .map(|((_, value), ident)| Constant {
                value: (*value).to_owned(),
                ident,
                docs: shapes::description(&keywords["x-descriptions"][value]),
            });
        Shape::Choice(constants.collect())
    }

    fn union(&mut self, forms: &[Form], location: &Location) -> Shape {
        let mut taken = BTreeSet::from([UNRECOGNIZED.to_owned()]);
        let mut members: Vec<Member> = Vec::new();
        for (index, form) in forms.iter().enumerate() {
            let label = shapes::label(form, forms, form.origin.as_deref().map(definition_name));
            let numbered = (2..).map(|number| format!("{label}{number}"));
            let mut candidates = std::iter::once(label.clone()).chain(numbered);
            let ident = candidates
                .find(|ident| taken.insert(ident.clone()))
                .unwrap_or_default();
            let written = location.inner(
                &format!("anyOf/{index}"),
                format!("{}_{ident}", location.name),
            );
            let location = self.follow(&written, form.origin.as_deref());
            let ty = self
                .replaced(&location)
                .unwrap_or_else(|| self.single(form.clone(), location));
            if members.iter().all(|member| member.ty != ty) {
                let docs = shapes::description(&form.keywords["description"]);
                members.push(Member { ident, docs, ty });
            }
        }
        Shape::Union(members)
    }
}

fn definition_name(origin: &str) -> String {
    match origin {
        "#" | "" => "Root".to_owned(),
        origin => shapes::definition_name(origin),
    }
}

/// The model's own integers accept a value of any integer type.
fn custom(rust: &str) -> Type {
    match rust {
        "i64" | "u64" => Type::Integer {
            is_unsigned: rust == "u64",
        },
        "String" => Type::String,
        _ => Type::Custom(rust.to_owned()),
    }
}

/// Whether the schema of a `number` shows that it is not meant as an integer.
fn has_fraction(keywords: &Value) -> bool {
    let telling = [
        "default",
        "enum",
        "examples",
        "exclusiveMaximum",
        "exclusiveMinimum",
        "maximum",
        "minimum",
        "multipleOf",
    ];
    let values = telling.iter().flat_map(|keyword| match &keywords[keyword] {
        Value::Array(values) => values.as_slice(),
        value => std::slice::from_ref(value),
    });
    values
        .filter_map(Value::as_f64)
        .any(|number| number.fract() != 0.0)
        || matches!(keywords["format"].as_str(), Some("float" | "double"))
}

/// The keywords of one object that accepts whatever any of the objects among `forms` accepts.
fn one_object(forms: &[Form]) -> Value {
    let objects = forms
        .iter()
        .filter(|form| matches!(form.kind, Kind::Object | Kind::Any));
    let objects: Vec<_> = objects.map(|form| &form.keywords).collect();
    if let [only] = objects.as_slice() {
        return (*only).clone();
    }
    let mut alternatives = BTreeMap::<_, Vec<_>>::new();
    for (key, property) in objects.iter().flat_map(|object| shapes::properties(object)) {
        let all = alternatives.entry(key).or_default();
        if !all.contains(&property) {
            all.push(property);
        }
    }
    let is_required = |key: &&&str| {
        objects
            .iter()
            .all(|object| schema::is_required(object, key))
    };
    let required: Vec<_> = alternatives.keys().filter(is_required).collect();
    let properties = alternatives.iter().map(|(key, all)| match all.as_slice() {
        [only] => (*key, only.clone()),
        all => (*key, json!({ "anyOf": all })),
    });
    json!({
        "properties": properties.collect::<Value>(),
        "required": required,
        "additionalProperties": objects.is_empty() || objects.iter().any(|object| shapes::is_open(object)),
    })
}
