//! Logs from the node's own files, which costs the control plane nothing.

#[cfg(target_os = "linux")]
mod follower;
#[cfg(target_os = "linux")]
mod reader;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub use self::follower::Follower;
use super::{Extent, Miss};
use crate::cluster::Failure;
use crate::cluster::pod::Instance;

const BUFFER_BYTES: usize = 64 << 10;
/// Turns a tail's length in lines into one in bytes, generously.
const BYTES_PER_LINE: u64 = 512;

/// The file that the runtime writes to now.
pub fn path(root: &Path, instance: &Instance) -> PathBuf {
    let pod = &instance.pod;
    // A pod's author can write the annotation that names a static pod, and must not be able to leave the folder.
    let folder = format!("{}_{}_{}", pod.workload.namespace, pod.name, pod.kubelet_uid).replace('/', "_");
    root.join(folder).join(&instance.container).join(format!("{}.log", instance.restart_count))
}

/// The log's uncompressed files, oldest first. Rotation appends the time to a file's name.
fn generations(path: &Path) -> io::Result<Vec<PathBuf>> {
    let prefix = format!("{}.", path.file_name().unwrap_or_default().display());
    let is_rotated = |name: &str| name.strip_prefix(&prefix).is_some_and(|time| !time.contains('.'));
    let mut files: Vec<_> = (path.parent().unwrap_or(path).read_dir()?.flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_rotated))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    files.extend(path.exists().then(|| path.to_owned()));
    Ok(files)
}

fn failure(path: &Path, error: &io::Error) -> Failure {
    Failure::Other(format!("cannot read {}: {error}", path.display()))
}

/// See [`super::Source::tail`]. Unlike the API's, it reaches back across a rotation.
pub fn tail(path: &Path, lines: u32, feed: impl FnMut(&[u8])) -> Result<Extent, Miss> {
    read_last(path, u64::from(lines) * BYTES_PER_LINE, feed).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Miss::Gone,
        _ => Miss::Failed(failure(path, &error)),
    })
}

fn read_last(path: &Path, bytes: u64, mut feed: impl FnMut(&[u8])) -> io::Result<Extent> {
    let mut parts = Vec::new();
    let mut left = bytes;
    for generation in generations(path)?.iter().rev() {
        let mut file = File::open(generation)?;
        let length = file.metadata()?.len();
        let wanted = length.min(left);
        file.seek(SeekFrom::Start(length - wanted))?;
        parts.push((file.take(wanted), wanted < length));
        left -= wanted;
        if left == 0 {
            break;
        }
    }
    if parts.is_empty() {
        return Err(io::ErrorKind::NotFound.into());
    }
    for (part, starts_mid_line) in parts.into_iter().rev() {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, part);
        if starts_mid_line {
            reader.skip_until(b'\n')?;
        }
        while let chunk @ [_, ..] = reader.fill_buf()? {
            let length = chunk.len();
            feed(chunk);
            reader.consume(length);
        }
    }
    Ok(if left == 0 { Extent::Cut } else { Extent::Whole })
}
