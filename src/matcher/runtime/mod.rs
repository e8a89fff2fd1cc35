//! What language runtimes print when things go wrong. Each has one file, and one line in [`FORMATS`].

mod dotnet;
mod erlang;
mod exception;
mod go;
mod jvm;
mod native;
mod node;
mod php;
mod python;
mod ruby;
mod rust;

use std::borrow::Cow;

use super::Finding;
use super::recent::{Place, Recent};
use super::record::{Level, Record};
use crate::model::Runtime;

/// The first to recognise a line has it.
pub static FORMATS: &[&Format] = &[
    &go::FORMAT,
    &rust::FORMAT,
    &python::FORMAT,
    &jvm::FORMAT,
    &node::FORMAT,
    &dotnet::FORMAT,
    &ruby::FORMAT,
    &php::FORMAT,
    &erlang::FORMAT,
    &native::FORMAT,
];

pub struct Format {
    pub runtime: Runtime,
    /// Every line that `open` accepts starts with one of these, indentation aside, or holds one of the `literals`.
    pub anchors: &'static [&'static str],
    /// At least four bytes each, with no quote or backslash. Each one slows the search of every log a little.
    pub literals: &'static [&'static str],
    /// Every log entry that `open` accepts holds one of these. Most entries are then spared the call.
    pub in_records: &'static [&'static str],
    /// Words with which programs introduce the trace of what they are about to die of.
    pub obituaries: &'static [&'static str],
    pub open: fn(&Opening) -> Option<Opened>,
}

/// A line that may start a report.
pub struct Opening<'a> {
    pub line: &'a str,
    /// The first line of the record's message, or the whole line if it is no record.
    pub message: Cow<'a, str>,
    pub record: Option<&'a Record<'a>>,
    pub recent: &'a dyn Fn() -> &'a Recent,
    pub place: Place,
}

impl<'a> Opening<'a> {
    pub fn new(
        line: &'a str,
        record: Option<&'a Record<'a>>,
        recent: &'a dyn Fn() -> &'a Recent,
        place: Place,
    ) -> Self {
        let message = match record.map_or(Cow::Borrowed(line), |record| record.message.text()) {
            Cow::Owned(text) => Cow::Owned(text.trim_ascii().lines().next().unwrap_or_default().to_owned()),
            line => line,
        };
        Self { line, message, record, recent, place }
    }

    /// A line from inside a record's field.
    pub fn embedded(line: &'a str, recent: &'a dyn Fn() -> &'a Recent) -> Self {
        Self::new(line, None, recent, Place::default())
    }

    /// The lines before it that were not blank, nearest first.
    pub fn before(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        (self.recent)().of(self.place.output).map(|line| line.text.as_str())
    }

    pub fn follows_blank(&self) -> bool {
        (self.recent)().of(self.place.output).next().is_some_and(|line| line.place.index + 1 < self.place.index)
    }

    /// Whether it is a record below the level of an error, which may well be quoting someone else's crash.
    pub fn is_aside(&self) -> bool {
        self.record.is_some_and(|record| record.level < Level::Error)
    }
}

/// The start of a report.
pub struct Opened {
    pub finding: Finding,
    pub reader: Option<Box<dyn Reader>>,
    /// How many of the lines before belong to it.
    pub back: usize,
    /// The message of the record that it is logged with still adds something to its own.
    pub keeps_headline: bool,
    pub format: Option<&'static Format>,
}

impl Opened {
    fn new(finding: Finding, reader: impl Reader + 'static) -> Self {
        Self { finding, reader: Some(Box::new(reader)), back: 0, keeps_headline: true, format: None }
    }

    /// A report that is complete as it is.
    fn line(finding: Finding) -> Self {
        Self { finding, reader: None, back: 0, keeps_headline: true, format: None }
    }

    fn reaching_back(self, back: usize) -> Self {
        Self { back, ..self }
    }

    fn without_headline(self) -> Self {
        Self { keeps_headline: false, ..self }
    }
}

/// Reads the lines that follow the first.
pub trait Reader: Send {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step;

    /// No more lines will come.
    fn finish(&mut self, _: &mut Finding) {}

    /// The report is inside a record's field, so whatever comes next, this process is not dying of it.
    fn quoted(&mut self) {}
}

/// What a line is to a report. Blank lines are passed over, unless the answer is `Over`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Part,
    /// Part of it, and its end.
    Last,
    /// More of the message, if the report turns out to go on.
    Unsure,
    /// Part of it, though not of the message, if the report turns out to go on.
    Doubtful,
    /// Not part of it, but perhaps only another thread cutting in.
    Foreign,
    /// Not part of it, and nothing more will be.
    Over,
}

/// Whether the line starts by naming an exception.
pub fn is_exception(line: &str) -> bool {
    exception::split(line).is_some_and(|(before, _)| before.is_empty())
}

pub fn open(opening: &Opening) -> Option<Opened> {
    FORMATS.iter().find_map(|&format| {
        let mut opened = (format.open)(opening)?;
        opened.finding.runtime = Some(format.runtime);
        opened.format = Some(format);
        Some(opened)
    })
}
