//! The JVM: exceptions and their causes, the virtual machine's own crashes, and failures to launch.

use super::exception::{self, Chain};
use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity, record};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Jvm,
    anchors: &["at ", "Exception in thread", "# There is insufficient", "APPLICATION FAILED", "no main manifest"],
    literals: &["rror"],
    in_records: &[],
    obituaries: &[
        "Application run failed",
        "Application startup failed",
        "Failed to start application",
        "Failed to start quarkus",
        "Error starting Micronaut",
        "fatal error in thread",
        "fatal exception",
        "Fatal error",
        "exception in thread [main]",
        "exception in thread main",
    ],
    open,
};

const LAUNCH_FAILURES: &[&str] = &[
    "Error: Could not find or load main class",
    "Error: Unable to access jarfile",
    "Error: Unable to initialize main class",
    "Error: Invalid or corrupt jarfile",
    "Error: LinkageError occurred",
    "Error: Main method not found",
    "Error occurred during initialization of",
    "no main manifest attribute",
];

const LIBRARIES: &[&str] = &[
    "java.",
    "javax.",
    "jakarta.",
    "jdk.",
    "sun.",
    "com.sun.",
    "kotlin",
    "scala.",
    "clojure.",
    "groovy.",
    "akka.",
    "reactor.",
    "ch.qos.",
    "com.fasterxml.",
    "com.google.common.",
    "com.mysql.",
    "com.zaxxer.",
    "io.grpc.",
    "io.micronaut.",
    "io.netty.",
    "io.quarkus.",
    "io.vertx.",
    "okhttp3.",
    "org.apache.catalina.",
    "org.apache.commons.",
    "org.apache.coyote.",
    "org.apache.http.",
    "org.apache.kafka.clients.",
    "org.apache.kafka.common.",
    "org.apache.logging.",
    "org.apache.tomcat.",
    "org.codehaus.",
    "org.eclipse.jetty.",
    "org.flywaydb.",
    "org.hibernate.",
    "org.postgresql.",
    "org.slf4j.",
    "org.springframework.",
];

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if frame(line).is_some() {
        return exception::open_at_frame::<Trace>(opening, frame);
    }
    if let Some((thread, thrown)) = line.strip_prefix("Exception in thread \"").and_then(|rest| rest.split_once('"')) {
        // Threads that die together print their names first, and their exceptions after.
        let thrown =
            thrown.rsplit_once("Exception in thread \"").and_then(|(_, last)| last.after("\"")).unwrap_or(thrown);
        let finding = exception::uncaught(thrown.trim_ascii_start());
        return Some(Opened::new(if thread == "main" { finding } else { finding.in_thread() }, Trace::default()));
    }
    if let Some(thrown) = line.after_any_prefix(&["Terminating due to ", "Aborting due to ", "Exception: ", ""])
        && thrown.starts_with("java.lang.OutOfMemoryError")
    {
        let finding = exception::uncaught(thrown.until(" thrown from"));
        return Some(match line.contains(" due to ") || line.ends_with("\"main\"") {
            true => Opened::line(finding),
            false if line.starts_with("Exception: ") => Opened::line(finding.in_thread()),
            false => Opened::new(Finding { severity: Severity::Fatal, certain: false, ..finding }, Trace::default()),
        });
    }
    if line.starts_with("# A fatal error has been detected by the Java") {
        let aborted = opening.before().take(2).any(|line| line.starts_with("Aborting due to"));
        return Some(Opened::new(Finding::death(Cause::Fatal, "").echoing(aborted), ErrorReport::default()));
    }
    if let Some(reason) = line.strip_prefix("# ").filter(|rest| rest.starts_with("There is insufficient memory")) {
        return Some(Opened::new(Finding::death(Cause::Oom, reason).of_kind("native memory"), ErrorReport::default()));
    }
    if line == "APPLICATION FAILED TO START" {
        return Some(Opened::new(Finding::death(Cause::Fatal, line), FailureAnalysis::default()));
    }
    if line.starts_with("Error: Could not create the Java Virtual Machine") {
        let mut finding = Finding::new(Severity::Fatal, Cause::Fatal, &line["Error: ".len()..]);
        finding.remark("", opening.before().next().unwrap_or_default());
        return Some(Opened::new(finding, Launcher).reaching_back(1));
    }
    line.starts_with_any(LAUNCH_FAILURES)
        .then(|| Opened::new(Finding::new(Severity::Fatal, Cause::Fatal, line), Launcher))
}

