//! The workload series: what they hold, how long they live, and which give way when there are too many.
//!
//! They are not `prometheus` vectors, which cannot hold or expire a series and confuse some label sets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::cluster::pod::{Instance, Workload};
use crate::config::Metrics;
use crate::matcher::mask;
use crate::model::{Bug, Cause, Fingerprint, Kind, PodState};
use crate::tracker::{Alert, MEMORY, Standing};

/// Every label that a workload series can have of its own.
pub const LABEL_NAMES: [&str; 12] = [
    "namespace",
    "workload_type",
    "workload",
    "container",
    "type",
    "cause",
    "fingerprint",
    "summary",
    "culprit",
    "image",
    "revision",
    "state",
];
const AFTERLIFE: SignedDuration = SignedDuration::from_hours(2);
const BUGS_PER_CONTAINER: usize = 5;
/// A recovered panic keeps its place this long, or a stream of distinct ones would make new series at every scrape.
const TENURE: SignedDuration = SignedDuration::from_mins(10);
/// A crash counter that has shown its value for this long has been scraped, and loses nothing by going.
const SCRAPED_WITHIN: SignedDuration = SignedDuration::from_mins(5);
const LABEL_BYTES: usize = 160;
const IMAGE_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    Crashes(Cause),
    Recovered,
    Errors,
    RestartLoop,
    LastSeen(Kind, Fingerprint),
    Pods(Option<String>, PodState),
    LastSuccess,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub workload: Arc<Workload>,
    /// Empty for series about whole pods.
    pub container: String,
    pub metric: Metric,
}

/// The labels that describe a bug.
#[derive(Debug)]
pub struct Description {
    pub cause: Cause,
    pub summary: String,
    pub culprit: String,
    pub image: String,
    pub revision: String,
}

#[derive(Debug)]
struct Point {
    value: i64,
    born: Timestamp,
    /// When its last event happened.
    changed: Timestamp,
    /// When its workload last had a pod here.
    inhabited: Timestamp,
    description: Option<Box<Description>>,
}

pub struct Series {
    points: BTreeMap<Key, Point>,
    most: usize,
    hold: SignedDuration,
    with_summary: bool,
}

impl Key {
    fn new(instance: &Instance, metric: Metric) -> Self {
        Self { workload: instance.pod.workload.clone(), container: instance.container.clone(), metric }
    }
}

impl Series {
    pub fn new(settings: &Metrics) -> Self {
        let hold = SignedDuration::from_secs(settings.counter_hold_seconds.into());
        Self { points: BTreeMap::new(), most: settings.max_series.get(), hold, with_summary: settings.summary_label }
    }

    pub(super) fn len(&self) -> usize {
        self.points.len()
    }

    /// Each series with the value to show now. A counter shows 0 at first, so that `increase()` sees its first event.
    pub fn samples(&self, now: Timestamp) -> impl Iterator<Item = (&Key, Option<&Description>, i64)> {
        self.points.iter().map(move |(key, point)| {
            let is_counter = matches!(key.metric, Metric::Crashes(_) | Metric::Recovered | Metric::Errors);
            let held = is_counter && now.duration_since(point.born) < self.hold;
            (key, point.description.as_deref(), if held { 0 } else { point.value })
        })
    }

    /// Says whether a bug had to be left out, this one or another.
    pub fn record(&mut self, alert: &Alert, now: Timestamp) -> bool {
        let Some(bug) = &alert.bug else { return false };
        let counter = match alert.kind {
            Kind::Crash => Some(Metric::Crashes(bug.cause)),
            Kind::Recovered => Some(Metric::Recovered),
            Kind::Error => None,
            Kind::RestartLoop | Kind::RestartLoopEnded => return false,
        };
        if let Some(counter) = counter {
            self.add(Key::new(&alert.instance, counter), (!alert.replayed).into(), now);
        }
        let key = Key::new(&alert.instance, Metric::LastSeen(alert.kind, bug.fingerprint));
        let (fits, displaced) = if self.points.contains_key(&key) { (true, false) } else { self.make_room(alert, now) };
        if fits {
            self.see(key, alert, bug, now);
        }
        displaced
    }

    pub fn count_errors(&mut self, instance: &Instance, count: u64, now: Timestamp) {
        self.add(Key::new(instance, Metric::Errors), count.try_into().unwrap_or(i64::MAX), now);
    }

    fn point(&mut self, key: Key, now: Timestamp) -> &mut Point {
        self.points.entry(key).or_insert(Point { value: 0, born: now, changed: now, inhabited: now, description: None })
    }

    fn add(&mut self, key: Key, count: i64, now: Timestamp) {
        let point = self.point(key, now);
        (point.value, point.changed) = (point.value.saturating_add(count), now);
    }

