//! The log of a running instance, whichever source its bytes come from.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::cluster::pod::Instance;
use crate::export::health::{Health, Overflow};
use crate::model::{Bug, Exit};
use crate::tracker::verdict::{Sighting, Transcript};

/// Every new latest error is a new series in Prometheus, so it changes no more often than this.
const QUOTE_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// The kubelet ends a follow within about a second of the death.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// What a log shows that is no crash.
pub enum Notice {
    Recovered(Sighting),
    Errors(u64),
    LatestError(Sighting),
}

pub struct LiveLog {
    transcript: Transcript,
    listener: Box<dyn FnMut(Notice) + Send>,
    health: Arc<Health>,
    /// How far it has been read, by the log's own clock. None before the first byte.
    pub read_until: Option<Timestamp>,
    /// Ticks since the last byte.
    silence: u32,
    unquoted_error: bool,
    quoted_at: Timestamp,
}

impl LiveLog {
    pub fn new(transcript: Transcript, health: Arc<Health>, listener: impl FnMut(Notice) + Send + 'static) -> Self {
        let listener = Box::new(listener);
        Self {
            transcript,
            listener,
            health,
            read_until: None,
            silence: 0,
            unquoted_error: false,
            quoted_at: Timestamp::MIN,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.silence = 0;
        self.transcript.feed(bytes);
        self.report_recovered();
    }

    /// To be called every second while the log is being read. `alive_at` is a time that the instance has outlived.
    pub fn tick(&mut self, now: Timestamp, alive_at: Option<Timestamp>) {
        self.silence = self.silence.saturating_add(1);
        if self.silence == 2 {
            self.transcript.pause();
        }
        if let Some(alive_at) = alive_at {
            self.transcript.outlive(alive_at);
        }
        self.report(now);
    }

    pub fn conclude(mut self, exit: &Exit, now: Timestamp) -> Option<Bug> {
        let bug = self.transcript.conclude(exit);
        self.report(now);
        bug
    }

    fn report_recovered(&mut self) {
        self.transcript.take_recovered().into_iter().map(Notice::Recovered).for_each(&mut self.listener);
    }

    fn report(&mut self, now: Timestamp) {
        self.report_recovered();
        let tally = self.transcript.take_tally();
        self.health.overflowed(Overflow::Text, tally.truncated);
        if tally.errors > 0 {
            self.unquoted_error = true;
            (self.listener)(Notice::Errors(tally.errors));
        }
        if self.unquoted_error && now.duration_since(self.quoted_at) >= QUOTE_INTERVAL {
            (self.unquoted_error, self.quoted_at) = (false, now);
            self.transcript.latest_error().into_iter().map(Notice::LatestError).for_each(&mut self.listener);
        }
    }
}

type Shared = Arc<Mutex<Option<LiveLog>>>;

/// The agent's hold on a log that is being followed. Dropping it ends the follow.
pub struct Following {
    log: Shared,
    ended: watch::Sender<bool>,
}

/// The follower's hold on the same log. It lets go when it has read all that it will.
#[derive(Clone)]
pub struct Lease {
    pub instance: Arc<Instance>,
    log: Shared,
    ended: watch::Receiver<bool>,
}

impl Following {
    pub fn new(instance: Arc<Instance>, log: LiveLog) -> (Self, Lease) {
        let log = Arc::new(Mutex::new(Some(log)));
        let (sender, receiver) = watch::channel(false);
        (Self { log: log.clone(), ended: sender }, Lease { instance, log, ended: receiver })
    }

    /// Tells the follower that the instance has ended, lets it read the last words, and takes the log back.
    pub async fn finish(self) -> Option<LiveLog> {
        self.ended.send_replace(true);
        tokio::time::timeout(DRAIN_TIMEOUT, self.ended.closed()).await.ok();
        self.log.lock().take()
    }
}

impl Lease {
    /// Does nothing once the log has been taken back.
    pub fn with(&self, action: impl FnOnce(&mut LiveLog)) {
        self.log.lock().as_mut().map(action);
    }

    pub fn instance_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub fn is_revoked(&self) -> bool {
        self.ended.has_changed().is_err()
    }
}
