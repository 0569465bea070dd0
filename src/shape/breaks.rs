//! What interrupts a table: notes below it, or another table. In doubt, the rows are data.
//!
//! Notes end a table. Each is sparser than its rows and has no value of theirs, and a mark or a gap sets the first apart.
//! Another table is set apart too, and has a header that cannot be a row with words for its numbers.

use super::line::Line;
use super::profile::{Look, Profile, filled, has_value, is_lone, is_split_sentence, looks};
use super::words::{heads_notes, is_footnote, opens_a_note, word_count};
use super::{Grid, ShapeOptions};
use crate::base::rules::Rule;
use crate::value::header::Header;
use crate::value::row::{Marked, Row};

/// The rows below a header that show whether it is one.
const ROWS_OF_PROOF: usize = 40;
/// How many rows of one break are tried as a header.
const MOST_TRIES: usize = 4;

/// What the first of some rows are.
#[derive(Debug, PartialEq)]
pub enum Break {
    /// This many are data after all.
    Data(usize),
    /// All of them.
    Notes,
    /// A table's titles start here, and this many rows lie above its header.
    Table(usize),
}

/// The table above the break.
pub struct Above<'a> {
    pub profile: &'a Profile,
    pub header: &'a Header,
    pub options: &'a ShapeOptions,
}

