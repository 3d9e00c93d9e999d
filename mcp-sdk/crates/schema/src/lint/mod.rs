//! Finds what hosts and model APIs reject in any server's tools.

pub(crate) mod check;
pub(crate) mod rule;
