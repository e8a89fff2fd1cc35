//! Takes secrets out of text that is about to leave the process.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Captures, Regex, RegexBuilder};

const REDACTED: &[u8] = b"[redacted]";

/// A kind of secret. Its pattern is compiled the first time that one of its hints is seen, which for most is never.
struct Secret {
    /// In lower case.
    hints: &'static [&'static str],
    /// What the groups match is replaced; with no groups, all of it. Each pattern also takes a secret whose end was cut.
    pattern: &'static str,
}

const SECRETS: [Secret; 8] = [
    Secret { hints: &["private key"], pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?s:.)*?)(?:-----END|\z)" },
    // The end of a key whose first lines are gone.
    Secret { hints: &["private key"], pattern: r"((?:[A-Za-z0-9+/=]+(?:\s|\\n)+)+)-----END [A-Z ]*PRIVATE KEY" },
    Secret { hints: &["://"], pattern: r#"://(?:[^\s/:@"]*:([^\s"]*)|([\w.~%-]{16,}))@"# },
    // The DSN of Go's MySQL driver.
    Secret { hints: &["@tcp(", "@unix("], pattern: r#"\w:([^\s:"]\S*)@(?:tcp|unix)\("# },
    Secret {
        hints: &["bearer", "basic", "authorization", "cookie"],
        pattern: r#"(?ix) \b(?:authorization|cookie)[\\"']*\s*(?:=>|[:=])[\s\\"'\[]*(?:(?:bearer|basic|token)\s+)?([^\r\n"'\\\]]+)
            | \bbearer\s+([\w.~+/=-]{16,}|[a-z]*[\d_~+/=-][\w.~+/=-]*)
            | \bbasic\s+((?-i:[A-Za-z0-9+/]{2,}(?:[\d+/=]|[a-z][A-Z])[A-Za-z0-9+/=]*))"#,
    },
    Secret {
        hints: &["pass", "pwd", "secret", "token", "key", "credential", "sig"],
        pattern: r#"(?ix)
            # Errors are chained with colons too. An empty group passes over a sentence or a path that ends in such a word.
            (?: [a-z]\ (?:secret|token|credentials?|signature) | /[\w.-]*(?:password|secret|token|key|credentials) )
                :\ (?-i: [A-Za-z][a-z]{1,13}[\ :] | [A-Z][a-z]{3,13}(?m:$) ) ()
            | using\ password:\ (?:yes|no)\) ()
            | (?: (?: pass(?:word|wd|phrase)s? | [\W_]pass | pwd | secret | token | credentials? | [?&]sig | signature
                  | (?:api|access|secret|private|account|signing|encryption|license|master|auth)[_.-]?key(?:_base|_id)? )
                (?: \\*["'] )? [\ \t]* (?: => | := | [:=] | \\+u003d ) [\ \t]*
              | --[\w-]*(?:password|passwd|secret|token|api-?key) (?: \\*["'],\ ? | [\ \t]+ ) )
            (?: \\+" ( (?:[^\\\n]|\\+[^"\\\n])* )
              | b?" ( (?:[^"\\\n]|\\.)* )
              | b?' ( (?:[^'\\\n]|\\.)* )
              | ` ( [^`\n]* )
              | ( [^\s"'`\\] [^\s"&]* ) )
            | <(?:password|secret|token)> ( [^<\n]* )"#,
    },
    Secret {
        hints: &[
            "eyj", "akia", "asia", "aiza", "ya29.", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "_pat_", "glpat-", "xox",
        ],
        pattern: r"(?x) \b(?: eyJ[\w-]{8,}(?:\.[\w-]*){0,4} | (?:AKIA|ASIA)[A-Z0-9]{8,} | AIza[\w-]{12,} | ya29\.[\w.-]+
            | (?:gh[posur]_|github_pat_|glpat-|xox[abeprs]-)[\w-]{8,} )",
    },
    Secret {
        hints: &["sk-", "k_live_", "k_test_", "hvs.", "hooks.slack.com"],
        pattern: r"\bsk-[\w-]{20,}|\b[sr]k_(?:live|test)_\w{8,}|\bhvs\.[\w-]{16,}|hooks\.slack\.com/services/[\w/]+",
    },
];

static PATTERNS: [OnceLock<Option<Regex>>; SECRETS.len()] = [const { OnceLock::new() }; SECRETS.len()];

/// Finds hints; with it, which secret each belongs to.
static HINTS: LazyLock<(Option<AhoCorasick>, Vec<usize>)> = LazyLock::new(|| {
    let hints = SECRETS.iter().enumerate().flat_map(|(at, secret)| secret.hints.iter().map(move |hint| (*hint, at)));
    let (words, owners): (Vec<_>, _) = hints.unzip();
    (AhoCorasick::builder().ascii_case_insensitive(true).build(words).ok(), owners)
});

/// Redacts the built-in kinds of secret, then the user's. If a pattern cannot be built, no text gets out.
pub fn redact(text: &str, extra: &[Regex]) -> String {
    let (Some(hints), owners) = &*HINTS else { return String::new() };
    let mut hinted = [false; SECRETS.len()];
    hints.find_overlapping_iter(text).for_each(|found| hinted[owners[found.pattern().as_usize()]] = true);

    let mut text = Cow::Borrowed(text.as_bytes());
    for at in (0..SECRETS.len()).filter(|&at| hinted[at]) {
        let build = || RegexBuilder::new(SECRETS[at].pattern).unicode(false).dfa_size_limit(256 << 10).build().ok();
        let Some(pattern) = PATTERNS[at].get_or_init(build) else { return String::new() };
        replace(&mut text, pattern);
    }
    extra.iter().for_each(|pattern| replace(&mut text, pattern));

    let mut out = Vec::with_capacity(text.len());
    for run in text.chunk_by(|&a, &b| is_base64(a) == is_base64(b)) {
        out.extend_from_slice(if is_key_material(run) { REDACTED } else { run });
    }
    String::from_utf8_lossy_owned(out)
}

fn replace(text: &mut Cow<[u8]>, pattern: &Regex) {
    let replaced = pattern.replace_all(text, |found: &Captures| {
        let whole = found.get_match();
        let (mut out, mut copied) = (Vec::new(), whole.start());
        let mut groups = found.iter().skip(1).flatten().peekable();
        let ungrouped = groups.peek().is_none().then_some(whole);
        for secret in groups.chain(ungrouped).filter(|secret| !secret.is_empty()) {
            if secret.start() >= copied {
                out.extend([&text[copied..secret.start()], REDACTED].concat());
                copied = secret.end();
            }
        }
        out.extend(&text[copied..whole.end()]);
        out
    });
    if let Cow::Owned(replaced) = replaced {
        *text = Cow::Owned(replaced);
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// A line from the middle of a PEM block, whose first and last lines may not be in view. Names and paths of this length
/// have fewer capitals.
fn is_key_material(run: &[u8]) -> bool {
    run.len() >= 60
        && run.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= run.len() / 5
        && run.iter().any(u8::is_ascii_lowercase)
        && run.iter().any(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        for secret in &SECRETS {
            RegexBuilder::new(secret.pattern).unicode(false).build().unwrap();
        }
    }
}
