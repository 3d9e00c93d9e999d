//! The servers that a user has configured in an editor or another host.
//!
//! Reading a configuration starts nothing, and only the file or the host that you name is read.

mod app;
mod document;
mod edit;
mod entry;
mod environment;
mod error;
mod filter;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod keys;
mod layers;
mod policy;
mod rules;
mod servers;
mod syntax;
mod text;
mod transport;
mod variables;

pub use self::app::App;
pub use self::edit::ConfigFile;
pub use self::entry::Entry;
pub use self::environment::Environment;
pub use self::error::ConfigError;
pub use self::filter::ToolFilter;
pub use self::servers::Config;
pub use self::transport::Transport;
