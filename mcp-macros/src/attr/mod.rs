//! The options of the attributes.

mod kind;
mod options;
mod param;
mod value;

pub(crate) use self::kind::{Kind, Position};
pub(crate) use self::options::{Options, Task};
pub(crate) use self::param::{ParamOptions, take_skip};
pub(crate) use self::value::{List, string_literal};
