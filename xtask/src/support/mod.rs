//! What the commands share.

pub(crate) mod arguments;
pub(crate) mod instances;
pub(crate) mod official;
pub(crate) mod process;
pub(crate) mod program;
pub(crate) mod runtime;
pub(crate) mod workspace;
