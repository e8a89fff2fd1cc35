//! Records laid out for people: logback, log4j, Python logging, Serilog, zap's console, nginx, PostgreSQL and others.
//!
//! There are too many layouts to list. What they share is a header of times, numbers, bracketed fields and names, with
//! the level among them. So the first level in the header counts, and the search stops where prose begins.

use super::{Level, Record, Value, json, logfmt};
use crate::matcher::text::{Text, split_quoted};

const MAX_HEADER: usize = 256;
const CALENDAR: &[&str] = &[
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Mon", "Tue", "Wed", "Thu",
    "Fri", "Sat", "Sun",
];

pub fn parse(line: &str) -> Option<Record<'_>> {
    let bytes = line.as_bytes();
    let is_gap = |byte: u8| matches!(byte, b' ' | b'\t' | b'|' | b':' | b'[' | b']' | b'(' | b')' | b'<' | b'>' | b',');
    let (mut at, mut depth, mut names, mut numbers) = (0, 0_u8, 0, 0);
    while at < bytes.len().min(MAX_HEADER) {
        if is_gap(bytes[at]) {
            match bytes[at] {
                b'[' | b'(' | b'<' => depth = depth.saturating_add(1),
                b']' | b')' | b'>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
            continue;
        }
        let start = at;
        at += bytes[at..].iter().take_while(|&&byte| !is_gap(byte)).count();
        let (before, word, after) = (&line[..start], &line[start..at], &line[at..]);
        if word.as_bytes()[0].is_ascii_digit() {
            numbers += 1;
            continue;
        }
        if let Some(level) = level_of(before, word, after, names) {
            return Some(record(level, word, after, depth > 0));
        }
        if word.contains(['"', '\''])
            || (word.contains('{') && !word.ends_with('}'))
            || (line.is_indented() && numbers == 0 && depth == 0)
        {
            return None;
        }
        if depth == 0 && word.bytes().all(|byte| byte.is_ascii_alphabetic()) && word.len() > 1 {
            let set_off =
                after.starts_with([':', '[', '\t', '|', ',']) || after.starts_with_any(&[" - ", " |", " [", "  "]);
            let dated = CALENDAR.contains(&word) || (numbers > 0 && word.len() <= 4 && is_upper(word));
            let named = numbers > 0 && (word.starts_with(char::is_lowercase) || word[1..].contains(char::is_uppercase));
            names += usize::from(!dated);
            if !(dated || set_off || (named && names == 1)) || names > 3 {
                return None;
            }
        }
    }
    None
}

