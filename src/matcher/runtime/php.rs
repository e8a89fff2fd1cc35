//! PHP: fatal errors and uncaught exceptions. They end a script, but under a server only one request.

use super::{Format, Opened, Opening, Reader, Step, exception};
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Php,
    anchors: &["In "],
    literals: &["rror"],
    in_records: &["PHP "],
    obituaries: &[],
    open,
};

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if let Some(site) = console_site(line) {
        let finding = Finding { site: Some(site), ..Finding::new(Severity::Harmless, Cause::Exception, "") };
        return Some(Opened::new(finding, Console::default()));
    }
    let (lead, error) = match line.after_any_prefix(&["Fatal error: ", "Parse error: "]) {
        Some(error) if error.starts_with("Uncaught ") || error.contains(" on line ") => ("", error),
        _ if line.contains("PHP ") => line.around("PHP Fatal error: ").or_else(|| line.around("PHP Parse error: "))?,
        _ => return None,
    };
    // nginx repeats what FPM has already logged.
    let served =
        lead.contains_any(&["PHP message: ", "said into stderr", "[php", "[:error]"]) && !lead.contains("FastCGI");
    let dated = lead.starts_with('[') && lead.ends_with("] ") && lead.len() < 50;
    let mut finding = Finding::death(Cause::Fatal, "");
    match lead {
        // With the settings of the official image, it is both logged and displayed.
        "" => finding.echo = !line.starts_with("PHP "),
        _ if served => (finding.severity, finding.certain) = (Severity::Recovered, false),
        _ if dated => finding = finding.in_thread(),
        _ => return None,
    }

    // Apache keeps the whole report on one line.
    let mut lines = error.trim_ascii_start().trim_end_matches('"').split("\\n");
    let error = lines.next().unwrap_or_default();
    let located = error.rsplit_once(" in ").filter(|(_, place)| place.contains(".ph") || place.contains(" on line "));
    let (error, place) = located.unwrap_or((error, ""));
    let (file, number) = place.around(" on line ").unwrap_or((place, ""));
    finding.site = Some(Frame::new("", file).at_line(number.until(",")));
    if let Some(thrown) = error.strip_prefix("Uncaught ") {
        finding.cause = Cause::Exception;
        exception::classify(&mut finding, thrown);
    } else {
        let exhausted = error.starts_with_any(&["Allowed memory size", "Out of memory"]);
        finding.cause = if exhausted { Cause::Oom } else { Cause::Fatal };
    }
    finding.set_message(error);
    let mut trace = Trace { place: finding.site.clone(), wrapper: false };
    lines.for_each(|line| _ = trace.read(line, &mut finding));
    Some(Opened::new(finding, trace).without_headline())
}

/// Each line names a function and the place that called it, so a function's own place is on the line before.
struct Trace {
    place: Option<Frame>,
    /// The root cause comes first, and this is one of the exceptions that wrap it.
    wrapper: bool,
}

impl Reader for Trace {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let line = line.after("said into stderr: \"").map_or(line, |quoted| quoted.trim_end_matches('"'));
        let numbered = line.strip_prefix('#').and_then(|rest| rest.split_once(' ')).filter(|(n, _)| n.is_number());
        if let Some((_, call)) = numbered {
            let (caller, function) = call.split_once(": ").unwrap_or_default();
            if let Some(place) = self.place.take().filter(|_| !self.wrapper) {
                let origin = Origin::of(place.file.is_empty(), place.file.contains("/vendor/"));
                finding
                    .stack
                    .push_outer(origin, || Frame { function: Frame::new(function.until("("), "").function, ..place });
            }
            let located = caller.strip_suffix(')').and_then(|caller| caller.rsplit_once('('));
            self.place = located.map(|(file, number)| Frame::new("", file).at_line(number));
        } else if let Some(wrapper) = line.strip_prefix("Next ") {
            self.wrapper = true;
            finding.remark("wrapped in ", wrapper.rsplit_once(" in ").map_or(wrapper, |(thrown, _)| thrown));
        } else if line.starts_with("  thrown in ") {
            return Step::Last;
        } else if line != "Stack trace:" {
            return if finding.cause == Cause::Exception && !finding.has_frames() {
                Step::Unsure
            } else {
                Step::Foreign
            };
        }
        Step::Part
    }
}

/// The place in `In Kernel.php line 79:`.
fn console_site(line: &str) -> Option<Frame> {
    let (file, number) = line.strip_circumfix("In ", ':')?.around(" line ")?;
    (file.ends_with(".php") && number.is_number()).then(|| Frame::new("", file).at_line(number))
}

/// What Symfony's console, and so Laravel's `artisan`, prints as a command fails: a place and an indented message for
/// each exception, the root cause last.
#[derive(Default)]
struct Console {
    in_cause: bool,
}

impl Reader for Console {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        if let Some(site) = console_site(line) {
            (finding.site, self.in_cause) = (Some(site), true);
        } else if !line.is_indented() {
            return if line.is_empty() { Step::Foreign } else { Step::Over };
        } else if self.in_cause {
            finding.remark("caused by ", line);
        } else {
            (finding.severity, finding.certain) = (Severity::Terminal, true);
            finding.say(line);
        }
        Step::Part
    }
}
