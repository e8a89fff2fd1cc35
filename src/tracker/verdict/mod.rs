//! What one container instance printed, and the verdict on its exit.

mod blame;
mod guess;
mod inquest;
mod suspects;

use std::sync::Arc;

use jiff::Timestamp;

pub use self::inquest::{Inquest, Outcome};
use crate::matcher::{Finding, Framing, Rules};
use crate::model::{Bug, Exit, Kind};

/// One occurrence of a bug in a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub bug: Bug,
    pub time: Option<Timestamp>,
    pub line: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Error and fatal records.
    pub errors: u64,
    /// Lines that were too long to read in full.
    pub truncated: u64,
}

/// An [`Inquest`] that keeps its recovered panics until they are asked for, and of errors only a count and the latest.
pub struct Transcript {
    inquest: Inquest,
    seen: Seen,
}

struct Seen {
    rules: Arc<Rules>,
    recovered: Vec<Sighting>,
    errors: u64,
}

impl Seen {
    fn sighting(&self, finding: &Finding) -> Sighting {
        Sighting { bug: finding.bug(&self.rules), time: finding.time(), line: finding.line() }
    }

    fn note(&mut self, kind: Kind, finding: &Finding) {
        match kind {
            Kind::Recovered => self.recovered.push(self.sighting(finding)),
            _ => self.errors += 1,
        }
    }
}

impl Transcript {
    pub fn new(rules: Arc<Rules>, framing: Framing) -> Self {
        Self { inquest: Inquest::new(rules.clone(), framing), seen: Seen { rules, recovered: Vec::new(), errors: 0 } }
    }

    /// Takes the next bytes of the log, cut anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.inquest.feed(bytes, &mut |kind, finding| self.seen.note(kind, finding));
    }

    /// The log has gone quiet, so an error or a recovered panic that is still being assembled is complete.
    pub fn pause(&mut self) {
        self.inquest.pause(&mut |kind, finding| self.seen.note(kind, finding));
    }

    /// The container was still running at this time: panics too old to be blamed for its exit become recovered.
    pub fn outlive(&mut self, alive_at: Timestamp) {
        self.inquest.outlive(alive_at, &mut |kind, finding| self.seen.note(kind, finding));
    }

    /// Each recovered panic, once.
    pub fn take_recovered(&mut self) -> Vec<Sighting> {
        std::mem::take(&mut self.seen.recovered)
    }

    /// The counts since the last call.
    pub fn take_tally(&mut self) -> Tally {
        Tally { errors: std::mem::take(&mut self.seen.errors), truncated: self.inquest.take_truncated() }
    }

    pub fn latest_error(&self) -> Option<Sighting> {
        self.inquest.latest_error().map(|finding| self.seen.sighting(finding))
    }

    /// The bug that the container died of, or `None` if this exit is no crash. Panics that were not blamed are then
    /// recovered.
    pub fn conclude(&mut self, exit: &Exit) -> Option<Bug> {
        let crash = self.inquest.conclude(Some(exit), &mut |kind, finding| self.seen.note(kind, finding));
        crash.map(|crash| crash.bug)
    }
}
