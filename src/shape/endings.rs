//! The lines with which a program ends its table: a count of its rows, a mark or a trailer record.
//!
//! Each `take` skips the first waiting row if it is such a line, and returns whether it was.

use super::body::Body;
use super::controls::{counts_rows, is_tagged_as_trailer, stated_rows};
use super::profile::{has_value, is_lone};
use super::table::Table;
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::value::row::Skip;

impl Body {
    pub(super) fn may_end_in_trailer(&self) -> Option<&Table> {
        let is_last = self.waiting.len() == 1 && !self.options.keeps_notes;
        self.table_under(Rule::ControlRecords).filter(|_| is_last && is_tagged_as_trailer(&self.waiting[0].row()))
    }

    /// A line that counts the rows above it.
    pub(super) fn take_count(&mut self) -> bool {
        let (row, table) = (self.waiting[0].row(), self.table_under(Rule::RowCounts));
        let Some(table) = table.filter(|table| !self.options.keeps_notes && !table.frame.screen.passes(&row)) else {
            return false;
        };
        let Some(stated) = stated_rows(&row) else { return false };
        let (rows, is_sparse) = (table.data_rows, is_lone(&row) || table.profile.is_sparser(&row));
        let is_plainly_no_row = is_lone(&row) && table.frame.screen.is_wide && row.written().trim_end().ends_with(')');
        if stated != rows && is_plainly_no_row {
            let text =
                "a line below its table counts other rows than it has, so it may be cut off (see expect.trailer)";
            self.findings.push(Finding::warning(text, Some(format!("{stated}, and not {rows}"))));
        }
        let is_count = stated == rows && is_sparse || is_plainly_no_row;
        self.settle(is_count.into(), Some(Skip::Note));
        is_count
    }

    /// The line `\.`, with which a database ends the text of a table.
    pub(super) fn take_end_mark(&mut self) -> bool {
        let row = self.waiting[0].row();
        let is_mark = self.table_under(Rule::Backslashes).is_some_and(|table| table.frame.screen.is_wide)
            && matches!(row.cells, [only] if row.text(*only) == br"\.");
        self.settle(is_mark.into(), Some(Skip::Note));
        is_mark
    }

    /// A last record such as `T|3`.
    pub(super) fn take_trailer(&mut self) -> bool {
        let Some(table) = self.may_end_in_trailer() else { return false };
        let row = self.waiting[0].row();
        let (counts, is_framed) = (counts_rows(&row, table.data_rows), table.frame.has_control_header);
        let is_short = row.cells.len() < table.frame.header.required && table.profile.is_sparser(&row);
        let is_trailer = is_framed || counts && is_short && !row.text(row.cells[0]).iter().any(u8::is_ascii_digit);
        if is_trailer && !counts && has_value(&row) {
            let text =
                "its last record is skipped as a trailer, but does not count its rows (expect.trailer checks that)";
            self.findings.push(Finding::warning(text, Some(row.position().in_file(""))));
        }
        self.settle(is_trailer.into(), Some(Skip::Note));
        is_trailer
    }
}
