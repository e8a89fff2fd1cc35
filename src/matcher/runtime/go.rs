//! Go: panics, runtime errors and signals, the recoveries of common servers, and the stacks that loggers print.

use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::finding::kept;
use crate::matcher::mask::mask;
use crate::matcher::record::{self, Level};
use crate::matcher::stack::{Frame, Origin, Stack};
use crate::matcher::text::{Text, clip};
use crate::matcher::{Finding, MAX_KEPT_LINE, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Go,
    anchors: &["goroutine ", "SIG", "/", "flag provided", "unknown flag"],
    literals: &["anic", "PANI", "rror"],
    in_records: &["anic", "PANI"],
    obituaries: &[],
    open,
};

/// How servers and their middleware say that they have caught a panic. The value follows.
const RECOVERIES: &[&str] = &[
    "panic recovered",
    "Panic recovered",
    "[PANIC RECOVER]",
    "ecovered from panic",
    "ecovered from a panic",
    "ecovery from panic",
    "ecovered panic",
    "ecover from panic",
    "ecovering from panic",
];

const LIBRARIES: &[&str] = &[
    "k8s.io/apimachinery/",
    "k8s.io/client-go/",
    "k8s.io/klog",
    "k8s.io/component-base/",
    "sigs.k8s.io/controller-runtime/",
    "golang.org/x/",
    "google.golang.org/",
    "go.uber.org/zap",
    "github.com/sirupsen/logrus",
    "github.com/rs/zerolog",
    "github.com/go-logr/",
    "github.com/go-kit/log",
    "github.com/golang/glog",
    "github.com/pkg/errors",
    "github.com/gin-gonic/",
    "github.com/labstack/echo",
    "github.com/go-chi/",
    "github.com/grpc-ecosystem/",
    "github.com/spf13/cobra",
];

/// The top folders of the standard library. A module's own name need not have a dot, so that alone cannot tell.
const STANDARD: &[&str] = &[
    "archive",
    "bufio",
    "bytes",
    "compress",
    "container",
    "context",
    "crypto",
    "database",
    "encoding",
    "errors",
    "flag",
    "fmt",
    "hash",
    "html",
    "image",
    "io",
    "iter",
    "log",
    "maps",
    "math",
    "mime",
    "net",
    "os",
    "path",
    "reflect",
    "regexp",
    "slices",
    "sort",
    "strconv",
    "strings",
    "sync",
    "syscall",
    "testing",
    "text",
    "time",
    "unicode",
];

fn open(opening: &Opening) -> Option<Opened> {
    let line = opening.line;
    if let Some(value) = line.strip_prefix("panic: ") {
        return Some(Opened::new(unconfirmed(Cause::Panic, value), Goroutines::dying()));
    }
    if let Some(reason) = line.strip_prefix("fatal error: ") {
        let exhausted = reason.contains_any(&["out of memory", "cannot allocate memory"]);
        let finding = unconfirmed(if exhausted { Cause::Oom } else { Cause::Fatal }, reason);
        return Some(explained(finding.of_kind(&if exhausted { "memory".into() } else { mask(reason) }), opening));
    }
    if let Some((signal, _)) = line.strip_prefix("SIG").and_then(|rest| rest.split_once(": "))
        && signal.bytes().all(|byte| byte.is_ascii_uppercase())
    {
        // After a failed assertion in C, this is the second report of one death.
        let finding = Finding::new(Severity::Harmless, Cause::Signal, line).of_kind(signal).echoing(signal == "ABRT");
        return Some(explained(finding, opening));
    }
    if line.starts_with_any(&["flag provided but not defined: ", "unknown flag: "]) {
        // The usage that follows can be longer than the last lines reach.
        return Some(Opened::line(Finding::new(Severity::Error, Cause::Exit, line)));
    }
    if is_goroutine(line) {
        return Some(open_at_goroutine(opening));
    }
    if line.starts_with('\t') && location(line).is_some() {
        // zap and pkg/errors print frames with no heading.
        let function = opening.before().next().filter(|function| !function.contains([' ', '\t']))?;
        let mut finding = Finding::new(Severity::Harmless, Cause::Panic, "");
        let mut reader = Goroutines { state: State::Frames, ..Goroutines::default() };
        reader.read(function, &mut finding);
        reader.read(line, &mut finding);
        return Some(Opened::new(finding, reader).reaching_back(1));
    }
    open_caught(opening)
}

