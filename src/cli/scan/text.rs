//! Results for people: one entry for each bug, the most serious first.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use anstyle::AnsiColor;

use super::{Entry, Output};
use crate::cli::terminal::{BOLD, DIM, amount, write_trace};
use crate::model::{Bug, Fingerprint, Kind};

/// How many bugs of each kind are told apart.
const MAX_BUGS: usize = 1000;
const SHOWN_ERRORS: usize = 10;
const KINDS: [Kind; 3] = [Kind::Crash, Kind::Recovered, Kind::Error];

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
                writeln!(self.out, "{DIM}… and {} more; --output json lists them{DIM:#}\n", amount_of(unlisted, kind))?;
            }
        }
        let totals: Vec<_> =
            KINDS.iter().zip(&self.sections).map(|(&kind, section)| amount_of(section.total, kind)).collect();
        writeln!(self.out, "{BOLD}{}{BOLD:#} in {}", totals.join(", "), amount(logs, "log"))?;
        self.out.flush()
    }
}

fn amount_of(count: u64, kind: Kind) -> String {
    match kind {
        Kind::Crash => amount(count, "crash"),
        Kind::Recovered => amount(count, "recovered panic"),
        _ => amount(count, "error"),
    }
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
