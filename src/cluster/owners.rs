//! Names the workload that a pod belongs to, without watching anything beyond the pod.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Api, Client, ResourceExt};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::pod::Workload;
use super::{Failure, ask};

const CACHED_OWNERS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// The pod's deaths wait for this answer, and the owner's name is a good second best.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_NAME: usize = 253;

/// A kind and a name.
type Owner = (String, String);

pub struct Owners {
    client: Client,
    /// By the UID of a pod's controller. A guess is kept too, so that a pod never changes workload.
    known: Mutex<LruCache<String, Arc<OnceCell<Owner>>>>,
}

impl Owners {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::new(LruCache::sparse(CACHED_OWNERS)) }
    }

    /// Always names a workload; `failed` hears why, if the name is a guess.
    pub async fn workload(&self, pod: &Pod, failed: impl FnOnce(Failure)) -> Workload {
        let namespace = pod.namespace().unwrap_or_default();
        let (kind, name) = match from_pod(pod) {
            Ok(owner) => owner,
            Err(controller) => {
                let cell = self.known.lock().get_or_insert_ref(&controller.uid, Arc::default).clone();
                let lookup = || async {
                    self.look_up(&namespace, controller).await.unwrap_or_else(|failure| {
                        // A Job with a short time to live is often gone already.
                        if !matches!(failure, Failure::NotFound(_)) {
                            failed(failure);
                        }
                        guess(controller)
                    })
                };
                cell.get_or_init(lookup).await.clone()
            }
        };
        Workload { namespace, kind: plain(&kind.to_lowercase()), name: plain(&name), labels: Vec::new() }
    }

    async fn look_up(&self, namespace: &str, controller: &OwnerReference) -> Result<Owner, Failure> {
        let (client, name) = (self.client.clone(), &plain(&controller.name));
        let request = async {
            Ok(match controller.kind.as_str() {
                "Job" => ask("get jobs", Api::<Job>::namespaced(client, namespace).get_metadata(name)).await?.metadata,
                _ => {
                    let sets = Api::<ReplicaSet>::namespaced(client, namespace);
                    ask("get replicasets", sets.get_metadata(name)).await?.metadata
                }
            })
        };
        let late = |_| Failure::Unreachable(format!("no answer in {} s", LOOKUP_TIMEOUT.as_secs()));
        let meta = tokio::time::timeout(LOOKUP_TIMEOUT, request).await.map_err(late)??;
        Ok(controller_of(&meta).map_or_else(|| (controller.kind.clone(), own_name(&meta)), named))
    }
}

/// The owner, if the pod alone tells; else the ReplicaSet or Job to ask.
fn from_pod(pod: &Pod) -> Result<Owner, &OwnerReference> {
    // Knative makes a Deployment for each revision.
    for (label, kind) in
        [("serving.knative.dev/service", "ksvc"), ("serving.knative.dev/configuration", "configuration")]
    {
        if let Some(name) = pod.labels().get(label) {
            return Ok((kind.into(), name.clone()));
        }
    }
    let Some(controller) = controller_of(&pod.metadata) else { return Ok(("pod".into(), own_name(&pod.metadata))) };
    let without = |name: &str, suffix: &str| Some(name.strip_suffix(suffix)?.strip_suffix('-')?.to_owned());
    match controller.kind.as_str() {
        "Node" => Ok(("pod".into(), without(&pod.name_any(), &controller.name).unwrap_or_else(|| pod.name_any()))),
        // Each of these controllers names its ReplicaSets after itself and a label of its own.
        "ReplicaSet" => [("rollouts-pod-template-hash", "rollout"), ("pod-template-hash", "deployment")]
            .into_iter()
            .find_map(|(label, kind)| Some((kind.into(), without(&controller.name, pod.labels().get(label)?)?)))
            .ok_or(controller),
        "Job" if controller.api_version.starts_with("batch/") => Err(controller),
        _ => Ok(named(controller)),
    }
}

/// A CronJob names its Jobs after the minute that they were due, counted from the epoch.
fn guess(controller: &OwnerReference) -> Owner {
    let is_minute = |suffix: &str| suffix.len() == 8 && suffix.parse().is_ok_and(|minute: u32| minute > 25_000_000);
    match controller.name.rsplit_once('-') {
        Some((name, suffix)) if controller.kind == "Job" && is_minute(suffix) => ("cronjob".into(), name.into()),
        _ => named(controller),
    }
}

pub fn controller_of(meta: &ObjectMeta) -> Option<&OwnerReference> {
    meta.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

fn named(owner: &OwnerReference) -> Owner {
    (owner.kind.clone(), owner.name.clone())
}

/// Objects made from one `generateName` are one workload.
fn own_name(meta: &ObjectMeta) -> String {
    let prefix = meta.generate_name.as_deref().map(|prefix| prefix.trim_end_matches(['-', '.']));
    prefix.filter(|prefix| !prefix.is_empty()).or(meta.name.as_deref()).unwrap_or_default().into()
}

/// Nothing validates an owner reference, and its text ends up in a command that people paste into a shell.
fn plain(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-._".contains(c) { c } else { '_' };
    name.chars().take(LONGEST_NAME).map(safe).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// What the pod says of its owner, or what is guessed when that cannot be looked up.
    fn owner(mut metadata: Value, controller: &str) -> String {
        if let Some((kind, name)) = controller.split_once('/') {
            metadata["ownerReferences"] =
                json!([{"apiVersion": "batch/v1", "kind": kind, "name": name, "controller": true}]);
        }
        let pod = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        let (kind, name) = from_pod(&pod).unwrap_or_else(guess);
        format!("{}/{name}", kind.to_lowercase())
    }

    #[test]
    fn a_pod_belongs_to_its_top_owner() {
        for (metadata, controller, wanted) in [
            (json!({"labels": {"pod-template-hash": "abc"}}), "ReplicaSet/shop-abc", "deployment/shop"),
            (json!({"labels": {"rollouts-pod-template-hash": "abc"}}), "ReplicaSet/shop-abc", "rollout/shop"),
            (json!({"labels": {"serving.knative.dev/service": "shop"}}), "ReplicaSet/shop-00001-abc", "ksvc/shop"),
            (json!({}), "ReplicaSet/shop-abc", "replicaset/shop-abc"),
            (json!({}), "Job/report-29985120", "cronjob/report"),
            (json!({}), "Job/migrate-20270105", "job/migrate-20270105"),
            (json!({"name": "etcd-node-1"}), "Node/node-1", "pod/etcd"),
            (json!({"name": "build-x2k4q", "generateName": "build-"}), "", "pod/build"),
        ] {
            assert_eq!(owner(metadata, controller), wanted);
        }
    }

    #[test]
    fn a_name_is_safe_to_paste_into_a_shell() {
        assert_eq!(plain("a;$(b) c"), "a___b__c");
    }
}
