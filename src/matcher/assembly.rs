//! Decides which report each line starts or continues.

use super::recent::{Place, Recent};
use super::record;
use super::report::Report;
use super::runtime::{self, Opening};
use super::{Emit, Finding, Rules, Severity};

/// How closely a line is looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Attention {
    /// The prefilter passed over it, so it can only match a pattern of the user's.
    Passing,
    Picked,
    /// No shortcut is taken.
    Full,
}

pub struct Line<'a> {
    pub text: &'a str,
    pub place: Place,
    pub attention: Attention,
    /// Gives the lines before it.
    pub recent: &'a dyn Fn() -> &'a Recent,
}

/// The reports being read, oldest first. There are at most two for each output: a trace, and an error record that
/// another thread logged in the middle of it.
#[derive(Default)]
pub struct Assembly {
    open: Vec<Report>,
}

impl Assembly {
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Where the oldest open report starts.
    pub fn oldest(&self) -> Option<Place> {
        self.open.first().map(|report| report.finding.first)
    }

    pub fn read(&mut self, line: &Line, rules: &Rules, emit: &mut Emit) {
        let place = line.place;
        let taken = self.open.iter_mut().rev().any(|report| report.offer(line.text, place));
        let started = if taken || line.text.is_empty() { None } else { self.start(line, rules) };
        let interrupts = |report: &Report| {
            started.as_ref().is_some_and(|new| {
                let aside = report.has_trace() && !new.has_trace() && new.finding.severity <= Severity::Error;
                report.finding.last.output == place.output && !aside
            })
        };
        self.close_reports(|report| report.is_over() || interrupts(report), rules, emit);
        if let Some(started) = started {
            self.open.push(started);
            self.close_reports(Report::is_over, rules, emit);
        }
    }

    pub fn close(&mut self, due: impl Fn(&Finding) -> bool, rules: &Rules, emit: &mut Emit) {
        self.close_reports(|report| due(&report.finding), rules, emit);
        self.open.shrink_to_fit();
    }

    fn close_reports(&mut self, due: impl Fn(&Report) -> bool, rules: &Rules, emit: &mut Emit) {
        while let Some(at) = self.open.iter().position(&due) {
            if let Some(finding) = self.open.remove(at).finish().filter(|finding| !rules.ignores(finding)) {
                emit(finding);
            }
        }
    }

    fn start(&mut self, line: &Line, rules: &Rules) -> Option<Report> {
        let &Line { text: line, place, attention, recent } = line;
        if let Some((severity, cause)) = rules.meaning_of(line) {
            let finding = Finding::new(severity, cause, &record::message_of(line));
            return Some(Report::of_line(finding, line, place));
        }
        if attention == Attention::Passing {
            return None;
        }
        let record = record::parse(line);
        let is_entry = record.is_some() && record::has_header(line);
        if is_entry && attention == Attention::Picked && !rules.prefilter.may_open_in_record(line) {
            return Report::of_error(record.as_ref()?, line, place);
        }
        let recent = || recent();
        let opening = Opening::new(line, record.as_ref(), &recent, place);
        let opened = runtime::open(&opening);
        let newest = self.open.iter_mut().rfind(|report| report.finding.last.output == place.output);
        let is_grave =
            opened.as_ref().is_some_and(|opened| opened.finding.severity >= Severity::Thread || opened.finding.certain);
        let is_claimed = !is_grave && newest.as_ref().is_some_and(|report| report.claims(line, place));
        match (opened, &record) {
            (_, Some(_)) if is_claimed => None,
            (Some(opened), Some(record)) if !opened.finding.certain => {
                let mut report = Report::of_record(record, line, place);
                report.adopt(opened);
                report.read_fields(record);
                Some(report)
            }
            (Some(opened), _) => {
                let first = recent().of(place.output).take(opened.back).last().map_or(place, |line| line.place);
                match newest {
                    Some(report) if report.can_adopt(&opened, first.index) => {
                        report.adopt(opened);
                        report.take(line, place);
                        None
                    }
                    Some(report) if is_claimed && report.has_trace() => None,
                    _ => Some(Report::of_trace(opened, &opening)),
                }
            }
            (None, record) => Report::of_error(record.as_ref()?, line, place),
        }
    }
}
