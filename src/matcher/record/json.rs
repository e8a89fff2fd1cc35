//! Records that are one JSON object: zap, zerolog, slog, logrus, pino, bunyan, Serilog, ECS, MongoDB and others.
//!
//! The object is walked rather than parsed, so that a line that was cut still gives the fields that it has.

use super::{Level, Record, Value};
use crate::matcher::text::split_quoted;

pub fn parse(line: &str) -> Option<Record<'_>> {
    let mut record = Record::new(Level::Info);
    let (mut named, mut numbered, mut verbosity) = (None, None, false);
    for (key, value) in Fields::of(line) {
        match key {
            "level" | "lvl" | "severity" | "levelname" | "level_name" | "levelName" | "log.level" | "loglevel"
            | "logLevel" | "LogLevel" | "log_level" | "Level" | "@l" | "@level" | "severity_text" | "SeverityText"
            | "L" => match value.raw {
                "50" => numbered = Some(Level::Error),
                "60" => numbered = Some(Level::Fatal),
                "40" => numbered = Some(Level::Warning),
                "10" | "20" | "30" | "-" => numbered = Some(Level::Info),
                name if named.is_none() => (named, record.exits) = (Level::named(name), name == "fatal"),
                _ => {}
            },
            "s" if line.starts_with(r#"{"t":"#) => {
                named = Some(match value.raw {
                    "F" => Level::Fatal,
                    "E" => Level::Error,
                    _ => Level::Info,
                });
            }
            "v" => verbosity = true,
            _ if is_object(value) => {
                // ECS nests the level, and Loguru nests it twice.
                let level = match key {
                    "log" => field(value.raw, "level"),
                    "record" => field(value.raw, "level").and_then(|level| field(level, "name")),
                    _ => None,
                };
                named = named.or(level.and_then(Level::named));
                note_object(&mut record, key, value.raw);
            }
            _ if value.nested => {}
            _ => record.note(key, value),
        }
    }
    // klog's JSON has no level. Its information has a verbosity instead, and its errors do not.
    let by_klog = line.starts_with(r#"{"ts":"#) && !record.caller.is_empty() && line.contains(r#","err":"#);
    record.level = named.or(numbered).or((by_klog && !verbosity).then_some(Level::Error))?;
    Some(record)
}

fn is_object(value: Value) -> bool {
    value.nested && value.raw.starts_with('{')
}

fn field<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    Fields::of(object).find(|(key, _)| *key == name).map(|(_, value)| value.raw)
}

/// Looks one level down, in the objects where loggers put a message or an error.
pub(super) fn note_object<'a>(record: &mut Record<'a>, name: &str, object: &'a str) {
    let is_error = matches!(name, "err" | "error" | "exception" | "thrown" | "Exception");
    if !is_error && !matches!(name, "fields" | "attr" | "record" | "") {
        return;
    }
    for (key, value) in Fields::of(object) {
        match key {
            _ if is_object(value) && !is_error && key == "error" => {
                note_object(record, key, value.raw);
            }
            _ if value.nested => {}
            "message" | "msg" | "Message" | "exception_message" if is_error || name != "fields" => {
                record.note("error", value);
            }
            _ => record.note(key, value),
        }
    }
}

/// The keys and values of one object. Nested objects and arrays come whole.
struct Fields<'a> {
    rest: &'a str,
}

impl<'a> Fields<'a> {
    fn of(object: &'a str) -> Self {
        Self { rest: object.strip_prefix('{').unwrap_or_default() }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a str, Value<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.rest.strip_prefix(',').unwrap_or(self.rest).trim_ascii_start();
        // Keys are too short for a vectorised search to pay.
        let rest = rest.strip_prefix('"')?;
        let (key, rest) = rest.split_at(rest.bytes().position(|byte| byte == b'"')?);
        let rest = &rest[1..];
        let rest = rest.trim_ascii_start().strip_prefix(':')?.trim_ascii_start();
        let (value, rest) = match rest.strip_prefix('"') {
            Some(string) => Value::quoted(string),
            None => {
                let (value, rest) = rest.split_at(value_end(rest));
                (Value { nested: value.starts_with(['{', '[']), ..Value::literal(value.trim_ascii_end()) }, rest)
            }
        };
        self.rest = rest.trim_ascii_start();
        Some((key, value))
    }
}

/// The length of the number, word, object or array that `text` starts with.
fn value_end(text: &str) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b',' | b'}' | b']' if depth == 0 => break,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => at += split_quoted(&text[at + 1..]).0.len() + 1,
            _ => {}
        }
        at += 1;
    }
    at.min(text.len())
}
