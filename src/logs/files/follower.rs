//! Follows every running instance's file, in turns.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{FutureExt, StreamExt};
use inotify::{EventStream, Inotify, WatchDescriptor, WatchMask};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;

use super::reader::{Reader, Turn};
use super::{BUFFER_BYTES, failure, path};
use crate::export::health::{Coverage, Health, Operation};
use crate::logs::Lease;

/// Lines gather for this long between turns, so the cost follows bytes and not writes.
const BATCHING: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(1);
/// Idle files are still looked at this often: inotify can run out of watches, and does not see through a symbolic link.
const TICKS_PER_SWEEP: u64 = 5;
/// A file does not show that its writer has died. Status does, by this long after.
const PROOF_OF_LIFE: SignedDuration = SignedDuration::from_secs(10);

struct Entry {
    lease: Lease,
    reader: Reader,
    /// An idle file waits for inotify. Any other gets a turn in each round.
    idle: bool,
    watch: Option<WatchDescriptor>,
    readable: bool,
}

pub struct Follower {
    root: PathBuf,
    health: Arc<Health>,
    /// What an instance that started before this has printed is an earlier agent's to count.
    since: Timestamp,
    events: EventStream<[u8; 4096]>,
    entries: Vec<Entry>,
    buffer: Vec<u8>,
}

impl Follower {
    pub fn new(root: PathBuf, since: Timestamp, health: Arc<Health>) -> Result<Self> {
        let events = Inotify::init().and_then(|inotify| inotify.into_event_stream([0; 4096]));
        let events = events.context("cannot watch files (is fs.inotify.max_user_instances used up?)")?;
        Ok(Self { root, health, since, events, entries: Vec::new(), buffer: vec![0; BUFFER_BYTES] })
    }

    /// Runs until `leases` is closed.
    pub async fn run(mut self, mut leases: mpsc::UnboundedReceiver<Lease>) {
        let (mut ticked_at, mut ticks) = (Instant::now(), 0);
        while !leases.is_closed() {
            while let Ok(lease) = leases.try_recv() {
                self.add(lease);
            }
            while let Some(Some(Ok(event))) = self.events.next().now_or_never() {
                self.wake(&event.wd);
            }
            let behind = self.round();
            if ticked_at.elapsed() >= TICK {
                (ticked_at, ticks) = (Instant::now(), ticks + 1);
                self.tick(ticks % TICKS_PER_SWEEP == 0);
            }
            if behind {
                tokio::task::yield_now().await;
            } else {
                tokio::time::sleep(BATCHING).await;
            }
        }
    }

    fn add(&mut self, lease: Lease) {
        // Start times are rounded down to the second.
        let predates = lease.instance.started_at.is_some_and(|start| start.as_second() < self.since.as_second());
        let reader = Reader::new(path(&self.root, &lease.instance), predates);
        self.entries.push(Entry { lease, reader, idle: false, watch: None, readable: false });
    }

    fn wake(&mut self, fired: &WatchDescriptor) {
        for entry in self.entries.iter_mut().filter(|entry| entry.watch.as_ref() == Some(fired)) {
            (entry.idle, entry.watch) = (false, None);
        }
    }

    /// Gives each file that needs one a turn, and says whether any is behind.
    fn round(&mut self) -> bool {
        let mut behind = false;
        self.entries.retain_mut(|entry| {
            let ended = entry.lease.instance_ended();
            if entry.lease.is_revoked() || (entry.idle && !ended) {
                return !entry.lease.is_revoked();
            }
            let turn = entry.turn(&mut self.buffer, &self.health);
            behind |= turn == Turn::Behind || (ended && turn != Turn::Idle);
            // The turn after the watch is set catches what was written just before it.
            entry.idle = turn == Turn::Idle && (entry.watch.is_some() || !entry.start_watch(&self.events));
            !(ended && turn == Turn::Idle)
        });
        behind
    }

    fn tick(&mut self, sweep: bool) {
        let now = Timestamp::now();
        let alive_at = now.checked_sub(PROOF_OF_LIFE).ok().filter(|_| self.health.status_is_current());
        for entry in &mut self.entries {
            entry.lease.with(|log| log.tick(now, alive_at));
            entry.idle &= !sweep;
        }
        let readable = self.entries.iter().filter(|entry| entry.readable).count();
        self.health.covers(Coverage::Followed, readable);
        self.health.covers(Coverage::Waiting, self.entries.len() - readable);
    }
}

impl Entry {
    fn turn(&mut self, buffer: &mut [u8], health: &Health) -> Turn {
        let turn = self.reader.turn(buffer, |bytes| {
            health.read(memchr::memchr_iter(b'\n', bytes).count() as u64, bytes.len() as u64);
            self.lease.with(|log| {
                // Nothing is ever skipped from here on.
                log.read_until = Some(Timestamp::MAX);
                log.feed(bytes);
            });
        });
        health.gaps.inc_by(std::mem::take(&mut self.reader.gaps));
        self.readable = turn.is_ok();
        turn.unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound || !self.lease.instance_ended() {
                health.failed(Operation::Follow, &failure(&self.reader.path, &error));
            }
            Turn::Idle
        })
    }

    /// The watch fires once, so a busy writer pays for no events. It is on the folder, to see rotations too.
    fn start_watch(&mut self, events: &EventStream<[u8; 4096]>) -> bool {
        let mask = WatchMask::MODIFY | WatchMask::CREATE | WatchMask::ONESHOT;
        self.watch = self.reader.path.parent().and_then(|folder| events.watches().add(folder, mask).ok());
        self.watch.is_some()
    }
}
