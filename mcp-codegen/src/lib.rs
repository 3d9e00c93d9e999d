//! Generates typed clients for any MCP server, in Rust and TypeScript, and Rust types for any JSON
//! schema.
//!
//! This is the library behind `cargo mcp`. In a `build.rs`:
//!
//! ```no_run
//! use mcp_codegen::{Generator, ToolList};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! println!("cargo::rerun-if-changed=github.toml");
//! println!("cargo::rerun-if-changed=github.json");
//! let module = Generator::read("github.toml")?.rust(&ToolList::read("github.json")?)?;
//! let directory = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
//! std::fs::write(directory.join("github.rs"), module.source())?;
//! # Ok(()) }
//! ```
//!
//! [`diff`] reports whether a server has changed in a way that breaks such a client.

mod builder;
mod client;
mod diff;
mod error;
mod generator;
#[doc(hidden)]
pub mod input;
mod model;
mod module;
mod normal;
mod options;
mod previous;
#[doc(hidden)]
pub mod protocol;
mod rust;
mod schema;
mod text;
mod tools;
mod types;
mod typescript;

pub use client::ClientGenerator;
pub use diff::{Change, Diff, diff};
pub use error::Error;
pub use generator::Generator;
pub use module::{Module, Warning};
pub use tools::ToolList;
pub use types::TypeGenerator;
