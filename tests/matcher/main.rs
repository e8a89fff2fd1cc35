//! The matcher and the verdict, through the library.

mod cases;
mod limits;
mod properties;
mod redaction;
mod rules;
mod verdict;

use std::sync::{Arc, LazyLock};

use crashtail::matcher::{Framing, Rules, UserRules};
use crashtail::model::{Bug, Circumstance, Exit, Kind};
use crashtail::tracker::verdict::Inquest;

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(|| Rules::new(&UserRules::default()).unwrap());

const PANIC: &str = "panic: no shards\n\ngoroutine 1 [running]:\nmain.load()\n\t/src/main.go:9 +0x17\n";
const RECOVERY: &str =
    "http: panic serving 192.0.2.9:41: boom\ngoroutine 9 [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\n";

fn exit(code: i32) -> Exit {
    Exit { code, finished_at: None, circumstance: Circumstance::Unprompted, message: None }
}

/// All that a log shows, with the crash last. With no exit code it is judged from its text.
fn judge_by(rules: &Arc<Rules>, log: impl AsRef<[u8]>, code: Option<i32>) -> Vec<(Kind, Bug)> {
    let start = if code.is_some() { Inquest::new } else { Inquest::from_text };
    let (mut inquest, mut found) = (start(rules.clone(), Framing::Detect), Vec::new());
    inquest.feed(log.as_ref(), &mut |kind, finding| found.push((kind, finding.bug(rules))));
    let crash = inquest.conclude(code.map(exit).as_ref(), &mut |kind, finding| found.push((kind, finding.bug(rules))));
    found.extend(crash.map(|crash| (Kind::Crash, crash.bug)));
    found
}

fn judge(log: impl AsRef<[u8]>, code: Option<i32>) -> Vec<(Kind, Bug)> {
    judge_by(&RULES, log, code)
}

/// The bug behind an exit with code 1.
fn crash(log: impl AsRef<[u8]>) -> Bug {
    judge(log, Some(1)).pop().unwrap().1
}

const STAMP: &str = "2026-03-01T10:00:00.123456789Z";

/// The ways in which a line can reach us.
const FRAMINGS: [fn(&str) -> String; 8] = [
    |line| format!("{line}\n"),
    |line| format!("{line}\r\n"),
    |line| format!("{STAMP} {line}\n"),
    |line| format!("2026-03-01T11:00:00.123456789+01:00 stderr F {line}\n"),
    |line| format!("[pod/web-0/app] {STAMP} {line}\n"),
    |line| docker(&format!("{line}\n")),
    |line| halves(line).map_or_else(|| docker("\n"), |(a, b)| docker(a) + &docker(&format!("{b}\n"))),
    |line| match halves(line) {
        Some((a, b)) => format!("{STAMP} stderr P {a}\n{STAMP} stderr F {b}\n"),
        None => format!("{STAMP} stderr F \n"),
    },
];

fn halves(line: &str) -> Option<(&str, &str)> {
    (!line.is_empty()).then(|| line.split_at(line.ceil_char_boundary(line.len().div_ceil(2))))
}

/// As Go's encoder writes it, which escapes more than it must.
fn docker(text: &str) -> String {
    let text = serde_json::to_string(text).unwrap().replace('<', r"\u003c").replace('>', r"\u003e");
    format!("{{\"log\":{text},\"stream\":\"stderr\",\"time\":\"{STAMP}\"}}\n")
}
