//! Decides which of a grid's first rows are titles and which are the header, and names the columns.

use std::ops::Range;

use super::{Grid, ShapeOptions};
use crate::base::error::excerpt;
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::input::Limits;
use crate::value::row::Header;

/// How many rows are looked at.
pub const HEAD_ROWS: usize = 200;

pub struct Head {
    pub header: Header,
    /// How many of the grid's rows are titles or header.
    pub rows: usize,
    pub findings: Vec<Finding>,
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
        let mut header_rows = options.header_rows.unwrap_or(1);
        let search_titles = search_titles && options.header != Some(false) && header_rows == 1;
        let mut titles = if search_titles { self.count_titles(end) } else { 0 };
        let mut findings = Vec::new();
        if search_titles
            && options.header_rows.is_none()
            && let Some(rows) = self.tall_header(titles, end)
        {
            titles = rows.start;
            header_rows = rows.len();
            let text = format!("a header of {header_rows} rows, joined with a space (header_rows says otherwise)");
            findings.push(Finding::warning(text, None));
        }
        if titles > 0
            && let Some(column) = self.filled_columns(0).next()
        {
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
        limits.check_columns(header.fields().filter(|field| !field.blank).count())?;
        header.required = (0..header.len()).rfind(|&index| !header.field(index).blank).map_or(0, |last| last + 1);
        Ok(Head { header, rows: name_rows.end, findings })
    }
}
