//! Any bytes, cut anywhere, give bounded and printable bugs, and the same findings. docs/formats.md has the command.

#![no_main]

use std::sync::{Arc, LazyLock};

use crashtail::matcher::{Finding, Framing, MAX_CULPRIT, MAX_SUMMARY, MAX_TRACE, Matcher, Rules, UserRules, mask};
use crashtail::model::{Bug, Circumstance, Exit};
use crashtail::tracker::verdict::Inquest;

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(|| Rules::new(&UserRules::default()).unwrap());

fn findings(mut matcher: Matcher, log: &[u8], chunk: usize) -> Vec<Bug> {
    let mut bugs = Vec::new();
    let mut note = |finding: Box<Finding>| bugs.push(finding.bug(&RULES));
    log.chunks(chunk).for_each(|bytes| matcher.feed(bytes, &mut note));
    matcher.finish(&mut note);
    bugs
}

fn verdict(log: &[u8], exit: Option<&Exit>) -> Option<Bug> {
    let start = if exit.is_some() { Inquest::new } else { Inquest::from_text };
    let mut inquest = start(RULES.clone(), Framing::Detect);
    inquest.feed(log, &mut |_, _| {});
    inquest.conclude(exit, &mut |_, _| {}).map(|crash| crash.bug)
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let matcher = || Matcher::new(RULES.clone(), Framing::Detect);
    let found = findings(matcher(), log, usize::MAX);
    assert_eq!(found, findings(matcher(), log, log.len() % 61 + 1));

    let exit = Exit { code: 1, finished_at: None, circumstance: Circumstance::Unprompted, message: None };
    for bug in found.into_iter().chain(verdict(log, log.len().is_multiple_of(2).then_some(&exit))) {
        let culprit = bug.culprit.unwrap_or_default();
        assert!(bug.summary.len() <= MAX_SUMMARY && culprit.len() <= MAX_CULPRIT && bug.trace.len() <= MAX_TRACE);
        assert!(!(mask(&bug.summary) + &culprit + &bug.trace.replace(['\n', '\t'], "")).contains(char::is_control));
    }
});
