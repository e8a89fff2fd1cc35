//! How `scan` and `why` write for people.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::model::Bug;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
const SHOWN_TRACE_LINES: usize = 24;

pub fn amount(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count if noun.ends_with("sh") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// Prints a trace indented, with the culprit's line marked. A long one is shortened to its start, the culprit's
/// surroundings and its end. The text has colour codes, which an `anstream` writer drops when it is not a terminal.
pub fn write_trace(out: &mut impl Write, bug: &Bug) -> io::Result<()> {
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
