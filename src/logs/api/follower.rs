//! Keeps open the follows that the budget allows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::{self, AbortHandle, JoinSet};
use tokio::time::MissedTickBehavior;

use super::budget::{Budget, Order, Usage};
use super::cursor::{Cursor, stamp};
use super::stream::{self, Progress};
use crate::config::Follow;
use crate::export::health::{Coverage, Health, Operation};
use crate::logs::{Lease, Miss};

const STEPS_PER_SECOND: u32 = 5;
/// The kubelet ends a follow about a second after a death, so an open one proves life until a little before now.
const PROOF_OF_LIFE: SignedDuration = SignedDuration::from_secs(3);
const DEFAULT_STREAMS: usize = 100;

struct Entry {
    lease: Lease,
    progress: Arc<Mutex<Progress>>,
    task: Option<AbortHandle>,
    /// What it printed while it was shed is not caught up on.
    was_shed: bool,
}

pub struct Follower {
    client: Client,
    health: Arc<Health>,
    /// Lines from before this are an earlier agent's to count.
    since: Timestamp,
    budget: Budget,
    /// By container ID.
    entries: HashMap<String, Entry>,
    tasks: JoinSet<Result<(), Miss>>,
}

impl Follower {
    pub fn new(client: Client, limits: Follow, since: Timestamp, health: Arc<Health>) -> Self {
        let streams = limits.max_streams.map_or_else(default_streams, usize::from);
        health.stream_limit.set(streams.try_into().unwrap_or(i64::MAX));
        let budget = Budget::new(limits, streams, fastrand::Rng::new(), Instant::now());
        Self { client, health, since, budget, entries: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Runs until `leases` is closed.
    pub async fn run(mut self, mut leases: mpsc::UnboundedReceiver<Lease>) {
        let mut steps = tokio::time::interval(Duration::from_secs(1) / STEPS_PER_SECOND);
        steps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut step = 0;
        loop {
            tokio::select! {
                lease = leases.recv() => match lease {
                    Some(lease) => self.add(lease),
                    None => return,
                },
                Some(ended) = self.tasks.join_next_with_id() => match ended {
                    Ok((task, outcome)) => self.ended(task, outcome),
                    Err(error) => self.ended(error.id(), Ok(())),
                },
                _ = steps.tick() => {
                    step = (step + 1) % STEPS_PER_SECOND;
                    self.step(step == 0);
                }
            }
        }
    }

    fn add(&mut self, lease: Lease) {
        let id = lease.instance.id.clone();
        let cursor = Cursor::after(self.since);
        let progress = Progress { cursor, usage: Usage::default(), connected: false, unfinished: Vec::new() };
        self.budget.add(&id, &lease.instance.pod.workload.namespace, Instant::now());
        let entry = Entry { lease, progress: Arc::new(Mutex::new(progress)), task: None, was_shed: false };
        if let Some(mut replaced) = self.entries.insert(id, entry) {
            replaced.close();
        }
    }

    fn ended(&mut self, task: task::Id, outcome: Result<(), Miss>) {
        let owns_task = |(_, entry): &(&String, &mut Entry)| entry.task.as_ref().is_some_and(|own| own.id() == task);
        let Some((id, entry)) = self.entries.iter_mut().find(owns_task) else { return };
        entry.close();
        self.budget.ended(id, Instant::now());
        if let Err(Miss::Failed(failure)) = outcome
            && !entry.lease.instance_ended()
        {
            self.health.failed(Operation::Follow, &failure);
        }
    }

    fn step(&mut self, whole_second: bool) {
        let (now, wall) = (Instant::now(), Timestamp::now());
        self.entries.retain(|id, entry| {
            let (usage, connected) = entry.take_usage();
            if usage.bytes > 0 {
                self.health.read(usage.lines, usage.bytes);
                self.budget.spend(id, usage, now);
            }
            if whole_second && (connected || entry.was_shed) {
                let alive_at = wall.checked_sub(PROOF_OF_LIFE).ok().filter(|_| connected);
                entry.lease.with(|log| log.tick(wall, alive_at));
            }
            let done = entry.lease.is_revoked() || (entry.lease.instance_ended() && entry.task.is_none());
            if done {
                entry.finish();
                self.budget.remove(id);
            }
            !done
        });
        for (id, order) in self.budget.plan(now) {
            self.carry_out(&id, order, wall);
        }
        for (coverage, count) in self.budget.coverage() {
            self.health.covers(coverage, count);
        }
    }

    fn carry_out(&mut self, id: &str, order: Order, wall: Timestamp) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        match order {
            Order::Open => {
                if std::mem::take(&mut entry.was_shed) {
                    entry.progress.lock().cursor = Cursor::after(wall);
                }
                let (client, health) = (self.client.clone(), self.health.clone());
                let follow = stream::follow(client, entry.lease.clone(), entry.progress.clone(), health);
                entry.task = Some(self.tasks.spawn(follow));
            }
            Order::Close => entry.close(),
            Order::Shed => {
                entry.close();
                entry.was_shed = true;
                self.health.sheds.inc();
                self.health.gaps.inc();
                let instance = &entry.lease.instance;
                let (namespace, pod) = (&instance.pod.workload.namespace, &instance.pod.name);
                tracing::info!(
                    "{namespace}/{pod} ({}) is {}: over the follow budget",
                    instance.container,
                    Coverage::Shed
                );
            }
        }
    }
}

impl Entry {
    fn take_usage(&self) -> (Usage, bool) {
        let mut progress = self.progress.lock();
        (std::mem::take(&mut progress.usage), progress.connected)
    }

    fn close(&mut self) {
        if let Some(task) = self.task.take() {
            task.abort();
        }
        self.progress.lock().connected = false;
    }

    fn finish(&mut self) {
        self.close();
        let last_words = std::mem::take(&mut self.progress.lock().unfinished);
        if let Some(time) = stamp(&last_words) {
            self.lease.with(|log| {
                log.read_until = log.read_until.max(Some(time));
                log.feed(&last_words);
            });
        }
    }
}

/// Each follow holds one of the kubelet's inotify instances. Half are left for everything else on the node.
fn default_streams() -> usize {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_instances");
    let limit = limit.ok().and_then(|text| text.trim().parse::<usize>().ok());
    limit.map_or(DEFAULT_STREAMS, |limit| DEFAULT_STREAMS.min(limit / 2))
}
