//! Picks out the few lines that are worth reading.
//!
//! A line is picked if it holds one of the formats' literals, starts with one of their anchors, or has colour codes,
//! which could split either. Literals are searched for in whole buffers before any unwrapping, so they must look the
//! same inside a JSON string. Anchors cost nothing per byte, so they are the better choice wherever one will do.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind, packed};
use anyhow::Result;

use super::{record, runtime};

pub struct Prefilter {
    literals: Literals,
    in_records: Literals,
    anchors: Vec<&'static str>,
    /// A bit for each pair of bytes that an anchor can start with.
    pairs: Box<[[u64; 4]; 256]>,
}

enum Literals {
    Vectorised(packed::Searcher),
    /// For processors without the instructions that the other needs.
    Automaton(AhoCorasick),
}

impl Literals {
    fn new<'a>(words: impl Iterator<Item = &'a &'a str>) -> Result<Self> {
        let words: BTreeSet<_> = words.collect();
        Ok(match packed::Config::new().heuristic_pattern_limits(false).builder().extend(&words).build() {
            Some(searcher) => Self::Vectorised(searcher),
            None => Self::Automaton(AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(&words)?),
        })
    }

    fn find(&self, text: &[u8]) -> Option<usize> {
        let found = match self {
            Self::Vectorised(searcher) => searcher.find(text),
            Self::Automaton(searcher) => searcher.find(text),
        };
        found.map(|found| found.start())
    }
}

impl Prefilter {
    pub fn new() -> Result<Self> {
        let formats = || runtime::FORMATS.iter();
        let of_runtimes = formats().flat_map(|format| format.literals);
        let literals = Literals::new(record::LITERALS.iter().chain(of_runtimes).chain(&["u001b"]))?;
        let in_records = Literals::new(formats().flat_map(|format| format.in_records))?;

        let anchors: Vec<_> =
            record::ANCHORS.iter().chain(formats().flat_map(|format| format.anchors)).copied().collect();
        let mut pairs = Box::new([[0; 4]; 256]);
        for anchor in &anchors {
            match *anchor.as_bytes() {
                [first, second, ..] => pairs[usize::from(first)][usize::from(second / 64)] |= 1 << (second % 64),
                [only] => pairs[usize::from(only)] = [u64::MAX; 4],
                [] => {}
            }
        }
        Ok(Self { literals, in_records, anchors, pairs })
    }

    /// Where the next literal starts, or `usize::MAX`.
    pub fn next_literal(&self, block: &[u8], from: usize) -> usize {
        self.literals.find(&block[from..]).map_or(usize::MAX, |at| from + at)
    }

    /// Whether a log entry could be the start of some runtime's report.
    pub fn may_open_in_record(&self, entry: &str) -> bool {
        self.in_records.find(entry.as_bytes()).is_some()
    }

    /// Where the next colour code starts, or `usize::MAX`.
    pub fn next_colour(block: &[u8], from: usize) -> usize {
        memchr::memchr(0x1b, &block[from..]).map_or(usize::MAX, |at| from + at)
    }

    /// Whether the payload starts with an anchor, indentation aside.
    #[inline(always)]
    pub fn is_anchored(&self, payload: &[u8]) -> bool {
        let text = if payload.first().is_some_and(|&byte| byte > b' ') { payload } else { payload.trim_ascii_start() };
        let (first, second) = match *text {
            // An escaped tab or a byte-order mark hides what follows it.
            [b'\\' | 0xef, ..] => return true,
            [first, second, ..] => (first, second),
            [only] => (only, 0),
            [] => return false,
        };
        self.pairs[usize::from(first)][usize::from(second / 64)] & (1 << (second % 64)) != 0
            && self.anchors.iter().any(|anchor| anchor.as_bytes()[0] == first && text.starts_with(anchor.as_bytes()))
    }
}
