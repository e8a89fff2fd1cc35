//! The labelled logs of `tests/logs`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crashtail::model::{Bug, Kind};

use crate::{FRAMINGS, judge};

pub struct Case {
    pub log: String,
    labels: BTreeMap<String, String>,
}

pub static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut cases = Vec::new();
    for folder in ["runtimes", "field"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs").join(folder);
        let table = fs::read_to_string(folder.join("cases.tsv")).unwrap();
        let mut rows = table.lines().map(|row| row.split('\t').map(String::from));
        let columns = rows.next().unwrap();
        for row in rows {
            let labels: BTreeMap<_, _> = columns.clone().zip(row).collect();
            let log = fs::read_to_string(folder.join(format!("{}.log", labels["name"]))).unwrap();
            cases.push(Case { log, labels });
        }
    }
    cases
});

impl Case {
    fn label(&self, column: &str) -> &str {
        &self.labels[column]
    }

    fn code(&self) -> Option<i32> {
        Some((self.label("expect") == "crash").into())
    }

    fn is_answered_by(&self, kind: Kind, bug: &Bug) -> bool {
        kind.as_str() == self.label("expect")
            && ["", bug.cause.as_str()].contains(&self.label("cause"))
            && ["", bug.runtime.map_or("", |runtime| runtime.as_str())].contains(&self.label("runtime"))
            && bug.summary.contains(self.label("needle"))
            && bug.culprit.as_deref().unwrap_or_default().contains(self.label("culprit"))
    }
}

fn assert_all(holds: impl Fn(&Case) -> Result<(), String>) {
    let faults: Vec<_> =
        CASES.iter().filter_map(|case| Some(format!("{}: {}", case.label("name"), holds(case).err()?))).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn told_the_exit_code_each_log_gives_its_label() {
    assert_all(|case| {
        let found = judge(&case.log, case.code());
        let recovered = found.iter().filter(|(kind, _)| *kind == Kind::Recovered).count();
        let right = recovered == usize::from(case.label("expect") == "recovered")
            && (case.label("expect") == "none" || found.iter().any(|(kind, bug)| case.is_answered_by(*kind, bug)));
        right.then_some(()).ok_or_else(|| format!("{found:#?}"))
    });
}

#[test]
fn framing_changes_nothing() {
    assert_all(|case| {
        let plain = judge(&case.log, case.code());
        let differs = |frame| judge(case.log.lines().map(frame).collect::<String>(), case.code()) != plain;
        FRAMINGS.into_iter().position(differs).map_or(Ok(()), |framing| Err(format!("framing {framing}")))
    });
}

#[test]
fn a_bug_keeps_its_fingerprint_and_shares_it_with_no_other() {
    let mut pairs = BTreeSet::new();
    for case in CASES.iter().filter(|case| !case.label("group").is_empty() && case.label("expect") != "none") {
        let found = judge(&case.log, case.code()).into_iter().find(|(kind, bug)| case.is_answered_by(*kind, bug));
        pairs.insert((case.label("group"), found.unwrap().1.fingerprint));
    }
    let (groups, fingerprints): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().copied().unzip();
    assert_eq!((groups.len(), fingerprints.len()), (pairs.len(), pairs.len()), "{pairs:#?}");
}

#[test]
fn the_text_alone_raises_no_false_alarm_and_shows_nine_crashes_in_ten() {
    let crashed = |case: &Case| judge(&case.log, None).iter().any(|(kind, _)| *kind == Kind::Crash);
    assert_all(|case| if case.code() == Some(0) && crashed(case) { Err("false alarm".into()) } else { Ok(()) });
    let crashes: Vec<_> = CASES.iter().filter(|case| case.code() == Some(1)).map(crashed).collect();
    assert!(crashes.iter().filter(|&&seen| seen).count() * 10 >= crashes.len() * 9);
}
