//! What varies from one name of a series to the next: numbers, months, weekdays, identifiers and `key=value` folders.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use fancy_regex::Regex;

use crate::base::paths::split_path;
use crate::input::split_name;
use crate::table::{Marking, plain_path};

const MONTH: &str = "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|\
                     oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
/// Those of German, French and Spanish that English lacks.
const OTHER_MONTH: &str = "(?i:januar|februar|m(?:ä|ae)rz|mai|juni|juli|oktober|dezember|janvier|f[ée]vrier|mars|avril|juin|\
                           juillet|ao[ûu]t|septembre|octobre|novembre|d[ée]cembre|enero|febrero|marzo|abril|mayo|junio|\
                           julio|agosto|septiembre|octubre|noviembre|diciembre)";

const WEEKDAY: &str = "(?i:(?:mon|tues|wednes|thurs|fri|satur|sun)day)";
const ORDINAL: &str = "[0-9]+(?i:st|nd|rd|th)";

static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let id = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}";
    // A word starts after any other character, or at a capital within camel case.
    let month = format!(r"(?:(?<!\pL)|(?<=\p{{Ll}})(?=\p{{Lu}}))(?:{MONTH}|{OTHER_MONTH})(?!\pL)");
    let days = format!(r"(?<!\pL)(?<weekday>{WEEKDAY})(?!\pL)|(?<ordinal>{ORDINAL})(?!\pL)");
    Regex::new(&format!(r"(?<id>{id})|(?<key>\w+=)[^/]+/|(?<month>{month})|{days}|[0-9]+")).expect("a valid pattern")
});
static HAS_OTHER_MONTH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"(?<!\pL){OTHER_MONTH}(?!\pL)")).expect("a valid pattern"));
static HAS_YEAR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"20[0-4]\d").expect("a valid pattern"));

/// A part of a name that varies, and the pattern for it.
struct Part {
    span: Range<usize>,
    pattern: String,
}

/// Whether a run of letters and digits is no word, date or code that a person chose.
fn looks_random(token: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let runs = || token.as_bytes().chunk_by(|a, b| class(a) == class(b));
    let has_word = runs().any(|run| run.len() >= 5 && !run[0].is_ascii_digit());
    let has_digit = token.bytes().any(|byte| byte.is_ascii_digit());
    let is_jumbled = runs().count() * 2 > token.len() || has_digit && runs().count() >= 4 && !has_word;
    let is_unspeakable = !has_digit
        && token.len() >= 8
        && token.bytes().filter(|byte| b"aeiouyAEIOUY".contains(byte)).count() * 7 < token.len();
    token.len() >= 6 && (is_jumbled || is_unspeakable) && !HAS_YEAR.is_match(token).unwrap_or(false)
}

fn varying_parts(text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    for found in VARYING.captures_iter(text).flatten() {
        let pattern = match found.name("key") {
            Some(key) => format!("{}[^/]+/", key.as_str()),
            None if found.name("id").is_some() => "[0-9a-f-]+".to_owned(),
            None if found.name("month").is_some() => MONTH.to_owned(),
            None if found.name("weekday").is_some() => WEEKDAY.to_owned(),
            None if found.name("ordinal").is_some() => ORDINAL.to_owned(),
            None => r"\d+".to_owned(),
        };
        parts.extend(found.get(0).map(|whole| Part { span: whole.range(), pattern }));
    }
    let mut start = 0;
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let token = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let span = start..start + token.len();
        let is_known = parts.iter().any(|part| part.span.start <= span.start && span.end <= part.span.end);
        // A random run that is the whole name would match any name.
        if !is_known && token.len() < text.len() && looks_random(token) {
            parts.retain(|part| part.span.end <= span.start || span.end <= part.span.start);
            parts.push(Part { span, pattern: format!("{RANDOM}{{{}}}", token.len()) });
        }
        start += piece.len();
    }
    parts.sort_by_key(|part| part.span.start);
    parts
}

pub const RANDOM: &str = "[0-9A-Za-z]";

pub fn escape(text: &str) -> String {
    regex::escape(text).replace("\\-", "-")
}

/// A pattern for the texts that differ from this one only in what varies.
pub fn template(text: &str) -> String {
    let (mut pattern, mut from) = (String::new(), 0);
    for part in varying_parts(text) {
        pattern += &escape(&text[from..part.span.start]);
        pattern += &part.pattern;
        from = part.span.end;
    }
    pattern + &escape(&text[from..])
}

/// The extension stays as it is.
fn template_of_stem(path: &str) -> String {
    let (folders, name) = split_path(path);
    let stem = split_name(name).0;
    template(folders) + &template(stem) + &escape(&name[stem.len()..])
}

/// The same for a file and its variants.
pub fn path_template(path: &str) -> String {
    template_of_stem(&plain_path(path, Marking::Sure))
}

/// Stands in a path for a name that may be any. No path holds it.
pub const ANY_NAME: &str = "\0";

/// For a path with [`ANY_NAME`] in it.
pub fn open_template(path: &str) -> String {
    path_template(path).replace(ANY_NAME, "[^/]+")
}

/// For an entry that takes no variants. A path that is among `patterns` by itself stays so.
pub fn strict_template(path: &str, patterns: &BTreeSet<String>) -> String {
    if patterns.contains(&escape(path)) { escape(path) } else { template_of_stem(path) }
}

/// Where some month of a series is not English, any word will do for a month.
pub fn allow_other_months<'a>(pattern: String, mut names: impl Iterator<Item = &'a str>) -> String {
    if names.any(|name| HAS_OTHER_MONTH.is_match(name).unwrap_or(false)) {
        pattern.replace(MONTH, r"\pL+")
    } else {
        pattern
    }
}

/// Whether a name carries a date, a month or a long number.
pub fn is_numbered(name: &str) -> bool {
    varying_parts(name).iter().any(|part| part.span.len() >= 4 || part.pattern == MONTH)
}

/// The words of a name that do not vary.
pub fn steady_words(text: &str) -> String {
    let (mut steady, mut from) = (String::new(), 0);
    for Part { span, .. } in varying_parts(text) {
        // A short number that touches a letter is part of a word, as in q1 or b2b.
        let is_in_word = span.len() < 3 && text[..span.start].ends_with(|c: char| c.is_alphabetic() && c != 'T');
        if !is_in_word {
            steady += &text[from..span.start];
            steady.push(' ');
            from = span.end;
        }
    }
    let steady = (steady + &text[from..]).to_lowercase();
    // T and Z are what is left of a timestamp.
    let words = steady.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "t" | "z"));
    words.collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_varies_leaves_a_name() {
        for (name, steady) in [
            ("Sales January 2026", "sales"),
            ("SalesJan2026", "sales"),
            ("Umsatz_März_2026", "umsatz"),
            ("marketing_decisions", "marketing_decisions"),
            ("trail_20260101T0800Z_ZrVnKqWpTsLmBcXd", "trail"),
            ("sales Monday 2nd March", "sales"),
            ("export-9f3a7c1e", "export"),
            ("eu_CustomerOrders", "eu_customerorders"),
            ("x_rev2026q1", "x_rev_q1"),
        ] {
            assert_eq!(steady_words(name), steady);
        }
    }
}
