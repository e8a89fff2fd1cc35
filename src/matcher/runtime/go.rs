//! Go: panics, runtime errors and signals, the recoveries of common servers, and the stacks that loggers print.

use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::mask::mask;
use crate::matcher::record;
use crate::matcher::stack::{Frame, Origin, Stack};
use crate::matcher::text::{Text, clip};
use crate::matcher::{Finding, MAX_KEPT_LINE, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Go,
    anchors: &["goroutine ", "SIG", "/"],
    literals: &["anic", "PANI", "rror"],
    obituaries: &[],
    open,
};

/// How servers and their middleware say that they have caught a panic. The value follows.
const RECOVERIES: &[&str] = &[
    "panic serving ",
    "panic recovered",
    "Panic recovered",
    "[PANIC RECOVER]",
    "ecovered from panic",
    "ecovered from a panic",
    "ecovery from panic",
    "ecovered panic",
    "ecovering from panic",
    "apiserver panic'd on ",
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
        return Some(Opened::new(
            finding.of_kind(&if exhausted { "memory".into() } else { mask(reason) }),
            Goroutines::dying(),
        ));
    }
    if let Some((signal, _)) = line.strip_prefix("SIG").and_then(|rest| rest.split_once(": "))
        && signal.bytes().all(|byte| byte.is_ascii_uppercase())
    {
        // After a failed assertion in C, this is the second report of one death.
        let finding = Finding::new(Severity::Harmless, Cause::Signal, line).of_kind(signal).echoing(signal == "ABRT");
        return Some(Opened::new(finding, Goroutines::dying()));
    }
    if is_goroutine(line) {
        return Some(open_at_goroutine(opening));
    }
    if opening.record.is_none() && line.starts_with('\t') && location(line).is_some() {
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
    Finding { certain: true, ..Finding::new(Severity::Fatal, cause, message).of_kind(&kind_of(message)) }
}

/// A program's own panic values are free text, so only the runtime's are told apart.
fn kind_of(value: &str) -> String {
    let known = ["nil pointer", "index out of range", "slice bounds", "divide by zero", "nil map", "closed channel"];
    known.iter().chain(&["interface conversion"]).find(|kind| value.contains(**kind)).unwrap_or(&"panic").to_string()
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
    let lead = opening.before().next().unwrap_or_default();
    let lead = record::parse(lead).map_or_else(|| without_time(lead).to_owned(), |record| record.finding().message);
    let reader = Goroutines { state: State::Frames, lead, ..Goroutines::default() };
    Opened::new(Finding::new(Severity::Harmless, Cause::Panic, ""), reader)
}

fn without_time(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_ascii_digit() || "/:. ".contains(c))
}

/// A panic that some handler has logged.
fn open_caught(opening: &Opening) -> Option<Opened> {
    let message = &*opening.message;
    if !message.contains_any(&["anic", "PANIC"]) {
        return None;
    }
    let phrase =
        RECOVERIES.iter().find_map(|phrase| message.around(phrase).map(|(before, value)| (*phrase, before, value)));
    let (severity, value) = match (phrase, message.around("Observed a panic")) {
        (Some((_, before, _)), _) | (_, Some((before, _))) if before.contains(['"', '\'']) => return None,
        (Some(("panic serving ", _, value)), _) => (Severity::Recovered, value.after(": ")?),
        (Some((.., value)), _) => (Severity::Recovered, value),
        // Kubernetes' handler logs this and then, by default, panics again.
        (_, Some((_, value))) => (Severity::Thread, value.trim_start_matches(" in reconciler")),
        // chi's recoverer.
        _ if let Some(value) = opening.line.strip_prefix(" panic: ") => (Severity::Harmless, value),
        _ if opening.record.is_some_and(|record| record.stack.raw.contains("panic")) && !opening.is_aside() => {
            (Severity::Harmless, "")
        }
        _ => return None,
    };
    let value = value.trim_start_matches([':', ' ', ']', ',', '-']).until(" goroutine ");
    // klog prints the value twice: `%#v (%v)`.
    let value = value.strip_suffix(')').and_then(|both| both.after("} (").or(both.after("\" ("))).unwrap_or(value);
    let field = opening.record.map(|record| record.panic.text()).unwrap_or_default();
    let value = if field.is_empty() { value } else { &field };

    let stated = opening.record.is_some() && !opening.is_aside() || phrase.is_some_and(|(p, ..)| p == "panic serving ");
    let finding = Finding::new(if stated { severity } else { Severity::Harmless }, Cause::Panic, value);
    let state = if message.ends_with("[running]:") { State::Frames } else { State::Message };
    let reader = Goroutines { state, caught: Some(severity.max(Severity::Recovered)), ..Goroutines::default() };
    Some(Opened::new(finding.of_kind(&kind_of(value)), reader).without_headline())
}

fn is_goroutine(line: &str) -> bool {
    line.strip_prefix("goroutine ")
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with("]:"))
}

/// The `file:line` of a frame's second line.
fn location(line: &str) -> Option<&str> {
    let place = line.trim_ascii_start().split(' ').next()?;
    let (file, number) = place.rsplit_once(':')?;
    (number.is_number()
        && (file.ends_with(".go")
            || file.ends_with(".s")
            || line.contains(" +0x")
            || file.starts_with(['<', '?', '_'])))
    .then_some(place)
}

