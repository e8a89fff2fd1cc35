//! Publishes alerts: as series for Prometheus to scrape, and as JSON lines.

pub mod health;
pub mod http;
mod lines;
mod scrape;
pub mod series;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use self::health::{Health, Overflow};
pub use self::lines::AlertLine;
use self::lines::Printer;
use self::series::Series;
use crate::cluster::pod::Instance;
use crate::config::Metrics;
use crate::model::Kind;
use crate::tracker::{Alert, Standing};

/// An older death is in the gauges, but not worth a line at each start.
const REPLAY_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Shared by the threads that find things and the server that is scraped. None of its methods waits for I/O.
pub struct Export {
    pub health: Arc<Health>,
    series: Mutex<Series>,
    printer: Printer,
    ready: AtomicBool,
}

impl Export {
    pub fn new(settings: &Metrics, health: Arc<Health>, out: impl Write + Send + 'static) -> Self {
        let printer = Printer::new(out, health.clone());
        Self { health, series: Mutex::new(Series::new(settings)), printer, ready: AtomicBool::new(false) }
    }

    pub fn alert(&self, alert: &Alert, now: Timestamp) {
        let displaced = self.series.lock().record(alert, now);
        self.health.overflowed(Overflow::Fingerprints, displaced.into());
        let stale = alert.replayed && now.duration_since(alert.time) > REPLAY_WINDOW;
        if alert.kind != Kind::Error && !stale {
            self.printer.print(alert);
        }
    }

    pub fn errors(&self, instance: &Instance, count: u64, now: Timestamp) {
        self.series.lock().count_errors(instance, count, now);
    }

    /// Sets the gauges that describe pods, and lets old series go.
    pub fn census<'a>(&self, standings: impl Iterator<Item = Standing<'a>>, now: Timestamp) {
        let mut series = self.series.lock();
        let dropped = series.census(standings, now);
        self.health.overflowed(Overflow::Series, dropped as u64);
        self.health.series.set(series.len().try_into().unwrap_or(i64::MAX));
    }

    /// Until this, a scrape would show loops as ended and resolve their alerts.
    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    /// Waits until every line is written, or for `patience` if nobody is reading.
    pub async fn flush(&self, patience: Duration) {
        tokio::time::timeout(patience, self.printer.drained()).await.ok();
    }
}
