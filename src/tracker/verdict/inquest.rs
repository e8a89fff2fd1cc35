//! Follows one log, and says of each finding what it was as soon as that is known.

use std::sync::Arc;

use jiff::Timestamp;

use super::Sighting;
use super::blame::Evidence;
pub use super::suspects::Outcome;
use super::suspects::{Moment, Suspects, Window};
use crate::matcher::{Finding, Framing, Matcher, Rules, Severity};
use crate::model::Exit;

pub struct Inquest {
    rules: Arc<Rules>,
    matcher: Matcher,
    suspects: Suspects,
}

impl Inquest {
    pub fn new(rules: Arc<Rules>, framing: Framing) -> Self {
        Self { matcher: Matcher::new(rules.clone(), framing), rules, suspects: Suspects::default() }
    }

    /// For a log whose exit will never be known. It may hold any number of crashes.
    pub fn from_text(rules: Arc<Rules>, framing: Framing) -> Self {
        let mut inquest = Self::new(rules, framing);
        inquest.suspects.from_text = true;
        inquest
    }

    pub fn feed(&mut self, bytes: &[u8], outcome: &mut Outcome) {
        self.matcher.feed(bytes, &mut |finding| self.suspects.admit(finding, &self.rules, outcome));
        if !self.suspects.held.is_empty() {
            let (index, time) = self.matcher.settled();
            self.suspects.release(Moment { index, time }, outcome);
        }
    }

    /// Whether no line has come yet.
    pub fn is_blank(&self) -> bool {
        self.matcher.index() == 0
    }

    /// See [`Matcher::skip_to`].
    pub fn skip_to(&mut self, line: u64) {
        self.matcher.skip_to(line);
    }

    /// The log has gone quiet. A report that could explain an exit stays open: nothing can be said of it yet, and the
    /// rest of it may only be late.
    pub fn pause(&mut self, outcome: &mut Outcome) {
        let due = |finding: &Finding| {
            matches!(finding.severity, Severity::Error | Severity::Recovered) && finding.is_complete()
        };
        self.matcher.close(due, &mut |finding| self.suspects.admit(finding, &self.rules, outcome));
    }

    /// The container was still running at this time.
    pub fn outlive(&mut self, alive_at: Timestamp, outcome: &mut Outcome) {
        let now = Moment { index: 0, time: Some(alive_at) };
        let due = |finding: &Finding| !Window::of(finding).holds(finding, now);
        self.matcher.close(due, &mut |finding| self.suspects.admit(finding, &self.rules, outcome));
        // An open report may yet turn out to be the sequel of an older one.
        self.suspects.release(
            Moment { time: self.matcher.open_since().map_or(now.time, |since| Some(since.min(alive_at))), ..now },
            outcome,
        );
    }

    /// The log has been quiet for long, yet has not ended: whatever it holds, the container has outlived.
    pub fn outlive_all(&mut self, outcome: &mut Outcome) {
        self.matcher.close(|_| true, &mut |finding| self.suspects.admit(finding, &self.rules, outcome));
        self.suspects.release_if(|finding| finding.certain || finding.severity == Severity::Thread, outcome);
    }

    pub fn take_truncated(&mut self) -> u64 {
        self.matcher.take_truncated()
    }

    pub fn latest_error(&self) -> Option<&Finding> {
        self.suspects.errors().next()
    }

    /// The log has ended. Gives the crash, if the exit is one; with no exit, if the last lines show one.
    pub fn conclude(&mut self, exit: Option<&Exit>, outcome: &mut Outcome) -> Option<Sighting> {
        let mut evidence = self.gather(exit.and_then(|exit| exit.finished_at), outcome);
        let crash = match exit {
            Some(exit) => evidence.explain(exit),
            None => evidence.guess(),
        };
        self.suspects.release_if(|_| true, outcome);
        crash
    }

    pub(super) fn gather(&mut self, finished_at: Option<Timestamp>, outcome: &mut Outcome) -> Evidence<'_> {
        self.matcher.finish(&mut |finding| self.suspects.admit(finding, &self.rules, outcome));
        let end = Moment { index: self.matcher.index(), time: finished_at.max(self.matcher.time()) };
        self.suspects.release(end, outcome);
        if let Some(words) = self.matcher.last_words()
            && self.suspects.held.last().is_none_or(|last| last.span().1 < words.span().0)
        {
            self.suspects.admit(words.into(), &self.rules, outcome);
        }
        self.suspects.release(end, outcome);
        Evidence { rules: &self.rules, matcher: &self.matcher, suspects: &mut self.suspects, end }
    }
}
