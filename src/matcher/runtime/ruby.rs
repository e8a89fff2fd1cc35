//! Ruby: uncaught exceptions and their causes, the backtraces that tools and loggers print, and the interpreter's bugs.

use super::exception::{self, Chain};
use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Ruby,
    anchors: &[],
    literals: &[":in ", "[BUG", "rror"],
    in_records: &[],
    obituaries: &["failed to load command", " aborted!", "Unable to load application"],
    open,
};

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if opening.record.is_some() {
        return None;
    }
    if let Some((place, reason)) = line.around("[BUG] ").filter(|(place, _)| !place.trim_end().contains(' ')) {
        let signalled = reason.starts_with_any(&["Segm", "Abort", "Bus", "Illegal"]);
        let mut finding = Finding::death(if signalled { Cause::Signal } else { Cause::Fatal }, &line[place.len()..]);
        finding.site = Some(Frame::new("", place.trim_end_matches([':', ' '])));
        finding.certain = !place.is_empty();
        return Some(Opened::new(finding.of_kind(reason.until(" at ")), BugReport));
    }
    if let Some((place, message, class)) = raised(line) {
        let threaded = opening.before().next().is_some_and(|lead| lead.ends_with("(report_on_exception is true):"));
        let mut finding = Finding::new(Severity::Terminal, Cause::Exception, message);
        exception::classify(&mut finding, class);
        let mut trace = Trace::default();
        trace.push(place, &mut finding);
        return Some(
            Opened::new(if threaded { finding.in_thread() } else { finding }, trace).reaching_back(threaded.into()),
        );
    }
    frame(line)?;
    exception::open_at_frame::<Trace>(opening, frame)
}

/// The place and method of `from app.rb:4:in 'Cart#total'`.
fn frame(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_ascii_start();
    let (place, method) = text.strip_prefix("from ").unwrap_or(text).around(":in ")?;
    (!place.contains(' ')).then_some((place, method.strip_circumfix(['`', '\''], '\'')?))
}

/// The frame, the rest, and the type in `app.rb:4:in 'total': message (Type)`.
fn raised(line: &str) -> Option<(&str, &str, &str)> {
    let (rest, class) = line.strip_suffix(')')?.rsplit_once(" (")?;
    let (place, _) = match rest.split_once("': ") {
        Some((call, message)) if frame(&rest[..=call.len()]).is_some() => (&rest[..=call.len()], message),
        _ => rest.split_once(": ").filter(|(file, _)| {
            class.ends_with("Error") && !file.contains(' ') && (file.contains(".rb") || file.ends_with("ruby"))
        })?,
    };
    let is_class = class.starts_with(char::is_uppercase) && !class.contains(' ') || class == "fatal";
    (is_class && !line.is_indented()).then(|| (place, &line[place.len() + 2..], class))
}

fn origin(place: &str) -> Origin {
    Origin::of(place.starts_with("<internal"), place.contains_any(&["/gems/", "/lib/ruby/", "/bundle/", "/local/bin/"]))
}

#[derive(Default)]
struct Trace(Chain);

impl Trace {
    fn push(&mut self, line: &str, finding: &mut Finding) {
        match frame(line) {
            Some((place, method)) => self.0.frame(origin(place), || Frame::new(method, place)),
            None => finding.site = Some(Frame::new("", line)),
        }
    }
}

impl Reader for Trace {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        if let Some((place, message, class)) = raised(line) {
            if message == finding.message {
                // The thread that waited for this one raises it again.
                return Step::Over;
            }
            self.0.caused_by(&[class, ": ", message.rsplit_once(" (").unwrap_or_default().0].concat(), finding);
            self.push(place, finding);
        } else if frame(line).is_some() {
            self.push(line, finding);
        } else if !line.is_indented() && !line.starts_with_any(&["Did you mean?", "Tasks: TOP", "(See full", "> "]) {
            // The first frame comes before the message, so only a later one can show where that ends.
            return if exception::split(line).is_some() { Step::Over } else { Step::Unsure };
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        self.0.finish(finding);
    }
}

/// Thousands of lines, of which only the backtrace matters. It has the innermost frame last.
struct BugReport;

impl Reader for BugReport {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        if let Some((place, method)) = frame(line) {
            finding.stack.push_inner(origin(place), Frame::new(method, place));
        } else if line.starts_with("-- Control frame") {
            finding.certain = true;
        } else if !line.is_indented()
            && !line.starts_with_any(&["ruby ", "-- ", "c:", "* ", "/", "[0x", "Total ractor", "Ruby thread"])
            && !line
                .split_once('-')
                .is_some_and(|(address, _)| address.len() > 4 && u64::from_str_radix(address, 16).is_ok())
        {
            return Step::Foreign;
        }
        Step::Part
    }
}
