//! The client's view of the server's tools, prompts and resources, and changes to them.

pub(crate) mod cache;
pub(crate) mod listeners;
pub(crate) mod pages;
pub(crate) mod subscription;
pub(crate) mod tool_hints;
