//! Wires the parts together and owns the clock: pods come in, inquiries go out, alerts come back.

mod case;
mod follows;

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use self::case::Cases;
use self::follows::Follows;
use crate::cluster::pod::Pod;
use crate::cluster::watch::{Change, Watch};
use crate::cluster::{self, Failure};
use crate::config::Config;
use crate::examiner::Examiner;
use crate::export::health::{Health, Operation};
use crate::export::{Export, http};
use crate::logs::Source;
use crate::matcher::Rules;
use crate::tracker::{Alert, Ruling, Tracker};

/// Early on, a refused watch is a mistake in the role. Later it is more likely an API server that is starting.
const PROBATION: Duration = Duration::from_secs(5);
/// How long each step of stopping may take.
const FAREWELL: Duration = Duration::from_secs(2);
const QUEUED_CHANGES: usize = 64;

pub struct Options {
    pub cluster: kube::Config,
    /// With none, all nodes.
    pub node: Option<String>,
    /// The kubelet's folder of pod logs, to read instead of the API.
    pub log_dir: Option<PathBuf>,
    pub config: Config,
}

/// Runs until `stop`, writing alert lines to `out`. Trouble before the first sync is an error; after it, it is outlasted.
pub async fn run(
    options: Options,
    listener: TcpListener,
    out: impl Write + Send + 'static,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let Options { cluster, node, log_dir, config } = options;
    let (since, started) = (Timestamp::now(), Instant::now());
    let client = cluster::connect(cluster.clone())?;
    if let Some(root) = &log_dir {
        root.read_dir().with_context(|| format!("cannot read the node's logs in {}", root.display()))?;
    }
    let health = Arc::new(Health::new(if log_dir.is_some() { "files" } else { "api" })?);
    let export = Arc::new(Export::new(&config.metrics, health.clone(), out));
    let source = log_dir.clone().map_or_else(|| Source::Api(client.clone()), Source::Files);
    let examiner = Arc::new(Examiner::new(client.clone(), source, Rules::new(&config.rules)?));
    let follows = Follows::start(cluster.clone(), log_dir, config.follow, since, examiner.clone(), export.clone())?;
    let (cases, mut rulings) = Cases::new(examiner, export.clone(), since);

    let place = node.as_ref().map_or("all nodes".into(), |node| format!("node {node}"));
    let address = listener.local_addr()?;
    let (sender, mut changes) = mpsc::channel(QUEUED_CHANGES);
    tokio::spawn(Watch { client, node, scope: config.scope, labels: config.metrics.pod_labels, health }.run(sender));
    tokio::spawn(http::serve(listener, export.clone()));

    let mut agent = Agent { tracker: Tracker::default(), follows, cases, export, replays: 0 };
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            change = changes.recv() => match change.context("the pod watch has stopped")? {
                Change::Seen(pod) => agent.observe(&pod),
                Change::Gone(uid) => agent.forget(&uid),
                Change::Listed(uids) => agent.listed(&uids),
                Change::Failed(failure) => {
                    let misconfigured = matches!(failure, Failure::Forbidden(_)) && started.elapsed() < PROBATION;
                    if misconfigured || !agent.tracker.is_synced() {
                        bail!("{failure} ({})", cluster.cluster_url);
                    }
                    agent.export.health.failed(Operation::Watch, &failure);
                }
            },
            Some(ruling) = rulings.recv() => agent.conclude(ruling),
            _ = seconds.tick() => agent.tick()?,
            () = &mut stop => break,
        }
        if agent.tracker.is_synced() && agent.replays == 0 && !agent.export.is_ready() {
            agent.census();
            agent.export.set_ready();
            tracing::info!(
                "watching {} pods on {place}; metrics at http://{address}/metrics",
                agent.tracker.uids().count()
            );
        }
    }

    // The next agent will only replay these deaths, so they are printed now if they can be.
    let last_rulings = async {
        while agent.cases.are_open() || !rulings.is_empty() {
            tokio::select! {
                Some(ruling) = rulings.recv() => agent.conclude(ruling),
                () = agent.cases.one_closed() => {}
            }
        }
    };
    tokio::time::timeout(FAREWELL, last_rulings).await.ok();
    agent.export.flush(FAREWELL).await;
    Ok(())
}

struct Agent {
    tracker: Tracker,
    follows: Follows,
    cases: Cases,
    export: Arc<Export>,
    /// Deaths from the first list that still have no verdict.
    replays: usize,
}

impl Agent {
    fn observe(&mut self, pod: &Pod) {
        let news = self.tracker.observe(pod);
        self.export.health.missed_exits.inc_by(news.missed_exits);
        for inquiry in news.inquiries.into_iter().filter(|inquiry| !inquiry.is_stale(Timestamp::now())) {
            self.replays += usize::from(inquiry.replayed);
            let following = self.follows.take(&inquiry.death.instance);
            self.cases.open(inquiry, following);
        }
        self.follows.update(pod);
        // A Job's pod can be deleted within the second, and its success must not go with it.
        if pod.succeeded_at.is_some() && self.tracker.is_synced() {
            self.census();
        }
    }

    fn forget(&mut self, uid: &str) {
        self.follows.forget(uid);
        let alerts = self.tracker.forget(uid, Timestamp::now());
        self.publish(&alerts);
    }

    fn listed(&mut self, uids: &HashSet<String>) {
        let vanished: Vec<_> = self.tracker.uids().filter(|uid| !uids.contains(*uid)).cloned().collect();
        vanished.iter().for_each(|uid| self.forget(uid));
        self.tracker.mark_synced();
    }

    fn conclude(&mut self, ruling: Ruling) {
        self.replays -= usize::from(ruling.replayed);
        let lost_log = ruling.bug.is_some() && ruling.log_lost && !ruling.replayed;
        self.export.health.crashes_without_log.inc_by(lost_log.into());
        let alerts = self.tracker.conclude(ruling, Timestamp::now());
        self.publish(&alerts);
    }

    fn tick(&mut self) -> Result<()> {
        let alerts = self.tracker.tick(Timestamp::now());
        self.publish(&alerts);
        self.census();
        self.cases.reap();
        self.follows.check()
    }

    fn publish(&self, alerts: &[Alert]) {
        // The gauges move first, so that whoever reads a line finds them in step with it.
        if !alerts.is_empty() && self.export.is_ready() {
            self.census();
        }
        alerts.iter().for_each(|alert| self.export.alert(alert, Timestamp::now()));
    }

    fn census(&self) {
        let now = Timestamp::now();
        self.export.census(self.tracker.census(now), now);
    }
}
