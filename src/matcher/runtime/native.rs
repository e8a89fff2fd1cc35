//! C and C++: `terminate`, assertions, the allocator's aborts, signal handlers' banners, and programs that never load.

use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Native,
    anchors: &[
        "terminate called",
        "libc++abi",
        "pure virtual",
        "***",
        "@",
        "exec ",
        "standard_init",
        "free(): ",
        "malloc",
        "realloc(): ",
        "munmap_chunk",
        "double free",
        "corrupted ",
    ],
    literals: &["rror", "ERRO", "crit", "Assertion", "ignal", "GLIBC"],
    in_records: &["ignal", "Caught ", "*** SIG"],
    obituaries: &[],
    open,
};

const ALLOCATOR_ABORTS: &[&str] = &[
    "free(): ",
    "malloc(): ",
    "malloc_consolidate(): ",
    "realloc(): ",
    "munmap_chunk(): ",
    "double free or corruption",
    "corrupted size vs",
    "corrupted double-linked",
    "Fatal glibc error",
    "*** stack smashing",
    "*** buffer overflow",
    "*** Error in `",
    "*** glibc detected",
];

/// What signal handlers say just before they name the signal.
const BANNERS: &[&str] =
    &["aught signal", "ot signal", "eceived signal", "rashed by signal", "target signal", "atal signal"];
const DEADLY: &[&str] = &[
    "4",
    "6",
    "7",
    "8",
    "11",
    "SIGILL",
    "SIGABRT",
    "SIGBUS",
    "SIGFPE",
    "SIGSEGV",
    "Illegal",
    "Aborted",
    "Bus",
    "Floating",
    "Segmentation",
];

/// The handlers and the C library, which are on the stack of every crash.
const MACHINERY: &[&str] = &[
    "_",
    "?",
    "(",
    "[",
    "0x",
    "google::",
    "absl::",
    "Envoy::SignalAction",
    "raise",
    "gsignal",
    "abort",
    "start_thread",
    "clone",
    "pthread_kill",
    "operator ",
];

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if line.trim_ascii_start().starts_with("@ ") || line.starts_with("*** Check failure stack") {
        let mut finding = Finding::new(Severity::Harmless, Cause::Fatal, "");
        Backtrace.read(line, &mut finding);
        return Some(Opened::new(finding, Backtrace));
    }
    if opening.record.is_none() && is_load_failure(line) {
        let finding = Finding::new(Severity::Fatal, Cause::Fatal, line);
        let repeated = opening.before().next().is_some_and(is_load_failure);
        return Some(Opened::line(finding.echoing(repeated)));
    }
    let finding = abort(opening).or_else(|| signal(opening))?;
    Some(Opened::new(finding, Backtrace))
}

fn is_load_failure(line: &str) -> bool {
    let (program, complaint) = line.split_once(": ").unwrap_or_default();
    if program.contains(' ') {
        let is_exec =
            program.strip_prefix("exec ").is_some_and(|path| path.starts_with(['/', '.']) && !path.contains(' '));
        return is_exec || program.starts_with_any(&["Error loading shared library ", "Error relocating "]);
    }
    complaint.starts_with_any(&[
        "error while loading shared",
        "symbol lookup error",
        "relocation error",
        "exec user process",
    ]) || (complaint.starts_with('/') && complaint.contains(": version `GLIBC"))
}

