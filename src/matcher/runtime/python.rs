//! Python: tracebacks with their chains and groups, and what `faulthandler` prints.

use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::finding::kept;
use crate::matcher::record::{self, Level};
use crate::matcher::stack::{Frame, Origin, Stack};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Python,
    anchors: &["File "],
    literals: &["(most", "rror"],
    in_records: &["(most"],
    obituaries: &["Exception in worker process", "Unrecoverable error"],
    open,
};

const TRACEBACK: &str = "Traceback (most recent call last):";
/// They end its messages, and stay out of the summary: the parameters are the users' data.
const SQLALCHEMY_NOTES: &[&str] = &["[SQL: ", "[parameters: ", "(Background on this error"];

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if let Some(reason) = line.strip_prefix("Fatal Python error: ") {
        let signalled = reason.starts_with_any(&["Segm", "Abort", "Bus", "Illegal", "Floating"]);
        let finding = Finding::death(if signalled { Cause::Signal } else { Cause::Fatal }, line).of_kind(reason);
        return Some(Opened::new(finding.echoing(reason == "Aborted"), Fault::default()));
    }
    if opening.message.ends_with(TRACEBACK) || line.starts_with('╭') && line.contains(&TRACEBACK[..TRACEBACK.len() - 1])
    {
        return Some(open_traceback(opening));
    }
    // A script that does not compile has no traceback, only the place.
    let (file, _, function) = frame(line).filter(|_| line.starts_with("  File"))?;
    if !function.is_empty()
        || opening.before().next().is_some_and(|before| before.is_indented())
        || !file.ends_with(".py")
    {
        return None;
    }
    let (mut finding, mut reader) = (Finding::new(Severity::Harmless, Cause::Exception, ""), Traceback::default());
    reader.read(line, &mut finding);
    reader.main = true;
    Some(Opened::new(finding, reader))
}

fn open_traceback(opening: &Opening) -> Opened {
    let lead = opening.before().next().unwrap_or_default();
    let is_process = lead.starts_with("Process ") && lead.split(' ').count() == 2;
    let threaded = lead.ends_with(':') && (lead.starts_with("Exception in thread ") || is_process);
    let ignored = lead.starts_with_any(&["Exception ignored ", "Error in atexit"]);
    let logged = opening.record.is_some() || record::parse(lead).is_some_and(|lead| lead.level > Level::Info);
    let prefix = opening.line.strip_suffix(TRACEBACK).and_then(|prefix| prefix.strip_suffix(' ')).unwrap_or_default();

    let finding = Finding::new(if threaded { Severity::Thread } else { Severity::Error }, Cause::Exception, TRACEBACK);
    let reader = Traceback { may_be_main: !threaded && !ignored, logged, prefix: kept(prefix), ..Traceback::default() };
    let opened = Opened::new(finding, reader).reaching_back(usize::from(threaded || ignored));
    if opening.record.is_some() { opened.without_headline() } else { opened }
}

/// The file, line and function of `File "app.py", line 3, in main`.
fn frame(line: &str) -> Option<(&str, &str, &str)> {
    if let Some(boxed) = line.strip_prefix("│ ").filter(|boxed| !boxed.is_indented()) {
        // Rich's own layout: `│ app.py:3 in main │`.
        let (place, function) = boxed.trim_end_matches(['│', ' ']).split_once(" in ")?;
        let (file, number) =
            place.rsplit_once(':').filter(|(file, number)| number.is_number() && !file.contains(' '))?;
        return Some((file, number, function));
    }
    // Loguru points at the frame that caught it.
    let (file, rest) = line.trim_start_matches([' ', '>']).strip_prefix("File \"")?.split_at_byte(b'"')?;
    let rest = rest.strip_prefix(", line ")?;
    let (number, function) = rest.split_at_byte(b' ').unwrap_or((rest, ""));
    Some((file, number.trim_end_matches(','), function.strip_prefix("in ").unwrap_or(function)))
}

fn origin(file: &str) -> Origin {
    if file.starts_with("<frozen") {
        Origin::Runtime
    } else if file.contains_any(&["-packages/", "/lib/python", "/lib64/python"]) {
        Origin::Library
    } else {
        Origin::Application
    }
}

/// The type in `package.SomeError: message`.
fn exception_type(line: &str) -> Option<&str> {
    let name = line.split_once(':').map_or(line, |(name, _)| name);
    let class = name.rsplit('.').next()?;
    (name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.<>".contains(&byte))
        && class.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !matches!(name, "INFO" | "DEBUG" | "WARNING" | "ERROR" | "CRITICAL"))
    .then_some(name)
}

#[derive(Default)]
struct Traceback {
    /// The frames of the exception being read.
    stack: Stack,
    frames: usize,
    /// The first exception of the chain, or of the group.
    root: String,
    root_stack: Stack,
    /// What may stand before every line: PyTorch's `[rank0]:`, or the header of a logger that logs line by line.
    prefix: String,
    /// It comes with a record, so the program has caught it and what follows is not its last words.
    logged: bool,
    may_be_main: bool,
    /// The last traceback starts at the top level of the program.
    main: bool,
    /// The exception's own line has been read, and how many lines since.
    raised: Option<usize>,
    chained: bool,
    /// Inside the members of an exception group.
    members: bool,
}

