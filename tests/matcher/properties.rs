//! What must hold for any log: here, the labelled ones spliced, mangled and framed at random.

use std::fmt::Write;

use crashtail::matcher::{Finding, Framing, MAX_CULPRIT, MAX_SUMMARY, MAX_TRACE, Matcher, Severity};
use crashtail::model::{Bug, Exit};
use crashtail::tracker::verdict::Transcript;
use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::cases::CASES;
use crate::{FRAMINGS, RULES, exit};

/// A stretch of one case, or that with the end of one line swapped for the end of another case's.
fn passage() -> impl Strategy<Value = Vec<String>> {
    (any::<[Index; 7]>(), any::<[bool; 2]>()).prop_map(
        |([case, from, to, other, line, cut, graft], [whole, mangled])| {
            let lines_of = |case: Index| case.get(&CASES).log.lines().map(String::from).collect::<Vec<_>>();
            let mut lines = lines_of(case);
            if !whole {
                lines.drain(..from.index(lines.len()));
                lines.truncate(to.index(lines.len()) + 1);
            }
            if mangled {
                let (donor, line) = (line.get(&lines_of(other)).clone(), line.get_mut(&mut lines));
                line.truncate(line.floor_char_boundary(cut.index(line.len() + 1)));
                line.push_str(&donor[donor.floor_char_boundary(graft.index(donor.len() + 1))..]);
            }
            lines
        },
    )
}

fn lines() -> impl Strategy<Value = Vec<String>> {
    vec(passage(), 1..8).prop_map(|passages| passages.concat())
}

fn log() -> impl Strategy<Value = Vec<u8>> {
    (lines(), select(&FRAMINGS[..]))
        .prop_map(|(lines, frame)| lines.iter().flat_map(|line| frame(line).into_bytes()).collect())
}

/// The findings, and what the last lines would say of an exit.
fn findings<'a>(mut matcher: Matcher, chunks: impl Iterator<Item = &'a [u8]>) -> Vec<(Severity, u64, Bug)> {
    let mut found = Vec::new();
    let mut note = |finding: Box<Finding>| found.push((finding.severity, finding.line(), finding.bug(&RULES)));
    chunks.for_each(|chunk| matcher.feed(chunk, &mut note));
    matcher.finish(&mut note);
    note(matcher.last_lines(0).into());
    found
}

fn matcher() -> Matcher {
    Matcher::new(RULES.clone(), Framing::Detect)
}

fn stamped(second: i64, lines: &[String]) -> String {
    let time = Timestamp::from_second(second).unwrap();
    lines.iter().fold(String::new(), |mut log, line| {
        writeln!(log, "{time:.9} {line}").unwrap();
        log
    })
}

#[test]
fn the_prefilter_hides_nothing_in_the_labelled_logs() {
    for (case, frame) in CASES.iter().flat_map(|case| [FRAMINGS[0], FRAMINGS[5]].map(|frame| (case, frame))) {
        let log: String = case.log.lines().map(frame).collect();
        let whole = || [log.as_bytes()].into_iter();
        assert_eq!(findings(matcher(), whole()), findings(matcher().without_prefilter(), whole()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn findings_do_not_depend_on_where_chunks_are_cut(log in log(), size in prop_oneof![1..8_usize, 8..2000_usize]) {
        prop_assert_eq!(findings(matcher(), log.chunks(size)), findings(matcher(), [&log[..]].into_iter()));
    }

    #[test]
    fn the_prefilter_hides_nothing_that_reading_every_line_finds(log in log()) {
        let whole = || [&log[..]].into_iter();
        prop_assert_eq!(findings(matcher(), whole()), findings(matcher().without_prefilter(), whole()));
    }

    #[test]
    fn whatever_the_bytes_a_bug_is_bounded_and_printable(mut log in log(), noise in vec(any::<(Index, u8)>(), 0..60)) {
        for (at, byte) in noise {
            *at.get_mut(&mut log) = byte;
        }
        for (.., bug) in findings(matcher(), log.chunks(512)) {
            let culprit = bug.culprit.unwrap_or_default();
            prop_assert!(bug.summary.len() <= MAX_SUMMARY && culprit.len() <= MAX_CULPRIT && bug.trace.len() <= MAX_TRACE);
            prop_assert!(!(bug.summary + &culprit + &bug.trace.replace(['\n', '\t'], "")).contains(char::is_control));
        }
    }

    #[test]
    fn pausing_and_outliving_leave_the_verdict_as_it_is(
        bursts in vec((any::<Index>(), 0..40_i64), 1..6),
        code in select(&[1, 137][..]),
    ) {
        let [mut followed, mut fetched] = [(); 2].map(|()| Transcript::new(RULES.clone(), Framing::Timestamps));
        let mut now = 1_800_000_000;
        for (case, silence) in bursts {
            let mut lines: Vec<_> = case.get(&CASES).log.lines().map(String::from).collect();
            lines.insert(0, "INFO working".into());
            let log = stamped(now, &lines);
            followed.feed(log.as_bytes());
            fetched.feed(log.as_bytes());
            now += silence;
            followed.pause();
            followed.outlive(Timestamp::from_second(now).unwrap());
        }
        let exit = Exit { finished_at: Timestamp::from_second(now).ok(), ..exit(code) };
        prop_assert_eq!(followed.conclude(&exit), fetched.conclude(&exit));
    }

    #[test]
    fn the_last_2000_lines_give_the_verdict_of_the_whole_log(early in lines(), late in lines(), gap in 1500..2000_usize) {
        let late = &late[late.len().saturating_sub(400)..];
        let all = [&early[..], &vec!["served".to_owned(); gap], late].concat();
        let [whole, tail] = [0, all.len().saturating_sub(2000)].map(|from| {
            let mut transcript = Transcript::new(RULES.clone(), Framing::Timestamps);
            transcript.feed(stamped(1_800_000_000, &all[from..]).as_bytes());
            transcript.conclude(&exit(1))
        });
        prop_assert_eq!(whole, tail);
    }
}
