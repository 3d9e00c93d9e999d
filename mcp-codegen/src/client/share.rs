//! Declares once the types that several tools have in common.
//!
//! Servers inline the same object in hundreds of tools. A tool's module still has every name; one
//! that an earlier tool declared alike, down to its docs, is a re-export.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::schema::{self, Definitions};

/// A type that is deeper in others than this is not shared.
const MAX_DEPTH: usize = 64;

/// The identity of each definition of one tool. A recursive type has none, nor has one that holds it.
pub(super) type Identities = HashMap<String, Option<usize>>;

#[derive(Default)]
pub(super) struct Shared {
    /// A number for each name and content.
    identities: HashMap<String, usize>,
    /// Those of which some tool takes a value, so that they need a constructor.
    inputs: HashSet<usize>,
    /// The module that declares each, and its name there.
    homes: HashMap<usize, (String, String)>,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The re-exports, as source.
    pub(super) uses: String,
    declared: HashMap<usize, String>,
}

impl Shared {
    /// Takes note of one tool's definitions. Every tool is surveyed before any is written.
    pub(super) fn survey(&mut self, definitions: &Definitions) -> Identities {
        let mut existing = HashMap::new();
        for name in definitions.keys() {
            self.identify(name, definitions, &mut existing, 0);
        }
        existing
    }

    /// Marks the definitions that are declared elsewhere as external.
    pub(super) fn apply(&self, definitions: &mut Definitions, existing: &Identities) -> Outcome {
        let mut outcome = Outcome::default();
        for (name, definition) in definitions {
            // An alias of another tool's alias would only hide the type.
            let is_declared = ["properties", "enum", "x-overlapping"]
                .iter()
                .any(|keyword| definition.get(keyword).is_some());
            let Some(identity) = existing[name].filter(|_| is_declared) else {
                continue;
            };
            let (home, original) =
                match (self.homes.get(&identity), outcome.declared.get(&identity)) {
                    (Some((home, original)), _) => (format!("super::{home}"), original),
                    (None, Some(original)) => ("self".to_owned(), original),
                    (None, None) => {
                        outcome.declared.insert(identity, name.clone());
                        if self.inputs.contains(&identity) {
                            definition["x-received"] = json!(false);
                        }
                        continue;
                    }
                };
            outcome.uses += &match original == name {
                true => format!("pub use {home}::{name};\n"),
                false => format!("pub use {home}::{original} as {name};\n"),
            };
            definition["x-external"] = json!(name);
        }
        outcome
    }

    /// Notes that `module` has been written.
    pub(super) fn remember(&mut self, outcome: Outcome, module: &str) {
        let declared = outcome.declared.into_iter();
        (self.homes).extend(declared.map(|(identity, name)| (identity, (module.to_owned(), name))));
    }

    fn identify(
        &mut self,
        name: &str,
        definitions: &Definitions,
        existing: &mut Identities,
        depth: usize,
    ) -> Option<usize> {
        if let Some(identity) = existing.get(name) {
            return *identity;
        }
        existing.insert(name.to_owned(), None);
        let definition = definitions.get(name).filter(|_| depth < MAX_DEPTH)?;
        let mut content: Value = definition.clone();
        schema::remove(&mut content, &["x-received", "x-wanted"]);
        let mut is_finite = true;
        schema::walk(&mut content, &mut |part| {
            if let Some(inner) = schema::referent(part) {
                let identity = self.identify(inner, definitions, existing, depth + 1);
                is_finite &= identity.is_some();
                part["$ref"] = json!(identity);
            }
        });
        if !is_finite {
            return None;
        }
        // A type that gave way to an argument's, as `OutputFilter` does to `Filter`, is still the
        // type that is called `Filter` elsewhere.
        let content = content.to_string();
        let preferred = definition["x-wanted"].as_str().unwrap_or(name);
        let keys = [name, preferred].map(|name| format!("{name}{content}"));
        let found = keys.iter().find_map(|key| self.identities.get(key));
        let identity = found.copied().unwrap_or(self.identities.len());
        for key in keys {
            self.identities.entry(key).or_insert(identity);
        }
        if definition["x-received"] == false {
            self.inputs.insert(identity);
        }
        existing.insert(name.to_owned(), Some(identity));
        Some(identity)
    }
}
