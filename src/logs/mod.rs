//! Gets log bytes, through the API or from the node's files: by following a running instance, and by
//! fetching the tail of a dead one.

pub mod api;
pub mod files;
mod live;

use std::path::PathBuf;

use kube::Client;

pub use self::live::{Following, Lease, LiveLog, Notice};
use crate::cluster::Failure;
use crate::cluster::pod::{Death, Instance};
use crate::matcher::Framing;

#[derive(Clone)]
pub enum Source {
    Api(Client),
    /// Holds the kubelet's folder of pod logs.
    Files(PathBuf),
}

/// Why a log could not be read.
#[derive(Debug)]
pub enum Miss {
    /// For good: the pod is deleted, or later instances have displaced this one.
    Gone,
    /// Perhaps only for the moment.
    Failed(Failure),
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// How much of a log a tail holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Cut,
}

impl Source {
    pub fn framing(&self) -> Framing {
        match self {
            Self::Api(_) => Framing::Timestamps,
            Self::Files(_) => Framing::Detect,
        }
    }

    /// Feeds about the last `lines` lines of an instance's log. After a miss, what was fed is worthless.
    /// `death` is the instance's own, unless it is still running.
    pub async fn tail(
        &self,
        instance: &Instance,
        death: Option<&Death>,
        lines: u32,
        feed: impl FnMut(&[u8]),
    ) -> Result<Extent, Miss> {
        match self {
            Self::Api(client) => api::tail(client, instance, death, lines, feed).await,
            Self::Files(root) => files::tail(&files::path(root, instance), lines, feed),
        }
    }
}
