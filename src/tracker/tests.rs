use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cluster::pod::examples::{at, bug, death, instance};
use crate::cluster::pod::{Container, Instance};
use crate::model::{Cause, Circumstance};

fn synced() -> Tracker {
    let mut tracker = Tracker::default();
    tracker.mark_synced();
    tracker
}

fn pod(deaths: &[Death], running: Option<Arc<Instance>>) -> Pod {
    let container = Container { name: "app".into(), deaths: deaths.into(), running, ..Container::default() };
    Pod { containers: vec![container], started_at: Some(at(0)), ..Pod::default() }
}

/// Shows the pod to the tracker, and rules each unprompted non-zero exit a panic.
fn show(tracker: &mut Tracker, pod: &Pod) -> Vec<Kind> {
    let rule = |Inquiry { death, replayed, .. }| {
        let crashed = death.exit.code != 0 && death.exit.circumstance == Circumstance::Unprompted;
        let now = death.exit.finished_at.unwrap();
        (Ruling { death, replayed, bug: crashed.then(|| bug(Cause::Panic, 1)), log_lost: false }, now)
    };
    let rulings = tracker.observe(pod).inquiries.into_iter().map(rule);
    rulings.flat_map(|(ruling, now)| tracker.conclude(ruling, now)).map(|alert| alert.kind).collect()
}

fn loops(deaths: &[Death]) -> bool {
    let mut tracker = synced();
    deaths.chunks(1).flat_map(|death| show(&mut tracker, &pod(death, None))).any(|kind| kind == Kind::RestartLoop)
}

#[test]
fn a_loop_is_three_short_unexcused_runs_in_a_row() {
    assert!(loops(&[death(0, 1, 0, 5), death(1, 1, 5, 10), death(2, 1, 20, 25)]));
    assert!(loops(&[death(0, 0, 0, 5), death(1, 0, 5, 10), death(2, 0, 20, 25)]));
    assert!(!loops(&[death(0, 1, 0, 5), death(1, 1, 5, 700), death(2, 1, 700, 705), death(3, 1, 710, 715)]));
    let mut excused = death(2, 143, 20, 25);
    excused.exit.circumstance = Circumstance::Excused;
    assert!(!loops(&[death(0, 1, 0, 5), death(1, 1, 5, 10), excused]));
}

#[test]
fn a_loop_outlasts_its_back_off_and_ends_after_ten_healthy_minutes() {
    let mut tracker = synced();
    let last = [death(2, 1, 20, 25)];
    assert_eq!(tracker.observe(&pod(&[death(0, 1, 0, 5)], None)).missed_exits, 0);
    assert_eq!(show(&mut tracker, &pod(&last, None)), [Kind::Crash, Kind::RestartLoop]);
    assert!(tracker.tick(at(900)).is_empty());
    show(&mut tracker, &pod(&last, Some(instance(3, 1000))));
    assert!(tracker.tick(at(1599)).is_empty());
    assert_eq!(tracker.tick(at(1600))[0].kind, Kind::RestartLoopEnded);
    assert_eq!(tracker.census(at(1600)).next().unwrap().state, Some(PodState::Ok));
}

#[test]
fn many_restarts_over_a_long_life_are_no_loop_to_a_new_agent() {
    let year = 365 * 86_400;
    assert_eq!(show(&mut Tracker::default(), &pod(&[death(9, 1, year, year + 5)], None)), [Kind::Crash]);
    assert_eq!(show(&mut Tracker::default(), &pod(&[death(9, 1, 900, 905)], None)), [Kind::Crash, Kind::RestartLoop]);
}

#[test]
fn a_lost_log_does_not_make_a_known_bug_a_new_one() {
    let mut tracker = synced();
    show(&mut tracker, &pod(&[death(0, 2, 0, 5)], None));
    let mut cause_without_log = |code| {
        let ruling =
            Ruling { death: death(1, code, 5, 9), replayed: false, bug: Some(bug(Cause::Exit, 7)), log_lost: true };
        tracker.conclude(ruling, at(9))[0].bug.as_ref().unwrap().cause
    };
    assert_eq!([cause_without_log(2), cause_without_log(1)], [Cause::Panic, Cause::Exit]);
}

#[test]
fn a_mirror_pod_that_comes_back_does_not_die_again() {
    let mut tracker = synced();
    let mut mirror = pod(&[death(0, 1, 0, 5)], None);
    assert_eq!(show(&mut tracker, &mirror), [Kind::Crash]);
    tracker.forget("", at(6));
    mirror.identity = Arc::new(Identity { uid: "new".into(), ..Identity::default() });
    assert_eq!(show(&mut tracker, &mirror), []);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_death_is_judged_once_or_counted_as_missed(steps in prop::collection::vec((0..4i32, any::<bool>()), 1..40)) {
        let (mut tracker, mut latest, mut judged, mut missed) = (synced(), 0, Vec::new(), 0);
        for (advance, shows_both) in steps {
            latest += advance;
            let shown: Vec<_> = ((latest - i32::from(shows_both)).max(0)..=latest).map(|run| death(run, 1, 0, 1)).collect();
            let news = tracker.observe(&pod(&shown, None));
            judged.extend(news.inquiries.iter().map(|inquiry| inquiry.death.instance.restart_count));
            missed += news.missed_exits as usize;
        }
        let count = judged.len();
        judged.sort_unstable();
        judged.dedup();
        prop_assert_eq!(judged.len(), count);
        // A death that status shows late has been counted as missed too.
        prop_assert!(count + missed > latest as usize && missed <= latest as usize);
    }
}
