//! Writes the series in Prometheus's text format.

use jiff::Timestamp;
use prometheus::TextEncoder;
use prometheus::proto::{self, LabelPair, MetricFamily, MetricType};

use super::Export;
use super::series::{Description, Key, Metric};

/// In the order of [`family_of`].
const FAMILIES: [(&str, &str); 7] = [
    ("crashtail_crashes_total", "Container instances that ended badly."),
    ("crashtail_recovered_panics_total", "Panics and uncaught exceptions that the container outlived."),
    ("crashtail_log_errors_total", "Log records of error level or worse."),
    ("crashtail_restart_loop", "Pods on this node whose container is in a restart loop."),
    ("crashtail_last_seen_timestamp_seconds", "When a bug last showed, with its description."),
    ("crashtail_pods", "Pods on this node, by revision and state."),
    ("crashtail_last_success_timestamp_seconds", "When a pod of a Job or CronJob last succeeded on this node."),
];

fn family_of(metric: &Metric) -> usize {
    match metric {
        Metric::Crashes(_) => 0,
        Metric::Recovered => 1,
        Metric::Errors => 2,
        Metric::RestartLoop => 3,
        Metric::LastSeen(..) => 4,
        Metric::Pods(..) => 5,
        Metric::LastSuccess => 6,
    }
}

impl Export {
    pub fn scrape(&self, now: Timestamp) -> prometheus::Result<String> {
        let mut text = TextEncoder.encode_to_string(&self.health.gather())?;
        let series = self.series.lock();
        // One family at a time, to keep the peak of memory low.
        for (index, (name, help)) in FAMILIES.into_iter().enumerate() {
            let kind = if name.ends_with("_total") { MetricType::COUNTER } else { MetricType::GAUGE };
            let members = series.samples(now).filter(|(key, ..)| family_of(&key.metric) == index);
            let mut family = MetricFamily::default();
            family.set_name(name.into());
            family.set_help(help.into());
            family.set_field_type(kind);
            family
                .set_metric(members.map(|(key, description, value)| sample(labels(key, description), value)).collect());
            if !family.get_metric().is_empty() {
                TextEncoder.encode_utf8(&[family], &mut text)?;
            }
        }
        Ok(text)
    }
}

/// The encoder reads the counter or the gauge, by the family's type.
fn sample(labels: Vec<LabelPair>, value: i64) -> proto::Metric {
    let (mut counter, mut gauge) = (proto::Counter::default(), proto::Gauge::default());
    counter.set_value(value as f64);
    gauge.set_value(value as f64);
    let mut sample = proto::Metric::from_label(labels);
    sample.set_counter(counter);
    sample.set_gauge(gauge);
    sample
}

fn labels(key: &Key, description: Option<&Description>) -> Vec<LabelPair> {
    let mut labels = Vec::with_capacity(if description.is_some() { 12 } else { 6 });
    let mut add = |name: &str, value: &str| {
        if !value.is_empty() {
            let mut label = LabelPair::default();
            label.set_name(name.into());
            label.set_value(value.into());
            labels.push(label);
        }
    };
    add("namespace", &key.workload.namespace);
    add("workload_type", &key.workload.kind);
    add("workload", &key.workload.name);
    add("container", &key.container);
    key.workload.labels.iter().for_each(|(name, value)| add(name, value));
    match &key.metric {
        Metric::Crashes(cause) => add("cause", cause.as_str()),
        Metric::LastSeen(kind, fingerprint) => {
            add("type", kind.as_str());
            add("fingerprint", &fingerprint.to_string());
        }
        Metric::Pods(revision, state) => {
            add("revision", revision.as_deref().unwrap_or_default());
            add("state", state.as_str());
        }
        Metric::Recovered | Metric::Errors | Metric::RestartLoop | Metric::LastSuccess => {}
    }
    if let Some(description) = description {
        add("cause", description.cause.as_str());
        add("summary", &description.summary);
        add("culprit", &description.culprit);
        add("image", &description.image);
        add("revision", &description.revision);
    }
    labels
}
