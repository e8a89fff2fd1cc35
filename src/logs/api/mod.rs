//! Logs through the API server's `pods/log`.

mod budget;
mod cursor;
mod follower;
mod stream;

use futures::{AsyncBufRead, AsyncBufReadExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as api;
use kube::api::LogParams;
use kube::{Api, Client};

pub use self::follower::Follower;
use super::{Extent, Miss};
use crate::cluster::pod::{Death, Instance, Pod, Workload};
use crate::cluster::{Failure, REQUEST_TIMEOUT, ask};
use crate::matcher::Lines;

/// See [`super::Source::tail`].
pub async fn tail(
    client: &Client,
    instance: &Instance,
    death: Option<&Death>,
    lines: u32,
    mut feed: impl FnMut(&[u8]),
) -> Result<Extent, Miss> {
    let params = |previous| LogParams { previous, tail_lines: Some(lines.into()), ..LogParams::default() };
    let mut previous = death.is_some_and(|death| death.is_previous);
    let (mut opened, found) = open(client, instance, params(previous)).await?;
    if found.is_some_and(|found| found != previous) {
        previous = !previous;
        opened = open(client, instance, params(previous)).await?.0;
    }
    // The kubelet may have restarted the container and not yet said so. Then only the log's own times tell.
    let doubtful = death.filter(|death| death.restarts && !previous);
    let is_own = |first_line| doubtful.is_none_or(|death| death.spans(first_line));
    let mut count = read_tail(opened?, is_own, &mut feed).await?;
    if doubtful.is_some() && count.is_none_or(|count| count == 0) {
        let earlier = async { read_tail(open(client, instance, params(true)).await?.0?, is_own, &mut feed).await };
        count = match (earlier.await, count) {
            (Ok(Some(earlier @ 1..)), _) => Some(earlier),
            // On a loaded node the runtime can stamp an instance's own lines late.
            (_, None) => read_tail(open(client, instance, params(false)).await?.0?, |_| true, &mut feed).await?,
            (_, empty) => empty,
        };
    }
    // The kubelet counts the records in its file, and a long line is several.
    Ok(if count < Some(lines as usize / 2) { Extent::Whole } else { Extent::Cut })
}

/// Gives the number of lines fed, or feeds nothing if the time of the first is not `wanted`.
async fn read_tail(
    mut body: impl AsyncBufRead + Unpin,
    wanted: impl Fn(Timestamp) -> bool,
    feed: &mut impl FnMut(&[u8]),
) -> Result<Option<usize>, Miss> {
    let (mut splitter, mut count) = (Lines::default(), Some(0));
    let mut take = |block: &[u8]| {
        count = count.filter(|count| *count > 0 || cursor::stamp(block).is_none_or(&wanted));
        if let Some(count) = count.as_mut().filter(|_| !block.is_empty()) {
            *count += memchr::memchr_iter(b'\n', block).count().max(1);
            feed(block);
        }
    };
    let whole_lines = read(&mut body, |chunk| splitter.feed(chunk, &mut take));
    let slow = |_| Failure::Other(format!("the log took over {} s to read", REQUEST_TIMEOUT.as_secs()));
    tokio::time::timeout(REQUEST_TIMEOUT, whole_lines).await.map_err(slow)??;
    take(&last_words(splitter)?);
    Ok(count)
}

/// Opens a log, and then asks whether the instance is the previous one, which stays unknown if its pod has gone.
///
/// A request names a container and not an instance, and the kubelet chooses by its own status. Only status
/// read after the answer says which one it chose.
async fn open(
    client: &Client,
    instance: &Instance,
    params: LogParams,
) -> Result<(Result<impl AsyncBufRead + Unpin + use<>, Failure>, Option<bool>), Miss> {
    let pods = Api::<api::Pod>::namespaced(client.clone(), &instance.pod.workload.namespace);
    let params = LogParams { container: Some(instance.container.clone()), timestamps: true, ..params };
    let opened = ask("get pods/log", pods.log_stream(&instance.pod.name, &params)).await.map(Box::pin);
    match ask("get pods", pods.get_opt(&instance.pod.name)).await {
        Ok(Some(pod)) => Ok((opened, Some(is_previous(&pod, instance).ok_or(Miss::Gone)?))),
        Ok(None) if opened.is_err() => Err(Miss::Gone),
        // With a log in hand, the status that led here is the best guess left.
        Ok(None) | Err(_) => Ok((opened, None)),
    }
}

/// None if status no longer shows the instance at all.
fn is_previous(pod: &api::Pod, instance: &Instance) -> Option<bool> {
    let pod = Pod::new(pod, Workload::default());
    let container = pod.containers.iter().find(|container| container.name == instance.container)?;
    let running = container.running.iter().map(|running| (running, false));
    let dead = container.deaths.iter().map(|death| (&death.instance, death.is_previous));
    running.chain(dead).find(|(known, _)| known.id == instance.id).map(|(_, is_previous)| is_previous)
}

async fn read(body: &mut (impl AsyncBufRead + Unpin), mut each: impl FnMut(&[u8])) -> Result<(), Failure> {
    loop {
        let chunk = body.fill_buf().await.map_err(|error| Failure::Unreachable(error.to_string()))?;
        if chunk.is_empty() {
            return Ok(());
        }
        each(chunk);
        let length = chunk.len();
        body.consume_unpin(length);
    }
}

/// What followed the last newline. The kubelet sends 200 before it opens the log, so its own errors arrive
/// there, and only the lack of a timestamp tells them from the container's words.
fn last_words(mut splitter: Lines) -> Result<Vec<u8>, Failure> {
    let rest = splitter.take_rest();
    if rest.is_empty() || cursor::stamp(&rest).is_some() {
        return Ok(rest);
    }
    // The text could also be a fragment of the container's, so it is not quoted.
    if rest.starts_with(b"failed to create fsnotify watcher") {
        return Err(Failure::Other("the kubelet is out of inotify instances (fs.inotify.max_user_instances)".into()));
    }
    Err(Failure::NoLog)
}
