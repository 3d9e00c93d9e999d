//! Runs the binary against files, and against servers on loopback.

mod calls;
#[cfg(unix)]
mod dev_cleanup;
mod faulty_entries;
mod files;
mod install;
mod login;
mod project;
mod serving;
mod undeclared;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    #[track_caller]
    fn prints(&self, expected: &str) {
        assert_eq!(
            (self.status, self.stdout.as_str()),
            (0, expected),
            "{}",
            self.stderr
        );
    }

    #[track_caller]
    fn fails(&self, status: i32, expected: &str) {
        assert!(
            self.status == status && self.stderr.contains(expected),
            "{}: {}",
            self.status,
            self.stderr
        );
    }
}

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-mcp"));
    command.arg("mcp").args(args).env_remove("CLICOLOR_FORCE");
    command.env(
        "MCP_CREDENTIALS",
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli-no-credentials"),
    );
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn run(args: &[&str]) -> Run {
    run_with(args, "")
}

fn run_with(args: &[&str], input: &str) -> Run {
    let mut child = command(args).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The path of a file with these contents. Each test has names of its own.
fn file(name: &str, contents: impl ToString) -> String {
    let path: PathBuf = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cli-{name}"));
    std::fs::write(&path, contents.to_string()).unwrap();
    path.display().to_string()
}
