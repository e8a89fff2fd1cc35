//! Records of `key=value` pairs: logrus, slog, go-kit, log15 and others.

use super::{Level, Record, Value};
use crate::matcher::text::Text;

pub fn parse(line: &str) -> Option<Record<'_>> {
    line.split_at_byte(b'=')?;
    // Go's `log` package may have put its date and time in front.
    let mut rest = line;
    while rest.starts_with(|c: char| c.is_ascii_digit()) {
        rest = rest.split_at_byte(b' ')?.1.trim_ascii_start();
    }
    let mut record = Record::new(Level::Info);
    let mut level = None;
    while let Some((key, value, after)) = pair(rest) {
        match key {
            "level" | "lvl" | "severity" | "loglevel" | "log.level" | "at" if level.is_none() => {
                level = if value.raw == "err" { Some(Level::Error) } else { Level::named(value.raw) };
                record.exits = value.raw == "fatal";
            }
            _ => record.note(key, value),
        }
        rest = after;
    }
    record.level = level?;
    if record.message.raw.is_empty() {
        record.message = Value::literal(rest);
    }
    Some(record)
}

/// Notes the pairs that `text` consists of, as far as it does.
pub(super) fn note_pairs<'a>(record: &mut Record<'a>, mut text: &'a str) {
    while let Some((key, value, rest)) = pair(text) {
        record.note(key, value);
        text = rest;
    }
}

pub(super) fn pair(text: &str) -> Option<(&str, Value<'_>, &str)> {
    let text = text.trim_ascii_start();
    let length = text
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'/' | b'@'))
        .count();
    let (key, rest) = text.split_at(length);
    let rest = rest.strip_prefix('=').filter(|_| length > 0)?;
    Some(match rest.strip_prefix('"') {
        Some(string) => {
            let (value, rest) = Value::quoted(string);
            (key, value, rest)
        }
        None => {
            let (value, rest) = rest.split_at_byte(b' ').unwrap_or((rest, ""));
            (key, Value::literal(value), rest)
        }
    })
}
