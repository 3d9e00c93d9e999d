//! `cargo xtask platforms [--all]`: type-checks the libraries and `cargo-mcp` for Windows and macOS.
//!
//! Nothing is linked or run. The compiler and the two standard libraries come from conda-forge.
//!
//! Most of the time goes to dependencies, once for each target. So without `--all`, a package is
//! checked for a target only if its code can differ there from Linux, and with no feature that
//! merely adds a portable dependency.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::support::arguments::has_flag;
use crate::support::process::{output, succeed};
use crate::support::workspace::{self, cargo};

const RUST: &str = "1.94.0";
/// Each target, with the tokens that mark source code as specific to it.
const TARGETS: [(&str, &[&str]); 2] = [
    (
        "x86_64-pc-windows-msvc",
        &[
            "(unix",
            " unix)",
            "(windows",
            " windows)",
            "os::fd",
            "os::unix",
        ],
    ),
    (
        "aarch64-apple-darwin",
        &["(target_", "libc::", "os::linux", "rustix::"],
    ),
];

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let checks_all = has_flag(arguments, "--all")?;
    let directory = workspace::root().join("target/platforms");
    let toolchain = directory.join(format!("rust-{RUST}"));
    if !toolchain.join("bin/rustc").exists() {
        install_toolchain(&toolchain)?;
    }
    let links = get_aws_lc_links()?;
    for (target, tokens) in TARGETS {
        let mut check = cargo();
        check
            .args(["check", "--quiet", "--locked", "--target", target])
            .arg(if checks_all {
                "--all-features"
            } else {
                "--features=mcp-sdk/auth"
            })
            .env("CARGO_TARGET_DIR", &directory)
            .env("CARGO_BUILD_BUILD_DIR", &directory)
            .env("CARGO_INCREMENTAL", "0")
            .env("RUSTC", toolchain.join("bin/rustc"))
            .env("RUSTFLAGS", "-D warnings");
        for member in workspace::products()? {
            if checks_all || contains_token(&member.join("src"), tokens)? {
                let (_, id) = output(cargo().arg("pkgid").current_dir(member))?;
                check.args(["--package", id.trim()]);
            }
        }
        // aws-lc's build script would compile C for the target. These settings replace its output, and
        // select the bindings that it ships.
        for setting in [
            "rustc-cfg=['universal','aws_lc_has_native_private_seed']",
            "include=''",
        ] {
            check.arg(format!("--config=target.{target}.{links}.{setting}"));
        }
        // With no time limit, since CI returns this only the processor time that the tests leave.
        let status = check.status().context("cannot run cargo")?;
        ensure!(status.success(), "the check for {target} failed");
    }
    Ok(())
}

/// Whether a line of Rust under `path` has one of `tokens`. Both arms of a `cfg!` are checked on
/// every platform, so such a line does not count.
fn contains_token(path: &Path, tokens: &[&str]) -> Result<bool> {
    if path.is_dir() {
        let results = workspace::list(path)?
            .into_iter()
            .map(|entry| contains_token(&entry, tokens));
        return Ok(results.collect::<Result<Vec<_>>>()?.contains(&true));
    }
    let is_match = |line: &str| {
        let is_conditional = !line.trim_start().starts_with("//") && !line.contains("cfg!(");
        is_conditional && tokens.iter().any(|token| line.contains(token))
    };
    Ok(path.extension().is_some_and(|extension| extension == "rs")
        && workspace::read(path)?.lines().any(is_match))
}

fn install_toolchain(toolchain: &Path) -> Result<()> {
    let mut create = Command::new("micromamba");
    // What `rust` depends on is a C compiler, and the system's serves.
    create
        .args([
            "create",
            "--yes",
            "--quiet",
            "--no-deps",
            "-c",
            "conda-forge",
            "-p",
        ])
        .arg(toolchain)
        .arg(format!("rust={RUST}"))
        .arg(format!(
            "rust-std-{}-unknown-linux-gnu={RUST}",
            std::env::consts::ARCH
        ))
        .args(TARGETS.map(|(target, _)| format!("rust-std-{target}={RUST}")));
    succeed(&mut create).context("this check needs Linux and micromamba")
}

/// The `links` key of `aws-lc-sys`, which holds its version.
fn get_aws_lc_links() -> Result<String> {
    let (_, id) = output(cargo().args(["pkgid", "aws-lc-sys"]))?;
    let (_, version) = id.trim().rsplit_once('@').context("no aws-lc-sys")?;
    Ok(format!("aws_lc_{}", version.replace('.', "_")))
}
