//! One report in a log.

use jiff::Timestamp;

use super::excerpt::Excerpt;
use super::recent::Place;
use super::stack::{Frame, Stack};
use super::text::clip;
use super::{MAX_KEPT_LINE, MAX_SUMMARY, Rules};
use crate::model::{Cause, Runtime};

/// Joins the parts of a summary, so that redaction sees each as it was printed. It then becomes a semicolon.
pub(super) const JOINT: &str = "\n\n";

/// What a report says about the life of the process, least serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Not worth reporting, such as a stack dump or a trace logged as a warning. Never leaves the matcher.
    Harmless,
    Error,
    /// A panic that the program says it has caught.
    Recovered,
    /// A fatal record, which many programs outlive.
    Fatal,
    /// A panic or uncaught exception that may have ended only its own thread.
    Thread,
    /// What a runtime prints as the process dies.
    Terminal,
}

/// Its text is raw: only [`Finding::bug`] makes it safe to show.
#[derive(Clone, Debug)]
pub struct Finding {
    pub severity: Severity,
    /// No program that goes on running prints this.
    pub certain: bool,
    /// It tells of a death whose reason, if it was printed at all, came just before.
    pub echo: bool,
    pub cause: Cause,
    pub runtime: Option<Runtime>,
    /// The message of the record that introduced the trace.
    pub(super) headline: String,
    /// The type of error, where the runtime names one.
    pub(super) kind: String,
    pub(super) message: String,
    /// The further lines of the message, which the fingerprint leaves out.
    pub(super) detail: String,
    /// What else the summary must find room for: the root cause, and what other reports of the same death said.
    pub(super) remarks: String,
    pub(super) stack: Stack,
    /// Where a report without frames says that it comes from.
    pub(super) site: Option<Frame>,
    pub(super) trace: Excerpt,
    pub(super) first: Place,
    pub(super) last: Place,
}

impl Finding {
    pub fn new(severity: Severity, cause: Cause, message: &str) -> Self {
        Self {
            severity,
            certain: false,
            echo: false,
            cause,
            runtime: None,
            headline: String::new(),
            kind: String::new(),
            message: kept(message),
            detail: String::new(),
            remarks: String::new(),
            stack: Stack::default(),
            site: None,
            trace: Excerpt::default(),
            first: Place::default(),
            last: Place::default(),
        }
    }

    /// A report that only a dying process prints.
    pub(super) fn death(cause: Cause, message: &str) -> Self {
        Self { certain: true, ..Self::new(Severity::Terminal, cause, message) }
    }

    pub(super) fn of_kind(mut self, kind: &str) -> Self {
        self.kind = kept(kind);
        self
    }

    pub(super) fn echoing(self, echo: bool) -> Self {
        Self { echo, ..self }
    }

    pub(super) fn set_message(&mut self, message: &str) {
        self.message = kept(message);
    }

    /// The same report from a thread other than the main one.
    pub(super) fn in_thread(self) -> Self {
        Self { severity: Severity::Thread, certain: false, ..self }
    }

    /// Takes the next line of the message.
    pub(super) fn say(&mut self, line: &str) {
        if self.message.is_empty() { self.set_message(line) } else { self.add_detail(line) }
    }

    pub(super) fn add_detail(&mut self, line: &str) {
        let line = clip(line.trim_ascii(), MAX_KEPT_LINE);
        if self.detail.len() < MAX_SUMMARY && !self.says(line) {
            self.detail.extend(["\n", line]);
        }
    }

    pub(super) fn remark(&mut self, relation: &str, text: &str) {
        let text = clip(text.trim_ascii(), MAX_KEPT_LINE);
        if self.remarks.len() < MAX_SUMMARY && !self.says(text) {
            self.remarks.extend([JOINT, relation, text]);
        }
    }

    fn says(&self, text: &str) -> bool {
        [&self.message, &self.detail, &self.remarks, &self.headline].iter().any(|said| said.contains(text))
    }

    /// The line number of its first line.
    pub fn line(&self) -> u64 {
        self.first.line
    }

    /// Its first and last lines, counted in lines that the program printed.
    pub fn span(&self) -> (u64, u64) {
        (self.first.index, self.last.index)
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.first.stamp.time()
    }

    pub fn end_time(&self) -> Option<Timestamp> {
        self.last.stamp.time()
    }

    /// Whether a line stamped at `time` may have been printed before this report. As a program dies, the runtime drains
    /// its two pipes side by side, and thousands of lines can come late. Equal stamps are too coarse to tell.
    pub fn may_overtake(&self, time: Option<Timestamp>) -> bool {
        let gap = self.end_time().zip(time).map(|(end, time)| time.duration_since(end));
        gap.is_some_and(|gap| !gap.is_zero() && gap.as_secs() == 0)
    }

    pub fn has_frames(&self) -> bool {
        !self.stack.is_empty()
    }

    /// Whether it is an exception with its trace, rather than a mere record.
    pub fn is_exception(&self) -> bool {
        matches!(self.cause, Cause::Exception | Cause::Oom) && self.runtime.is_some()
    }

    /// Whether it says nothing at all.
    pub fn is_mute(&self) -> bool {
        self.headline.is_empty() && self.message.is_empty() && self.trace.first_line().is_empty()
    }

    /// A Python traceback is nothing to go by until its last line has named the exception.
    pub fn is_complete(&self) -> bool {
        self.runtime != Some(Runtime::Python) || !self.kind.is_empty()
    }

    /// Makes the message the trace too, for a finding that comes from no log.
    pub fn quoting_itself(mut self) -> Self {
        self.message.lines().for_each(|line| self.trace.push(line));
        self
    }

    /// Adds what another report says to the summary.
    pub fn mention(&mut self, relation: &str, other: &Self) {
        // An echo's further lines only repeat what led up to it.
        let detail = if other.echo { "" } else { &other.detail };
        self.remark(relation, &[&other.message, detail].concat());
        other.remarks.split(JOINT).for_each(|remark| self.remark("", remark));
    }

    /// Takes in a later report of the same death. This one goes on naming the bug.
    pub fn with_sequel(mut self, later: &Self) -> Self {
        self.mention("", later);
        self.severity = self.severity.max(later.severity);
        self.certain |= later.certain;
        self.runtime = self.runtime.or(later.runtime);
        if self.stack.is_empty() {
            self.stack.clone_from(&later.stack);
        }
        self.trace.append(&later.trace);
        self.last = later.last;
        self
    }

    /// Takes in an earlier report that led up to this one.
    pub fn follow(&mut self, earlier: Self) {
        self.mention("after ", &earlier);
        let own = std::mem::replace(&mut self.trace, earlier.trace);
        self.trace.append(&own);
        self.first = earlier.first;
    }

    /// Opens the summary with what is known from outside the log.
    pub fn introduce(&mut self, headline: &str) {
        let old = std::mem::replace(&mut self.headline, kept(headline));
        if !old.is_empty() {
            self.headline.extend([": ", &old]);
        }
    }

    pub(super) fn suspects(&self, rules: &Rules) -> Vec<&Frame> {
        self.stack.suspects(|frame| rules.skips(frame))
    }
}

/// As much of a text as a finding keeps.
pub(super) fn kept(text: &str) -> String {
    clip(text.trim_ascii(), MAX_KEPT_LINE).to_owned()
}
