//! One follow of one instance, from its opening to its end.

use std::sync::Arc;

use kube::Client;
use kube::api::LogParams;
use parking_lot::Mutex;

use super::budget::Usage;
use super::cursor::Cursor;
use super::{last_words, open, read};
use crate::export::health::Health;
use crate::logs::{Lease, Miss};
use crate::matcher::Lines;

/// The most that an open catches up on. It also spares the kubelet from parsing the file from its start.
const BACKLOG_LINES: i64 = 20_000;

/// What outlasts a stream, and what its follower watches while it runs.
pub struct Progress {
    pub cursor: Cursor,
    /// Since the follower last took it.
    pub usage: Usage,
    pub connected: bool,
    /// A line with no newline: the container's last words, or a line that a broken stream cut short.
    pub unfinished: Vec<u8>,
}

/// A clean end proves nothing: the instance may have died, or only the kubelet.
pub async fn follow(
    client: Client,
    lease: Lease,
    progress: Arc<Mutex<Progress>>,
    health: Arc<Health>,
) -> Result<(), Miss> {
    let since_time =
        k8s_openapi::jiff::Timestamp::from_nanosecond(progress.lock().cursor.rewind().as_nanosecond()).ok();
    let params = LogParams { follow: true, since_time, tail_lines: Some(BACKLOG_LINES), ..LogParams::default() };
    let (opened, is_previous) = open(&client, &lease.instance, params).await?;
    if is_previous == Some(true) {
        return Err(Miss::Gone);
    }
    let mut body = opened?;
    progress.lock().connected = true;

    let mut splitter = Lines::default();
    let whole_lines = read(&mut body, |chunk| {
        let progress = &mut *progress.lock();
        progress.usage.bytes += chunk.len() as u64;
        splitter.feed(chunk, |block| {
            let new = progress.cursor.advance(block);
            progress.usage.lines += memchr::memchr_iter(b'\n', new).count() as u64;
            if !new.is_empty() {
                progress.unfinished.clear();
                lease.with(|log| {
                    log.read_until = Some(progress.cursor.newest());
                    log.feed(new);
                });
            }
        });
        if progress.cursor.take_gaps() > 0 {
            health.gaps.inc();
        }
    });
    whole_lines.await?;
    progress.lock().unfinished = last_words(splitter)?;
    Ok(())
}
