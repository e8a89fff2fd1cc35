//! The findings that could still turn out to be why the container died.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use crate::matcher::{Finding, Rules, Severity};
use crate::model::{Cause, Kind};

/// How many are held. Past this, the oldest of the least serious is taken to have been outlived.
const MAX_SUSPECTS: usize = 16;
/// How many of the latest errors are kept to explain an exit.
const MAX_ERRORS: usize = 3;
/// How many lines may lie between two reports of one death.
pub const SAME_DEATH_LINES: u64 = 30;

/// How long before an exit a finding can still explain it. The lines matter where a log has no times, and keep a
/// verdict on the whole log the same as one on its last 2,000 lines, unless all those came within a second.
#[derive(Clone, Copy)]
pub struct Window {
    time: SignedDuration,
    lines: u64,
}

impl Window {
    const TERMINAL: Self = Self { time: SignedDuration::from_secs(30), lines: 1000 };
    pub const LAST_MOMENTS: Self = Self { time: SignedDuration::from_secs(5), lines: 200 };
    pub const LAST_ERROR: Self = Self { time: SignedDuration::from_secs(30), lines: 200 };

    pub fn of(finding: &Finding) -> Self {
        if is_terminal(finding) { Self::TERMINAL } else { Self::LAST_MOMENTS }
    }

    pub fn holds(self, finding: &Finding, now: Moment) -> bool {
        self.spans(finding, now) || finding.may_overtake(now.time)
    }

    fn spans(self, finding: &Finding, now: Moment) -> bool {
        // Exits are timed in whole seconds, so a moment within a second must count as its start.
        let elapsed = now.time.and_then(|now| Some(now.as_second() - finding.end_time()?.as_second()));
        now.index.saturating_sub(finding.span().1) <= self.lines && elapsed.is_none_or(|s| s <= self.time.as_secs())
    }
}

/// A point in a container's life.
#[derive(Clone, Copy)]
pub struct Moment {
    /// How many lines it had printed.
    pub index: u64,
    pub time: Option<Timestamp>,
}

impl Moment {
    fn start_of(finding: &Finding) -> Self {
        Self { index: finding.span().0, time: finding.time() }
    }
}

/// Running out of memory is terminal whichever thread it strikes.
pub fn is_terminal(finding: &Finding) -> bool {
    finding.severity == Severity::Terminal || (finding.severity == Severity::Thread && finding.cause == Cause::Oom)
}

/// Whether `later` comes so soon after `earlier` that both can tell of one death.
pub fn is_sequel(earlier: &Finding, later: &Finding, lines: u64) -> bool {
    Window { lines, ..Window::LAST_MOMENTS }.spans(earlier, Moment::start_of(later))
}

fn is_repeated_by(earlier: &Finding, later: &Finding) -> bool {
    let exits = |finding: &Finding| finding.certain && finding.severity == Severity::Fatal;
    (later.echo && is_sequel(earlier, later, SAME_DEATH_LINES))
        || (exits(earlier) && exits(later) && is_sequel(earlier, later, 2))
}

/// Receives each finding once it is known what it was.
pub type Outcome<'a> = dyn FnMut(Kind, &Finding) + 'a;

#[derive(Default)]
pub struct Suspects {
    /// Oldest first, as are the errors.
    pub held: Vec<Finding>,
    errors: VecDeque<Box<Finding>>,
    /// No exit will be known, so what only a dying process prints is a crash wherever it is.
    pub from_text: bool,
}

impl Suspects {
    pub fn admit(&mut self, finding: Box<Finding>, rules: &Rules, outcome: &mut Outcome) {
        if !self.held.is_empty() {
            self.release(Moment::start_of(&finding), outcome);
        }
        if finding.severity == Severity::Recovered {
            // One handler may log a panic and raise it again for another to catch.
            self.held.pop_if(|earlier| {
                earlier.severity == Severity::Thread
                    && is_sequel(earlier, &finding, 2)
                    && earlier.fingerprint(rules) == finding.fingerprint(rules)
            });
        }
        if finding.severity <= Severity::Recovered {
            return self.settle(finding, outcome);
        }
        let mut finding = *finding;
        if let Some(earlier) = self.held.pop_if(|earlier| is_repeated_by(earlier, &finding)) {
            finding = earlier.with_sequel(&finding);
        }
        if finding.severity == Severity::Terminal {
            self.take_in_prelude(&mut finding, rules);
        }
        self.held.push(finding);
        if self.held.len() > MAX_SUSPECTS {
            let least = (0..MAX_SUSPECTS).min_by_key(|&at| is_terminal(&self.held[at])).unwrap_or_default();
            let least = self.held.remove(least);
            self.settle(least.into(), outcome);
        }
    }

    /// A panic that a handler logged before raising it again, or that brought the main thread down with it, is part of
    /// the crash and not one more finding.
    fn take_in_prelude(&mut self, terminal: &mut Finding, rules: &Rules) {
        let is_prelude = |earlier: &Finding, terminal: &Finding| match earlier.severity {
            Severity::Thread if earlier.runtime == terminal.runtime => {
                is_sequel(earlier, terminal, SAME_DEATH_LINES)
                    || earlier.fingerprint(rules) == terminal.fingerprint(rules)
            }
            Severity::Fatal => is_sequel(earlier, terminal, 3),
            _ => false,
        };
        while let Some(at) = self.held.iter().rposition(|earlier| is_prelude(earlier, terminal)) {
            terminal.follow(self.held.remove(at));
        }
    }

    /// The latest errors, newest first.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.errors.iter().rev().map(Box::as_ref)
    }

    /// Settles the suspects that are too old to explain an exit at `now` or later.
    pub fn release(&mut self, now: Moment, outcome: &mut Outcome) {
        self.release_if(|finding| !Window::of(finding).holds(finding, now), outcome);
    }

    pub fn release_if(&mut self, outlived: impl Fn(&Finding) -> bool, outcome: &mut Outcome) {
        while let Some(at) = self.held.iter().position(&outlived) {
            let finding = self.held.remove(at);
            self.settle(finding.into(), outcome);
        }
        if self.held.is_empty() {
            self.held = Vec::new();
        }
    }

    /// Says what a finding is, given that the container did not die of it.
    fn settle(&mut self, finding: Box<Finding>, outcome: &mut Outcome) {
        let kind = match finding.severity {
            Severity::Terminal if finding.certain && self.from_text => Kind::Crash,
            Severity::Terminal if finding.certain && matches!(finding.cause, Cause::Panic | Cause::Exception) => {
                Kind::Recovered
            }
            Severity::Thread | Severity::Recovered => Kind::Recovered,
            _ => Kind::Error,
        };
        outcome(kind, &finding);
        if kind == Kind::Error {
            match self.errors.iter().position(|error| error.span() > finding.span()) {
                Some(later) => self.errors.insert(later, finding),
                None => self.errors.push_back(finding),
            }
            if self.errors.len() > MAX_ERRORS {
                self.errors.pop_front();
            }
        }
    }
}
