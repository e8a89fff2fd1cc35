use super::*;
use crate::cluster::pod::Identity;
use crate::cluster::pod::examples::{at, bug};

fn alert(place: &str, kind: Kind, fingerprint: u64, second: i64) -> Alert {
    let (namespace, name) = place.split_once('/').unwrap();
    let workload = Arc::new(Workload { namespace: namespace.into(), name: name.into(), ..Workload::default() });
    let instance =
        Arc::new(Instance { pod: Arc::new(Identity { workload, ..Identity::default() }), ..Instance::default() });
    Alert {
        kind,
        bug: Some(bug(Cause::Panic, fingerprint)),
        instance,
        time: at(second),
        exit_code: None,
        replayed: false,
    }
}

fn record(series: &mut Series, place: &str, kind: Kind, fingerprint: u64, second: i64) -> bool {
    series.record(&alert(place, kind, fingerprint, second), at(second))
}

fn crashes(series: &Series, second: i64) -> Vec<i64> {
    let counters = series.samples(at(second)).filter(|(key, ..)| matches!(key.metric, Metric::Crashes(_)));
    counters.map(|(.., value)| value).collect()
}

fn bugs(series: &Series) -> Vec<(Kind, u64)> {
    let bug = |key: &Key| {
        if let Metric::LastSeen(kind, fingerprint) = key.metric { Some((kind, fingerprint.0)) } else { None }
    };
    series.points.keys().filter_map(bug).collect()
}

#[test]
fn a_new_counter_reads_zero_at_first_and_labels_never_run_together() {
    let mut series = Series::new(&Metrics::default());
    record(&mut series, "ab/c", Kind::Crash, 1, 0);
    record(&mut series, "a/bc", Kind::Crash, 1, 0);
    assert_eq!([crashes(&series, 89), crashes(&series, 90)], [[0, 0], [1, 1]]);
}

#[test]
fn a_counter_lives_two_hours_past_its_pods_and_a_bug_a_day() {
    let mut series = Series::new(&Metrics::default());
    record(&mut series, "a/b", Kind::Crash, 1, 0);
    let left = [7199, 7200, 86_399, 86_400].map(|second| {
        series.census(std::iter::empty(), at(second));
        series.len()
    });
    assert_eq!(left, [2, 1, 1, 0]);
}

#[test]
fn a_summary_is_masked_frozen_and_optional() {
    let summary = |summary_label| {
        let mut series = Series::new(&Metrics { summary_label, ..Metrics::default() });
        record(&mut series, "a/b", Kind::Crash, 123_456, 0);
        let mut again = alert("a/b", Kind::Crash, 123_456, 1);
        again.bug.as_mut().unwrap().summary = "other words".into();
        series.record(&again, at(1));
        series.samples(at(1)).find_map(|(_, description, _)| description).unwrap().summary.clone()
    };
    assert!(summary(true).starts_with("order ") && !summary(true).contains("123456"));
    assert_eq!(summary(false), "");
    assert_eq!(cut(&"é".repeat(100), LABEL_BYTES).len(), 159);
}

#[test]
fn crashes_displace_other_bugs_and_are_counted_all_the_same() {
    let mut series = Series::new(&Metrics::default());
    let left_out = (0..100).filter(|number| record(&mut series, "a/b", Kind::Recovered, *number, 0)).count();
    assert_eq!((left_out, bugs(&series).len()), (95, 5));
    (0..7).for_each(|number| assert!(record(&mut series, "a/b", Kind::Crash, number, 1 + number as i64)));
    assert_eq!(bugs(&series), [2, 3, 4, 5, 6].map(|number| (Kind::Crash, number)));
    assert_eq!(crashes(&series, 100), [7]);
}

#[test]
fn only_the_latest_error_is_quoted() {
    let mut series = Series::new(&Metrics::default());
    record(&mut series, "a/b", Kind::Error, 1, 0);
    record(&mut series, "a/b", Kind::Error, 2, 1);
    assert_eq!(bugs(&series), [(Kind::Error, 2)]);
}

#[test]
fn past_the_limit_the_biggest_namespace_gives_way_but_no_fresh_crash_count() {
    let mut series = Series::new(&Metrics { max_series: 12.try_into().unwrap(), ..Metrics::default() });
    record(&mut series, "quiet/shop", Kind::Crash, 99, 0);
    for number in 0..9 {
        record(&mut series, &format!("noisy/job-{number}"), Kind::Crash, number, 1);
    }
    assert_eq!(series.census(std::iter::empty(), at(2)), 8);
    assert_eq!(crashes(&series, 100), [1; 10]);
    assert!(bugs(&series).contains(&(Kind::Crash, 99)));
}
