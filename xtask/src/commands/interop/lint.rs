//! The linters and type checkers, on every script in `checks/interop/`.

use anyhow::Result;

use crate::support::process::succeed;
use crate::support::runtime::{Node, Python};
use crate::support::workspace;

/// Each directory of Python scripts is named after the requirements that it runs with. Beside it are
/// the shared files that it imports.
const PYTHON_DIRECTORIES: [(&str, &[&str]); 3] = [
    ("current", &["python/issuer.py"]),
    ("previous", &["python/issuer.py"]),
    ("legacy", &[]),
];

pub(super) fn check() -> Result<()> {
    let node = Node::set_up()?;
    succeed(&mut node.tool("tsc"))?;
    // oxlint skips what git ignores, so it reads the originals.
    let scripts = workspace::root().join("checks/interop");
    succeed(node.tool("oxlint").arg("--deny-warnings").arg(scripts))?;

    let tools = Python::set_up("lint")?;
    let ruff = || tools.module("ruff");
    succeed(ruff().args(["check", "--quiet", "--no-cache", "python"]))?;
    succeed(ruff().args(["format", "--quiet", "--no-cache", "--diff", "python"]))?;
    for (name, shared) in PYTHON_DIRECTORIES {
        let directory = format!("python/{name}");
        succeed(
            tools
                .module("mypy")
                .args(["--strict", "--no-error-summary", &directory])
                .args(shared)
                .arg(format!("--cache-dir=../mypy-{name}"))
                .arg("--python-executable")
                .arg(Python::set_up(name)?.program()),
        )?;
    }
    Ok(())
}
