//! What the SDK sends, against each revision's own schema. `interop-wire` does the work.

use std::fs;
use std::process::Command;

use anyhow::Result;
use mcp_codegen::protocol::Source;
use serde_json::{Value, json};

use crate::support::process::{binary, succeed};
use crate::support::runtime::scratch;

pub(super) fn check(sources: &[Source]) -> Result<()> {
    let directory = scratch("wire")?;
    let pairs = sources
        .iter()
        .map(|source| json!([source.revision, source.document]));
    fs::write(
        directory.join("schemas.json"),
        Value::from_iter(pairs).to_string(),
    )?;
    println!("what the server and the client send:");
    succeed(
        Command::new(binary("interop-wire")?)
            .arg("schemas.json")
            .arg(binary("interop-server")?)
            .current_dir(directory),
    )
}
