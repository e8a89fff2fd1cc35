//! Erlang and Elixir: processes that die under a supervisor, and the ends of the whole virtual machine.

use super::{Format, Opened, Opening, Reader, Step};
use crate::matcher::finding::kept;
use crate::matcher::record::{self, Level};
use crate::matcher::stack::{Frame, Origin};
use crate::matcher::text::Text;
use crate::matcher::{Finding, MAX_KEPT_LINE, Severity};
use crate::model::{Cause, Runtime};

pub static FORMAT: Format = Format {
    runtime: Runtime::Erlang,
    anchors: &[
        "** ",
        "=CRASH",
        "Kernel pid",
        "init terminating",
        "Runtime terminating",
        "Crash dump",
        "eheap_alloc",
        "binary_alloc",
        "ets_alloc",
        "escript: ",
        "BOOT FAILED",
    ],
    literals: &["rror", "ERRO"],
    in_records: &[" terminating", "raised an", "exit value"],
    obituaries: &[],
    open,
};

/// The modules of OTP, as prefixes, and the applications of OTP, Elixir and their usual frameworks.
const OTP: &[&str] = &["gen_", "proc_lib", "supervisor", "application", "erl", "init", "lists", "maps", "ets"];
const LIBRARIES: &[&str] =
    &["elixir", "stdlib", "kernel", "erts", "mix", "phoenix", "plug", "ecto", "ecto_sql", "cowboy", "db_connection"];

fn open(opening: &Opening) -> Option<Opened> {
    let (line, message) = (opening.line, &*opening.message);
    let mut reader = Report::default();
    let mut finding = Finding::new(Severity::Error, Cause::Exception, "").of_kind("exit");
    if line.starts_with_any(&["Kernel pid terminated", "init terminating in do_boot", "Runtime terminating during"]) {
        // Older releases print it in full as a term, and then again cut short.
        let whole = opening.before().next().filter(|term| term.starts_with_any(&["{\"Kernel pid", "{\"init term"]));
        let mut finding = Finding::death(Cause::Fatal, line).echoing(true);
        let reason = whole.and_then(|term| term.after("\",")).unwrap_or(line);
        describe(&reason[reason.find('{').unwrap_or(0)..], &mut finding);
        if let Some(whole) = whole.filter(|_| !line.ends_with(')')) {
            finding.set_message(whole);
        }
        return Some(Opened::new(finding, reader).reaching_back(whole.is_some().into()));
    } else if line.starts_with("Crash dump is being written") {
        let mut finding = Finding::death(Cause::Fatal, "").echoing(true);
        finding.add_detail(opening.before().next().unwrap_or(line));
        return Some(Opened::line(finding));
    } else if line.starts_with_any(&["eheap_alloc", "binary_alloc", "ets_alloc"]) && line.contains(": Cannot ") {
        return Some(Opened::line(Finding::death(Cause::Oom, line)));
    } else if line == "BOOT FAILED" || line.starts_with("escript: exception") {
        finding = Finding::death(Cause::Fatal, line.strip_prefix("escript: ").unwrap_or_default());
    } else if line.starts_with("** (") {
        let is_error = |line| record::parse(line).is_some_and(|record| record.level >= Level::Warning);
        let logged = !opening.follows_blank() && opening.before().take(3).any(is_error);
        if !logged || line.starts_with_any(&["** (Mix)", "** (EXIT from"]) {
            finding.severity = Severity::Terminal;
        }
        reader.read(line, &mut finding);
    } else if line.starts_with_any(&["=ERROR REPORT=", "=CRASH REPORT="]) {
        reader.read(line, &mut finding);
    } else if is_death(message) && opening.record.map_or(line.starts_with("** "), |_| !opening.is_aside()) {
        reader.read(message, &mut finding);
    } else {
        return None;
    }
    Some(Opened::new(finding, reader))
}

/// Whether this is how the logger says that a process has died.
fn is_death(text: &str) -> bool {
    (text.ends_with(" terminating")
        && text.contains_any(&["GenServer ", "Task ", "gen_", "Generic server", "State machine"]))
        || (text.ends_with(" raised an exception") && text.starts_with("Process "))
        || (text.ends_with(" with exit value:") && text.contains("Error in process"))
}

/// Reads an exit reason such as `{badarith,[{cart,add,2,[{file,"cart.erl"},{line,3}]},…]}`.
fn describe(reason: &str, finding: &mut Finding) {
    let is_atom =
        |word: &str| word.starts_with(|c: char| c.is_ascii_lowercase() || c == '\'') && !word.contains(['{', '}']);
    finding.kind = kept(reason.split(['{', ',', '(', '"', ')', '}']).find(|word| is_atom(word)).unwrap_or("exit"));
    let mut pieces = reason.split("[{file,");
    let mut before = pieces.next().unwrap_or_default();
    for after in pieces {
        let call = before.rsplit('{').find_map(|tuple| {
            let mut fields = tuple.splitn(3, ',').map(|field| Some(field).filter(|field| is_atom(field)));
            fields.next()?.zip(fields.next()?)
        });
        if let Some((module, function)) = call {
            let (file, line) = after.split_once("},{line,").unwrap_or_default();
            push(&[module, ":", function].concat(), file.trim_matches(['"', '\\']), line.until("}"), finding);
        }
        before = after;
    }
}

