//! Small operations on log text.

use std::borrow::Cow;

use memchr::memchr;

const ESCAPE: char = '\x1b';

/// What a terminal would show of a line: no colour codes, byte-order mark or trailing space.
pub fn visible(line: &[u8]) -> Cow<'_, str> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
    let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed);
    if memchr(ESCAPE as u8, line).is_none() {
        return text;
    }
    let mut plain: String = anstream::adapter::strip_str(&text).collect();
    plain.truncate(plain.trim_ascii_end().len());
    Cow::Owned(plain)
}

/// Drops colour codes and what could move a cursor or reorder text. Newlines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    // No early exit, so that the loop is vectorised.
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Cow::Borrowed(text);
    }
    let hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    // Line by line, so that an escape sequence that never ends takes only its own line.
    let lines = text.split('\n').map(|line| anstream::adapter::strip_str(line).flat_map(str::chars));
    let lines: Vec<String> = lines.map(|line| line.filter(|&c| !hidden(c)).collect()).collect();
    Cow::Owned(lines.join("\n"))
}

/// At most `limit` bytes of text that is not redacted yet. A word of usual length is not split: half a secret might no longer
/// look like one.
pub fn clip(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    let head = &text[..text.floor_char_boundary(limit)];
    let word = head.rfind([' ', '\t', '\n', '"']).map_or(0, |gap| gap + 1);
    if head.len() - word <= 256 {
        return &head[..word];
    }
    // A URL's password may run up to an `@` beyond the cut; the other long secrets are known by how they start.
    head[word..].find("://").map_or(head, |scheme| &head[..word + scheme])
}

/// Shortens redacted text to `limit` bytes, visibly.
pub fn ellipsize(text: &mut String, limit: usize) {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - '…'.len_utf8()));
        text.push('…');
    }
}

/// Undoes the backslash escapes of JSON and of Go's `%q`, keeping whatever is malformed.
pub fn unescape_into(out: &mut Vec<u8>, mut text: &[u8]) {
    let hex = |digits: Option<&[u8]>| u16::from_str_radix(str::from_utf8(digits?).ok()?, 16).ok();
    while let Some(at) = memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        let (decoded, used) = match text.first() {
            Some(b'n') => ('\n', 1),
            Some(b't') => ('\t', 1),
            Some(b'r') => ('\r', 1),
            Some(b'b') => ('\x08', 1),
            Some(b'f') => ('\x0c', 1),
            Some(&byte @ (b'"' | b'\\' | b'/')) => (byte.into(), 1),
            Some(b'x') if let Some(code) = hex(text.get(1..3)) => (char::from(code as u8), 3),
            Some(b'u') if let Some(unit) = hex(text.get(1..5)) => {
                let low = text[5..].strip_prefix(b"\\u").and_then(|rest| hex(rest.get(..4)));
                match char::decode_utf16([unit].into_iter().chain(low)).next() {
                    Some(Ok(c)) => (c, if c.len_utf16() == 2 { 11 } else { 5 }),
                    _ => (char::REPLACEMENT_CHARACTER, 5),
                }
            }
            _ => ('\\', 0),
        };
        match u8::try_from(decoded) {
            Ok(byte) if byte.is_ascii() => out.push(byte),
            _ => out.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        text = &text[used..];
    }
    out.extend_from_slice(text);
}

pub fn unescape(text: &str) -> Cow<'_, str> {
    if text.is_empty() || memchr(b'\\', text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    let mut out = Vec::with_capacity(text.len());
    unescape_into(&mut out, text.as_bytes());
    Cow::Owned(String::from_utf8(out).unwrap_or_default())
}

/// Splits what follows an opening quote at the closing one. A string that was cut runs to the end.
pub fn split_quoted(text: &str) -> (&str, &str) {
    let mut from = 0;
    while let Some(at) = text.as_bytes().get(from..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text.as_bytes()[from + at] == b'"' {
            return (&text[..from + at], &text[from + at + 1..]);
        }
        from += at + 2;
    }
    (text, "")
}

/// Shorthands for parsing by hand, which costs no start-up time and no memory, unlike regular expressions.
pub trait Text {
    /// `split_once`, but quick to say no.
    fn around(&self, marker: &str) -> Option<(&str, &str)>;
    /// What follows the first `marker`.
    fn after(&self, marker: &str) -> Option<&str>;
    /// What precedes the first `marker`, or everything.
    fn until(&self, marker: &str) -> &str;
    /// What follows the first of the prefixes that it starts with.
    fn after_any_prefix(&self, prefixes: &[&str]) -> Option<&str>;
    /// `split_once` at an ASCII character, vectorised.
    fn split_at_byte(&self, byte: u8) -> Option<(&str, &str)>;
    fn starts_with_any(&self, prefixes: &[&str]) -> bool;
    fn ends_with_any(&self, suffixes: &[&str]) -> bool;
    fn contains_any(&self, words: &[&str]) -> bool;
    /// The two sides of `place:number`.
    fn split_number(&self) -> Option<(&str, &str)>;
    fn is_number(&self) -> bool;
    fn is_indented(&self) -> bool;
    /// The last part of a path.
    fn base_name(&self) -> &str;
}

impl Text for str {
    #[inline]
    fn around(&self, marker: &str) -> Option<(&str, &str)> {
        // Setting up a searcher would take longer than a line takes to search.
        let (text, marker) = (self.as_bytes(), self.contains(marker).then_some(marker.as_bytes())?);
        let at = text.windows(marker.len()).position(|window| window[0] == marker[0] && window == marker)?;
        Some((&self[..at], &self[at + marker.len()..]))
    }

    #[inline]
    fn after(&self, marker: &str) -> Option<&str> {
        self.around(marker).map(|(_, after)| after)
    }

    #[inline]
    fn until(&self, marker: &str) -> &str {
        self.around(marker).map_or(self, |(before, _)| before)
    }

    #[inline]
    fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        // The last byte tells prefixes apart better than the first, and spares most calls to compare them.
        let ends_alike = |prefix: &str| self.as_bytes().get(prefix.len().wrapping_sub(1)) == prefix.as_bytes().last();
        prefixes.iter().any(|prefix| ends_alike(prefix) && self.starts_with(prefix))
    }

    #[inline]
    fn after_any_prefix(&self, prefixes: &[&str]) -> Option<&str> {
        prefixes.iter().find_map(|prefix| self.strip_prefix(prefix))
    }

    #[inline]
    fn split_at_byte(&self, byte: u8) -> Option<(&str, &str)> {
        memchr(byte, self.as_bytes()).map(|at| (&self[..at], &self[at + 1..]))
    }

    #[inline]
    fn ends_with_any(&self, suffixes: &[&str]) -> bool {
        suffixes.iter().any(|suffix| self.ends_with(suffix))
    }

    #[inline]
    fn contains_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.contains(word))
    }

    #[inline]
    fn split_number(&self) -> Option<(&str, &str)> {
        let (place, number) = self.split_at(self.bytes().rposition(|byte| !byte.is_ascii_digit())? + 1);
        place.strip_suffix(':').zip(Some(number).filter(|number| !number.is_empty()))
    }

    fn is_number(&self) -> bool {
        !self.is_empty() && self.bytes().all(|byte| byte.is_ascii_digit())
    }

    fn is_indented(&self) -> bool {
        self.starts_with([' ', '\t'])
    }

    fn base_name(&self) -> &str {
        memchr::memrchr2(b'/', b'\\', self.as_bytes()).map_or(self, |slash| &self[slash + 1..])
    }
}
