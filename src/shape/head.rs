//! Decides which of a grid's first rows are titles and which are the header, and names the columns.

use std::ops::Range;

use super::profile::{Look, has_value, looks, whole_number};
use super::{Grid, ShapeOptions};
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::base::rules::{Rule, Rules};
use crate::input::Limits;
use crate::value::header::Header;
use crate::value::is_null_marker;
use crate::value::row::{Marked, Skip};

/// How many rows are looked at.
pub const HEAD_ROWS: usize = 200;

pub struct Head {
    pub header: Header,
    /// How many of the grid's rows are titles, header or units.
    pub rows: usize,
    name_rows: Range<usize>,
    /// The rows below may be totals, notes or other tables.
    pub is_judged: bool,
    /// Its first row is a record that describes the file.
    pub(super) has_control_header: bool,
    pub(super) rules: Rules,
    pub(super) findings: Vec<Finding>,
}

impl Head {
    pub(super) fn role(&self, index: usize) -> Skip {
        match index {
            _ if index < self.name_rows.start => Skip::Title,
            _ if index < self.name_rows.end => Skip::Header,
            _ => Skip::Units,
        }
    }

    /// A sheet has no short rows, and no end to its header.
    pub fn place_in_sheet(&mut self, name: Option<&str>, options: &ShapeOptions) {
        (self.header.required, self.header.is_sparse) = (0, true);
        // A sheet's columns with no names at all are wanted as they are.
        self.is_judged &= options.header != Some(false) || options.field_names.is_some() || options.asks_to_skip;
        self.header.open = options.field_names.is_none();
        self.header.sheet = name.map(str::to_owned);
    }
}

