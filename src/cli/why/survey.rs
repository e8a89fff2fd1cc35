//! Lists the pods that were asked about, and puts each through the agent's tracker and examiner.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future, stream};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as api;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::problem::{self, Problem};
use super::target::Target;
use crate::cluster::owners::{Owners, controller_of};
use crate::cluster::pod::{Container, Instance, Pod, Workload};
use crate::cluster::{Failure, ask};
use crate::examiner::Examiner;
use crate::logs::{Miss, Source};
use crate::matcher::Rules;
use crate::model::Kind;
use crate::tracker::{Alert, Ruling, Tracker};

const PAGE: u32 = 500;
const PODS_AT_ONCE: usize = 16;
/// A log that cannot be had at once is most likely gone, and someone is waiting.
const PATIENCE: Duration = Duration::from_millis(300);

/// How much to read of containers that are running. The wider the question, the less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// Nothing.
    Deaths,
    /// Their recovered panics.
    Panics,
    /// Their latest error too.
    Errors,
    /// The same, from far more lines.
    Deep,
}

pub struct Survey {
    client: Client,
    examiner: Examiner,
    rules: Arc<Rules>,
    depth: Depth,
    /// How many pods were asked about, healthy ones included.
    pub pod_count: usize,
    /// What could not be looked at.
    pub troubles: BTreeSet<String>,
}

/// What one pod showed.
#[derive(Default)]
struct Report {
    problems: Vec<Problem>,
    troubles: Vec<String>,
}

impl Survey {
    pub fn new(client: Client, rules: Arc<Rules>, depth: Depth) -> Self {
        let examiner = Examiner::new(client.clone(), Source::Api(client.clone()), rules.clone());
        Self { client, examiner, rules, depth, pod_count: 0, troubles: BTreeSet::new() }
    }

    /// The pods that are worth a look.
    pub async fn pods(
        &mut self,
        namespace: Option<&str>,
        selector: Option<&str>,
        target: Option<&Target>,
    ) -> Result<Vec<Pod>, Failure> {
        let client = self.client.clone();
        let api: Api<api::Pod> =
            namespace.map_or_else(|| Api::all(client.clone()), |name| Api::namespaced(client.clone(), name));
        let mut params = ListParams { label_selector: selector.map(String::from), ..ListParams::default().limit(PAGE) };
        let (owners, mut pods) = (Owners::new(client), Vec::new());
        let progress = ProgressBar::new_spinner().with_style(style("{spinner} {pos} pods listed"));
        loop {
            let mut page = ask("list pods", api.list(&params)).await?;
            progress.inc(page.items.len() as u64);
            let listed = page.items.len();
            if self.depth == Depth::Deaths {
                page.items.retain(|pod| Pod::new(pod, Workload::default()).containers.iter().any(is_troubled));
            }
            self.pod_count += listed - page.items.len();
            // An owner that cannot be looked up is guessed from its name, which is good enough to read by.
            let named = page.items.iter().map(async |pod| (pod, owners.workload(pod, drop).await));
            for (pod, workload) in stream::iter(named).buffered(PODS_AT_ONCE).collect::<Vec<_>>().await {
                if target.is_none_or(|target| belongs(pod, &workload, target)) {
                    self.pod_count += 1;
                    pods.push(Pod::new(pod, workload));
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(pods);
            }
        }
    }

    /// One for each bug, the most serious first.
    pub async fn problems(&mut self, pods: &[Pod]) -> Vec<Problem> {
        let progress = ProgressBar::new(pods.len() as u64).with_style(style("{wide_bar} {pos}/{len} pods read"));
        let reports = stream::iter(pods).map(|pod| self.examine(pod)).buffer_unordered(PODS_AT_ONCE);
        let reports: Vec<_> = reports.inspect(|_| progress.inc(1)).collect().await;
        let mut problems = Vec::new();
        for report in reports {
            problems.extend(report.problems);
            self.troubles.extend(report.troubles);
        }
        problem::group(problems)
    }

    async fn examine(&self, pod: &Pod) -> Report {
        let (mut tracker, mut report) = (Tracker::default(), Report::default());
        let inquiries = tracker.observe(pod).inquiries.into_iter();
        let evidence = inquiries.map(|inquiry| self.examiner.examine(inquiry.death, inquiry.earlier_probe, PATIENCE));
        let running = pod.containers.iter().filter_map(|container| container.running.as_ref());
        let running = running.filter(|_| self.depth > Depth::Deaths).map(|instance| self.listen(instance));
        let (evidence, heard) = tokio::join!(future::join_all(evidence), future::join_all(running));

        let now = Timestamp::now();
        for evidence in evidence {
            let (death, miss) = (evidence.death, evidence.log_miss);
            report
                .troubles
                .extend(evidence.events_failure.map(|failure| format!("probe kills may be missed: {failure}")));
            report.troubles.extend(miss.as_ref().and_then(trouble));
            let recovered = evidence.recovered.into_iter();
            let recovered =
                recovered.map(|sighting| Alert::of_sighting(Kind::Recovered, &death.instance, sighting, now));
            report.problems.extend(recovered.map(Problem::of_sighting));
            let ruling = Ruling { death: death.clone(), replayed: false, bug: evidence.bug, log_lost: miss.is_some() };
            let limit = pod.containers.iter().find(|container| container.name == death.instance.container);
            let limit = limit.and_then(|container| container.memory_limit.as_deref());
            report.problems.extend(Problem::of_death(tracker.conclude(ruling, now), &death, limit, miss.as_ref()));
        }
        for heard in heard {
            match heard {
                Ok(alerts) => report.problems.extend(alerts.into_iter().map(Problem::of_sighting)),
                Err(miss) => report.troubles.extend(trouble(&miss)),
            }
        }
        let blocked =
            pod.containers.iter().filter_map(|container| Problem::of_obstacle(&pod.identity, container, &self.rules));
        report.problems.extend(blocked);
        // A log full of one panic must not be kept whole.
        report.problems = problem::group(report.problems);
        report
    }

    async fn listen(&self, instance: &Arc<Instance>) -> Result<Vec<Alert>, Miss> {
        let mut transcript = self.examiner.recent(instance, self.depth == Depth::Deep).await?;
        let now = Timestamp::now();
        transcript.pause();
        transcript.outlive(now);
        let recovered = transcript.take_recovered().into_iter().map(|sighting| (Kind::Recovered, sighting));
        let error =
            transcript.latest_error().filter(|_| self.depth >= Depth::Errors).map(|sighting| (Kind::Error, sighting));
        Ok(recovered.chain(error).map(|(kind, sighting)| Alert::of_sighting(kind, instance, sighting, now)).collect())
    }
}

fn is_troubled(container: &Container) -> bool {
    container.cannot_start.is_some() || container.deaths.iter().any(|death| death.is_suspect() || death.restarts)
}

/// A pod answers to its own name, its controller's and its workload's.
fn belongs(pod: &api::Pod, workload: &Workload, target: &Target) -> bool {
    target.is("pod", &pod.name_any())
        || target.is(&workload.kind, &workload.name)
        || controller_of(&pod.metadata).is_some_and(|owner| target.is(&owner.kind, &owner.name))
}

/// A log that is gone is a fact about the pod. One that cannot be read leaves the answer incomplete.
fn trouble(miss: &Miss) -> Option<String> {
    match miss {
        Miss::Gone | Miss::Failed(Failure::NotFound(_) | Failure::NoLog) => None,
        Miss::Failed(failure) => Some(format!("some logs were not read: {failure}")),
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
