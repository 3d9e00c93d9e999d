//! Builds the implementations, and measures clean builds.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::Result;

use super::process;
use super::results::{Sample, Samples};
use super::rows::{Implementation, Program};
use crate::support::workspace;

fn cargo(command: &str) -> Command {
    let mut cargo = workspace::cargo();
    cargo
        .current_dir(workspace::root().join("checks/bench"))
        .arg(command);
    cargo
}

/// One build for all, so that they run on the same build of tokio, hyper and serde_json.
pub(super) fn implementations() -> Result<()> {
    let mut build = cargo("build");
    build.args([
        "--release",
        "-p",
        "sdk",
        "-p",
        "baseline",
        "-p",
        "peer",
        "--target-dir",
    ]);
    process::output(build.arg(process::get_output_directory())).map(drop)
}

/// The maximum number of rounds of builds, which take minutes each.
const ROUNDS: usize = 3;

pub(super) fn measure(
    program: Program,
    implementations: &[Implementation],
    rounds: usize,
) -> Result<Samples> {
    let mut samples = Samples::default();
    for _ in 0..rounds.min(ROUNDS) {
        for &implementation in implementations {
            let sample = match program {
                Program::Hello => hello(implementation)?,
                Program::HundredTools => hundred_tools(implementation)?,
            };
            samples.push(implementation, sample);
        }
    }
    Ok(samples)
}

fn hello(implementation: Implementation) -> Result<Sample> {
    // Listing the crates also downloads them, which is no part of a build's cost.
    let crates = crates(implementation)?;
    if target(implementation).exists() {
        fs::remove_dir_all(target(implementation))?;
    }
    Ok(Sample {
        cost: build(implementation, "hello")?,
        crates,
        ..Sample::default()
    })
}

/// The program alone, once its dependencies are built.
fn hundred_tools(implementation: Implementation) -> Result<Sample> {
    build(implementation, "hello")?;
    let mut clean = cargo("clean");
    clean.args([
        "--release",
        "--quiet",
        "-p",
        &format!("hello-{}", implementation.package()),
    ]);
    process::output(clean.arg("--target-dir").arg(target(implementation)))?;
    Ok(Sample {
        cost: build(implementation, "hundred")?,
        ..Sample::default()
    })
}

fn target(implementation: Implementation) -> std::path::PathBuf {
    process::get_output_directory()
        .join("clean")
        .join(implementation.package())
}

/// The CPU seconds of building one binary of the implementation's hello package.
fn build(implementation: Implementation, binary: &str) -> Result<f64> {
    let name = implementation.package();
    let mut build = cargo("build");
    build.args(["--release", "--quiet", "-p", &format!("hello-{name}")]);
    build
        .args(["--bin", &format!("{binary}-{name}"), "--target-dir"])
        .arg(target(implementation));
    // A compiler cache would make the build anything but clean.
    build.env("RUSTC_WRAPPER", "");
    let before = process::children_cpu_seconds()?;
    process::output(&mut build)?;
    let seconds = process::children_cpu_seconds()? - before;
    eprintln!("built {binary}-{name} in {seconds:.1} s of CPU");
    Ok(seconds)
}

/// The crates that the hello program depends on, those of macros and build scripts included.
fn crates(implementation: Implementation) -> Result<usize> {
    let mut tree = cargo("tree");
    tree.args(["-p", &format!("hello-{}", implementation.package())]);
    let listed = process::output(tree.args(["--edges", "normal,build", "--prefix", "none"]))?;
    let names = listed
        .lines()
        .skip(1)
        .map(|line| line.trim_end_matches(" (*)"));
    Ok(names.collect::<BTreeSet<_>>().len())
}
