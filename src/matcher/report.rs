//! A finding that is still being read, and how a record and the trace logged with it become one.

use super::recent::{Place, Recent};
use super::record::{self, Level, Record};
use super::runtime::{self, Format, Opened, Opening, Reader, Step};
use super::text::{Text, clip};
use super::{Finding, MAX_KEPT_LINE, Severity};
use crate::model::Cause;

/// How many lines of other threads may come in a row inside a trace.
const FOREIGN_LINES: usize = 4;
/// How many lines a message may have before its frames begin.
const MESSAGE_LINES: usize = 40;
/// How many lines may go to the other output before a report is taken to be over.
const OTHER_OUTPUT_LINES: u64 = 500;

pub struct Report {
    pub finding: Box<Finding>,
    /// `None` while this is a record with no trace.
    reader: Option<(&'static Format, Box<dyn Reader>)>,
    /// The level of the record that it was logged with.
    level: Option<Level>,
    /// Lines that belong to it only if it turns out to go on.
    held: String,
    held_is_message: bool,
    /// The last line of a record, counting the indented lines below it.
    reach: u64,
    doubts: usize,
    foreign: usize,
    over: bool,
}

impl Report {
    fn new(finding: Finding, place: Place) -> Self {
        let mut finding = Box::new(finding);
        (finding.first, finding.last) = (place, place);
        Self {
            finding,
            reader: None,
            level: None,
            held: String::new(),
            held_is_message: false,
            reach: place.index,
            doubts: 0,
            foreign: 0,
            over: false,
        }
    }

    /// A report that is one line, unless a trace follows.
    pub fn of_line(finding: Finding, line: &str, place: Place) -> Self {
        let mut report = Self::new(finding, place);
        report.finding.trace.push(line);
        report
    }

    pub fn of_record(record: &Record, line: &str, place: Place) -> Self {
        let mut report = Self::of_line(record.finding(), line, place);
        report.level = Some(record.level);
        report
    }

    /// A record that is a finding by its level alone.
    pub fn of_error(record: &Record, line: &str, place: Place) -> Option<Self> {
        if record.level < Level::Error {
            return None;
        }
        let mut report = Self::of_record(record, line, place);
        report.read_fields(record);
        Some(report)
    }

    /// A trace that a runtime printed by itself.
    pub fn of_trace(opened: Opened, opening: &Opening) -> Self {
        let place = opening.place;
        let mut report = Self::new(opened.finding, place);
        let earlier: Vec<_> = (opening.recent)().of(place.output).take(opened.back).collect();
        earlier.iter().rev().for_each(|line| report.finding.trace.push(&line.text));
        report.finding.first = earlier.last().map_or(place, |line| line.place);
        report.finding.trace.push(opening.line);
        report.reader = opened.format.zip(opened.reader);
        report.over = report.reader.is_none();

        let lead = opening.before().nth(opened.back).unwrap_or_default();
        let level = opening.before().take(opened.back + 1).find_map(|line| Some(record::parse(line)?.level));
        let announces = |line: &str| opened.format.is_some_and(|format| line.contains_any(format.obituaries));
        if report.finding.severity == Severity::Error
            && (announces(lead) || announces(report.finding.trace.first_line()))
        {
            report.finding.severity = Severity::Terminal;
        } else if report.finding.severity == Severity::Error && level == Some(Level::Warning) {
            report.level = level;
        }
        report
    }

    /// Whether a trace that starts at line `index` can be the one logged with this record.
    pub fn can_adopt(&self, opened: &Opened, index: u64) -> bool {
        self.reader.is_none() && !self.over && !opened.finding.certain && index <= self.reach + 3
    }

    /// Makes a trace this record's own.
    pub fn adopt(&mut self, opened: Opened) {
        let record = std::mem::replace(&mut *self.finding, opened.finding);
        let finding = &mut self.finding;
        let announced = opened.format.is_some_and(|format| {
            record.trace.first_line().contains_any(format.obituaries) || record.message.contains_any(format.obituaries)
        });
        finding.severity = match (record.severity, finding.severity) {
            (Severity::Error | Severity::Fatal, _) if announced => Severity::Terminal,
            (Severity::Fatal, Severity::Thread) => Severity::Fatal,
            (record, trace) => record.max(trace),
        };
        if self.level.is_none() || (finding.kind.is_empty() && finding.cause != Cause::Oom) {
            finding.cause = record.cause;
        }
        finding.certain |= record.certain && record.severity == Severity::Fatal;
        finding.echo |= record.echo;
        finding.site = finding.site.take().or(record.site);
        if finding.message.is_empty() {
            finding.detail = record.detail;
        }
        if !record.message.is_empty() && (opened.keeps_headline || finding.message.is_empty()) {
            finding.headline = record.message;
        }
        (finding.trace, finding.first, finding.last) = (record.trace, record.first, record.last);
        self.reader = opened.format.zip(opened.reader);
    }

