//! The references in `docs/` are true to the code.

use std::collections::{BTreeMap, BTreeSet};

use crashtail::config::Config;
use regex::Regex;
use serde_json::Value;

use crate::process::{Agent, eventually};
use crate::standin::Cluster;
use crate::{PANIC, recovered};

const METRICS: &str = include_str!("../../docs/metrics.md");
const CONFIGURATION: &str = include_str!("../../docs/configuration.md");

fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

/// The quoted words in the first two cells of each row of a table.
fn rows(text: &str) -> impl Iterator<Item = [BTreeSet<String>; 2]> {
    let rows = text.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| [1, 2].map(|cell| captures("`([^`]+)`", row.split('|').nth(cell).unwrap())))
}

#[test]
fn every_metric_label_and_alert_field_is_listed() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    cluster.pod("shop/report", "Job/report").exit(0);
    let pod = cluster.pod("shop/cart", "Deployment/cart");
    pod.exit(1).restart().exit(1).restart().print(&recovered(1)).print("level=error msg=failed");
    agent.await_total("crashtail_log_errors_total", 1);
    pod.print(PANIC).exit(2);
    let crash = agent.await_alerts("crash", 3).remove(0);
    let scrape = eventually("the loop", || Some(agent.get("/metrics")).filter(|text| text.contains("restart_loop{")));

    let mut exported = BTreeMap::<String, BTreeSet<String>>::new();
    for sample in scrape.lines().filter(|line| line.starts_with("crashtail_")) {
        let mut labels = captures(r#"[{,](\w+)=""#, sample);
        labels.retain(|label| !["namespace", "workload_type", "workload"].contains(&label.as_str()));
        exported.entry(sample.split(['{', ' ']).next().unwrap().into()).or_default().append(&mut labels);
    }
    let (metrics, lines) = METRICS.split_once("## Alert lines").unwrap();
    assert_eq!(exported, rows(metrics).map(|[mut name, labels]| (name.pop_first().unwrap(), labels)).collect());
    let fields: BTreeSet<_> = crash.as_object().unwrap().keys().cloned().collect();
    assert_eq!(fields, rows(lines).flat_map(|[names, _]| names).collect());
}

#[test]
fn every_setting_is_listed_with_its_default() {
    let listed = CONFIGURATION.split("```").nth(1).unwrap().trim_start_matches("yaml");
    let defaults = format!("{:?}", Config::default());
    assert_eq!(format!("{:?}", serde_saphyr::from_str::<Config>(listed).unwrap()), defaults);
    assert_eq!(captures(r"(\w+):", &listed.to_lowercase()), captures(r"(\w+):", &defaults.replace('_', "")));

    let explained: BTreeSet<_> = rows(CONFIGURATION).flat_map(|[keys, _]| keys).collect();
    for (section, keys) in serde_saphyr::from_str::<BTreeMap<String, BTreeMap<String, Value>>>(listed).unwrap() {
        for key in keys.keys() {
            assert!(explained.contains(&section) || explained.contains(&format!("{section}.{key}")), "{section}.{key}");
        }
    }
}
