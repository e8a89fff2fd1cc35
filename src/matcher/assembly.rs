//! Decides which report each line starts or continues.

use super::recent::{Place, Recent};
use super::record::{self, Level, Record};
use super::report::Report;
use super::runtime::{self, Opening};
use super::{Finding, Rules, Severity};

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

    /// Reads one line. Only one that the prefilter `picked`, or that the user has a pattern for, can start a report.
    pub fn read(
        &mut self,
        line: &str,
        place: Place,
        picked: bool,
        recent: &Recent,
        rules: &Rules,
        emit: &mut dyn FnMut(Finding),
    ) {
        let taken = self.open.iter_mut().rev().any(|report| report.offer(line, place));
        let started = if taken || line.is_empty() { None } else { self.start(line, place, picked, recent, rules) };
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

    pub fn close(&mut self, due: impl Fn(&Finding) -> bool, rules: &Rules, emit: &mut dyn FnMut(Finding)) {
        self.close_reports(|report| due(&report.finding), rules, emit);
        self.open.shrink_to_fit();
    }

    fn close_reports(&mut self, due: impl Fn(&Report) -> bool, rules: &Rules, emit: &mut dyn FnMut(Finding)) {
        while let Some(at) = self.open.iter().position(&due) {
            if let Some(finding) = self.open.remove(at).finish().filter(|finding| !rules.ignores(finding)) {
                emit(finding);
            }
        }
    }

    fn start(&mut self, line: &str, place: Place, picked: bool, recent: &Recent, rules: &Rules) -> Option<Report> {
        if let Some((severity, cause)) = rules.meaning_of(line) {
            let finding = Finding::new(severity, cause, &record::message_of(line));
            return Some(Report::of_line(finding, line, place));
        }
        if !picked {
            return None;
        }
        let record = record::parse(line);
        let opening = Opening::new(line, record.as_ref(), recent, place);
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
                Some(with_embedded(report, record))
            }
            (Some(opened), _) => {
                let first = recent.of(place.output).take(opened.back).last().map_or(place, |line| line.place);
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
            (None, Some(record)) if record.level >= Level::Error => {
                Some(with_embedded(Report::of_record(record, line, place), record))
            }
            (None, _) => None,
        }
    }
}

fn with_embedded(mut report: Report, record: &Record) -> Report {
    record.embedded().for_each(|text| report.read_embedded(&text));
    report
}
