//! The text of a report, bounded: runtimes put what matters at the start or the end, so the middle gives way.

use super::text::{Text, clip};
use super::{MAX_KEPT_LINE, MAX_TRACE};

const HEAD: usize = MAX_TRACE * 5 / 8;
const TAIL: usize = MAX_TRACE - HEAD - MAX_KEPT_LINE - 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    text: String,
    /// Where lines were taken out, and how many.
    gap: usize,
    omitted: u64,
}

impl Excerpt {
    pub fn push(&mut self, line: &str) {
        let kept = clip(line, MAX_KEPT_LINE - 4);
        self.text.reserve(kept.len() + 1);
        self.text.push_str(kept);
        self.text.push_str(if kept.len() < line.len() { "…\n" } else { "\n" });
        if self.text.len() > MAX_TRACE + TAIL {
            self.drop_middle();
        }
    }

    pub fn append(&mut self, other: &Self) {
        other.render().lines().for_each(|line| self.push(line));
    }

    pub fn first_line(&self) -> &str {
        self.text.split_at_byte(b'\n').unwrap_or_default().0
    }

    pub fn render(&self) -> String {
        let mut all = self.clone();
        if all.omitted > 0 || all.text.len() > MAX_TRACE {
            all.drop_middle();
            all.text.insert_str(all.gap, &format!("… {} lines omitted …\n", all.omitted));
        }
        all.text.truncate(all.text.trim_end().len());
        all.text
    }

    fn drop_middle(&mut self) {
        let bytes = self.text.as_bytes();
        let next_line = |from: usize| memchr::memchr(b'\n', &bytes[from..]).map_or(bytes.len(), |end| from + end + 1);
        self.gap = next_line(HEAD);
        let tail = next_line(bytes.len() - TAIL).max(self.gap);
        self.omitted += memchr::memchr_iter(b'\n', &bytes[self.gap..tail]).count() as u64;
        self.text.replace_range(self.gap..tail, "");
    }
}
