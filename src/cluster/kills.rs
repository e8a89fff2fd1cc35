//! Tells from a pod's events whether the kubelet killed a container. Status alone never says.

use jiff::{SignedDuration, Timestamp};
pub use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client};

use super::pod::Death;
use super::{Failure, ask, timestamp};
use crate::model::{Circumstance, Probe, SIGKILL_EXIT, SIGTERM_EXIT};

/// The kubelet records this many events of a type for a pod, and from then on one in five minutes.
const EVENT_BURST: i32 = 25;
/// After a run this long, the kubelet may record events again.
const ALLOWANCE_RESTORED: SignedDuration = SignedDuration::from_mins(10);
const MOST_EVENTS: u32 = 500;

/// Listing events is dear for the API server, so it is done only when they could change the verdict.
pub fn is_possible(death: &Death) -> bool {
    let signalled = matches!(death.exit.code, SIGKILL_EXIT | SIGTERM_EXIT);
    death.exit.circumstance == Circumstance::Unprompted && (!death.probes.is_empty() || signalled && death.restarts)
}

pub async fn events(client: Client, death: &Death) -> Result<Vec<Event>, Failure> {
    let pod = &death.instance.pod;
    let about_pod = ListParams::default().fields(&format!("involvedObject.name={}", pod.name)).limit(MOST_EVENTS);
    let mut events =
        ask("list events", Api::<Event>::namespaced(client, &pod.workload.namespace).list(&about_pod)).await?;
    events.items.retain(|event| event.involved_object.uid.as_ref().is_none_or(|uid| *uid == pod.kubelet_uid));
    Ok(events.items)
}

/// `earlier` is the probe that killed this container last time, if it then had the same exit code.
pub fn circumstance(death: &Death, events: &[Event], earlier: Option<Probe>) -> Circumstance {
    let field = format!("{{{}}}", death.instance.container);
    let own = |reason: &'static str| {
        let is_own =
            |event: &&Event| event.involved_object.field_path.as_ref().is_some_and(|path| path.ends_with(&field));
        events.iter().filter(is_own).filter(move |event| event.reason.as_deref() == Some(reason))
    };
    let start = death.instance.started_at.unwrap_or(Timestamp::MAX);
    let end = death.exit.finished_at.unwrap_or(Timestamp::MAX);

    // Repeats share one event. One in the second of the start may be the predecessor's.
    let during = |event: &&Event| span(event).is_some_and(|(first, last)| first <= end && last > start);
    if let Some(circumstance) = own("Killing").filter(during).find_map(motive) {
        return circumstance;
    }

    let normal = events.iter().filter(|event| event.type_.as_deref() == Some("Normal"));
    let spent = normal.fold(0, |spent: i32, event| spent.saturating_add(event.count.unwrap_or(1)));
    let start_recorded = own("Started").filter_map(span).any(|(_, last)| last >= start);
    // Any event is lost with a kubelet that dies, so a run that ends like the kill just before it is one too.
    let repeats = earlier.is_some() && looks_stopped(death);
    let would_show = (start_recorded && spent < EVENT_BURST && !repeats) || death.lifetime() >= ALLOWANCE_RESTORED;
    if would_show {
        return Circumstance::Unprompted;
    }
    // The kubelet has gone quiet about this pod. Take it to be doing what it was last known to do.
    let recorded = own("Killing").chain(own("Unhealthy")).find_map(probe_in).filter(|_| looks_stopped(death));
    let probe = earlier.or(recorded).filter(|probe| death.probes.iter().any(|armed| armed.probe == *probe));
    probe.map_or(Circumstance::Unprompted, Circumstance::ProbeKilled)
}

/// Whether a probe kill is likely enough to wait for its event.
pub fn is_awaited(death: &Death) -> bool {
    death.exit.circumstance == Circumstance::Unprompted && !death.probes.is_empty() && looks_stopped(death)
}

fn looks_stopped(death: &Death) -> bool {
    matches!(death.exit.code, 0 | SIGKILL_EXIT | SIGTERM_EXIT)
}

fn span(event: &Event) -> Option<(Timestamp, Timestamp)> {
    let last = timestamp(event.last_timestamp.as_ref()?)?;
    Some((event.first_timestamp.as_ref().and_then(timestamp).unwrap_or(last), last))
}

fn motive(killing: &Event) -> Option<Circumstance> {
    let message = killing.message.as_deref()?;
    let respecified = message.contains("definition changed") || message.contains("resize requires restart");
    probe_in(killing).map(Circumstance::ProbeKilled).or(respecified.then_some(Circumstance::Excused))
}

fn probe_in(event: &Event) -> Option<Probe> {
    let message = event.message.as_deref()?.to_lowercase();
    Probe::ALL.iter().copied().find(|probe| message.contains(&format!("{probe} probe")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::pod::ProbeSpec;
    use crate::cluster::pod::examples::{at, death};

    const KILLED: Circumstance = Circumstance::ProbeKilled(Probe::Liveness);
    const FAILED_PROBE: &str = "Container app failed liveness probe, will be restarted";

    fn event(reason: &str, message: &str, second: i64, count: i32) -> Event {
        let event = json!({
            "involvedObject": {"fieldPath": "spec.containers{app}"}, "type": "Normal",
            "reason": reason, "message": message, "lastTimestamp": at(second), "count": count,
        });
        serde_json::from_value(event).unwrap()
    }

    /// Of a run from second 100 to second 130.
    fn verdict(code: i32, events: &[Event], earlier: Option<Probe>) -> Circumstance {
        let probes = vec![ProbeSpec { probe: Probe::Liveness, description: String::new() }];
        circumstance(&Death { probes, ..death(1, code, 100, 130) }, events, earlier)
    }

    #[test]
    fn only_a_kill_during_the_run_counts() {
        let started = event("Started", "", 100, 2);
        assert_eq!(verdict(0, &[started.clone(), event("Killing", FAILED_PROBE, 129, 1)], None), KILLED);
        let before = [started, event("Killing", FAILED_PROBE, 99, 1)];
        assert_eq!(verdict(137, &before, None), Circumstance::Unprompted);
        assert_eq!(verdict(1, &before, Some(Probe::Liveness)), Circumstance::Unprompted);
        assert_eq!(verdict(0, &before, Some(Probe::Liveness)), KILLED);
    }

    #[test]
    fn once_the_kubelet_is_out_of_events_the_last_kill_stands() {
        let old = [event("Started", "", 50, 19), event("Killing", FAILED_PROBE, 60, 6)];
        assert_eq!(verdict(137, &old, None), KILLED);
        assert_eq!(verdict(1, &old, None), Circumstance::Unprompted);
        assert_eq!(verdict(1, &[], Some(Probe::Liveness)), KILLED);
    }

    #[test]
    fn a_changed_definition_is_excused() {
        let changed = event("Killing", "Container app definition changed, will be restarted", 129, 1);
        assert_eq!(verdict(143, &[changed], None), Circumstance::Excused);
    }
}