/// The name in a frame's first line, which has arguments if the runtime printed it and none if a logger did.
fn function(line: &str) -> Option<&str> {
    let name = if line.ends_with(')') { &line[..line.rfind('(')?] } else { line };
    (name == "panic" || (name.contains('.') && !name.contains([' ', '"', ':', '=']))).then_some(name)
}

fn origin(function: &str, location: &str) -> Origin {
    let function = function.after("/vendor/").unwrap_or(function);
    let top = function.split('/').next().unwrap_or_default();
    let root = if top.len() < function.len() { top } else { top.split('.').next().unwrap_or_default() };
    if matches!(root, "runtime" | "internal" | "panic") || location.starts_with(['<', '_']) {
        Origin::Runtime
    } else if STANDARD.contains(&root) || function.starts_with_any(LIBRARIES) {
        Origin::Library
    } else {
        Origin::Application
    }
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
    /// What it is once it has frames, for a panic that a handler says it has caught.
    caught: Option<Severity>,
    /// The line before a bare stack: the message, if the stack turns out to be a panic's.
    lead: String,
    /// The first line of the frame being read.
    function: String,
    /// gin and chi print a frame's lines in their own ways.
    gin_location: String,
    interrupted: bool,
}

impl Goroutines {
    fn dying() -> Self {
        Self { dying: true, ..Self::default() }
    }

    fn frame(&mut self, location: &str, finding: &mut Finding) {
        if self.state == State::SystemStack || self.state == State::Rest || self.function.is_empty() {
            return;
        }
        self.state = State::Frames;
        let function = self.function.as_str();
        if matches!(function, "panic" | "runtime.gopanic" | "runtime.sigpanic") {
            // What came before is the deferred code that handled it.
            finding.stack = Stack::default();
            if !self.dying && self.caught.is_none() && finding.severity != Severity::Fatal {
                self.caught = Some(Severity::Thread);
            }
        }
        finding.stack.push_outer(origin(function, location), || Frame::new(function, location));
        if let Some(caught) = self.caught.filter(|_| finding.severity != Severity::Fatal) {
            finding.severity = finding.severity.max(caught);
        }
        self.function.clear();
    }

    fn read_message(&mut self, line: &str, finding: &mut Finding) -> Step {
        if let Some(again) = line.strip_prefix("\tpanic: ") {
            finding.add_detail("; then ", again.until(" [recovered"));
        } else if line.starts_with("runtime stack:") {
            self.state = State::SystemStack;
        } else if line.starts_with("fatal error: ") && finding.cause != Cause::Panic {
            // Two threads can hit the same error at once.
        } else if !line.starts_with_any(&["[signal ", "PC=0x", "signal arrived", "runtime: ", "instruction bytes"]) {
            if self.caught.is_some()
                && !line.is_empty()
                && !record::is_entry(line)
                && !line.contains(": ") | line.contains("error")
            {
                // gin prints the value last, after the request.
                clip(line, MAX_KEPT_LINE).clone_into(&mut self.lead);
            }
            return Step::Unsure;
        }
        Step::Part
    }
}

impl Reader for Goroutines {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        // klog indents a stack that is the value of a field, and chi marks the frame at fault.
        let text = line.trim_ascii_start().trim_start_matches("->").trim_ascii_start();
        if is_goroutine(text) {
            if self.interrupted && !self.dying && self.state != State::Message {
                return Step::Over;
            }
            let first =
                matches!(self.state, State::Message | State::SystemStack) || self.dying && !finding.has_frames();
            self.state = if first && !text.starts_with("goroutine 0 ") {
                State::Frames
            } else if first {
                State::SystemStack
            } else {
                State::Rest
            };
            if self.dying {
                (finding.severity, finding.certain) = (Severity::Terminal, true);
            }
        } else if let Some(location) = location(text).filter(|_| !self.dying || self.state != State::Message) {
            if text.ends_with(')') && text.contains(" (0x") {
                location.clone_into(&mut self.gin_location);
            }
            self.frame(location, finding);
        } else if !self.gin_location.is_empty() && line.starts_with('\t') {
            let location = std::mem::take(&mut self.gin_location);
            let name = text.split(':').next().unwrap_or_default();
            self.function = if location.contains("/runtime/") { format!("runtime.{name}") } else { name.to_owned() };
            if location.contains_any(&["/src/net/", "gin-gonic/"]) {
                self.function.insert_str(0, "net/");
            }
            self.frame(&location, finding);
        } else if let Some(name) = function(text).filter(|_| !self.dying || self.state != State::Message) {
            clip(name, MAX_KEPT_LINE).clone_into(&mut self.function);
            if !text.ends_with(')') {
                // A bare name is only a frame if a location follows.
                return Step::Doubtful;
            }
        } else if self.state == State::Message {
            return self.read_message(line, finding);
        } else if text.starts_with("created by ") {
            self.function.clear();
        } else if !(text.starts_with_any(&["...", "[originating", "goroutine running", "exit status ", "-----"])
            || text == ">"
            || (self.dying && text.split_ascii_whitespace().nth(1).is_some_and(|value| value.starts_with("0x"))))
        {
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
            finding.kind = kind_of(&finding.message);
        } else if finding.severity == Severity::Error {
            // `main` logs an error with its stack when it is about to give up.
            finding.certain = finding.stack.suspects(|_| false).first().is_some_and(|top| top.function == "main.main");
        }
    }

    fn quoted(&mut self) {
        self.dying = false;
    }
}
