//! Turns log bytes into findings.
//!
//! ```text
//! lines ─► prefilter ─► framing ─► assembly (record, runtime) ─► finding ─► bug (fingerprint, redact)
//! ```
//!
//! Most lines stop at the prefilter. Nothing here owns a socket or a clock.

mod assembly;
mod bug;
mod excerpt;
mod finding;
mod fingerprint;
mod framing;
mod last_words;
mod lines;
mod mask;
mod prefilter;
mod reader;
mod recent;
mod record;
mod redact;
mod report;
mod rules;
mod runtime;
mod stack;
mod stream;
mod text;

pub use finding::{Finding, Severity};
pub use framing::{Framing, source_prefix};
pub use lines::Lines;
pub use mask::mask;
pub use rules::{Rules, UserRules};
pub use stream::Matcher;
pub use text::printable;

/// Receives each finding as it is completed. They are boxed, being large and much passed around.
pub type Emit<'a> = dyn FnMut(Box<Finding>) + 'a;

/// The most of one line that is read, in bytes.
pub const MAX_LINE: usize = 64 * 1024;
/// The longest trace in a bug, in bytes.
pub const MAX_TRACE: usize = 16 * 1024;
/// The longest summary in a bug, in bytes.
pub const MAX_SUMMARY: usize = 512;
/// The longest culprit in a bug, in bytes.
pub const MAX_CULPRIT: usize = 256;
/// The most of one line that is kept, for a trace or a message.
const MAX_KEPT_LINE: usize = 2 * 1024;
