//! The agent's account of itself: what it covers, and what it has missed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result};

use crate::cluster::Failure;
use crate::model::words;

/// A lasting failure is logged once in this long.
const WARNING_INTERVAL: Duration = Duration::from_mins(1);
/// A broken watch fails again sooner than this.
const WATCH_RECOVERY: Duration = Duration::from_secs(15);

words! {
    /// Whether a running container's log is being read.
    Coverage { Followed = "followed", Waiting = "waiting", Shed = "shed", OptedOut = "opted_out" }
}

words! {
    /// What was dropped at a limit.
    Overflow { Text = "text", Alerts = "alerts", Series = "series", Fingerprints = "fingerprints" }
}

words! {
    /// What the agent asks of the cluster.
    Operation { Watch = "watch", Follow = "follow", Fetch = "fetch", Owner = "owner", Events = "events" }
}

pub struct Health {
    registry: Registry,
    pub stream_limit: IntGauge,
    pub sheds: IntCounter,
    pub gaps: IntCounter,
    pub crashes_without_log: IntCounter,
    pub missed_exits: IntCounter,
    pub series: IntGauge,
    lines: IntCounter,
    bytes: IntCounter,
    containers: IntGaugeVec,
    overflow: IntCounterVec,
    errors: IntCounterVec,
    /// When each operation last failed, and when that was last logged.
    failures: Mutex<HashMap<Operation, (Instant, Instant)>>,
}

impl Health {
    pub fn new(source: &str) -> Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let build = Opts::new("crashtail_build_info", "The agent's version and its source of logs.")
            .const_label("version", env!("CARGO_PKG_VERSION"))
            .const_label("source", source);
        register(&registry, IntGauge::with_opts(build))?.set(1);

        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let gauge = |name, help| register(&registry, IntGauge::new(name, help));
        let counters = |name, help, label| register(&registry, IntCounterVec::new(Opts::new(name, help), &[label]));
        let containers = Opts::new("crashtail_containers", "Running containers, by whether their logs are being read.");
        let health = Self {
            stream_limit: gauge("crashtail_follow_stream_limit", "The most logs followed through the API at once.")?,
            sheds: counter("crashtail_sheds_total", "Follows closed for going over the budget.")?,
            gaps: counter("crashtail_log_gaps_total", "Times that lines of a followed log may have been missed.")?,
            crashes_without_log: counter(
                "crashtail_crashes_without_log_total",
                "Crashes whose log could not be read.",
            )?,
            missed_exits: counter(
                "crashtail_missed_exits_total",
                "Exits that showed only as a jump in a restart count.",
            )?,
            series: gauge("crashtail_series", "Workload series held.")?,
            lines: counter("crashtail_log_lines_total", "Lines read by following.")?,
            bytes: counter("crashtail_log_bytes_total", "Bytes read by following.")?,
            containers: register(&registry, IntGaugeVec::new(containers, &["state"]))?,
            overflow: counters("crashtail_overflow_total", "Things cut or dropped at a limit.", "what")?,
            errors: counters("crashtail_api_errors_total", "Failed requests and unreadable log files.", "operation")?,
            failures: Mutex::default(),
            registry,
        };
        // A counter born at 1 shows no increase.
        Coverage::ALL.iter().for_each(|coverage| health.covers(*coverage, 0));
        Overflow::ALL.iter().for_each(|what| health.overflow.with_label_values(&[what.as_str()]).reset());
        Operation::ALL.iter().for_each(|operation| health.errors.with_label_values(&[operation.as_str()]).reset());
        Ok(health)
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        let mut families = self.registry.gather();
        // The library counts whole seconds, and an agent takes minutes to use one.
        #[cfg(target_os = "linux")]
        if let Ok(stat) = procfs::process::Process::myself().and_then(|process| process.stat())
            && let Some(family) = families.iter_mut().find(|family| family.name() == "process_cpu_seconds_total")
        {
            let mut seconds = prometheus::proto::Counter::default();
            seconds.set_value((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64);
            family.mut_metric().iter_mut().for_each(|metric| metric.set_counter(seconds.clone()));
        }
        families
    }

    pub fn read(&self, lines: u64, bytes: u64) {
        self.lines.inc_by(lines);
        self.bytes.inc_by(bytes);
    }

    pub fn covers(&self, coverage: Coverage, count: usize) {
        self.containers.with_label_values(&[coverage.as_str()]).set(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn overflowed(&self, what: Overflow, count: u64) {
        if count > 0 {
            self.overflow.with_label_values(&[what.as_str()]).inc_by(count);
        }
    }

    pub fn failed(&self, operation: Operation, failure: &Failure) {
        self.errors.with_label_values(&[operation.as_str()]).inc();
        let now = Instant::now();
        let mut failures = self.failures.lock();
        let warned_at = failures.get(&operation).map(|(_, at)| *at).filter(|at| now - *at < WARNING_INTERVAL);
        failures.insert(operation, (now, warned_at.unwrap_or(now)));
        drop(failures);
        if warned_at.is_none() {
            tracing::warn!("{operation} failed: {failure}");
        }
    }

    /// Whether a death would have been heard of by now.
    pub fn status_is_current(&self) -> bool {
        self.failures.lock().get(&Operation::Watch).is_none_or(|(failed_at, _)| failed_at.elapsed() > WATCH_RECOVERY)
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: Result<C>) -> Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
