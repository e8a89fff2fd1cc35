//! Rust: panics in their old and new formats, backtraces, aborts, and the error that `main` returns.

use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::finding::kept;
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Rust,
    anchors: &["thread ", "memory allocation of", "Caused by:"],
    literals: &["anic", "rror"],
    in_records: &["anic"],
    obituaries: &[],
    open,
};

/// Panics that only pass on the failure of another thread, or of an earlier panic.
const CONSEQUENCES: &[&str] =
    &["JoinError::Panic", "PoisonError", "Any { .. }", "a scoped thread panicked", "panic in a ", "RecvError"];

const RUNTIME: &[&str] = &["std::", "core::", "alloc::", "rust_", "_", "unknown", "backtrace::", "anyhow::", "F as "];
const LIBRARIES: &[&str] =
    &["tokio", "futures", "hyper", "tower", "axum", "actix", "tonic", "tracing", "rayon", "serde"];

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if line.starts_with("memory allocation of ") && line.ends_with(" failed") {
        return Some(Opened::new(Finding::death(Cause::Oom, line), Panic::default()));
    }
    if line.starts_with("thread '") && line.ends_with("has overflowed its stack") {
        let mut finding = Finding::death(Cause::Fatal, "stack overflow");
        finding.remark("", line);
        return Some(Opened::line(finding));
    }
    if line.starts_with_any(&["fatal runtime error: ", "thread panicked while ", "thread caused non-unwinding"]) {
        return Some(Opened::line(Finding::death(Cause::Fatal, line).echoing(true)));
    }
    if line.starts_with("The application panicked (crashed)") {
        return Some(Opened::new(Finding::new(Severity::Thread, Cause::Panic, "").of_kind("panic"), Panic::default()));
    }
    if line == "Caused by:" && opening.follows_blank() {
        // anyhow and eyre. Their error is printed by `main` on its way out.
        let error = opening.before().next()?.strip_prefix("Error: ")?;
        let reader = Panic { in_causes: true, ..Panic::default() };
        return Some(Opened::new(Finding::new(Severity::Fatal, Cause::Fatal, error), reader).reaching_back(1));
    }
    open_panic(opening)
}

fn open_panic(opening: &Opening) -> Option<Opened> {
    if opening.is_aside() {
        return None;
    }
    let mut finding = Finding::new(Severity::Thread, Cause::Panic, "").of_kind("panic");
    if let Some(record) = opening.record.filter(|record| !record.panic.raw.is_empty() && record.caller.contains(".rs:"))
    {
        finding.set_message(&record.panic.text());
        return Some(Opened::new(finding, Panic::default()).without_headline());
    }
    let (before, rest) = opening.message.around("panicked at ")?;
    let (lead, thread) = before.around("thread '").unwrap_or((before, ""));
    // A hook may log a panic under some heading. Any more words than that, and it is being quoted.
    let is_own = if opening.record.is_some() { lead.split(' ').count() <= 4 } else { !thread.is_empty() };
    if !is_own || lead.contains(['"', '\'']) {
        return None;
    }
    if thread.starts_with("main'") {
        (finding.severity, finding.certain) = (Severity::Terminal, opening.record.is_none());
    }
    let mut reader = Panic::default();
    match rest.strip_prefix('\'') {
        Some(quoted) => reader.read_quoted(quoted, &mut finding),
        None => {
            let (place, message) = rest.split_once(": ").unwrap_or((rest.trim_end_matches(':'), ""));
            finding.site = Some(Frame::new("", place));
            finding.set_message(message.trim_start_matches("\\n"));
        }
    }
    Some(Opened::new(finding, reader).without_headline())
}

/// The function in `  12: 0x55b3b2520bda - shop[e28293b1]::cart::add::h5f1e…`, without its address and hashes.
fn function(text: &str) -> Option<String> {
    let (_, name) = text.split_once(": ").filter(|(number, _)| number.is_number())?;
    let name = name.after(" - ").unwrap_or(name).trim_ascii();
    let is_hash = |text: &str| text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name = name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(name, |(name, _)| name);
    Some(name.split(['[', ']']).filter(|part| !is_hash(part)).collect())
}

fn is_foreign(file: &str) -> bool {
    file.contains_any(&["/rustc/", "cargo/registry/", "cargo/git/"]) || file.starts_with("library/")
}

#[derive(Default)]
struct Panic {
    /// Before 1.73 the message came in quotes, with the place after it.
    in_quotes: bool,
    in_causes: bool,
    in_backtrace: bool,
    /// A frame's place, if it has one, is on the next line.
    function: String,
}

impl Panic {
    fn read_quoted(&mut self, text: &str, finding: &mut Finding) {
        let closed =
            text.rsplit_once("', ").or_else(|| text.rsplit_once("': ")).filter(|(_, place)| place.contains(".rs:"));
        self.in_quotes = closed.is_none();
        finding.site = closed.map(|(_, place)| Frame::new("", place));
        finding.say(closed.map_or(text, |(message, _)| message));
    }

    fn end_frame(&mut self, place: &str, finding: &mut Finding) {
        let function = std::mem::take(&mut self.function);
        let name = function.trim_start_matches(['<', '&']);
        let library = name.starts_with_any(LIBRARIES) || is_foreign(place);
        // The place of the panic says more than the frames of the executor that ran it.
        let site = finding.site.as_ref().filter(|site| !is_foreign(&site.file));
        let runtime = !name.contains("::") || name.starts_with_any(RUNTIME) || (library && site.is_some());
        let innermost = site.filter(|_| place.is_empty() && finding.stack.is_empty()).cloned();
        finding.stack.push_outer(Origin::of(runtime, library), || Frame {
            function: kept(&function),
            ..innermost.unwrap_or_else(|| Frame::new("", place))
        });
    }
}

impl Reader for Panic {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let text = line.trim_ascii_start();
        if text.starts_with("note: ") && text.contains("RUST_BACKTRACE") {
            return Step::Last;
        } else if line.starts_with("thread ") {
            return Step::Over;
        } else if text.eq_ignore_ascii_case("stack backtrace:") || text.contains("━ BACKTRACE") {
            (self.in_backtrace, self.in_causes) = (true, false);
        } else if self.in_backtrace {
            if let Some(place) = text.strip_prefix("at ") {
                self.end_frame(place, finding);
            } else if let Some(function) = function(text) {
                self.end_frame("", finding);
                self.function = function;
            } else if !line.is_indented() {
                return Step::Foreign;
            }
        } else if self.in_quotes && (line.is_indented() || text.contains(".rs:")) {
            self.read_quoted(text, finding);
        } else if let Some(place) = text.strip_prefix("Location:") {
            finding.site = Some(Frame::new("", place.trim_ascii()));
            self.in_causes = false;
        } else if self.in_causes && line.is_indented() {
            finding.remark(
                "caused by ",
                text.split_once(": ").filter(|(n, _)| n.is_number()).map_or(text, |(_, why)| why),
            );
        } else if finding.site.as_ref().is_some_and(|site| site.file.is_empty()) && !text.is_empty() {
            finding.site = Some(Frame::new("", text));
        } else if finding.message.is_empty() || text.starts_with_any(&["left: ", "right: "]) {
            finding.say(text.strip_prefix("Message:").unwrap_or(text));
        } else if !text.starts_with_any(&["Backtrace omitted", "Run with "]) {
            return if finding.cause == Cause::Panic { Step::Unsure } else { Step::Foreign };
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        self.end_frame("", finding);
        finding.echo = finding.severity == Severity::Terminal && finding.message.contains_any(CONSEQUENCES);
    }
}