impl Above<'_> {
    /// `is_end` says that no row follows `lines`.
    pub fn judge(&self, lines: &[Line], is_end: bool) -> Break {
        let run = lines.iter().position(|line| self.is_surely_data(&line.row())).unwrap_or(lines.len());
        if let Some(header) = self.next_header(lines, run) {
            // The line just above a header is its title, unless a gap parts them.
            let title = header.saturating_sub(usize::from(lines[header].gap == 0));
            let first = (0..title).find(|&index| lines[index].gap > 0 || self.starts_notes(&lines[index].row()));
            return match first.unwrap_or(title) {
                0 => Break::Table(header),
                data => Break::Data(data),
            };
        }
        if let Some(last_data) = lines[..run].iter().rposition(|line| !self.may_be_note(&line.row())) {
            return Break::Data(last_data + 1);
        }
        let may_be_notes = is_end && run == lines.len() && !self.options.keeps_notes;
        let starts = |index: &usize| {
            let is_heading = lines[*index].gap > 0
                && lines.get(index + 1).is_some_and(|next| next.gap == 0 && self.reads_as_note(&next.row()));
            may_be_notes && (is_heading || self.starts_notes(&lines[*index].row()))
        };
        match (0..run).find(starts) {
            // A table of text is no shorter than its notes.
            Some(0) if !self.is_text_table() || run <= self.profile.rows + self.profile.lone_rows => Break::Notes,
            Some(0) if self.is_footer(lines) => Break::Notes,
            first => Break::Data(first.unwrap_or(run).max(1)),
        }
    }

    /// A row with a value in a typed column, and no label such as `Printed:` before it.
    pub fn is_surely_data(&self, row: &Row) -> bool {
        let is_of_column = |(column, look): (usize, Look)| {
            let family = self.profile.family(column);
            Some(look) == family.map(Look::Value)
                || family.is_some() && look == Look::Year && !self.profile.is_name(column, look)
        };
        row.marked != Marked::Header
            && looks(row).any(is_of_column)
            && !(self.is_sparse(row) && (is_lone(row) || self.is_labelled(row)))
    }

    /// Single cells that a gap sets apart from a table in which every row has several.
    fn is_footer(&self, lines: &[Line]) -> bool {
        let is_single = |line: &Line| is_lone(&line.row()) || is_split_sentence(&line.row());
        self.options.rules.has(Rule::Footers)
            && lines[0].gap > 0
            && self.profile.rows > 0
            && self.profile.lone_rows == 0
            && lines.iter().all(is_single)
    }

    fn is_text_table(&self) -> bool {
        self.profile.typed_columns().next().is_none()
    }

    /// Every row of a list is full.
    fn is_sparse(&self, row: &Row) -> bool {
        self.header.len() > self.header.origin + 1
            && (is_lone(row)
                || is_split_sentence(row)
                || self.profile.is_sparser(row)
                || self.profile.has_half_the_cells(row))
    }

    /// Its first cell is a label, a note's mark, or prose where the table has only values.
    fn is_labelled(&self, row: &Row) -> bool {
        let Some((column, first)) = filled(row).next() else { return false };
        let is_prose = Look::of(row, row.cells[column]) == Look::Text && self.profile.is_strictly_typed(column);
        first.ends_with(b":")
            || opens_a_note(first)
            || is_prose && filled(row).count() <= 2
            || self.is_numbered_note(row)
    }

    /// A footnote's mark, and a sentence where the table has numbers.
    fn is_numbered_note(&self, row: &Row) -> bool {
        let [(_, mark), (column, text)] = filled(row).take(3).collect::<Vec<_>>()[..] else { return false };
        mark.len() <= 2
            && word_count(text) > 1
            && self.profile.is_strictly_typed(column)
            && Look::of(row, row.cells[column]) == Look::Text
    }

    fn may_be_note(&self, row: &Row) -> bool {
        self.is_sparse(row) && (is_lone(row) || is_split_sentence(row) || self.is_labelled(row))
    }

    fn has_mark(&self, row: &Row) -> bool {
        let Some((column, text)) = filled(row).next() else { return false };
        // A list's items are numbered too, but are no sentences.
        let is_no_item = row.gap > 0 || text.ends_with(b".") || text.len() > self.profile.longest(column);
        opens_a_note(text) || is_footnote(text) && is_no_item || self.is_numbered_note(row)
    }

    fn reads_as_note(&self, row: &Row) -> bool {
        let Some((column, text)) = filled(row).next() else { return false };
        let (words, is_longest) = (word_count(text), text.len() > self.profile.longest(column));
        let is_sentence = words > 5 || words > 3 && is_longest || words > 2 && text.ends_with(b".");
        let is_code = words == 1 && (text.len() < 3 || text.iter().any(u8::is_ascii_digit));
        self.has_mark(row)
            || heads_notes(text)
            || is_sentence && self.profile.rows > 0
            || self.is_labelled(row) && !is_code
    }

    /// A mark in a later column is more likely part of a cell's text that runs on.
    fn starts_notes(&self, row: &Row) -> bool {
        let is_in_first_column =
            filled(row).next().map(|(column, _)| column) <= self.profile.used_columns().next().or(Some(usize::MAX));
        if row.gap > 0 { self.reads_as_note(row) } else { is_in_first_column && self.has_mark(row) }
    }

    /// The first row of another table's header, among the first `run` rows.
    fn next_header(&self, lines: &[Line], run: usize) -> Option<usize> {
        for index in (0..run).filter(|&index| !is_lone(&lines[index].row())).take(MOST_TRIES) {
            if self.is_header(lines, index) {
                return Some(index);
            }
            if !self.may_be_note(&lines[index].row()) {
                break;
            }
        }
        None
    }

    fn is_header(&self, lines: &[Line], index: usize) -> bool {
        let (row, next) = (lines[index].row(), lines.get(index + 1));
        if row.marked == Marked::Header {
            return lines[index..].iter().any(|line| line.marked == Marked::No && !is_lone(&line.row()));
        }
        let is_known =
            |text: &[u8]| self.header.fields().any(|field| field.name.trim().as_bytes().eq_ignore_ascii_case(text));
        let (known, cells) = (filled(&row).filter(|(_, text)| is_known(text)).count(), filled(&row).count());
        let is_apart = lines[..=index].iter().any(|line| line.gap > 0);
        if known >= 2 && known * 2 > cells {
            // The first row of a table of text may have been data, whose values come again.
            let comes_again = |next: &Line| filled(&next.row()).any(|cell| filled(&row).any(|own| own == cell));
            return next.is_some_and(|next| self.profile.names_in(&row) > 0 || is_apart && !comes_again(next));
        }
        let below = &lines[index..lines.len().min(index + ROWS_OF_PROOF)];
        let Some(data) = below.iter().take(8).skip(1).position(|line| has_value(&line.row())).map(|at| at + 1) else {
            return false;
        };
        let is_in_table = |(nth, line): &(usize, &Line)| *nth == 0 || line.gap == 0 && !is_lone(&line.row());
        let body = Profile::of(below[data..].iter().enumerate().take_while(is_in_table).map(|(_, line)| line.row()));
        let names = body.names_in(&row);
        // `Ruben,absent` is a row with a word for a number, so names alone prove nothing.
        let has_other_types = !body.typed_columns().eq(self.profile.typed_columns());
        let has_other_columns = has_other_types && !body.used_columns().eq(self.profile.used_columns());
        let names_all = names == body.typed_columns().count();
        let has_proof = known > 0 || index > 0 || names_all && (has_other_columns || has_other_types && names > 1);
        // With no gap, it must name each column of a table that is plainly another.
        let is_plainly_new = self.options.rules.has(Rule::InnerHeaders)
            && data == 1
            && body.rows > 1
            && self.profile.rows > 0
            && names_all
            && names > 1
            && body.typed_columns().all(|column| body.is_strictly_typed(column))
            && (has_other_columns || body.plainly_differs_from(self.profile))
            && body.used_columns().eq(looks(&row).filter(|(_, look)| *look == Look::Text).map(|(column, _)| column))
            && filled(&row).all(|(column, text)| filled(&row).all(|other| other.0 == column || other.1 != text));
        let headings = below[..data].iter().rev().take_while(|line| is_lone(&line.row())).count();
        let grid = Grid::of_lines(below.iter(), false);
        names > 0
            && (is_apart || index > 0 && has_other_columns || is_plainly_new)
            && (has_proof || is_plainly_new)
            && grid.header_end(0, grid.rows.len()) >= data - headings
    }
}
