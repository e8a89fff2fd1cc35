//! Results for people: one entry for each bug, the most serious first.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};

use super::{Entry, Output};
use crate::model::{Bug, Fingerprint, Kind};

/// How many bugs of each kind are told apart.
const MAX_BUGS: usize = 1000;
const SHOWN_ERRORS: usize = 10;
const SHOWN_TRACE_LINES: usize = 24;
const KINDS: [Kind; 3] = [Kind::Crash, Kind::Recovered, Kind::Error];

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

struct Group {
    bug: Bug,
    /// The first occurrence, in the order of file names.
    file: String,
    line: u64,
    count: u64,
    elsewhere: bool,
    /// The count when it was shown, if a live log has made that happen early.
    shown: Option<u64>,
}

#[derive(Default)]
struct Section {
    groups: HashMap<Fingerprint, Group>,
    total: u64,
    /// A group has been added since the last flush.
    fresh: bool,
}

pub struct Report<W: Write> {
    out: BufWriter<W>,
    /// In the order of [`KINDS`].
    sections: [Section; 3],
}

impl<W: Write> Report<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out: BufWriter::new(out), sections: Default::default() }
    }
}

impl Section {
    fn most_frequent_first(&mut self) -> Vec<&mut Group> {
        let mut groups: Vec<_> = self.groups.values_mut().collect();
        groups.sort_by(|a, b| (Reverse(a.count), &a.file, a.line).cmp(&(Reverse(b.count), &b.file, b.line)));
        groups
    }
}

impl<W: Write + Send> Output for Report<W> {
    fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let section = &mut self.sections[KINDS.iter().position(|&kind| kind == entry.kind).unwrap_or_default()];
        section.total += entry.count;
        if let Some(group) = section.groups.get_mut(&entry.fingerprint) {
            group.count += entry.count;
            group.elsewhere |= group.file != entry.file;
            // Files are read in parallel, and the example shown must not depend on which came first.
            if (entry.file, entry.line) < (&group.file, group.line) {
                (group.bug, group.file, group.line) = ((entry.bug)(), entry.file.to_owned(), entry.line);
            }
        } else if section.groups.len() < MAX_BUGS {
            let (bug, file) = ((entry.bug)(), entry.file.to_owned());
            let group = Group { bug, file, line: entry.line, count: entry.count, elsewhere: false, shown: None };
            section.groups.insert(entry.fingerprint, group);
            section.fresh = true;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        for (kind, section) in KINDS.into_iter().zip(&mut self.sections).take(2) {
            if std::mem::take(&mut section.fresh) {
                for group in section.most_frequent_first().into_iter().filter(|group| group.shown.is_none()) {
                    write_group(&mut self.out, kind, group)?;
                }
            }
        }
        self.out.flush()
    }

    fn finish(&mut self, logs: usize) -> io::Result<()> {
        for (kind, section) in KINDS.into_iter().zip(&mut self.sections) {
            let mut unlisted = section.total;
            let limit = if kind == Kind::Error { SHOWN_ERRORS } else { MAX_BUGS };
            for group in section.most_frequent_first().into_iter().take(limit) {
                unlisted -= group.count;
                if group.shown != Some(group.count) {
                    write_group(&mut self.out, kind, group)?;
                }
            }
            if unlisted > 0 {
                writeln!(self.out, "{DIM}… and {} more; --output json lists them{DIM:#}\n", amount(unlisted, kind))?;
            }
        }
        let totals: Vec<_> =
            KINDS.iter().zip(&self.sections).map(|(&kind, section)| amount(section.total, kind)).collect();
        writeln!(self.out, "{BOLD}{}{BOLD:#} in {logs} log{}", totals.join(", "), if logs == 1 { "" } else { "s" })?;
        self.out.flush()
    }
}

fn amount(count: u64, kind: Kind) -> String {
    let (noun, plural) = match kind {
        Kind::Crash => ("crash", "es"),
        Kind::Recovered => ("recovered panic", "s"),
        _ => ("error", "s"),
    };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

fn write_group(out: &mut impl Write, kind: Kind, group: &mut Group) -> io::Result<()> {
    let colour = match kind {
        Kind::Crash => AnsiColor::Red,
        Kind::Recovered => AnsiColor::Yellow,
        _ => AnsiColor::Blue,
    };
    let (label, bug) = (colour.on_default().bold(), &group.bug);
    let times = if group.count > 1 { format!(" ×{}", group.count) } else { String::new() };
    let cause = if kind == Kind::Error { String::new() } else { format!("{}: ", bug.cause) };
    writeln!(out, "{label}{}{times}{label:#} {BOLD}{cause}{}{BOLD:#}", kind.as_str().to_uppercase(), bug.summary)?;
    if let Some(culprit) = &bug.culprit {
        writeln!(out, "  in {culprit}")?;
    }
    let file = if group.file == "-" { "line ".into() } else { format!("{}:", group.file) };
    let others = if group.elsewhere { " and other files" } else { "" };
    let runtime = bug.runtime.map(|runtime| format!("{runtime}, ")).unwrap_or_default();
    writeln!(out, "  {DIM}{file}{}{others} ({runtime}fingerprint {}){DIM:#}", group.line, bug.fingerprint)?;
    if group.shown.replace(group.count).is_none() && kind != Kind::Error && !bug.trace.is_empty() {
        writeln!(out)?;
        write_trace(out, bug)?;
    }
    writeln!(out)
}

/// Prints a trace indented, with the culprit's line marked. A long one is shortened to its start, the culprit's
/// surroundings and its end. The text has colour codes, which an `anstream` writer drops when it is not a terminal.
pub(crate) fn write_trace(out: &mut impl Write, bug: &Bug) -> io::Result<()> {
    let lines: Vec<&str> = bug.trace.lines().collect();
    let marked = bug.culprit.as_deref().and_then(|culprit| culprit_line(&lines, culprit));
    let is_shown = |at: usize| {
        lines.len() <= SHOWN_TRACE_LINES
            || at < SHOWN_TRACE_LINES / 2
            || at + 4 >= lines.len()
            || marked.is_some_and(|marked| at.abs_diff(marked) <= 3)
    };
    let mark = AnsiColor::Red.on_default().bold();
    for (at, line) in lines.iter().enumerate() {
        let line = line.replace('\t', "    ");
        if marked == Some(at) {
            writeln!(out, "  {mark}> {line}{mark:#}")?;
        } else if is_shown(at) {
            writeln!(out, "{}{line}", if line.is_empty() { "" } else { "    " })?;
        } else if is_shown(at - 1) {
            writeln!(out, "    {DIM}… {} lines{DIM:#}", (at..).take_while(|&at| !is_shown(at)).count())?;
        }
    }
    Ok(())
}

/// The line that names the culprit's file and line number, however the runtime writes those, or else its function.
fn culprit_line(lines: &[&str], culprit: &str) -> Option<usize> {
    let (function, place) =
        culprit.strip_suffix(')').and_then(|both| both.rsplit_once(" (")).unwrap_or((culprit, culprit));
    let (file, number) = place.rsplit_once(':').unwrap_or((place, ""));
    let names_place = |line: &&str| {
        line.split(file)
            .skip(1)
            .any(|after| after.split(|c: char| !c.is_ascii_digit()).find(|n| !n.is_empty()) == Some(number))
    };
    lines.iter().position(names_place).or_else(|| lines.iter().position(|line| line.contains(function)))
}
