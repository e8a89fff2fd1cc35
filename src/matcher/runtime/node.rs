//! Node, Deno and Bun: uncaught exceptions and rejections, logged errors, and V8's fatal errors.

use super::exception::{self, Chain};
use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Node,
    anchors: &["at ", "^", "# Fatal"],
    literals: &["rror", "ERRO"],
    in_records: &["FATAL ERROR"],
    obituaries: &[
        "ncaught exception",
        "ncaught Exception",
        "ncaughtException",
        "nhandledRejection:",
        "[ExceptionHandler]",
    ],
    open,
};

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if frame(line).is_some() {
        return exception::open_at_frame::<Trace>(opening, frame);
    }
    if line.ends_with('^') && line.trim_ascii_start().bytes().all(|byte| byte == b'^') {
        // What nobody caught is introduced by its place, that line of source, and a pointer into it.
        let place = opening.before().nth(1).filter(|place| !place.contains(' '))?;
        let site = Some(Frame::new("", place)).filter(|site| site.line.is_some())?;
        let mut finding = Finding::new(Severity::Terminal, Cause::Exception, "");
        finding.site = (origin(place) != Origin::Runtime).then_some(site);
        return Some(Opened::new(finding, Trace::default()).reaching_back(2));
    }
    if let Some(thrown) = line.strip_prefix("error: Uncaught ") {
        let finding = exception::uncaught(thrown.trim_start_matches("(in promise) "));
        return Some(Opened::new(finding, Trace::default()));
    }
    let reason =
        line.strip_prefix("FATAL ERROR: ").filter(|reason| reason.contains_any(&["Allocation failed", "v8::"]));
    let reason = reason.or_else(|| line.strip_prefix("# ").filter(|reason| reason.starts_with("Fatal ")))?;
    let exhausted = reason.contains_any(&["out of memory", "OOM"]);
    let reason = if reason.starts_with("Fatal error in") { "" } else { reason };
    Some(Opened::new(Finding::death(if exhausted { Cause::Oom } else { Cause::Fatal }, reason), FatalError))
}

/// The function and place of `at async Cart.add (/app/cart.js:3:21)` or `at /app/cart.js:3:21`.
fn frame(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_ascii_start().strip_prefix("at ")?.trim_end_matches([',', '{', ' ']);
    let text = text.strip_prefix("async ").unwrap_or(text);
    let (function, place) = match text.strip_suffix(')') {
        Some(call) => {
            call.split_at_byte(b'(').and_then(|(function, place)| Some((function.strip_suffix(' ')?, place)))?
        }
        None => ("", text),
    };
    let has_column = place.split_number().is_some_and(|(line, _)| line.split_number().is_some());
    (has_column || matches!(place, "<anonymous>" | "native")).then_some((function, place))
}

fn origin(place: &str) -> Origin {
    // Before version 16, built-in modules were bare file names.
    let built_in = place.starts_with_any(&["node:", "internal/", "ext:", "<"]) || !place.contains(['/', '\\']);
    Origin::of(built_in, place.contains("node_modules"))
}

#[derive(Default)]
struct Trace {
    chain: Chain,
    /// Inside the braces that hold the error's properties.
    in_properties: bool,
}

impl Reader for Trace {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let text = line.trim_ascii_start();
        if let Some((function, place)) = frame(text) {
            let function = function.until(" [as ");
            let function = if function.ends_with("<anonymous>") { "" } else { function };
            self.chain.frame(origin(place), || Frame::new(function, place));
        } else if line.starts_with_any(&["Node.js v", "Bun v"]) {
            (finding.severity, finding.certain) = (Severity::Terminal, true);
            return Step::Last;
        } else if finding.message.is_empty() && !self.chain.is_framed() && !text.is_empty() {
            let bracketed = text.strip_prefix('[').and_then(|text| text.trim_end_matches(" {").strip_suffix(']'));
            exception::raise(finding, bracketed.unwrap_or(text));
        } else if self.in_properties && (line.is_indented() || line == "}") {
            self.in_properties = line != "}";
            if let Some((_, cause)) = exception::split(text).filter(|(before, _)| !before.contains(['\'', '"', '`'])) {
                self.chain.caused_by(cause.trim_end_matches(" {"), finding);
            }
            return Step::Part;
        } else if !text.starts_with_any(&["at ", "... ", "Emitted 'error'", "(Use `node", "}"]) {
            return self.chain.stray(line);
        }
        self.in_properties |= line.ends_with(" {");
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        self.chain.finish(finding);
    }
}

/// V8's own frames follow, and they are the same for every program.
struct FatalError;

impl Reader for FatalError {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let text = line.trim_ascii_start();
        if let Some(reason) = text.strip_prefix('#') {
            if finding.message.is_empty() {
                finding.set_message(reason);
            }
        } else if !text.starts_with("-----") && !text.split_once(": ").is_some_and(|(number, _)| number.is_number()) {
            return Step::Foreign;
        }
        Step::Part
    }
}
