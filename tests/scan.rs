//! `crashtail scan`, run as users run it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use flate2::write::GzEncoder;
use serde_json::Value;

const PANIC: &str = "panic: no shards\n\ngoroutine 1 [running]:\nmain.load()\n\t/src/main.go:9 +0x17\n";
const RECOVERY: &str =
    "http: panic serving 192.0.2.9:41: boom\ngoroutine 9 [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\n";

fn start(folder: &Path, arguments: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crashtail"));
    command.arg("scan").args(arguments.split_whitespace()).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Scans in a folder that holds these files.
fn scan(files: &[(&str, &[u8])], arguments: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    start(folder.path(), arguments).wait_with_output().unwrap()
}

/// These fields of each JSON line, in sorted order.
fn fields(output: &Output, names: &str) -> Vec<String> {
    let pick = |line: Value| names.split(' ').map(|name| line[name].to_string().replace('"', "")).collect::<Vec<_>>();
    let mut lines: Vec<_> = output.stdout.lines().map(|line| pick(line.unwrap().parse().unwrap()).join(" ")).collect();
    lines.sort();
    lines
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn json_has_a_line_for_each_crash_recovery_and_distinct_error() {
    let log = format!("ERROR job 1 failed\nERROR job 22 failed\nINFO ok\n{RECOVERY}{PANIC}");
    let output = scan(&[("a.log", log.as_bytes())], "a.log --output json");
    let expected = [
        "crash panic go no shards main.load (main.go:9) a.log 8 1",
        "error exit null job 1 failed null a.log 1 2",
        "recovered panic go boom main.handle (main.go:5) a.log 4 1",
    ];
    assert_eq!(fields(&output, "type cause runtime summary culprit file line count"), expected);
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn text_groups_by_bug_with_the_most_serious_first() {
    let other = format!("ERROR slow\nINFO ok\n{PANIC}");
    let output = scan(&[("a.log", PANIC.as_bytes()), ("b.log", other.as_bytes())], "b.log a.log");
    let text = String::from_utf8(output.stdout).unwrap();
    let expected = "\
CRASH ×2 panic: no shards
  in main.load (main.go:9)
  a.log:1 and other files (go, fingerprint …)

    panic: no shards

    goroutine 1 [running]:
    main.load()
  >     /src/main.go:9 +0x17

ERROR slow
  b.log:1 (fingerprint …)

2 crashes, 0 recovered panics, 1 error in 2 logs
";
    assert_eq!(regex::Regex::new("[0-9a-f]{16}").unwrap().replace_all(&text, "…"), expected);
}

#[test]
fn the_exit_code_decides_whether_there_was_a_crash() {
    let files: &[(&str, &[u8])] = &[("panic.log", PANIC.as_bytes()), ("empty.log", b"")];
    for (arguments, status, types) in [
        ("panic.log --exit-code 0", 0, &["recovered panic"][..]),
        ("empty.log --exit-code 139", 1, &["crash signal"]),
        ("empty.log", 0, &[]),
    ] {
        let output = scan(files, &format!("{arguments} -o json"));
        assert_eq!(output.status.code(), Some(status));
        assert_eq!(fields(&output, "type cause"), types);
    }
}

#[test]
fn a_folder_is_searched_for_logs_however_they_were_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{PANIC}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = format!("\u{feff}{}", PANIC.trim_end());
    let files: &[(&str, &[u8])] = &[
        ("m/a/0.log.gz", &gzip(PANIC)),
        ("m/b", &utf16),
        ("m/c.txt", marked.as_bytes()),
        ("m/pod.yaml", PANIC.as_bytes()),
    ];
    let expected = ["m/a/0.log.gz no shards", "m/b no shards", "m/c.txt no shards"];
    assert_eq!(fields(&scan(files, "m -o json"), "file summary"), expected);
}

#[test]
fn an_unreadable_file_is_named_and_the_rest_are_scanned() {
    let files: &[(&str, &[u8])] = &[("a.log", PANIC.as_bytes()), ("cut.gz", &gzip(PANIC)[..14])];
    let output = scan(files, "missing.log cut.gz a.log -o json");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(
        complaints.contains("cannot read missing.log") && complaints.contains("cannot read cut.gz"),
        "{complaints}"
    );
    assert_eq!((output.status.code(), fields(&output, "file")), (Some(2), vec!["a.log".into()]));
}

#[test]
fn the_kubelets_word_that_a_log_has_gone_is_no_clean_log() {
    let excuse = "unable to retrieve container logs for containerd://0123";
    for log in [excuse.into(), format!("{excuse}\r\n"), format!("[pod/web-0/app] {excuse}")] {
        let output = scan(&[("a.log", log.as_bytes())], "a.log");
        assert!(String::from_utf8_lossy(&output.stderr).contains("a.log: the kubelet no longer has this log"), "{log}");
        assert_eq!(output.status.code(), Some(2));
    }
    for log in [format!("{excuse}\nserved\n"), format!("INFO the kubelet said: {excuse}")] {
        assert_eq!(scan(&[("a.log", log.as_bytes())], "a.log").status.code(), Some(0), "{log}");
    }
}

#[test]
fn prefixed_containers_are_judged_apart() {
    let noise = "[pod/web-1/app] served\n".repeat(9);
    let log: String = PANIC.lines().map(|line| format!("[pod/web-0/app] {line}\n{noise}")).collect();
    let output = scan(&[("all.log", log.as_bytes())], "all.log -o json");
    assert_eq!(fields(&output, "type culprit line"), ["crash main.load (main.go:9) 1"]);
}

#[test]
fn a_live_pipe_is_reported_before_it_ends() {
    for (arguments, expected) in [("", "RECOVERED panic: boom"), ("-o json", "\"summary\":\"boom\"")] {
        let mut child = start(Path::new("."), arguments);
        child.stdin.as_mut().unwrap().write_all(RECOVERY.as_bytes()).unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains(expected), "{line}");
        assert_eq!(child.wait().unwrap().code(), Some(0));
    }
}

#[test]
fn rules_come_from_the_configuration_and_a_bad_one_stops_the_scan() {
    let with = |rule: &str| {
        let config = format!("rules:\n  ignore:\n    - {rule}\n");
        scan(&[("c.yaml", config.as_bytes()), ("a.log", b"ERROR slow\nERROR down\n")], "a.log -o json --config c.yaml")
    };
    assert_eq!(fields(&with("slow"), "summary"), ["down"]);
    let refused = with("(slow");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("line 3"));
}

#[test]
fn errors_past_the_limit_are_counted_on_standard_error() {
    let word = |n: u32| n.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect::<String>();
    let log: String = (0..1005).map(|n| format!("ERROR {}\n", word(n))).collect();
    let output = scan(&[("a.log", log.as_bytes())], "a.log -o json");
    assert_eq!(output.stdout.lines().count(), 1000);
    assert!(String::from_utf8_lossy(&output.stderr).contains("past the first 1000 distinct ones: 5"));
}
