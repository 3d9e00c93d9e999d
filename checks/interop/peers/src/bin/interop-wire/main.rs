//! Records what our client and server say to each other under each revision, and checks every
//! message against that revision's own schema.
//!
//! `interop-wire SCHEMAS SERVER` takes a JSON file with `[revision, schema]` pairs, in which an
//! extension follows its revision, and the path of `interop-server`.

mod conversation;
mod schemas;
mod tap;
mod validation;

use anyhow::{Context, Result, bail, ensure};
use mcp_sdk::types::ProtocolVersion;
use serde_json::Value;

use self::schemas::Schema;
use self::validation::Validation;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [schemas, server] = &arguments[..] else {
        bail!("usage: interop-wire SCHEMAS SERVER");
    };
    let documents: Vec<(String, Value)> = serde_json::from_slice(&std::fs::read(schemas)?)?;

    let mut violations = 0;
    for &version in ProtocolVersion::ALL {
        let own = documents
            .iter()
            .filter(|(revision, _)| revision == version.as_str());
        let schemas: Vec<_> = own
            .map(|(_, document)| Schema::new(document))
            .collect::<Result<_>>()?;
        ensure!(!schemas.is_empty(), "there is no schema for {version}");

        let (http, stdio) = tokio::join!(tap::over_http(version), tap::over_stdio(version, server));
        let mut validation = Validation::new(&schemas);
        validation.validate(&http.with_context(|| format!("{version} over HTTP"))?);
        validation.validate(&stdio.with_context(|| format!("{version} over stdio"))?);
        violations += validation.report(version);
    }
    ensure!(violations == 0, "{violations} faults in what we send");
    Ok(())
}
