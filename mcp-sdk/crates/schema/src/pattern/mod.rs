//! The regular expressions of `pattern`, which JSON Schema reads as ECMA-262 does, matched in linear
//! time.

mod ascii;
pub(super) mod matcher;
pub(super) mod translate;
