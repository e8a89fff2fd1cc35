use std::net::TcpStream;

use serde_json::{Value, json};

use crate::process::{Agent, eventually};
use crate::standin::Cluster;
use crate::{PANIC, recovered};

fn each<'a>(alerts: &'a [Value], field: &str) -> Vec<&'a str> {
    alerts.iter().map(|alert| alert[field].as_str().unwrap()).collect()
}

#[test]
fn a_crash_loop_is_three_crashes_and_one_loop_that_ends_with_its_pod() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let pod = cluster.pod("shop/cart-a", "Deployment/cart");
    for count in 1..=3 {
        // Status shows each death three times over.
        pod.print(PANIC).exit(2).wait("CrashLoopBackOff", "").restart();
        agent.await_alerts("crash", count);
    }
    agent.await_total(r#"crashtail_restart_loop workload="cart""#, 1);
    assert_eq!(agent.total(r#"crashtail_crashes_total workload_type="deployment" cause="panic""#), 3);
    assert_eq!(agent.total(r#"crashtail_pods state="looping" revision="5d8f7c9b6""#), 1);
    pod.terminate().exit(143).remove();
    agent.await_total("crashtail_restart_loop", 0);

    let alerts = agent.stop();
    assert_eq!(each(&alerts, "type"), ["crash", "crash", "crash", "restart_loop", "restart_loop_ended"]);
    assert_eq!(each(&alerts, "culprit"), ["main.pickShard (main.go:7)"; 5]);
    assert_eq!(alerts[2]["restart_count"], 2);
    assert_eq!(
        alerts[0]["why"],
        format!("crashtail why deployment/cart -n shop --fingerprint {}", each(&alerts, "fingerprint")[0])
    );
}

#[test]
fn a_kubelet_error_inside_a_200_is_asked_again_and_never_quoted() {
    let cluster = Cluster::start();
    let agent = Agent::with_config(&cluster, json!({"follow": {"enabled": false}}));
    cluster.fail_next_logs(2);
    cluster.pod("shop/cart", "").print(PANIC).exit(2);
    let crash = &agent.await_alerts("crash", 1)[0];
    assert_eq!(crash["cause"], "panic");
    assert!(!crash.to_string().contains("unable to retrieve"));
    assert_eq!(cluster.log_requests(), 3);
}

#[test]
fn a_kubelet_that_is_ahead_of_status_does_not_pass_off_the_next_instances_log() {
    let cluster = Cluster::start();
    cluster.pod("shop/silent", "").print(PANIC).exit(2).restart_unannounced();
    let chatty = cluster.pod("shop/chatty", "");
    let second = jiff::Timestamp::now().as_second();
    chatty.print(PANIC).exit(2).restart_unannounced();
    eventually("a later second", || (jiff::Timestamp::now().as_second() > second + 1).then_some(()));
    chatty.print("starting");
    assert_eq!(each(&Agent::start(&cluster).stop(), "cause"), ["panic", "panic"]);
}

#[test]
fn broken_streams_neither_repeat_nor_skip_a_panic() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let pod = cluster.pod("shop/cart", "");
    for round in 0..3 {
        pod.print(&recovered(2 * round));
        agent.await_alerts("recovered", 2 * round + 1);
        cluster.fail_next_logs((round == 0).into());
        cluster.break_streams();
        pod.print(&recovered(2 * round + 1));
    }
    pod.print(PANIC).exit(2);
    agent.await_alerts("crash", 1);
    agent.await_total("crashtail_recovered_panics_total", 6);
    let mut alerts = agent.stop();
    alerts.retain(|alert| alert["type"] == "recovered");
    let mut numbers: Vec<_> =
        each(&alerts, "summary").iter().map(|summary| summary.rsplit(' ').next().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn the_last_words_of_a_deleted_pod_explain_its_crash() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let pod = cluster.pod("shop/report-1", "Job/report-29985120");
    pod.print(PANIC);
    agent.await_total("crashtail_log_lines_total", 7);
    pod.lose_logs().exit(2).remove();
    let crash = &agent.await_alerts("crash", 1)[0];
    assert_eq!([&crash["cause"], &crash["workload_type"], &crash["workload"]], ["panic", "cronjob", "report"]);
    assert_eq!(agent.total("crashtail_crashes_without_log_total"), 0);
}

#[test]
fn a_crash_whose_log_is_gone_is_still_counted() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    cluster.pod("shop/cart", "").lose_logs().print(PANIC).exit(2).remove();
    assert_eq!(agent.await_alerts("crash", 1)[0]["cause"], "exit");
    assert_eq!(agent.total("crashtail_crashes_without_log_total"), 1);
}

#[test]
fn a_relist_finds_new_deaths_and_vanished_pods_and_repeats_nothing() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let [old, new, vanishing] = ["shop/old", "shop/new", "shop/vanishing"].map(|path| cluster.pod(path, ""));
    old.print(PANIC).exit(2).restart();
    agent.await_alerts("crash", 1);
    cluster.unobserved(|| {
        new.run_out_of_memory().restart();
        vanishing.remove();
    });
    agent.await_alerts("crash", 2);
    agent.await_total("crashtail_pods", 2);
    assert_eq!(each(&agent.stop(), "cause"), ["panic", "oom"]);
}

#[test]
fn deaths_that_a_relist_would_no_longer_show_are_caught_up_on() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let looping = cluster.pod("shop/looping", "");
    agent.await_total("crashtail_pods", 1);
    cluster.restart();
    looping.run_out_of_memory().restart().run_out_of_memory().restart();
    cluster.pod("shop/brief", "").run_out_of_memory().remove();
    agent.await_alerts("crash", 3);
    agent.await_total("crashtail_pods", 1);
    assert_eq!(agent.total("crashtail_missed_exits_total"), 0);
    let alerts = agent.stop();
    let mut pods = each(&alerts, "pod");
    pods.sort_unstable();
    assert_eq!(pods, ["brief", "looping", "looping"]);
}

#[test]
fn a_new_agent_shows_a_loop_in_progress_but_counts_nothing() {
    let cluster = Cluster::start();
    let pod = cluster.pod("shop/cart", "");
    pod.exit(2).restart().exit(2).restart().print(&recovered(1)).print(PANIC).exit(2).wait("CrashLoopBackOff", "");
    let agent = Agent::start(&cluster);
    assert_eq!(agent.total("crashtail_restart_loop"), 1);
    assert!(agent.total(r#"crashtail_last_seen_timestamp_seconds cause="panic""#) > 0);
    assert_eq!(agent.total("crashtail_crashes_total") + agent.total("crashtail_recovered_panics_total"), 0);
    let alerts = agent.stop();
    assert_eq!(each(&alerts, "type"), ["crash", "restart_loop"]);
    assert!(alerts.iter().all(|alert| alert["replayed"] == true));
}

#[test]
fn only_an_event_tells_a_probe_kill_from_a_clean_exit() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let probed = |pod: &mut Value| pod["spec"]["containers"][0]["livenessProbe"] = json!({"tcpSocket": {"port": 80}});
    cluster.pod_with("shop/done", "", probed).exit(0);
    cluster.pod_with("shop/stuck", "", probed).event("Killing", "Container app failed liveness probe").exit(0);
    agent.await_alerts("crash", 1);
    let alerts = agent.stop();
    assert_eq!((each(&alerts, "pod"), each(&alerts, "cause")), (vec!["stuck"], vec!["probe"]));
}

#[test]
fn scope_and_annotations_are_honoured_and_pod_labels_copied() {
    let cluster = Cluster::start();
    let agent = Agent::with_config(
        &cluster,
        json!({"scope": {"excludeNamespaces": ["ci"]}, "metrics": {"podLabels": ["example.com/team"]}}),
    );
    let with = |field: &'static str, entries: Value| move |pod: &mut Value| pod["metadata"][field] = entries;
    let pods = [
        cluster.pod("ci/excluded", ""),
        cluster.pod_with("shop/ignored", "", with("annotations", json!({"crashtail.io/ignore": "true"}))),
        cluster.pod_with("shop/unfollowed", "", with("annotations", json!({"crashtail.io/follow": "false"}))),
        cluster.pod_with(
            "shop/agent",
            "",
            with("labels", json!({"app.kubernetes.io/name": "crashtail", "example.com/team": "ops"})),
        ),
    ];
    agent.await_total(r#"crashtail_containers state="opted_out""#, 2);
    assert_eq!(cluster.follows(), 0);
    for pod in &pods {
        pod.print(PANIC).exit(2);
    }
    agent.await_total(r#"crashtail_crashes_total workload="agent" example_com_team="ops""#, 1);
    agent.await_total(r#"crashtail_crashes_total workload="unfollowed" cause="panic""#, 1);
    assert_eq!(agent.stop().len(), 2);
}

#[test]
fn error_records_are_counted_and_quoted_but_never_printed() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let error = r#"{"level":"error","msg":"cannot reach postgres://shop:hunter2secret@db/shop"}"#;
    cluster.pod("shop/cart", "").print(error).print(error).print(r#"{"level":"info","msg":"no error"}"#);
    agent.await_total("crashtail_log_errors_total", 2);
    eventually("the quote", || agent.get("/metrics").contains("cannot reach postgres").then_some(()));
    assert!(!agent.get("/metrics").contains("hunter2secret"));
    assert!(agent.stop().is_empty());
}

#[test]
fn a_blocked_standard_output_and_idle_scrapers_stall_nothing() {
    let cluster = Cluster::start();
    let agent = Agent::unread(&cluster, json!({}));
    let _idle: Vec<_> = (0..20).map(|_| TcpStream::connect(&agent.address).unwrap()).collect();
    // Far more alerts than a pipe holds.
    let pod = cluster.pod("shop/cart", "");
    pod.print(&(0..500).map(recovered).collect::<Vec<_>>().join("\n"));
    agent.await_total("crashtail_recovered_panics_total", 500);
    pod.print(PANIC).exit(2);
    agent.await_total("crashtail_crashes_total", 1);
    assert!(agent.get("/healthz").starts_with("HTTP/1.1 200"));
    agent.stop();
}

#[test]
fn short_lived_pods_leave_no_series_behind() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    let run_jobs = |numbers: std::ops::Range<usize>| {
        for number in numbers {
            let pod = cluster.pod(&format!("shop/report-{number}"), &format!("Job/report-{}", 29_985_120 + number));
            pod.print(PANIC).exit(2);
            agent.await_alerts("crash", number + 1);
            pod.remove();
        }
        agent.await_total("crashtail_pods", 0);
        agent.total("crashtail_series")
    };
    assert_eq!([run_jobs(0..10), run_jobs(10..100)], [2, 2]);
}
