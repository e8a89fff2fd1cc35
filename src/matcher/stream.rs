//! The matcher of one log: bytes in, findings out.

use std::sync::Arc;

use jiff::Timestamp;
use memchr::{memchr_iter, memrchr};

use super::assembly::Assembly;
use super::framing::{Envelope, Framing, Output, Stamp};
use super::lines::{Lines, append_capped, release};
use super::prefilter::Prefilter;
use super::recent::{DEPTH, Place, Recent};
use super::text::visible;
use super::{Finding, MAX_LINE, Rules, last_words};

pub struct Matcher {
    lines: Lines,
    reader: BlockReader,
}

struct BlockReader {
    rules: Arc<Rules>,
    framing: Framing,
    /// Off, every line is read in full.
    prefiltered: bool,
    /// Lines of the file so far, and how many of them did not end a line of the program's.
    line: u64,
    uncounted: u64,
    truncated: u64,
    /// For each output, the line that partial records have begun, and its number.
    partial: [(Vec<u8>, u64); 2],
    scratch: Vec<u8>,
    stamp: Stamp,
    recent: Recent,
    assembly: Assembly,
}

impl Matcher {
    pub fn new(rules: Arc<Rules>, framing: Framing) -> Self {
        let reader = BlockReader {
            rules,
            framing,
            prefiltered: true,
            line: 0,
            uncounted: 0,
            truncated: 0,
            partial: Default::default(),
            scratch: Vec::new(),
            stamp: Stamp::default(),
            recent: Recent::default(),
            assembly: Assembly::default(),
        };
        Self { lines: Lines::default(), reader }
    }

    /// The slow reference that the prefilter is tested against.
    pub fn without_prefilter(mut self) -> Self {
        self.reader.prefiltered = false;
        self
    }

    /// Takes the next bytes of the log, cut anywhere.
    pub fn feed(&mut self, bytes: &[u8], emit: &mut dyn FnMut(Finding)) {
        self.lines.feed(bytes, |block| self.reader.read_block(block, emit));
    }

    /// Says that the next line is number `line` of a file whose other lines go elsewhere.
    pub fn skip_to(&mut self, line: u64) {
        let skipped = line.saturating_sub(self.reader.line + 1);
        self.reader.line += skipped;
        self.reader.uncounted += skipped;
    }

    /// Closes the reports still being assembled that `due` picks.
    pub fn close(&mut self, due: impl Fn(&Finding) -> bool, emit: &mut dyn FnMut(Finding)) {
        self.reader.assembly.close(due, &self.reader.rules, emit);
    }

    /// The log has ended: reads its unfinished lines and closes every report.
    pub fn finish(&mut self, emit: &mut dyn FnMut(Finding)) {
        let mut rest = self.lines.take_rest();
        if !rest.is_empty() {
            rest.push(b'\n');
            self.reader.read_block(&rest, emit);
        }
        for output in [Output::Stdout, Output::Stderr] {
            if !self.reader.partial[output as usize].0.is_empty() {
                self.reader.line += 1;
                self.reader.read_line(&Envelope { output, ..Envelope::default() }, true, emit);
            }
        }
        self.close(|_| true, emit);
    }

    /// How many lines the program has printed.
    pub fn index(&self) -> u64 {
        self.reader.line - self.reader.uncounted
    }

    /// The time of the last line that had one.
    pub fn time(&self) -> Option<Timestamp> {
        self.reader.stamp.time()
    }

    /// The line index and time before which every finding has been given out.
    pub fn settled(&self) -> (u64, Option<Timestamp>) {
        let oldest = self.reader.assembly.oldest().or(self.reader.recent.newest_first().last().map(|line| line.place));
        oldest.map_or((0, None), |place| (place.index, place.stamp.time()))
    }

    /// When the oldest report that is still being assembled began.
    pub fn open_since(&self) -> Option<Timestamp> {
        self.reader.assembly.oldest()?.stamp.time()
    }

    /// How many lines were cut since the last call.
    pub fn take_truncated(&mut self) -> u64 {
        std::mem::take(&mut self.reader.truncated)
    }

    /// The last lines that follow line `index` of the program's, newest first.
    pub fn lines_after(&self, index: u64) -> impl Iterator<Item = &str> {
        self.reader.recent.newest_first().filter(move |line| line.place.index > index).map(|line| line.text.as_str())
    }

