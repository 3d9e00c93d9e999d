//! The JSON-RPC 2.0 envelope that carries every message.
//!
//! The envelope is told apart by the members it has, never by trying the variants of a union,
//! which would read a request with `"id": null` as a notification.
//!
//! ```
//! use mcp_types::jsonrpc::Message;
//!
//! let text = r#"{"jsonrpc":"2.0","id":7,"method":"tools/list"}"#;
//! let message: Message = Message::parse(text)?;
//! assert!(matches!(&message, Message::Request { method, .. } if method == "tools/list"));
//! assert_eq!(serde_json::to_string(&message)?, text);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod id;
mod message;
mod parse;

pub use error::RpcError;
pub use id::RequestId;
pub use message::{Malformed, Message};
