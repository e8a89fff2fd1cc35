//! How a finding becomes a bug that may leave the process: redacted, bounded and summarised.

use super::finding::JOINT;
use super::stack::Frame;
use super::text::ellipsize;
use super::{Finding, MAX_CULPRIT, MAX_SUMMARY, MAX_TRACE, Rules};
use crate::model::Bug;

impl Finding {
    pub fn bug(&self, rules: &Rules) -> Bug {
        // A record's own caller says more than the frames of its logger.
        let caller = self.site.as_ref().filter(|_| self.kind.is_empty() && !self.stack.has_application());
        let culprit = caller.or(self.suspects(rules).first().copied()).or(self.site.as_ref()).map(Frame::to_string);
        let mut trace = rules.redact(&self.trace.render());
        ellipsize(&mut trace, MAX_TRACE);
        Bug {
            cause: self.cause,
            runtime: self.runtime,
            summary: self.summary(rules),
            culprit: culprit.map(|text| one_line(&rules.redact(&text), MAX_CULPRIT)).filter(|text| !text.is_empty()),
            fingerprint: self.fingerprint(rules),
            trace,
        }
    }

    fn summary(&self, rules: &Rules) -> String {
        let said = |text: &str| one_line(&rules.redact(text).replace(JOINT, "; "), MAX_SUMMARY);
        let (mut headline, mut body) = (said(&self.headline), said(&[self.message.as_str(), &self.detail].concat()));
        let mut remarks = said(&self.remarks);
        if headline.is_empty() && body.is_empty() {
            body = said(self.trace.first_line());
        }
        headline.truncate(headline.trim_end_matches([':', '.', ' ']).len());
        if headline.contains(&body) {
            body = std::mem::take(&mut headline);
        } else {
            // A record often ends with the message of the exception that it comes with.
            let mut tails = [0].into_iter().chain(headline.match_indices(": ").map(|(at, _)| at));
            let repeated = tails.find(|&at| body.contains(headline[at..].trim_start_matches(": ")));
            headline.truncate(repeated.unwrap_or(headline.len()));
        }
        // Each part gives way to the others only as far as its share.
        let room = |share: usize, others: usize| MAX_SUMMARY.saturating_sub(others + 2).max(MAX_SUMMARY / share);
        ellipsize(&mut headline, room(4, body.len() + remarks.len()));
        ellipsize(&mut remarks, room(3, body.len() + headline.len()));
        ellipsize(&mut body, room(3, headline.len() + remarks.len()));
        [headline.as_str(), if headline.is_empty() { "" } else { ": " }, &body, &remarks].concat()
    }
}

fn one_line(text: &str, limit: usize) -> String {
    let mut line = String::with_capacity(text.len());
    for word in text.split_ascii_whitespace() {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    ellipsize(&mut line, limit);
    line
}
