//! Rewrites arbitrary schemas as the definitions that [`crate::rust`] takes.
//!
//! The result is rebuilt, keyword by keyword, so nothing that a schema holds reaches typify
//! or the source unchecked. What has no Rust type becomes `Value`, with a warning.

mod declare;
pub(crate) mod names;
pub(crate) mod prose;
pub(crate) mod shapes;

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::{Value, json};

use self::names::{Case, TYPES_IN_SCOPE};
use self::shapes::{Items, MAX_DEPTH, TOO_DEEP_REASON};
use crate::Warning;
use crate::schema::forms::{Form, Forms, Reader};
use crate::schema::merge::Kind;
use crate::schema::{self, Definitions};

/// The types of one Rust module.
#[derive(Default)]
pub(crate) struct Namespace {
    pub(crate) definitions: Definitions,
    pub(crate) warnings: Vec<Warning>,
    /// Names that a type with no name of its own may not take.
    pub(crate) promised: BTreeSet<String>,
    /// Whether a property keeps the constraints that its Rust type cannot express.
    pub(crate) keeps_constraints: bool,
}

/// Who constructs the values of a schema.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Producer {
    /// The user does, and needs constructors, and null apart from absence.
    User,
    Server,
}

/// Where a schema is, and what its type would be called.
#[derive(Clone)]
struct Location {
    path: String,
    name: String,
    /// The name that it would have without a name collision.
    preferred: String,
    parent: String,
    /// The name is reserved for this schema.
    is_named: bool,
}

impl Location {
    fn inner(&self, step: &str, suffix: &str) -> Self {
        Self {
            path: format!("{}/{step}", self.path),
            name: Case::Pascal.identifier(&format!("{}_{suffix}", self.name)),
            preferred: format!("{}_{suffix}", self.preferred),
            parent: self.parent.clone(),
            is_named: false,
        }
    }
}

/// A schema for [`crate::rust`], apart from null.
struct Type {
    schema: Value,
    nullable: bool,
}

impl Type {
    fn any() -> Self {
        Self {
            schema: json!({}),
            nullable: false,
        }
    }

    fn with_null(self) -> Value {
        match self.nullable {
            true => json!({ "oneOf": [self.schema, { "type": "null" }] }),
            false => self.schema,
        }
    }
}

/// Adds the types of one document to a namespace.
pub(crate) struct Normalizer<'a> {
    reader: Reader<'a>,
    space: &'a mut Namespace,
    producer: Producer,
    /// The document's own location.
    root: Location,
    /// The name given to each preferred name and content. Finding them again ends a recursion.
    declared: HashMap<(String, String), String>,
    /// How many types have requested each name.
    rivals: HashMap<String, usize>,
    /// Types that have a name and no definition yet. Shallow ones are named first.
    pending: VecDeque<(Location, Vec<Form>, Value)>,
    /// The `$ref`s of the arrays and maps that the current schema is in.
    trail: Vec<Option<String>>,
}

impl<'a> Normalizer<'a> {
    /// `name` is for the type of the whole `document`, and `path` starts each warning.
    pub(crate) fn new(
        document: &'a Value,
        name: &str,
        path: &str,
        producer: Producer,
        space: &'a mut Namespace,
    ) -> Self {
        let named = schema::definition_pointers(document).into_iter();
        (space.promised).extend(named.map(|(name, _)| Case::Pascal.identifier(name)));
        space.promised.insert(name.to_owned());
        Self {
            reader: Reader::new(document),
            space,
            producer,
            root: Location {
                path: path.to_owned(),
                name: name.to_owned(),
                preferred: name.to_owned(),
                parent: name.to_owned(),
                is_named: true,
            },
            declared: HashMap::new(),
            rivals: HashMap::new(),
            pending: VecDeque::new(),
            trail: Vec::new(),
        }
    }

    /// Defines the root name as the type of `schema`, a part of the document.
    pub(crate) fn root(&mut self, schema: &Value) {
        let forms = self.read(schema, &self.root.clone());
        self.define(self.root.clone(), forms);
    }

