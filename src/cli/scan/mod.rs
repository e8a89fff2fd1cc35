//! `crashtail scan`: finds crashes in saved or piped logs.

mod input;
mod json;
mod log;
mod text;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;

use self::input::{Input, Piece};
use self::log::{Entry, Log};
use crate::config::Config;
use crate::matcher::{Rules, printable};
use crate::model::Kind;

/// Find crashes in log files, folders or standard input
///
/// Exits 1 if it found a crash, 0 if it found none, and 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// Log files (plain or gzipped) and folders to search; `-` or nothing reads standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Text groups by bug; JSON is one line per crash, recovered panic and distinct error
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// How the container ended: non-zero gives exactly one crash per log, 0 none [default: judge from the text]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// A configuration file with your own rules
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Where findings go.
trait Output: Send {
    fn add(&mut self, entry: &Entry) -> io::Result<()>;
    /// Shows what a reader of a live log is waiting for.
    fn flush(&mut self) -> io::Result<()>;
    fn finish(&mut self, logs: usize) -> io::Result<()>;
}

struct Scan {
    rules: Arc<Rules>,
    exit_code: Option<i32>,
    output: Mutex<Box<dyn Output>>,
    progress: ProgressBar,
    crashed: AtomicBool,
    troubled: AtomicBool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = Rules::new(&Config::load(args.config.as_deref())?.rules)?;
    if args.paths.is_empty() && io::stdin().is_terminal() {
        bail!("name a log file or folder, or pipe a log in: kubectl logs POD --previous | crashtail scan");
    }
    let (inputs, unreadable) = input::find(&args.paths);
    let output: Box<dyn Output> = match args.output {
        Format::Text => Box::new(text::Report::new(anstream::stdout())),
        Format::Json => Box::new(json::Lines::new(io::stdout())),
    };
    let scan = Scan {
        rules,
        exit_code: args.exit_code,
        output: Mutex::new(output),
        progress: progress(&inputs, args.output),
        crashed: AtomicBool::new(false),
        troubled: AtomicBool::new(false),
    };
    unreadable.iter().for_each(|error| scan.complain(error));

    let written = match inputs.as_slice() {
        [only] => scan.read(only),
        all => all.par_iter().with_max_len(1).try_for_each(|input| scan.read(input)),
    };
    scan.progress.finish_and_clear();
    match written.and_then(|()| scan.write(|output| output.finish(inputs.len()))) {
        // As under `| head`: the reader has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write the results")?,
    }
    Ok(ExitCode::from(if scan.troubled.into_inner() { 2 } else { u8::from(scan.crashed.into_inner()) }))
}

impl Scan {
    /// Scans one input. An input that cannot be read is only named; the error is that of writing.
    fn read(&self, input: &Input) -> io::Result<()> {
        let name = input.name();
        let mut log = Log::new(&name, &self.rules, self.exit_code);
        let mut written = Ok(());
        let mut report = |entry: &Entry| {
            self.crashed.fetch_or(entry.kind == Kind::Crash, Relaxed);
            self.write(|output| output.add(entry))
        };
        let mut begun = false;
        let read = input.read(&self.progress, &mut |piece| {
            begun = true;
            written = match piece {
                Piece::Bytes(bytes) => log.feed(bytes, &mut report),
                Piece::Quiet(time) => log.wait(time, &mut report).and_then(|()| self.write(|output| output.flush())),
            };
            written.is_ok()
        });
        written?;
        if let Err(error) = &read {
            self.complain(&format!("cannot read {name}: {error}"));
        }
        if read.is_ok() || begun {
            let remarks = log.finish(&mut report)?;
            for limit in remarks.limits {
                self.say(&format!("{name}: {limit}"));
            }
            if remarks.gone {
                self.complain(&format!(
                    "{name}: the kubelet no longer has this log; try `kubectl logs` without --previous, or `crashtail why`"
                ));
            }
        }
        Ok(())
    }

    fn write(&self, action: impl FnOnce(&mut dyn Output) -> io::Result<()>) -> io::Result<()> {
        action(&mut **self.output.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn complain(&self, trouble: &str) {
        self.troubled.store(true, Relaxed);
        self.say(trouble);
    }

    fn say(&self, note: &str) {
        // With standard error gone there is nobody left to tell.
        let _ = self.progress.suspend(|| writeln!(io::stderr(), "crashtail: {}", printable(note)));
    }
}

/// A bar on standard error, if that is a terminal that results are not streaming to, and there is enough to wait for.
fn progress(inputs: &[Input], format: Format) -> ProgressBar {
    let total: u64 = inputs.iter().map(Input::size).sum();
    if total < 64 << 20 || (format == Format::Json && io::stdout().is_terminal()) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}
