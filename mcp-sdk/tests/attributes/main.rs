//! The attributes, from the function to the wire and back to the typed client.

#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod blocks;
mod content;
mod error_urls;
mod errors;
mod forms;
mod generics;
mod methods;
mod parameters;
mod path_escapes;
mod returns;
mod schemas;
mod session_state;
