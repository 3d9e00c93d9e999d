//! The pipeline behind `mcp-types`: official schemas to one model, and the model to modules.
//!
//! It serves `cargo xtask import` and `cargo xtask codegen`, and is not a stable API.

mod describe;
mod facts;
mod merge;
mod modules;
mod overlay;
mod ranges;

use serde_json::Value;

use crate::Error;
pub use modules::modules;
pub use overlay::{Overlay, Rules, Topic};
pub use ranges::{from_file, to_file};

/// One official schema.
#[derive(Debug)]
pub struct Source {
    /// The revision that it defines. If an earlier source defines that, this one is an extension of
    /// it and of every later revision.
    pub revision: String,
    /// The schema document.
    pub document: Value,
}

/// Merges `sources`, oldest first, and `overlay` into the model. The result has sorted keys.
///
/// # Errors
///
/// Lists every type and field that the overlay does not describe, and every description of
/// something that does not exist.
pub fn import(sources: &[Source], overlay: &Overlay) -> Result<Value, Error> {
    let merged = merge::merge(sources, &overlay.rules);
    let mut model = describe::describe(merged, overlay)?;
    ranges::expand_ranges(&mut model);
    model.sort_all_objects();
    Ok(model)
}
