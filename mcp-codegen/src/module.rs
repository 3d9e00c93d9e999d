//! Generated source, and how it is laid out.

use std::fmt;

use proc_macro2::TokenStream;

use crate::rust::paths::Shortener;
use crate::{Error, rust};

/// On every top-level item. rustfmt would make the file differ from a fresh one, and the lints are
/// about choices that the schema's author made.
pub(crate) const EXEMPT: &str = "#[rustfmt::skip]\n#[allow(dead_code, missing_docs, unreachable_pub, unused_imports)]\n#[allow(clippy::all, clippy::pedantic, rustdoc::all)]\n";

/// The source of a generated module. The same input always produces the same source.
///
/// In Rust it has no inner attributes, so it works as a file of its own and through `include!`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub(crate) source: String,
    pub(crate) warnings: Vec<Warning>,
}

impl Module {
    /// The formatted source.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The schemas that have no Rust type of their own, and became `serde_json::Value`.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// A schema that became `serde_json::Value`, or a prompt or resource that was omitted, and why.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    path: String,
    cause: String,
    is_left_out: bool,
}

impl Warning {
    pub(crate) fn new(path: &str, cause: &str) -> Self {
        Self {
            path: path.to_owned(),
            cause: cause.to_owned(),
            is_left_out: false,
        }
    }

    pub(crate) fn omitted(path: &str, cause: &str) -> Self {
        Self {
            is_left_out: true,
            ..Self::new(path, cause)
        }
    }

    /// Where the schema is, such as `search/inputSchema/properties/filter`. It holds the server's
    /// own names, with any control characters that they have.
    pub fn path(&self) -> &str {
        &self.path
    }
}

/// One line, with control characters escaped.
impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.is_left_out {
            "left out"
        } else {
            "a `Value`"
        };
        let line = format!("{} is {outcome}, because {}", self.path, self.cause);
        f.write_str(&crate::error::one_line(&line))
    }
}

/// The module `head` with `items` in it, behind `uses` and the imports that short paths need.
pub(crate) fn nested(
    head: &str,
    uses: &str,
    items: TokenStream,
    paths: &Shortener,
) -> Result<String, Error> {
    let (items, imports) = paths.shorten(items);
    let body = rust::print(items)?;
    let support = if body.contains("support::") && head != "mod support" {
        "use super::support;\n"
    } else {
        ""
    };
    let parts = [imports.concat() + support, uses.to_owned(), body];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    let body = indented(&parts.join("\n"));
    Ok(format!("{EXEMPT}{head} {{\n{body}}}\n"))
}

/// The module `support`, which is there even when it is empty.
pub(crate) fn support(support: rust::Support, paths: &Shortener) -> Result<String, Error> {
    let codec = support.codec();
    let mut source = nested("mod support", "", support.into_items(), paths)?;
    if let Some(codec) = codec {
        source.truncate(source.len() - "}\n".len());
        if !source.ends_with("{\n") {
            source.push('\n');
        }
        source += &(indented(codec) + "}\n");
    }
    Ok(source)
}

/// No literal spans lines, so every line can be indented.
fn indented(source: &str) -> String {
    let margin = |line: &str| if line.is_empty() { "" } else { "    " };
    let lines = source.lines();
    lines.flat_map(|line| [margin(line), line, "\n"]).collect()
}