impl Grid<'_> {
    /// `origin` says where the table starts, given the rows below the titles.
    pub fn head(
        &self,
        options: &ShapeOptions,
        limits: Limits,
        search_titles: bool,
        origin: impl Fn(Range<usize>) -> usize,
    ) -> Result<Head, FileError> {
        let footer = if self.is_whole { options.skip_footer.try_into().unwrap_or(usize::MAX) } else { 0 };
        let end = self.rows.len().saturating_sub(footer).max(self.rows.len().min(1));
        let search_titles = search_titles && options.header != Some(false);
        let finds_controls =
            options.rules.has(Rule::ControlRecords) && options.skip_initial.is_none() && !options.is_literal;
        let has_names = options.header != Some(false) || options.field_names.is_some();
        let control = self.control_header().filter(|_| finds_controls && has_names && end > 1);
        let first_full = match control {
            Some(_) => 1,
            None if search_titles => self.count_titles(end),
            None => 0,
        };
        let is_underlined =
            options.rules.has(Rule::Boxes) && options.header != Some(false) && self.is_underlined(first_full);
        let mut findings = Vec::new();
        let given_rows = options.header_rows.filter(|&rows| rows > 1);
        let has_header = options.header.unwrap_or_else(|| {
            end == 0 || is_underlined || control != Some(true) && self.has_header(first_full, end, &mut findings)
        });
        let mut name_rows = first_full..self.rows.len().min(first_full + usize::from(has_header));
        if !has_header && control.is_none() {
            let first = self.first_sparse_row(first_full, end);
            name_rows = first..first;
        }
        let mut units = None;
        if has_header && end > 0 && options.header_rows != Some(1) && !options.is_literal && !is_underlined {
            name_rows.end = self.header_end(first_full, end);
            if search_titles && control.is_none() {
                name_rows.start = self.header_start(name_rows.clone(), end);
            }
            let last = name_rows.end - 1;
            if given_rows.is_none()
                && last > first_full
                && self.is_units(last, &self.profile_from(last + 1, end))
                && !self.repeats_names(name_rows.start..last, &self.profile_from(last + 1, end))
            {
                (name_rows.end, units) = (last, Some(last));
                findings.push(Finding::note("a table with a row of units (header_rows says otherwise)"));
            }
        }
        if let Some(count) = given_rows {
            name_rows = self.given_header_rows(name_rows, count);
        } else if name_rows.len() > 1 {
            let text =
                format!("a header of {} rows, joined with a space (header_rows says otherwise)", name_rows.len());
            findings.push(Finding::note(text));
        }
        let mut head = self.named(name_rows, options, limits, origin)?;
        if let Some(index) = units {
            let unit = |column| String::from_utf8_lossy(self.text(index, column).trim_ascii()).into_owned();
            head.header.units = (0..self.width(index)).map(unit).collect();
            head.rows += 1;
        }
        head.rows += usize::from(is_underlined && head.rows == first_full + 1);
        head.has_control_header = control.is_some();
        // Whoever loads a header as data wants the grid as it is.
        let is_grid_wanted = options.header == Some(false)
            && control.is_none()
            && end > 0
            && !self.is_data(0, end)
            && !self.has_codes_of_body(0, end);
        head.is_judged = options.asks_to_skip || !options.is_literal && !is_grid_wanted;
        head.header.is_missing = !has_header && options.header.is_none() && options.field_names.is_none();
        head.findings = findings;
        Ok(head)
    }

    /// For a table below another. Its header is known to start at the first row.
    pub(super) fn later_head(
        &self,
        rules: Rules,
        limits: Limits,
        origin: impl Fn(Range<usize>) -> usize,
    ) -> Result<Head, FileError> {
        let options = ShapeOptions { header: Some(true), rules, ..ShapeOptions::default() };
        self.head(&options, limits, false, origin)
    }

    fn has_header(&self, index: usize, end: usize, findings: &mut Vec<Finding>) -> bool {
        let row = self.row(index);
        let is_typed = self.has_typed_cell(index);
        if self.rows[index].marked == Marked::Header || self.numbers_its_columns(index, end) {
            return true;
        }
        let is_only_row = end == index + 1 && has_value(&row);
        let unnamed = self.unnamed_typed_columns(index, end);
        // `Ann,N/A` above `Bo,5`.
        let has_missing_value = unnamed.iter().any(|&column| is_null_marker(row.text(row.cells[column]).trim_ascii()));
        if is_typed && (is_only_row || self.is_data(index, end))
            || has_missing_value
            || self.has_codes_of_body(index, end)
        {
            findings
                .push(Finding::warning("no header, since row 1 looks like data (header: true says otherwise)", None));
            return false;
        }
        // `bolt,2000` above `nut,350`.
        let is_one_year = || {
            let body = self.profile_from(index + 1, end);
            body.names_in(&row) <= 1
                && looks(&row).any(|(column, look)| look == Look::Year && body.family(column).is_some())
        };
        // A header may leave its first columns unnamed, as a data frame does its index.
        let has_gap_over_values = unnamed.iter().any(|&column| column > self.stub(index));
        if is_typed && (!self.is_surely_header(index, end) || is_one_year()) || has_gap_over_values {
            let text = "row 1 is taken as the header, though it might be data (header: false says otherwise)";
            findings.push(Finding::warning(text, None));
        }
        true
    }

    /// `0,1,2`, as a data frame with no names is saved. Rows that count on from there are data.
    fn numbers_its_columns(&self, index: usize, end: usize) -> bool {
        let is_own_place = |column: usize| whole_number(self.text(index, column)) == Some(column as u64);
        let counts_on = index + 1 < end
            && whole_number(self.text(index + 1, 0)).is_some_and(|first| first <= self.width(index) as u64);
        self.width(index) > 2 && (0..self.width(index)).all(is_own_place) && !counts_on
    }

    /// The header of `count` rows that is nearest to the one that was found.
    fn given_header_rows(&self, found: Range<usize>, count: usize) -> Range<usize> {
        let mut start = found.start;
        while start > 0 && start + count > found.end {
            let reaches_data = start + count > self.rows.len() || has_value(&self.row(start + count - 1));
            let is_title = self.rows[start].after_gap
                || self.filled(start - 1) == 1 && !self.is_blank(start - 1, self.stub(start));
            if is_title && !reaches_data {
                break;
            }
            start -= 1;
        }
        start..self.rows.len().min(start + count)
    }

    fn named(
        &self,
        name_rows: Range<usize>,
        options: &ShapeOptions,
        limits: Limits,
        origin: impl Fn(Range<usize>) -> usize,
    ) -> Result<Head, FileError> {
        let (titles, has_header) = (name_rows.start, !name_rows.is_empty() || self.rows.is_empty());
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
        limits.check_columns(header.fields().filter(|field| !field.blank).count())?;
        header.required = (0..header.len()).rfind(|&index| !header.field(index).blank).map_or(0, |last| last + 1);
        let (rows, rules) = (name_rows.end, options.rules);
        Ok(Head { header, rows, name_rows, is_judged: false, has_control_header: false, rules, findings: Vec::new() })
    }
}
