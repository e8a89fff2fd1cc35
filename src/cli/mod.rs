//! The command line: one file per command.

mod scan;

use std::process::ExitCode;

use clap::Parser;

/// Says why a Kubernetes workload is crashing.
#[derive(Parser)]
#[command(name = "crashtail", version)]
enum Command {
    Scan(scan::Args),
}

/// Runs the command that the process was started with. Trouble is exit code 2.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Scan(args) => scan::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("crashtail: {error:#}");
        ExitCode::from(2)
    })
}
