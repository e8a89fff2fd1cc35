//! One report in a log, and how it becomes a bug that may leave the process.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::excerpt::Excerpt;
use super::mask::mask_into;
use super::recent::Place;
use super::stack::{Frame, Stack};
use super::text::{Text, clip, ellipsize};
use super::{MAX_CULPRIT, MAX_KEPT_LINE, MAX_SUMMARY, MAX_TRACE, Rules};
use crate::model::{Bug, Cause, Fingerprint, Runtime};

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

    pub fn fingerprint(&self, rules: &Rules) -> Fingerprint {
        let mut name = String::with_capacity(256);
        name.extend([self.runtime.map_or("", Runtime::as_str), "\n", &self.kind, "\n"]);
        let mut frames = if self.kind.is_empty() { Vec::new() } else { self.suspects(rules) };
        if self.cause == Cause::Oom {
            // Whichever allocation happened to come last is rarely the one at fault.
        } else if frames.is_empty() {
            name.extend([self.site.as_ref().map_or("", |site| site.file.base_name()), "\n"]);
            mask_into(&mut name, &self.headline);
            mask_into(&mut name, &self.message);
        } else {
            if self.is_stack_overflow() && frames.iter().any(|frame| frame.recursive) {
                // The stack runs out at any point of the cycle.
                frames.retain(|frame| frame.recursive);
                frames.sort_by_key(|frame| &frame.function);
            }
            frames.iter().take(3).for_each(|frame| push_stable_name(&mut name, frame));
        }
        Fingerprint(xxh3_64(name.as_bytes()))
    }

    pub fn bug(&self, rules: &Rules) -> Bug {
        // A record's own caller says more than the frames of its logger.
        let caller = self.site.as_ref().filter(|_| self.kind.is_empty() && !self.stack.has_application());
        let culprit = caller.or(self.suspects(rules).first().copied()).or(self.site.as_ref()).map(Frame::to_string);
        let mut trace = rules.redact(&self.trace.render());
        ellipsize(&mut trace, MAX_TRACE);
        Bug {
            cause: self.cause,
            runtime: self.runtime,
            summary: self.summary(rules),
            culprit: culprit.map(|text| one_line(&rules.redact(&text), MAX_CULPRIT)).filter(|text| !text.is_empty()),
            fingerprint: self.fingerprint(rules),
            trace,
        }
    }

    fn summary(&self, rules: &Rules) -> String {
        let said = |text: &str| one_line(&rules.redact(text).replace(JOINT, "; "), MAX_SUMMARY);
        let (mut headline, mut body) = (said(&self.headline), said(&[self.message.as_str(), &self.detail].concat()));
        let mut remarks = said(&self.remarks);
        if headline.is_empty() && body.is_empty() {
            body = said(self.trace.first_line());
        }
        headline.truncate(headline.trim_end_matches([':', '.', ' ']).len());
        if headline.contains(&body) {
            body = std::mem::take(&mut headline);
        } else {
            // A record often ends with the message of the exception that it comes with.
            let mut tails = [0].into_iter().chain(headline.match_indices(": ").map(|(at, _)| at));
            let repeated = tails.find(|&at| body.contains(headline[at..].trim_start_matches(": ")));
            headline.truncate(repeated.unwrap_or(headline.len()));
        }
        // Each part gives way to the others only as far as its share.
        let room = |share: usize, others: usize| MAX_SUMMARY.saturating_sub(others + 2).max(MAX_SUMMARY / share);
        ellipsize(&mut headline, room(4, body.len() + remarks.len()));
        ellipsize(&mut remarks, room(3, body.len() + headline.len()));
        ellipsize(&mut body, room(3, headline.len() + remarks.len()));
        [headline.as_str(), if headline.is_empty() { "" } else { ": " }, &body, &remarks].concat()
    }

    fn suspects(&self, rules: &Rules) -> Vec<&Frame> {
        self.stack.suspects(|frame| rules.skips(frame))
    }

    fn is_stack_overflow(&self) -> bool {
        self.message.contains_any(&["tack overflow", "StackOverflow", "RecursionError", "call stack", "stack level"])
    }
}

/// As much of a text as a finding keeps.
pub(super) fn kept(text: &str) -> String {
    clip(text.trim_ascii(), MAX_KEPT_LINE).to_owned()
}

fn one_line(text: &str, limit: usize) -> String {
    let mut line = String::with_capacity(text.len());
    for word in text.split_ascii_whitespace() {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    ellipsize(&mut line, limit);
    line
}

/// A function's name without what a rebuild changes: closure numbers (`func2`, `lambda$run$1`, `b__3_0`), symbol
/// hashes and addresses. A script's top level, or a function with no name, is told by its file.
fn push_stable_name(name: &mut String, frame: &Frame) {
    for part in frame.function.split_inclusive(['.', '$', '/', ':', '#', '|', '{', '}', '[', ']', '<', '>']) {
        let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
        let generated = word.starts_with(|c: char| c.is_ascii_digit())
            || word.starts_with_any(&["func", "gowrap", "deferwrap", "b__", "d__", "c__", "Proxy"]);
        let hash = word.len() >= 16 && word.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit());
        match (hash, generated) {
            (true, _) => {}
            (_, true) if word.starts_with("0x") => {}
            (_, true) => name.extend(word.chars().filter(char::is_ascii_alphabetic)),
            _ => name.push_str(word),
        }
    }
    if frame.function.is_empty() || frame.function.starts_with('<') {
        mask_into(name, frame.file.base_name());
    }
    name.push('\n');
}
