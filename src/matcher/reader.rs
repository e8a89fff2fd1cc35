//! Reads blocks of whole lines, passing over as many as it can.

use std::cell::LazyCell;
use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use super::assembly::{Assembly, Attention, Line};
use super::framing::{Envelope, Framing, Output, Stamp};
use super::lines::{append_capped, release};
use super::prefilter::Prefilter;
use super::recent::{Place, Recent};
use super::text::visible;
use super::{Emit, MAX_LINE, Rules};

pub struct BlockReader {
    pub rules: Arc<Rules>,
    framing: Framing,
    /// Off, every line is read in full.
    pub prefiltered: bool,
    /// Lines of the file so far, and how many of them did not end a line of the program's.
    pub line: u64,
    pub uncounted: u64,
    pub truncated: u64,
    /// For each output, the line that partial records have begun, and its number.
    partial: [(Vec<u8>, u64); 2],
    scratch: Vec<u8>,
    /// Of the last line that had one.
    pub stamp: Stamp,
    pub recent: Recent,
    pub assembly: Assembly,
}

impl BlockReader {
    pub fn new(rules: Arc<Rules>, framing: Framing) -> Self {
        Self {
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
        }
    }

    pub fn read_block(&mut self, block: &[u8], emit: &mut Emit) {
        let mut literal = self.rules.prefilter.next_literal(block, 0);
        let mut colour = Prefilter::next_colour(block, 0);
        let mut busy = self.is_busy();
        let (mut start, mut remembered, mut stamp) = (0, 0, &block[..0]);
        loop {
            if !busy && !self.rules.has_patterns() {
                start = self.pass_over(&block[..literal.min(colour).min(block.len())], start, &mut stamp);
            }
            let Some(end) = memchr(b'\n', &block[start..]).map(|length| start + length) else { break };
            let envelope = Envelope::open(&block[start..end.min(start + MAX_LINE + 1)], self.framing);
            stamp = if envelope.stamp.is_empty() { stamp } else { envelope.stamp };
            self.stamp.update(stamp);
            self.truncated += u64::from(end - start > MAX_LINE);
            if envelope.partial || !self.partial[envelope.output as usize].0.is_empty() {
                self.remember(&block[remembered..start]);
                self.read_part(&envelope, emit);
                remembered = end + 1;
            } else {
                let picked = busy || literal.min(colour) < end || self.rules.prefilter.is_anchored(envelope.payload);
                if self.read_line(&envelope, picked, &block[remembered..start], emit) {
                    remembered = start;
                }
            }
            (self.line, start, busy) = (self.line + 1, end + 1, self.is_busy());
            if !busy && literal < end {
                literal = self.rules.prefilter.next_literal(block, end);
            }
            if !busy && colour < end {
                colour = Prefilter::next_colour(block, end);
            }
        }
        self.stamp.update(stamp);
        self.remember(&block[remembered..]);
        release(&mut self.scratch);
    }

    /// Counts lines from `start` on, in text that holds no literal, and gives the start of the first that needs reading.
    /// This is where nearly all lines end, and apart from its caller it keeps its state in registers.
    #[inline(never)]
    fn pass_over<'a>(&mut self, text: &'a [u8], mut start: usize, stamp: &mut &'a [u8]) -> usize {
        let (prefilter, framing, from) = (&self.rules.prefilter, self.framing, start);
        let (mut lines, mut latest) = (0, *stamp);
        for length in memchr_iter(b'\n', text.get(from..).unwrap_or_default()) {
            let line = &text[start..from + length];
            let envelope = Envelope::open(line, framing);
            if envelope.partial || line.len() > MAX_LINE || prefilter.is_anchored(envelope.payload) {
                break;
            }
            latest = if envelope.stamp.is_empty() { latest } else { envelope.stamp };
            (lines, start) = (lines + 1, from + length + 1);
        }
        (self.line, *stamp) = (self.line + lines, latest);
        start
    }

    /// The log has ended, so no more of a line will come.
    pub fn end_partial_lines(&mut self, emit: &mut Emit) {
        for output in [Output::Stdout, Output::Stderr] {
            if !self.partial[output as usize].0.is_empty() {
                self.read_part(&Envelope { output, ..Envelope::default() }, emit);
                self.line += 1;
            }
        }
    }

    /// Whether the next line will be read whatever it holds, so that searching it would be a waste.
    fn is_busy(&self) -> bool {
        !self.prefiltered || self.assembly.is_open() || self.partial.iter().any(|(begun, _)| !begun.is_empty())
    }

    fn remember(&mut self, earlier: &[u8]) {
        self.recent.catch_up(earlier, self.framing, self.line, self.uncounted);
    }

    /// Of the line being read.
    fn place(&self, output: Output) -> Place {
        Place { line: self.line + 1, index: self.line + 1 - self.uncounted, output, stamp: self.stamp }
    }

    fn attention(&self, picked: bool) -> Attention {
        match (self.prefiltered, picked) {
            (false, _) => Attention::Full,
            (_, true) => Attention::Picked,
            _ => Attention::Passing,
        }
    }

    /// Few lines need those before them, so the `earlier` ones are only remembered on demand. Says whether they were.
    fn read_line(&mut self, envelope: &Envelope, picked: bool, earlier: &[u8], emit: &mut Emit) -> bool {
        let (place, attention) = (self.place(envelope.output), self.attention(picked));
        let text = visible(envelope.unescaped(&mut self.scratch));
        let (mut looked_back, ring) = (false, &mut self.recent);
        let recent = LazyCell::new(|| {
            let ring = ring;
            ring.catch_up(earlier, self.framing, self.line, self.uncounted);
            looked_back = true;
            &*ring
        });
        self.assembly.read(&Line { text: &text, place, attention, recent: &|| *recent }, &self.rules, emit);
        looked_back
    }

    /// Reads one of the records that a long line was split into.
    fn read_part(&mut self, envelope: &Envelope, emit: &mut Emit) {
        let (place, attention) = (self.place(envelope.output), self.attention(true));
        let (begun, first_line) = &mut self.partial[envelope.output as usize];
        if begun.is_empty() {
            *first_line = place.line;
        }
        append_capped(begun, envelope.unescaped(&mut self.scratch));
        if envelope.partial {
            self.uncounted += 1;
            return;
        }
        self.truncated += u64::from(begun.len() > MAX_LINE);
        let (text, place) = (visible(begun), Place { line: *first_line, ..place });
        self.assembly.read(&Line { text: &text, place, attention, recent: &|| &self.recent }, &self.rules, emit);
        self.recent.push(&text, place);
        release(begun);
    }
}
