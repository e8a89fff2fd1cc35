//! .NET and Mono: unhandled exceptions and their inner ones, stack overflows, and failing fast.

use super::exception::{self, Chain};
use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::Finding;
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Dotnet,
    anchors: &["at ", "Unhandled ", "Stack overflow", "Process ", "Out of memory.", "You must install"],
    literals: &["rror", "ERRO"],
    in_records: &["UNHANDLED"],
    obituaries: &["terminated unexpectedly", "Hosting failed to start", "Application startup exception", "StopHost"],
    open,
};

const LIBRARIES: &[&str] = &[
    "System.",
    "Microsoft.",
    "Interop",
    "Internal.",
    "Npgsql.",
    "Newtonsoft.",
    "Serilog.",
    "Grpc.",
    "Polly.",
    "lambda_",
];

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if frame(line).is_some() {
        return exception::open_at_frame::<Trace>(opening, frame);
    }
    let finding = if let Some(thrown) = line.after_any_prefix(&["Unhandled exception.", "Unhandled Exception:"]) {
        exception::uncaught(thrown.trim_ascii_start())
    } else if let Some(thrown) = line.strip_prefix("[ERROR] FATAL UNHANDLED EXCEPTION: ") {
        exception::uncaught(thrown).echoing(true)
    } else if let Some(reason) = line.after_any_prefix(&["Fatal error.", "Process terminated."]) {
        Finding::death(Cause::Fatal, reason).of_kind("fail fast")
    } else if line == "Stack overflow." || line.starts_with("Process is terminat") && line.contains("StackOverflow") {
        Finding::death(Cause::Fatal, line).of_kind("stack overflow")
    } else if line == "Out of memory." || line.starts_with("Process is terminat") && line.contains("OutOfMemory") {
        return Some(Opened::line(Finding::death(Cause::Oom, line)));
    } else if line.starts_with("You must install or update .NET") {
        Finding::death(Cause::Fatal, line)
    } else {
        return None;
    };
    Some(Opened::new(finding, Trace::default()))
}

/// The method and source of `at Shop.Cart.Add(Item item) in /src/Cart.cs:line 38`.
fn frame(line: &str) -> Option<(&str, &str)> {
    let (method, rest) = line.trim_ascii_start().strip_prefix("at ")?.split_at_byte(b'(')?;
    let (parameters, after) = rest.rsplit_once(')')?;
    let is_dotnet = match after.after(" in ") {
        Some(_) => true,
        // Node has a space before its bracket, and the JVM a line number inside it.
        None => !method.contains(' ') && method.contains('.') && !parameters.contains(':') && !after.contains('['),
    };
    is_dotnet.then(|| {
        (method.trim_ascii_end(), after.after(" in ").filter(|file| !file.starts_with('<')).unwrap_or_default())
    })
}

/// An inner exception comes before the frames, and its own frames come first.
#[derive(Default)]
struct Trace(Chain);

impl Reader for Trace {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let text = line.trim_ascii_start();
        if let Some((method, source)) = frame(text) {
            let (file, number) = source.around(":line ").unwrap_or((source, ""));
            let origin = Origin::of(method.starts_with("System.Environment.Fail"), method.starts_with_any(LIBRARIES));
            self.0.frame(origin, || Frame::new(method, file).at_line(number));
        } else if let Some(inner) = text.strip_prefix("---> ").filter(|_| !self.0.is_framed()) {
            self.0.caused_by(inner, finding);
        } else if finding.message.is_empty() && !text.is_empty() {
            exception::raise(finding, text);
        } else if !(text.starts_with_any(&["---", "at ", "Repeat", "Exception data:"])
            || self.0.is_framed() && line.starts_with("    "))
        {
            return self.0.stray(line);
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        self.0.finish(finding);
    }
}
