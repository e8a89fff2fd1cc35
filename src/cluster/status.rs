//! Reads instances, deaths and their circumstances out of a pod's spec and status.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;

use super::pod::{Container, Death, Identity, Instance, Obstacle, Pod, ProbeSpec, Workload};
use crate::model::{Circumstance, Exit, Probe, SIGKILL_EXIT, SIGTERM_EXIT};

/// The first label that a pod has names its revision.
const REVISION_LABELS: [&str; 4] =
    ["serving.knative.dev/revision", "rollouts-pod-template-hash", "pod-template-hash", "controller-revision-hash"];
/// Reasons that the kubelet or runtime gives a container that it lost or stopped itself.
const EXCUSES: [&str; 3] = ["Unknown", "ContainerStatusUnknown", "RestartingAllContainers"];
/// Reasons to wait that pass without help.
const PATIENT_REASONS: [&str; 4] =
    ["ContainerCreating", "PodInitializing", "CrashLoopBackOff", "RestartingAllContainers"];
/// The shortest delay that the kubelet puts before a restart.
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_secs(10);
/// Deletions are stamped by the API server's clock and exits by the node's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(3);

impl Pod {
    pub fn new(pod: &api::Pod, workload: Workload) -> Self {
        let uid = pod.uid().unwrap_or_default();
        let identity = Arc::new(Identity {
            workload: Arc::new(workload),
            name: pod.name_any(),
            kubelet_uid: pod.annotations().get("kubernetes.io/config.mirror").unwrap_or(&uid).clone(),
            uid,
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
            revision: REVISION_LABELS.iter().find_map(|label| pod.labels().get(*label)).cloned(),
        });
        let (Some(spec), Some(status)) = (&pod.spec, &pod.status) else { return Self { identity, ..Self::default() } };
        let reader = Reader { pod, spec, status, identity: &identity };
        // Following another agent would report again every trace that it prints.
        let is_agent = pod.labels().get("app.kubernetes.io/name").is_some_and(|name| name == "crashtail");
        Self {
            started_at: time(&status.start_time),
            finished: reader.finished(),
            succeeded_at: reader.work_ended_at().filter(|_| status.phase.as_deref() == Some("Succeeded")),
            opted_out: is_agent || annotated(pod, "crashtail.io/follow", "false"),
            containers: reader.members().map(|member| reader.container(&member)).collect(),
            identity,
        }
    }
}

pub fn annotated(pod: &api::Pod, key: &str, value: &str) -> bool {
    pod.annotations().get(key).is_some_and(|found| found.trim().eq_ignore_ascii_case(value))
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Init,
    Sidecar,
    Main,
}

struct Member<'a> {
    role: Role,
    spec: &'a api::Container,
    status: &'a api::ContainerStatus,
}

impl Member<'_> {
    fn terminated(&self) -> Option<&api::ContainerStateTerminated> {
        self.status.state.as_ref()?.terminated.as_ref()
    }
}

struct Reader<'a> {
    pod: &'a api::Pod,
    spec: &'a api::PodSpec,
    status: &'a api::PodStatus,
    identity: &'a Arc<Identity>,
}

