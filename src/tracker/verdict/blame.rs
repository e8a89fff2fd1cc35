//! The rules that turn an exit and the end of its log into a verdict.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::suspects::{Moment, Suspects, Window, is_sequel, is_terminal};
use super::{Inquest, Sighting};
use crate::matcher::{Finding, Framing, Matcher, Rules, Severity};
use crate::model::{Cause, Circumstance, Exit, Fingerprint, Runtime};

/// What supervisors, wrappers and programs themselves print once it is all over, in lower case.
const FAREWELLS: &[&str] = &[
    "exiting",
    "exited with",
    "exit code",
    "exit status",
    "aborting",
    "npm err",
    "npm error",
    "elifecycle",
    "command failed",
    "terminated by signal",
    "startup failed",
    "failed to start",
    "app crashed",
    "will exit",
];

/// What is known when a log has ended.
pub struct Evidence<'a> {
    pub rules: &'a Arc<Rules>,
    pub matcher: &'a Matcher,
    /// Only those recent enough to explain the exit.
    pub suspects: &'a mut Suspects,
    pub end: Moment,
}

impl Evidence<'_> {
    /// Status counts and logs explain. The first rule that applies wins.
    pub fn explain(&mut self, exit: &Exit) -> Option<Sighting> {
        let message = exit.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
        let mut note = message.filter(|_| exit.code != 0).map(|message| {
            let mut note = Inquest::new(self.rules.clone(), Framing::Plain);
            note.feed(message.as_bytes(), &mut |_, _| {});
            note
        });
        let mut note = note.as_mut().map(|note| note.gather(None, &mut |_, _| {}));

        match exit.circumstance {
            Circumstance::StartError => {
                let finding =
                    Finding::new(Severity::Terminal, Cause::StartError, message.unwrap_or("could not be started"));
                return Some(self.unexplained(finding.quoting_itself(), Cause::StartError, exit.code));
            }
            Circumstance::OomKilled => {
                // The runtime may have seen it coming, and then its trace says more than the last lines.
                let own = self.take_last(|finding| finding.cause == Cause::Oom);
                let mut finding = own.unwrap_or_else(|| self.matcher.last_lines(u64::MAX));
                finding.introduce("OOM killed: the container ran out of memory");
                return Some(self.unexplained(finding, Cause::Oom, "killed"));
            }
            _ => {}
        }
        if exit.code != 0
            && let Some(finding) = self.take_terminal().or_else(|| note.as_mut()?.take_terminal())
        {
            return Some(self.sighting(&finding));
        }
        match exit.circumstance {
            Circumstance::Excused => return None,
            Circumstance::ProbeKilled(probe) => {
                let mut finding = self.last_error().unwrap_or_else(|| self.matcher.last_lines(u64::MAX));
                finding.introduce(&format!("killed after failing its {probe} probe"));
                return Some(self.unexplained(finding, Cause::Probe, probe));
            }
            _ if exit.code == 0 => return None,
            _ => {}
        }
        if let Some(finding) = self.take_fatal().or_else(|| note.as_mut()?.take_fatal()) {
            return Some(match finding.cause {
                Cause::Exit => self.unexplained(finding, Cause::Exit, exit.code),
                _ => self.sighting(&finding),
            });
        }
        if let Some(signal) = signal_name(exit.code) {
            let mut finding = self.last_error().unwrap_or_else(|| self.matcher.last_lines(u64::MAX));
            finding.introduce(&format!("killed by {signal}"));
            return Some(self.unexplained(finding, Cause::Signal, exit.code));
        }
        // A message that the program left on purpose says more than its log. One that the kubelet copied does not.
        let copied =
            self.matcher.lines_after(0).next().zip(message).is_some_and(|(last, all)| all.contains(last.trim()));
        let mut finding = note.filter(|_| !copied).map_or_else(|| self.parting(), |note| note.parting());
        if finding.is_mute() {
            finding.introduce(&format!("exited with code {} and printed nothing", exit.code));
        }
        Some(self.unexplained(finding, Cause::Exit, exit.code))
    }

    /// With no exit to go by: whether the log ends as that of a dying process does.
    pub fn guess(&mut self) -> Option<Sighting> {
        let matcher = self.matcher;
        let is_last = |finding: &Finding| {
            let after: Vec<_> = matcher.lines_after(finding.span().1).map(str::to_lowercase).collect();
            let farewell = after.iter().any(|line| FAREWELLS.iter().any(|words| line.contains(words)));
            let near = self.end.index - finding.span().1.min(self.end.index) <= 20;
            after.len() <= if finding.certain { 3 } else { 0 } || (farewell && near)
        };
        let died = self.suspects.held.iter().any(|finding| match finding.severity {
            Severity::Terminal => finding.certain || is_last(finding),
            // Only Rust can be built to end the process when any thread panics.
            Severity::Thread => (finding.runtime == Some(Runtime::Rust) || is_terminal(finding)) && is_last(finding),
            _ => is_last(finding),
        });
        if died {
            return self.take_terminal().or_else(|| self.take_fatal()).map(|finding| self.sighting(&finding));
        }
        let error = self.suspects.errors.back().filter(|error| Window::LAST_ERROR.holds(error, self.end))?;
        let last_line = matcher.lines_after(0).next()?.to_lowercase();
        let gave_up = (error.certain && matcher.lines_after(error.span().1).next().is_none())
            || (is_last(error)
                && FAREWELLS.iter().any(|words| last_line.contains(words))
                && !last_line.contains("code 0"));
        gave_up.then(|| self.unexplained(self.parting(), Cause::Exit, 1))
    }

    fn take_last(&mut self, wanted: impl Fn(&Finding) -> bool) -> Option<Finding> {
        let at = self.suspects.held.iter().rposition(wanted)?;
        Some(self.suspects.held.remove(at))
    }

    fn take_terminal(&mut self) -> Option<Finding> {
        let sure = self.take_last(|finding| finding.severity == Severity::Terminal);
        sure.or_else(|| self.take_last(is_terminal)).map(|finding| self.with_reason(finding))
    }

    /// The last fatal record or thread's panic. Of fatal records in a row, the first gives the reason.
    fn take_fatal(&mut self) -> Option<Finding> {
        let mut finding = self.take_last(|finding| finding.certain).or_else(|| self.take_last(|_| true))?;
        while finding.severity == Severity::Fatal
            && let Some(mut earlier) =
                self.take_last(|earlier| earlier.span() < finding.span() && is_sequel(earlier, &finding, 1))
        {
            earlier.absorb(&finding);
            finding = earlier;
        }
        Some(self.with_reason(finding))
    }

    /// An echo says that something failed. The exception logged just before it says what.
    fn with_reason(&self, finding: Finding) -> Finding {
        let is_reason =
            |error: &&Finding| error.cause != Cause::Exit && error.has_frames() && is_sequel(error, &finding, 12);
        let Some(mut reason) = self.suspects.errors.iter().rfind(is_reason).filter(|_| finding.echo).cloned() else {
            return finding;
        };
        reason.absorb(&finding);
        reason
    }

    /// The last error, with those directly before it.
    fn last_error(&self) -> Option<Finding> {
        let mut recent = self.suspects.errors.iter().rev().filter(|error| Window::LAST_ERROR.holds(error, self.end));
        let mut last = recent.next()?.clone();
        for earlier in recent {
            if !is_sequel(earlier, &last, 2) {
                break;
            }
            let later = std::mem::replace(&mut last, earlier.clone());
            last.absorb(&later);
        }
        Some(last)
    }

    /// The last error and whatever was said after it, or failing that the last lines.
    fn parting(&self) -> Finding {
        let Some(mut error) = self.last_error() else { return self.matcher.last_lines(0) };
        error.append_summary(&self.matcher.last_lines(error.span().1));
        error
    }

    fn sighting(&self, finding: &Finding) -> Sighting {
        Sighting { bug: finding.bug(self.rules), time: finding.time(), line: finding.line() }
    }

    /// A crash that no finding accounts for. Last lines vary, so they describe it but do not name it.
    fn unexplained(&self, description: Finding, cause: Cause, mark: impl std::fmt::Display) -> Sighting {
        let mut sighting = self.sighting(&description);
        sighting.bug.cause = cause;
        sighting.bug.fingerprint = Fingerprint(xxh3_64(format!("{cause} {mark}").as_bytes()));
        sighting
    }
}

/// The signal behind an exit code of 128 + n, with Linux's numbers.
fn signal_name(code: i32) -> Option<String> {
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    let number = usize::try_from(code).ok()?.checked_sub(128).filter(|number| (1..=64).contains(number))?;
    Some(NAMES.get(number - 1).map_or_else(|| format!("signal {number}"), |name| format!("SIG{name}")))
}