/// Anyone can print `panic:`. The goroutine that follows shows that it was the runtime.
fn unconfirmed(cause: Cause, message: &str) -> Finding {
    let message = message.until(" [recovered");
    Finding { certain: true, ..Finding::new(Severity::Fatal, cause, message).of_kind(kind_of(message)) }
}

/// The runtime may give its reason before it says that it is dying.
fn explained(mut finding: Finding, opening: &Opening) -> Opened {
    let is_reason = |line: &&str| line.starts_with_any(&["runtime: ", "runtime/cgo: ", "unexpected fault"]);
    let reasons = || opening.before().take_while(is_reason);
    finding.remark("", reasons().last().unwrap_or_default());
    Opened::new(finding, Goroutines::dying()).reaching_back(reasons().count())
}

/// A program's own panic values are free text, so only the runtime's are told apart.
fn kind_of(value: &str) -> &'static str {
    let known = ["nil pointer", "index out of", "slice bounds", "by zero", "nil map", "closed channel", "conversion"];
    known.into_iter().find(|kind| value.contains(kind)).unwrap_or("panic")
}

fn open_at_goroutine(opening: &Opening) -> Opened {
    // An unfinished line of standard output can end up in front of `panic:`.
    let mut earlier = opening.before().enumerate().skip_while(|(_, line)| line.starts_with("[signal "));
    if let Some((at, line)) = earlier.next()
        && opening.follows_blank()
        && let Some(value) = line.after("panic: ").or_else(|| line.after("fatal error: "))
    {
        let (mut finding, mut reader) = (unconfirmed(Cause::Panic, value), Goroutines::dying());
        reader.read(opening.line, &mut finding);
        return Opened::new(finding, reader).reaching_back(at + 1);
    }
    let lead = record::message_of(opening.before().next().unwrap_or_default());
    let reader = Goroutines { state: State::Frames, lead, ..Goroutines::default() };
    Opened::new(Finding::new(Severity::Harmless, Cause::Panic, ""), reader)
}

/// A panic that some handler has logged.
fn open_caught(opening: &Opening) -> Option<Opened> {
    let message = &*opening.message;
    let is_error = opening.record.is_some() && !opening.is_aside();
    if !message.contains_any(&["anic", "PANIC"]) {
        return None;
    }
    let has_stack =
        opening.record.is_some_and(|record| record.level > Level::Info && record.stack.raw.contains("panic"));
    let said = |phrase| message.around(phrase).filter(|(before, _)| !before.contains(['"', '\'']));
    // Unless it is stated beyond doubt, it takes frames to make it a finding.
    let (severity, stated, value) = if let Some((before, value)) = said("panic serving ") {
        (Severity::Recovered, !before.strip_suffix("http: ").unwrap_or(before).contains(": "), value.after(": ")?)
    } else if let Some((before, value)) = RECOVERIES.iter().find_map(|phrase| said(phrase)) {
        (Severity::Recovered, is_error && is_subject(before, value), value)
    } else if let Some((before, value)) = said("Observed a panic") {
        // Kubernetes' handler logs this and then, by default, panics again.
        (Severity::Thread, is_error && is_subject(before, value), value.trim_start_matches(" in reconciler"))
    } else if let Some(value) = opening.line.strip_prefix(" panic: ") {
        // chi's recoverer.
        (Severity::Recovered, false, value)
    } else {
        has_stack.then_some((Severity::Thread, false, ""))?
    };
    let value = value.trim_start_matches([':', ' ', ']', ',', '-']).until(" goroutine ");
    // klog prints the value twice: `%#v (%v)`.
    let value = value.strip_suffix(')').and_then(|both| both.after("} (").or(both.after("\" ("))).unwrap_or(value);
    let field = opening.record.map(|record| record.panic.text()).unwrap_or_default();
    let value = if field.is_empty() { value } else { &field };

    let finding = Finding::new(if stated { severity } else { Severity::Harmless }, Cause::Panic, value);
    let state = if message.ends_with("[running]:") { State::Frames } else { State::Message };
    let reader = Goroutines { state, caught: Some(severity), ..Goroutines::default() };
    Some(Opened::new(finding.of_kind(kind_of(value)), reader).without_headline())
}

