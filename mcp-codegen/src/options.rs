//! The options file, and the matching of its patterns against locations in a list of tools.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::normal::names::Case;
use crate::{Error, input, schema};

/// docs/generated-clients.md explains each setting.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    pub(crate) name: String,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) derives: Vec<String>,
    pub(crate) numbers: Option<String>,
    pub(crate) formats: BTreeMap<String, String>,
    replace: BTreeMap<String, String>,
    rename: BTreeMap<String, String>,
    /// A Rust type as a string, or a schema. A file's name has become its schema.
    results: BTreeMap<String, Value>,
    /// Every file that was read.
    #[serde(skip)]
    pub(crate) files: Vec<PathBuf>,
}

impl Options {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let parse = || {
            let text = input::text(&contents(path)?)?;
            let mut options: Self = toml::from_str(&text).map_err(|cause| {
                let before = cause.span().and_then(|span| text.get(..span.start));
                let line = before.unwrap_or_default().matches('\n').count() + 1;
                Error::new(format!("line {line}: {}", cause.message()))
            })?;
            options.files.push(path.to_owned());
            options.load_results(path)?;
            options.check().map(|()| options)
        };
        parse().map_err(|cause| Error::new(format!("{}: {cause}", path.display())))
    }

    fn load_results(&mut self, own: &Path) -> Result<(), Error> {
        for (tool, result) in &mut self.results {
            let path = match &*result {
                Value::String(name) if name.to_lowercase().ends_with(".json") => {
                    let path = own.with_file_name(name);
                    let read = contents(&path).and_then(|bytes| input::json(&bytes));
                    *result = read.map_err(|cause| Error::new(format!("{name}: {cause}")))?;
                    self.files.push(path.clone());
                    path
                }
                Value::String(_) => continue,
                _ => own.to_owned(),
            };
            if !schema::forms::has_shape(result) {
                return Err(Error::new(format!(
                    "the result of {tool:?} has no `type` or `properties`; give a JSON schema, not an example of the data"
                )));
            }
            let (bundle, files) = schema::files::bundle(result, &path);
            *result = bundle;
            self.files.extend(files);
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Error> {
        let types = (self.formats.values().chain(self.replace.values()))
            .chain(&self.derives)
            .chain(&self.numbers)
            .map(String::as_str)
            .chain(self.results.values().filter_map(Value::as_str));
        for text in types {
            if text.contains('/') || syn::parse_str::<syn::Type>(text).is_err() {
                return Err(Error::new(format!(
                    "{text:?} is not a Rust type; write a path such as \"uuid::Uuid\""
                )));
            }
        }
        for name in self.rename.values() {
            let identifier = get_case(name).identifier(name);
            if identifier != *name {
                return Err(Error::new(format!(
                    "nothing can be renamed {name:?}; write {identifier:?}"
                )));
            }
        }
        Ok(())
    }
}

fn contents(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|cause| Error::new(cause.to_string()))
}

/// A new name's case says what it is for: a type or a variant, or else a method or a field.
fn get_case(name: &str) -> Case {
    match name.starts_with(char::is_uppercase) {
        true => Case::Pascal,
        false => Case::Snake,
    }
}

/// Looks up locations in the options, and records the settings that cannot be applied.
pub(crate) struct Rules<'a> {
    pub(crate) options: &'a Options,
    /// Rust's types mean nothing to another language.
    pub(crate) is_rust: bool,
    /// The table and the pattern of each setting that has matched.
    used: RefCell<BTreeSet<(&'static str, &'a str)>>,
    clashes: RefCell<Vec<String>>,
}

impl<'a> Rules<'a> {
    pub(crate) fn new(options: &'a Options, is_rust: bool) -> Self {
        Self {
            options,
            is_rust,
            used: RefCell::default(),
            clashes: RefCell::default(),
        }
    }

    pub(crate) fn replacement(&self, path: &str) -> Option<&'a str> {
        let found = self.find("replace", self.options.replace.iter(), path);
        found.map(String::as_str).filter(|_| self.is_rust)
    }

    pub(crate) fn result(&self, tool: &str) -> Option<&'a Value> {
        let found = self.find("results", self.options.results.iter(), tool);
        found.filter(|result| self.is_rust || !result.is_string())
    }

    pub(crate) fn name(&self, case: Case, path: &str) -> Option<&'a str> {
        let names = self.options.rename.iter();
        let fitting = names.filter(|(_, name)| get_case(name) == case);
        self.find("rename", fitting, path).map(String::as_str)
    }

    /// A distinct identifier for each pair of a path and a distinct text.
    pub(crate) fn identifiers(
        &self,
        case: Case,
        things: &[(String, &str)],
        reserved: &[&str],
    ) -> Vec<String> {
        let texts: Vec<_> = (things.iter())
            .map(|(path, text)| self.name(case, path).unwrap_or(text))
            .collect();
        let mut seen = BTreeMap::new();
        for (text, (path, _)) in texts.iter().zip(things) {
            if let Some(first) = seen.insert(text, path) {
                let clash = format!("[rename] gives both {first} and {path} the name `{text}`");
                self.clashes.borrow_mut().push(clash);
            }
        }
        case.identifiers(&texts, reserved)
    }

    /// The value of the pattern that matches with most characters of its own.
    fn find<T>(
        &self,
        table: &'static str,
        entries: impl Iterator<Item = (&'a String, &'a T)>,
        path: &str,
    ) -> Option<&'a T> {
        let matching = entries.filter(|(pattern, _)| matches(pattern, path));
        let noted = matching.inspect(|(pattern, _)| {
            self.used.borrow_mut().insert((table, pattern));
        });
        let best = noted.max_by_key(|(pattern, _)| pattern.len() - pattern.matches('*').count());
        best.map(|(_, value)| value)
    }

    /// Fails on a clash of names, and on a pattern that has matched nothing, as a misspelt one does.
    pub(crate) fn finish(self) -> Result<(), Error> {
        let (mut faults, used) = (self.clashes.into_inner(), self.used.into_inner());
        let Options {
            replace,
            rename,
            results,
            ..
        } = self.options;
        let patterns = (replace.keys().map(|pattern| ("replace", pattern)))
            .chain(rename.keys().map(|pattern| ("rename", pattern)))
            .chain(results.keys().map(|pattern| ("results", pattern)));
        for (table, pattern) in patterns {
            if !used.contains(&(table, pattern.as_str())) {
                faults.push(format!(
                    "{pattern:?} in [{table}] matches nothing; a place is a tool's name, or a path such as \"TOOL/inputSchema/properties/NAME\" or \"*/NAME\""
                ));
            }
        }
        faults
            .into_iter()
            .next()
            .map_or(Ok(()), |fault| Err(Error::new(fault)))
    }
}

/// Whether `path` is `pattern`, in which `*` represents any text.
fn matches(pattern: &str, path: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == path;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = path
        .strip_prefix(first)
        .and_then(|path| path.strip_suffix(last));
    between
        .and_then(|text| {
            (middle.split('*')).try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
