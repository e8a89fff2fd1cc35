use serde_json::{Value, json};

use super::*;

fn at(second: i64) -> String {
    Timestamp::from_second(1_800_000_000 + second).unwrap().to_string()
}

fn ended(name: &str, code: i32, reason: &str, second: i64) -> Value {
    let end =
        json!({"containerID": name, "exitCode": code, "reason": reason, "startedAt": at(0), "finishedAt": at(second)});
    json!({"name": name, "containerID": name, "restartCount": 0, "state": {"terminated": end}})
}

/// A pod with the one container `app`, which has this status.
fn pod(status: Value, edit: impl FnOnce(&mut Value)) -> Pod {
    let mut pod = json!({"spec": {"containers": [{"name": "app"}]}, "status": {"containerStatuses": [status]}});
    edit(&mut pod);
    Pod::new(&serde_json::from_value(pod).unwrap(), Workload::default())
}

fn circumstance(status: Value, edit: impl FnOnce(&mut Value)) -> Circumstance {
    pod(status, edit).containers[0].deaths[0].exit.circumstance.clone()
}

#[test]
fn the_reason_outranks_the_code() {
    for (code, reason, wanted) in [
        (0, "OOMKilled", Circumstance::OomKilled),
        (137, "Error", Circumstance::Unprompted),
        (128, "StartError", Circumstance::StartError),
        (255, "Unknown", Circumstance::Excused),
        (137, "RestartingAllContainers", Circumstance::Excused),
    ] {
        assert_eq!(circumstance(ended("app", code, reason, 5), |_| {}), wanted, "{reason}");
    }
}

#[test]
fn a_deletion_excuses_only_what_ended_after_it_was_asked_for() {
    let asked_at_70 =
        |pod: &mut Value| pod["metadata"] = json!({"deletionTimestamp": at(100), "deletionGracePeriodSeconds": 30});
    assert_eq!(circumstance(ended("app", 1, "Error", 70), asked_at_70), Circumstance::Excused);
    assert_eq!(circumstance(ended("app", 1, "Error", 69), asked_at_70), Circumstance::Unprompted);
    assert_eq!(circumstance(ended("app", 143, "Error", 69), asked_at_70), Circumstance::Excused);
}

#[test]
fn evictions_and_preemptions_are_excused() {
    let evicted =
        |pod: &mut Value| (pod["status"]["phase"], pod["status"]["reason"]) = ("Failed".into(), "Evicted".into());
    assert_eq!(circumstance(ended("app", 137, "Error", 5), evicted), Circumstance::Excused);
    let condition = json!([{"type": "DisruptionTarget", "status": "True", "lastTransitionTime": at(4)}]);
    let preempted = |pod: &mut Value| pod["status"]["conditions"] = condition;
    assert_eq!(circumstance(ended("app", 137, "Error", 5), preempted), Circumstance::Excused);
}

#[test]
fn a_sidecar_is_excused_only_once_its_job_is_done() {
    let sidecar_ending_at = |second| {
        circumstance(ended("app", 0, "Completed", 60), |pod| {
            pod["spec"]["restartPolicy"] = "Never".into();
            pod["spec"]["initContainers"] = json!([{"name": "proxy", "restartPolicy": "Always"}]);
            pod["status"]["initContainerStatuses"] = json!([ended("proxy", 137, "Error", second)]);
        })
    };
    assert_eq!([sidecar_ending_at(20), sidecar_ending_at(61)], [Circumstance::Unprompted, Circumstance::Excused]);
}

#[test]
fn a_lost_container_and_a_debug_container_are_no_deaths() {
    let lost = json!({"name": "app", "state": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}});
    let pod = pod(lost, |pod| pod["status"]["ephemeralContainerStatuses"] = json!([ended("debug", 1, "Error", 5)]));
    std::assert_matches!(&pod.containers[..], [only] if only.deaths.is_empty());
}

#[test]
fn a_failed_start_has_no_lifetime_and_is_not_also_an_obstacle() {
    let mut status = ended("app", 128, "StartError", 5);
    status["lastState"] = std::mem::replace(&mut status["state"], json!({"waiting": {"reason": "RunContainerError"}}));
    status["lastState"]["terminated"]["startedAt"] = "1970-01-01T00:00:00Z".into();
    let container = &pod(status, |_| {}).containers[0];
    assert_eq!((container.deaths[0].lifetime(), &container.cannot_start), (SignedDuration::ZERO, &None));
}

#[test]
fn a_probe_is_a_suspect_only_if_it_had_time_and_its_query_is_not_quoted() {
    let probe = json!({"httpGet": {"path": "/live?token=s3cret", "port": "http"}, "initialDelaySeconds": 30});
    let probes = |second| {
        let pod = pod(ended("app", 0, "Completed", second), |pod| {
            pod["spec"]["containers"][0]["livenessProbe"] = probe.clone()
        });
        pod.containers[0].deaths[0].probes.clone()
    };
    assert_eq!(probes(10), []);
    assert!(probes(60)[0].description.starts_with("GET /live on port http, every 10s after 30s"));
}