/// The method and source of `at java.base/java.lang.Thread.run(Thread.java:840) ~[jar]`.
fn frame(line: &str) -> Option<(&str, &str)> {
    let (method, rest) = line.trim_ascii_start().strip_prefix("at ")?.split_at_byte(b'(')?;
    let (source, _) = rest.split_at_byte(b')')?;
    let is_source = source.split_number().is_some()
        || source.ends_with_any(&[".java", ".kt", ".scala", "Native Method", "Unknown Source", "<generated>"]);
    (is_source && !method.ends_with(' ')).then_some((method, source))
}

#[derive(Default)]
struct Trace {
    chain: Chain,
    /// The frames are those of a suppressed exception, or of one that only wraps the root.
    aside: bool,
}

impl Reader for Trace {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let text = line.trim_ascii_start();
        if let Some((method, source)) = frame(text) {
            let generated = method.contains("$$") || source.starts_with('<');
            let method = method.base_name();
            let origin = Origin::of(self.aside || generated, method.starts_with_any(LIBRARIES));
            self.chain.frame(origin, || Frame::new(method, if source.contains(' ') { "" } else { source }));
        } else if let Some(cause) = text.strip_prefix("Caused by: ") {
            self.aside &= line.is_indented();
            if !self.aside {
                self.chain.caused_by(cause, finding);
            }
        } else if text.starts_with_any(&["Suppressed: ", "Wrapped by: "]) {
            self.aside = true;
        } else if finding.kind.is_empty() && !self.chain.is_framed() && exception::split(text).is_some() {
            exception::raise(finding, text);
        } else if !(text.starts_with_any(&["... ", "at ", "[CIRCULAR"]) || (self.aside && line.is_indented())) {
            // Reactor explains itself, unindented, in the middle of a trace.
            let explains = self.aside && text.starts_with_any(&["Error has been", "Original Stack", "Assembly trace"]);
            self.aside &= !text.starts_with("Original Stack");
            return if explains { Step::Part } else { self.chain.stray(line) };
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        self.chain.finish(finding);
    }
}

/// The head of an `hs_err` file, which the virtual machine also prints.
#[derive(Default)]
struct ErrorReport {
    frame_follows: bool,
}

impl Reader for ErrorReport {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let Some(text) = line.strip_prefix('#').map(str::trim_ascii_start) else { return Step::Foreign };
        if std::mem::replace(&mut self.frame_follows, text == "Problematic frame:") {
            // `V  [libjvm.so+0xed2f94]  Unsafe_PutLong+0x124`, or `J 812 c2 com.example.Codec.read(I)J (9 bytes) @ …`.
            let (library, symbol) = text.after("[").and_then(|rest| rest.split_once(']')).unwrap_or_default();
            let method = text.split(' ').find(|word| word.contains('('));
            let (library, function) = (library.until("+0x"), method.unwrap_or(symbol.trim()).until("+0x").until("("));
            finding.stack.push_outer(Origin::Application, || Frame::new(function, library));
            finding.remark("in ", text.get(1..).unwrap_or_default());
        } else if finding.message.is_empty() && !text.is_empty() {
            finding.kind = text.until(" (").to_owned();
            finding.cause = if text.starts_with("SIG") { Cause::Signal } else { Cause::Fatal };
            finding.set_message(&["fatal error in the Java Runtime Environment: ", text.until(", pid=")].concat());
        } else if text.starts_with_any(&["fatal error", "Native memory", "Cannot create", "assert(", "guarantee("]) {
            finding.add_detail(text);
        }
        Step::Part
    }
}

/// Spring Boot's description of why it could not start, and the action that it suggests.
#[derive(Default)]
struct FailureAnalysis {
    advising: bool,
}

impl Reader for FailureAnalysis {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        match line {
            "" => {}
            _ if record::is_entry(line) => return Step::Over,
            _ if self.advising => return Step::Last,
            "Action:" => self.advising = true,
            _ if line == "Description:" || line.starts_with("***") => {}
            _ if finding.headline.is_empty() => {
                finding.headline = std::mem::take(&mut finding.message);
                finding.set_message(line);
            }
            _ => finding.add_detail(line),
        }
        Step::Part
    }
}

/// The launcher gives its reason on the next line.
struct Launcher;

impl Reader for Launcher {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        if line.starts_with("Error: A fatal exception") {
            return Step::Last;
        }
        if !(line.is_indented() || line.starts_with("Caused by: ") || finding.message.contains("initialization of")) {
            return Step::Over;
        }
        finding.remark("", line);
        Step::Last
    }
}