/// Whether a phrase is what its message is about, given the text on either side, and not part of some other sentence.
fn is_subject(before: &str, after: &str) -> bool {
    before.split(' ').count() <= 2
        && (after.is_empty() || after.starts_with_any(&[":", ",", ".", "]", " in ", " while "]))
}

fn is_goroutine(line: &str) -> bool {
    let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    line.strip_prefix("goroutine ").is_some_and(numbered) && line.ends_with("]:")
}

/// The `file:line` of a frame's second line.
fn location(line: &str) -> Option<&str> {
    let text = line.trim_ascii_start();
    let (place, rest) = text.split_at_byte(b' ').unwrap_or((text, ""));
    let (file, _) = place.split_number()?;
    (file.ends_with_any(&[".go", ".s"]) || rest.starts_with("+0x") || file.starts_with(['<', '?', '_']))
        .then_some(place)
}

/// The name in a frame's first line, which has arguments if the runtime printed it and none if a logger did.
fn function(line: &str) -> Option<&str> {
    let name = if line.ends_with(')') { &line[..memchr::memrchr(b'(', line.as_bytes())?] } else { line };
    let is_name = name.split_at_byte(b'.').is_some() && memchr::memchr3(b' ', b'"', b'=', name.as_bytes()).is_none();
    (is_name || name == "panic").then_some(name)
}

fn origin(function: &str, location: &str) -> Origin {
    let function = function.after("/vendor/").unwrap_or(function);
    let (root, _) = function.split_at_byte(b'/').or_else(|| function.split_at_byte(b'.')).unwrap_or((function, ""));
    Origin::of(
        matches!(root, "runtime" | "internal" | "panic") || location.starts_with(['<', '_']),
        STANDARD.contains(&root) || function.starts_with_any(LIBRARIES),
    )
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Message,
    /// The scheduler's own stack, which comes before the goroutine at fault.
    SystemStack,
    Frames,
    /// The other goroutines, and the registers.
    Rest,
}

#[derive(Default)]
struct Goroutines {
    state: State,
    /// The runtime is printing this as it ends the process.
    dying: bool,
    /// What it is once it has frames, for a panic that a handler has caught.
    caught: Option<Severity>,
    /// The line before the frames: the message, if a caught panic has no other.
    lead: String,
    /// The first line of the frame being read.
    function: String,
    interrupted: bool,
}

impl Goroutines {
    fn dying() -> Self {
        Self { dying: true, ..Self::default() }
    }

    fn begin_goroutine(&mut self, header: &str, finding: &mut Finding) -> Step {
        if self.interrupted && !self.dying && self.state != State::Message {
            return Step::Over;
        }
        let first = matches!(self.state, State::Message | State::SystemStack) || self.dying && !finding.has_frames();
        self.state = match first {
            true if header.starts_with("goroutine 0 ") => State::SystemStack,
            true => State::Frames,
            false => State::Rest,
        };
        if self.dying {
            (finding.severity, finding.certain) = (Severity::Terminal, true);
        }
        Step::Part
    }

