//! `crashtail scan`: finds crashes in saved or piped logs.

use std::process::ExitCode;

/// Find crashes in log files, folders or standard input
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("scan is not built yet")
}
