//! Results as JSON lines.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::{Entry, Output};
use crate::model::{Bug, Kind};

#[derive(Serialize)]
struct Line<'a> {
    r#type: Kind,
    #[serde(flatten)]
    bug: Bug,
    file: &'a str,
    line: u64,
    count: u64,
}

pub struct Lines<W: Write>(BufWriter<W>);

impl<W: Write> Lines<W> {
    pub fn new(out: W) -> Self {
        Self(BufWriter::with_capacity(64 * 1024, out))
    }
}

impl<W: Write + Send> Output for Lines<W> {
    fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let line =
            Line { r#type: entry.kind, bug: (entry.bug)(), file: entry.file, line: entry.line, count: entry.count };
        serde_json::to_writer(&mut self.0, &line)?;
        self.0.write_all(b"\n")
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn finish(&mut self, _: usize) -> io::Result<()> {
        self.0.flush()
    }
}
