//! Runs the binary against a stand-in cluster, and reads what it says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::standin::{Cluster, NODE};

/// A command whose only cluster is the one at `url`. It works in the folder, which has its `kubeconfig`.
pub fn crashtail(url: &str) -> (Command, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({
        "current-context": "standin",
        "clusters": [{"name": "standin", "cluster": {"server": url}}],
        "contexts": [{"name": "standin", "context": {"cluster": "standin", "namespace": "shop"}}],
    });
    std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_crashtail"));
    command.env_clear().env("KUBECONFIG", "kubeconfig").current_dir(&folder);
    (command, folder)
}

/// The deadline is only there so that a failure ends.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(1);
    while Instant::now() < deadline {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("gave up waiting for {what}");
}

pub struct Agent {
    pub child: Child,
    pub address: String,
    alerts: Arc<Mutex<Vec<Value>>>,
    reader: Option<std::thread::JoinHandle<()>>,
}

impl Agent {
    pub fn start(cluster: &Cluster) -> Self {
        Self::with_config(cluster, json!({}))
    }

    pub fn with_config(cluster: &Cluster, config: Value) -> Self {
        let mut agent = Self::unread(cluster, config);
        let (stdout, alerts) = (BufReader::new(agent.child.stdout.take().unwrap()), agent.alerts.clone());
        let read =
            move || stdout.lines().for_each(|line| alerts.lock().push(serde_json::from_str(&line.unwrap()).unwrap()));
        agent.reader = Some(std::thread::spawn(read));
        agent
    }

    /// Nobody reads its standard output. Returns after its first sync.
    pub fn unread(cluster: &Cluster, mut config: Value) -> Self {
        let (mut command, folder) = crashtail(&cluster.url());
        config["metrics"]["counterHoldSeconds"] = 0.into();
        std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
        command.args(["agent", "--node", NODE, "--listen", "127.0.0.1:0", "--config", "config"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap)
            .inspect(|line| eprintln!("{line}"));
        let address = log.find_map(|line| Some(line.split_once("metrics at http://")?.1.replace("/metrics", "")));
        std::thread::spawn(|| log.count());
        Self { child, address: address.expect("the agent has ended"), alerts: Arc::default(), reader: None }
    }

    /// The whole response, headers included.
    pub fn get(&self, path: &str) -> String {
        let (mut socket, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: agent\r\n\r\n").as_bytes()).unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    }

    /// The sum of the samples whose line starts with the first word of `query` and contains the others.
    pub fn total(&self, query: &str) -> u64 {
        let (name, labels) = query.split_once(' ').unwrap_or((query, ""));
        let scrape = self.get("/metrics");
        let lines = scrape.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let lines = lines.filter(|line| labels.split(' ').all(|label| line.contains(label)));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn await_total(&self, query: &str, wanted: u64) {
        eventually(&format!("{query} to be {wanted}"), || (self.total(query) == wanted).then_some(()));
    }

    /// At least `count` alerts of this type.
    #[track_caller]
    pub fn await_alerts(&self, kind: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} alerts of type {kind}"), || {
            let alerts = self.alerts.lock();
            let of_kind = || alerts.iter().filter(|alert| alert["type"] == kind);
            (of_kind().count() >= count).then(|| of_kind().cloned().collect())
        })
    }

    /// Stops it as the kubelet would, and gives all its alerts.
    pub fn stop(mut self) -> Vec<Value> {
        Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]).status().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        if let Some(reader) = self.reader.take() {
            reader.join().unwrap();
        }
        self.alerts.lock().clone()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
