//! One JSON line per alert, written by a thread of its own so that a blocked reader stalls nothing.

use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::health::{Health, Overflow};
use crate::allowance::Allowance;
use crate::cluster::pod::Workload;
use crate::model::{Cause, Fingerprint, Kind, Runtime};
use crate::tracker::Alert;

const QUEUE_BYTES: u32 = 8 << 20;
/// Recovered panics can come by the thousand. They must not fill the queue, or rotate crashes out of the agent's log.
const RECOVERED_BYTES_PER_SECOND: f64 = 262_144.0;
const RECOVERED_BURST_BYTES: u32 = QUEUE_BYTES / 2;

/// An alert as JSON.
#[derive(Serialize)]
pub struct AlertLine<'a> {
    time: Timestamp,
    r#type: Kind,
    cause: Option<Cause>,
    #[serde(flatten)]
    workload: &'a Workload,
    summary: &'a str,
    culprit: Option<&'a str>,
    runtime: Option<Runtime>,
    fingerprint: Option<Fingerprint>,
    revision: Option<&'a str>,
    node: Option<&'a str>,
    pod: &'a str,
    container: &'a str,
    container_id: &'a str,
    image: &'a str,
    exit_code: Option<i32>,
    restart_count: i32,
    replayed: bool,
    why: String,
    trace: &'a str,
}

impl<'a> From<&'a Alert> for AlertLine<'a> {
    fn from(alert: &'a Alert) -> Self {
        let (instance, bug) = (&alert.instance, alert.bug.as_ref());
        let workload = &instance.pod.workload;
        let narrowed = bug.map(|bug| format!(" --fingerprint {}", bug.fingerprint)).unwrap_or_default();
        Self {
            time: alert.time,
            r#type: alert.kind,
            cause: bug.map(|bug| bug.cause),
            workload,
            summary: alert.summary(),
            culprit: bug.and_then(|bug| bug.culprit.as_deref()),
            runtime: bug.and_then(|bug| bug.runtime),
            fingerprint: bug.map(|bug| bug.fingerprint),
            revision: instance.pod.revision.as_deref(),
            node: instance.pod.node.as_deref(),
            pod: &instance.pod.name,
            container: &instance.container,
            container_id: &instance.id,
            image: &instance.image,
            exit_code: alert.exit_code,
            restart_count: instance.restart_count,
            replayed: alert.replayed,
            why: format!("crashtail why {}/{} -n {}{narrowed}", workload.kind, workload.name, workload.namespace),
            trace: bug.map_or("", |bug| &bug.trace),
        }
    }
}

pub struct Printer {
    queue: mpsc::Sender<(Vec<u8>, OwnedSemaphorePermit)>,
    /// A permit for each byte of room in the queue.
    room: Arc<Semaphore>,
    recovered: Mutex<Allowance>,
    health: Arc<Health>,
}

impl Printer {
    pub fn new(mut out: impl Write + Send + 'static, health: Arc<Health>) -> Self {
        let (queue, lines) = mpsc::channel::<(Vec<u8>, OwnedSemaphorePermit)>();
        let writer_health = health.clone();
        std::thread::spawn(move || {
            for (line, _room) in lines {
                let written = out.write_all(&line).and_then(|()| out.flush());
                writer_health.overflowed(Overflow::Alerts, written.is_err().into());
            }
        });
        let recovered = Allowance::new(RECOVERED_BYTES_PER_SECOND, RECOVERED_BURST_BYTES.into(), Instant::now());
        Self { queue, room: Arc::new(Semaphore::new(QUEUE_BYTES as usize)), recovered: Mutex::new(recovered), health }
    }

    pub fn print(&self, alert: &Alert) {
        self.health.overflowed(Overflow::Alerts, self.enqueue(alert).is_none().into());
    }

    fn enqueue(&self, alert: &Alert) -> Option<()> {
        let mut line = serde_json::to_vec(&AlertLine::from(alert)).ok()?;
        line.push(b'\n');
        line.shrink_to_fit();
        let length = u32::try_from(line.len()).ok()?;
        if alert.kind == Kind::Recovered {
            let crowded = self.room.available_permits() < (QUEUE_BYTES - RECOVERED_BURST_BYTES) as usize;
            if crowded || !self.recovered.lock().take(length.into(), Instant::now()) {
                return None;
            }
        }
        let room = self.room.clone().try_acquire_many_owned(length).ok()?;
        self.queue.send((line, room)).ok()
    }

    pub async fn drained(&self) {
        drop(self.room.acquire_many(QUEUE_BYTES).await);
    }
}
