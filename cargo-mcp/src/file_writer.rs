//! Replaces a file atomically, and preserves its links, owner and permissions.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::failure::Failure;

/// Linux's limit on a chain of symbolic links.
const MAX_LINK_DEPTH: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// An existing file keeps its mode, and a new one gets the default.
    Unchanged,
    /// On Unix, only the owner has access. For contents that may include a secret.
    OwnerOnly,
}

/// The absolute path that `path` finally points to, even if no file exists there.
pub(crate) fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINK_DEPTH {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Writes a temporary file and renames it, so that readers never see partial contents.
pub(crate) fn write_file(path: &Path, contents: &[u8], access: Access) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/stdout.
    if existing
        .as_ref()
        .is_some_and(|metadata| !metadata.is_file())
    {
        return fs::write(path, contents);
    }
    let path = resolve_links(path)?;
    let directory = path.parent().unwrap_or(&path);
    fs::create_dir_all(directory)?;
    let original = existing
        .is_some()
        .then(|| open_writable(&path))
        .transpose()?;
    let create = |temporary_path: &Path| {
        let mut options = File::options();
        #[cfg(unix)]
        if access == Access::OwnerOnly || existing.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        options.write(true).create_new(true).open(temporary_path)
    };
    let mut temporary = tempfile::Builder::new().make_in(directory, create)?;
    if let Some((mut original, metadata)) = original.zip(existing) {
        // A rename would change the owner or detach a hard link, so write in place.
        if !copy_identity(&metadata, temporary.as_file()) {
            if access == Access::OwnerOnly {
                apply_permissions(&metadata, access, &original)?;
            }
            original.write_all(contents)?;
            original.set_len(contents.len() as u64)?;
            return original.sync_all();
        }
        apply_permissions(&metadata, access, temporary.as_file())?;
    }
    temporary.write_all(contents)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}

/// Removes the file that `path` points to, unless it is write-protected.
pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    let path = resolve_links(path)?;
    open_writable(&path)?;
    fs::remove_file(path)
}

pub(crate) fn write_failure(path: &Path, error: io::Error) -> Failure {
    Failure::usage(format!("cannot write {}: {error}", path.display()))
}

/// A rename needs only the directory's permission, so the file's own is checked here.
fn open_writable(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.permissions().readonly() {
        true => Err(io::Error::new(
            ErrorKind::PermissionDenied,
            "it is read-only",
        )),
        false => File::options().write(true).open(path),
    }
}

/// Gives `file` the owner and group of `original`. Returns whether it can then replace the original.
#[cfg(unix)]
fn copy_identity(original: &Metadata, file: &File) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};

    original.nlink() == 1 && fchown(file, Some(original.uid()), Some(original.gid())).is_ok()
}

#[cfg(not(unix))]
fn copy_identity(_original: &Metadata, _file: &File) -> bool {
    true
}

fn apply_permissions(original: &Metadata, access: Access, file: &File) -> io::Result<()> {
    file.set_permissions(match access {
        #[cfg(unix)]
        Access::OwnerOnly => {
            use std::os::unix::fs::PermissionsExt;

            fs::Permissions::from_mode(original.permissions().mode() & 0o700)
        }
        _ => original.permissions(),
    })
}
