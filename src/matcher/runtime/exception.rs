//! What the runtimes with exceptions have in common: a line that names one, its frames, and then its causes.

use super::{Opened, Opening, Reader, Step};
use crate::matcher::finding::kept;
use crate::matcher::record;
use crate::matcher::stack::{Frame, Origin, Stack};
use crate::matcher::text::Text;
use crate::matcher::{Finding, Severity};
use crate::model::Cause;

/// Splits a line where it names an exception: `java.io.IOException: …`, `TypeError [CODE]: …`, `Net::ReadError (…)`.
pub fn split(line: &str) -> Option<(&str, &str)> {
    if !line.contains_any(&["Error", "Exception"]) {
        return None;
    }
    let mut start = 0;
    for word in line.split(' ').take(24) {
        let (name, after) = (word.trim_start_matches(['[', '\t']), &line[start + word.len()..]);
        let bare = name.trim_end_matches(':');
        let is_name = (bare.ends_with("Error") || bare.ends_with("Exception"))
            && bare.starts_with(|c: char| !c.is_lowercase() || bare.contains('.'))
            && bare.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._$:+".contains(&byte));
        if is_name && (bare.len() < name.len() || after.is_empty() || after.starts_with_any(&[" (", " ["])) {
            return Some(line.split_at(start + word.len() - name.len()));
        }
        start += word.len() + 1;
    }
    None
}

/// The type that an exception's line starts with.
fn kind(exception: &str) -> &str {
    exception.split([' ', '(']).next().unwrap_or_default().trim_end_matches(':')
}

/// Makes `exception`, which is `Type: message`, what the finding is about.
pub fn raise(finding: &mut Finding, exception: &str) {
    finding.set_message(exception);
    classify(finding, exception);
}

/// Notes the type that `exception` starts with.
pub fn classify(finding: &mut Finding, exception: &str) {
    finding.kind = kept(kind(exception));
    if finding.kind.contains_any(&["OutOfMemory", "NoMemory"]) {
        finding.cause = Cause::Oom;
    }
}

/// An exception that ends the process.
pub fn uncaught(exception: &str) -> Finding {
    let mut finding = Finding::death(Cause::Exception, "");
    raise(&mut finding, exception);
    finding
}

/// Opens a trace that nothing announced, at its first frame. Looking back from there costs nothing until it is needed,
/// whereas an exception's own line could be anything.
pub fn open_at_frame<R: Reader + Default + 'static>(
    opening: &Opening,
    frame: fn(&str) -> Option<(&str, &str)>,
) -> Option<Opened> {
    if frame(opening.before().next()?).is_some() {
        return None;
    }
    let entry = opening.before().position(record::is_entry).map_or(usize::MAX, |at| at + 1);
    let named = opening.before().take(entry).enumerate().find_map(|(at, line)| {
        split(line).filter(|(before, _)| !before.ends_with("---> ")).map(|(before, exception)| (at, before, exception))
    });
    let (at, before, exception) = named.or_else(|| Some((0, "", opening.before().next()?.trim_ascii_start())))?;
    // With no name, only the usual shape tells an exception from a thread dump or a warning.
    let plausible =
        named.is_some() || !(record::is_entry(exception) || exception.contains_any(&["State: ", "Warning"]));
    let warned = before.contains("Warning: ");

    let mut finding =
        Finding::new(if plausible && !warned { Severity::Error } else { Severity::Harmless }, Cause::Exception, "");
    if plausible {
        raise(&mut finding, exception);
    }
    if before.starts_with(char::is_alphabetic) {
        finding.headline = kept(before);
    }
    let mut reader = R::default();
    let between: Vec<_> = opening.before().take(at).collect();
    for line in between.into_iter().rev().chain([opening.line]) {
        if reader.read(line, &mut finding) == Step::Unsure {
            finding.add_detail(line);
        }
    }
    Some(Opened::new(finding, reader).reaching_back(at + 1))
}

/// The frames of an exception and of its causes, of which the last is the root.
#[derive(Default)]
pub struct Chain {
    stack: Stack,
    root: String,
    /// The exception being read has had a frame, so its message is over.
    framed: bool,
}

impl Chain {
    pub fn frame(&mut self, origin: Origin, frame: impl FnOnce() -> Frame) {
        self.framed = true;
        self.stack.push_outer(origin, frame);
    }

    pub fn is_framed(&self) -> bool {
        self.framed
    }

    pub fn caused_by(&mut self, exception: &str, finding: &mut Finding) {
        finding.stack.descend(std::mem::take(&mut self.stack));
        (self.root, self.framed) = (kept(exception), false);
    }

    /// What a line that the runtime's format has no place for is to the report.
    pub fn stray(&self, line: &str) -> Step {
        match self.framed {
            false => Step::Unsure,
            true if split(line).is_some() => Step::Over,
            true => Step::Foreign,
        }
    }

    pub fn finish(&mut self, finding: &mut Finding) {
        finding.stack.descend(std::mem::take(&mut self.stack));
        if !self.root.is_empty() {
            classify(finding, &self.root);
            finding.remark("caused by ", &self.root);
        }
    }
}
