//! Problems for people. The colour codes are dropped by the writer unless it is a terminal.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::AnsiColor;
use jiff::Timestamp;

use super::problem::{Problem, Symptom};
use crate::cli::terminal::{BOLD, DIM, amount, write_trace};
use crate::matcher::printable;
use crate::model::Kind;
use crate::tracker::Alert;

pub const VANISHED: &str = "If a pod or its log has gone, the trace is in the agents' own logs: \
    kubectl logs -n crashtail -l app.kubernetes.io/name=crashtail --tail=-1";
const NAMED: usize = 3;

/// What was looked at.
pub struct Scope<'a> {
    pub pods: usize,
    pub place: &'a str,
    pub fingerprint: Option<&'a str>,
    /// Problems that the fingerprint has left out.
    pub others: usize,
    /// Nothing was refused or unreachable.
    pub complete: bool,
}

pub fn write(out: &mut impl Write, problems: &[Problem], scope: &Scope, now: Timestamp) -> io::Result<()> {
    problems.iter().try_for_each(|problem| write_problem(out, problem, now))?;
    let looked_at = format!("{} in {}", amount(scope.pods, "pod"), scope.place);
    match scope.fingerprint {
        _ if !problems.is_empty() => {
            writeln!(out, "{BOLD}{}{BOLD:#} among {looked_at}.", amount(problems.len(), "problem"))?
        }
        Some(fingerprint) => writeln!(out, "No sign of bug {fingerprint} among {looked_at}. {VANISHED}")?,
        None if scope.complete => writeln!(out, "All is well: no crash or restart loop among {looked_at}.")?,
        None => writeln!(out, "No crash or restart loop in what could be read of {looked_at}.")?,
    }
    if scope.others > 0 {
        writeln!(out, "Without --fingerprint: {}.", amount(scope.others, "other problem"))?;
    }
    Ok(())
}

fn write_problem(out: &mut impl Write, problem: &Problem, now: Timestamp) -> io::Result<()> {
    let (label, colour, headline) = match &problem.latest {
        Symptom::Blocked(blocked) => {
            ("CANNOT START", AnsiColor::Red, format!("{}: {}", blocked.reason, blocked.summary))
        }
        Symptom::Alert(alert) => match alert.kind {
            Kind::Recovered => ("RECOVERED", AnsiColor::Yellow, headline(alert)),
            Kind::Error => ("LATEST ERROR", AnsiColor::Blue, alert.summary().into()),
            _ => (if problem.looping > 0 { "RESTART LOOP" } else { "CRASH" }, AnsiColor::Red, headline(alert)),
        },
    };
    let (style, (workload, container)) = (colour.on_default().bold(), problem.place());
    writeln!(
        out,
        "{style}{label}{style:#} {}/{}/{}, container {container}",
        workload.namespace, workload.kind, workload.name
    )?;
    writeln!(out, "  {BOLD}{headline}{BOLD:#}")?;

    let mut row = |name: &str, value: &str| match value {
        "" => Ok(()),
        _ => writeln!(out, "  {DIM}{name:<12}{DIM:#}{}", printable(value)),
    };
    let Symptom::Alert(alert) = &problem.latest else {
        row("pods", &some_of(&problem.pods))?;
        row("revisions", &some_of(&problem.revisions))?;
        return writeln!(out);
    };
    let bug = alert.bug.as_ref();
    row("culprit", bug.and_then(|bug| bug.culprit.as_deref()).unwrap_or_default())?;
    row("pods", &some_of(&problem.pods))?;
    row("revisions", &some_of(&problem.revisions))?;
    row("image", &alert.instance.image)?;
    let detail = match alert.exit_code {
        Some(code) => format!("exit code {code}, after {}", amount(alert.instance.restart_count, "restart")),
        None => format!("seen {} lately", amount(problem.count, "time")),
    };
    row("last seen", &format!("{} ago ({:.0}), {detail}", age(alert.time, now), alert.time))?;
    row("fingerprint", &problem.fingerprint().map(|fingerprint| fingerprint.to_string()).unwrap_or_default())?;
    match problem.log_missing {
        Some("gone") => row("log", &format!("gone, so this is from pod status alone. {VANISHED}"))?,
        Some(reason) => row("log", &format!("{reason}, so this is from pod status alone"))?,
        None => {}
    }
    row("next", problem.next.as_deref().unwrap_or_default())?;
    if let Some(bug) = bug.filter(|bug| !bug.trace.is_empty() && bug.trace != bug.summary) {
        writeln!(out)?;
        write_trace(out, bug)?;
    }
    writeln!(out)
}

fn headline(alert: &Alert) -> String {
    let cause = alert.bug.as_ref().map(|bug| format!("{}: ", bug.cause)).unwrap_or_default();
    format!("{cause}{}", alert.summary())
}

fn some_of(names: &BTreeSet<String>) -> String {
    let named = names.iter().take(NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    if names.len() > NAMED { format!("{named} and {} more", names.len() - NAMED) } else { named }
}

/// In one unit, as kubectl shows ages.
fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
