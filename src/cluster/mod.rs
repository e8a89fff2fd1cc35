//! What the cluster says about pods: who owns them, how their containers ended, and who killed them.

pub mod kills;
pub mod owners;
pub mod pod;
mod status;
pub mod watch;

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// The longest that any one request may take to be answered.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Finds the cluster as kubectl does, or from inside a pod.
pub async fn locate(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Config> {
    if kubeconfig.is_none() && context.is_none() {
        return Config::infer().await.map_err(|error| {
            anyhow!("not in a pod, and no usable kubeconfig (set KUBECONFIG): {}", error.source().unwrap_or(&error))
        });
    }
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let config = async {
        Config::from_custom_kubeconfig(kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?, &options).await
    };
    config.await.map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))
}

pub fn connect(mut config: Config) -> Result<Client> {
    // The client's own retries are invisible and last minutes, while a dead container's log lasts seconds.
    config.default_retry = false;
    Client::try_from(config).context("cannot use the cluster's credentials")
}

/// The Kubernetes types hold their times in an older jiff than ours.
fn timestamp(time: &Time) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time.0.as_nanosecond()).ok()
}

/// Why a request failed, in words for the person who has to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Holds the verb and resource, such as `get pods/log`.
    Forbidden(&'static str),
    NotFound(String),
    /// The kubelet knows the container, but not its log.
    NoLog,
    Unreachable(String),
    Other(String),
}

impl Failure {
    pub fn new(permission: &'static str, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                401 => Self::Other("the API server rejected the credentials".into()),
                403 => Self::Forbidden(permission),
                404 => Self::NotFound(status.message),
                _ => Self::Other(status.message),
            },
            // Its text would quote the response, which may hold a pod's environment.
            kube::Error::SerdeError(_) => Self::Other("the API server's answer makes no sense".into()),
            other => Self::Unreachable(anyhow::Error::new(other).root_cause().to_string()),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Forbidden(permission) => write!(f, "missing permission: {permission}"),
            Self::NoLog => f.write_str("the kubelet cannot find the log"),
            Self::Unreachable(cause) => write!(f, "cannot reach the API server: {cause}"),
            Self::NotFound(message) | Self::Other(message) => f.write_str(message),
        }
    }
}

impl Error for Failure {}

/// Awaits one request, which needs `permission`, for at most [`REQUEST_TIMEOUT`].
pub async fn ask<T>(permission: &'static str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
        Ok(answer) => answer.map_err(|error| Failure::new(permission, error)),
        Err(_) => Err(Failure::Unreachable(format!("no answer in {} s", REQUEST_TIMEOUT.as_secs()))),
    }
}
