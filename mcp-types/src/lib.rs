//! The types of the Model Context Protocol, for every revision at once.
//!
//! They are generated from the official JSON schemas and keep the official names. Each is at the
//! root of the crate and in the module of its topic. The [`jsonrpc`] envelope is hand-written.
//!
//! A struct is made with `new`, which takes the required fields, and has a `with_` method for each
//! of the others. A field is optional unless every revision requires it, and
//! [`ProtocolVersion::prune`] removes what an older peer does not know.
//!
//! ```
//! use mcp_types::{CallToolResult, ContentBlock};
//! use serde_json::json;
//!
//! let result = CallToolResult::new([ContentBlock::text("3")]).with_structured_content(3);
//! assert_eq!(result.text(), "3");
//! assert_eq!(
//!     serde_json::to_value(&result)?,
//!     json!({"content": [{"type": "text", "text": "3"}], "structuredContent": 3}),
//! );
//! # Ok::<(), serde_json::Error>(())
//! ```

mod binary;
mod facts;
mod generated;
pub mod jsonrpc;
mod number;
mod text;
mod version;

pub use generated::*;
pub use jsonrpc::{RequestId, RpcError};
pub use number::Number;
pub use version::UnknownVersion;

/// A JSON object with any members.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;
