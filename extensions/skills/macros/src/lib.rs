//! The `embed!` macro of `mcp_skills`.
//!
//! `include_dir` would follow a link out of the directory, and put `.git` and `.env` in the binary.

use std::error::Error;
use std::path::{Path, PathBuf};

use proc_macro::TokenStream;
use quote::quote;
use syn::{LitStr, parse_macro_input};
use walkdir::WalkDir;

/// The files of a directory, for `Skills::from_files`. The path starts at the package's `Cargo.toml`.
///
/// Names that start with a dot are omitted, and a link that leads out of the directory is a compile
/// error. Cargo sees a change to a file, but not a new file, unless a build script prints
/// `cargo::rerun-if-changed=DIRECTORY`.
#[proc_macro]
pub fn embed(input: TokenStream) -> TokenStream {
    let directory = parse_macro_input!(input as LitStr);
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let expansion = match list_files(&package.join(directory.value())) {
        Ok(files) => {
            let (count, (names, paths)) = (
                files.len(),
                files.into_iter().unzip::<_, _, Vec<_>, Vec<_>>(),
            );
            quote! {{
                let files: [(&str, &[u8]); #count] = [#((#names, ::core::include_bytes!(#paths))),*];
                files
            }}
        }
        Err(cause) => {
            let message = format!("cannot embed {:?}: {cause}", directory.value());
            syn::Error::new(directory.span(), message).into_compile_error()
        }
    };
    expansion.into()
}

/// Each file's name within `directory`, and its real path.
fn list_files(directory: &Path) -> Result<Vec<(String, String)>, Box<dyn Error>> {
    let text =
        |path: &Path| (path.to_str().map(str::to_owned)).ok_or(format!("{path:?} is not UTF-8"));
    let (root, mut files) = (directory.canonicalize()?, Vec::new());
    let walk = WalkDir::new(&root)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry?;
        let (name, real) = (
            text(entry.path().strip_prefix(&root)?)?,
            entry.path().canonicalize()?,
        );
        if !real.starts_with(&root) {
            return Err(format!("the link {name} leads out of the directory").into());
        } else if entry.file_type().is_file() {
            files.push((name.replace(std::path::MAIN_SEPARATOR, "/"), text(&real)?));
        }
    }
    Ok(files)
}
