//! Turns findings and exits into crashes, recovered panics and restart loops.

mod alert;
mod history;
pub mod verdict;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use lru::LruCache;

pub use self::alert::Alert;
use self::history::History;
use crate::cluster::pod::{Death, Identity, Pod};
use crate::model::{Bug, Kind, PodState, Probe};

/// How long a crash is worth showing.
pub const MEMORY: SignedDuration = SignedDuration::from_hours(24);
/// A static pod's mirror can be deleted and come back, under a new UID, with the same deaths.
const DEPARTED_PODS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// A death that needs a verdict.
#[derive(Debug)]
pub struct Inquiry {
    pub death: Death,
    /// It was in the first list of pods, so an earlier agent may have counted it.
    pub replayed: bool,
    /// The probe that killed the container last time, if it then had the same exit code.
    pub earlier_probe: Option<Probe>,
}

impl Inquiry {
    /// Whether it is too old to show in the gauges.
    pub fn is_stale(&self, now: Timestamp) -> bool {
        self.replayed && self.death.exit.finished_at.is_none_or(|end| now.duration_since(end) >= MEMORY)
    }
}

/// The answer to an [`Inquiry`].
#[derive(Debug)]
pub struct Ruling {
    /// With what the events added to its circumstance.
    pub death: Death,
    pub replayed: bool,
    /// None if it was no crash.
    pub bug: Option<Bug>,
    /// Its log was wanted, and could not be read.
    pub log_lost: bool,
}

/// What one look at a pod showed for the first time.
#[derive(Debug, Default)]
pub struct News {
    pub inquiries: Vec<Inquiry>,
    /// Instances that came and went without ever showing in status.
    pub missed_exits: u64,
}

/// One pod's part in the gauges.
pub struct Standing<'a> {
    pub pod: &'a Identity,
    /// None for a pod that has finished without a crash.
    pub state: Option<PodState>,
    pub looping: Vec<&'a str>,
    pub succeeded_at: Option<Timestamp>,
}

struct Tracked {
    identity: Arc<Identity>,
    finished: bool,
    succeeded_at: Option<Timestamp>,
    containers: HashMap<String, History>,
}

/// Remembers every pod's deaths, so that each is judged once.
pub struct Tracker {
    pods: HashMap<String, Tracked>,
    /// By the kubelet's UID.
    departed: LruCache<String, HashMap<String, History>>,
    synced: bool,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { pods: HashMap::new(), departed: LruCache::sparse(DEPARTED_PODS), synced: false }
    }
}

impl Tracker {
    /// Ends the first list: any death found from now on is news.
    pub fn mark_synced(&mut self) {
        self.synced = true;
    }

    pub fn is_synced(&self) -> bool {
        self.synced
    }

    pub fn uids(&self) -> impl Iterator<Item = &String> {
        self.pods.keys()
    }

    pub fn observe(&mut self, pod: &Pod) -> News {
        let tracked = self.pods.entry(pod.identity.uid.clone()).or_insert_with(|| Tracked {
            identity: pod.identity.clone(),
            finished: false,
            succeeded_at: None,
            containers: self.departed.pop(&pod.identity.kubelet_uid).unwrap_or_default(),
        });
        tracked.identity = pod.identity.clone();
        (tracked.finished, tracked.succeeded_at) = (pod.finished, pod.succeeded_at);
        let mut news = News::default();
        for container in &pod.containers {
            let history = tracked.containers.entry(container.name.clone()).or_default();
            if self.synced {
                history.update(container, &mut news);
            } else {
                history.replay(container, pod.started_at, &mut news);
            }
        }
        news
    }

    pub fn conclude(&mut self, ruling: Ruling, now: Timestamp) -> Vec<Alert> {
        let Ruling { death, replayed, mut bug, log_lost } = ruling;
        let alert = |kind, bug| Alert::of_death(kind, &death, bug, replayed, now);
        let mut loop_alert = None;
        // The pod may have gone while its log was fetched. The crash counts all the same.
        if let Some(pod) = self.pods.get_mut(&death.instance.pod.uid)
            && let Some(history) = pod.containers.get_mut(&death.instance.container)
        {
            if log_lost {
                bug = bug.map(|bug| history.presume(&death, bug));
            }
            history.record(&death, bug.as_ref(), now);
            if !pod.finished && history.starts_loop(now) {
                loop_alert = Some(history.enter_loop(alert(Kind::RestartLoop, bug.clone())));
            }
        }
        bug.map(|bug| alert(Kind::Crash, Some(bug))).into_iter().chain(loop_alert).collect()
    }

    /// Ends the loops that are over.
    pub fn tick(&mut self, now: Timestamp) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for pod in self.pods.values_mut() {
            let over = pod.containers.values_mut().filter(|history| pod.finished || !history.is_looping(now));
            alerts.extend(over.filter_map(|history| history.leave_loop(now)));
        }
        alerts
    }

    pub fn forget(&mut self, uid: &str, now: Timestamp) -> Vec<Alert> {
        let Some(mut pod) = self.pods.remove(uid) else { return Vec::new() };
        let alerts = pod.containers.values_mut().filter_map(|history| history.leave_loop(now)).collect();
        self.departed.put(pod.identity.kubelet_uid.clone(), pod.containers);
        alerts
    }

    pub fn census(&self, now: Timestamp) -> impl Iterator<Item = Standing<'_>> {
        self.pods.values().map(move |pod| {
            let states = pod.containers.iter().map(|(name, history)| (name.as_str(), history.state(now)));
            let worst = states.clone().map(|(_, state)| state).max().unwrap_or(PodState::Ok);
            Standing {
                pod: &pod.identity,
                state: Some(worst)
                    .filter(|state| !pod.finished || (*state != PodState::Ok && pod.succeeded_at.is_none())),
                looping: states.filter(|(_, state)| *state == PodState::Looping).map(|(name, _)| name).collect(),
                succeeded_at: pod.succeeded_at,
            }
        })
    }
}

#[cfg(test)]
mod tests;
