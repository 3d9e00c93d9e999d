//! The source of the release, from git's history.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::support::process::output;

const COMMIT: &str = "d294676ca429baf9a2c0a22cbd037b9b88431ea8";

/// Writes the release's files at or below `paths` to `output_directory`, and returns their names.
pub(super) fn extract_files(
    repository: &Path,
    paths: &[&str],
    output_directory: &Path,
) -> Result<Vec<String>> {
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(repository);
        git
    };
    let (status, names) = output(
        git()
            .args(["ls-tree", "-rz", "--name-only", COMMIT])
            .args(paths),
    )?;
    ensure!(
        status.success(),
        "the repository does not contain the released commit {COMMIT:.7}; \
         in a shallow clone, run `git fetch --unshallow`"
    );
    let extract_file = |name: &str| {
        let file = git().args(["show", &format!("{COMMIT}:{name}")]).output();
        let file = file.context("cannot run git")?;
        ensure!(file.status.success(), "git cannot show the released {name}");
        let path = output_directory.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, file.stdout)?;
        Ok(name.to_owned())
    };
    names.split_terminator('\0').map(extract_file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs git"]
    fn the_error_for_a_missing_release_names_the_git_command() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        output(Command::new("git").args(["init", "--quiet"]).arg(path)).unwrap();
        let error = extract_files(path, &["examples"], path)
            .unwrap_err()
            .to_string();
        assert!(error.contains("git fetch --unshallow"), "{error}");
    }
}
