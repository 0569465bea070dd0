//! The headings of a ledger's groups, such as an account's name. A total below proves one by naming it.

use std::sync::Arc;

use super::line::Line;
use super::profile::{Look, filled, is_lone};
use super::totals::label;
use super::words::is_total_of;
use crate::value::header::Header;
use crate::value::row::Row;

/// After this many lone rows that were no headings, a table is taken to have none.
const MOST_MISSES: u32 = 50;
const DEEPEST: usize = 16;

#[derive(Default)]
pub struct Headings {
    /// Those whose totals have not come yet, the outermost first.
    open: Vec<Vec<u8>>,
    has_proof: bool,
    misses: u32,
}

fn text_of<'a>(row: &Row<'a>) -> Option<&'a [u8]> {
    let (column, text) = filled(row).next().filter(|_| is_lone(row))?;
    (Look::of(row, row.cells[column]) == Look::Text && label(row).is_none()).then_some(text)
}

fn names(row: &Row, heading: &[u8]) -> bool {
    label(row).is_some_and(|(_, text)| is_total_of(text, heading))
}

impl Headings {
    pub fn is_in_group(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn may_be_one(&self, row: &Row) -> bool {
        (self.has_proof || self.misses < MOST_MISSES) && self.open.len() < DEEPEST && text_of(row).is_some()
    }

    /// Opens a group if the first of the lines is its heading. `are_all` says that the table ends with them.
    pub fn open<'a>(&mut self, mut lines: impl Iterator<Item = &'a Line> + Clone, are_all: bool) -> bool {
        let Some(heading) = lines.next().and_then(|first| text_of(&first.row())) else { return false };
        // A total right below it is a row that the others break down.
        let is_named = lines.clone().skip(1).any(|line| names(&line.row(), heading));
        let is_long = self.has_proof && !are_all && lines.all(|line| label(&line.row()).is_none());
        if is_named || is_long {
            self.open.push(heading.to_vec());
        }
        self.has_proof |= is_named;
        self.misses += u32::from(!is_named);
        is_named || is_long
    }

    /// Ends the group that the row names as its total, with any inside it. Returns whether there is one.
    pub fn close(&mut self, row: &Row) -> bool {
        let named = self.open.iter().rposition(|heading| names(row, heading));
        named.inspect(|&depth| self.open.truncate(depth)).is_some()
    }

    /// That of the rows that come next. `own` is the table's.
    pub fn header(&self, own: &Arc<Header>) -> Arc<Header> {
        let mut header = Arc::clone(own);
        if self.is_in_group() {
            let section = &mut Arc::make_mut(&mut header).section;
            section.title = Some(String::from_utf8_lossy(&self.open.join(&b" / "[..])).into_owned());
            section.is_group = true;
        }
        header
    }
}
