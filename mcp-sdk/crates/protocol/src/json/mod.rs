//! Scans and writes JSON text without building a tree of values.
//!
//! serde_json defines what is valid and produces every syntax error message. The scanners here
//! return `None` on malformed text, and differential tests and the fuzz target `syntax` compare
//! them with serde_json. All positions are byte offsets.
//!
//! The scanner is our own because callers need three things that serde_json and jiter do not offer
//! together: the offsets of members, a configurable depth limit in the same pass, and the keys of a
//! truncated message.

mod dense;
mod finite;
mod members;
mod scan;
mod string;
mod text;
mod write;

pub use self::finite::{is_non_finite_error, write_finite};
pub use self::members::{
    elements, find_member, find_path, for_each_member, has_object, members, span_of, visit_members,
};
pub use self::scan::{
    Token, exceeds_depth, skip_literal, skip_value, skip_value_within, skip_whitespace, tokens,
};
pub use self::string::{
    find_escape, find_string_end, parse_string, replace_lone_surrogates, unescape, unescape_into,
    unescaped_chars,
};
pub use self::text::{JsonText, collect_object, parse};
pub use self::write::{
    escape_line_separators, estimate_string_size, to_vec, try_write_value, write_key,
    write_short_string, write_string, write_value,
};
#[cfg(any(fuzzing, test))]
pub use self::{scan::assert_skip_matches_serde, string::assert_string_matches_serde};
