//! Watches the pods of one node, and passes on what is in scope.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1 as api;
use kube::api::{WatchEvent, WatchParams};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::sync::mpsc;

use super::owners::Owners;
use super::pod::Pod;
use super::status::annotated;
use super::{Failure, ask};
use crate::config::{PodLabel, Scope};
use crate::export::health::{Health, Operation};

/// A watch that has died silently is noticed about this many seconds later.
const WATCH_SECONDS: u32 = 60;
/// The time between an expired watch and the next list.
const CATCH_UP_SECONDS: u32 = 1;
/// Whole pods are large, so they are listed a few at a time.
const PAGE: u32 = 50;
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// A crash's log may be gone soon after the API server is back, so this stays short.
const LONGEST_RETRY: Duration = Duration::from_secs(4);

pub enum Change {
    Seen(Pod),
    /// Holds the pod's UID.
    Gone(String),
    /// A full list has just been passed on. These are its UIDs; any other pod went unnoticed.
    Listed(HashSet<String>),
    /// The watch is interrupted, and will be tried again.
    Failed(Failure),
}

pub struct Watch {
    pub client: Client,
    /// With none, every pod that has a node.
    pub node: Option<String>,
    pub scope: Scope,
    pub labels: Vec<PodLabel>,
    pub health: Arc<Health>,
}

type Sent = Result<(), mpsc::error::SendError<Change>>;

impl Watch {
    /// Runs until `changes` is closed.
    pub async fn run(self, changes: mpsc::Sender<Change>) -> Sent {
        let owners = Owners::new(self.client.clone());
        let config = watcher::Config::default().fields(&self.fields()).timeout(WATCH_SECONDS).page_size(PAGE);
        let mut events = pin!(watcher::watcher(Api::<api::Pod>::all(self.client.clone()), config));
        let mut listed = HashSet::new();
        let mut retry = FIRST_RETRY;
        while let Some(event) = events.next().await {
            let (pod, deleted) = match event {
                Ok(Event::Init) => {
                    listed.clear();
                    continue;
                }
                Ok(Event::InitDone) => {
                    changes.send(Change::Listed(std::mem::take(&mut listed))).await?;
                    continue;
                }
                Ok(Event::InitApply(pod)) => {
                    listed.extend(pod.uid());
                    (pod, false)
                }
                Ok(Event::Apply(pod)) => (pod, false),
                Ok(Event::Delete(pod)) => (pod, true),
                // An expired watch is routine: the watcher lists again.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                    let pause = tokio::time::sleep(Duration::from_secs(CATCH_UP_SECONDS.into()));
                    if let Some(version) = oldest_version(&status.message) {
                        self.catch_up(version, &owners, &changes).await?;
                    }
                    pause.await;
                    continue;
                }
                Err(error) => {
                    changes.send(Change::Failed(failure(error))).await?;
                    tokio::time::sleep(retry.mul_f64(0.5 + fastrand::f64())).await;
                    retry = LONGEST_RETRY.min(retry * 2);
                    continue;
                }
            };
            retry = FIRST_RETRY;
            self.pass_on(&pod, deleted, &owners, &changes).await?;
        }
        Ok(())
    }

    fn fields(&self) -> String {
        self.node.as_ref().map_or("spec.nodeName!=".into(), |node| format!("spec.nodeName={node}"))
    }

    /// Passes on the changes since `version`. A list shows only the present, which a quick death has already left.
    /// Failures are left to the list that follows.
    async fn catch_up(&self, version: &str, owners: &Owners, changes: &mpsc::Sender<Change>) -> Sent {
        let pods = Api::<api::Pod>::all(self.client.clone());
        let params = WatchParams::default().fields(&self.fields()).timeout(CATCH_UP_SECONDS);
        let Ok(events) = ask("watch pods", pods.watch(&params, version)).await else { return Ok(()) };
        let mut events = pin!(events);
        while let Ok(Some(event)) = ask("watch pods", events.try_next()).await {
            match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => {
                    self.pass_on(&pod, false, owners, changes).await?
                }
                WatchEvent::Deleted(pod) => self.pass_on(&pod, true, owners, changes).await?,
                WatchEvent::Bookmark(_) | WatchEvent::Error(_) => {}
            }
        }
        Ok(())
    }

    async fn pass_on(&self, pod: &api::Pod, deleted: bool, owners: &Owners, changes: &mpsc::Sender<Change>) -> Sent {
        let wanted =
            self.scope.includes(&pod.namespace().unwrap_or_default()) && !annotated(pod, "crashtail.io/ignore", "true");
        // A deletion carries the final status, which may be the only one that shows a death.
        if wanted {
            changes.send(Change::Seen(self.view(pod, owners).await)).await?;
        }
        if deleted || !wanted {
            changes.send(Change::Gone(pod.uid().unwrap_or_default())).await?;
        }
        Ok(())
    }

    async fn view(&self, pod: &api::Pod, owners: &Owners) -> Pod {
        let mut workload = owners.workload(pod, |failure| self.health.failed(Operation::Owner, &failure)).await;
        let copy = |label: &PodLabel| Some((label.name.clone(), pod.labels().get(&label.key)?.clone()));
        workload.labels = self.labels.iter().filter_map(copy).collect();
        Pod::new(pod, workload)
    }
}

/// How far back the server remembers, which is to its start if it has restarted: "too old resource version: 7 (42)".
fn oldest_version(refusal: &str) -> Option<&str> {
    Some(refusal.strip_circumfix("too old resource version: ", ')')?.split_once('(')?.1)
}

fn failure(error: watcher::Error) -> Failure {
    match error {
        watcher::Error::WatchError(status) => Failure::new("watch pods", kube::Error::Api(status)),
        watcher::Error::InitialListFailed(error) => Failure::new("list pods", error),
        watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error) => {
            Failure::new("watch pods", error)
        }
        other => Failure::Other(other.to_string()),
    }
}