fn is_upper(word: &str) -> bool {
    !word.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// A level in capitals stands out by itself. Any other has to be set off as a field.
fn level_of(before: &str, word: &str, after: &str, names: usize) -> Option<Level> {
    let labelled = after.starts_with(": ") || after == ":";
    let (left, right) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
    let fenced = left.ends_with(['[', '<', '|', '\t', ':', '(']) && right.starts_with([']', '>', '|', '\t', ')']);
    match word {
        "fail" if before.is_empty() && labelled => return Some(Level::Error),
        "err" if before.ends_with('[') && after.starts_with(']') => return Some(Level::Error),
        "ERR" if after.starts_with([' ', ']']) => return Some(Level::Error),
        "FTL" if after.starts_with([' ', ']']) => return Some(Level::Fatal),
        "PNC" if after.starts_with(' ') => return Some(Level::Fatal),
        // Go's own panics, and its runtime's errors, are not records.
        "panic" | "Panic" if !fenced => return None,
        // Nor is what its middleware prints. PostgreSQL's has two spaces.
        "PANIC" if labelled && !after.starts_with(":  ") => return None,
        _ => {}
    }
    // Monolog puts its channel in front: `app.ERROR:`.
    let name = word.rsplit_once('.').filter(|(_, name)| labelled && is_upper(name)).map_or(word, |(_, name)| name);
    let level = Level::named(name)?;
    let columns = (before.ends_with("  ") || left.ends_with(" -")) && after.starts_with_any(&["  ", " - "]);
    let after_time = names == 0 && left.ends_with('Z') && after.starts_with_any(&["  ", "\t"]);
    (is_upper(name)
        || fenced
        || columns
        || after_time
        || (labelled && names <= 2 && !left.ends_with(char::is_lowercase)))
    .then_some(level)
}

fn record<'a>(level: Level, word: &str, after: &'a str, bracketed: bool) -> Record<'a> {
    let mut record = Record::new(level);
    record.exits = word == "FATA" || (word == "PANIC" && after.starts_with(":  "));
    // Command-line tools say this of the error that they end with.
    record.exits |= word == "Error" && after.starts_with(": ") && !bracketed;
    if level < Level::Error {
        record.message = Value::literal(after.trim_start_matches([' ', '\t', ':', ']']));
        return record;
    }
    // env_logger closes its bracket after the module: `[time ERROR module] message`.
    let mut rest = if bracketed && !after.starts_with(['>', ')']) {
        after.split_once(']').or_else(|| after.split_once(['>', ')'])).map_or(after, |(_, rest)| rest)
    } else {
        after
    };
    if let Some(columns) = rest.strip_prefix('\t') {
        return zap_console(record, columns);
    }
    if let Some((_, message)) = rest.after(" --- [").and_then(|spring| spring.around(" : ")) {
        rest = message;
    } else if let Some((_, message)) = rest
        .strip_prefix(':')
        .and_then(|rest| rest.split_once(':'))
        .filter(|(logger, _)| !logger.contains(' ') && logger.len() < 80)
    {
        rest = message;
    }
    let mut message = skip_fields(&mut record, rest);
    // .NET's console logger gives the first line to the category.
    if matches!(word, "fail" | "crit") && !bracketed && message.ends_with(']') && !message.contains(' ') {
        message = "";
    }
    // Fields in logfmt may follow the message. All but the error stay out of the summary.
    let has_pairs = message.split_at_byte(b'=').is_some();
    if has_pairs && let Some(at) = [" error=", " err="].iter().find_map(|key| Some(message.around(key)?.0.len())) {
        logfmt::note_pairs(&mut record, &message[at..]);
        if message[at..].split_once('=').is_some_and(|(_, value)| value.starts_with('"')) {
            message = &message[..at];
        }
    }
    record.message = Value::literal(message);
    record
}

/// Passes over the threads, loggers and process IDs between the level and the message.
fn skip_fields<'a>(record: &mut Record<'a>, mut rest: &'a str) -> &'a str {
    loop {
        rest = rest.trim_start_matches([' ', ':', '|', '!', '>', ')']);
        if let Some(after) = rest.after_any_prefix(&["- ", "-- ", "--- "]) {
            rest = after;
            continue;
        }
        if let Some(quoted) = rest.strip_prefix("[\"") {
            return split_quoted(quoted).0;
        }
        let (field, after) = match rest.strip_prefix(['[', '(']) {
            Some(inside) => inside.split_once(if rest.starts_with('[') { ']' } else { ')' }).unwrap_or_default(),
            None => rest.split_at_byte(b' ').unwrap_or_default(),
        };
        let is_field = rest.starts_with('[')
            || (rest.starts_with('(') && !field.contains(' '))
            || (after.starts_with_any(&["- ", "| ", "> "]) && field.contains(['.', ':']))
            || (field.starts_with(|c: char| c.is_ascii_digit() || c == '*')
                && field.contains(['#', '*'])
                && !field.contains(char::is_alphabetic));
        if !is_field || after.trim_ascii().is_empty() || after.starts_with(']') {
            return rest;
        }
        record.note("caller", Value::literal(field));
        rest = after.strip_prefix("> ").unwrap_or(after);
    }
}

/// Tab-separated columns: logger and caller if there are any, the message, and the fields as JSON.
fn zap_console<'a>(mut record: Record<'a>, columns: &'a str) -> Record<'a> {
    record.exits = record.level == Level::Fatal;
    for column in columns.split('\t') {
        if column.starts_with("{\"") {
            json::note_object(&mut record, "", column);
        } else if !column.is_empty() {
            record.note("caller", record.message);
            record.message = Value::literal(column);
        }
    }
    record
}
