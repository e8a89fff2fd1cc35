//! The frames of a trace that can name a culprit.

use std::fmt;

use super::MAX_CULPRIT;
use super::text::{Text, clip};

/// How many distinct functions are kept of each origin: enough to have some left after the user's `skipFrames`.
const KEPT: usize = 16;

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Application,
    /// The standard library, loggers and dependencies: blamed only if the application is not on the stack.
    Library,
    /// The machinery of panicking itself: never blamed.
    Runtime,
}

impl Origin {
    pub fn of(is_runtime: bool, is_library: bool) -> Self {
        match (is_runtime, is_library) {
            (true, _) => Self::Runtime,
            (_, true) => Self::Library,
            _ => Self::Application,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// May be empty, as may the file.
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
    /// The function is on the stack more than once.
    pub recursive: bool,
}

impl Frame {
    /// `location` is `file`, `file:line` or `file:line:column`.
    pub fn new(function: &str, location: &str) -> Self {
        let (mut file, mut line) = (location, None);
        for _ in 0..2 {
            if let Some((before, number)) = file.split_number() {
                (file, line) = (before, number.parse().ok());
            }
        }
        let kept = |text| clip(text, 2 * MAX_CULPRIT).to_owned();
        Self { function: kept(function), file: kept(file), line, recursive: false }
    }

    pub fn at_line(self, line: &str) -> Self {
        Self { line: line.parse().ok().or(self.line), ..self }
    }

    fn is_same_function(&self, other: &Self) -> bool {
        self.function == other.function && self.file == other.file
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Go's import path says little that the package does not, unless all that the last part gives is a version.
        let path = self.function.split(['(', '[', '<', ' ', '\'']).next().unwrap_or_default();
        let is_version = |name: &str| name.strip_prefix('v').is_some_and(|name| name.until(".").is_number());
        let package = path.rmatch_indices('/').map(|(slash, _)| slash + 1).find(|&at| !is_version(&path[at..]));
        let function = &self.function[package.filter(|&at| at < path.len()).unwrap_or(0)..];
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        match (function, self.file.base_name()) {
            (function, "") => f.write_str(function),
            ("", file) => write!(f, "{file}{line}"),
            (function, file) => write!(f, "{function} ({file}{line})"),
        }
    }
}

/// Distinct frames, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    application: Vec<Frame>,
    library: Vec<Frame>,
}

impl Stack {
    /// Adds the caller of the frames so far. The frame is only built if there is room for it.
    pub fn push_outer(&mut self, origin: Origin, frame: impl FnOnce() -> Frame) {
        let Some(frames) = self.of(origin).filter(|frames| frames.len() < KEPT) else { return };
        let frame = frame();
        match frames.iter_mut().find(|known| known.is_same_function(&frame)) {
            Some(known) => known.recursive = true,
            None => frames.push(frame),
        }
    }

    /// Adds a frame that those so far have called, for traces that print the innermost last.
    pub fn push_inner(&mut self, origin: Origin, mut frame: Frame) {
        let Some(frames) = self.of(origin) else { return };
        if let Some(known) = frames.iter().position(|known| known.is_same_function(&frame)) {
            frames.remove(known);
            frame.recursive = true;
        }
        frames.truncate(KEPT - 1);
        frames.insert(0, frame);
    }

    /// Becomes the stack of a deeper cause, unless that would lose sight of the application.
    pub fn descend(&mut self, cause: Self) {
        if !cause.application.is_empty() || (self.application.is_empty() && !cause.library.is_empty()) {
            *self = cause;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.application.is_empty() && self.library.is_empty()
    }

    pub fn has_application(&self) -> bool {
        !self.application.is_empty()
    }

    /// The frames to blame, innermost first: the application's, or failing those any outside the runtime.
    pub fn suspects(&self, skipped: impl Fn(&Frame) -> bool) -> Vec<&Frame> {
        let kept = |frames| <[Frame]>::iter(frames).filter(|frame| !skipped(frame)).collect::<Vec<_>>();
        [kept(&self.application), kept(&self.library)]
            .into_iter()
            .find(|frames| !frames.is_empty())
            .unwrap_or_else(|| self.application.iter().chain(&self.library).collect())
    }

    fn of(&mut self, origin: Origin) -> Option<&mut Vec<Frame>> {
        match origin {
            Origin::Application => Some(&mut self.application),
            Origin::Library => Some(&mut self.library),
            Origin::Runtime => None,
        }
    }
}
