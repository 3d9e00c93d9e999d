//! Writes items as source text.

use proc_macro2::TokenStream;

use crate::Error;

/// The source of `items`, with a blank line between items and between documented methods.
pub(crate) fn print(items: TokenStream) -> Result<String, Error> {
    let mut file: syn::File = syn::parse2(items)
        .map_err(|cause| Error::new(format!("the generator wrote invalid Rust: {cause}")))?;
    let printed = std::mem::take(&mut file.items).into_iter().map(|item| {
        file.items = vec![item];
        prettyplease::unparse(&file)
            .replace("\n    }\n    ///", "\n    }\n\n    ///")
            .replace("/// \n", "///\n")
    });
    Ok(printed.collect::<Vec<_>>().join("\n"))
}
