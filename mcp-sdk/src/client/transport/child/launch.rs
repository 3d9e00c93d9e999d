//! Resolves a command's program, and explains why it does not start.

use std::io;
use std::path::Path;

#[cfg(any(windows, test))]
use tokio::process::Command;

/// The OS reports the same error for a missing program, working directory or interpreter.
pub(super) fn explain(command: &std::process::Command, error: &io::Error) -> String {
    let directory = command.get_current_dir();
    if let Some(directory) = directory.filter(|directory| !directory.is_dir()) {
        let error = if directory.exists() {
            "is not a directory"
        } else {
            "does not exist"
        };
        return format!("its working directory {directory:?} {error}");
    }
    let program = Path::new(command.get_program());
    let is_bare = program.components().count() == 1;
    let hint = match error.kind() {
        io::ErrorKind::NotFound if is_bare && program.to_string_lossy().contains(' ') => {
            "; give the program and each argument separately"
        }
        io::ErrorKind::NotFound if is_bare => {
            "; install it, or give its full path if it is not on PATH"
        }
        io::ErrorKind::NotFound if directory.unwrap_or(Path::new("")).join(program).is_file() => {
            "; the file is there, so check the interpreter on its first line, and that line's ending"
        }
        _ => "",
    };
    format!("{error}{hint}")
}

/// Finds the program as a shell does, by `PATHEXT`. `Command` itself only adds `.exe`, and `npx` is
/// `npx.cmd`.
#[cfg(windows)]
pub(super) fn through_path_extensions(command: Command) -> Command {
    let provided = command.as_std();
    if Path::new(provided.get_program())
        .extension()
        .is_some_and(is_runnable)
    {
        return command;
    }
    let own_path = provided
        .get_envs()
        .find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let path = own_path.and_then(|(_, value)| value.map(ToOwned::to_owned));
    let here = std::env::current_dir().unwrap_or_default();
    let directory = here.join(provided.get_current_dir().unwrap_or(Path::new("")));
    let found = which::which_in_all(
        provided.get_program(),
        path.or_else(|| std::env::var_os("PATH")),
        directory,
    );
    // npm also installs a shell script that has no extension.
    let found = found
        .ok()
        .and_then(|mut all| all.find(|path| path.extension().is_some_and(is_runnable)));
    match found {
        Some(program)
            if !program
                .extension()
                .is_some_and(|candidate| candidate.eq_ignore_ascii_case("exe")) =>
        {
            with_program(command, &program)
        }
        _ => command,
    }
}

#[cfg(windows)]
fn is_runnable(extension: &std::ffi::OsStr) -> bool {
    ["exe", "com", "cmd", "bat"]
        .iter()
        .any(|candidate| extension.eq_ignore_ascii_case(candidate))
}

/// Copies `command` with another program, except for its standard error and creation flags, which
/// `Command` does not expose. `Command` quotes the arguments of a batch file for `cmd.exe`.
#[cfg(any(windows, test))]
fn with_program(mut command: Command, program: &Path) -> Command {
    let mut new = Command::new(program);
    // A command records a removed variable only if it inherits the environment.
    const PROBE: &str = "MCP_SDK_INHERITS";
    command.env_remove(PROBE);
    let old = command.as_std();
    if old.get_envs().all(|(name, _)| name != PROBE) {
        new.env_clear();
    }
    for (name, value) in old.get_envs() {
        match value {
            Some(value) => new.env(name, value),
            None => new.env_remove(name),
        };
    }
    if let Some(directory) = old.get_current_dir() {
        new.current_dir(directory);
    }
    new.args(old.get_args());
    new
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn another_program_gets_the_same_arguments_directory_and_environment() {
        let run = async |is_cleared: bool| {
            let mut command = Command::new("no-such-program");
            if is_cleared {
                command.env_clear();
            }
            let script = r#"echo "$0 $PWD $OWN ${CARGO_PKG_NAME-none} ${CARGO_PKG_VERSION-none}""#;
            command.args(["-c", script, "a b"]).current_dir("/");
            command.env("OWN", "1").env_remove("CARGO_PKG_VERSION");
            let output = with_program(command, Path::new("/bin/sh")).output().await;
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        assert_eq!(run(false).await, "a b / 1 mcp-sdk none\n");
        assert_eq!(run(true).await, "a b / 1 none none\n");
    }
}