fn abort(opening: &Opening) -> Option<Finding> {
    let line = opening.line;
    if let Some(rest) =
        line.strip_prefix("terminate called").or_else(|| line.strip_prefix("libc++abi")?.after(": terminating"))
    {
        let thrown = rest.after("instance of '").or(rest.after("of type ")).map(|thrown| thrown.trim_end_matches('\''));
        let cause = thrown
            .map_or(Cause::Fatal, |thrown| if thrown.contains("bad_alloc") { Cause::Oom } else { Cause::Exception });
        let pure_virtual = opening.before().next().is_some_and(|before| before.starts_with("pure virtual"));
        return Some(Finding::death(cause, line).echoing(pure_virtual || rest == " recursively"));
    }
    if line.starts_with_any(ALLOCATOR_ABORTS) || line == "pure virtual method called" {
        return Some(Finding::death(Cause::Fatal, line));
    }
    if let Some((_, report)) = line.strip_prefix("==").and_then(|rest| rest.split_once("==ERROR: ")) {
        return Some(Finding::death(Cause::Fatal, report.until(" at pc ")).of_kind(report.until(" on ")));
    }
    if opening.record.is_some() {
        return None;
    }
    let (before, condition) = line.around("Assertion ").filter(|(before, _)| !before.contains('"'))?;
    let mut finding = Finding::death(Cause::Fatal, &line[before.len()..]);
    finding.site = Some(if before.is_empty() && condition.starts_with("failed: ") {
        // musl: `Assertion failed: condition (file: function: line)`.
        let (condition, place) = line.strip_suffix(')')?.rsplit_once(" (")?;
        let [file, function, number] = *place.split(": ").collect::<Vec<_>>() else { return None };
        finding.set_message(condition);
        Frame::new(function, file).at_line(number)
    } else if condition.starts_with(['`', '\'']) && condition.ends_with("' failed.") {
        // glibc: ``program: file:line: function: Assertion `condition' failed.``
        let place =
            before.split([':', ' ']).zip(before.split([':', ' ']).skip(1)).find(|(_, number)| number.is_number());
        let function = before.trim_end_matches([':', ' ']).until("(").rsplit(' ').next().unwrap_or_default();
        let (file, number) = place.unwrap_or_default();
        Frame::new(function, file).at_line(number)
    } else {
        return None;
    });
    Some(finding)
}

fn signal(opening: &Opening) -> Option<Finding> {
    let message = &*opening.message;
    let (before, named) = if message.starts_with("*** SIG") {
        ("", &message[4..])
    } else if let Some(named) = message.strip_prefix("Caught ").filter(|_| opening.line.contains("[critical]")) {
        ("", named)
    } else if message.contains("ignal") && !opening.is_aside() {
        BANNERS.iter().find_map(|banner| message.around(banner))?
    } else {
        return None;
    };
    let signal = named
        .split(|c: char| !c.is_alphanumeric())
        .find(|word| !word.is_empty())
        .filter(|word| DEADLY.contains(word))?;
    // A supervisor speaks of its children in the same words.
    if before.contains_any(&["\"", "hild", "orker", "rocess"]) {
        return None;
    }
    let start = before.find(|c: char| c.is_ascii_digit()).and(before.rfind([']', '#', '-'])).map_or(0, |end| end + 1);
    let finding = Finding::death(Cause::Signal, &message[start..]).of_kind(signal);
    Some(finding.echoing(matches!(signal, "6" | "SIGABRT" | "Aborted")))
}

/// The function and place in the frames of glog, Abseil, gdb, the sanitizers, Envoy and Ceph.
fn frame(text: &str) -> Option<(&str, &str)> {
    let (marker, mut rest) = text.trim_start_matches("PC: ").split_once(' ')?;
    if marker != "@" && !(marker.trim_matches(['#', ':']).is_number() && marker.contains(['#', ':'])) {
        return None;
    }
    while let Some((word, after)) = rest.trim_ascii_start().split_once(' ')
        && (word.starts_with("0x") || word.is_number() || matches!(word, "in" | "(unknown)"))
    {
        rest = after;
    }
    let rest = rest.trim_ascii_start().until(" [0x");
    let place =
        rest.rsplit_once(' ').map(|(_, place)| place).filter(|place| place.contains(".c") || place.contains(".h"));
    let call = rest.strip_prefix('(').filter(|call| call.contains("+0x")).unwrap_or(rest);
    Some((call.until("(").until(" "), place.unwrap_or_default()))
}

struct Backtrace;

impl Reader for Backtrace {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let logged = line.after("[backtrace] ").map(|rest| rest.after("] ").unwrap_or(rest));
        let text = logged.unwrap_or(line).trim_ascii_start();
        if let Some(what) = text.strip_prefix("what():") {
            finding.set_message(&[&finding.message, ": ", what.trim_ascii_start()].concat());
        } else if let Some((function, place)) = frame(text) {
            let origin = Origin::of(
                function.is_empty() || function.starts_with('/') || function.starts_with_any(MACHINERY),
                function.starts_with("std::"),
            );
            finding.stack.push_outer(origin, || Frame::new(function, place));
        } else if logged.is_none() && !text.starts_with("*** Check failure") {
            return if finding.cause == Cause::Exception && line.is_indented() { Step::Part } else { Step::Foreign };
        }
        Step::Part
    }
}
