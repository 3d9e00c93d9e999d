//! `cargo mcp`: lists, calls, compares and generates typed clients for any MCP server.

mod arguments;
mod commands;
mod connect;
mod credentials;
mod directory_lock;
mod exact_json;
mod failure;
mod file_writer;
mod input_file;
mod output_file;
mod project;
mod serve;
mod source;
mod terminal;
mod tool_list;

use std::time::Duration;

use clap::Parser;

use crate::commands::Cli;
use crate::failure::Failure;

/// How long a cancellation gets to reach the server before the connection closes.
const CANCELLATION_GRACE_PERIOD: Duration = Duration::from_millis(300);

#[tokio::main(worker_threads = 2)]
async fn main() {
    // cargo passes the name of the subcommand first.
    let args = std::env::args_os().enumerate();
    let cli = Cli::parse_from(
        args.filter(|(index, arg)| *index != 1 || arg != "mcp")
            .map(|(_, arg)| arg),
    );

    // On a task of its own, so that Ctrl-C is handled while it computes or reads.
    let mut running = tokio::spawn(cli.run());
    let outcome = tokio::select! {
        outcome = &mut running => outcome.unwrap_or_else(|error| Err(Failure::usage(error))),
        Ok(()) = tokio::signal::ctrl_c() => {
            // Dropping a call is what cancels it.
            running.abort();
            tokio::time::sleep(CANCELLATION_GRACE_PERIOD).await;
            Err(Failure::Interrupted)
        }
    };
    terminal::progress::clear();
    tokio::select! {
        () = connect::close_all() => {}
        Ok(()) = tokio::signal::ctrl_c() => {}
    }
    // The runtime would wait for an elicitation that is still reading the terminal.
    std::process::exit(outcome.map_or_else(report_failure, |()| 0));
}

/// Prints the failure and returns the exit status.
fn report_failure(failure: Failure) -> i32 {
    let (message, status) = match failure {
        Failure::Negative(message) => (message, 1),
        Failure::Usage(message) => (message, 2),
        Failure::OutputClosed => return 0,
        Failure::Interrupted => ("interrupted".into(), 130),
    };
    terminal::error(&message);
    status
}
