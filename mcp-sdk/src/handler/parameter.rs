//! The parameters that the caller supplies: their type checks and their wire names.

use std::collections::BTreeMap;

use mcp_schema::InputType;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Checks an owned parameter. `KIND` is 1 for a type that the server supplies, and 2 for an `Option`
/// of one: each kind has a trait, and so a compile error, of its own.
pub struct Owned<const KIND: u8>;

impl Owned<0> {
    pub const fn check<T: Argument>() {}
}

impl Owned<1> {
    pub const fn check<T: ByReference>() {}
}

impl Owned<2> {
    pub const fn check<T: OptionOfReference>() {}
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument",
    label = "an owned parameter comes from the caller",
    note = "derive `serde::Deserialize` and `schemars::JsonSchema` for it; in a trait, mark a method that is not for clients `#[mcp(skip)]`"
)]
pub trait Argument {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is supplied by the server, so it cannot be an argument",
    label = "put `&` before this type"
)]
pub trait ByReference {}

#[diagnostic::on_unimplemented(
    message = "what is in `{Self}` is supplied by the server, so it cannot be an argument",
    label = "put `&` inside the `Option`, as in `Option<&Principal>`"
)]
pub trait OptionOfReference {}

/// The type that an argument is read as: its own, if that fits. serde and schemars would each report
/// an unfit type again, several times and with advice that does not apply.
pub trait Fit<const FITS: bool> {
    type Field;

    fn put(value: Self) -> Self::Field;

    fn take(field: Self::Field) -> Self;
}

impl<T> Fit<true> for T {
    type Field = T;

    fn put(value: T) -> T {
        value
    }

    fn take(field: T) -> T {
        field
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Unfit {}

impl<T> Fit<false> for T {
    type Field = Unfit;

    fn put(_: T) -> Unfit {
        Unfit {}
    }

    fn take(_: Unfit) -> T {
        unreachable!("`Owned::check` keeps this from compiling")
    }
}

/// A constant as a default: of the parameter's own type, or text that converts to it.
#[diagnostic::on_unimplemented(message = "a `{Self}` cannot be the default of a `{T}`")]
pub trait Constant<T, Conversion> {
    fn convert(self) -> T;
}

pub struct Same;
pub struct FromText;

impl<T> Constant<T, Same> for T {
    fn convert(self) -> T {
        self
    }
}

impl<T: From<&'static str>> Constant<T, FromText> for &'static str {
    fn convert(self) -> T {
        self.into()
    }
}

/// Removes a flattened struct's title and description from the input schema.
pub fn without_docs(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("description");
}

/// Deserializes a parameter of type `Option<Option<T>>`, so that null is `Some(None)`.
pub fn deserialize_present<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Named(&'static str),
    /// A struct whose fields are arguments among others.
    Flattened(&'static str, InputType),
    /// A struct that is the whole argument object.
    Whole(&'static str),
}

/// The names of the arguments in the order of their parameters, or two that clash.
pub(crate) fn names(parameters: &[Parameter]) -> Result<Vec<String>, String> {
    let (mut names, mut owners) = (Vec::new(), BTreeMap::new());
    for (index, parameter) in parameters.iter().enumerate() {
        let mut own = Vec::new();
        let label = match *parameter {
            Parameter::Named(name) | Parameter::Whole(name) => {
                own.push(name.to_owned());
                "a parameter".to_owned()
            }
            Parameter::Flattened(name, input) => {
                let mut generator = SchemaGenerator::default();
                let schema = (input.generate)(&mut generator).to_value();
                properties(&schema, &mut generator.take_definitions(false), &mut own);
                format!("a field of `{name}`")
            }
        };
        for name in own {
            match owners.insert(name.clone(), (index, label.clone())) {
                None => names.push(name),
                // The variants of one enum may share a name.
                Some((first, _)) if first == index => {}
                Some((_, first)) => {
                    return Err(format!(
                        "two arguments are named `{name}`, {first} and {label}: rename one"
                    ));
                }
            }
        }
    }
    Ok(names)
}

/// Adds the names of the members that `schema` has, in any of its forms.
fn properties(schema: &Value, definitions: &mut mcp_types::JsonObject, names: &mut Vec<String>) {
    names.extend(
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.keys().cloned()),
    );
    for keyword in ["allOf", "anyOf", "oneOf"] {
        for form in schema[keyword].as_array().into_iter().flatten() {
            properties(form, definitions, names);
        }
    }
    let target = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next());
    if let Some(target) = target.and_then(|name| definitions.remove(name)) {
        properties(&target, definitions, names);
    }
}
