//! The rules that turn an exit and a log into a verdict.

use crashtail::matcher::{Framing, mask};
use crashtail::model::Circumstance::{Excused, OomKilled, ProbeKilled, StartError, Unprompted};
use crashtail::model::{Bug, Cause, Circumstance, Exit, Kind, Probe};
use crashtail::tracker::verdict::Transcript;
use jiff::{SignedDuration, Timestamp};

use crate::{PANIC, RECOVERY, RULES, STAMP, crash, exit, judge};

const THREAD: &str = "Exception in thread \"pool-1\" java.lang.IllegalStateException: boom\n\tat a.B.run(B.java:1)\n";
const FATAL: &str = "FATAL:  role \"probe\" does not exist\n";
const LOGGED: &str = "ERROR request failed\njava.io.IOException: Broken pipe\n\tat a.B.run(B.java:1)\n";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// A log printed at second 0.
fn transcript(log: &str) -> Transcript {
    let mut transcript = Transcript::new(RULES.clone(), Framing::Timestamps);
    log.lines().for_each(|line| transcript.feed(format!("{:.9} {line}\n", at(0)).as_bytes()));
    transcript
}

fn verdict(log: &str, code: i32, second: i64, circumstance: Circumstance) -> Option<Bug> {
    transcript(log).conclude(&Exit { code, finished_at: Some(at(second)), circumstance, message: None })
}

#[test]
fn the_first_rule_that_applies_wins() {
    let probed = ProbeKilled(Probe::Liveness);
    for (log, code, second, circumstance, cause) in [
        (PANIC, 128, 0, StartError, Some(Cause::StartError)),
        (PANIC, 137, 0, OomKilled, Some(Cause::Oom)),
        ("", 0, 0, OomKilled, Some(Cause::Oom)),
        (PANIC, 2, 30, Unprompted, Some(Cause::Panic)),
        (PANIC, 2, 31, Unprompted, Some(Cause::Exit)),
        (PANIC, 2, 0, Excused, Some(Cause::Panic)),
        (PANIC, 2, 0, probed.clone(), Some(Cause::Panic)),
        (FATAL, 1, 0, Excused, None),
        (FATAL, 0, 0, probed, Some(Cause::Probe)),
        (PANIC, 0, 0, Unprompted, None),
        (FATAL, 1, 5, Unprompted, Some(Cause::Fatal)),
        (FATAL, 1, 6, Unprompted, Some(Cause::Exit)),
        (THREAD, 1, 5, Unprompted, Some(Cause::Exception)),
        (THREAD, 139, 6, Unprompted, Some(Cause::Signal)),
        (LOGGED, 1, 5, Unprompted, Some(Cause::Exception)),
        (LOGGED, 1, 6, Unprompted, Some(Cause::Exit)),
        (LOGGED, 137, 0, Unprompted, Some(Cause::Signal)),
        (RECOVERY, 1, 0, Unprompted, Some(Cause::Exit)),
        ("", 1, 0, Unprompted, Some(Cause::Exit)),
    ] {
        let found = verdict(log, code, second, circumstance.clone());
        assert_eq!(found.map(|bug| bug.cause), cause, "{log:?} {code} after {second} s, {circumstance:?}");
    }
}

#[test]
fn with_no_finding_only_the_cause_and_code_name_the_bug() {
    let name = |log, code, circumstance| verdict(log, code, 0, circumstance).unwrap().fingerprint;
    assert_eq!(name("no route\n", 1, Unprompted), name("ERROR disk full\n", 1, Unprompted));
    assert_ne!(name("no route\n", 1, Unprompted), name("no route\n", 3, Unprompted));
    assert_eq!(name("", 0, ProbeKilled(Probe::Liveness)), name("slow\n", 137, ProbeKilled(Probe::Liveness)));
    assert_ne!(name("", 0, ProbeKilled(Probe::Liveness)), name("", 0, ProbeKilled(Probe::Startup)));
}

#[test]
fn the_status_message_stands_in_for_a_log() {
    let with = |message: &str, circumstance| {
        transcript("").conclude(&Exit { message: Some(message.into()), circumstance, ..exit(2) }).unwrap()
    };
    assert_eq!(with(PANIC, Unprompted), crash(PANIC));
    assert_eq!(with("licence expired", Unprompted).summary, "licence expired");
    assert_eq!(with("exec: \"/bin/server\": no such file", StartError).summary, "exec: \"/bin/server\": no such file");
    assert_eq!(crash("").summary, "exited with code 1 and left no log");
}