impl<'a> Reader<'a> {
    fn members(&self) -> impl Iterator<Item = Member<'a>> {
        let init = self.spec.init_containers.iter().flatten().map(|spec| {
            let is_sidecar = spec.restart_policy.as_deref() == Some("Always");
            (if is_sidecar { Role::Sidecar } else { Role::Init }, spec, &self.status.init_container_statuses)
        });
        let main = self.spec.containers.iter().map(|spec| (Role::Main, spec, &self.status.container_statuses));
        init.chain(main).filter_map(|(role, spec, statuses)| {
            let status = statuses.iter().flatten().find(|status| status.name == spec.name)?;
            Some(Member { role, spec, status })
        })
    }

    fn container(&self, member: &Member) -> Container {
        let state = member.status.state.as_ref();
        let running = state.and_then(|state| state.running.as_ref());
        let waiting = state.and_then(|state| state.waiting.as_ref());
        let reason = waiting.and_then(|waiting| waiting.reason.as_deref());
        let last = member.status.last_state.as_ref().and_then(|state| state.terminated.as_ref());
        let started_at = running.map(|run| &run.started_at).or(member.terminated().map(|end| &end.started_at));
        let delay = started_at.and_then(time).zip(last.and_then(|end| time(&end.finished_at)));

        let mut deaths: Vec<_> = [(last, true), (member.terminated(), false)]
            .into_iter()
            .filter_map(|(end, is_previous)| self.death(member, end?, is_previous))
            .collect();
        deaths.dedup_by(|one, other| one.instance.id == other.instance.id);
        let limits = member.spec.resources.as_ref().and_then(|resources| resources.limits.as_ref());
        Container {
            name: member.spec.name.clone(),
            running: running.and_then(|run| self.instance(member, &member.status.container_id, &run.started_at)),
            backing_off: reason == Some("CrashLoopBackOff")
                || delay.is_some_and(|(start, end)| start.duration_since(end) >= FIRST_BACK_OFF),
            // A failed start is a death, which the kubelet then repeats as `RunContainerError`.
            cannot_start: reason
                .filter(|reason| !PATIENT_REASONS.contains(reason) && !self.finished())
                .filter(|reason| *reason != "RunContainerError" || deaths.is_empty())
                .map(|reason| Obstacle {
                    reason: reason.into(),
                    message: waiting.and_then(|waiting| waiting.message.clone()).unwrap_or_default(),
                }),
            memory_limit: limits.and_then(|limits| limits.get("memory")).map(|limit| limit.0.clone()),
            deaths,
        }
    }

    fn instance(&self, member: &Member, id: &Option<String>, started_at: &Option<Time>) -> Option<Arc<Instance>> {
        // The count rises when a replacement is created, so it belongs to the instance that status names.
        let replaced = *id != member.status.container_id;
        Some(Arc::new(Instance {
            pod: self.identity.clone(),
            container: member.spec.name.clone(),
            id: id.clone().filter(|id| !id.is_empty())?,
            image: member.spec.image.clone().unwrap_or_else(|| member.status.image.clone()),
            restart_count: member.status.restart_count.saturating_sub(replaced.into()).max(0),
            started_at: time(started_at),
        }))
    }

    /// A termination with no container ID is the kubelet's stand-in for a container that it lost, and no death.
    fn death(&self, member: &Member, end: &api::ContainerStateTerminated, is_previous: bool) -> Option<Death> {
        let circumstance = match end.reason.as_deref().unwrap_or_default() {
            "StartError" | "ContainerCannotRun" => Circumstance::StartError,
            "OOMKilled" => Circumstance::OomKilled,
            reason if EXCUSES.contains(&reason) || self.was_stopped(member, end, is_previous) => Circumstance::Excused,
            _ => Circumstance::Unprompted,
        };
        let mut death = Death {
            instance: self.instance(member, &end.container_id, &end.started_at)?,
            exit: Exit {
                code: end.exit_code,
                finished_at: time(&end.finished_at),
                circumstance,
                message: end.message.clone(),
            },
            is_previous,
            restarts: self.policy_restarts(member, end.exit_code) || (is_previous && member.role != Role::Init),
            probes: Vec::new(),
        };
        let probes = [(Probe::Liveness, &member.spec.liveness_probe), (Probe::Startup, &member.spec.startup_probe)];
        let lifetime = death.lifetime();
        death.probes.extend(probes.into_iter().filter_map(|(probe, spec)| armed(probe, spec.as_ref()?, lifetime)));
        Some(death)
    }

    fn policy(&self) -> &str {
        self.spec.restart_policy.as_deref().unwrap_or("Always")
    }

    fn policy_restarts(&self, member: &Member, code: i32) -> bool {
        match member.spec.restart_policy.as_deref().unwrap_or(self.policy()) {
            "Never" => false,
            "Always" if member.role != Role::Init => true,
            _ => code != 0,
        }
    }

    fn finished(&self) -> bool {
        matches!(self.status.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    /// Whether the cluster had asked for the container to stop by the time that it did.
    fn was_stopped(&self, member: &Member, end: &api::ContainerStateTerminated, is_previous: bool) -> bool {
        let signalled = matches!(end.exit_code, SIGKILL_EXIT | SIGTERM_EXIT);
        // Only the kubelet gives a pod a reason (eviction, deadline, shutdown) or ends one that should run for ever.
        let ended_by_kubelet = self.finished() && (self.status.reason.is_some() || self.policy() == "Always");
        let sidecar_released = self.work_ended_at().filter(|_| member.role == Role::Sidecar);
        let asked_at = [self.deleted_at(), self.disrupted_at(), sidecar_released].into_iter().flatten().min();
        let slack = if signalled { CLOCK_SKEW } else { SignedDuration::ZERO };
        match (asked_at, time(&end.finished_at)) {
            (Some(asked_at), Some(finished_at)) => asked_at.duration_since(finished_at) <= slack,
            (Some(_), None) => true,
            (None, _) => ended_by_kubelet && !is_previous,
        }
    }

    /// `deletionTimestamp` is the deadline, not the request.
    fn deleted_at(&self) -> Option<Timestamp> {
        let grace = SignedDuration::from_secs(self.pod.metadata.deletion_grace_period_seconds.unwrap_or(0));
        time(&self.pod.metadata.deletion_timestamp)?.checked_sub(grace).ok()
    }

    fn disrupted_at(&self) -> Option<Timestamp> {
        let mut conditions = self.status.conditions.iter().flatten();
        let condition =
            conditions.find(|condition| condition.type_ == "DisruptionTarget" && condition.status == "True")?;
        // The kubelet may add its own only after the containers have gone, so that one's time says nothing.
        time(&condition.last_transition_time).filter(|_| !(self.finished() && self.status.reason.is_some()))
    }

    /// When the last regular container ended for good, or an init container failed for good.
    fn work_ended_at(&self) -> Option<Timestamp> {
        let final_end = |member: &Member| {
            let end = member.terminated().filter(|end| !self.policy_restarts(member, end.exit_code))?;
            Some((time(&end.finished_at)?, end.exit_code))
        };
        let of = |role| self.members().filter(move |member| member.role == role);
        let failed_init = of(Role::Init).filter_map(|member| final_end(&member)).find(|(_, code)| *code != 0);
        let mains: Option<Vec<_>> = of(Role::Main).map(|member| final_end(&member)).collect();
        failed_init.or(mains.and_then(|ends| ends.into_iter().max())).map(|(at, _)| at)
    }
}

/// A runtime reports a time that it does not know as the epoch, or earlier.
fn time(time: &Option<Time>) -> Option<Timestamp> {
    time.as_ref().and_then(super::timestamp).filter(|time| time.as_second() > 0)
}

/// Describes the probe, if it could have failed often enough within `lifetime`.
fn armed(probe: Probe, spec: &api::Probe, lifetime: SignedDuration) -> Option<ProbeSpec> {
    let delay = i64::from(spec.initial_delay_seconds.unwrap_or(0));
    let period = i64::from(spec.period_seconds.unwrap_or(10));
    let failures = i64::from(spec.failure_threshold.unwrap_or(3));
    // The kubelet runs some probes out of turn, so the first two failures may come together.
    if lifetime.as_secs() + 1 < delay + period * (failures - 2).max(0) {
        return None;
    }
    let port = |port: &IntOrString| match port {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(name) => name.clone(),
    };
    // A command or a query string may hold a secret, so neither is quoted.
    let check = match (&spec.http_get, &spec.tcp_socket, &spec.grpc) {
        (Some(http), ..) => {
            let path = http.path.as_deref().and_then(|path| path.split('?').next()).unwrap_or("/");
            format!("GET {path} on port {}", port(&http.port))
        }
        (_, Some(tcp), _) => format!("TCP port {}", port(&tcp.port)),
        (.., Some(grpc)) => format!("gRPC port {}", grpc.port),
        _ => "a command".into(),
    };
    let timeout = spec.timeout_seconds.unwrap_or(1);
    let description =
        format!("{check}, every {period}s after {delay}s, timeout {timeout}s, {failures} failures allowed");
    Some(ProbeSpec { probe, description })
}

#[cfg(test)]
mod tests;
