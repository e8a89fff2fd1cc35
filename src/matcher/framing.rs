//! What container runtimes and `kubectl` wrap around each line that a program prints.

use jiff::Timestamp;
use memchr::{memchr, memmem};

use super::text::unescape_into;

/// How the lines of a log are wrapped. A line that is not wrapped as expected is read as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Any of CRI, Docker JSON, `--timestamps` and `--prefix`, told line by line.
    Detect,
    /// The log API's `timestamps=true`.
    Timestamps,
    /// Just what the program printed.
    Plain,
}

/// Which of its two outputs a program wrote to. Only node files tell; elsewhere all lines count as standard output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    Stdout,
    Stderr,
}

/// A line's time as written. Few are ever needed, so it is parsed on demand.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    bytes: [u8; Self::LONGEST],
    len: u8,
}

impl Stamp {
    const LONGEST: usize = "2026-03-01T10:00:00.123456789+01:00".len();

    pub fn new(text: &[u8]) -> Self {
        let len = text.len().min(Self::LONGEST);
        let mut bytes = [0; Self::LONGEST];
        bytes[..len].copy_from_slice(&text[..len]);
        Self { bytes, len: len as u8 }
    }

    /// Stays as it is if there is no new one.
    pub fn update(&mut self, text: &[u8]) {
        if !text.is_empty() {
            *self = Self::new(text);
        }
    }

    pub fn is_missing(&self) -> bool {
        self.len == 0
    }

    pub fn time(&self) -> Option<Timestamp> {
        static PARSER: jiff::fmt::temporal::DateTimeParser = jiff::fmt::temporal::DateTimeParser::new();
        (!self.is_missing()).then(|| PARSER.parse_timestamp(&self.bytes[..self.len.into()]).ok())?
    }
}

impl Default for Stamp {
    fn default() -> Self {
        Self::new(b"")
    }
}

/// One line of a log file, taken apart.
#[derive(Default)]
pub struct Envelope<'a> {
    pub stamp: &'a [u8],
    pub output: Output,
    /// The program's line goes on in the next record of the same output.
    pub partial: bool,
    /// The payload is the inside of a JSON string.
    pub escaped: bool,
    pub payload: &'a [u8],
}

impl<'a> Envelope<'a> {
    #[inline(always)]
    pub fn open(line: &'a [u8], framing: Framing) -> Self {
        // Nearly every line of a node's files has this form.
        if let Some((head @ [b'0'..=b'9', ..], payload)) = line.split_first_chunk::<40>()
            && framing == Framing::Detect
            && let (stdout, stderr) = (head.ends_with(b"Z stdout F "), head.ends_with(b"Z stderr F "))
            && (stdout || stderr)
        {
            let output = if stderr { Output::Stderr } else { Output::Stdout };
            return Self { output, ..Self::stamped(&head[..30], payload) };
        }
        let opened = match (framing, line.first()) {
            (Framing::Plain, _) => None,
            (Framing::Timestamps, _) => split_stamp(line).map(|(stamp, payload)| Self::stamped(stamp, payload)),
            (Framing::Detect, Some(b'{')) => Self::docker(line),
            (Framing::Detect, Some(b'[' | 0xef)) => Self::prefixed(line),
            (Framing::Detect, _) => Self::cri_or_stamped(line),
        };
        opened.unwrap_or(Self::stamped(b"", line))
    }

    /// The payload as the program wrote it.
    pub fn unescaped<'b>(&'b self, scratch: &'b mut Vec<u8>) -> &'b [u8] {
        if !self.escaped {
            return self.payload;
        }
        scratch.clear();
        unescape_into(scratch, self.payload);
        scratch
    }

    #[inline(always)]
    fn stamped(stamp: &'a [u8], payload: &'a [u8]) -> Self {
        Self { stamp, payload, ..Self::default() }
    }

    #[inline(always)]
    fn cri_or_stamped(line: &'a [u8]) -> Option<Self> {
        let (stamp, rest) = split_stamp(line)?;
        let output = match rest.first_chunk() {
            Some(b"stdout ") => Some(Output::Stdout),
            Some(b"stderr ") => Some(Output::Stderr),
            _ => None,
        };
        if let Some(output) = output
            && let [tag @ (b'F' | b'P'), b' ', payload @ ..] | [tag @ (b'F' | b'P'), payload @ ..] = &rest[7..]
        {
            return Some(Self { stamp, output, partial: *tag == b'P', escaped: false, payload });
        }
        // The kubelet always writes nine decimals. A shorter time is the program's own.
        matches!(stamp.len(), 30 | Stamp::LONGEST).then(|| Self::stamped(stamp, rest))
    }

    #[inline(always)]
    fn docker(line: &'a [u8]) -> Option<Self> {
        const STREAM: &[u8] = br#"","stream":"std"#;
        const TIME: &[u8] = br#"","time":""#;
        let rest = line.strip_prefix(br#"{"log":""#)?;
        let usual = rest.len().saturating_sub(r#"","stream":"stdout","time":"2026-03-01T10:00:00.123456789Z"}"#.len());
        let end = if rest[usual..].starts_with(STREAM) { usual } else { memmem::rfind(rest, STREAM)? };
        let (payload, fields) = (&rest[..end], &rest[end + STREAM.len()..]);
        let time =
            fields.get(3..)?.strip_prefix(TIME).or_else(|| Some(&fields[memmem::rfind(fields, TIME)? + 10..]))?;
        let whole = payload
            .strip_suffix(br"\n")
            .filter(|text| text.iter().rev().take_while(|&&byte| byte == b'\\').count().is_multiple_of(2));
        Some(Self {
            stamp: time.trim_ascii_end().strip_suffix(br#""}"#).unwrap_or_default(),
            output: if fields.starts_with(b"err") { Output::Stderr } else { Output::Stdout },
            partial: whole.is_none(),
            escaped: true,
            payload: whole.unwrap_or(payload),
        })
    }

    fn prefixed(line: &'a [u8]) -> Option<Self> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let rest = source_prefix(line).map_or(line, |source| line.get(source.len() + 3..).unwrap_or_default());
        Self::docker(rest).or_else(|| Self::cri_or_stamped(rest)).or(Some(Self::stamped(b"", rest)))
    }
}

/// The `pod/NAME/CONTAINER` that `kubectl logs --prefix` puts in brackets before a line.
pub fn source_prefix(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).strip_prefix(b"[")?;
    rest.starts_with(b"pod/").then(|| Some(&rest[..memchr(b']', &rest[..rest.len().min(512)])?]))?
}

#[inline(always)]
fn split_stamp(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let &[b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, _] =
        line.first_chunk::<20>()?
    else {
        return None;
    };
    let end = if line.get(28..31).is_some_and(|end| end[0].is_ascii_digit() && &end[1..] == b"Z ") {
        30
    } else {
        let digits = line[20..].iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
        let zone = if line[19] == b'.' { 20 + digits } else { 19 };
        match line.get(zone)? {
            b'Z' => zone + 1,
            b'+' | b'-' => zone + 6,
            _ => return None,
        }
    };
    match line.split_at_checked(end)? {
        (stamp, [b' ', rest @ ..] | rest @ ([] | [b'\r'])) => Some((stamp, rest)),
        _ => None,
    }
}
