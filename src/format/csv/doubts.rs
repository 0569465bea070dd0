//! What the head shows of a reading that was not taken.

use super::grammar::{Dialect, ONE_COLUMN};
use super::trial::{Trial, is_typed, looks_unsplit};
use crate::base::finding::Finding;
use crate::format::ReadOptions;
use crate::value::header::Header;
use crate::value::row::Kind;
use crate::value::votes::Votes;

pub fn doubts(trial: &Trial, options: &ReadOptions) -> Vec<Finding> {
    let Dialect { quote, escape, .. } = trial.dialect;
    let mut doubts = Vec::new();
    if options.delimiter.is_none() && trial.has_quotes_after_spaces() {
        doubts.push("quotes that follow a space are kept as text; a delimiter such as \", \" would drop both");
    }
    if options.quote.is_none() && quote != Some(b'\'') && trial.has_single_quoted_field() {
        doubts.push("single quotes around a field are kept as text; set quotechar if they are not");
    }
    if options.escape.is_none() && escape.is_none() && trial.has_only_escaping_backslashes() {
        doubts.push("backslashes are kept as text; set escapechar if they are escapes");
    }
    if options.delimiter.is_none() && trial.may_be_several_columns() {
        doubts.push(
            "it is read as one column, though its first line looks like several; set delimiter and quotechar if it is",
        );
    }
    doubts.into_iter().map(|text| Finding::warning(text, None)).collect()
}

impl Trial<'_> {
    /// Whether the first rows hold a field such as ` "a"`, whose quotes are text because of the space.
    fn has_quotes_after_spaces(&self) -> bool {
        self.has_quote_after_space(3)
            && self.texts(0..self.grid.rows.len().min(3)).any(|text| matches!(text, [b' ', b'"', .., b'"']))
    }

    /// Whether one column came out, though its name holds delimiters or is lined up with spaces.
    fn may_be_several_columns(&self) -> bool {
        let looks_split = |text: &[u8]| looks_unsplit(text) || memchr::memmem::find(text.trim_ascii(), b"  ").is_some();
        (self.dialect.delimiter == ONE_COLUMN || self.grid.rows.iter().all(|row| row.cells.len() == 1))
            && self.texts(0..self.grid.rows.len().min(1)).any(looks_split)
    }

    /// Whether the rows from `first` on each start with a name that the header has no cell for, as R writes them.
    pub fn has_row_names(&self, first: usize, header: &Header) -> bool {
        let body = first..self.grid.rows.len();
        let is_one_longer = |index| {
            let row = self.grid.row(index);
            row.cells.len() == header.len() + 1 && !row.is_empty(row.cells[0]) && !row.is_empty(row.cells[header.len()])
        };
        if first == 0
            || body.len() < 2
            || header.len() < 2
            || header.fields().any(|field| field.blank)
            || !body.clone().all(is_one_longer)
        {
            return false;
        }
        let names: std::collections::HashSet<_> =
            body.clone().filter_map(|index| self.texts(index..index + 1).next()).collect();
        // With commas, the extra field is as likely the cents of an unquoted amount, or a remark.
        let is_quoted = body.clone().all(|index| self.is_quoted(self.grid.row(index).cells[0]));
        let is_numbered = body
            .clone()
            .zip(1u32..)
            .all(|(index, nth)| self.texts(index..index + 1).next() == Some(nth.to_string().as_bytes()));
        let has_values = body.clone().all(|index| {
            let mut texts = self.texts(index..index + 1);
            !texts.next().is_some_and(is_typed) && texts.all(|text| !Votes::of(Kind::Text, text).is_text())
        });
        let stem = |index: usize| header.field(index).name.trim_end_matches(|c: char| c.is_ascii_digit());
        let names_values = stem(0) == stem(1) || is_quoted || matches!(self.dialect.delimiter[0], b'\t' | b' ');
        let is_label = ["id", "name", "key", "code"].iter().any(|word| stem(0).to_ascii_lowercase().ends_with(word));
        names.len() == body.len() && !is_label && (has_values && names_values || is_numbered && is_quoted)
    }

    /// Whether a field opens with a single quote, and it or a later one closes with one.
    fn has_single_quoted_field(&self) -> bool {
        let mut is_open = false;
        let seen = &self.grid.source[..self.ends.last().copied().unwrap_or(0)];
        memchr::memchr_iter(b'\'', seen).any(|at| at == 0 || !seen[at - 1].is_ascii_alphanumeric())
            && self.texts(0..self.grid.rows.len()).any(|text| {
                let inside = text.strip_prefix(b"'");
                is_open |= inside.is_some();
                is_open && inside.unwrap_or(text).ends_with(b"'")
            })
    }

    /// Whether there are backslashes, and each stands before something that a writer would escape.
    fn has_only_escaping_backslashes(&self) -> bool {
        let (mut rest, mut has_any) = (&self.grid.source[..self.ends.last().copied().unwrap_or(0)], false);
        while let Some(at) = memchr::memchr(b'\\', rest) {
            match rest.get(at + 1) {
                // MySQL's null.
                Some(b'N') => {}
                Some(b'n' | b't' | b'r') if self.dialect.delimiter == b"\t" => has_any = true,
                Some(next) if b"\\\"'\r\n".contains(next) || *next == self.dialect.delimiter[0] => has_any = true,
                _ => return false,
            }
            rest = &rest[at + 2..];
        }
        has_any
    }
}
