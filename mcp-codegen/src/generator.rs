//! The entry point for clients in the builder style, in Rust and in TypeScript.

use std::path::{Path, PathBuf};

use crate::model::Model;
use crate::normal::names;
use crate::options::{Options, Rules};
use crate::{Diff, Error, Module, ToolList, builder, diff, typescript};

/// Generates a client in which every argument has a name, in Rust or in TypeScript.
///
/// It has a method for each tool, prompt, resource and template. The same input always produces the
/// same source.
///
/// ```
/// use mcp_codegen::{Generator, ToolList};
///
/// let tools = ToolList::from_slice(br#"[{
///     "name": "get-issue",
///     "inputSchema": {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
/// }]"#)?;
/// let tracker = Generator::new("Tracker");
/// assert!(tracker.rust(&tools)?.source().contains("pub fn get_issue(&self)"));
/// assert!(tracker.typescript(&tools)?.source().contains("getIssue(args"));
/// # Ok::<(), mcp_codegen::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Generator {
    options: Options,
}

impl Generator {
    /// A generator with no other options. `name` is in upper camel case: `Github` yields
    /// `GithubClient`.
    pub fn new(name: impl Into<String>) -> Self {
        let options = Options::default();
        Self { options }.name(name)
    }

    /// A generator with the options in a TOML file, the same that `cargo mcp generate --options`
    /// takes. An error starts with the file's path.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Options::read(path.as_ref()).map(|options| Self { options })
    }

    /// Replaces the option `name`.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.name = name.into();
        self
    }

    /// Replaces the option `only`: generates only the tools, prompts and resources of these names.
    #[must_use]
    pub fn only(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.only = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// The options file and the schemas that it names, for `cargo::rerun-if-changed`.
    pub fn files(&self) -> &[PathBuf] {
        &self.options.files
    }

    /// A Rust module that needs only `mcp-sdk`, and the crates that the options name.
    ///
    /// Fails on an option that matches nothing in the list. A schema that has no type becomes a
    /// `Value`, with a warning.
    pub fn rust(&self, list: &ToolList) -> Result<Module, Error> {
        self.generate(list, true, |name, model| {
            builder::module(name, model, &self.options.derives)
        })
    }

    /// A TypeScript module with a class over the `Client` of `@modelcontextprotocol/client`, and
    /// the [types](Self::typescript_types) of its methods.
    pub fn typescript(&self, list: &ToolList) -> Result<Module, Error> {
        self.generate(list, false, typescript::module)
    }

    /// Only the TypeScript types, which import nothing and are also a valid `.d.ts` file.
    ///
    /// Each tool has a namespace, such as `GetIssue`, with `Arguments` and `Output`. The type
    /// `{name}Tools` maps each tool's name on the wire to its `arguments` and its `output`.
    pub fn typescript_types(&self, list: &ToolList) -> Result<Module, Error> {
        self.generate(list, false, typescript::types)
    }

    /// As [`diff`], for code that is compiled against the regenerated [Rust module](Self::rust):
    /// it is also breaking if a name or a type in that module changes so that a caller fails to
    /// compile. The order of `required` does not matter, nor do tools that `only` omits.
    pub fn diff(&self, old: &ToolList, new: &ToolList) -> Diff {
        let models = [old, new].map(|list| Model::new(list, &Rules::new(&self.options, true)));
        diff::for_builder(old, new, &models, self.options.only.as_deref())
    }

    fn generate(
        &self,
        list: &ToolList,
        is_rust: bool,
        print: impl FnOnce(&str, &Model) -> String,
    ) -> Result<Module, Error> {
        if self.options.name.is_empty() {
            return Err(Error::new(
                r#"the client has no name; set one, as in name = "Github""#,
            ));
        }
        let name = names::client(&self.options.name)?;
        let rules = Rules::new(&self.options, is_rust);
        let model = Model::new(list, &rules);
        let is_listed = |name: &&String| model.operations.iter().any(|one| one.name == **name);
        if let Some(missing) = self
            .options
            .only
            .iter()
            .flatten()
            .find(|name| !is_listed(name))
        {
            return Err(Error::new(format!(
                "the list has no tool, prompt or resource {missing:?}"
            )));
        }
        rules.finish()?;
        Ok(Module {
            source: print(&name, &model),
            warnings: model.warnings,
        })
    }
}
