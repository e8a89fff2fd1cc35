//! Reads one instance's log as it grows, across rotations.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::generations;

/// What one turn may read, so that a busy log cannot starve the others.
const TURN_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// There was nothing to read.
    Idle,
    /// It has read all there was.
    CaughtUp,
    /// A newer file is open, but the runtime gets until the next turn to finish the old one.
    Rotating,
    Behind,
}

pub struct Reader {
    pub path: PathBuf,
    /// Held open, so that it can be drained after it is renamed or deleted.
    file: Option<File>,
    successor: Option<File>,
    skip_history: bool,
    /// Times that a whole file may have been missed.
    pub gaps: u64,
}

impl Reader {
    pub fn new(path: PathBuf, skip_history: bool) -> Self {
        Self { path, file: None, successor: None, skip_history, gaps: 0 }
    }

    pub fn turn(&mut self, buffer: &mut [u8], mut feed: impl FnMut(&[u8])) -> io::Result<Turn> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.open()?),
        };
        let mut total = 0;
        loop {
            let length = file.read(buffer)?;
            total += length;
            if length > 0 {
                feed(&buffer[..length]);
            }
            if length < buffer.len() {
                break;
            } else if total >= TURN_BYTES {
                return Ok(Turn::Behind);
            }
        }
        if self.successor.is_some() {
            self.file = self.successor.take();
            return Ok(Turn::Behind);
        }
        // A file that still grows is still the one in use, so only an idle one is looked into.
        if total > 0 {
            return Ok(Turn::CaughtUp);
        }
        let own = file.metadata()?;
        if own.len() < file.stream_position()? {
            file.rewind()?;
            return Ok(Turn::Behind);
        }
        self.successor = self.find_successor(own.ino())?;
        Ok(if self.successor.is_some() { Turn::Rotating } else { Turn::Idle })
    }

    fn open(&self) -> io::Result<File> {
        if self.skip_history {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::End(0))?;
            return Ok(file);
        }
        File::open(generations(&self.path)?.first().unwrap_or(&self.path))
    }

    fn find_successor(&mut self, own_inode: u64) -> io::Result<Option<File>> {
        // The runtime writes to the renamed file until it has been told to reopen, which an empty new one may predate.
        if !self.path.metadata().is_ok_and(|current| current.ino() != own_inode && current.len() > 0) {
            return Ok(None);
        }
        let files = generations(&self.path)?;
        let own = files.iter().position(|file| file.metadata().is_ok_and(|file| file.ino() == own_inode));
        // Files are compressed oldest first, so if ours is gone, all that remain are newer.
        self.gaps += u64::from(own.is_none());
        files.get(own.map_or(0, |own| own + 1)).map(File::open).transpose()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn drain(reader: &mut Reader, heard: &mut Vec<u8>) {
        while reader.turn(&mut [0; 16], |bytes| heard.extend(bytes)).unwrap() != Turn::Idle {}
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_byte_comes_once_through_any_rotations(steps in prop::collection::vec(0..6u8, 0..80)) {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("0.log");
            let mut writer = File::create(&path).unwrap();
            let mut reader = Reader::new(path.clone(), false);
            let (mut written, mut heard, mut renamed) = (Vec::new(), Vec::new(), false);
            for (number, step) in steps.into_iter().enumerate() {
                match step {
                    0 if renamed => (writer, renamed) = (File::create(&path).unwrap(), false),
                    0 => {
                        fs::rename(&path, folder.path().join(format!("0.log.20270105-{number:06}"))).unwrap();
                        renamed = true;
                    }
                    1 | 2 => drop(reader.turn(&mut [0; 16], |bytes| heard.extend(bytes)).unwrap()),
                    _ => {
                        let line = format!("line {number}\n");
                        writer.write_all(line.as_bytes()).unwrap();
                        written.extend(line.bytes());
                    }
                }
            }
            if !path.metadata().is_ok_and(|current| current.len() > 0) {
                fs::write(&path, "last\n").unwrap();
                written.extend(b"last\n");
            }
            drain(&mut reader, &mut heard);
            prop_assert_eq!(String::from_utf8(heard), String::from_utf8(written));
            prop_assert_eq!(reader.gaps, 0);
        }
    }

    #[test]
    fn history_is_skipped_and_a_deleted_file_is_drained() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("0.log");
        let mut writer = File::create(&path).unwrap();
        writer.write_all(b"old\n").unwrap();
        let (mut reader, mut heard) = (Reader::new(path, true), Vec::new());
        drain(&mut reader, &mut heard);
        writer.write_all(b"last words\n").unwrap();
        folder.close().unwrap();
        drain(&mut reader, &mut heard);
        assert_eq!(heard, b"last words\n");
    }
}
