//! Log records, told by their own level field and never by a word in the message.

mod json;
mod klog;
mod logfmt;
mod plain;

use std::borrow::Cow;

use super::stack::Frame;
use super::text::{Text, split_quoted, unescape};
use super::{Finding, Severity};
use crate::model::{Cause, Runtime};

/// Every spelling of a level from `Error` up holds one of these, or starts its line with one of the anchors.
/// A literal of under four bytes would make the search for all of them much slower.
pub const LITERALS: &[&str] = &[
    "rror", "ERRO", "ERR]", "ERR ", "atal", "FATA", "FTL]", "FTL ", "anic", "PANI", "PNC ", "crit", "Crit", "CRIT",
    "merg", "EMER", "lert", "ALER", "SEVE", "eror", "EROR", "=err", "[err", "\"err", "\":50", "\":60", "\": 50",
    "\": 60", "\"E\",", "\"F\",", "\"E\\\"", "\"F\\\"",
];
pub const ANCHORS: &[&str] = &["E0", "E1", "E2", "F0", "F1", "F2", "fail: "];

const ENTRY_STARTS: &[&str] = &[
    "time=", "ts=", "level=", "INFO", "WARN", "DEBU", "ERRO", "FATA", "CRIT", "SEVERE", "info: ", "warn: ", "dbug: ",
    "fail: ", "crit: ", "info]", "warn]", "error]",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Or anything lower.
    Info,
    Warning,
    Error,
    Fatal,
}

impl Level {
    /// Reads a level's name in lower, upper or title case.
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "info" | "INFO" | "Info" | "INF" | "Information" | "INFORMATION" | "notice" | "NOTICE" | "Notice"
            | "LOG" | "debug" | "DEBUG" | "Debug" | "DEBU" | "DBUG" | "dbug" | "DBG" | "trace" | "TRACE" | "Trace"
            | "TRAC" | "trce" | "TRC" | "verbose" | "VERBOSE" | "Verbose" | "VRB" | "FINE" | "FINER" | "FINEST"
            | "CONFIG" | "Note" | "System" | "STATEMENT" | "CONTEXT" | "SUCCESS" => Self::Info,
            "warn" | "WARN" | "Warn" | "warning" | "WARNING" | "Warning" | "WRN" | "DETAIL" | "HINT" => Self::Warning,
            "error" | "ERROR" | "Error" | "ERRO" | "eror" | "EROR" | "SEVERE" | "dpanic" | "DPANIC" | "alert"
            | "ALERT" | "Alert" => Self::Error,
            "fatal" | "FATAL" | "Fatal" | "FATA" | "panic" | "PANIC" | "Panic" | "PANI" | "crit" | "CRIT"
            | "critical" | "CRITICAL" | "Critical" | "emerg" | "EMERG" | "emergency" | "EMERGENCY" | "Emergency" => {
                Self::Fatal
            }
            // slog numbers the levels that a program adds.
            _ if word.starts_with("ERROR+") => Self::Error,
            _ => return None,
        })
    }
}

/// A field's text, still as it was written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value<'a> {
    pub raw: &'a str,
    escaped: bool,
    /// A JSON object or array.
    nested: bool,
}

impl<'a> Value<'a> {
    fn literal(raw: &'a str) -> Self {
        Self { raw, ..Self::default() }
    }

    /// Splits what follows an opening quote into the string and the rest.
    fn quoted(text: &'a str) -> (Self, &'a str) {
        // Most strings end before any backslash comes.
        if let Some(end) = memchr::memchr2(b'"', b'\\', text.as_bytes()).filter(|&end| text.as_bytes()[end] == b'"') {
            return (Self::literal(&text[..end]), &text[end + 1..]);
        }
        let (raw, rest) = split_quoted(text);
        (Self { raw, escaped: true, nested: false }, rest)
    }

    pub fn text(self) -> Cow<'a, str> {
        if self.escaped { unescape(self.raw) } else { Cow::Borrowed(self.raw) }
    }
}

/// One line's fields. Reading them allocates nothing.
#[derive(Debug)]
pub struct Record<'a> {
    pub level: Level,
    /// The logger ends the process after writing it.
    exits: bool,
    runtime: Option<Runtime>,
    pub message: Value<'a>,
    error: Value<'a>,
    /// The value that a caught panic was raised with.
    pub panic: Value<'a>,
    pub stack: Value<'a>,
    pub caller: &'a str,
}

impl<'a> Record<'a> {
    fn new(level: Level) -> Self {
        let none = Value::default();
        Self { level, exits: false, runtime: None, message: none, error: none, panic: none, stack: none, caller: "" }
    }

