//! What the forms of a schema amount to as a type, whichever generator asks.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::names::Case;
use super::prose;
use crate::schema;
use crate::schema::forms::Form;
use crate::schema::merge::Kind;

/// The standard traits end at tuples of this length.
const MAX_TUPLE_LENGTH: usize = 12;
/// How many arrays and maps may are directly inside each other, and why a deeper one has no type.
pub(crate) const MAX_DEPTH: usize = 16;
pub(crate) const TOO_DEEP_REASON: &str = "it nests without end or too deeply";

/// Keywords that the Rust type does not show, and how its docs name them.
const NOTES: &[(&str, &str)] = &[
    ("default", "Default"),
    ("format", "Format"),
    ("pattern", "Pattern"),
    ("minimum", "Minimum"),
    ("maximum", "Maximum"),
    ("exclusiveMinimum", "Above"),
    ("exclusiveMaximum", "Below"),
    ("minLength", "Shortest"),
    ("maxLength", "Longest"),
    ("minItems", "Fewest items"),
    ("maxItems", "Most items"),
];

/// The schemas of an array's items.
pub(crate) enum Items<'a> {
    Each(&'a Value),
    Tuple(&'a [Value]),
}

/// An error says why the items have no type.
pub(crate) fn items(keywords: &Value) -> Result<Items<'_>, &'static str> {
    let Some(tuple) = keywords["prefixItems"]
        .as_array()
        .or(keywords["items"].as_array())
    else {
        return Ok(Items::Each(&keywords["items"]));
    };
    let length = tuple.len();
    let is_closed = keywords["maxItems"] == length
        || keywords["items"] == false
        || keywords["additionalItems"] == false;
    match is_closed && keywords["minItems"] == length && (1..=MAX_TUPLE_LENGTH).contains(&length) {
        true => Ok(Items::Tuple(tuple)),
        false => Err("it is a tuple of no fixed length, or a very long one"),
    }
}

/// Whether an object explicitly allows properties that it does not declare.
pub(crate) fn is_open(keywords: &Value) -> bool {
    !matches!(
        keywords["additionalProperties"],
        Value::Null | Value::Bool(false)
    ) || keywords["patternProperties"].is_object()
}

/// The schema of the properties that an object does not declare.
pub(crate) fn other_properties(keywords: &Value) -> Value {
    let patterns = keywords["patternProperties"]
        .as_object()
        .into_iter()
        .flatten();
    let mut members: Vec<_> = patterns.map(|(_, schema)| schema).collect();
    let others = &keywords["additionalProperties"];
    if members.is_empty() {
        return others.clone();
    }
    members.extend(Some(others).filter(|others| !others.is_null()));
    json!({ "anyOf": members })
}

pub(crate) fn is_unsigned(keywords: &Value) -> bool {
    let at_least =
        |keyword: &str, bound: f64| keywords[keyword].as_f64().is_some_and(|low| low >= bound);
    at_least("minimum", 0.0) || at_least("exclusiveMinimum", -1.0) || keywords["format"] == "uint64"
}

/// The name of the type that the `$ref` `origin` leads to.
pub(crate) fn definition_name(origin: &str) -> String {
    let last = origin.rsplit(['/', '#']).next().unwrap_or_default();
    let last = percent_encoding::percent_decode_str(last).decode_utf8_lossy();
    Case::Pascal.identifier(&last.replace("~1", "/").replace("~0", "~"))
}

/// A variant's name: its tag, its definition's name, its title, what only it requires, or its type.
/// `origin` is the name of its definition.
pub(crate) fn label(form: &Form, all: &[Form], origin: Option<String>) -> String {
    let keywords = &form.keywords;
    let required = schema::strings(&keywords["required"]);
    let tag = required.iter().find_map(|name| {
        let property = &keywords["properties"][name];
        let is_shared = all
            .iter()
            .all(|other| other.keywords["properties"][name] == *property);
        let only = property["enum"]
            .as_array()
            .filter(|values| values.len() == 1)
            .map(|values| &values[0]);
        property
            .get("const")
            .or(only)?
            .as_str()
            .filter(|_| !is_shared)
    });
    let rivals: Vec<_> = all.iter().filter(|other| other.kind == form.kind).collect();
    let telling = required.iter().find(|name| {
        rivals.len() > 1
            && rivals
                .iter()
                .filter(|rival| schema::is_required(&rival.keywords, name))
                .count()
                == 1
    });
    let fallback = if needs_name(form) && form.kind == Kind::String {
        "choice"
    } else {
        form.kind.name()
    };
    let is_alone = |text: &&str| {
        all.iter()
            .filter(|other| other.keywords["title"] == *text)
            .count()
            == 1
    };
    let origin = origin.filter(|_| {
        all.iter()
            .filter(|other| other.origin == form.origin)
            .count()
            == 1
    });
    let label = tag
        .or(origin.as_deref())
        .or(keywords["title"].as_str().filter(is_alone))
        .or(telling.copied());
    Case::Pascal.identifier(label.unwrap_or(fallback))
}

/// Every property that an object can have by name: declared, conditional or only required.
pub(crate) fn properties(keywords: &Value) -> BTreeMap<&str, Value> {
    let mut conditional = BTreeMap::<_, Vec<_>>::new();
    let dependent = ["dependentSchemas", "dependencies"]
        .into_iter()
        .filter_map(|keyword| keywords[keyword].as_object());
    let mut branches = vec![&keywords["then"], &keywords["else"]];
    branches.extend(dependent.flat_map(Map::values));
    branches.extend(keywords["x-branches"].as_array().into_iter().flatten());
    while let Some(branch) = branches.pop() {
        for (name, property) in schema::properties(branch) {
            conditional.entry(name).or_default().push(property);
        }
        branches.extend(
            ["then", "else"]
                .iter()
                .filter_map(|keyword| branch.get(keyword)),
        );
    }
    let mut all = BTreeMap::new();
    for name in schema::strings(&keywords["required"]) {
        let others = Some(&keywords["additionalProperties"]).filter(|others| others.is_object());
        all.insert(name, others.cloned().unwrap_or(json!({})));
    }
    all.extend(
        conditional
            .into_iter()
            .map(|(name, members)| (name, json!({ "anyOf": members }))),
    );
    all.extend(
        schema::properties(keywords)
            .into_iter()
            .map(|(name, property)| (name, property.clone())),
    );
    all
}

/// Whether the form is a struct or an enum.
pub(crate) fn needs_name(form: &Form) -> bool {
    match form.kind {
        Kind::String => form.keywords["enum"].is_array(),
        Kind::Object => {
            !schema::properties(&form.keywords).is_empty() || !properties(&form.keywords).is_empty()
        }
        _ => false,
    }
}

pub(crate) fn constant(form: &Form) -> Option<&str> {
    match form.keywords["enum"].as_array()?.as_slice() {
        [only] => only.as_str(),
        _ => None,
    }
}

/// What decides the type of a form, as text.
pub(crate) fn content(form: &Form) -> String {
    let mut text = form.kind.name().to_owned();
    let keywords: BTreeMap<_, _> = form.keywords.as_object().into_iter().flatten().collect();
    for (keyword, value) in keywords {
        if !matches!(
            keyword.as_str(),
            "description" | "title" | "default" | "examples" | "$schema"
        ) {
            text += &format!("{keyword:?}{value}");
        }
    }
    text
}

/// The forms other than null, with all lists of strings joined and one form for each other scalar.
pub(crate) fn distinct(forms: Vec<Form>) -> Vec<Form> {
    let is_choice = |form: &Form| form.kind == Kind::String && needs_name(form);
    let has_number = forms.iter().any(|form| form.kind == Kind::Number);
    let has_text = forms
        .iter()
        .any(|form| form.kind == Kind::String && !is_choice(form));
    let is_joined = forms.iter().filter(|form| is_choice(form)).count() > 1;
    let mut kept: Vec<Form> = Vec::new();
    for mut form in forms {
        if form.kind == Kind::Null
            || (form.kind == Kind::Integer && has_number)
            || (has_text && is_choice(&form))
        {
            continue;
        }
        let is_scalar = !matches!(form.kind, Kind::Array | Kind::Object);
        let earlier = is_scalar
            .then(|| kept.iter().position(|other| other.kind == form.kind))
            .flatten();
        if is_joined && is_choice(&form) {
            let at = earlier.unwrap_or_else(|| {
                let keywords = json!({ "enum": [], "x-descriptions": {} });
                kept.push(Form {
                    kind: Kind::String,
                    keywords,
                    origin: None,
                });
                kept.len() - 1
            });
            let joined = &mut kept[at].keywords;
            if let Some(value) = constant(&form) {
                let about = form
                    .keywords
                    .get("description")
                    .or(form.keywords.get("title"));
                joined["x-descriptions"][value] = about.cloned().unwrap_or_default();
            }
            if let (Value::Array(values), Value::Array(more)) =
                (&mut joined["enum"], form.keywords["enum"].take())
            {
                values.extend(more);
            }
        } else if let Some(at) = earlier {
            // Their bounds differ, so neither applies.
            kept[at].keywords = json!({});
        } else {
            kept.push(form);
        }
    }
    kept
}

pub(crate) fn description(text: &Value) -> String {
    prose::markdown(text.as_str().unwrap_or_default())
}

/// A property's description, then its default and its constraints.
pub(crate) fn field_docs(property: &Value, inherited: &Value, forms: &[Form]) -> String {
    let mut shown = forms.iter().filter(|form| form.kind != Kind::Null);
    let only = shown.next().filter(|_| shown.next().is_none());
    let keywords = only.map_or(property, |form| &form.keywords);
    let texts = [
        &property["description"],
        inherited,
        &keywords["description"],
    ];
    let mut docs = description(
        texts
            .into_iter()
            .find(|text| text.is_string())
            .unwrap_or(&Value::Null),
    );
    let listed = only
        .filter(|form| form.kind != Kind::String)
        .map(|_| &("enum", "One of"));
    let notes = NOTES.iter().chain(listed).filter_map(|(keyword, label)| {
        let value = &keywords[keyword];
        (!value.is_null() && !value.is_object()).then(|| format!("{label}: `{value}`."))
    });
    let notes = prose::markdown(&notes.collect::<Vec<_>>().join(" "));
    if !docs.is_empty() && !notes.is_empty() {
        docs += "\n\n";
    }
    docs + &notes
}
