//! Hands each running instance to the follower, which has a thread of its own so that no death waits behind a log.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use tokio::sync::mpsc;

use crate::cluster::pod::{Instance, Pod};
use crate::config::Follow;
use crate::examiner::Examiner;
use crate::export::Export;
use crate::export::health::{Coverage, Health};
use crate::logs::{Following, Lease, LiveLog, Notice};
use crate::model::Kind;
use crate::tracker::Alert;
use crate::{cluster, logs};

/// The kubelet flushes every line. Napping before each wait lets them gather, so one wake-up reads many.
const NAP: Duration = Duration::from_millis(25);

pub struct Follows {
    leases: mpsc::UnboundedSender<Lease>,
    /// None if following is turned off.
    follower: Option<JoinHandle<Result<()>>>,
    examiner: Arc<Examiner>,
    export: Arc<Export>,
    /// By pod UID and container ID. None stands for a container that is not to be followed.
    running: HashMap<String, HashMap<String, Option<Following>>>,
}

impl Follows {
    pub fn start(
        cluster: kube::Config,
        log_dir: Option<PathBuf>,
        limits: Follow,
        since: Timestamp,
        examiner: Arc<Examiner>,
        export: Arc<Export>,
    ) -> Result<Self> {
        let (leases, receiver) = mpsc::unbounded_channel();
        let health = export.health.clone();
        let run = move || follow(cluster, log_dir, limits, since, health, receiver);
        let follower = limits.enabled.then(|| thread::Builder::new().name("follower".into()).spawn(run)).transpose()?;
        Ok(Self { leases, follower, examiner, export, running: HashMap::new() })
    }

    /// Follows what runs in the pod now, and nothing else of it.
    pub fn update(&mut self, pod: &Pod) {
        let mut before = self.running.remove(&pod.identity.uid).unwrap_or_default();
        let wanted = self.follower.is_some() && !pod.opted_out;
        let running = pod.containers.iter().filter_map(|container| container.running.as_ref());
        let now = running.map(|instance| {
            let known = before.remove(&instance.id).flatten();
            (instance.id.clone(), wanted.then(|| known.unwrap_or_else(|| self.begin(instance))))
        });
        self.running.insert(pod.identity.uid.clone(), now.collect());
    }

    pub fn take(&mut self, instance: &Instance) -> Option<Following> {
        self.running.get_mut(&instance.pod.uid)?.remove(&instance.id)?
    }

    pub fn forget(&mut self, uid: &str) {
        self.running.remove(uid);
    }

    /// Publishes how many are opted out, and fails if the follower has stopped.
    pub fn check(&mut self) -> Result<()> {
        let opted_out = self.running.values().flat_map(HashMap::values).filter(|following| following.is_none());
        self.export.health.covers(Coverage::OptedOut, opted_out.count());
        match self.follower.take_if(|follower| follower.is_finished()).map(JoinHandle::join) {
            None => Ok(()),
            Some(Ok(Err(error))) => Err(error),
            Some(_) => Err(anyhow!("the log follower has stopped")),
        }
    }

    fn begin(&self, instance: &Arc<Instance>) -> Following {
        let (export, own) = (self.export.clone(), instance.clone());
        let listener = move |notice| {
            let now = Timestamp::now();
            match notice {
                Notice::Recovered(sighting) => {
                    export.alert(&Alert::of_sighting(Kind::Recovered, &own, sighting, now), now)
                }
                Notice::LatestError(sighting) => {
                    export.alert(&Alert::of_sighting(Kind::Error, &own, sighting, now), now)
                }
                Notice::Errors(count) => export.errors(&own, count, now),
            }
        };
        let log = LiveLog::new(self.examiner.transcript(), self.export.health.clone(), listener);
        let (following, lease) = Following::new(instance.clone(), log);
        // If the follower has stopped, `check` says so.
        self.leases.send(lease).ok();
        following
    }
}

fn follow(
    cluster: kube::Config,
    log_dir: Option<PathBuf>,
    limits: Follow,
    since: Timestamp,
    health: Arc<Health>,
    leases: mpsc::UnboundedReceiver<Lease>,
) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    if log_dir.is_none() {
        runtime.on_thread_park(|| thread::sleep(NAP));
    }
    runtime.enable_all().build()?.block_on(async {
        match log_dir {
            None => logs::api::Follower::new(cluster::connect(cluster)?, limits, since, health).run(leases).await,
            #[cfg(target_os = "linux")]
            Some(root) => logs::files::Follower::new(root, since, health)?.run(leases).await,
            #[cfg(not(target_os = "linux"))]
            Some(_) => anyhow::bail!("following node files needs Linux"),
        }
        Ok(())
    })
}
