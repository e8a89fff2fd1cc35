//! Names the bug behind a finding, the same on every node, restart and rebuild.

use xxhash_rust::xxh3::xxh3_64;

use super::mask::mask_into;
use super::stack::Frame;
use super::text::Text;
use super::{Finding, Rules};
use crate::model::{Cause, Fingerprint, Runtime};

impl Finding {
    pub fn fingerprint(&self, rules: &Rules) -> Fingerprint {
        let mut name = String::with_capacity(256);
        name.extend([self.runtime.map_or("", Runtime::as_str), "\n", &self.kind, "\n"]);
        let mut frames = if self.kind.is_empty() { Vec::new() } else { self.suspects(rules) };
        if self.cause == Cause::Oom {
            // Whichever allocation happened to come last is rarely the one at fault.
        } else if frames.is_empty() {
            name.extend([self.site.as_ref().map_or("", |site| site.file.base_name()), "\n"]);
            mask_into(&mut name, &self.headline);
            mask_into(&mut name, &self.message);
        } else {
            if self.is_stack_overflow() && frames.iter().any(|frame| frame.recursive) {
                // The stack runs out at any point of the cycle.
                frames.retain(|frame| frame.recursive);
                frames.sort_by_key(|frame| &frame.function);
            }
            frames.iter().take(3).for_each(|frame| push_stable_name(&mut name, frame));
        }
        Fingerprint(xxh3_64(name.as_bytes()))
    }

    fn is_stack_overflow(&self) -> bool {
        self.message.contains_any(&["tack overflow", "StackOverflow", "RecursionError", "call stack", "stack level"])
    }
}

/// A function's name without what a rebuild changes: closure numbers (`func2`, `lambda$run$1`, `b__3_0`), symbol
/// hashes and addresses. A script's top level, or a function with no name, is told by its file.
fn push_stable_name(name: &mut String, frame: &Frame) {
    for part in frame.function.split_inclusive(['.', '$', '/', ':', '#', '|', '{', '}', '[', ']', '<', '>']) {
        let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
        let generated = word.starts_with(|c: char| c.is_ascii_digit())
            || word.starts_with_any(&["func", "gowrap", "deferwrap", "b__", "d__", "c__", "Proxy"]);
        let hash = word.len() >= 16 && word.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit());
        match (hash, generated) {
            (true, _) => {}
            (_, true) if word.starts_with("0x") => {}
            (_, true) => name.extend(word.chars().filter(char::is_ascii_alphabetic)),
            _ => name.push_str(word),
        }
    }
    if frame.function.is_empty() || frame.function.starts_with('<') {
        mask_into(name, frame.file.base_name());
    }
    name.push('\n');
}
