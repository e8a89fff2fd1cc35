//! Takes out of a message what differs between two occurrences of one bug.

/// Replaces numbers, IDs and addresses with `#`.
pub fn mask(summary: &str) -> String {
    let mut masked = String::with_capacity(summary.len());
    mask_into(&mut masked, summary);
    masked
}

pub(super) fn mask_into(out: &mut String, text: &str) {
    let bytes = text.as_bytes();
    let word_end = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let (mut copied, mut at) = (0, 0);
    while let Some(digit) = next_digit(&bytes[at..]) {
        let digit = at + digit;
        let mut start =
            bytes[at..digit].iter().rposition(|byte| !byte.is_ascii_alphanumeric()).map_or(at, |gap| at + gap + 1);
        at = word_end(digit);
        if !varies(&bytes[start..at]) {
            continue;
        }
        // The other groups of a UUID, an address or a pod's name may happen to hold no digit.
        while start > copied && matches!(bytes[start - 1], b'-' | b':') {
            let before = bytes[copied..start - 1].iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            if before < 4 || !is_group(&bytes[start - 1 - before..start - 1]) {
                break;
            }
            start -= before + 1;
        }
        while let joints @ 1..=2 =
            bytes[at..].iter().take(3).take_while(|byte| matches!(byte, b'-' | b'.' | b':')).count()
        {
            let next = &bytes[at + joints..word_end(at + joints)];
            if next.is_empty() || !(varies(next) || is_group(next)) {
                break;
            }
            at += joints + next.len();
        }
        out.extend([&text[copied..start], "#"]);
        copied = at;
    }
    out.push_str(&text[copied..]);
}

fn next_digit(text: &[u8]) -> Option<usize> {
    // No early exit within a chunk, so that it is vectorised.
    let has_digit = |chunk: &&[u8; 16]| chunk.iter().fold(false, |found, byte| found | byte.is_ascii_digit());
    let skipped = 16 * text.as_chunks().0.iter().take_while(|chunk| !has_digit(chunk)).count();
    text[skipped..].iter().position(u8::is_ascii_digit).map(|at| skipped + at)
}

/// Whether a word is a number or an ID, rather than a name such as `x509`, `utf8` or `k8s`.
fn varies(word: &[u8]) -> bool {
    if word[0].is_ascii_digit() {
        return true;
    }
    let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
    let changes = word.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    digits > 0 && (digits >= 4 || (changes >= 3 && word.len() >= 6) || is_group(word))
}

/// Hexadecimal, or a suffix from Kubernetes' alphabet for generated names, which has no vowels.
fn is_group(word: &[u8]) -> bool {
    (word.len() >= 4 && word.iter().all(u8::is_ascii_hexdigit))
        || (matches!(word.len(), 5 | 8..=10) && word.iter().all(|byte| b"bcdfghjklmnpqrstvwxz2456789".contains(byte)))
}
