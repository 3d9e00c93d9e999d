//! A crate's modules: what each defines, brings into scope and references.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Item, ItemMod, ItemUse, UseTree, Visibility};

use crate::support::workspace;

/// The segments of a path, such as `["crate", "store", "Store"]`.
pub(super) type Segments = Vec<String>;

pub(super) struct Crate {
    /// The root comes first. Modules refer to each other by their index here.
    pub(super) modules: Vec<Module>,
    source: PathBuf,
}

#[derive(Default)]
pub(super) struct Module {
    /// Its path from the root, which is empty for the root.
    pub(super) path: Segments,
    pub(super) parent: usize,
    /// Its file, within `src`. An inline module shares its parent's.
    pub(super) file: String,
    pub(super) children: Vec<(String, usize)>,
    pub(super) defines: BTreeSet<String>,
    /// Each name that a `use` binds, with what it stands for.
    pub(super) aliases: Vec<(String, Segments)>,
    pub(super) globs: Vec<Segments>,
    /// Every path in its code. A re-export alone is not a reference.
    pub(super) references: BTreeSet<Segments>,
}

impl Crate {
    pub(super) fn read(source: &Path) -> Result<Self> {
        let library = source.join("lib.rs");
        let root = match library.exists() {
            true => library,
            false => source.join("main.rs"),
        };
        let mut result = Self {
            modules: vec![Module::default()],
            source: source.to_owned(),
        };
        result.read_file(0, &root, source)?;
        Ok(result)
    }

    /// `directory` holds the files of the module's children.
    fn read_file(&mut self, index: usize, file: &Path, directory: &Path) -> Result<()> {
        let parsed = syn::parse_file(&workspace::read(file)?)
            .with_context(|| format!("cannot parse {}", file.display()))?;
        self.modules[index].file = file.strip_prefix(&self.source)?.display().to_string();
        self.read_items(index, &parsed.items, directory)
    }

    fn read_items(&mut self, index: usize, items: &[Item], directory: &Path) -> Result<()> {
        for item in items {
            let tokens = item.to_token_stream();
            if is_for_tests(&tokens) {
                continue;
            }
            match item {
                Item::Mod(child) => self.read_child(index, child, directory)?,
                Item::Use(import) => self.modules[index].import(import),
                _ => {
                    self.modules[index].defines.extend(get_defined_name(item));
                    self.modules[index].scan(tokens);
                }
            }
        }
        Ok(())
    }

    fn read_child(&mut self, parent: usize, child: &ItemMod, directory: &Path) -> Result<()> {
        let (index, name) = (self.modules.len(), child.ident.to_string());
        let parent_module = &mut self.modules[parent];
        parent_module.children.push((name.clone(), index));
        let parent_file = self.source.join(&parent_module.file);
        let module = Module {
            path: [parent_module.path.as_slice(), std::slice::from_ref(&name)].concat(),
            file: parent_module.file.clone(),
            parent,
            ..Module::default()
        };
        self.modules.push(module);

        let child_directory = directory.join(&name);
        if let Some((_, items)) = &child.content {
            return self.read_items(index, items, &child_directory);
        }
        if let Some(path) = child.attrs.iter().find_map(get_path_attribute) {
            let file = parent_file.with_file_name(path);
            return self.read_file(index, &file, file.parent().unwrap_or(directory));
        }
        let flat = child_directory.with_extension("rs");
        let file = match flat.exists() {
            true => flat,
            false => child_directory.join("mod.rs"),
        };
        self.read_file(index, &file, &child_directory)
    }
}

impl Module {
    fn import(&mut self, import: &ItemUse) {
        let existing_count = self.aliases.len();
        self.bind(&import.tree, Vec::new());
        if matches!(import.vis, Visibility::Inherited) {
            let paths = self.aliases[existing_count..]
                .iter()
                .map(|(_, path)| path.clone());
            self.references.extend(paths);
        }
    }

    fn bind(&mut self, tree: &UseTree, mut path: Segments) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.bind(&step.tree, path);
            }
            UseTree::Group(group) => {
                return (group.items.iter()).for_each(|tree| self.bind(tree, path.clone()));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        if let Some(alias) = alias.or_else(|| path.last().cloned()) {
            self.aliases.push((alias, path));
        }
    }

    /// Reads tokens and not syntax, so that it sees into the arguments of macros.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = tokens.as_slice();
        while let [first, tail @ ..] = rest {
            rest = match (first, tail) {
                (TokenTree::Group(group), _) => {
                    self.scan(group.stream());
                    tail
                }
                // A field or a method, unless the dots are a range.
                (_, [second, after @ ..]) if is_punct(first, '.') && is_punct(second, '.') => after,
                (_, [TokenTree::Ident(_), after @ ..]) if is_punct(first, '.') => after,
                (TokenTree::Ident(token), _) if token == "use" => {
                    self.scan_use(rest).unwrap_or(tail)
                }
                (TokenTree::Ident(token), _) => self.scan_path(token.to_string(), tail),
                _ => tail,
            };
        }
    }

    /// Treats a `use` in a block as an item of the module, and returns what follows it.
    fn scan_use<'a>(&mut self, tokens: &'a [TokenTree]) -> Option<&'a [TokenTree]> {
        let (statement, rest) =
            tokens.split_at(tokens.iter().position(|token| is_punct(token, ';'))? + 1);
        self.import(&syn::parse2(statement.iter().cloned().collect()).ok()?);
        Some(rest)
    }

    fn scan_path<'a>(&mut self, first: String, mut rest: &'a [TokenTree]) -> &'a [TokenTree] {
        let mut path = vec![first];
        while let [
            TokenTree::Punct(colon),
            second,
            TokenTree::Ident(next),
            after @ ..,
        ] = rest
            && colon.as_char() == ':'
            && colon.spacing() == Spacing::Joint
            && is_punct(second, ':')
        {
            path.push(next.to_string());
            rest = after;
        }
        self.references.insert(path);
        rest
    }
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// Whether the item starts with `#[cfg(test)]` or `#[cfg(all(test, ..))]` among its attributes.
fn is_for_tests(item: &TokenStream) -> bool {
    let attributes = item
        .clone()
        .into_iter()
        .filter(|token| !is_punct(token, '#'));
    attributes
        .take_while(|token| matches!(token, TokenTree::Group(_)))
        .map(|attribute| attribute.to_string().replace(' ', ""))
        .any(|text| text == "[cfg(test)]" || text.starts_with("[cfg(all(test,"))
}

fn get_path_attribute(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok()?;
    let value: syn::LitStr = syn::parse2(pair.value.to_token_stream()).ok()?;
    pair.path.is_ident("path").then(|| value.value())
}

fn get_defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}
