//! One thing that is wrong with a workload, however many of its pods show it.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::cluster::Failure;
use crate::cluster::pod::{Container, Death, Identity, Workload};
use crate::export::AlertLine;
use crate::logs::Miss;
use crate::matcher::{Rules, printable};
use crate::model::{Cause, Circumstance, Fingerprint, Kind, SIGKILL_EXIT};
use crate::tracker::Alert;

#[derive(Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub latest: Symptom,
    pub pods: BTreeSet<String>,
    pub revisions: BTreeSet<String>,
    /// How many times it shows in what was read.
    pub count: usize,
    /// How many of the pods are in a restart loop.
    pub looping: usize,
    /// Why the latest crash's log was not read.
    pub log_missing: Option<&'static str>,
    /// What to look at next.
    pub next: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Symptom {
    Alert(#[serde(serialize_with = "as_line")] Alert),
    Blocked(Blocked),
}

fn as_line<S: serde::Serializer>(alert: &Alert, serializer: S) -> Result<S::Ok, S::Error> {
    AlertLine::from(alert).serialize(serializer)
}

/// A container that cannot start.
#[derive(Serialize)]
#[serde(tag = "type", rename = "cannot_start")]
pub struct Blocked {
    #[serde(flatten)]
    pub workload: Arc<Workload>,
    pub container: String,
    pub reason: String,
    pub summary: String,
}

impl Problem {
    fn new(pod: &Identity, latest: Symptom) -> Self {
        let (pods, revisions) = ([pod.name.clone()].into(), pod.revision.iter().cloned().collect());
        Self { latest, pods, revisions, count: 1, looping: 0, log_missing: None, next: None }
    }

    pub fn of_sighting(alert: Alert) -> Self {
        Self::new(&alert.instance.pod.clone(), Symptom::Alert(alert))
    }

    /// `alerts` are the tracker's for this death: its crash, its loop, both or neither.
    pub fn of_death(
        alerts: Vec<Alert>,
        death: &Death,
        memory_limit: Option<&str>,
        miss: Option<&Miss>,
    ) -> Option<Self> {
        let looping = alerts.iter().filter(|alert| alert.kind == Kind::RestartLoop).count();
        let alert = alerts.into_iter().next()?;
        let next = advice(alert.bug.as_ref().map(|bug| bug.cause), death, memory_limit);
        let log_missing = miss.map(|miss| match miss {
            Miss::Failed(Failure::Forbidden(_)) => "forbidden",
            Miss::Failed(Failure::Unreachable(_) | Failure::Other(_)) => "unreadable",
            Miss::Failed(Failure::NotFound(_) | Failure::NoLog) | Miss::Gone => "gone",
        });
        Some(Self { looping, log_missing, next, ..Self::new(&death.instance.pod, Symptom::Alert(alert)) })
    }

    pub fn of_obstacle(pod: &Identity, container: &Container, rules: &Rules) -> Option<Self> {
        let obstacle = container.cannot_start.as_ref()?;
        let blocked = Blocked {
            workload: pod.workload.clone(),
            container: container.name.clone(),
            reason: printable(&obstacle.reason).into(),
            summary: rules.redact(&obstacle.message),
        };
        Some(Self::new(pod, Symptom::Blocked(blocked)))
    }

    pub fn fingerprint(&self) -> Option<Fingerprint> {
        Some(self.alert()?.bug.as_ref()?.fingerprint)
    }

    /// As against a panic or an error that the container has outlived.
    pub fn is_failure(&self) -> bool {
        self.alert().is_none_or(|alert| matches!(alert.kind, Kind::Crash | Kind::RestartLoop))
    }

    /// The workload and container.
    pub fn place(&self) -> (&Arc<Workload>, &str) {
        match &self.latest {
            Symptom::Alert(alert) => (&alert.instance.pod.workload, &alert.instance.container),
            Symptom::Blocked(blocked) => (&blocked.workload, &blocked.container),
        }
    }

    fn alert(&self) -> Option<&Alert> {
        match &self.latest {
            Symptom::Alert(alert) => Some(alert),
            Symptom::Blocked(_) => None,
        }
    }

    fn time(&self) -> Option<Timestamp> {
        self.alert().map(|alert| alert.time)
    }

    fn absorb(&mut self, mut other: Self) {
        if other.time() > self.time() {
            std::mem::swap(self, &mut other);
        }
        self.pods.append(&mut other.pods);
        self.revisions.append(&mut other.revisions);
        (self.count, self.looping) = (self.count + other.count, self.looping + other.looping);
    }
}

/// Merges the problems that are one bug of one container, and puts the most serious first.
pub fn group(problems: Vec<Problem>) -> Vec<Problem> {
    let mut groups = BTreeMap::new();
    for problem in problems {
        let bug = match &problem.latest {
            Symptom::Alert(alert) => Ok((alert.kind, problem.fingerprint())),
            // The kubelet alternates between these two.
            Symptom::Blocked(blocked) => Err(blocked.reason.replace("ImagePullBackOff", "ErrImagePull")),
        };
        let (workload, container) = problem.place();
        match groups.entry((workload.clone(), container.to_owned(), bug)) {
            Entry::Vacant(group) => drop(group.insert(problem)),
            Entry::Occupied(mut group) => group.get_mut().absorb(problem),
        }
    }
    let mut groups: Vec<Problem> = groups.into_values().collect();
    groups.sort_by_key(|problem| {
        let kind = problem.alert().map(|alert| alert.kind);
        (!problem.is_failure(), problem.looping == 0, kind, Reverse(problem.pods.len()), Reverse(problem.time()))
    });
    groups
}

/// Where the trace cannot say what to change.
fn advice(cause: Option<Cause>, death: &Death, memory_limit: Option<&str>) -> Option<String> {
    let text = match (&death.exit.circumstance, cause, memory_limit) {
        (Circumstance::ProbeKilled(probe), Some(Cause::Probe), _) => {
            let spec = death.probes.iter().find(|spec| spec.probe == *probe);
            let spec = spec.map(|spec| format!(": {}", spec.description)).unwrap_or_default();
            format!("check the {probe} probe{spec}")
        }
        (Circumstance::OomKilled, _, Some(limit)) => {
            format!("its memory limit is {limit}: raise it, or find what grows")
        }
        (Circumstance::OomKilled, _, None) => {
            "it has no memory limit of its own, so the pod or the node ran out".into()
        }
        (_, Some(Cause::Oom), limit) => {
            format!("the runtime ran out of memory: compare its heap size with the limit ({})", limit.unwrap_or("none"))
        }
        (_, Some(Cause::StartError), _) => "check the container's command, working folder, user and mounts".into(),
        (_, Some(Cause::Signal), _) if death.exit.code == SIGKILL_EXIT => {
            "no probe or memory limit is known to have killed it: check the node's kernel log".into()
        }
        (_, None, _) => {
            "a program that is meant to finish belongs in a Job; a server must stay in the foreground".into()
        }
        _ => return None,
    };
    Some(printable(&text).into())
}
