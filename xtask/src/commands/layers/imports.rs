//! Follows each path that a module references to the module that defines it.

use std::collections::BTreeMap;

use super::modules::Crate;

/// For each importing and imported module, the name of one item that is imported.
pub(super) type Imports = BTreeMap<(usize, usize), String>;

pub(super) fn collect_imports(source: &Crate) -> Imports {
    let mut imports = Imports::new();
    for (from, module) in source.modules.iter().enumerate() {
        for path in &module.references {
            let mut resolver = Resolver {
                source,
                in_progress: Vec::new(),
            };
            for resolution in resolver.resolve_path(from, path) {
                if let Resolution::Item(to, name) = resolution
                    && source.modules[to].file != module.file
                {
                    imports.entry((from, to)).or_insert(name);
                }
            }
        }
    }
    imports
}

/// A name can have several resolutions: a module and a function, or one for each `cfg`.
enum Resolution {
    Module(usize),
    Item(usize, String),
    /// A `use` binds it, perhaps to something of another crate.
    Alias,
}

struct Resolver<'a> {
    source: &'a Crate,
    /// The names that are being looked up, since globs and aliases may lead back to them.
    in_progress: Vec<(usize, String)>,
}

impl Resolver<'_> {
    fn resolve_path(&mut self, from: usize, path: &[String]) -> Vec<Resolution> {
        let Some((first, rest)) = path.split_first() else {
            return Vec::new();
        };
        let mut resolutions = self.resolve_name(from, first);
        for segment in rest {
            let modules = resolutions
                .iter()
                .filter_map(|resolution| match resolution {
                    Resolution::Module(module) => Some(*module),
                    _ => None,
                });
            let modules: Vec<_> = modules.collect();
            if modules.is_empty() {
                // The rest is a variant or an associated item.
                break;
            }
            resolutions = (modules.iter())
                .flat_map(|module| self.resolve_name(*module, segment))
                .collect();
            if resolutions.is_empty() {
                // The crate compiles, so a macro has defined it there.
                resolutions.push(Resolution::Item(modules[0], segment.clone()));
            }
        }
        resolutions
    }

    fn resolve_name(&mut self, index: usize, name: &str) -> Vec<Resolution> {
        let module = &self.source.modules[index];
        match name {
            "crate" => return vec![Resolution::Module(0)],
            "self" => return vec![Resolution::Module(index)],
            "super" => return vec![Resolution::Module(module.parent)],
            _ => {}
        }
        let children = module.children.iter().filter(|child| child.0 == name);
        let mut resolutions: Vec<_> = children.map(|child| Resolution::Module(child.1)).collect();
        if module.defines.contains(name) {
            resolutions.push(Resolution::Item(index, name.to_owned()));
        }
        let key = (index, name.to_owned());
        if self.in_progress.contains(&key) {
            return resolutions;
        }
        self.in_progress.push(key);
        for (_, path) in module.aliases.iter().filter(|alias| alias.0 == name) {
            resolutions.push(Resolution::Alias);
            resolutions.extend(self.resolve_path(index, path));
        }
        if resolutions.is_empty() {
            for glob in &module.globs {
                for resolution in self.resolve_path(index, glob) {
                    if let Resolution::Module(inner) = resolution {
                        resolutions.extend(self.resolve_name(inner, name));
                    }
                }
            }
        }
        self.in_progress.pop();
        resolutions
    }
}
