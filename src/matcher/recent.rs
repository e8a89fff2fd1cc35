//! The last few lines, for reports that are only recognised some way in, and for a container's last words.

use memchr::memrchr;

use super::MAX_LINE;
use super::framing::{Envelope, Framing, Output, Stamp};
use super::text::{clip, visible};

/// How many lines are remembered.
pub const DEPTH: usize = 8;
const MAX_REMEMBERED: usize = 1024;

/// Where a line is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The line number in the file.
    pub line: u64,
    /// How many lines the program had printed. Partial records make this less than `line`.
    pub index: u64,
    pub output: Output,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Remembered {
    pub text: String,
    pub place: Place,
}

/// A ring of the last lines that were not blank.
#[derive(Default)]
pub struct Recent {
    lines: [Remembered; DEPTH],
    count: usize,
}

impl Recent {
    pub fn push(&mut self, text: &str, place: Place) {
        if text.is_empty() {
            return;
        }
        let slot = &mut self.lines[self.count % DEPTH];
        slot.text.clear();
        slot.text.push_str(clip(text, MAX_REMEMBERED));
        slot.place = place;
        self.count += 1;
    }

    /// Takes in the last of a block of whole lines that ends with number `line`, as if each had been pushed.
    pub fn catch_up(&mut self, mut block: &[u8], framing: Framing, mut line: u64, uncounted: u64) {
        let (first, mut scratch) = (self.count, Vec::new());
        // Newest first, since only then is it known how far back to go.
        while let Some((_, rest)) = block.split_last().filter(|_| self.count < first + DEPTH) {
            let start = memrchr(b'\n', rest).map_or(0, |end| end + 1);
            let envelope = Envelope::open(&rest[start..rest.len().min(start + MAX_LINE + 1)], framing);
            let place =
                Place { line, index: line - uncounted, output: envelope.output, stamp: Stamp::new(envelope.stamp) };
            self.push(&visible(envelope.unescaped(&mut scratch)), place);
            (block, line) = (&rest[..start], line - 1);
        }
        for at in 0..(self.count - first) / 2 {
            self.lines.swap((first + at) % DEPTH, (self.count - 1 - at) % DEPTH);
        }
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &Remembered> + Clone {
        (self.count.saturating_sub(DEPTH)..self.count).rev().map(|at| &self.lines[at % DEPTH])
    }

    /// The lines that went to one output, newest first.
    pub fn of(&self, output: Output) -> impl Iterator<Item = &Remembered> + Clone {
        self.newest_first().filter(move |line| line.place.output == output)
    }
}
