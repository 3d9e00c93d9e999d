//! The official schemas: their pins, and where to get them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use mcp_codegen::protocol::Source;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::support::workspace;

#[derive(Deserialize)]
struct Pins {
    format: u32,
    schema: Vec<Pin>,
}

#[derive(Deserialize)]
struct Pin {
    revision: String,
    path: PathBuf,
    url: String,
    sha256: String,
}

/// The directory that `$MCP_SPEC_DIR` names.
pub(crate) fn get_spec_directory() -> Option<PathBuf> {
    std::env::var_os("MCP_SPEC_DIR")
        .filter(|directory| !directory.is_empty())
        .map(PathBuf::from)
}

fn read_pins() -> Result<Vec<Pin>> {
    let pins = workspace::read(&workspace::root().join("schema/pins.toml"))?;
    let pins: Pins = toml::from_str(&pins).context("schema/pins.toml is malformed")?;
    ensure!(
        pins.format == 1,
        "schema/pins.toml has format {}, but only 1 is known",
        pins.format
    );
    Ok(pins.schema)
}

/// The directory beside the pinned schema of `revision` that holds its examples, if it has any.
/// It is relative to `$MCP_SPEC_DIR`.
pub(crate) fn get_examples_directory(revision: &str) -> Result<PathBuf> {
    let pin = read_pins()?
        .into_iter()
        .find(|pin| pin.revision == revision);
    let pin = pin.with_context(|| format!("schema/pins.toml has no revision {revision}"))?;
    Ok(pin.path.with_file_name("examples"))
}

/// Every pinned schema, oldest first, from `$MCP_SPEC_DIR` or else downloaded once.
pub(crate) fn schemas() -> Result<Vec<Source>> {
    let load = |pin: Pin| {
        let path = match get_spec_directory() {
            Some(directory) => directory.join(&pin.path),
            None => download(&pin, &workspace::root().join("target/mcp-spec"))?,
        };
        let document = serde_json::from_str(&read_verified(&pin, &path)?)
            .with_context(|| format!("{} is not JSON", path.display()))?;
        Ok(Source {
            revision: pin.revision,
            document,
        })
    };
    read_pins()?.into_iter().map(load).collect()
}

/// The text at `path`, if it is what `pin` pins.
fn read_verified(pin: &Pin, path: &Path) -> Result<String> {
    let text = workspace::read(path)?;
    let digest: String = Sha256::digest(&text)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    ensure!(
        digest == pin.sha256,
        "{} has the SHA-256 {digest}, but schema/pins.toml expects {}; use the file at {}, or update the pin",
        path.display(),
        pin.sha256,
        pin.url,
    );
    Ok(text)
}

/// Fetches `pin` into `cache`, unless a good copy is there already.
fn download(pin: &Pin, cache: &Path) -> Result<PathBuf> {
    let path = cache.join(&pin.path);
    if read_verified(pin, &path).is_ok() {
        return Ok(path);
    }
    fs::create_dir_all(path.parent().unwrap_or(cache))?;
    eprintln!("downloading {}", pin.url);
    let status = Command::new("curl")
        .args([
            "--fail",
            "--silent",
            "--show-error",
            "--location",
            "--max-time",
            "120",
            "--output",
        ])
        .arg(&path)
        .args(["--url", &pin.url])
        .status()
        .context(
            "cannot run curl; install it, or set MCP_SPEC_DIR to a directory with the schemas",
        )?;
    ensure!(
        status.success(),
        "cannot download {}; set MCP_SPEC_DIR to work offline",
        pin.url
    );
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pin of the text `{}` in a new directory.
    fn create_pin(test: &str) -> (Pin, PathBuf) {
        let directory = std::env::temp_dir().join(format!("xtask-{test}-{}", std::process::id()));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("origin.json"), "{}").unwrap();
        let pin = Pin {
            revision: "2026-07-28".into(),
            path: "2026-07-28/schema.json".into(),
            url: format!("file://{}", directory.join("origin.json").display()),
            sha256: "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a".into(),
        };
        (pin, directory)
    }

    #[test]
    fn a_schema_that_differs_from_its_pin_is_rejected() {
        let (pin, directory) = create_pin("pin");
        let path = directory.join("origin.json");
        assert_eq!(read_verified(&pin, &path).unwrap(), "{}");
        fs::write(&path, "{ }").unwrap();
        let error = read_verified(&pin, &path).unwrap_err().to_string();
        assert!(
            error.contains("origin.json") && error.contains(&pin.sha256),
            "{error}"
        );
        fs::remove_dir_all(directory).unwrap();
    }

    #[test]
    #[ignore = "needs curl"]
    fn a_schema_is_downloaded_once() {
        let (pin, directory) = create_pin("download");
        download(&pin, &directory).unwrap();
        fs::remove_file(directory.join("origin.json")).unwrap();
        assert_eq!(
            read_verified(&pin, &download(&pin, &directory).unwrap()).unwrap(),
            "{}"
        );
        fs::remove_dir_all(directory).unwrap();
    }
}
