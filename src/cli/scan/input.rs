//! Finds the logs to scan, and reads their bytes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use walkdir::WalkDir;

const CHUNK: usize = 128 * 1024;
/// How often a silent pipe is reported as such.
const TICK: Duration = Duration::from_millis(500);

/// Some AMD processors copy several times slower into a buffer that starts just past a page's edge, as a large
/// allocation does.
#[repr(align(4096))]
struct Chunk([u8; CHUNK]);

pub enum Input {
    Stdin,
    File { path: PathBuf, size: u64 },
}

pub enum Piece<'a> {
    Bytes(&'a [u8]),
    /// A pipe has nothing more for now, and has had nothing for this long.
    Quiet(Duration),
}

/// The inputs that the paths stand for, each once, and a complaint for each path that stands for none.
pub fn find(paths: &[PathBuf]) -> (Vec<Input>, Vec<String>) {
    let (mut inputs, mut complaints, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    if paths.is_empty() || paths.iter().any(|path| path == Path::new("-")) {
        inputs.push(Input::Stdin);
    }
    for root in paths.iter().filter(|path| *path != Path::new("-")) {
        let mut logs = 0;
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.depth() > 0 && !(entry.file_type().is_file() && is_log(entry.path())) => {}
                Ok(entry) => {
                    logs += 1;
                    let size = entry.metadata().map_or(0, |metadata| metadata.len());
                    // `/var/log/containers` is links into `/var/log/pods`.
                    if seen.insert(fs::canonicalize(entry.path()).unwrap_or_else(|_| entry.path().to_owned())) {
                        inputs.push(Input::File { path: entry.into_path(), size });
                    }
                }
                Err(error) => {
                    logs += 1;
                    let reason = error.io_error().map_or_else(|| error.to_string(), io::Error::to_string);
                    complaints.push(format!("cannot read {}: {reason}", error.path().unwrap_or(root).display()));
                }
            }
        }
        if logs == 0 {
            complaints.push(format!("{} holds no log files", root.display()));
        }
    }
    (inputs, complaints)
}

/// A must-gather holds manifests and archives too, and those quote crashes that its logs already show.
fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    let others = "yaml yml html md tar tgz zip xz bz2 zst db png jpg pdf so tmp";
    !others.split(' ').any(|other| other == extension)
}

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "-".into(),
            Self::File { path, .. } => path.display().to_string(),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Stdin => 0,
            Self::File { size, .. } => *size,
        }
    }

    /// Passes on the input's bytes until it ends or `each` returns false.
    pub fn read(&self, progress: &ProgressBar, each: &mut dyn FnMut(Piece) -> bool) -> io::Result<()> {
        let Self::File { path, .. } = self else { return follow(io::stdin(), each) };
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return follow(file, each);
        }
        read_chunks(progress.wrap_read(file), |bytes| each(Piece::Bytes(bytes)))
    }
}

/// Reads a pipe on a thread of its own, so as to notice when it goes quiet.
fn follow(pipe: impl Read + Send + 'static, each: &mut dyn FnMut(Piece) -> bool) -> io::Result<()> {
    let (sender, chunks) = mpsc::sync_channel(4);
    let reader = thread::spawn(move || read_chunks(pipe, |bytes| sender.send(bytes.to_vec()).is_ok()));
    let (mut quiet, mut wait) = (Duration::ZERO, TICK);
    loop {
        let go_on = match chunks.recv_timeout(wait) {
            Ok(bytes) => {
                (quiet, wait) = (Duration::ZERO, Duration::ZERO);
                each(Piece::Bytes(&bytes))
            }
            Err(RecvTimeoutError::Timeout) => {
                (quiet, wait) = (quiet + wait, TICK);
                each(Piece::Quiet(quiet))
            }
            Err(RecvTimeoutError::Disconnected) => {
                return reader.join().unwrap_or_else(|_| Err(io::Error::other("the reading thread failed")));
            }
        };
        if !go_on {
            return Ok(());
        }
    }
}

fn read_chunks(source: impl Read, mut each: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    let mut source = BufReader::new(source);
    let unpacked: Box<dyn Read> = match source.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(source)),
        _ => Box::new(source),
    };
    // PowerShell's `>` saves a log as UTF-16.
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpacked);
    let chunk = &mut Box::new(Chunk([0; CHUNK])).0;
    loop {
        match text.read(chunk) {
            Ok(length) if length == 0 || !each(&chunk[..length]) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}
