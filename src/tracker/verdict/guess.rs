//! With no exit to go by: whether a log ends as that of a dying process does.

use super::Sighting;
use super::blame::Evidence;
use super::suspects::{Window, is_terminal};
use crate::matcher::{Finding, Severity};
use crate::model::{Cause, Runtime};

/// What supervisors, wrappers and programs themselves print once it is all over, in lower case.
const FAREWELLS: &[&str] = &[
    "exiting",
    "exited with",
    "exit code",
    "exit status",
    "aborting",
    "npm err",
    "elifecycle",
    "command failed",
    "terminated by signal",
    "startup failed",
    "initialization failed",
    "fatal errors found",
    "failed to start",
    "app crashed",
    "will exit",
];
/// How many lines may follow a report that ends in a farewell.
const FAREWELL_LINES: u64 = 20;

impl Evidence<'_> {
    pub fn guess(&mut self) -> Option<Sighting> {
        let died = self.suspects.held.iter().any(|finding| match finding.severity {
            Severity::Terminal => finding.certain || self.ends_log(finding),
            // Only Rust can be built to end the process when any thread panics.
            Severity::Thread => {
                (finding.runtime == Some(Runtime::Rust) || is_terminal(finding)) && self.ends_log(finding)
            }
            _ => self.ends_log(finding),
        });
        if died {
            return self.take_terminal().or_else(|| self.take_fatal()).map(|finding| self.sighting(&finding));
        }
        // A live program's log may well end with an error, so it takes more than that.
        let error = self.suspects.errors().next().filter(|error| Window::LAST_ERROR.holds(error, self.end))?;
        let is_last = self.matcher.lines_after(error.span().1).next().is_none();
        let gave_up = (error.certain && is_last)
            || (self.ends_log(error) && self.matcher.lines_after(0).take(1).any(is_farewell));
        gave_up.then(|| match self.last_exception() {
            Some(exception) => self.sighting(&exception),
            None => self.unexplained(self.parting(), Cause::Exit, 1),
        })
    }

    fn ends_log(&self, finding: &Finding) -> bool {
        let after = || self.matcher.lines_after(finding.span().1);
        after().count() <= if finding.certain { 3 } else { 0 }
            || (self.end.index <= finding.span().1 + FAREWELL_LINES && after().any(is_farewell))
    }
}

fn is_farewell(line: &str) -> bool {
    let line = line.to_lowercase();
    FAREWELLS.iter().any(|words| line.contains(words)) && !line.contains("code 0")
}