    /// Defines the root name as a type that is always written as an object.
    pub(crate) fn object_root(&mut self, schema: &Value) {
        let mut forms = self.read(schema, &self.root.clone());
        forms.list.retain(|form| form.kind == Kind::Object);
        if forms.list.is_empty() {
            forms.list.push(Form {
                kind: Kind::Object,
                keywords: json!({ "additionalProperties": true }),
                origin: None,
            });
        }
        self.define(self.root.clone(), forms);
    }

    /// Defines a type for the definition at `pointer`, whether or not anything refers to it.
    pub(crate) fn definition(&mut self, pointer: &str) {
        let location = self.named(&self.root, Some(pointer));
        let forms = self.read(&json!({ "$ref": pointer }), &location);
        let description = shapes::description(&forms.description);
        let lowered = self.lower_forms(forms, &location);
        self.finish();
        if schema::referent(&lowered.schema).is_none() {
            let name = self.fresh(&location);
            self.alias(name, lowered, description);
        }
    }

    fn define(&mut self, mut location: Location, mut forms: Forms) {
        let name = location.name.clone();
        let description = shapes::description(&forms.description);
        if forms.list.iter().any(|form| form.kind == Kind::Null) {
            // The name is for the `Option`.
            self.space.definitions.insert(name.clone(), json!({}));
            location.name += "Value";
        } else {
            forms.origin = None;
            if let [only] = forms.list.as_mut_slice() {
                only.origin = None;
            }
        }
        let lowered = self.lower_forms(forms, &location);
        self.finish();
        if lowered.nullable || schema::referent(&lowered.schema) != Some(&name) {
            self.alias(name, lowered, description);
        }
    }

    fn alias(&mut self, name: String, lowered: Type, description: String) {
        let mut alias = lowered.with_null();
        alias["description"] = description.into();
        self.space.definitions.insert(name, alias);
    }

    fn finish(&mut self) {
        while let Some((location, forms, description)) = self.pending.pop_front() {
            let mut definition = self.declaration(&location, forms, &description);
            definition["x-wanted"] = json!(location.preferred);
            self.space.definitions.insert(location.name, definition);
        }
    }

    /// The forms of `schema`, or with a warning those of any value.
    fn read(&mut self, schema: &Value, location: &Location) -> Forms {
        self.reader.forms(schema).unwrap_or_else(|cause| {
            self.fall_back(location, &cause);
            Forms::any(schema)
        })
    }

    fn fall_back(&mut self, location: &Location, cause: &str) -> Type {
        self.space
            .warnings
            .push(Warning::new(&location.path, cause));
        Type::any()
    }

    fn lower(&mut self, schema: &Value, location: &Location) -> Type {
        let forms = self.read(schema, location);
        self.lower_forms(forms, location)
    }

    fn lower_forms(&mut self, forms: Forms, location: &Location) -> Type {
        let nullable = forms.list.iter().any(|form| form.kind == Kind::Null);
        let mut list = shapes::distinct(forms.list);
        if list.is_empty() || list.iter().any(|form| form.kind == Kind::Any) {
            return Type::any();
        }
        let location = self.named(location, forms.origin.as_deref());
        let schema = if list.len() > 1 {
            self.declare(location, list, forms.description)
        } else {
            let mut form = list.remove(0);
            form.origin = form.origin.or(forms.origin);
            if form.keywords["description"].is_null() {
                form.keywords["description"] = forms.description;
            }
            self.single(form, &location)
        };
        let nullable = nullable && schema != json!({});
        Type { schema, nullable }
    }

