//! A stand-in for the API server and one kubelet, on loopback. It misbehaves as they do: errors inside a 200,
//! streams that end cleanly for no reason, replayed lines, and logs that vanish.

// The tests, the demo and the benchmark each use a part of it.
#![allow(dead_code)]

mod pod;
mod server;

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::watch;

use self::pod::PodRecord;

pub const NODE: &str = "node-1";

#[derive(Default)]
struct World {
    /// By name.
    pods: BTreeMap<String, PodRecord>,
    events: Vec<Value>,
    /// A line of the watch for each resource version.
    history: Vec<String>,
    /// Watches from before this version are refused.
    compacted: usize,
    /// Every open stream ends when this changes.
    epoch: u32,
    /// How many of the next log requests the kubelet fails.
    log_failures: u32,
    forbidden: Vec<&'static str>,
    log_requests: usize,
    /// How many of those were follows.
    follows: usize,
}

impl World {
    fn announce(&mut self, change: &str, name: &str) {
        let pod = self.pods.get_mut(name).unwrap();
        pod.published = pod.to_json();
        pod.published["metadata"]["resourceVersion"] = (self.history.len() + 1).to_string().into();
        self.history.push(format!("{}\n", json!({"type": change, "object": pod.published})));
    }
}

type Shared = Arc<watch::Sender<World>>;

#[derive(Clone)]
pub struct Cluster {
    world: Shared,
    address: SocketAddr,
}

impl Cluster {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cluster = Self { world: Shared::default(), address: listener.local_addr().unwrap() };
        let world = cluster.world.clone();
        std::thread::spawn(|| server::serve(listener, world));
        cluster
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A running pod, given as `namespace/name`, with one container named `app`. `owner` is `Kind/name`, or empty.
    pub fn pod(&self, path: &str, owner: &str) -> Pod {
        self.pod_with(path, owner, |_| {})
    }

    pub fn pod_with(&self, path: &str, owner: &str, edit: impl FnOnce(&mut Value)) -> Pod {
        let (namespace, name) = path.split_once('/').unwrap();
        let mut record = PodRecord::new(namespace, name, owner);
        edit(&mut record.manifest);
        self.world.send_modify(|world| {
            world.pods.insert(name.into(), record);
            world.announce("ADDED", name);
        });
        Pod { world: self.world.clone(), name: name.into() }
    }

    /// Ends every watch and follow cleanly, as a dying kubelet or a proxy does.
    pub fn break_streams(&self) {
        self.world.send_modify(|world| world.epoch += 1);
    }

    /// Nobody hears of `changes`, and every watch has to list again.
    pub fn unobserved(&self, changes: impl FnOnce()) {
        self.world.send_modify(|world| (world.epoch, world.compacted) = (world.epoch + 1, usize::MAX));
        changes();
        self.world.send_modify(|world| world.compacted = world.history.len());
    }

    /// The API server comes back remembering nothing, so every watch has expired.
    pub fn restart(&self) {
        self.world.send_modify(|world| {
            world.history.push(String::new());
            (world.epoch, world.compacted) = (world.epoch + 1, world.history.len());
        });
    }

    pub fn fail_next_logs(&self, count: u32) {
        self.world.send_modify(|world| world.log_failures = count);
    }

    /// Takes a verb and a resource, such as `get pods/log`.
    pub fn forbid(&self, permission: &'static str) {
        self.world.send_modify(|world| world.forbidden.push(permission));
    }

    pub fn log_requests(&self) -> usize {
        self.world.borrow().log_requests
    }

    pub fn follows(&self) -> usize {
        self.world.borrow().follows
    }
}

pub struct Pod {
    world: Shared,
    name: String,
}

impl Pod {
    pub fn print(&self, text: &str) -> &Self {
        self.world.send_modify(|world| world.pods.get_mut(&self.name).unwrap().print(text));
        self
    }

    pub fn exit(&self, code: i32) -> &Self {
        self.change(|pod| pod.end(code, if code == 0 { "Completed" } else { "Error" }))
    }

    pub fn run_out_of_memory(&self) -> &Self {
        self.change(|pod| pod.end(137, "OOMKilled"))
    }

    /// Moves the last death to `lastState`, as `CrashLoopBackOff` or `ImagePullBackOff` does.
    pub fn wait(&self, reason: &str, message: &str) -> &Self {
        self.change(|pod| pod.waiting = Some(json!({"reason": reason, "message": message})))
    }

    pub fn restart(&self) -> &Self {
        self.change(PodRecord::start)
    }

    /// The kubelet serves the new instance's log, while status still shows the old one.
    pub fn restart_unannounced(&self) -> &Self {
        self.world.send_modify(|world| world.pods.get_mut(&self.name).unwrap().start());
        self
    }

    /// Adds an event about the container, such as `Killing`.
    pub fn event(&self, reason: &str, message: &str) -> &Self {
        self.world.send_modify(|world| world.events.push(world.pods[&self.name].event(reason, message)));
        self
    }

    pub fn lose_logs(&self) -> &Self {
        self.world.send_modify(|world| world.pods.get_mut(&self.name).unwrap().logs_lost = true);
        self
    }

    /// The first half of a deletion: the container is asked to stop.
    pub fn terminate(&self) -> &Self {
        self.change(PodRecord::terminate)
    }

    pub fn remove(&self) {
        self.world.send_modify(|world| {
            world.announce("DELETED", &self.name);
            world.pods.remove(&self.name);
        });
    }

    fn change(&self, change: impl FnOnce(&mut PodRecord)) -> &Self {
        self.world.send_modify(|world| {
            change(world.pods.get_mut(&self.name).unwrap());
            world.announce("MODIFIED", &self.name);
        });
        self
    }
}
