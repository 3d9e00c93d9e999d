//! Writes the revisions, and which of them has each method, type and field.

use std::collections::BTreeMap;

use serde_json::Value;

use super::ranges::ranges;
use crate::schema::{self, Definitions};

/// The source of the `ProtocolVersion` enum. A revision that the SDK does not implement yet is a
/// variant, but is not in `ALL`, from which the SDK advertises and parses revisions.
pub(super) fn versions(model: &Value) -> String {
    let revisions = schema::strings(&model["x-revisions"]);
    let latest = model["x-latest"].as_str().or(revisions.last().copied());
    let latest = latest.unwrap_or_default();
    let (mut variants, mut all, mut names) = (String::new(), String::new(), String::new());
    for revision in revisions {
        let variant = variant(revision);
        if revision <= latest {
            variants += &format!("/// Revision {revision}.\n{variant},\n");
            all += &format!("Self::{variant},");
        } else {
            variants += &format!("/// Revision {revision}, which is not served yet.\n{variant},\n");
        }
        names += &format!("Self::{variant} => {revision:?},\n");
    }
    let latest = variant(latest);
    format!(
        "/// A revision of the protocol. Later revisions compare greater.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum ProtocolVersion {{ \n{variants} }}

        impl ProtocolVersion {{
            /// Every revision, oldest first.
            pub const ALL: &'static [Self] = &[{all}];

            /// The newest revision.
            pub const LATEST: Self = Self::{latest};

            /// The revision's name on the wire.
            pub const fn as_str(self) -> &'static str {{ match self {{ {names} }} }}
        }}\n"
    )
}

fn variant(revision: &str) -> String {
    format!("V{}", revision.replace('-', "_"))
}

/// The source of the tables that `mcp_types::facts` reads.
pub(super) fn tables(model: &Value, definitions: &Definitions) -> String {
    let revisions = schema::strings(&model["x-revisions"]);
    let set = |members: &Value| -> String {
        let ranges = ranges(members, &revisions)
            .into_iter()
            .map(|range| match range {
                (first, None) if revisions.first() == Some(&first) => "ALWAYS".to_owned(),
                (first, None) => format!("since({})", variant(first)),
                (first, Some(last)) => format!("between({}, {})", variant(first), variant(last)),
            });
        let union = ranges.reduce(|all, range| format!("{all} | {range}"));
        union.unwrap_or("0".into())
    };

    let methods: BTreeMap<_, _> = model["x-methods"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    let methods: String = methods
        .iter()
        .map(|(method, facts)| format!("    ({method:?}, {}),\n", set(&facts["revisions"])))
        .collect();

    let mut types = String::new();
    for (name, definition) in definitions {
        let shape = if let Some(members) = schema::members(definition) {
            let members: Vec<_> = members
                .iter()
                .map(|member| link(member, definitions))
                .collect();
            format!(
                "Union(crate::{name}::variant_of, &[{}])",
                members.join(", ")
            )
        } else if definition["properties"].is_object() {
            // Every revision allows `_meta` on these, though not every schema repeats it.
            let always_has_meta = name.ends_with("Params") || name.ends_with("Result");
            let fields = schema::properties(definition)
                .into_iter()
                .map(|(field, schema)| {
                    let owner = if field == "_meta" && always_has_meta {
                        model
                    } else {
                        schema
                    };
                    format!(
                        "        ({field:?}, {}, {}),\n",
                        set(&owner["x-revisions"]),
                        link(schema, definitions)
                    )
                });
            format!("Struct(&[\n{}    ])", fields.collect::<String>())
        } else {
            format!("Alias({})", link(definition, definitions))
        };
        types += &format!(
            "    ({name:?}, {}, {shape}),\n",
            set(&definition["x-revisions"])
        );
    }
    format!(
        "use crate::ProtocolVersion::*;
        use crate::facts::Link::{{Map, Opaque, To}};
        use crate::facts::Shape::{{Alias, Struct, Union}};
        use crate::facts::{{ALWAYS, Revisions, Shape, between, since}};

        #[rustfmt::skip]\npub(crate) static METHODS: &[(&str, Revisions)] = &[\n{methods}];

        #[rustfmt::skip]\npub(crate) static TYPES: &[(&str, Revisions, Shape)] = &[\n{types}];\n"
    )
}

/// How to reach the types with fields inside a value of `schema`. Arrays need no mention.
fn link(schema: &Value, definitions: &Definitions) -> String {
    let with_fields = |schema: &Value| {
        let target = schema::resolve(schema, definitions);
        let is_leaf = target["enum"].is_array() || target["x-external"].is_string();
        schema::referent(schema)
            .filter(|_| !is_leaf)
            .map(String::from)
    };
    if let Some(name) = with_fields(schema).or_else(|| with_fields(&schema["items"])) {
        format!("To({name:?})")
    } else if let Some(name) = with_fields(&schema["additionalProperties"]) {
        format!("Map({name:?})")
    } else {
        "Opaque".into()
    }
}