    fn single(&mut self, form: Form, location: &Location) -> Value {
        let location = self.named(location, form.origin.as_deref());
        if shapes::needs_name(&form) {
            let description = form.keywords["description"].clone();
            return self.declare(location, vec![form], description);
        }
        let keywords = &form.keywords;
        match form.kind {
            Kind::Integer if shapes::is_unsigned(keywords) => {
                json!({ "type": "integer", "minimum": 0 })
            }
            Kind::Array | Kind::Object => {
                if self.trail.len() >= MAX_DEPTH
                    || (form.origin.is_some() && self.trail.contains(&form.origin))
                {
                    return self.fall_back(&location, TOO_DEEP_REASON).schema;
                }
                self.trail.push(form.origin.clone());
                let schema = match form.kind {
                    Kind::Array => self.array(keywords, &location),
                    _ => self.map(keywords, &location),
                };
                self.trail.pop();
                schema
            }
            kind => json!({ "type": kind.name() }),
        }
    }

    fn array(&mut self, keywords: &Value, location: &Location) -> Value {
        let tuple = match shapes::items(keywords) {
            Ok(Items::Tuple(tuple)) => tuple,
            Ok(Items::Each(item)) => {
                let items = self.lower(item, &location.inner("items", "item"));
                return json!({ "type": "array", "items": items.with_null() });
            }
            Err(cause) => {
                return json!({ "type": "array", "items": self.fall_back(location, cause).schema });
            }
        };
        let length = tuple.len();
        let items = tuple.iter().enumerate().map(|(index, item)| {
            let location = location.inner(&format!("prefixItems/{index}"), &format!("item{index}"));
            self.lower(item, &location).with_null()
        });
        json!({ "type": "array", "items": items.collect::<Vec<_>>(), "minItems": length, "maxItems": length })
    }

    fn map(&mut self, keywords: &Value, location: &Location) -> Value {
        let values = shapes::other_properties(keywords);
        let values = self.lower(&values, &location.inner("additionalProperties", "value"));
        json!({ "type": "object", "additionalProperties": values.with_null() })
    }

    /// `location`, or the location that the `$ref` `origin` names.
    fn named(&self, location: &Location, origin: Option<&str>) -> Location {
        let Some(origin) = origin else {
            return location.clone();
        };
        if matches!(origin, "#" | "") {
            return self.root.clone();
        }
        let name = shapes::definition_name(origin);
        Location {
            path: format!("{}{}", self.root.path, origin.trim_start_matches('#')),
            preferred: name.clone(),
            name,
            parent: self.root.name.clone(),
            is_named: origin.contains("/$defs/") || origin.contains("/definitions/"),
        }
    }

    /// A reference to the struct, enum or union of `forms`, whose definition follows later.
    fn declare(&mut self, mut location: Location, forms: Vec<Form>, description: Value) -> Value {
        let key = (
            location.name.clone(),
            forms.iter().map(shapes::content).collect(),
        );
        if let Some(name) = self.declared.get(&key) {
            return schema::reference(name);
        }
        location.name = self.fresh(&location);
        let rivals = self.rivals.entry(location.preferred.clone()).or_default();
        *rivals += 1;
        location.preferred += &format!("#{rivals}");
        self.space
            .definitions
            .insert(location.name.clone(), json!({}));
        self.declared.insert(key, location.name.clone());
        let reference = schema::reference(&location.name);
        self.pending.push_back((location, forms, description));
        reference
    }

    /// The preferred name, or else that prefixed with its parent's, or else that with a number.
    fn fresh(&self, location: &Location) -> String {
        let is_free = |name: &String| {
            !self.space.definitions.contains_key(name) && !TYPES_IN_SCOPE.contains(&name.as_str())
        };
        let is_open = |name: &String| is_free(name) && !self.space.promised.contains(name);
        let is_inner = !self.trail.is_empty() || !self.declared.is_empty();
        let takes_root = location.name == self.root.name && is_inner;
        if is_open(&location.name) || (location.is_named && !takes_root && is_free(&location.name))
        {
            return location.name.clone();
        }
        let stem = Case::Pascal.identifier(&format!("{}_{}", location.parent, location.name));
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        let mut candidates = std::iter::once(stem.clone()).chain(numbered);
        candidates.find(is_open).unwrap_or_default()
    }
}