fn push(function: &str, file: &str, line: &str, finding: &mut Finding) {
    let origin = Origin::of(false, file.ends_with(".erl") && file.base_name().starts_with_any(OTP));
    finding.stack.push_outer(origin, || Frame::new(function, file).at_line(line));
}

#[derive(Default)]
struct Report {
    /// The exit reason, whose lines are being joined.
    reason: String,
    reason_follows: bool,
    /// One death gives an error report, a crash report and a supervisor's report, in this order.
    reports: usize,
}

impl Report {
    /// `(shop 1.2.0) lib/shop/cart.ex:38: Shop.Cart.add/2`, or Erlang's `in function cart:add/2 (cart.erl:3)`.
    fn read_frame(text: &str, finding: &mut Finding) -> Option<()> {
        if let Some(call) = text.after_any_prefix(&["in function ", "in call from "]) {
            let (function, place) = call.trim_ascii_start().strip_suffix(')')?.split_once(" (")?;
            let (file, line) = place.split_once(", line ").or_else(|| place.split_once(':'))?;
            push(function.until("/"), file, line, finding);
            return Some(());
        }
        let (application, rest) = text.strip_prefix('(').and_then(|rest| rest.split_once(") ")).unwrap_or(("", text));
        let (place, function) =
            rest.split_once(": ").filter(|(place, _)| place.contains_any(&[".ex:", ".exs:", ".erl:"]))?;
        let origin = Origin::of(false, LIBRARIES.contains(&application.until(" ")));
        let function = function.rsplit(' ').next().filter(|_| !function.ends_with(')')).unwrap_or(function.until("("));
        finding.stack.push_outer(origin, || Frame::new(function.until("/"), place));
        Some(())
    }
}

impl Reader for Report {
    fn read(&mut self, line: &str, finding: &mut Finding) -> Step {
        let text = line.trim_ascii_start();
        if let Some(nth) =
            ["=ERROR REPORT", "=CRASH REPORT", "=SUPERVISOR REPORT"].iter().position(|r| line.starts_with(r))
        {
            if nth < self.reports || (self.reports == 0 && finding.severity == Severity::Terminal) {
                return Step::Over;
            }
            self.reports = nth + 1;
            finding.severity = finding.severity.max(if nth == 1 { Severity::Thread } else { Severity::Error });
        } else if is_death(text) {
            if !finding.headline.is_empty() || !finding.message.is_empty() {
                return Step::Over;
            }
            (finding.severity, finding.headline) = (Severity::Thread, kept(text.trim_start_matches("** ")));
            self.reason_follows = text.ends_with(':');
        } else if let Some(thrown) = text.strip_prefix("** ").filter(|thrown| thrown.starts_with('(')) {
            if finding.message.is_empty() {
                (finding.kind, finding.message) = (kept(thrown.until(")").until(" ")), kept(thrown));
            } else if line.is_indented() {
                finding.add_detail(thrown);
            } else {
                return Step::Over;
            }
        } else if text.starts_with("** Reason for termination") {
            self.reason_follows = true;
        } else if self.reason_follows {
            self.reason_follows = !(text.is_empty() || (text.starts_with("** ") && !self.reason.is_empty()));
            if self.reason_follows && self.reason.len() < MAX_KEPT_LINE {
                self.reason.push_str(&kept(text.trim_start_matches("** ")));
            }
        } else if let Some(thrown) = text.strip_prefix("exception ").filter(|_| finding.message.is_empty()) {
            (finding.kind, finding.message) = (kept(thrown.until(":")), kept(thrown));
        } else if line.is_indented() {
            if Self::read_frame(text, finding).is_none() && !finding.has_frames() && self.reports == 0 {
                finding.add_detail(text);
            }
        } else if finding.message.is_empty() && finding.headline.is_empty() && !record::is_entry(line) {
            finding.say(text.trim_start_matches('='));
        } else if !text.starts_with_any(&["** ", "Last message", "State: ", "Function: ", "Client "]) {
            return if finding.has_frames() || self.reports > 0 || finding.certain {
                Step::Foreign
            } else {
                Step::Unsure
            };
        }
        Step::Part
    }

    fn finish(&mut self, finding: &mut Finding) {
        if !self.reason.is_empty() {
            let worded = std::mem::replace(&mut finding.message, kept(&self.reason));
            finding.stack = Default::default();
            describe(&self.reason, finding);
            finding.remark("", &worded);
        }
    }
}
