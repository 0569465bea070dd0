//! The rows by which a program frames its table: a record that describes the file, and one that counts its rows.

use super::Grid;
use super::profile::{filled, has_value, is_lone, whole_number};
use crate::base::words::is_among;
use crate::value::row::Row;

const HEADER_TAGS: &str = "h hd hdr head header fh fhdr";
const TRAILER_TAGS: &str = "t tr trl trlr trailer f ft ftr footer z e end eof";
/// Where records are told apart by numbers.
const NUMBERED_HEADERS: &str = "0 00 000 1 01 001 10";

fn tag<'a>(row: &Row<'a>) -> &'a [u8] {
    row.cells.first().map_or(&[], |&cell| row.text(cell).trim_ascii())
}

impl Grid<'_> {
    /// The first cell that all the rows from the second on share, but perhaps the last.
    fn detail_tag(&self) -> Option<&[u8]> {
        let details = 1..self.rows.len()
            - usize::from(self.is_whole && self.rows.len() > 2 && is_tagged_as_trailer(&self.row(self.rows.len() - 1)));
        let shared = tag(&self.row(details.clone().next()?));
        let is_shared = details.clone().all(|index| tag(&self.row(index)) == shared);
        (is_shared && (1..=8).contains(&shared.len()) && (details.len() > 1 || details.end < self.rows.len()))
            .then_some(shared)
    }

    /// Whether the first row is such as `H|stock|20250314`, and if so, whether the next is sure to be data.
    pub(super) fn control_header(&self) -> Option<bool> {
        let first = self.row(Some(0).filter(|_| self.rows.len() > 1)?);
        let (is_named, is_numbered) = (is_among(tag(&first), HEADER_TAGS), is_among(tag(&first), NUMBERED_HEADERS));
        (is_named || is_numbered).then_some(())?;
        let detail_tag = self.detail_tag().filter(|shared| *shared != tag(&first));
        // `H|id|name` names the columns, and `H,1,2` is one row among those of other letters.
        let describes =
            filled(&first).skip(1).any(|(_, text)| text.iter().filter(|byte| byte.is_ascii_digit()).count() >= 4);
        let has_other_width = (1..self.rows.len().min(3)).all(|index| self.width(index) != first.cells.len())
            || is_named && self.filled(0) < self.filled(1) && describes;
        let is_above_names = is_named && describes && self.filled(1) > 1 && !has_value(&self.row(1));
        let is_control = match detail_tag {
            Some(_) => has_other_width && (is_named || describes) || is_named && describes && tag(&first).len() > 1,
            None => has_other_width && is_above_names,
        };
        is_control.then_some(detail_tag.is_some())
    }

    /// Whether dashes stand under each name of the row.
    pub(super) fn is_underlined(&self, index: usize) -> bool {
        let covers = |column: usize| {
            let dashes = self.text(index + 1, column).trim_ascii();
            dashes.iter().all(|&byte| byte == b'-') && dashes.len() >= self.text(index, column).trim_ascii().len()
        };
        index + 1 < self.rows.len()
            && self.width(index) == self.width(index + 1)
            && (0..self.width(index)).all(covers)
            && self.is_rule(index + 1)
    }
}

pub fn is_tagged_as_trailer(row: &Row) -> bool {
    let tag = tag(row);
    is_among(tag, TRAILER_TAGS) || (1..=3).contains(&tag.len()) && tag.iter().all(|&byte| byte == b'9')
}

/// Whether it holds that number, or one that counts the header and the trailer too.
pub fn counts_rows(row: &Row, rows: u64) -> bool {
    filled(row).skip(1).filter_map(|(_, text)| whole_number(text)).any(|count| (rows..=rows + 3).contains(&count))
}

/// The number in a line such as `(3 rows)`, `3 rows in set (0.01 sec)` or `Record count: 3`.
pub fn stated_rows(row: &Row) -> Option<u64> {
    let cells: Vec<&[u8]> = filled(row).map(|(_, text)| text).take(5).collect();
    // Fixed columns may have split it.
    let text = if is_lone(row) { cells.first()?.to_vec() } else { cells.join(&b' ') };
    let mut words = text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty() && *word != b"s");
    let (mut count, mut has_noun) = (None, false);
    for word in words.by_ref().take_while(|word| *word != b"set") {
        match whole_number(word) {
            Some(number) if count.is_none() => count = Some(number),
            None if is_among(word, "row rows record records rowcount zeile zeilen ligne lignes fila filas") => {
                has_noun = true
            }
            None if is_among(
                word,
                "affected selected returned retrieved fetched exported in count total number of",
            ) => {}
            _ => return None,
        }
    }
    count.filter(|_| has_noun && text.len() < 64)
}
