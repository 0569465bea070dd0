//! Splits a name into its words and numbers.

/// A run of letters or of digits, and what stands between it and the run before.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub gap: &'a str,
    pub text: &'a str,
    pub is_number: bool,
    pub is_first: bool,
}

/// Such as a part of a UUID. It counts as one number.
fn is_identifier(text: &str) -> bool {
    let changes = text.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    text.bytes().all(|byte| byte.is_ascii_hexdigit()) && changes.count() >= 2
}

pub fn runs_of(text: &str) -> Vec<Run<'_>> {
    let (mut runs, mut rest) = (Vec::with_capacity(8), text);
    while let Some(start) = rest.find(char::is_alphanumeric) {
        let (gap, onward) = rest.split_at(start);
        let whole = &onward[..onward.find(|c: char| !c.is_alphanumeric()).unwrap_or(onward.len())];
        let is_identifier = (!gap.is_empty() || runs.is_empty()) && is_identifier(whole);
        let len = if is_identifier { whole.len() } else { first_run_len(whole) };
        let is_number = is_identifier || whole.starts_with(char::is_numeric);
        runs.push(Run { gap, text: &onward[..len], is_number, is_first: runs.is_empty() });
        rest = &onward[len..];
    }
    runs
}

/// A run ends where digits meet letters, and before the capital in `salesFinal`.
fn first_run_len(text: &str) -> usize {
    let pairs = text.chars().zip(text.char_indices().skip(1));
    for (before, (at, after)) in pairs {
        if before.is_numeric() != after.is_numeric() || before.is_lowercase() && after.is_uppercase() {
            return at;
        }
    }
    text.len()
}