    fn see(&mut self, key: Key, alert: &Alert, bug: &Bug, now: Timestamp) {
        let with_summary = self.with_summary;
        let point = self.point(key, now);
        // The text is frozen at first sight: a changed label is a new series.
        let description = point.description.get_or_insert_with(|| {
            Box::new(Description {
                cause: bug.cause,
                summary: if with_summary { cut(&mask(&bug.summary), LABEL_BYTES) } else { String::new() },
                culprit: cut(bug.culprit.as_deref().unwrap_or_default(), LABEL_BYTES),
                image: String::new(),
                revision: String::new(),
            })
        });
        if alert.time.as_second() >= point.value {
            (point.value, point.changed) = (alert.time.as_second(), alert.time);
            description.image = cut(&alert.instance.image, IMAGE_BYTES);
            description.revision = alert.instance.pod.revision.clone().unwrap_or_default();
        }
    }

    /// Says whether the alert's bug fits among its container's, and whether any bug was left out for lack of room.
    fn make_room(&mut self, alert: &Alert, now: Timestamp) -> (bool, bool) {
        let bound = |kind, fingerprint| Key::new(&alert.instance, Metric::LastSeen(kind, Fingerprint(fingerprint)));
        let bugs = self.points.range(bound(Kind::Crash, 0)..=bound(Kind::Error, u64::MAX));
        let count = bugs.clone().count();
        let ranked = bugs.filter_map(|(key, point)| match key.metric {
            Metric::LastSeen(kind, _) => Some((kind, Reverse(point.changed), key)),
            _ => None,
        });
        let Some((kind, Reverse(changed), least)) = ranked.max() else { return (true, false) };
        // Only the latest error is shown.
        let replaces = kind == Kind::Error && alert.kind == Kind::Error;
        if count < BUGS_PER_CONTAINER && !replaces {
            return (true, false);
        }
        let outranks = alert.kind < kind || alert.kind == Kind::Crash;
        let fits = replaces || outranks || (alert.kind == kind && now.duration_since(changed) > TENURE);
        if fits {
            self.points.remove(&least.clone());
        }
        (fits, !replaces)
    }

    /// Sets the gauges that describe pods and lets old series go. Gives the number dropped for lack of room.
    pub fn census<'a>(&mut self, standings: impl Iterator<Item = Standing<'a>>, now: Timestamp) -> usize {
        for (key, point) in &mut self.points {
            if matches!(key.metric, Metric::Pods(..) | Metric::RestartLoop) {
                point.value = 0;
            }
        }
        let mut inhabited = HashSet::new();
        for Standing { pod, state, looping, succeeded_at } in standings {
            inhabited.insert(&pod.workload);
            let key =
                |container: &str, metric| Key { workload: pod.workload.clone(), container: container.into(), metric };
            if let Some(state) = state {
                self.add(key("", Metric::Pods(pod.revision.clone(), state)), 1, now);
            }
            for container in looping {
                self.add(key(container, Metric::RestartLoop), 1, now);
            }
            if let Some(time) = succeeded_at.filter(|_| matches!(pod.workload.kind.as_str(), "job" | "cronjob")) {
                let point = self.point(key("", Metric::LastSuccess), now);
                point.value = point.value.max(time.as_second());
            }
        }
        self.points.retain(|key, point| {
            if inhabited.contains(&key.workload) {
                point.inhabited = now;
            }
            match key.metric {
                Metric::Pods(..) => point.value > 0,
                Metric::LastSeen(..) => now.duration_since(point.changed) < MEMORY,
                _ => now.duration_since(point.inhabited) < AFTERLIFE,
            }
        });
        self.trim(now)
    }

    /// Drops the least useful series of the namespace that holds most, until the rest fit.
    fn trim(&mut self, now: Timestamp) -> usize {
        let excess = self.points.len().saturating_sub(self.most);
        if excess == 0 {
            return 0;
        }
        let mut by_namespace: HashMap<&str, Vec<_>> = HashMap::new();
        for (key, point) in &self.points {
            if let Some(worth) = self.worth(key, point, now) {
                by_namespace.entry(&key.workload.namespace).or_default().push((Reverse((worth, point.changed)), key));
            }
        }
        let queues = by_namespace.into_values().map(|mut queue| {
            queue.sort_unstable();
            (queue.len(), queue)
        });
        let mut longest_first: BinaryHeap<_> = queues.collect();
        let mut dropped = Vec::new();
        while dropped.len() < excess
            && let Some(mut longest) = longest_first.peek_mut()
            && let Some((_, key)) = longest.1.pop()
        {
            longest.0 -= 1;
            dropped.push(key.clone());
        }
        dropped.iter().filter_map(|key| self.points.remove(key)).count()
    }

    /// None for a series that must stay.
    fn worth(&self, key: &Key, point: &Point, now: Timestamp) -> Option<(bool, u8)> {
        let fresh = now.duration_since(point.changed) < self.hold + SCRAPED_WITHIN;
        let rank = match key.metric {
            Metric::Crashes(_) if fresh => return None,
            Metric::LastSeen(Kind::Error, _) => 0,
            Metric::Errors => 1,
            Metric::LastSeen(Kind::Recovered, _) | Metric::Recovered => 2,
            Metric::LastSuccess | Metric::Pods(..) => 3,
            Metric::Crashes(_) => 4,
            Metric::LastSeen(..) | Metric::RestartLoop => 5,
        };
        Some((point.inhabited == now || fresh, rank))
    }
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes - '…'.len_utf8())])
    }
}

#[cfg(test)]
mod tests;
