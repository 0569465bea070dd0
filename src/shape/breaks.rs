//! What interrupts a table: notes below it, or another table. In doubt, the rows are data.

use super::line::Line;
use super::profile::{Look, Profile, filled, has_value, is_lone, looks};
use super::words::{heads_notes, is_footnote, opens_a_note, word_count};
use super::{Grid, ShapeOptions};
use crate::value::row::{Header, Row};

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
        // Below "Source:", a row with no value is a note whatever its shape.
        let is_marked = |line: &Line| filled(&line.row()).next().is_some_and(|(_, text)| opens_a_note(text));
        let marked = lines[..run].iter().position(is_marked).filter(|_| !self.is_text_table());
        let last_data = lines[..marked.unwrap_or(run)].iter().rposition(|line| !self.may_be_note(&line.row()));
        let notes =
            self.first_note(&lines[..run]).filter(|_| is_end && run == lines.len() && !self.options.keeps_notes);
        match (last_data, notes) {
            (Some(last), _) => Break::Data(last + 1),
            (None, Some(0)) => Break::Notes,
            (None, first) => Break::Data(first.unwrap_or(run).max(1)),
        }
    }

    /// A row with a value in a typed column, and no label such as `Printed:` before it.
    pub fn is_surely_data(&self, row: &Row) -> bool {
        if is_lone(row) && !self.is_one_column() || self.is_labelled_value(row) {
            return false;
        }
        let mut in_typed = looks(row).filter(|(column, _)| self.profile.family(*column).is_some());
        in_typed.any(|(column, look)| {
            let is_of_column = Some(look) == self.profile.family(column).map(Look::Value);
            is_of_column || look == Look::Year && !self.profile.is_name(column, look)
        })
    }

    fn is_one_column(&self) -> bool {
        self.header.len() <= self.header.origin + 1
    }

    fn is_text_table(&self) -> bool {
        self.profile.typed_columns().next().is_none()
    }

    fn is_labelled_value(&self, row: &Row) -> bool {
        let Some((column, label)) = filled(row).next() else { return false };
        let is_label = label.ends_with(b":") || opens_a_note(label) || self.is_prose_among_values(row, column, label);
        let cells = filled(row).count();
        is_label && cells == 2 && (row.gap > 0 || cells < self.profile.usual_filled())
    }

    /// One word is more likely an odd value, unless a gap sets it apart.
    fn is_prose_among_values(&self, row: &Row, column: usize, text: &[u8]) -> bool {
        let is_word = text.len() > 2 && text.iter().all(|byte| !byte.is_ascii_digit());
        let is_prose = match word_count(text) {
            count if self.is_one_column() => count > 2,
            count => count > 1 || row.gap > 0 && is_word,
        };
        is_prose && self.profile.is_strictly_typed(column) && Look::of(row, row.cells[column]) == Look::Text
    }

    /// A footnote's mark, and a sentence where the table has numbers.
    fn is_numbered_note(&self, row: &Row) -> bool {
        let [(_, mark), (column, text)] = filled(row).take(3).collect::<Vec<_>>()[..] else { return false };
        mark.len() <= 2 && text.ends_with(b".") && self.is_prose_among_values(row, column, text)
    }

    /// Prose, perhaps split by its commas, and no row of the table with its numbers missing.
    fn may_be_note(&self, row: &Row) -> bool {
        let Some((column, first)) = filled(row).next() else { return true };
        // Every row of a list is lone, so each note must show that it is one.
        if self.is_one_column() && self.is_text_table() {
            return opens_a_note(first);
        }
        let is_split_sentence =
            row.cells.iter().skip(column + 1).all(|&cell| row.is_empty(cell) || row.text(cell).starts_with(b" "));
        is_lone(row)
            || opens_a_note(first)
            || self.is_labelled_value(row)
            || self.is_prose_among_values(row, column, first)
            || self.is_numbered_note(row)
            || is_split_sentence && first.contains(&b' ') && !self.is_text_table()
    }

    fn starts_notes(&self, row: &Row) -> bool {
        let Some((column, text)) = filled(row).next() else { return false };
        let (is_apart, is_longest) = (row.gap > 0, text.len() > self.profile.longest(column));
        let words = word_count(text);
        // In a table of text, any row may be prose.
        if self.is_text_table() {
            let is_sentence = words >= 3 && is_longest && self.profile.rows > 0;
            return opens_a_note(text) && (is_apart || is_lone(row) && !self.is_one_column())
                || is_apart && is_sentence && !self.is_one_column();
        }
        let ends_sentence = text.ends_with(b".");
        let is_sentence = match is_apart {
            true => words >= 4 && (is_longest || ends_sentence),
            false => words >= 6 && is_longest && (ends_sentence || text.len() > 2 * self.profile.longest(column)),
        };
        let is_out_of_place = Some(column) != self.profile.used_columns().next() && words >= 4 && is_longest;
        opens_a_note(text)
            || is_sentence
            || is_apart && (heads_notes(text) || is_out_of_place)
            || (is_apart || is_longest) && is_footnote(text)
            || is_longest && text.windows(2).any(|pair| pair == b": ")
            || self.is_prose_among_values(row, column, text)
            || self.is_labelled_value(row)
            || self.is_numbered_note(row)
    }

    /// Notes start at the first row that shows it, or with the prose just above that.
    fn first_note(&self, lines: &[Line]) -> Option<usize> {
        let shown = lines.iter().position(|line| self.starts_notes(&line.row()))?;
        let is_prose = |line: &&Line| {
            filled(&line.row()).any(|(_, text)| {
                let fewest_words = if text.ends_with(b".") {
                    2
                } else if line.gap > 0 {
                    3
                } else {
                    6
                };
                word_count(text) >= fewest_words || is_footnote(text)
            })
        };
        let first = shown - lines[..shown].iter().rev().take_while(is_prose).count();
        let outnumber_table = self.is_text_table() && lines.len() - first > self.profile.rows + self.profile.lone_rows;
        (!outnumber_table).then_some(first)
    }

    /// The first row of another table's header, among the first `run` rows.
    fn next_header(&self, lines: &[Line], run: usize) -> Option<usize> {
        let mut tries = 0;
        for index in (0..run).filter(|&index| !is_lone(&lines[index].row())) {
            if self.is_header(lines, index) {
                return Some(index);
            }
            tries += 1;
            if tries == MOST_TRIES || !self.may_be_note(&lines[index].row()) {
                break;
            }
        }
        None
    }

    fn is_header(&self, lines: &[Line], index: usize) -> bool {
        let row = lines[index].row();
        let is_known =
            |text: &[u8]| self.header.fields().any(|field| field.name.trim().as_bytes().eq_ignore_ascii_case(text));
        let (known, cells) = (filled(&row).filter(|(_, text)| is_known(text)).count(), filled(&row).count());
        let is_apart = lines[..=index].iter().any(|line| line.gap > 0);
        if known >= 2 && known * 2 > cells {
            // The first row of a table of text may have been data, whose values come again.
            let comes_again = |next: &Line| filled(&next.row()).any(|cell| filled(&row).any(|own| own == cell));
            return lines
                .get(index + 1)
                .is_some_and(|next| self.profile.names_in(&row) > 0 || is_apart && !comes_again(next));
        }
        let below = &lines[index..lines.len().min(index + ROWS_OF_PROOF)];
        let Some(data) = below.iter().take(8).skip(1).position(|line| has_value(&line.row())).map(|at| at + 1) else {
            return false;
        };
        let is_in_table = |(nth, line): &(usize, &Line)| *nth == 0 || line.gap == 0 && !is_lone(&line.row());
        let body = Profile::of(below[data..].iter().enumerate().take_while(is_in_table).map(|(_, line)| line.row()));
        let names = body.names_in(&row);
        // `Ruben,absent` is a row with a word for a number, so names alone prove nothing.
        let is_other_table = !body.typed_columns().eq(self.profile.typed_columns())
            && !body.used_columns().eq(self.profile.used_columns());
        let has_several_names = names >= 2 && names == body.typed_columns().count();
        let has_proof =
            known > 0 || is_other_table && names == body.typed_columns().count() || has_several_names || index > 0;
        let grid = Grid::of_lines(below.iter(), false);
        names > 0
            && (is_apart || index > 0 && is_other_table)
            && has_proof
            && grid.header_end(0, grid.rows.len()) >= data - leading_headings(&below[..data])
    }
}

/// How many lone rows end these.
fn leading_headings(lines: &[Line]) -> usize {
    lines.iter().rev().take_while(|line| is_lone(&line.row())).count()
}
