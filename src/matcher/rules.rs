//! The user's own rules, and all that matchers share.

use std::sync::Arc;

use anyhow::{Context, Result};
use regex::bytes::{Regex, RegexSet, RegexSetBuilder};
use serde::{Deserialize, Deserializer, de};

use super::prefilter::Prefilter;
use super::stack::Frame;
use super::text::printable;
use super::{Finding, Severity, redact};
use crate::config::or_default;
use crate::model::Cause;

/// The `rules` section of the configuration file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct UserRules {
    #[serde(deserialize_with = "or_default")]
    patterns: Vec<UserPattern>,
    #[serde(deserialize_with = "or_default")]
    ignore: Vec<Expression>,
    #[serde(deserialize_with = "or_default")]
    redact: Vec<Expression>,
    #[serde(deserialize_with = "or_default")]
    skip_frames: Vec<Expression>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct UserPattern {
    r#match: Expression,
    r#type: PatternType,
    cause: Option<Cause>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum PatternType {
    Crash,
    Recovered,
    Error,
}

/// A regular expression that is checked as it is read, so that the error can give its line.
#[derive(Debug)]
struct Expression(Regex);

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Expression;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a regular expression")
            }

            fn visit_str<E: de::Error>(self, source: &str) -> Result<Expression, E> {
                let regex = Regex::new(source).map_err(|error| {
                    let error = error.to_string();
                    let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    E::custom(format!("`{source}` is not a regular expression: {reason}"))
                })?;
                if regex.is_match(b"") {
                    return Err(E::custom(format!("`{source}` matches empty text, and so every line")));
                }
                Ok(Expression(regex))
            }
        }
        deserializer.deserialize_string(Visitor)
    }
}

/// Built once and shared by every log.
pub struct Rules {
    pub(super) prefilter: Prefilter,
    patterns: Option<RegexSet>,
    meanings: Vec<(Severity, Cause)>,
    ignore: Option<RegexSet>,
    redact: Vec<Regex>,
    skip_frames: Option<RegexSet>,
}

impl Rules {
    pub fn new(user: &UserRules) -> Result<Arc<Self>> {
        let meaning = |pattern: &UserPattern| match pattern.r#type {
            PatternType::Crash => (Severity::Terminal, pattern.cause.unwrap_or(Cause::Fatal)),
            PatternType::Recovered => (Severity::Recovered, pattern.cause.unwrap_or(Cause::Panic)),
            PatternType::Error => (Severity::Error, pattern.cause.unwrap_or(Cause::Exit)),
        };
        Ok(Arc::new(Self {
            prefilter: Prefilter::new()?,
            patterns: set(user.patterns.iter().map(|pattern| &pattern.r#match)).context("rules.patterns")?,
            meanings: user.patterns.iter().map(meaning).collect(),
            ignore: set(user.ignore.iter()).context("rules.ignore")?,
            redact: user.redact.iter().map(|expression| expression.0.clone()).collect(),
            skip_frames: set(user.skip_frames.iter()).context("rules.skipFrames")?,
        }))
    }

    pub(super) fn has_patterns(&self) -> bool {
        self.patterns.is_some()
    }

    /// What the first of the user's patterns that matches the line makes of it.
    pub(super) fn meaning_of(&self, line: &str) -> Option<(Severity, Cause)> {
        let patterns = self.patterns.as_ref().filter(|patterns| patterns.is_match(line.as_bytes()))?;
        patterns.matches(line.as_bytes()).iter().next().map(|first| self.meanings[first])
    }

    pub(super) fn ignores(&self, finding: &Finding) -> bool {
        self.ignore.is_some()
            && matches_any(&self.ignore, &[finding.trace.first_line(), &finding.headline, &finding.message])
    }

    pub(super) fn skips(&self, frame: &Frame) -> bool {
        matches_any(&self.skip_frames, &[&frame.function, &frame.file])
    }

    /// Makes any text safe to show: no secrets, and no control characters but newlines and tabs.
    pub fn redact(&self, text: &str) -> String {
        // Colour codes go first, escaped ones too, so that none can hide a secret by splitting its name.
        let text = if text.contains(r"\u001b[") { &text.replace(r"\u001b[", "\x1b[") } else { text };
        redact::redact(&printable(text), &self.redact)
    }
}

fn set<'a>(expressions: impl ExactSizeIterator<Item = &'a Expression>) -> Result<Option<RegexSet>, regex::Error> {
    (expressions.len() > 0).then(|| RegexSetBuilder::new(expressions.map(|each| each.0.as_str())).build()).transpose()
}

fn matches_any(set: &Option<RegexSet>, texts: &[&str]) -> bool {
    set.as_ref().is_some_and(|set| texts.iter().any(|text| set.is_match(text.as_bytes())))
}