#[test]
fn an_explicit_recovery_is_reported_at_the_first_pause() {
    let mut transcript = transcript(RECOVERY);
    transcript.pause();
    let [sighting] = &transcript.take_recovered()[..] else { panic!("not one recovery") };
    assert_eq!((sighting.bug.summary.as_str(), sighting.time, sighting.line), ("boom", Some(at(0)), 1));
    assert_eq!(transcript.take_recovered(), []);
}

#[test]
fn any_other_panic_is_recovered_only_once_outlived() {
    for (log, window) in [(THREAD, 5), (PANIC, 30)] {
        let mut transcript = transcript(log);
        transcript.pause();
        transcript.outlive(at(window));
        assert_eq!(transcript.take_recovered().len(), 0);
        transcript.outlive(at(window + 1));
        assert_eq!(transcript.take_recovered().len(), 1);
    }
}

#[test]
fn errors_are_counted_once_and_the_latest_is_kept() {
    let mut transcript = transcript(&format!("{LOGGED}INFO an error occurred\nlevel=error msg=\"disk full\"\n"));
    transcript.pause();
    assert_eq!((transcript.take_tally().errors, transcript.take_tally().errors), (2, 0));
    assert_eq!(transcript.latest_error().unwrap().bug.summary, "disk full");
}

#[test]
fn the_other_output_does_not_cut_a_trace() {
    let both = |line| format!("{STAMP} stderr F {line}\n") + &format!("{STAMP} stdout F served\n").repeat(9);
    assert_eq!(crash(PANIC.lines().map(both).collect::<String>()), crash(PANIC));
}

#[test]
fn the_backlog_of_the_other_pipe_hides_no_crash() {
    let backlog = vec![("stdout", r#"{"level":"info","msg":"served"}"#); 1500];
    let judged = |report: &str, backlog_at: usize, micros: i64, tagged: bool| {
        let mut lines: Vec<_> = report.lines().map(|line| ("stderr", line)).collect();
        lines.splice(backlog_at..backlog_at, backlog.clone());
        let stamped = lines.iter().zip(0..).map(|((output, line), number)| {
            let time = at(0) + SignedDuration::from_micros(number * micros);
            if tagged { format!("{time:.9} {output} F {line}\n") } else { format!("{time:.9} {line}\n") }
        });
        crash(stamped.collect::<String>())
    };
    for tagged in [false, true] {
        for backlog_at in 0..=PANIC.lines().count() {
            assert_eq!(judged(PANIC, backlog_at, 4, tagged).fingerprint, crash(PANIC).fingerprint, "at {backlog_at}");
        }
        assert_eq!(judged(FATAL, 1, 4, tagged).cause, Cause::Fatal);
        assert_eq!(judged(FATAL, 1, 1000, tagged).cause, Cause::Exit, "a program that logs for seconds lived on");
    }
}

#[test]
fn a_log_with_no_exit_may_hold_many_crashes() {
    let kinds: Vec<_> =
        judge(format!("starting\n{PANIC}").repeat(40), None).into_iter().map(|(kind, _)| kind).collect();
    assert_eq!(kinds, [Kind::Crash; 40]);
}

#[test]
fn a_rebuild_keeps_the_fingerprint() {
    let go = |name: &str| crash(PANIC.replace("main.load", name)).fingerprint;
    assert_eq!(go("main.load.func1"), go("main.load.func3"));
    assert_ne!(go("main.load.func1"), go("main.save.func1"));
    let jvm = |name: &str| crash(THREAD.replace("run", name)).fingerprint;
    assert_eq!(jvm("lambda$run$0"), jvm("lambda$run$7"));
}

#[test]
fn masking_takes_out_what_varies_and_keeps_names() {
    assert_eq!(mask("dial tcp 10.0.0.9:5432: x509 in web-5c9d7f6b8-x2k4q"), "dial tcp #: x509 in web-#");
    assert_eq!(mask("job 0b7e2f1c-abcd-4d0b-9e35-7c1f5a8d2e90 at 0xc0001140f0"), "job # at #");
}
