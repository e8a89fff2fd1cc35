//! What the last lines of a log say about an exit.
//!
//! A shell's `not found` or `Killed` means nothing in the middle of a log, so these are not searched for. They are
//! only looked up once the container has ended.

use super::finding::JOINT;
use super::recent::{Recent, Remembered};
use super::record::{self, Level};
use super::text::Text;
use super::{Finding, Severity};
use crate::model::{Cause, Runtime};

/// How far from the end last words may be.
const REACH: usize = 4;

/// How shells name the signal that ended a child.
const SIGNALS: &[&str] = &[
    "Killed",
    "Aborted",
    "Segmentation fault",
    "Bus error",
    "Illegal instruction",
    "Floating point exception",
    "Trace/breakpoint trap",
];

const EXEC_FAILURES: &[&str] = &[
    ": not found",
    ": command not found",
    ": Permission denied",
    ": No such file or directory",
    ": cannot execute",
    ": bad interpreter",
    ": unbound variable",
    ": syntax error",
    ": Syntax error",
];

pub fn find(recent: &Recent) -> Option<Finding> {
    recent.newest_first().take(REACH).enumerate().find_map(|(at, line)| {
        let mut finding = recognise(&line.text)?;
        if let Some(before) = recent.newest_first().nth(at + 1).filter(|_| finding.cause == Cause::Signal) {
            finding.add_detail(&["; after ", &record::message_of(&before.text)].concat());
        }
        finding.trace.push(&line.text);
        (finding.first, finding.last) = (line.place, line.place);
        Some(finding)
    })
}

fn recognise(line: &str) -> Option<Finding> {
    let fatal = |cause, message| Finding::new(Severity::Fatal, cause, message);
    let (shell, complaint) = split_shell(line).unzip();
    let job = complaint.unwrap_or(line).trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    let signalled = SIGNALS.iter().filter_map(|signal| job.strip_prefix(signal)).any(|rest| {
        rest.is_empty() || rest.starts_with(" (core dumped)") || (shell.is_some() && rest.starts_with(' '))
    });
    if signalled {
        return Some(Finding { runtime: Some(Runtime::Native), ..fatal(Cause::Signal, job) }.echoing(true));
    }
    if shell.is_some() && line.contains_any(EXEC_FAILURES) {
        return Some(fatal(Cause::Exit, line));
    }
    // Gunicorn says so at the level of information.
    let reason = line.after("Reason: ").filter(|why| why.starts_with_any(&["Worker failed to", "App failed to"]))?;
    Some(Finding { runtime: Some(Runtime::Python), ..fatal(Cause::Fatal, reason) }.echoing(true))
}

/// `script: line 3: complaint` from bash and BusyBox, `script: 3: complaint` from dash, or `sh: complaint`.
fn split_shell(line: &str) -> Option<(&str, &str)> {
    let (shell, rest) = line.split_once(": ").filter(|(shell, _)| !shell.contains(' '))?;
    let rest = rest.strip_prefix("exec: ").unwrap_or(rest);
    match rest.strip_prefix("line ").unwrap_or(rest).split_once(": ") {
        Some((number, complaint)) if number.is_number() => Some((shell, complaint)),
        _ => matches!(shell.base_name(), "sh" | "bash" | "ash" | "dash" | "env").then_some((shell, rest)),
    }
}

/// A finding whose trace is the last lines and whose message is the most telling of those after line `index`.
pub fn quote(recent: &Recent, index: u64) -> Finding {
    let mut lines: Vec<&Remembered> = recent.newest_first().collect();
    lines.reverse();
    let mut finding = Finding::new(Severity::Error, Cause::Exit, "");
    lines.iter().for_each(|line| finding.trace.push(&line.text));
    if let Some(last) = lines.last() {
        (finding.first, finding.last) = (last.place, last.place);
    }

    // After an error, lines that call themselves information add nothing.
    let is_information = |line: &str| record::parse(line).is_some_and(|record| record.level == Level::Info);
    let said = lines.iter().filter(|line| line.place.index > index && !(index > 0 && is_information(&line.text)));
    let said = said.map(|line| record::message_of(&line.text));
    let mut said: Vec<String> = said.collect();
    // Wrappers add their own lines after the program's.
    let is_wrapper = |text: &str| text.starts_with_any(&["npm ", "at ", "exit status "]);
    if index > 0 || !said.iter().all(|text| is_wrapper(text)) {
        said.retain(|text| !is_wrapper(text));
    }
    let complains = |text: &&String| {
        let words =
            ["error", "fail", "fatal", "cannot", "can't", "unable", "invalid", "missing", "denied", "not ", "no such"];
        text.to_lowercase().contains_any(&words)
    };
    let (earlier, last) = said.split_at(said.len().saturating_sub(2));
    let quoted: Vec<&str> = earlier.iter().filter(complains).take(3).chain(last).map(String::as_str).collect();
    finding.set_message(&quoted.join(JOINT));
    finding
}
