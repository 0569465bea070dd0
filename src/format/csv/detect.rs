//! Finds a CSV dialect: makes a [`Trial`] of each likely delimiter and quoting, and keeps the best.

use memchr::memmem;

use super::dumps::as_dump;
use super::grammar::{Dialect, ONE_COLUMN};
use super::trial::{Trial, USUAL_DELIMITERS};
use crate::base::rules::Rule;
use crate::format::ReadOptions;

/// These are common inside text too, so they need stronger evidence.
const RARE_DELIMITERS: [u8; 6] = *b"\x01\x1F^~: ";
/// Excel may save every one of its columns, though they are empty.
const EXCEL_WIDTH: usize = 16_384;

/// The best reading under one delimiter. The usual quoting stands unless another gives a more even table.
fn settle_quoting<'a>(base: Dialect, bytes: &'a [u8], is_last: bool, options: &ReadOptions) -> Trial<'a> {
    let mut best = Trial::new(base, bytes, is_last);
    let seen = &bytes[..best.ends.last().map_or(bytes.len(), |&end| bytes.len().min(end + 4096))];
    let holds =
        |parts: &[&[u8]]| memchr::memchr(parts[0][0], seen).is_some() && memmem::find(seen, &parts.concat()).is_some();
    let delimiter = best.dialect.delimiter.clone();
    let opens_a_field =
        |at: usize| at == 0 || matches!(seen[at - 1], b'\n' | b'\r') || seen[..at].ends_with(&delimiter);
    if options.quote.is_none() && memchr::memchr_iter(b'\'', seen).any(opens_a_field) {
        let with_escape =
            |escape| Trial::new(Dialect { quote: Some(b'\''), escape, ..best.dialect.clone() }, bytes, is_last);
        let mut other = with_escape(best.dialect.escape);
        if options.escape.is_none() && holds(&[b"\\'"]) {
            let escaped = with_escape(Some(b'\\'));
            if escaped.evenness() > other.evenness() {
                other = escaped;
            }
        }
        let is_common =
            memchr::memchr_iter(b'\'', seen).filter(|&at| opens_a_field(at)).count() * 2 >= best.grid.rows.len();
        let keeps_rows = (is_common || other.flawed_rows * 4 <= other.grid.rows.len())
            && other.grid.rows.len() * 10 >= best.grid.rows.len() * 7;
        let is_wrapped = (best.has_column_wrapped_in(b'\'') || best.has_row_wrapped_in(b'\''))
            && !memchr::memchr_iter(b'"', seen).any(opens_a_field);
        if other.evenness() > best.evenness() && (keeps_rows || other.is_flawless())
            || other.evenness() >= best.evenness() && is_wrapped
        {
            best = other;
        }
    }
    if options.delimiter.is_none() && delimiter != b" " && best.is_padded_throughout() {
        best = Trial::new(Dialect { padded: true, ..best.dialect }, bytes, is_last);
    }
    // Columns that are lined up with runs of spaces.
    if options.delimiter.is_none() && delimiter == b" " && (holds(&[b"  "]) || holds(&[b"\n "])) {
        let aligned = Trial::new(Dialect { padded: true, ..best.dialect.clone() }, bytes, is_last);
        // Single spaces with empty fields between them give even rows only as they stand.
        if aligned.evenness() >= best.evenness() {
            best = aligned;
        }
    }
    let quote = [best.dialect.quote.unwrap_or(b'"')];
    let is_perfect = best.is_flawless();
    let escaped = options.escape.is_none() && !is_perfect && (holds(&[b"\\", &quote]) || holds(&[b"\\", &delimiter]));
    let padded = options.delimiter.is_none() && !is_perfect && delimiter != b" " && holds(&[b" ", &quote]);
    for (wanted, escape, padded) in [(escaped, Some(b'\\'), false), (padded, None, true)] {
        if wanted {
            let other = Trial::new(
                Dialect {
                    escape: escape.or(best.dialect.escape),
                    padded: padded || best.dialect.padded,
                    ..best.dialect.clone()
                },
                bytes,
                is_last,
            );
            if other.evenness() > best.evenness() && other.flawed_rows <= best.flawed_rows {
                best = other;
            }
        }
    }
    as_dump(&best, bytes, is_last, options).unwrap_or(best)
}

/// What is known of a file's dialect beside its bytes.
#[derive(Clone, Copy)]
pub struct Hints<'a> {
    /// That of the config, or of the file's own `sep=` line.
    pub delimiter: Option<&'a [u8]>,
    pub extension: &'a str,
    pub options: &'a ReadOptions,
}

pub fn detect<'a>(bytes: &'a [u8], is_last: bool, Hints { delimiter, extension, options }: Hints) -> Trial<'a> {
    let with = |delimiter: &[u8]| {
        let quote = options.quote.unwrap_or(Some(b'"')).filter(|quote| !delimiter.contains(quote));
        let dialect = Dialect {
            delimiter: delimiter.to_vec(),
            quote,
            escape: options.escape.flatten().filter(|&escape| Some(escape) != quote),
            is_dump: false,
            has_null_mark: options.follows(Rule::Backslashes),
            padded: false,
            has_guards: !options.keeps_guards,
            universal_newlines: !options.keeps_carriage_returns,
            comment: options.shape.comment_prefix.clone(),
            most_cells: options.limits.columns.max(EXCEL_WIDTH).saturating_add(1),
        };
        settle_quoting(dialect, bytes, is_last, options)
    };
    if let Some(delimiter) = delimiter {
        return with(delimiter);
    }
    let is_free = |byte: &u8| ![options.quote.flatten(), options.escape.flatten()].contains(&Some(*byte));
    let first_line = &bytes[..memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())];
    if matches!(extension, "tsv" | "tab") && options.follows(Rule::TsvTabs) && is_free(&b'\t') {
        let trial = with(b"\t");
        if trial.is_flawless() {
            return trial;
        }
    }
    let mut in_first_line =
        USUAL_DELIMITERS.into_iter().filter(is_free).filter(|&byte| memchr::memchr(byte, first_line).is_some());
    // Most files are settled here, at the cost of one reading.
    if let (Some(only), None) = (in_first_line.next(), in_first_line.next()) {
        let trial = with(&[only]);
        if trial.is_flawless() && !trial.splits_quoted_words() {
            return trial;
        }
    }
    let one_column = with(ONE_COLUMN);
    let candidates = USUAL_DELIMITERS
        .into_iter()
        .chain(RARE_DELIMITERS)
        .filter(is_free)
        .filter(|&byte| memchr::memchr(byte, bytes).is_some());
    let scored = candidates
        .map(|byte| with(&[byte]))
        .filter(|trial| trial.is_credible(&one_column))
        .map(|trial| (trial.score(extension), trial));
    scored.reduce(|best, other| if other.0 > best.0 { other } else { best }).map_or(one_column, |(_, trial)| trial)
}
