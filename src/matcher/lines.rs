//! Turns arbitrary chunks into blocks of whole lines.

use memchr::{memchr, memrchr};

use super::MAX_LINE;

/// A buffer that one long line made larger than this is given back.
const IDLE_CAPACITY: usize = 1024;

/// Holds the unfinished line between chunks.
#[derive(Debug, Default)]
pub struct Lines {
    carry: Vec<u8>,
}

impl Lines {
    /// Calls `each` with blocks of lines that all end in `\n`. A line that spans chunks is cut one byte past
    /// [`MAX_LINE`], so that whoever reads it can still tell that it was too long.
    pub fn feed(&mut self, mut chunk: &[u8], mut each: impl FnMut(&[u8])) {
        if !self.carry.is_empty() {
            let Some(end) = memchr(b'\n', chunk) else { return append_capped(&mut self.carry, chunk) };
            append_capped(&mut self.carry, &chunk[..end]);
            self.carry.push(b'\n');
            each(&self.carry);
            release(&mut self.carry);
            chunk = &chunk[end + 1..];
        }
        let (whole, rest) = chunk.split_at(memrchr(b'\n', chunk).map_or(0, |end| end + 1));
        if !whole.is_empty() {
            each(whole);
        }
        append_capped(&mut self.carry, rest);
    }

    /// Gives up the unfinished line, which has no `\n`.
    pub fn take_rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.carry)
    }
}

pub(super) fn append_capped(line: &mut Vec<u8>, more: &[u8]) {
    let room = (MAX_LINE + 1).saturating_sub(line.len());
    line.extend_from_slice(&more[..more.len().min(room)]);
}

pub(super) fn release(buffer: &mut Vec<u8>) {
    buffer.clear();
    buffer.shrink_to(IDLE_CAPACITY);
}
