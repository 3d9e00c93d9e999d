//! The names and limits that the specification fixes.

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/skills";
pub(crate) const DIRECTORY_READ: &str = "directoryRead";

pub(crate) const LIST: &str = "skills/list";
pub(crate) const GET: &str = "skills/get";
pub(crate) const READ_DIRECTORY: &str = "resources/directory/read";

pub(crate) const SKILL_FILE: &str = "SKILL.md";
pub(crate) const DIRECTORY_TYPE: &str = "inode/directory";

const MAX_FILES: usize = 512;
pub(crate) const MAX_BYTES: u64 = 16 << 20;

/// Checks the sizes of a skill's files against the limits that every host accepts.
pub(crate) fn check_limits(sizes: impl Iterator<Item = u64>) -> Result<(), String> {
    let (count, total) = sizes.fold((0, 0_u64), |(n, sum), size| {
        (n + 1, sum.saturating_add(size))
    });
    if count > MAX_FILES {
        Err(format!(
            "the skill has {count} files; the limit is {MAX_FILES}"
        ))
    } else if total > MAX_BYTES {
        Err(format!(
            "the skill has {total} bytes; the limit is {MAX_BYTES} (16 MiB)"
        ))
    } else {
        Ok(())
    }
}

/// Escapes and truncates a peer's text for an error message.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Percent-decodes the path of a URI. `None` unless each segment is the name of a file or directory.
pub(crate) fn decode_path(encoded: &str) -> Option<String> {
    let names = encoded.split('/').map(|segment| {
        let name = percent_encoding::percent_decode_str(segment).decode_utf8();
        name.ok().filter(|name| is_name(name))
    });
    Some(names.collect::<Option<Vec<_>>>()?.join("/"))
}

/// Whether `name` is one path segment on every platform, and cannot traverse directories.
pub(crate) fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && !name.contains(|c: char| c == '/' || c == '\\' || c.is_control())
}

/// `path` as a part of a URI.
pub(crate) fn encode_path(path: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~')
        .remove(b'/');
    percent_encoding::utf8_percent_encode(path, ESCAPED).to_string()
}