    /// What the last lines say of a death, in words too common to mean anything elsewhere in a log.
    pub fn last_words(&self) -> Option<Finding> {
        last_words::find(&self.reader.recent).filter(|finding| !self.reader.rules.ignores(finding))
    }

    /// The last lines as a finding, for an exit that nothing else explains. Only those after `index` are quoted.
    pub fn last_lines(&self, index: u64) -> Finding {
        last_words::quote(&self.reader.recent, index)
    }
}

impl BlockReader {
    fn read_block(&mut self, block: &[u8], emit: &mut dyn FnMut(Finding)) {
        let mut literal = self.rules.prefilter.next_literal(block, 0);
        let mut colour = Prefilter::next_colour(block, 0);
        let mut attentive = self.is_attentive();
        let (mut start, mut skipped) = (0, 0);
        for end in memchr_iter(b'\n', block) {
            let envelope = Envelope::open(&block[start..end.min(start + MAX_LINE + 1)], self.framing);
            let picked = literal.min(colour) < end
                || envelope.partial
                || end - start > MAX_LINE
                || self.rules.prefilter.is_anchored(envelope.payload);
            if picked || attentive {
                self.remember(&block[skipped..start]);
                self.line += 1;
                self.truncated += u64::from(end - start > MAX_LINE);
                self.read_line(&envelope, picked, emit);
                attentive = self.is_attentive();
                skipped = end + 1;
                if literal < end {
                    literal = self.rules.prefilter.next_literal(block, end);
                }
                if colour < end {
                    colour = Prefilter::next_colour(block, end);
                }
            } else {
                self.line += 1;
            }
            start = end + 1;
        }
        self.remember(&block[skipped..]);
    }

    /// Whether lines that the prefilter passed over matter too.
    fn is_attentive(&self) -> bool {
        !self.prefiltered
            || self.assembly.is_open()
            || self.rules.has_patterns()
            || self.partial.iter().any(|(begun, _)| !begun.is_empty())
    }

    /// Puts the last of the lines that were passed over into `recent`.
    fn remember(&mut self, mut skipped: &[u8]) {
        let mut last: [(&[u8], u64); DEPTH] = Default::default();
        let (mut found, mut line) = (0, self.line);
        while let (Some((_, rest)), true) = (skipped.split_last(), found < DEPTH) {
            let start = memrchr(b'\n', rest).map_or(0, |end| end + 1);
            let payload = Envelope::open(&rest[start..], self.framing).payload;
            if !payload.trim_ascii().is_empty() {
                last[found] = (&rest[start..], line);
                found += 1;
            }
            skipped = &rest[..start];
            line -= 1;
        }
        for &(raw, line) in last[..found].iter().rev() {
            let envelope = Envelope::open(raw, self.framing);
            let (text, place) = (envelope.unescaped(&mut self.scratch), &mut self.stamp);
            let text = visible(text);
            if !text.is_empty() && !envelope.stamp.is_empty() {
                *place = Stamp::new(envelope.stamp);
            }
            self.recent
                .push(&text, Place { line, index: line - self.uncounted, output: envelope.output, stamp: *place });
        }
        release(&mut self.scratch);
    }

    fn read_line(&mut self, envelope: &Envelope, mut picked: bool, emit: &mut dyn FnMut(Finding)) {
        let (begun, first_line) = &mut self.partial[envelope.output as usize];
        let mut bytes = envelope.unescaped(&mut self.scratch);
        let mut line = self.line;
        if envelope.partial || !begun.is_empty() {
            if begun.is_empty() {
                *first_line = line;
            }
            append_capped(begun, bytes);
            if envelope.partial {
                self.uncounted += 1;
                return;
            }
            self.truncated += u64::from(begun.len() > MAX_LINE);
            (bytes, line, picked) = (begun.as_slice(), *first_line, true);
        }
        let text = visible(bytes);
        if !text.is_empty() && !envelope.stamp.is_empty() {
            self.stamp = Stamp::new(envelope.stamp);
        }
        let place = Place { line, index: self.line - self.uncounted, output: envelope.output, stamp: self.stamp };
        let text = &*text;
        self.assembly.read(text, place, picked || !self.prefiltered, &self.recent, &self.rules, emit);
        self.recent.push(text, place);
        release(begun);
        release(&mut self.scratch);
    }
}
