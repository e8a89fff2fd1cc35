//! The matcher of one log: bytes in, findings out.

use std::sync::Arc;

use jiff::Timestamp;

use super::reader::BlockReader;
use super::{Emit, Finding, Framing, Lines, Rules, last_words};

pub struct Matcher {
    lines: Lines,
    reader: BlockReader,
}

impl Matcher {
    pub fn new(rules: Arc<Rules>, framing: Framing) -> Self {
        Self { lines: Lines::default(), reader: BlockReader::new(rules, framing) }
    }

    /// The slow reference that the prefilter is tested against.
    pub fn without_prefilter(mut self) -> Self {
        self.reader.prefiltered = false;
        self
    }

    /// Takes the next bytes of the log, cut anywhere.
    pub fn feed(&mut self, bytes: &[u8], emit: &mut Emit) {
        self.lines.feed(bytes, |block| self.reader.read_block(block, emit));
    }

    /// Says that the next line is number `line` of a file whose other lines go elsewhere.
    pub fn skip_to(&mut self, line: u64) {
        let skipped = line.saturating_sub(self.reader.line + 1);
        self.reader.line += skipped;
        self.reader.uncounted += skipped;
    }

    /// Closes the reports still being assembled that `due` picks.
    pub fn close(&mut self, due: impl Fn(&Finding) -> bool, emit: &mut Emit) {
        self.reader.assembly.close(due, &self.reader.rules, emit);
    }

    /// The log has ended: reads its unfinished lines and closes every report.
    pub fn finish(&mut self, emit: &mut Emit) {
        let mut rest = self.lines.take_rest();
        if !rest.is_empty() {
            rest.push(b'\n');
            self.reader.read_block(&rest, emit);
        }
        self.reader.end_partial_lines(emit);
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
