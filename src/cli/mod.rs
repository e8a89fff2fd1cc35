//! The command line: one module per command.

mod agent;
mod scan;
mod terminal;
mod why;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Says why a Kubernetes workload is crashing.
#[derive(Parser)]
#[command(name = "crashtail", version)]
enum Command {
    Why(why::Args),
    Scan(scan::Args),
    Agent(agent::Args),
    /// Print a completion script for your shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process was started with. Trouble is exit code 2.
pub fn main() -> ExitCode {
    let outcome = match Command::parse_from(with_default_command(std::env::args_os().collect())) {
        Command::Why(args) => why::run(args),
        Command::Scan(args) => scan::run(args),
        Command::Agent(args) => agent::run(args),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        writeln!(anstream::stderr(), "crashtail: {error:#}").ok();
        ExitCode::from(2)
    })
}

/// As a kubectl plugin, `kubectl crashtail deploy/shop` needs no `why`.
fn with_default_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_plugin =
        words.first().and_then(|name| Path::new(name).file_stem()).is_some_and(|name| name == "kubectl-crashtail");
    let first = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    if is_plugin && !Command::has_subcommand(first) && !["help", "-V", "--version"].contains(&first) {
        words.insert(1, "why".into());
    }
    words
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // Generating straight into a closed pipe would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "crashtail", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
