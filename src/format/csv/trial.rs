//! Reads a file's head under one dialect, and judges the table that comes out: how even its rows
//! are, and how clean its cells.

use std::ops::Range;

use super::grammar::{Dialect, Fields, Lexer};
use crate::shape::{Grid, GridRow, HEAD_ROWS};
use crate::value::row::{Cell, Flaw, Kind, Marked};
use crate::value::unguard;
use crate::value::votes::Votes;

pub const USUAL_DELIMITERS: [u8; 4] = *b",;\t|";
/// Cleanliness is judged on this many cells.
const JUDGED_CELLS: usize = 2000;
const FEW_ROWS: usize = 32;

/// The head as one dialect reads it.
pub struct Trial<'a> {
    pub dialect: Dialect,
    pub grid: Grid<'a>,
    /// Where the row after each of the grid's starts.
    pub ends: Vec<usize>,
    /// The text of each of the grid's rows.
    pub spans: Vec<Range<usize>>,
    pub flawed_rows: usize,
}

impl<'a> Trial<'a> {
    pub fn new(dialect: Dialect, bytes: &'a [u8], is_last: bool) -> Self {
        let lexer = Lexer::new(&dialect, bytes, is_last);
        let (mut specials, mut fields) = (lexer.specials(0), Fields::default());
        // Growing these from nothing is a twentieth of the work on a small file.
        fields.cells.reserve(16 * FEW_ROWS);
        let (mut rows, mut ends, mut spans) =
            (Vec::with_capacity(FEW_ROWS), Vec::with_capacity(FEW_ROWS), Vec::with_capacity(FEW_ROWS));
        let (mut flawed_rows, mut at, mut after_gap) = (0, 0, false);
        while at < bytes.len() && rows.len() < HEAD_ROWS {
            let (first_cell, is_comment) = (fields.cells.len(), lexer.is_comment(at));
            fields.flaw = Flaw::None;
            let end = match if is_comment { lexer.line(at) } else { lexer.split(at, &mut specials, &mut fields) } {
                Ok(end) => end,
                Err(_) => {
                    fields.cells.truncate(first_cell);
                    break;
                }
            };
            let span = at..end.text;
            at = end.next;
            let row = fields.row(bytes, 0..0, 0);
            let cells = &row.cells[first_cell..];
            if cells.len() < dialect.most_cells && cells.iter().all(|&cell| row.is_empty(cell)) {
                fields.cells.truncate(first_cell);
                after_gap |= !is_comment;
                continue;
            }
            flawed_rows += usize::from(fields.flaw != Flaw::None);
            rows.push(GridRow {
                cells: first_cell..fields.cells.len(),
                after_gap: std::mem::take(&mut after_gap),
                marked: Marked::No,
            });
            ends.push(at);
            spans.push(span);
        }
        let grid = Grid {
            source: bytes,
            scratch: fields.scratch,
            cells: fields.cells,
            rows,
            is_whole: is_last && at >= bytes.len(),
        };
        Self { dialect, grid, ends, spans, flawed_rows }
    }

    fn widths(&self) -> impl Iterator<Item = usize> + Clone {
        self.grid.rows.iter().map(|row| row.cells.len())
    }

