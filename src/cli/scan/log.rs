//! The scan of one file or pipe.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use memchr::memrchr;

use crate::matcher::{Finding, Framing, Lines, MAX_LINE, Rules, printable, source_prefix};
use crate::model::{Bug, Circumstance, Exit, Fingerprint, Kind};
use crate::tracker::verdict::{Inquest, Outcome};

/// How many distinct errors are told apart in one log.
const MAX_ERRORS: usize = 1000;
/// How many containers are told apart in the output of `kubectl logs --prefix`.
const MAX_CONTAINERS: usize = 1000;
/// What `kubectl logs` prints in place of a log that has gone, before it exits with 0.
const KUBELET_EXCUSES: [&str; 2] =
    ["unable to retrieve container logs for ", "failed to try resolving symlinks in path "];

/// One line of the results.
pub struct Entry<'a> {
    pub kind: Kind,
    pub fingerprint: Fingerprint,
    /// Redacting takes time, and a bug that is seen again only needs counting.
    pub bug: &'a dyn Fn() -> Bug,
    pub file: &'a str,
    pub line: u64,
    pub count: u64,
}

/// What the reader should know besides the results.
pub struct Remarks {
    /// One for each limit that the log ran into.
    pub limits: Vec<String>,
    /// It ends with the kubelet's word that the log has gone.
    pub gone: bool,
}

type Report<'a> = dyn FnMut(&Entry) -> io::Result<()> + 'a;

pub struct Log<'a> {
    lines: Lines,
    containers: Containers<'a>,
    results: Results<'a>,
}

/// One inquest for each container in the log. Only `--prefix` makes that more than one.
struct Containers<'a> {
    rules: &'a Arc<Rules>,
    exit: Option<Exit>,
    inquests: Vec<Inquest>,
    by_prefix: HashMap<Vec<u8>, usize>,
    line: u64,
    gone: bool,
}

struct Results<'a> {
    file: String,
    rules: &'a Rules,
    /// For each distinct error, its first occurrence, that one's line, and the count.
    errors: HashMap<Fingerprint, (Bug, u64, u64)>,
    unlisted_errors: u64,
}

impl<'a> Log<'a> {
    pub fn new(file: &str, rules: &'a Arc<Rules>, exit_code: Option<i32>) -> Self {
        let exit = exit_code.map(|code| Exit {
            code,
            finished_at: None,
            circumstance: Circumstance::Unprompted,
            message: None,
        });
        let mut containers =
            Containers { rules, exit, inquests: Vec::new(), by_prefix: HashMap::new(), line: 0, gone: false };
        containers.add();
        let results = Results { file: printable(file).into_owned(), rules, errors: HashMap::new(), unlisted_errors: 0 };
        Self { lines: Lines::default(), containers, results }
    }

    pub fn feed(&mut self, bytes: &[u8], report: &mut Report) -> io::Result<()> {
        self.results.collect(report, |outcome| self.lines.feed(bytes, |block| self.containers.feed(block, outcome)))
    }

    /// The pipe has been silent for this long.
    pub fn wait(&mut self, quiet: Duration, report: &mut Report) -> io::Result<()> {
        let judged_from_text = self.containers.exit.is_none();
        self.results.collect(report, |outcome| {
            for inquest in &mut self.containers.inquests {
                match quiet.as_millis() {
                    0..500 => {}
                    5000.. if judged_from_text => inquest.outlive_all(outcome),
                    _ => inquest.pause(outcome),
                }
            }
        })
    }

