//! Finds the title rows and the header at the top of a CSV file or a sheet.

use std::ops::Range;

use anyhow::Result;

use super::Finding;
use crate::config::ReadOptions;
use crate::error::excerpt;
use crate::row::{Cell, Header, Kind, Row};
use crate::schema::votes::{Family, Votes};

/// How many rows are looked at.
pub const HEAD_ROWS: usize = 200;
const MOST_TITLE_ROWS: usize = 50;
/// A block of notes such as `Author,Ada` is no longer than this.
const MOST_NOTE_ROWS: usize = 20;

/// The first rows that are not blank.
#[derive(Default)]
pub struct Grid<'a> {
    pub source: &'a [u8],
    pub scratch: Vec<u8>,
    pub cells: Vec<Cell>,
    pub rows: Vec<GridRow>,
    /// The file has no more rows than these.
    pub is_whole: bool,
}

pub struct GridRow {
    pub cells: Range<usize>,
    /// A blank row lies just above.
    pub after_gap: bool,
}

pub struct Head {
    pub header: Header,
    /// How many of the grid's rows are titles or header.
    pub rows: usize,
    pub findings: Vec<Finding>,
}

impl Grid<'_> {
    pub fn row(&self, index: usize) -> Row<'_> {
        Row {
            source: self.source,
            scratch: &self.scratch,
            cells: &self.cells[self.rows[index].cells.clone()],
            ..Row::default()
        }
    }

    fn width(&self, index: usize) -> usize {
        self.rows[index].cells.len()
    }

    fn filled_columns(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        let row = self.row(index);
        (0..row.cells.len()).filter(move |&column| !row.is_empty(row.cells[column]))
    }

    fn filled(&self, index: usize) -> usize {
        self.filled_columns(index).count()
    }

    fn text(&self, index: usize, column: usize) -> &[u8] {
        let row = self.row(index);
        row.cells.get(column).filter(|cell| cell.kind != Kind::Null).map_or(&[], |&cell| row.text(cell))
    }

    fn votes(&self, index: usize, column: usize) -> Votes {
        let row = self.row(index);
        row.cells.get(column).map_or(Votes::NONE, |&cell| Votes::of(cell.kind, row.text(cell)))
    }

    fn family(&self, rows: Range<usize>, column: usize) -> Option<Family> {
        rows.fold(Votes::NONE, |votes, index| votes | self.votes(index, column)).family()
    }

    fn has_typed_cell(&self, index: usize) -> bool {
        (0..self.width(index))
            .any(|column| self.votes(index, column).family().is_some_and(|family| family != Family::Text))
    }

    /// Whether the row fits every typed column of the rows in `body`; `None` if no column is typed.
    fn fits(&self, index: usize, body: Range<usize>) -> Option<bool> {
        let (mut typed_columns, mut evidence) = (false, false);
        for column in 0..self.width(index) {
            let Some(family) = self.family(body.clone(), column).filter(|&family| family != Family::Text) else {
                continue;
            };
            typed_columns = true;
            match self.votes(index, column).family() {
                Some(own) if own != family => return Some(false),
                Some(_) => evidence |= !is_year(self.text(index, column)),
                None => {}
            }
        }
        typed_columns.then_some(evidence)
    }

    fn is_data(&self, index: usize, end: usize) -> bool {
        self.has_typed_cell(index) && self.fits(index, index + 1..end) == Some(true)
    }

    /// Names above typed values.
    fn is_surely_header(&self, index: usize, end: usize) -> bool {
        self.fits(index, index + 1..end) == Some(false)
    }

    /// Names with three rows of typed values right below, however narrow.
    fn starts_a_table(&self, index: usize, end: usize) -> bool {
        let body = index + 1..index + 4;
        body.end <= end
            && self.filled(index) >= 2
            && !self.has_typed_cell(index)
            && body.clone().all(|below| !self.rows[below].after_gap)
            && self.filled_columns(index).any(|column| {
                body.clone()
                    .all(|below| self.family(below..below + 1, column).is_some_and(|family| family != Family::Text))
            })
    }

    /// A title such as `Sales, Q1` may be as wide as its table. Then only the gap and the names below it tell.
    fn has_wide_title(&self, end: usize) -> bool {
        end > 3
            && self.rows[1].after_gap
            && self.filled(1) >= self.filled(0).max(2)
            && !self.has_typed_cell(1)
            && self.is_surely_header(1, end)
            && (0..self.width(1)).all(|column| self.votes(1, column).family().is_some())
    }

    fn count_titles(&self, end: usize) -> usize {
        if self.has_wide_title(end) {
            return 1;
        }
        if end < 2 || self.filled(0) >= (1..end).map(|index| self.width(index)).max().unwrap_or(0).max(2) {
            return 0;
        }
        let mut filled: Vec<usize> = (0..end).map(|index| self.filled(index)).collect();
        filled.sort_unstable();
        let usual = filled[end * 3 / 4];
        if usual < 2 {
            let is_header = |index: usize| {
                self.rows[index].after_gap && self.is_surely_header(index, end) && !self.has_typed_cell(index)
            };
            return (1..end.min(4)).find(|&index| is_header(index)).unwrap_or(0);
        }
        let is_full = |index: usize| {
            let filled = self.filled(index);
            // A table's corner is often left empty.
            let lacks_only_corner = filled + 1 == usual
                && self.filled_columns(index).next() == self.filled_columns(end - 1).next().map(|first| first + 1);
            filled >= 2 && filled * 2 > usual || lacks_only_corner || self.starts_a_table(index, end)
        };
        let Some(first) = (0..end.min(MOST_TITLE_ROWS)).find(|&index| is_full(index)) else { return 0 };
        let first = self.below_notes(first, end).unwrap_or(first);
        // Rows of data are never titles, however sparse, and neither is the line just above them.
        let has_own_header = self.is_surely_header(first, end);
        let starts_typed = |index: usize| {
            self.family(index..index + 1, self.filled_columns(index).next().unwrap_or(0)) != Some(Family::Text)
        };
        let first_data = (0..=first).find(|&index| {
            (index == first || !has_own_header && starts_typed(index))
                && self.has_typed_cell(index)
                && self.fits(index, first + 1..end) == Some(true)
        });
        match first_data {
            Some(data @ 1..)
                if !self.rows[data].after_gap
                    && (data == 1 && (end < 4 || filled[1] < 2) || self.filled(data - 1) >= 2) =>
            {
                data - 1
            }
            Some(data) => data,
            // With nothing to show that it is a header, a row must not displace the plausible one above it.
            None if first > 0
                && !has_own_header
                && !self.rows[first].after_gap
                && self.could_be_short_header(first - 1) =>
            {
                first - 1
            }
            None => first,
        }
    }

    fn could_be_short_header(&self, index: usize) -> bool {
        self.filled(index) >= 2 && self.filled(index) == self.width(index) && !self.has_typed_cell(index)
    }

    /// The header below a block of notes that are each too wide to look like a title.
    fn below_notes(&self, first: usize, end: usize) -> Option<usize> {
        let mut widest = 0;
        for index in first + 1..end.min(first + MOST_NOTE_ROWS) {
            if self.starts_a_table(index - 1, end) && self.filled(index) <= self.filled(index - 1)
                || self.is_data(index - 1, end)
            {
                return None;
            }
            widest = widest.max(self.filled(index - 1));
            let is_set_apart = self.rows[index].after_gap && index - first > 1
                || (first..index).all(|above| self.width(above) < self.width(index));
            let is_wider =
                self.filled(index) > widest && index + 1 < end && self.width(index + 1) >= self.filled(index);
            let is_header = !self.has_typed_cell(index) && self.is_surely_header(index, end);
            if is_wider && is_header && (is_set_apart || self.rows[index].after_gap) {
                return Some(index);
            }
        }
        None
    }

    /// A header that repeats its names, right below a row that names their groups.
    fn has_groups_above(&self, index: usize) -> bool {
        let names: std::collections::HashSet<&[u8]> =
            self.filled_columns(index).map(|column| self.text(index, column)).collect();
        !self.rows[index].after_gap
            && self.filled(index - 1) >= 2
            && names.len() < self.filled(index)
            && !self.has_typed_cell(index)
    }

    /// Joins a column's header cells. A group's name above several columns goes to each of them.
    fn name(&self, rows: Range<usize>, column: usize) -> String {
        let is_blank = |index: usize, column: usize| self.text(index, column).trim_ascii().is_empty();
        let parts = rows.clone().filter_map(|index| {
            let has_name_below = (index + 1..rows.end).any(|below| !is_blank(below, column));
            let group_goes_on = |left: &usize| (rows.start..index).all(|above| is_blank(above, left + 1));
            let group = (0..column).rev().take_while(|left| has_name_below && group_goes_on(left));
            let source = std::iter::once(column).chain(group).find(|&candidate| !is_blank(index, candidate))?;
            Some(String::from_utf8_lossy(self.text(index, source)))
        });
        parts.collect::<Vec<_>>().join(" ")
    }

    /// `origin` says where the table starts, given the rows below the titles.
    pub fn head(
        &self,
        options: &ReadOptions,
        search_titles: bool,
        origin: impl Fn(Range<usize>) -> usize,
    ) -> Result<Head> {
        let footer = if self.is_whole { options.skip_footer.try_into().unwrap_or(usize::MAX) } else { 0 };
        let end = self.rows.len().saturating_sub(footer).max(self.rows.len().min(1));
        let search_titles = search_titles && options.header != Some(false) && options.header_rows == 1;
        let mut titles = if search_titles { self.count_titles(end) } else { 0 };
        let (mut findings, mut header_rows) = (Vec::new(), options.header_rows);
        if titles > 0 && self.has_groups_above(titles) {
            (titles, header_rows) = (titles - 1, 2);
            findings.push(Finding::warning(
                "a header of two rows, joined with a space (skip_initial and header_rows say otherwise)",
                None,
            ));
        }
        if let Some(column) = (titles > 0).then(|| self.filled_columns(0).next()).flatten() {
            let text = format!("{titles} title row(s) skipped (skip_initial: 0 keeps them)");
            findings.push(Finding::warning(text, Some(excerpt(self.text(0, column)))));
        }
        let has_header = options.header.unwrap_or_else(|| end == 0 || header_rows > 1 || !self.is_data(titles, end));
        if options.header.is_none() && !has_header {
            findings
                .push(Finding::warning("no header, since row 1 looks like data (header: true says otherwise)", None));
        } else if options.header.is_none() && end == titles + 1 && self.has_typed_cell(titles) {
            findings.push(Finding::warning("the only row is taken as the header (header: false says otherwise)", None));
        }
        let name_rows = titles..if has_header { self.rows.len().min(titles + header_rows) } else { titles };
        let mut header = Header::default();
        header.origin = origin(titles..self.rows.len());
        if let Some(names) = &options.field_names {
            (0..header.origin).for_each(|_| header.push("", None));
            names.iter().for_each(|name| header.push(name, None));
        } else {
            header.open = !has_header;
            let measured = if has_header { name_rows.clone() } else { titles..self.rows.len() };
            for column in 0..measured.map(|index| self.width(index)).max().unwrap_or(0) {
                match name_rows.len() {
                    1 => header.push(&String::from_utf8_lossy(self.text(titles, column)), None),
                    _ => header.push(&self.name(name_rows.clone(), column), None),
                }
            }
        }
        options.limits.check_columns(header.fields().filter(|field| !field.blank).count())?;
        header.required = (0..header.len()).rfind(|&index| !header.field(index).blank).map_or(0, |last| last + 1);
        Ok(Head { header, rows: name_rows.end, findings })
    }
}

fn is_year(text: &[u8]) -> bool {
    matches!(
        text.trim_ascii(),
        [b'1', b'8' | b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0' | b'1', b'0'..=b'9', b'0'..=b'9']
    )
}