    fn frame(&mut self, text: &str, location: &str, finding: &mut Finding) {
        let function = self.function.as_str();
        // gin prints the place first, and the function after it only if it can read the source.
        let by_gin = text.ends_with(')') && text.contains(" (0x");
        if matches!(self.state, State::SystemStack | State::Rest) || (function.is_empty() && !by_gin) {
            return;
        }
        self.state = State::Frames;
        if by_gin {
            let origin = Origin::of(location.contains("runtime/"), location.contains_any(&["net/http/", "gin-gonic/"]));
            finding.stack.push_outer(origin, || Frame::new("", location));
        } else if function == "runtime/debug.Stack"
            && self.dying
            && finding.cause == Cause::Panic
            && !finding.has_frames()
        {
            // A handler that imitates the runtime.
            (self.dying, finding.severity, finding.certain) = (false, Severity::Thread, false);
        } else if matches!(function, "panic" | "runtime.gopanic" | "runtime.sigpanic") {
            // What came before is the deferred code that handled it.
            finding.stack = Stack::default();
            self.caught = self.caught.or((!self.dying).then_some(Severity::Thread));
        } else {
            finding.stack.push_outer(origin(function, location), || Frame::new(function, location));
        }
        if let Some(caught) = self.caught.filter(|_| finding.severity != Severity::Fatal) {
            finding.severity = finding.severity.max(caught);
        }
        self.function.clear();
    }

    fn read_message(&mut self, line: &str, finding: &mut Finding) -> Step {
        // Two threads can hit the same fatal error at once.
        let repeated = line.starts_with("fatal error: ") && finding.cause != Cause::Panic;
        if let Some(again) = line.strip_prefix("\tpanic: ") {
            finding.remark("then ", again.until(" [recovered"));
        } else if line.starts_with("runtime stack:") {
            self.state = State::SystemStack;
        } else if !repeated
            && !line.starts_with_any(&["[signal ", "PC=0x", "signal arrived", "runtime: ", "instruction "])
        {
            if self.caught.is_some() && !line.is_empty() && !record::is_entry(line) {
                // gin prints the value last, after the request.
                self.lead = kept(line);
            }
            return Step::Unsure;
        }
        Step::Part
    }

    /// What else comes between and after the frames.
    fn is_filler(&self, line: &str, text: &str) -> bool {
        let is_register = || text.split_ascii_whitespace().nth(1).is_some_and(|value| value.starts_with("0x"));
        text.starts_with_any(&["...", "[originating", "goroutine running", "exit status ", "-----"])
            || text == ">"
            || if self.dying {
                is_register() || text.starts_with_any(&["runtime: ", "stack: "])
            } else {
                line.starts_with('\t') && text.contains(": ")
            }
    }
}

impl Reader for Goroutines {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        // klog indents a stack that is the value of a field, and chi marks the frame at fault.
        let text = line.trim_ascii_start();
        let text = text.strip_prefix("->").map_or(text, str::trim_ascii_start);
        let in_message = self.state == State::Message;
        if is_goroutine(text) {
            return self.begin_goroutine(text, finding);
        } else if self.dying && in_message {
            return self.read_message(line, finding);
        } else if let Some(location) = location(text) {
            self.frame(text, location, finding);
        } else if let Some(name) = function(text).filter(|name| !in_message || !name.contains(':')) {
            self.function.clear();
            self.function.push_str(clip(name, MAX_KEPT_LINE));
            if !text.ends_with(')') {
                // A bare name is only a frame if a location follows.
                return Step::Doubtful;
            }
        } else if in_message {
            return self.read_message(line, finding);
        } else if text.starts_with("created by ") {
            self.function.clear();
        } else if !self.is_filler(line, text) {
            self.interrupted |= !line.is_empty();
            return Step::Foreign;
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        if self.dying && self.state == State::Message {
            finding.certain = false;
        }
        if self.caught.is_some() {
            if finding.message.is_empty() {
                finding.set_message(&self.lead);
                finding.detail.clear();
            }
            finding.cause = Cause::Panic;
            finding.kind = kind_of(&finding.message).into();
        } else if finding.severity == Severity::Error {
            // `main` logs an error with its stack when it is about to give up.
            finding.certain = finding.stack.suspects(|_| false).first().is_some_and(|top| top.function == "main.main");
        }
    }

    fn quoted(&mut self) {
        self.dying = false;
    }
}
