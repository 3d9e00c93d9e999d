//! `cargo xtask conformance [server|client|proxy]`: the official suite, with no expected failures.
//!
//! The suite's exit status ignores warnings and unscored scenarios, so the result comes from
//! the checks that it saves for each scenario.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::support::process::{Service, binary, free_port, output};
use crate::support::runtime::{Node, scratch};
use crate::support::workspace;

const REQUIREMENTS: [&str; 2] = ["2025-11-25", "2026-07-28"];
/// The scenarios of each side that neither of those lists has. None of their checks may be skipped.
const EXTRA_SCENARIOS: [(&str, &str); 9] = [
    ("server", "sep-2640-skills-directory"),
    ("server", "sep-2640-skills-enumeration"),
    ("server", "sep-2640-skills-manifest"),
    ("client", "auth/2025-03-26-oauth-endpoint-fallback"),
    ("client", "auth/2025-03-26-oauth-metadata-backcompat"),
    ("client", "sep-2640-client-no-prefetch"),
    ("client", "sep-2640-client-verify-digest"),
    ("client", "sep-2640-client-verify-frontmatter"),
    ("client", "sep-2640-client-verify-size"),
];
const SIDES: [&str; 3] = ["server", "client", "proxy"];

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let sides = match arguments {
        [] => SIDES.to_vec(),
        [side] if SIDES.contains(&side.as_str()) => vec![side.as_str()],
        _ => bail!("`conformance` accepts `server`, `client`, `proxy` or nothing"),
    };
    let node = Node::set_up()?;
    let mut failure_count = 0;
    for side in sides {
        let program = binary(&format!("conformance-{}", get_role(side)))?;
        // One process serves both revisions.
        let server = match get_role(side) {
            "server" => Some(Service::start(&mut Command::new(&program))?),
            _ => None,
        };
        let proxy = server
            .as_ref()
            .filter(|_| side == "proxy")
            .map(start_proxy)
            .transpose()?;
        let lists = REQUIREMENTS.map(|revision| ("--requirements", revision));
        let singles = EXTRA_SCENARIOS.iter().filter(|single| single.0 == side);
        let singles = singles.map(|single| ("--scenario", single.1));
        for (option, selection) in lists.into_iter().chain(singles) {
            let mut suite = node.tool("conformance");
            suite.args([get_role(side), option, selection]);
            match proxy.as_ref().or(server.as_ref()) {
                Some(server) => suite.args(["--url", &server.url("/mcp")]),
                // The suite passes this to a shell.
                None => suite
                    .args(["--command", r#""$CONFORMANCE_CLIENT""#])
                    .env("CONFORMANCE_CLIENT", &program),
            };
            failure_count += run_suite(suite, side, selection)?;
        }
    }
    ensure!(
        failure_count == 0,
        "{failure_count} conformance runs did not pass"
    );
    Ok(())
}

/// To the suite, the proxy is a server.
fn get_role(side: &str) -> &str {
    if side == "proxy" { "server" } else { side }
}

fn start_proxy(server: &Service) -> Result<Service> {
    let (mut proxy, port) = (Command::new(binary("cargo-mcp")?), free_port()?);
    proxy.args(["proxy", &server.url("/mcp"), "--listen", &port.to_string()]);
    Service::start_on(port, &mut proxy)
}

/// Runs the suite, prints its counts and its failures, and returns the number of failed runs.
fn run_suite(mut suite: Command, side: &str, selection: &str) -> Result<usize> {
    let directory = scratch(&format!("conformance-{side}-{selection}").replace('/', "-"))?;
    let errors = fs::File::create(directory.join("stderr.txt"))?;
    let (status, log) = output(suite.arg("--output-dir").arg(&directory).stderr(errors))?;
    fs::write(directory.join("stdout.txt"), &log)?;

    let saved = find_check_files(&directory)?;
    let is_single = EXTRA_SCENARIOS.contains(&(side, selection));
    let results = match is_single {
        // A single scenario has no summary.
        true => vec![(selection, status.success())],
        false => parse_results(&log),
    };
    ensure!(
        !saved.is_empty() && saved.len() == results.len(),
        "the suite ended with {status}, ran {} scenarios and saved {}; see {}",
        results.len(),
        saved.len(),
        directory.display()
    );
    let mut failed: BTreeSet<&str> = results
        .iter()
        .filter_map(|(name, passed)| (!passed).then_some(*name))
        .collect();
    let (mut passed, mut skipped) = (0, 0);
    for path in &saved {
        let name = find_scenario(path.strip_prefix(&directory)?, get_role(side), &results)
            .with_context(|| format!("{} belongs to no scenario that ran", path.display()))?;
        let checks: Vec<Check> = serde_json::from_str(&workspace::read(path)?)?;
        for check in checks {
            match check.status.as_str() {
                "SUCCESS" => passed += 1,
                "SKIPPED" if !is_single => skipped += 1,
                "INFO" => {}
                status => {
                    let reason = check.error_message.or(check.description);
                    println!(
                        "  {status} {name}: {}: {}",
                        check.id,
                        reason.unwrap_or_default()
                    );
                    failed.insert(name);
                }
            }
        }
    }
    println!(
        "{side} {selection}: {} of {} runs passed ({passed} checks passed, {skipped} skipped by the suite)",
        saved.len() - failed.len(),
        saved.len(),
    );
    if !failed.is_empty() {
        let names = Vec::from_iter(failed.iter().copied()).join(", ");
        println!("  not passed: {names}\n  see {}", directory.display());
    }
    ensure!(
        status.success() || !failed.is_empty(),
        "the suite ended with {status}; see {}",
        directory.display()
    );
    Ok(failed.len())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: String,
    status: String,
    description: Option<String>,
    error_message: Option<String>,
}

/// The scenarios in the suite's summary, and whether it counts each as passed.
fn parse_results(log: &str) -> Vec<(&str, bool)> {
    let rows = log.lines().filter_map(|line| {
        let (mark, rest) = line.split_once(' ')?;
        let (name, counts) = rest.split_once(": ")?;
        (matches!(mark, "✓" | "✗") && counts.contains(" passed, ")).then_some((name, mark == "✓"))
    });
    rows.collect()
}

/// The suite saves to `[server-]NAME-TIMESTAMP/checks.json`, and one name can begin another.
fn find_scenario<'a>(saved: &Path, side: &str, results: &[(&'a str, bool)]) -> Option<&'a str> {
    let saved = saved.to_str()?;
    let saved = match side {
        "server" => saved.strip_prefix("server-")?,
        _ => saved,
    };
    let names = results.iter().map(|(name, _)| *name);
    names
        .filter(|name| saved.starts_with(&format!("{name}-")))
        .max_by_key(|name| name.len())
}

fn find_check_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in workspace::list(directory)? {
        if path.is_dir() {
            paths.extend(find_check_files(&path)?);
        } else if path.ends_with("checks.json") {
            paths.push(path);
        }
    }
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_file_belongs_to_the_longest_matching_scenario_name() {
        let log = "✓ auth/dpop: 3 passed, 0 failed\n✗ auth/dpop-nonce: 0 passed, 5 failed\n\
                   Total: 3 passed, 5 failed\n  ✗ auth/dpop-nonce (extension)\n";
        let results = parse_results(log);
        assert_eq!(results, [("auth/dpop", true), ("auth/dpop-nonce", false)]);
        let find = |path| find_scenario(Path::new(path), "client", &results);
        assert_eq!(find("auth/dpop-2026-01-01/checks.json"), Some("auth/dpop"));
        assert_eq!(
            find("auth/dpop-nonce-2026-01-01/checks.json"),
            Some("auth/dpop-nonce")
        );
    }
}