    /// Reads the lines that a structured record holds in its fields.
    pub fn read_fields(&mut self, record: &Record) {
        let Some(text) = &record.embedded() else { return };
        let mut recent = Recent::default();
        for line in text.lines().map(str::trim_ascii_end) {
            if let Some((_, reader)) = &mut self.reader {
                reader.read(line, &mut self.finding);
            } else if let Some(mut opened) = runtime::open(&Opening::embedded(line, &|| &recent)) {
                // A death that a record quotes is some other process's, or has been caught.
                if opened.finding.certain || opened.finding.severity == Severity::Terminal {
                    (opened.finding.severity, opened.finding.certain) = (Severity::Error, false);
                }
                opened.reader.iter_mut().for_each(|reader| reader.quoted());
                self.adopt(opened);
            } else {
                recent.push(line, Place::default());
            }
            self.finding.trace.push(line);
        }
        if self.reader.is_none() && runtime::is_exception(text) {
            self.finding.add_detail(text.until("\n").until("   at "));
        }
    }

    /// Takes the line if it is part of this report.
    pub fn offer(&mut self, line: &str, place: Place) -> bool {
        if place.output != self.finding.last.output {
            let is_far = place.index > self.finding.last.index + OTHER_OUTPUT_LINES;
            self.over |= (is_far && !self.is_backlog(place)) || self.is_long_before(place);
            return false;
        }
        let step = match &mut self.reader {
            Some((_, reader)) => reader.read(line, &mut self.finding),
            None if record::is_entry(line) => Step::Over,
            None => {
                self.continue_record(line, place);
                Step::Unsure
            }
        };
        match step {
            Step::Over => self.over = true,
            _ if line.is_empty() => self.hold(line),
            Step::Part | Step::Last => {
                self.take(line, place);
                self.over = step == Step::Last;
                return true;
            }
            Step::Unsure if !record::is_entry(line) => {
                self.doubts += 1;
                self.hold(line);
                self.held_is_message = self.reader.is_some();
            }
            Step::Doubtful if self.foreign == 0 => {
                self.doubts += 1;
                self.hold(line);
                self.held_is_message = false;
            }
            Step::Unsure | Step::Doubtful | Step::Foreign => {
                self.foreign += usize::from(self.foreign < FOREIGN_LINES || !self.is_backlog(place));
                self.over |= self.is_long_before(place);
            }
        }
        false
    }

    /// Adds a line, and those that were held back before it.
    pub fn take(&mut self, line: &str, place: Place) {
        for held in std::mem::take(&mut self.held).lines() {
            self.finding.trace.push(held);
            if self.held_is_message {
                self.finding.add_detail(held);
            }
        }
        (self.doubts, self.foreign) = (0, 0);
        self.finding.trace.push(line);
        self.finding.last = place;
    }

    /// Whether the line that it was last offered is likely to be part of its message, whatever that line says.
    pub fn claims(&self, line: &str, place: Place) -> bool {
        let in_message =
            if self.has_trace() { self.held_is_message && self.foreign == 0 } else { self.reach == place.index };
        in_message && self.doubts > 0 && !self.over && !record::is_entry(line)
    }

    pub fn has_trace(&self) -> bool {
        self.reader.is_some()
    }

    pub fn is_over(&self) -> bool {
        let patience = if self.reader.is_some() { MESSAGE_LINES } else { super::recent::DEPTH };
        self.over || self.foreign > FOREIGN_LINES || self.doubts > patience
    }

    pub fn finish(mut self) -> Option<Box<Finding>> {
        match self.reader.take() {
            Some((format, mut reader)) => {
                reader.finish(&mut self.finding);
                self.finding.runtime = Some(format.runtime);
            }
            None if self.held.is_empty() => {}
            None => self.finish_record(),
        }
        let finding = &mut self.finding;
        if self.level.is_some_and(|level| level < Level::Error) && finding.severity == Severity::Error {
            return None;
        }
        if finding.message.is_empty() {
            std::mem::swap(&mut finding.message, &mut finding.headline);
        }
        if finding.severity == Severity::Fatal && finding.cause == Cause::Exit {
            finding.cause = Cause::Fatal;
        }
        (finding.severity != Severity::Harmless).then_some(self.finding)
    }

    /// A record goes on in the indented lines below it, in an exception's line, or in any line if it ends in a colon.
    fn continue_record(&mut self, line: &str, place: Place) {
        let message = &self.finding.message;
        let follows = match self.doubts {
            0 => message.is_empty() || message.ends_with(':') || runtime::is_exception(line) && !self.finding.certain,
            _ => false,
        };
        if !line.is_empty() && (follows || line.is_indented() && place.index <= self.reach + 2) {
            self.reach = place.index;
            if message.is_empty() {
                self.finding.set_message(line);
            }
        }
    }

    fn finish_record(&mut self) {
        let lines = self.reach.saturating_sub(self.finding.last.index);
        for line in self.held.lines().take(lines as usize) {
            self.finding.add_detail(line);
            self.finding.trace.push(line);
        }
        self.finding.last.index += lines;
    }

    fn hold(&mut self, line: &str) {
        if self.held.len() < 4 * MAX_KEPT_LINE {
            self.held.extend([clip(line, MAX_KEPT_LINE), "\n"]);
        }
    }

    /// Whether a line may be what a dying program had left in its other pipe.
    fn is_backlog(&self, place: Place) -> bool {
        self.finding.certain && self.finding.may_overtake(place.stamp.time())
    }

    /// A report is printed in one go, so a line that comes seconds later shows that it is over.
    fn is_long_before(&self, place: Place) -> bool {
        self.finding.end_time().zip(place.stamp.time()).is_some_and(|(end, now)| now.as_second() > end.as_second() + 2)
    }
}
