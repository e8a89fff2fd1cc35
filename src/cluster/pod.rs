//! The little that crashtail keeps of a pod.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::model::{Circumstance, Exit, Probe};

/// The top owner of a pod, which is what alerts are about.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Workload {
    pub namespace: String,
    /// The owner's kind in lower case; `pod` for a bare or static one.
    #[serde(rename = "workload_type")]
    pub kind: String,
    #[serde(rename = "workload")]
    pub name: String,
    /// The pod labels that are copied onto series, by their name there.
    #[serde(skip)]
    pub labels: Vec<(String, String)>,
}

/// What stays the same for all of a pod's life.
#[derive(Debug, Default)]
pub struct Identity {
    pub workload: Arc<Workload>,
    pub name: String,
    pub uid: String,
    /// The kubelet's own name for the pod, which for a static pod is not its UID.
    pub kubelet_uid: String,
    pub node: Option<String>,
    pub revision: Option<String>,
}

/// A pod at one moment.
#[derive(Debug, Default)]
pub struct Pod {
    pub identity: Arc<Identity>,
    pub started_at: Option<Timestamp>,
    /// None of its containers will run again.
    pub finished: bool,
    pub succeeded_at: Option<Timestamp>,
    /// It asks for its logs to be left alone until a container dies.
    pub opted_out: bool,
    /// Init, sidecar and regular containers. A debug container is no part of the workload.
    pub containers: Vec<Container>,
}

#[derive(Debug, Default)]
pub struct Container {
    pub name: String,
    pub running: Option<Arc<Instance>>,
    /// Oldest first. Status shows two at most.
    pub deaths: Vec<Death>,
    /// The kubelet is delaying its restarts, or delayed the last one.
    pub backing_off: bool,
    pub cannot_start: Option<Obstacle>,
    pub memory_limit: Option<String>,
}

/// Why the kubelet cannot create a container, in its own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub reason: String,
    pub message: String,
}

/// One run of a container.
#[derive(Debug, Default)]
pub struct Instance {
    pub pod: Arc<Identity>,
    pub container: String,
    /// The runtime's container ID: the only name of an instance that can be trusted.
    pub id: String,
    pub image: String,
    /// How many instances came before it.
    pub restart_count: i32,
    pub started_at: Option<Timestamp>,
}

/// The end of an instance, which may or may not be a crash.
#[derive(Clone, Debug)]
pub struct Death {
    pub instance: Arc<Instance>,
    pub exit: Exit,
    /// Status has moved it to `lastState`, so the log API knows it as the previous instance.
    pub is_previous: bool,
    /// Another instance follows, or will.
    pub restarts: bool,
    /// The probes that had time to kill it.
    pub probes: Vec<ProbeSpec>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbeSpec {
    pub probe: Probe,
    /// What it checks and how often, for people.
    pub description: String,
}

impl Death {
    /// Zero for an instance that never started.
    pub fn lifetime(&self) -> SignedDuration {
        let span = self.instance.started_at.zip(self.exit.finished_at);
        span.map_or(SignedDuration::ZERO, |(start, end)| end.duration_since(start))
    }

    /// Whether the instance was running at this time. Status rounds its own times down to the second.
    pub fn spans(&self, time: Timestamp) -> bool {
        let second = |time: Option<Timestamp>| time.map(Timestamp::as_second);
        second(self.instance.started_at) <= second(Some(time))
            && second(self.exit.finished_at).is_none_or(|end| time.as_second() <= end)
    }

    /// Whether the log or the events could yet show this to be a crash.
    pub fn is_suspect(&self) -> bool {
        match self.exit.circumstance {
            Circumstance::Unprompted => self.exit.code != 0 || !self.probes.is_empty(),
            Circumstance::Excused => self.exit.code != 0,
            Circumstance::StartError | Circumstance::OomKilled | Circumstance::ProbeKilled(_) => true,
        }
    }
}

impl Container {
    /// The one death worth examining in hindsight: the kubelet has deleted the logs of earlier ones.
    pub fn latest_suspect(&self) -> Option<&Death> {
        self.deaths.iter().rfind(|death| death.is_suspect())
    }
}

/// Values for tests, with times in seconds from an arbitrary start.
#[cfg(test)]
pub mod examples {
    use super::*;
    use crate::model::{Bug, Cause, Fingerprint};

    pub fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    pub fn instance(restart_count: i32, start: i64) -> Arc<Instance> {
        let (container, id) = ("app".into(), format!("run-{restart_count}"));
        Arc::new(Instance { container, id, restart_count, started_at: Some(at(start)), ..Instance::default() })
    }

    pub fn death(restart_count: i32, code: i32, start: i64, end: i64) -> Death {
        let exit = Exit { code, finished_at: Some(at(end)), circumstance: Circumstance::Unprompted, message: None };
        Death { instance: instance(restart_count, start), exit, is_previous: false, restarts: true, probes: Vec::new() }
    }

    pub fn bug(cause: Cause, fingerprint: u64) -> Bug {
        let (summary, fingerprint) = (format!("order {fingerprint}"), Fingerprint(fingerprint));
        Bug { cause, runtime: None, summary, culprit: None, fingerprint, trace: String::new() }
    }
}
