//! Picks out the few lines that are worth reading.
//!
//! A line is picked if it holds one of the formats' literals, starts with one of their anchors, or has colour codes,
//! which could split either. Literals are searched for in whole buffers before any unwrapping, so they must look the
//! same inside a JSON string. Anchors cost nothing per byte, so they are the better choice wherever one will do.

use aho_corasick::{AhoCorasick, MatchKind, packed};
use anyhow::{Context, Result};

use super::{record, runtime};

pub struct Prefilter {
    literals: Literals,
    anchors: Vec<&'static str>,
    /// A bit for each pair of bytes that an anchor can start with.
    pairs: Box<[[u64; 4]; 256]>,
}

enum Literals {
    Vectorised(packed::Searcher),
    /// For processors without the instructions that the other needs.
    Automaton(AhoCorasick),
}

impl Prefilter {
    pub fn new() -> Result<Self> {
        let formats = || runtime::FORMATS.iter();
        let mut words = vec!["u001b"];
        for word in record::LITERALS.iter().chain(formats().flat_map(|format| format.literals)) {
            if !words.contains(word) {
                words.push(word);
            }
        }
        let literals = match packed::Config::new().heuristic_pattern_limits(false).builder().extend(&words).build() {
            Some(searcher) => Literals::Vectorised(searcher),
            None => Literals::Automaton(
                AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(&words).context("the prefilter")?,
            ),
        };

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
        Ok(Self { literals, anchors, pairs })
    }

    /// Where the next literal starts, or `usize::MAX`.
    pub fn next_literal(&self, block: &[u8], from: usize) -> usize {
        let rest = &block[from..];
        let found = match &self.literals {
            Literals::Vectorised(searcher) => searcher.find(rest),
            Literals::Automaton(searcher) => searcher.find(rest),
        };
        found.map_or(usize::MAX, |found| from + found.start())
    }

    /// Where the next colour code starts, or `usize::MAX`.
    pub fn next_colour(block: &[u8], from: usize) -> usize {
        memchr::memchr(0x1b, &block[from..]).map_or(usize::MAX, |at| from + at)
    }

    /// Whether the payload starts with an anchor, indentation aside.
    #[inline(always)]
    pub fn is_anchored(&self, payload: &[u8]) -> bool {
        let text = payload.trim_ascii_start();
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
