//! The attributes of `mcp-sdk`, which re-exports and documents them. They parse and validate their
//! input, and expand to calls into the SDK, which has the logic.

mod ast;
mod attr;
mod errors;
mod expand;
mod item;
mod scope;
mod types;
mod valid;

use proc_macro::TokenStream;

use crate::attr::Kind;

#[expect(missing_docs, reason = "documented where mcp-sdk re-exports it")]
#[proc_macro_attribute]
pub fn mcp_tool(options: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(Kind::Tool, options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where mcp-sdk re-exports it")]
#[proc_macro_attribute]
pub fn mcp_prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(Kind::Prompt, options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where mcp-sdk re-exports it")]
#[proc_macro_attribute]
pub fn mcp_resource(options: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(Kind::Resource, options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where mcp-sdk re-exports it")]
#[proc_macro_attribute]
pub fn mcp_method(options: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(Kind::Method, options.into(), item.into()).into()
}
