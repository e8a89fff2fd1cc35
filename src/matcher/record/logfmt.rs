//! Records of `key=value` pairs: logrus, slog, go-kit, log15 and others.

use super::{Level, Record, Value};
use crate::matcher::text::split_quoted;

pub fn parse(line: &str) -> Option<Record<'_>> {
    // Go's `log` package may have put its date and time in front.
    let mut rest = line;
    while rest.starts_with(|c: char| c.is_ascii_digit()) {
        rest = rest.split_once(' ')?.1.trim_ascii_start();
    }
    let mut record = Record::new(Level::Info);
    let mut level = None;
    while let Some((key, value, after)) = pair(rest) {
        match key {
            "level" | "lvl" | "severity" | "loglevel" | "log.level" | "at" if level.is_none() => {
                level = if value.raw == "err" && !value.escaped { Some(Level::Error) } else { Level::named(value.raw) };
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

fn pair(text: &str) -> Option<(&str, Value<'_>, &str)> {
    let text = text.trim_ascii_start();
    let length = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.-/@".contains(byte)).count();
    let (key, rest) = text.split_at(length);
    let rest = rest.strip_prefix('=').filter(|_| length > 0)?;
    Some(match rest.strip_prefix('"') {
        Some(string) => {
            let (value, rest) = split_quoted(string);
            (key, Value::quoted(value), rest)
        }
        None => {
            let (value, rest) = rest.split_once(' ').unwrap_or((rest, ""));
            (key, Value::literal(value), rest)
        }
    })
}
