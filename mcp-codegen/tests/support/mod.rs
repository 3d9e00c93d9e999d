//! Files for the tests.

use std::fs;
use std::path::{Path, PathBuf};

use mcp_codegen::Module;

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(name)
}

pub(crate) fn assert_golden(name: &str, module: &Module) {
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(path(name), module.source()).unwrap();
    }
    let golden = fs::read_to_string(path(name))
        .unwrap()
        .replace("\r\n", "\n");
    assert!(
        golden == module.source(),
        "{name} differs; run with UPDATE_GOLDEN=1 and review the change"
    );
}

/// A new directory with these files.
pub(crate) fn directory(test: &str, files: &[(&str, String)]) -> PathBuf {
    let name = format!("{test}-{}", std::process::id());
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    for (name, text) in files {
        fs::create_dir_all(directory.join(name).parent().unwrap()).unwrap();
        fs::write(directory.join(name), text).unwrap();
    }
    directory
}
