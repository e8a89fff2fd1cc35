//! The words that every part of crashtail shares.

use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

/// Declares an enum whose variants each have one spelling, in labels, JSON and the configuration alike.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use words;

words! {
    /// What a report is about, most serious first: the `type` of an alert line.
    Kind {
        Crash = "crash",
        Recovered = "recovered",
        Error = "error",
        RestartLoop = "restart_loop",
        RestartLoopEnded = "restart_loop_ended",
    }
}

words! {
    /// Why a container died. `Exit` is a non-zero exit with nothing better known.
    Cause {
        Panic = "panic",
        Exception = "exception",
        Fatal = "fatal",
        Oom = "oom",
        Signal = "signal",
        Probe = "probe",
        StartError = "start_error",
        Exit = "exit",
    }
}

words! {
    /// The language runtime that printed a report.
    Runtime {
        Go = "go",
        Rust = "rust",
        Python = "python",
        Jvm = "jvm",
        Node = "node",
        Dotnet = "dotnet",
        Ruby = "ruby",
        Php = "php",
        Erlang = "erlang",
        Native = "native",
    }
}

/// Names a bug: the same on every node, pod, restart and rebuild.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub u64);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What went wrong and where. Its text is already redacted, bounded and free of control characters
/// (the trace keeps newlines and tabs), so it may leave the process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Bug {
    pub cause: Cause,
    pub runtime: Option<Runtime>,
    /// One line of at most 512 bytes.
    pub summary: String,
    /// `function (file:line)`, or as much of it as is known.
    pub culprit: Option<String>,
    pub fingerprint: Fingerprint,
    pub trace: String,
}

impl Bug {
    /// Nothing is known beyond the exit code, so more of the log could still say why.
    pub fn is_unexplained(&self) -> bool {
        matches!(self.cause, Cause::Exit | Cause::Signal) && self.runtime.is_none()
    }
}

/// How a container instance ended, as pod status tells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub code: i32,
    /// In whole seconds, rounded down. Unknown when judging a saved log.
    pub finished_at: Option<Timestamp>,
    pub circumstance: Circumstance,
    /// The status message: why the start failed, or the container's termination message.
    pub message: Option<String>,
}

/// What the cluster knows about an exit beyond its code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Circumstance {
    /// The process ended by itself.
    Unprompted,
    StartError,
    OomKilled,
    /// The cluster stopped it on purpose: deletion, rollout, drain, a finished Job's sidecar, a reboot.
    Excused,
    /// The kubelet killed it for failing this probe.
    ProbeKilled(Probe),
}

words! {
    /// A probe whose failure kills the container.
    Probe { Liveness = "liveness", Startup = "startup" }
}

/// The exit codes of a process that these signals ended: 128 and the signal's number.
pub const SIGKILL_EXIT: i32 = 137;
pub const SIGTERM_EXIT: i32 = 143;

words! {
    /// How a pod is doing, worst last.
    PodState { Ok = "ok", Crashed = "crashed", CannotStart = "cannot_start", Looping = "looping" }
}
