//! Rewrites schemas into the forms that hosts accept.

pub(super) mod closed;
pub(super) mod form;
pub(super) mod inline;
pub(super) mod output;
pub(super) mod rewrite;
pub(super) mod root;