    /// Gives the verdict and the errors.
    pub fn finish(mut self, report: &mut Report) -> io::Result<Remarks> {
        let rest = self.lines.take_rest();
        self.results.collect(report, |outcome| self.containers.feed(&rest, outcome))?;
        let mut truncated = 0;
        for inquest in &mut self.containers.inquests {
            let mut crash = None;
            self.results.collect(report, |outcome| crash = inquest.conclude(self.containers.exit.as_ref(), outcome))?;
            if let Some(crash) = crash {
                self.results.report(report, Kind::Crash, &crash.bug, crash.line, 1)?;
            }
            truncated += inquest.take_truncated();
        }
        let mut errors: Vec<_> = self.results.errors.values().collect();
        errors.sort_by_key(|(_, line, _)| line);
        for (bug, line, count) in errors {
            self.results.report(report, Kind::Error, bug, *line, *count)?;
        }

        let notes = [
            (truncated, format!("lines cut at {} KiB", MAX_LINE / 1024)),
            (self.results.unlisted_errors, format!("errors not listed, past the first {MAX_ERRORS} distinct ones")),
        ];
        let limits = notes.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}"));
        Ok(Remarks { limits: limits.collect(), gone: self.containers.gone })
    }
}

impl Containers<'_> {
    fn add(&mut self) -> usize {
        let start = if self.exit.is_some() { Inquest::new } else { Inquest::from_text };
        self.inquests.push(start(self.rules.clone(), Framing::Detect));
        self.inquests.len() - 1
    }

    fn feed(&mut self, block: &[u8], outcome: &mut Outcome) {
        if !block.is_empty() {
            self.gone = ends_with_excuse(block);
        }
        // One exit code means one container.
        let prefixed =
            self.line > 0 || (self.exit.is_none() && self.inquests[0].is_blank() && source_prefix(block).is_some());
        if !prefixed {
            return self.inquests[0].feed(block, outcome);
        }
        for line in block.split_inclusive(|&byte| byte == b'\n') {
            let at = match source_prefix(line) {
                Some(prefix) if let Some(&at) = self.by_prefix.get(prefix) => at,
                Some(prefix) if self.by_prefix.len() < MAX_CONTAINERS => {
                    let at = self.add();
                    self.by_prefix.insert(prefix.to_vec(), at);
                    at
                }
                _ => 0,
            };
            self.line += 1;
            self.inquests[at].skip_to(self.line);
            self.inquests[at].feed(line, outcome);
        }
    }
}

fn ends_with_excuse(block: &[u8]) -> bool {
    let block = block.trim_ascii_end();
    let mut line = &block[memrchr(b'\n', block).map_or(0, |end| end + 1)..];
    if source_prefix(line).is_some() {
        line = line.splitn(2, |&byte| byte == b' ').last().unwrap_or(line);
    }
    KUBELET_EXCUSES.iter().any(|excuse| line.starts_with(excuse.as_bytes()))
}

impl Results<'_> {
    /// Runs a step of the inquests. Errors are counted for later, and all else is reported at once.
    fn collect(&mut self, report: &mut Report, step: impl FnOnce(&mut Outcome)) -> io::Result<()> {
        let mut written = Ok(());
        step(&mut |kind, finding| {
            let fingerprint = finding.fingerprint(self.rules);
            if kind == Kind::Error {
                self.count_error(fingerprint, finding);
            } else if written.is_ok() {
                let bug = &|| finding.bug(self.rules);
                written = report(&Entry { kind, fingerprint, bug, file: &self.file, line: finding.line(), count: 1 });
            }
        });
        written
    }

    fn count_error(&mut self, fingerprint: Fingerprint, finding: &Finding) {
        if let Some((.., count)) = self.errors.get_mut(&fingerprint) {
            *count += 1;
        } else if self.errors.len() < MAX_ERRORS {
            self.errors.insert(fingerprint, (finding.bug(self.rules), finding.line(), 1));
        } else {
            self.unlisted_errors += 1;
        }
    }

    fn report(&self, report: &mut Report, kind: Kind, bug: &Bug, line: u64, count: u64) -> io::Result<()> {
        report(&Entry { kind, fingerprint: bug.fingerprint, bug: &|| bug.clone(), file: &self.file, line, count })
    }
}