    /// The commonest width above one, and how many rows have it.
    pub fn usual_width(&self) -> (usize, usize) {
        let mut widths: Vec<usize> = self.widths().filter(|&width| width > 1).collect();
        widths.sort_unstable();
        widths.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count).unwrap_or((1, 0))
    }

    pub fn is_flawless(&self) -> bool {
        let first = self.widths().next().unwrap_or(0);
        self.flawed_rows == 0 && first > 1 && self.widths().all(|width| width == first)
    }

    /// From 0 to 1: how alike the rows are. Lines above the first wide row may be titles, and count little.
    pub fn evenness(&self) -> f64 {
        let (width, count) = self.usual_width();
        let titles = self.widths().take_while(|&width| width == 1).count();
        let ragged = self.widths().filter(|&other| other > 1 && other != width).count();
        let rows = (self.grid.rows.len() - titles) as f64 + 0.3 * titles as f64;
        let even = if width == 1 { rows } else { count as f64 + 0.3 * ragged as f64 };
        (even - 0.5 * self.flawed_rows as f64).max(0.01) / rows.max(0.3)
    }

    pub fn texts(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let cells = rows.flat_map(|index| {
            let row = self.grid.row(index);
            row.cells.iter().map(move |&cell| row.text(cell))
        });
        cells.take(JUDGED_CELLS)
    }

    /// From 0 to 1: typed cells count fully, and text less the more it looks like fields left unsplit.
    fn cleanliness(&self) -> f64 {
        let (mut sum, mut count) = (0.0, 0.0_f64);
        for text in self.texts(0..self.grid.rows.len()) {
            count += 1.0;
            sum += match text.trim_ascii() {
                _ if is_typed(text) => 1.0,
                _ if unguard(text).is_some() => 1.0,
                [b'"', ..] | [.., b'"'] => 0.1,
                _ if text.trim_ascii().contains(&b'\t') => 0.2,
                _ if looks_unsplit(text) => 0.45,
                _ if text.starts_with(b" ") => 0.75,
                _ => 0.9,
            };
        }
        sum / count.max(1.0)
    }

    fn typed_share(&self) -> f64 {
        let below_header = self.grid.rows.len().min(1)..self.grid.rows.len();
        let (typed, all) =
            self.texts(below_header).fold((0, 0), |(typed, all), text| (typed + usize::from(is_typed(text)), all + 1));
        typed as f64 / all.max(1) as f64
    }

    /// Whether this is a table at all, and not one column whose text happens to hold the delimiter.
    pub fn is_credible(&self, one_column: &Trial) -> bool {
        let (width, count) = self.usual_width();
        let delimiter = self.dialect.delimiter[0];
        let first_wide = self.widths().take_while(|&width| width == 1).count();
        let below = self.grid.rows.len() - first_wide;
        let is_one_typed_column = one_column.typed_share() > 0.9;
        if first_wide == 1 && self.costs_header() {
            return false;
        }
        if !USUAL_DELIMITERS.contains(&delimiter) {
            let is_even = count * 10 >= below * 9 && count >= 2 && first_wide * 2 < count && !is_one_typed_column;
            return is_even && (!matches!(delimiter, b' ' | b':') || self.splits_more_than_prose(first_wide));
        }
        if width == 1 || first_wide == 0 {
            return width > 1;
        }
        !is_one_typed_column && (self.is_table_below_titles(first_wide) || self.is_table_among_notes(one_column))
    }

    /// Spaces and colons split sentences and times evenly too, so the cells must show that they are fields.
    fn splits_more_than_prose(&self, first_wide: usize) -> bool {
        let (delimiter, width, typed) = (self.dialect.delimiter[0], self.usual_width().0, self.typed_share());
        if self.grid.source.windows(3).take(4096).any(|three| three == [b'"', delimiter, b'"']) {
            return true;
        }
        // Quotes that open after a space, as in a web server's log, speak for spaces and against colons.
        match (delimiter, self.has_quote_after_space(1)) {
            (b' ', true) => width > 2 && typed > 0.15 && self.flawed_rows == 0,
            (b' ', false) => width > 2 && typed > 0.25 || typed > 0.9 && first_wide == 0,
            (_, true) => false,
            (_, false) => width > 3 && typed > 0.25,
        }
    }

    /// Whether the first line is a short name right above the values, and this reading would make a title of it.
    fn costs_header(&self) -> bool {
        let is_name = |text: &[u8]| {
            text.split(|&byte| byte == b' ').count() <= 3 && !text.iter().any(|byte| b"#:0123456789".contains(byte))
        };
        self.grid.rows.get(1).is_some_and(|below| !below.after_gap)
            && self.texts(0..1).all(is_name)
            && self.texts(1..2).any(is_typed)
    }

    /// `Smith, John` is one value, so a delimiter that a space always follows needs more than even rows.
    fn is_table_below_titles(&self, first_wide: usize) -> bool {
        let ((width, count), rows) = (self.usual_width(), self.grid.rows.len());
        let (below, wide_rows) = (rows - first_wide, self.widths().filter(|&width| width > 1).count());
        let is_prose =
            self.texts(first_wide..rows).filter(|text| text.starts_with(b" ")).count() >= count * (width - 1);
        let has_names = !self.texts(first_wide..first_wide + 1).any(is_typed);
        let is_set_apart = self.grid.rows[first_wide].after_gap || has_names && self.typed_share() > 0.2;
        wide_rows >= 2
            && wide_rows * 10 >= below * 7
            && (is_set_apart || !is_prose && (count * 10 >= below * 8 || wide_rows > 20))
    }

    /// A report or a dump: wide rows between lines of text, whose first line is plainly no column's name.
    fn is_table_among_notes(&self, one_column: &Trial) -> bool {
        let is_tight = |index: &usize| {
            self.grid.rows[*index].cells.len() > 2 && !self.texts(*index..index + 1).all(|text| text.contains(&b' '))
        };
        let tight: Vec<usize> = (0..self.grid.rows.len()).filter(is_tight).collect();
        let Some(&first) = tight.first() else { return false };
        let has_notes = self.grid.rows[..=first].iter().any(|row| row.after_gap)
            || self.texts(0..first).any(|text| text.starts_with(b"#"));
        one_column.flawed_rows > self.flawed_rows + 1 || has_notes && tight.len() * 2 >= self.grid.rows.len() - first
    }

    pub fn score(&self, extension: &str) -> f64 {
        let width = self.usual_width().0 as f64;
        let prior = match (self.dialect.delimiter[0], extension) {
            (b'\t', "tsv" | "tab") | (b'|', "psv") => 1.3,
            (b',' | b'\t', _) => 1.0,
            (b';', _) => 0.99,
            (b'|', _) => 0.97,
            (b' ' | b':', _) => 0.6,
            _ => 0.85,
        };
        let header_agrees = if self.widths().next() == Some(width as usize) { 1.0 } else { 0.9 };
        let splits_values = (0..self.grid.rows.len())
            .any(|index| self.texts(index..index + 1).filter(|text| !text.is_empty()).count() > 1);
        // A row starts with a key or a name far more often than with a list.
        let first_wide = self.widths().position(|width| width > 1).map_or(0..0, |index| index..index + 1);
        let starts_unsplit = self.texts(first_wide).next().is_some_and(|text| !is_typed(text) && looks_unsplit(text));
        self.evenness()
            * if starts_unsplit { 0.8 } else { 1.0 }
            * self.cleanliness()
            * (1.0 - 0.3 / width)
            * prior
            * header_agrees
            * if self.splits_quoted_words() { 0.5 } else { 1.0 }
            * if splits_values { 1.0 } else { 0.4 }
    }

    pub fn is_quoted(&self, cell: Cell) -> bool {
        let before = (cell.start as usize).checked_sub(1).and_then(|at| self.grid.source.get(at));
        cell.in_scratch || before.is_some() && before.copied() == self.dialect.quote
    }

    /// Whether one space follows every delimiter, in the header too, as in `id, name`.
    pub fn is_padded_throughout(&self) -> bool {
        let is_padded = |index: usize| {
            let row = self.grid.row(index);
            row.cells.len() > 1
                && row.cells[1..].iter().all(|&cell| {
                    index > 0 && self.is_quoted(cell)
                        || matches!(row.text(cell), [b' '] | [b' ', b'!' | b'#'..=u8::MAX, ..])
                })
        };
        self.grid.rows.len() > 1 && (0..self.grid.rows.len()).all(is_padded)
    }

    /// Whether the first row's delimiter lies between quotes that open after a space, as in a web server's log.
    pub fn splits_quoted_words(&self) -> bool {
        let opens_quotes = |text: &[u8]| {
            let last = text.iter().rposition(|&byte| byte == b'"');
            memchr::memchr_iter(b'"', text).count() % 2 == 1 && last.is_some_and(|at| at > 1 && text[at - 1] == b' ')
        };
        self.has_quote_after_space(1) && self.texts(0..self.grid.rows.len().min(1)).any(opens_quotes)
    }

    /// A quick look at the first rows, which spares most files a closer one.
    pub fn has_quote_after_space(&self, rows: usize) -> bool {
        let seen = &self.grid.source[..self.ends.iter().take(rows).next_back().copied().unwrap_or(0)];
        memchr::memchr_iter(b'"', seen).any(|at| at > 0 && seen[at - 1] == b' ')
    }

    pub fn single_delimiter(&self) -> Option<u8> {
        self.dialect.delimiter.first().copied().filter(|_| self.dialect.delimiter.len() == 1)
    }

    /// Whether a row starts and ends with `quote`, and has it on both sides of a delimiter.
    pub fn has_row_wrapped_in(&self, quote: u8) -> bool {
        (0..self.grid.rows.len()).any(|index| {
            let texts: Vec<&[u8]> = self.texts(index..index + 1).collect();
            matches!(texts[..], [first, .., last] if first.starts_with(&[quote]) && last.ends_with(&[quote]))
                && texts.windows(2).any(|pair| pair[0].ends_with(&[quote]) && pair[1].starts_with(&[quote]))
        })
    }

    /// Whether some column has most of its values, and two at least, wrapped in `quote`.
    pub fn has_column_wrapped_in(&self, quote: u8) -> bool {
        let rows = self.grid.rows.len();
        (0..self.usual_width().0).any(|column| {
            let wrapped = (0..rows).map(|index| self.grid.row(index)).filter(|row| {
                row.cells.get(column).is_some_and(
                    |&cell| matches!(row.text(cell), [first, .., last] if *first == quote && *last == quote),
                )
            });
            wrapped.count() >= (rows / 2 + 1).max(2)
        })
    }
}

pub fn looks_unsplit(text: &[u8]) -> bool {
    text.iter().any(|byte| b";|\t".contains(byte)) || text.windows(2).any(|pair| pair[0] == b',' && pair[1] != b' ')
}

pub fn is_typed(text: &[u8]) -> bool {
    Votes::of(Kind::Text, text).is_typed()
}
