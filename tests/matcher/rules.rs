//! The user's own rules.

use crashtail::matcher::{Rules, UserRules};
use crashtail::model::{Bug, Cause, Kind};

use crate::{FRAMINGS, PANIC, RECOVERY, judge_by};

fn judge(yaml: &str, log: &str, code: i32) -> Vec<(Kind, Bug)> {
    judge_by(&Rules::new(&serde_saphyr::from_str(yaml).unwrap()).unwrap(), log, Some(code))
}

#[test]
fn a_pattern_gives_its_type_and_cause_in_any_framing() {
    let yaml = r#"
patterns:
  - {match: '^GPU "\d+" <lost>$', type: crash, cause: signal}
  - {match: '(?i)job abandoned', type: recovered}
  - {match: '^E-\d+', type: error}
"#;
    for frame in FRAMINGS {
        let log: String =
            ["E-17 slow", "a GPU \"3\" <lost>", "Job Abandoned", "GPU \"3\" <lost>", "bye"].map(frame).concat();
        let found: Vec<_> =
            judge(yaml, &log, 1).into_iter().map(|(kind, bug)| (kind, bug.cause, bug.summary)).collect();
        let expected = [
            (Kind::Error, Cause::Exit, "E-17 slow".into()),
            (Kind::Recovered, Cause::Panic, "Job Abandoned".into()),
            (Kind::Crash, Cause::Signal, "GPU \"3\" <lost>".to_owned()),
        ];
        assert_eq!(found, expected);
    }
}

#[test]
fn an_ignored_finding_is_dropped_but_its_crash_still_counts() {
    assert_eq!(judge("ignore: [boom, 'slow$']", &format!("{RECOVERY}ERROR slow\n"), 0), []);
    assert_eq!(judge("redact:\n# - none yet\nignore: [no shards]", PANIC, 2).pop().unwrap().1.cause, Cause::Exit);
}

#[test]
fn an_extra_redaction_takes_its_groups_or_else_all_of_its_match() {
    let (_, bug) = judge(r"redact: ['card (\d+)', '\w+@example\.com']", "card 4111 of ann@example.com\n", 1).remove(0);
    assert_eq!(bug.summary, "card [redacted] of [redacted]");
}

#[test]
fn a_skipped_frame_is_not_blamed() {
    let log = PANIC.replace("main.load", "example.com/must.Get()\n\t/src/must.go:3 +0x1\nmain.load");
    let (_, bug) = judge("skipFrames: ['^example.com/must']", &log, 2).remove(0);
    assert_eq!(bug.culprit.as_deref(), Some("main.load (main.go:9)"));
}

#[test]
fn a_bad_rule_is_refused_with_its_line() {
    for (yaml, complaint) in [
        ("ignore:\n  - fine\n  - '(open'\n", "is not a regular expression"),
        ("ignore:\n  - fine\n  - 'x*'\n", "matches empty text"),
        ("patterns:\n  - match: x\n    type: crush\n", "crush"),
        ("ignore: []\nredact: []\nskipframes: []\n", "skipframes"),
    ] {
        let error = serde_saphyr::from_str::<UserRules>(yaml).unwrap_err().to_string();
        assert!(error.contains(complaint) && error.contains("line 3"), "{error}");
    }
}
