//! Records of klog and glog: `E0412 08:14:02.113402       1 main.go:88] message`.

use super::{Level, Record, Value, logfmt};
use crate::matcher::text::Text;
use crate::model::Runtime;

pub fn parse(line: &str) -> Option<Record<'_>> {
    let level = match line.as_bytes().first()? {
        b'I' => Level::Info,
        b'W' => Level::Warning,
        b'E' => Level::Error,
        b'F' => Level::Fatal,
        _ => return None,
    };
    let digits = line[1..].bytes().take_while(u8::is_ascii_digit).count();
    let [b' ', _, _, b':', _, _, b':', ..] = line.as_bytes()[1 + digits..] else { return None };
    if !matches!(line.as_bytes()[1], b'0'..=b'2') || !matches!(digits, 4 | 6 | 8) {
        return None;
    }
    let (header, message) = line.split_at_byte(b']')?;
    let message = message.trim_ascii_start();

    let mut record = Record::new(level);
    record.exits = level == Level::Fatal;
    record.note("caller", Value::literal(&header[memchr::memrchr(b' ', header.as_bytes())? + 1..]));
    let is_c = |(file, _): (&str, &str)| file.ends_with_any(&[".cc", ".cpp", ".c", ".h"]);
    record.runtime = record.caller.split_number().is_some_and(is_c).then_some(Runtime::Native);
    record.message = Value::literal(message);
    if let Some((quoted, pairs)) = message.strip_prefix('"').map(Value::quoted)
        && (pairs.is_empty() || logfmt::pair(pairs).is_some())
    {
        record.message = quoted;
        logfmt::note_pairs(&mut record, pairs);
        if record.error.raw == "<" {
            // The value follows on indented lines.
            record.error = Value::default();
        }
    }
    Some(record)
}
