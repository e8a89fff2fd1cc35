//! Writes the series in Prometheus's text format.
//!
//! The library's encoder wants every label as two owned strings, which costs many times more than the writing.

use std::fmt::Write;

use jiff::Timestamp;
use prometheus::TextEncoder;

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
    pub fn scrape(&self, now: Timestamp) -> anyhow::Result<String> {
        let mut text = TextEncoder.encode_to_string(&self.health.gather())?;
        let series = self.series.lock();
        for (index, (name, help)) in FAMILIES.into_iter().enumerate() {
            let mut members = series.samples(now).filter(|(key, ..)| family_of(&key.metric) == index).peekable();
            if members.peek().is_some() {
                let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
                writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            }
            for (key, description, value) in members {
                text.push_str(name);
                write_labels(&mut text, key, description);
                writeln!(text, " {value}")?;
            }
        }
        Ok(text)
    }
}

fn write_labels(text: &mut String, key: &Key, description: Option<&Description>) {
    text.push('{');
    let mut separator = "";
    let mut add = |name: &str, value: &str| {
        if !value.is_empty() {
            text.extend([std::mem::replace(&mut separator, ","), name, "=\""]);
            write_escaped(text, value);
            text.push('"');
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
    text.push('}');
}

fn write_escaped(text: &mut String, value: &str) {
    let mut written = 0;
    for at in memchr::memchr3_iter(b'\\', b'"', b'\n', value.as_bytes()) {
        let special = &value[at..=at];
        text.extend([&value[written..at], "\\", if special == "\n" { "n" } else { special }]);
        written = at + 1;
    }
    text.push_str(&value[written..]);
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_cannot_end_itself_or_its_line() {
        let mut text = String::new();
        super::write_escaped(&mut text, "é\"} 1\nup{a=\\");
        assert_eq!(text, r#"é\"} 1\nup{a=\\"#);
    }
}