impl Traceback {
    /// The rest of a line that starts with the prefix, whatever time that now shows.
    fn unprefixed<'a>(&self, line: &'a str) -> Option<&'a str> {
        let (start, rest) = line.split_at_checked(self.prefix.len()).filter(|_| !self.prefix.is_empty())?;
        let alike = |(a, b): (u8, u8)| a == b || (a.is_ascii_digit() && b.is_ascii_digit() && self.logged);
        start.bytes().zip(self.prefix.bytes()).all(alike).then(|| rest.strip_prefix(' ').unwrap_or(rest))
    }

    fn raise(&mut self, line: &str, kind: &str, finding: &mut Finding) {
        let stack = std::mem::take(&mut self.stack);
        self.raised = Some(0);
        if self.members {
            if self.root.is_empty() && !kind.ends_with("ExceptionGroup") {
                (self.root, self.root_stack) = (kept(line), stack);
            }
            return;
        }
        if !finding.kind.is_empty() && self.root.is_empty() {
            (self.root, self.root_stack) = (std::mem::take(&mut finding.message), std::mem::take(&mut finding.stack));
        }
        finding.set_message(line);
        finding.detail.clear();
        (finding.kind, finding.stack) = (kept(kind), stack);
        finding.cause = if kind.ends_with("MemoryError") { Cause::Oom } else { Cause::Exception };
        // Gunicorn's master only repeats that a worker has failed.
        finding.echo = kind.ends_with("HaltServer");
        // Ctrl-C, or a stop signal turned into one, is no bug.
        if self.main && kind != "KeyboardInterrupt" {
            finding.severity = Severity::Terminal;
        }
    }
}

impl Reader for Traceback {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let line = match self.unprefixed(line) {
            Some("") => return Step::Part,
            Some(rest) => rest,
            None if line.starts_with("  File") => {
                // Only the heading had it.
                self.prefix.clear();
                line
            }
            None => line,
        };
        let margin = line.trim_ascii_start();
        if line.is_indented() && margin.starts_with_any(&["+-", "+ Exception Group"]) {
            self.members |= margin.starts_with("+-");
            self.raised = self.raised.filter(|_| margin.ends_with("-----------------"));
            (self.frames, self.chained) = (0, false);
            return Step::Part;
        }
        let grouped = margin.strip_prefix('|').filter(|_| line.is_indented());
        let text = grouped.map_or(line, |text| text.strip_prefix(' ').unwrap_or(text));

        if text.starts_with_any(&["During handling of the above", "The above exception was the direct"]) {
            (self.chained, self.members) = (true, self.members && grouped.is_some());
        } else if text.ends_with(TRACEBACK) || text.starts_with('╭') {
            if !std::mem::take(&mut self.chained) && grouped.is_none() && (self.raised.is_some() || self.frames > 0) {
                return Step::Over;
            }
            (self.raised, self.frames) = (None, 0);
        } else if let (Some(since), false) = (&mut self.raised, self.chained) {
            *since += usize::from(!text.is_empty());
            if grouped.is_none() && !text.is_indented() {
                let is_text = *since <= 20 && !record::is_entry(text);
                if text.starts_with_any(SQLALCHEMY_NOTES) {
                    return Step::Part;
                } else if is_text && (finding.message.ends_with(':') || finding.message.contains("validation error")) {
                    finding.add_detail(text);
                    return if text.is_empty() { Step::Foreign } else { Step::Part };
                } else if is_text && self.main && !self.logged {
                    // Nothing marks the end of a message, but little else is printed after this one.
                    finding.add_detail(text);
                }
                return Step::Foreign;
            }
            if *since > 20 && grouped.is_none() {
                return Step::Over;
            } else if !self.members {
                finding.add_detail(text);
            }
        } else if let Some((file, number, function)) = frame(text) {
            if self.frames == 0 && !self.members {
                self.main = self.may_be_main && matches!(function, "<module>" | "_run_module_as_main");
            }
            self.frames += 1;
            self.stack.push_inner(origin(file), Frame::new(function, file).at_line(number));
        } else if self.frames == 0 && text.contains(":in `") {
            // Ruby once had the same heading.
            finding.severity = Severity::Harmless;
            return Step::Over;
        } else if !text.is_indented() && !text.starts_with(['│', '╰']) {
            let Some(kind) = exception_type(text) else { return Step::Foreign };
            self.chained = false;
            self.raise(text, kind, finding);
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        if finding.kind.is_empty() {
            finding.stack = std::mem::take(&mut self.stack);
        }
        if !self.root.is_empty() {
            finding.stack.descend(std::mem::take(&mut self.root_stack));
            if !finding.message.contains(self.root.after(": ").unwrap_or(&self.root)) {
                finding.remark("caused by ", &self.root);
            }
        }
    }

    fn quoted(&mut self) {
        self.may_be_main = false;
    }
}

/// The threads that `faulthandler` lists, each innermost frame first.
#[derive(Default)]
struct Fault {
    current: bool,
}

impl Reader for Fault {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        if line.ends_with("(most recent call first):") {
            self.current = line.starts_with_any(&["Current thread", "Stack"]);
        } else if let Some((file, number, function)) = frame(line) {
            if self.current {
                finding.stack.push_outer(origin(file), || Frame::new(function, file).at_line(number));
            }
        } else if exception_type(line).is_some_and(|name| name.ends_with("Error")) {
            finding.remark("", line);
        } else if !line.is_indented()
            && !line.starts_with_any(&["Extension modules", "Python runtime", "Current thread"])
        {
            return Step::Foreign;
        }
        Step::Part
    }
}
