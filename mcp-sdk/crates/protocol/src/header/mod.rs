//! The HTTP headers of the protocol.

mod check;
mod encoding;
mod param;

pub use self::check::{check_name, check_params, check_standard, claims_stateless, parse_version};
pub use self::encoding::{
    KEEP_ALIVE, LAST_EVENT_ID, METHOD, NAME, NOT_EXECUTED, PROTOCOL_VERSION, SESSION_ID, decode,
    encode,
};
pub use self::param::{Param, collect_params};
