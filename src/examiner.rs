//! Gathers the evidence on one death, for the agent and for `crashtail why` alike.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::Client;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::cluster::pod::{Death, Instance};
use crate::cluster::{Failure, kills};
use crate::logs::{Extent, Miss, Source};
use crate::matcher::Rules;
use crate::model::{Bug, Circumstance, Probe};
use crate::tracker::verdict::{Sighting, Transcript};

const TAIL_LINES: u32 = 2000;
/// A dump of every thread can push the cause out of the tail.
const DEEP_TAIL_LINES: u32 = 50_000;
/// How Go, an abort and klog end after such a dump.
const DUMPING_EXITS: [i32; 3] = [2, 134, 255];
/// Nothing in the API server limits log requests, so its clients must.
const REQUESTS_IN_FLIGHT: usize = 16;
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// While the API server or the kubelet restarts, the log is safe on the node.
const OUTAGE_PATIENCE_FACTOR: u32 = 3;
const LATE_STATUS: SignedDuration = SignedDuration::from_secs(4);

pub struct Examiner {
    client: Client,
    source: Source,
    rules: Arc<Rules>,
    in_flight: Semaphore,
}

/// What the tail of the log and the pod's events say of a death.
pub struct Evidence {
    /// With what the events added to its circumstance.
    pub death: Death,
    /// None if it was no crash.
    pub bug: Option<Bug>,
    /// The panics in the tail that were not to blame.
    pub recovered: Vec<Sighting>,
    pub log_miss: Option<Miss>,
    pub events_failure: Option<Failure>,
}

impl Examiner {
    pub fn new(client: Client, source: Source, rules: Arc<Rules>) -> Self {
        Self { client, source, rules, in_flight: Semaphore::new(REQUESTS_IN_FLIGHT) }
    }

    pub fn transcript(&self) -> Transcript {
        Transcript::new(self.rules.clone(), self.source.framing())
    }

    /// `patience` is how long to keep asking for evidence that cannot be had at once.
    pub async fn examine(&self, mut death: Death, earlier_probe: Option<Probe>, patience: Duration) -> Evidence {
        // The log goes first, because it may be deleted within a second and the events will not.
        let (tail, (circumstance, events_failure)) =
            tokio::join!(self.tail_of(&death, patience), self.circumstance_of(death.clone(), earlier_probe, patience));
        death.exit.circumstance = circumstance;
        let (mut transcript, extent, log_miss) = match tail {
            Ok((transcript, extent)) => (transcript, extent, None),
            Err(miss) => (self.transcript(), Extent::Whole, Some(miss)),
        };
        let mut bug = transcript.conclude(&death.exit);
        // A deep tail is read for its crash alone, and could hold thousands of recovered panics.
        let forget = |transcript: &mut Transcript| drop(transcript.take_recovered());
        if extent == Extent::Cut
            && DUMPING_EXITS.contains(&death.exit.code)
            && bug.as_ref().is_some_and(Bug::is_unexplained)
            && let Ok((mut deeper, _)) = self.tail(&death.instance, Some(&death), DEEP_TAIL_LINES, forget).await
        {
            bug = deeper.conclude(&death.exit);
        }
        Evidence { recovered: transcript.take_recovered(), death, bug, log_miss, events_failure }
    }

    /// The last lines of an instance that is still running; many more of them if `deep`.
    pub async fn recent(&self, instance: &Instance, deep: bool) -> Result<Transcript, Miss> {
        Ok(self.tail(instance, None, if deep { DEEP_TAIL_LINES } else { TAIL_LINES }, |_| {}).await?.0)
    }

    async fn circumstance_of(
        &self,
        mut death: Death,
        earlier: Option<Probe>,
        patience: Duration,
    ) -> (Circumstance, Option<Failure>) {
        // Status that comes late was held up by an outage, and the kubelet resends its events only now and then.
        let late = death.exit.finished_at.is_some_and(|end| Timestamp::now().duration_since(end) > LATE_STATUS);
        let mut failure = None;
        for is_last in [false, true] {
            if !kills::is_possible(&death) {
                break;
            }
            let permit = self.in_flight.acquire().await;
            let events = kills::events(self.client.clone(), &death).await;
            drop(permit);
            death.exit.circumstance = kills::circumstance(&death, events.as_deref().unwrap_or_default(), earlier);
            failure = events.err();
            if is_last || !(late || failure.is_some()) || !kills::is_awaited(&death) {
                break;
            }
            tokio::time::sleep(patience).await;
        }
        (death.exit.circumstance, failure)
    }

    async fn tail_of(&self, death: &Death, patience: Duration) -> Result<(Transcript, Extent), Miss> {
        if !death.is_suspect() || death.exit.circumstance == Circumstance::StartError {
            return Ok((self.transcript(), Extent::Whole));
        }
        let (start, mut retry) = (Instant::now(), FIRST_RETRY);
        loop {
            let tail = self.tail(&death.instance, Some(death), TAIL_LINES, |_| {}).await;
            let patience = match &tail {
                Ok(_) | Err(Miss::Gone) => return tail,
                Err(Miss::Failed(Failure::NoLog | Failure::Forbidden(_))) => patience,
                Err(Miss::Failed(_)) => patience * OUTAGE_PATIENCE_FACTOR,
            };
            if start.elapsed() + retry > patience {
                return tail;
            }
            tokio::time::sleep(retry).await;
            retry = LONGEST_RETRY.min(retry * 2);
        }
    }

    async fn tail(
        &self,
        instance: &Instance,
        death: Option<&Death>,
        lines: u32,
        mut each_chunk: impl FnMut(&mut Transcript),
    ) -> Result<(Transcript, Extent), Miss> {
        let _permit = self.in_flight.acquire().await;
        let mut transcript = self.transcript();
        let feed = |bytes: &[u8]| {
            transcript.feed(bytes);
            each_chunk(&mut transcript);
        };
        let extent = self.source.tail(instance, death, lines, feed).await?;
        Ok((transcript, extent))
    }
}