    /// Keeps a field of a structured record if its name is one that loggers use for something of interest.
    fn note(&mut self, key: &str, value: Value<'a>) {
        let field = match key {
            "msg" | "message" | "Message" | "MESSAGE" | "@m" | "@mt" | "@message" | "RenderedMessage"
            | "MessageTemplate" | "short_message" | "M" | "body" | "Body" => {
                self.message = if self.message.raw.is_empty() || key == "msg" { value } else { self.message };
                return;
            }
            "event" => &mut self.message,
            "error" | "err" | "Error" | "error.message" | "exception.message" | "errmsg" | "reason" | "cause" => {
                &mut self.error
            }
            "panic" | "recover" | "recovered" | "recover_info" | "panic.payload" | "payload" => &mut self.panic,
            "stack"
            | "stacktrace"
            | "stack_trace"
            | "stackTrace"
            | "StackTrace"
            | "trace"
            | "traceback"
            | "exception"
            | "Exception"
            | "exc_info"
            | "@x"
            | "error.stack_trace"
            | "error.stack"
            | "exception.stacktrace"
            | "backtrace"
            | "errorVerbose"
            | "throwable"
            | "S" => &mut self.stack,
            "caller" | "source" | "file" | "C" | "@caller" | "panic.location" => {
                if value.raw.split_number().is_some_and(|(file, _)| file.bytes().rev().any(|byte| byte == b'.')) {
                    self.caller = value.raw;
                }
                return;
            }
            _ if value.raw.starts_with("goroutine ") => &mut self.stack,
            _ => return,
        };
        if field.raw.is_empty() && !matches!(value.raw, "null" | "<nil>") {
            *field = value;
        }
    }

    /// The record alone, before any trace is read.
    pub fn finding(&self) -> Finding {
        let (severity, cause) = match self.level {
            Level::Fatal => (Severity::Fatal, Cause::Fatal),
            Level::Error => (Severity::Error, Cause::Exit),
            Level::Info | Level::Warning => (Severity::Harmless, Cause::Exit),
        };
        let (message, error) =
            (self.message.text(), if self.error.raw.is_empty() { self.panic } else { self.error }.text());
        // Only an escape can put a second line into a field.
        let (message, more) =
            if matches!(message, Cow::Owned(_)) { split_first_line(&message) } else { (message.trim_ascii(), "") };
        let error = match split_first_line(&error) {
            (first, _) if !first.ends_with(':') => first,
            _ => error.trim(),
        };
        let mut finding = Finding::new(severity, cause, if message.is_empty() { error } else { message });
        if !error.is_empty() && !finding.message.contains(error) {
            finding.set_message(&[message.trim_end_matches([':', '.', ' ']), ": ", error].concat());
        }
        if !more.is_empty() && !more.contains_any(&["goroutine ", "  at ", "\tat ", "Traceback"]) {
            finding.add_detail(more);
        }
        finding.certain = self.exits;
        finding.runtime = self.runtime.or(self
            .caller
            .split_number()
            .is_some_and(|(file, _)| file.ends_with(".go"))
            .then_some(Runtime::Go));
        finding.site = (!self.caller.is_empty()).then(|| Frame::new("", self.caller));
        finding
    }

    /// The field that may hold a trace.
    pub fn embedded(&self) -> Option<Cow<'a, str>> {
        let has_lines = |value: &Value| value.escaped && value.raw.contains("\\n");
        let own_field = Some(self.stack).filter(|stack| stack.raw.len() > 8);
        own_field.or_else(|| [self.message, self.error].into_iter().find(has_lines)).map(Value::text)
    }
}

fn split_first_line(text: &str) -> (&str, &str) {
    let text = text.trim_ascii();
    text.split_at_byte(b'\n').unwrap_or((text, ""))
}

pub fn parse(line: &str) -> Option<Record<'_>> {
    if line.starts_with('{') {
        return json::parse(line);
    }
    klog::parse(line).or_else(|| logfmt::parse(line)).or_else(|| plain::parse(line))
}

/// What a line says, without its time, level and other fields.
pub fn message_of(line: &str) -> String {
    let timeless = || match line.trim_start_matches(|c: char| c.is_ascii_digit() || "/:.,- ".contains(c)) {
        rest if is_entry(line) && line[..line.len() - rest.len()].ends_with(' ') => rest,
        _ => line.trim_ascii(),
    };
    parse(line).map_or_else(|| timeless().to_owned(), |record| record.finding().message)
}

/// Whether the line looks like the start of a new entry, of any level, and so cannot be the rest of a message.
pub fn is_entry(line: &str) -> bool {
    // Some loggers stamp the first line of an exception, and no level comes with it.
    let is_stamped = line.strip_prefix('[').unwrap_or(line).starts_with(|c: char| c.is_ascii_digit());
    has_header(line) && (!is_stamped || !line.contains("Error: ") || parse(line).is_some())
}

/// Whether the line starts with a time, a level or a JSON object.
pub fn has_header(line: &str) -> bool {
    let line = line.strip_prefix('[').unwrap_or(line);
    match line.as_bytes() {
        [b'{', b'"', ..] | [b'I' | b'W' | b'E' | b'F', b'0'..=b'2', b'0'..=b'9', ..] => true,
        [b'0'..=b'9', b'0'..=b'9', b':', ..] | [b'0'..=b'9', _, _, b'0'..=b'9', b'-' | b'/', ..] => true,
        [b'I' | b'W' | b'E' | b'F' | b'D', b',', b' ', b'[', ..] => true,
        _ => line.starts_with_any(ENTRY_STARTS),
    }
}
