//! The attribute of `mcp-sdk-events`, which re-exports and documents it.

mod declaration;
mod expand;

use proc_macro::TokenStream;
use quote::ToTokens;

#[expect(missing_docs, reason = "documented where mcp-sdk-events re-exports it")]
#[proc_macro_attribute]
pub fn mcp_event(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = syn::parse_macro_input!(item as syn::ItemFn);
    let items = declaration::parse(options.into(), &mut function)
        .map_or_else(syn::Error::into_compile_error, |declaration| {
            expand::expand_items(&declaration)
        });
    // The function stays even after an error, so that its callers get no errors of their own.
    let mut output = function.into_token_stream();
    output.extend(items);
    output.into()
}
