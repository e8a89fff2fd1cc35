//! One pod as its kubelet knows it: the runs of its container, their logs, and the status that follows from them.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const HASH: &str = "5d8f7c9b6";

pub struct Run {
    id: String,
    started_at: Timestamp,
    pub lines: Vec<(Timestamp, String)>,
    pub terminated: Option<Value>,
}

pub struct PodRecord {
    pub manifest: Value,
    pub runs: Vec<Run>,
    pub waiting: Option<Value>,
    pub logs_lost: bool,
    /// What the API server was last told, which the kubelet can be ahead of.
    pub published: Value,
}

/// Status has whole seconds.
fn seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

impl PodRecord {
    pub fn new(namespace: &str, name: &str, owner: &str) -> Self {
        let mut metadata = json!({"namespace": namespace, "name": name, "uid": format!("{:032x}", fastrand::u128(..))});
        let controller = |version, kind, name: &str| json!([{"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": true}]);
        match owner.split_once('/') {
            Some(("Deployment", name)) => {
                metadata["labels"] = json!({"app": name, "pod-template-hash": HASH});
                metadata["ownerReferences"] = controller("apps/v1", "ReplicaSet", &format!("{name}-{HASH}"));
            }
            Some(("Job", name)) => metadata["ownerReferences"] = controller("batch/v1", "Job", name),
            Some((kind, name)) => metadata["ownerReferences"] = controller("apps/v1", kind, name),
            None => {}
        }
        let image = format!("{}:1.4.2", owner.split_once('/').map_or(name, |(_, name)| name));
        let spec = json!({
            "nodeName": super::NODE,
            "restartPolicy": if owner.starts_with("Job/") { "Never" } else { "Always" },
            "containers": [{"name": "app", "image": image, "resources": {"limits": {"memory": "256Mi"}}}],
        });
        let manifest = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        let mut record = Self { manifest, runs: Vec::new(), waiting: None, logs_lost: false, published: Value::Null };
        record.start();
        // So that an event of this run is clearly later than its start.
        record.runs[0].started_at -= SignedDuration::from_mins(1);
        record
    }

    pub fn start(&mut self) {
        let id = format!("containerd://{:032x}", fastrand::u128(..));
        self.runs.push(Run { id, started_at: Timestamp::now(), lines: Vec::new(), terminated: None });
        self.waiting = None;
    }

    /// Lines that are written together share a timestamp.
    pub fn print(&mut self, text: &str) {
        let now = Timestamp::now();
        self.runs.last_mut().unwrap().lines.extend(text.lines().map(|line| (now, line.into())));
    }

    pub fn end(&mut self, code: i32, reason: &str) {
        let run = self.runs.last_mut().unwrap();
        let (started, finished) = (seconds(run.started_at), seconds(Timestamp::now()));
        run.terminated = Some(
            json!({"containerID": run.id, "exitCode": code, "reason": reason, "startedAt": started, "finishedAt": finished}),
        );
    }

    pub fn terminate(&mut self) {
        self.manifest["metadata"]["deletionGracePeriodSeconds"] = 30.into();
        self.manifest["metadata"]["deletionTimestamp"] =
            seconds(Timestamp::now() + SignedDuration::from_secs(30)).into();
    }

    pub fn event(&self, reason: &str, message: &str) -> Value {
        let (metadata, now) = (&self.manifest["metadata"], seconds(Timestamp::now()));
        let object = json!({"name": metadata["name"], "uid": metadata["uid"], "fieldPath": "spec.containers{app}"});
        json!({
            "metadata": {}, "involvedObject": object, "type": "Normal", "reason": reason, "message": message,
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        })
    }

    /// The run whose log a request gets. While the container waits, the previous run is also the current one.
    pub fn run_for(&self, previous: bool) -> Option<usize> {
        self.runs.len().checked_sub(1 + usize::from(previous && self.waiting.is_none()))
    }

    /// The kubelet keeps one dead instance.
    pub fn has_log(&self, run: usize) -> bool {
        !self.logs_lost && self.runs[run + 1..].iter().all(|later| later.terminated.is_none())
    }

    pub fn to_json(&self) -> Value {
        let run = self.runs.last().unwrap();
        let state = match (&self.waiting, &run.terminated) {
            (Some(waiting), _) => json!({"waiting": waiting}),
            (None, Some(terminated)) => json!({"terminated": terminated}),
            (None, None) => json!({"running": {"startedAt": seconds(run.started_at)}}),
        };
        let phase = match &run.terminated {
            Some(end) if self.manifest["spec"]["restartPolicy"] == "Never" && end["exitCode"] == 0 => "Succeeded",
            Some(_) if self.manifest["spec"]["restartPolicy"] == "Never" => "Failed",
            _ => "Running",
        };
        let container = json!({
            "name": "app", "image": "", "imageID": "", "ready": false, "containerID": run.id,
            "restartCount": self.runs.len() - 1, "state": state,
            "lastState": {"terminated": self.run_for(true).and_then(|run| self.runs[run].terminated.as_ref())},
        });
        let mut pod = self.manifest.clone();
        pod["status"] =
            json!({"phase": phase, "startTime": seconds(self.runs[0].started_at), "containerStatuses": [container]});
        pod
    }
}
