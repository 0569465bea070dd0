//! What a format knows of a grid once it has taken its head.

use std::sync::Arc;

use super::line::Line;
use super::profile::{filled, has_content, has_value};
use super::screen::Screen;
use super::words::{is_bare_total, is_total, may_be_a_label, opens_a_note};
use super::{Grid, Head};
use crate::base::error::excerpt;
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::value::header::Header;
use crate::value::row::{Row, Skip};

pub struct Frame {
    pub header: Arc<Header>,
    /// The rows above the data, each with what it is.
    pub head: Vec<(Line, Skip)>,
    pub screen: Screen,
    /// No head has been taken, since the config picks the table out of the whole grid.
    pub is_raw: bool,
    /// `cell_range` is still to be applied.
    pub has_range: bool,
    /// Rows may be totals, notes or other tables.
    pub is_judged: bool,
    /// Some total has its label where the screen does not look.
    pub has_inner_labels: bool,
    /// Its first rows show another header with no gap above it, where the screen does not look.
    pub has_inner_header: bool,
    /// A record that describes the file stands above it, so another may end it.
    pub has_control_header: bool,
    /// The last row is known, and lacks no cell that all the others have.
    pub ends_in_full_row: bool,
}

impl Frame {
    /// `lines` are the rows that the head takes, with any before them that were not part of the grid. The findings
    /// tell of its titles and its header.
    pub fn new(grid: &Grid, head: Head, lines: Vec<Line>) -> (Self, Vec<Finding>) {
        let outside = lines.len() - head.rows;
        let roles =
            (0..lines.len()).map(|index| index.checked_sub(outside).map_or(Skip::Title, |index| head.role(index)));
        let lines: Vec<(Line, Skip)> = lines.into_iter().zip(roles).collect();
        let first_text = |line: &Line| filled(&line.row()).next().map(|(_, text)| text.to_vec());
        let body = head.rows..grid.rows.len();
        let starts_with_digit =
            |index| filled(&grid.row(index)).next().is_some_and(|(_, text)| text[0].is_ascii_digit());
        let has_inner_label = |index| {
            let row = grid.row(index);
            let mut texts = row.cells.iter().skip(head.header.origin + 1).take(2).map(|&cell| row.text(cell));
            texts.any(|text| may_be_a_label(text) && is_total(text) && !is_bare_total(text))
        };
        let has_inner_labels = body.clone().any(has_inner_label);
        let is_full = |last: usize| {
            let is_always_filled =
                |column: &usize| (body.start..last).all(|index| has_content(&grid.row(index), *column));
            !(0..grid.width(body.start))
                .any(|column| !has_content(&grid.row(last), column) && is_always_filled(&column))
        };
        let is_inner_header = |index: usize| {
            grid.width(index) > grid.width(index - 1)
                && grid.filled(index) > head.header.len()
                && !has_value(&grid.row(index))
                && has_value(&grid.row(index + 1))
        };
        let has_inner_header =
            head.rules.has(Rule::InnerHeaders) && (body.start + 1..body.end.saturating_sub(1)).any(is_inner_header);
        let is_wide = head.header.len() > head.header.origin + 1;
        let ends_in_full_row =
            !head.has_control_header && grid.is_whole && body.clone().next_back().is_none_or(is_full);
        let screen = Screen {
            first_names: lines
                .iter()
                .filter(|(_, role)| *role != Skip::Title)
                .filter_map(|(line, _)| first_text(line))
                .collect(),
            starts_with_digits: body.clone().take(2).all(starts_with_digit),
            is_wide,
            has_outer_totals: head.rules.has(Rule::OuterTotals) && !head.header.is_sparse,
            has_row_counts: head.rules.has(Rule::RowCounts) && !is_wide,
            ..Screen::default()
        };
        let mut header = head.header;
        header.section.number = 1;
        header.section.title = title(lines.iter().filter(|(_, role)| *role == Skip::Title).map(|(line, _)| line));
        let frame = Self {
            header: Arc::new(header),
            head: lines,
            screen,
            is_raw: false,
            has_range: false,
            is_judged: head.is_judged,
            has_inner_labels,
            has_inner_header,
            has_control_header: head.has_control_header,
            ends_in_full_row,
        };
        let findings = frame.titles_finding().into_iter().chain(head.findings).collect();
        (frame, findings)
    }

    /// Counts the titles, if there are any. One that starts with a number and goes on may be a row of a small table.
    fn titles_finding(&self) -> Option<Finding> {
        let titles: Vec<_> =
            self.head.iter().filter(|(_, role)| *role == Skip::Title).map(|(line, _)| line.row()).collect();
        let example = filled(titles.first()?).next().map(|(_, text)| excerpt(text));
        let may_be_data = |row: &Row| {
            let mut cells = filled(row);
            cells.next().is_some_and(|(_, text)| text.first().is_some_and(u8::is_ascii_digit)) && cells.next().is_some()
        };
        let text = format!("{} title row(s) skipped (skip_initial: 0 keeps them)", titles.len());
        Some(match titles.iter().any(may_be_data) {
            true => Finding::warning(
                format!("{text}, though some may be data; skip_initial says how many rows lie above the header"),
                example,
            ),
            false => Finding::note(format!("a table with {text}")).with_example(example),
        })
    }

    /// `header` has no names, only what the format knows of every table in the grid.
    pub fn raw(header: Header, has_range: bool) -> Self {
        let header = Arc::new(header);
        Self {
            header,
            head: Vec::new(),
            screen: Screen::default(),
            is_raw: true,
            has_range,
            is_judged: false,
            has_inner_labels: false,
            has_inner_header: false,
            has_control_header: false,
            ends_in_full_row: false,
        }
    }
}

/// The first line of the last block of titles. A line that is only drawn, such as `-----`, is none.
fn title<'a>(titles: impl Iterator<Item = &'a Line>) -> Option<String> {
    let (mut title, mut is_open) = (None, true);
    for line in titles {
        is_open |= line.gap > 0;
        let is_title =
            |text: &[u8]| !opens_a_note(text) && String::from_utf8_lossy(text).chars().any(char::is_alphanumeric);
        if let Some((_, text)) = filled(&line.row()).next().filter(|(_, text)| is_open && is_title(text)) {
            title = Some(String::from_utf8_lossy(text).into_owned());
            is_open = false;
        }
    }
    title
}
