//! Reads a file that the command line names.

use std::io::Read;
use std::path::Path;

use crate::failure::{Failure, Outcome};

/// The bytes of a file, or for `-` those of standard input.
pub(crate) fn read(path: &Path) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path == Path::new("-") {
        true => std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => std::fs::read(path),
    };
    read.map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))
}

pub(crate) fn in_file(path: &Path, error: impl std::fmt::Display) -> Failure {
    match path == Path::new("-") {
        true => Failure::usage(format!("standard input: {error}")),
        false => Failure::usage(format!("{}: {error}", path.display())),
    }
}
