//! The host library, against files and servers that the tests set up.

mod configurations;
mod edits;
mod formats;
mod many;
mod proxy;

use std::path::{Path, PathBuf};

/// Creates a directory with these files.
fn create_directory(name: &str, files: &[(&str, &str)]) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("host-{name}"));
    let _ = std::fs::remove_dir_all(&root);
    std::fs::create_dir_all(&root).unwrap();
    for (path, text) in files {
        let path = root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    root
}
