//! Input past a limit is cut visibly, and what follows it is still found.

use crashtail::matcher::{Framing, Lines, MAX_LINE, MAX_SUMMARY, MAX_TRACE};
use crashtail::model::Cause;
use crashtail::tracker::verdict::Transcript;

use crate::{PANIC, RULES, STAMP, crash, exit};

#[test]
fn an_endless_line_is_cut_and_counted() {
    let piece = "x".repeat(16 * 1024);
    for (piece, end) in
        [(piece.clone(), String::new()), (format!("{STAMP} stdout P {piece}\n"), format!("{STAMP} stdout F "))]
    {
        let mut transcript = Transcript::new(RULES.clone(), Framing::Detect);
        (0..200).for_each(|_| transcript.feed(piece.as_bytes()));
        transcript.feed(format!("{end}\n{PANIC}").as_bytes());
        assert_eq!(transcript.take_tally().truncated, 1);
        assert_eq!(transcript.conclude(&exit(2)), Some(crash(PANIC)));
    }
}

#[test]
fn the_unfinished_line_is_capped() {
    let mut lines = Lines::default();
    (0..100).for_each(|_| lines.feed(&[b'x'; 10_000], |_| panic!("no line has ended")));
    assert_eq!(lines.take_rest().len(), MAX_LINE + 1);
}

#[test]
fn an_endless_trace_keeps_its_start_and_its_end() {
    let frames: String = (0..20_000).map(|n| format!("  File \"/app/a.py\", line {n}, in step{n}\n")).collect();
    let bug = crash(format!("Traceback (most recent call last):\n{frames}KeyError: 7\n"));
    assert_eq!(bug.culprit.as_deref(), Some("step19999 (a.py:19999)"));
    assert!(bug.trace.len() <= MAX_TRACE && bug.trace.contains(" lines omitted "));
    assert!(bug.trace.starts_with("Traceback") && bug.trace.ends_with("KeyError: 7"));
}

#[test]
fn a_long_message_leaves_room_for_its_root_cause() {
    let long = "é ".repeat(2000);
    let bug = crash(format!("Exception in thread \"main\" a.B: {long}\nCaused by: a.C: disk full\n"));
    assert!(
        bug.summary.len() <= MAX_SUMMARY && bug.summary.ends_with("…; caused by a.C: disk full"),
        "{}",
        bug.summary
    );
}

#[test]
fn binary_noise_hides_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..300_000).map(|_| random.u8(..)).collect();
    let bug = crash(
        [&noise, &b"\npanic: bad \xff byte"[..], PANIC.trim_start_matches("panic: no shards").as_bytes()].concat(),
    );
    assert_eq!((bug.cause, bug.summary.as_str()), (Cause::Panic, "bad \u{fffd} byte"));
}
