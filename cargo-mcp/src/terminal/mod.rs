//! All terminal output. Results go to standard output and the rest to
//! standard error, and a server's text passes through [`text`] on its way to either.

pub(crate) mod content;
pub(crate) mod elicitation;
pub(crate) mod progress;
pub(crate) mod text;

use std::io::{ErrorKind, Write};

use console::style;

use crate::failure::{Failure, Outcome};

/// Writes to standard output as it is, so it must hold no unescaped text from a server.
pub(crate) fn print(bytes: &[u8]) -> Outcome {
    let written = progress::suspend(|| {
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush())
    });
    written.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::OutputClosed,
        _ => Failure::usage(format!("cannot write to standard output: {error}")),
    })
}

/// Like [`print()`], and ends the line unless it has ended.
pub(crate) fn print_line(line: &str) -> Outcome {
    print(format!("{}\n", line.strip_suffix('\n').unwrap_or(line)).as_bytes())
}

/// Prints a check's findings. The exit status must not depend on how much of them is read.
pub(crate) fn print_findings(report: &str) -> Outcome {
    match print(report.as_bytes()) {
        Err(Failure::OutputClosed) => Ok(()),
        outcome => outcome,
    }
}

pub(crate) fn note(message: &str) {
    write_stderr(&format!("{}\n", text::escape_block(message)));
}

pub(crate) fn warning(message: &str) {
    write_stderr(&format!(
        "{}: {}\n",
        style("warning").for_stderr().yellow().bold(),
        text::escape_block(message)
    ));
}

pub(crate) fn error(message: &str) {
    write_stderr(&format!(
        "{}: {}\n",
        style("error").for_stderr().red().bold(),
        text::escape_block(message)
    ));
}

fn write_stderr(text: &str) {
    // A failure to write to standard error cannot be reported.
    let _ = progress::suspend(|| std::io::stderr().write_all(text.as_bytes()));
}
