//! The rules that turn an exit and the end of its log into a verdict.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::suspects::{Moment, SAME_DEATH_LINES, Suspects, Window, is_sequel, is_terminal};
use super::{Inquest, Sighting};
use crate::matcher::{Finding, Framing, Matcher, Rules, Severity};
use crate::model::{Cause, Circumstance, Exit, Fingerprint};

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
        if let Some(finding) = self.last_exception().or_else(|| note.as_ref()?.last_exception()) {
            return Some(self.sighting(&finding));
        }
        // A message that the program left on purpose says more than its log. One that the kubelet copied does not.
        let copied =
            self.matcher.lines_after(0).next().zip(message).is_some_and(|(last, all)| all.contains(last.trim()));
        let mut finding = note.filter(|_| !copied).map_or_else(|| self.parting(), |note| note.parting());
        if finding.is_mute() {
            finding.introduce(&format!("exited with code {} and left no log", exit.code));
        }
        Some(self.unexplained(finding, Cause::Exit, exit.code))
    }

    fn take_last(&mut self, wanted: impl Fn(&Finding) -> bool) -> Option<Finding> {
        let at = self.suspects.held.iter().rposition(wanted)?;
        Some(self.suspects.held.remove(at))
    }

    pub(super) fn take_terminal(&mut self) -> Option<Finding> {
        let sure = self.take_last(|finding| finding.severity == Severity::Terminal);
        let mut finding = sure.or_else(|| self.take_last(is_terminal))?;
        // A panic while unwinding, or a parent that fails because its child has. With no exit to go by, each may
        // just as well be a crash of its own.
        let is_first = |earlier: &Finding| earlier.certain && is_sequel(earlier, &finding, 2);
        if !self.suspects.from_text
            && let Some(first) = self.take_last(is_first)
        {
            finding = first.with_sequel(&finding);
        }
        Some(self.with_kin(finding))
    }

    /// The last fatal record or thread's panic.
    pub(super) fn take_fatal(&mut self) -> Option<Finding> {
        let finding = self.take_last(|finding| finding.certain).or_else(|| self.take_last(|_| true))?;
        let mut finding = self.with_kin(finding);
        if !finding.has_frames() {
            // A fatal record may say no more than that the program is giving up, or may have been survived.
            let is_near = |error: &&Finding| is_sequel(error, &finding, 2);
            if let Some(error) = self.suspects.errors().find(is_near) {
                finding.mention("", error);
            }
            if !finding.certain && finding.severity == Severity::Fatal && finding.cause == Cause::Fatal {
                finding.mention("", &self.matcher.last_lines(finding.span().1));
            }
        }
        Some(finding)
    }

    /// Joins the other reports of the same death. When threads fail in a row, or fatal records come in a row, the first
    /// gives the reason.
    fn with_kin(&mut self, mut finding: Finding) -> Finding {
        let is_kin = |other: &Finding, finding: &Finding| match other.severity {
            Severity::Thread => is_sequel(other, finding, SAME_DEATH_LINES),
            severity => severity == Severity::Fatal && finding.severity == severity && is_sequel(other, finding, 3),
        };
        while let Some(other) = self.take_last(|other| is_kin(other, &finding)) {
            finding =
                if other.span() < finding.span() { other.with_sequel(&finding) } else { finding.with_sequel(&other) };
        }
        self.with_reason(finding)
    }

    /// An exception that was caught and logged, if the log ends with it.
    pub(super) fn last_exception(&self) -> Option<Finding> {
        let error = self.suspects.errors().find(|error| error.is_exception())?;
        let is_last =
            Window::LAST_MOMENTS.holds(error, self.end) && self.matcher.lines_after(error.span().1).count() <= 3;
        let mut error = is_last.then(|| error.clone())?;
        error.mention("", &self.matcher.last_lines(error.span().1));
        Some(error)
    }

    /// An echo says that something failed. The exception logged just before it says what.
    fn with_reason(&self, finding: Finding) -> Finding {
        let is_reason = |error: &&Finding| error.is_exception() && is_sequel(error, &finding, SAME_DEATH_LINES);
        let reason = self.suspects.errors().find(is_reason);
        match reason {
            Some(reason) if finding.echo => reason.clone().with_sequel(&finding),
            _ => finding,
        }
    }

    /// The last error, with those directly before it.
    fn last_error(&self) -> Option<Finding> {
        let mut recent = self.suspects.errors().filter(|error| Window::LAST_ERROR.holds(error, self.end));
        let mut last = recent.next()?.clone();
        for earlier in recent {
            if !is_sequel(earlier, &last, 2) {
                break;
            }
            last = earlier.clone().with_sequel(&last);
        }
        Some(last)
    }

    /// The last error and whatever was said after it, or failing that the last lines.
    pub(super) fn parting(&self) -> Finding {
        let Some(mut error) = self.last_error() else { return self.matcher.last_lines(0) };
        error.mention("", &self.matcher.last_lines(error.span().1));
        error
    }

    pub(super) fn sighting(&self, finding: &Finding) -> Sighting {
        Sighting { bug: finding.bug(self.rules), time: finding.time(), line: finding.line() }
    }

    /// A crash that no finding accounts for. Last lines vary, so they describe it but do not name it.
    pub(super) fn unexplained(&self, description: Finding, cause: Cause, mark: impl std::fmt::Display) -> Sighting {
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
