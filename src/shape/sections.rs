//! Starts each of the tables in a grid, and chooses among them.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::body::Body;
use super::bounds::strips;
use super::line::Line;
use super::options::SectionChoice;
use super::profile::{filled, is_lone};
use super::reshape::Reshaper;
use super::table::Table;
use super::{Frame, Grid, HEAD_ROWS};
use crate::base::error::some_of;
use crate::base::finding::Finding;
use crate::value::row::{Row, Skip};

/// Tables side by side are told apart by this many rows.
const STRIP_ROWS: usize = 20;

impl Body {
    pub(super) fn open_table(&mut self, frame: Arc<Frame>, constants: Line, is_chosen: bool) -> Result<()> {
        let section = &frame.header.section;
        self.sections
            .push(section.title.as_ref().map_or_else(|| section.number.to_string(), |title| format!("\"{title}\"")));
        self.has_chosen |= is_chosen;
        let reshaper = match is_chosen && self.options.changes_rows() {
            true => Reshaper::new(&frame.header, constants, &self.options, &mut self.findings)?,
            false => Reshaper::default(),
        };
        let header = if is_chosen && self.options.changes_rows() {
            Arc::new(reshaper.header.clone())
        } else {
            Arc::clone(&frame.header)
        };
        self.table = Some(Table::new(frame, reshaper, header, is_chosen));
        Ok(())
    }

    /// The frame of a table whose header is at `lines[titles]`, or for the grid's first table anywhere.
    fn frame_of(&self, lines: &[Line], titles: usize, is_end: bool) -> Result<(Frame, Vec<Finding>)> {
        let seen = &lines[titles..lines.len().min(titles + HEAD_ROWS)];
        let grid = Grid::of_lines(seen.iter(), is_end && titles + seen.len() == lines.len());
        let base = &self.frame.header;
        let is_in_sheet = base.is_sparse && !self.frame.has_range;
        let leftmost = |rows: std::ops::Range<usize>| {
            let firsts = seen[rows].iter().filter_map(|line| filled(&line.row()).next());
            firsts.map(|(column, _)| column).min().filter(|_| is_in_sheet).unwrap_or(0)
        };
        let mut head = match self.sections.is_empty() || self.bounds.strip.is_some() {
            true => grid.head(
                &self.options,
                self.limits,
                self.options.skip_initial.is_none() && !self.frame.has_range,
                leftmost,
            )?,
            false => grid.later_head(self.options.rules, self.limits, leftmost)?,
        };
        head.header.delimiter = base.delimiter;
        if base.is_sparse {
            head.place_in_sheet(base.sheet.as_deref(), &self.options);
        }
        let taken = lines[..titles + head.rows].to_vec();
        let (mut frame, findings) = Frame::new(&grid, head, taken);
        Arc::make_mut(&mut frame.header).section.number = self.sections.len() + 1;
        Ok((frame, findings))
    }

    /// How many of the first `most` waiting rows lie above the next table that the format marks.
    pub(super) fn rows_before_next_table(&self, most: usize) -> usize {
        let later = self.waiting.iter().take(most).skip(1).take_while(|line| line.gap != Row::NEW_TABLE).count();
        self.waiting.len().min(1 + later)
    }

    /// The first waiting row is marked as the start of a table.
    pub(super) fn start_marked_table(&mut self, is_end: bool) -> Result<()> {
        let own = self.rows_before_next_table(HEAD_ROWS);
        let titles = self.waiting.iter().take(own).position(|line| !is_lone(&line.row())).unwrap_or(0);
        self.waiting[0].gap = 1;
        self.start_section(titles, is_end)
    }

    /// The waiting rows start with a table, whose header has `titles` rows above it.
    pub(super) fn start_section(&mut self, titles: usize, is_end: bool) -> Result<()> {
        let is_only_choice =
            self.bounds.strip.is_some() || matches!(self.options.section, Some(SectionChoice::Number(_)));
        let own = self.rows_before_next_table(titles + HEAD_ROWS + 1);
        let is_end = is_end || own < self.waiting.len().min(titles + HEAD_ROWS + 1);
        let lines: Vec<Line> = self.waiting.iter().take(own).cloned().collect();
        let (mut frame, mut findings) = self.frame_of(&lines, titles, is_end)?;
        if self.table.as_ref().is_some_and(|table| is_next_page(&table.frame, &frame)) {
            self.settle(frame.head.len(), Some(Skip::RepeatedHeader));
            return Ok(());
        }
        if self.has_chosen && is_only_choice {
            self.end_early();
            return Ok(());
        }
        let mut is_chosen = self.is_wanted(&frame);
        if self.options.section.is_some() {
            let first = frame.head.iter().take_while(|(_, role)| *role == Skip::Title).count();
            let in_table = lines[first..].iter().take(STRIP_ROWS).skip(1).take_while(|line| line.gap == 0).count();
            let strips = strips(&lines[first..lines.len().min(first + 1 + in_table)]);
            if strips.len() > 1 {
                let chosen = self.choose_strip(&lines, strips, is_end)?;
                is_chosen = chosen.is_some();
                (frame, findings) = chosen.unwrap_or((frame, findings));
            }
        }
        let head = frame.head.clone();
        let mut constants = Line::default();
        if is_chosen {
            let titles: Vec<Line> =
                head.iter().filter(|(_, role)| *role == Skip::Title).map(|(line, _)| line.clone()).collect();
            constants = self.bounds.cell_values(&self.options, &titles, self.waiting.get(titles.len()))?;
            self.findings.append(&mut findings);
        }
        let is_first = !self.has_chosen;
        if is_chosen && !is_first && self.options.section.is_none() {
            let text = "it holds several tables; all are read, with columns matched by name (section chooses one)";
            self.findings.push(Finding::warning(text, None));
        }
        self.open_table(Arc::new(frame), constants, is_chosen)?;
        if is_first && is_chosen {
            head.iter().for_each(|_| drop(self.pop()));
            self.head = head;
        } else {
            head.iter().for_each(|(_, role)| self.settle(1, Some(*role)));
        }
        Ok(())
    }

    /// Each of the tables side by side is a section. If one is wanted, all that is not in its columns is dropped.
    fn choose_strip(
        &mut self,
        lines: &[Line],
        strips: Vec<std::ops::RangeInclusive<usize>>,
        is_end: bool,
    ) -> Result<Option<(Frame, Vec<Finding>)>> {
        for strip in strips {
            let cropped = crop(lines.iter().cloned(), &strip);
            self.bounds.strip = Some(strip.clone());
            let (frame, findings) = self.frame_of(&cropped, 0, is_end)?;
            if self.is_wanted(&frame) {
                self.waiting = crop(self.waiting.drain(..), &strip).into();
                return Ok(Some((frame, findings)));
            }
            self.sections
                .push(frame.header.section.title.clone().unwrap_or_else(|| frame.header.section.number.to_string()));
        }
        // The whole band is about to be listed in the place of the last.
        self.sections.pop();
        self.bounds.strip = None;
        Ok(None)
    }

    fn is_wanted(&self, frame: &Frame) -> bool {
        match &self.options.section {
            None => true,
            Some(SectionChoice::Number(number)) => *number == frame.header.section.number,
            Some(SectionChoice::Title(pattern)) => {
                let titles = frame.head.iter().filter(|(_, role)| *role == Skip::Title);
                let mut texts = titles.flat_map(|(line, _)| filled(&line.row()));
                texts.any(|(_, text)| pattern.is_match(&*String::from_utf8_lossy(text)).unwrap_or(false))
            }
        }
    }

    pub(super) fn check_section_was_found(&self) -> Result<()> {
        ensure!(
            self.has_chosen || self.sections.is_empty(),
            "section names none of its tables, which are {}",
            some_of(&self.sections, 30)
        );
        Ok(())
    }
}

/// The rows that are left blank become gaps.
fn crop(lines: impl Iterator<Item = Line>, strip: &std::ops::RangeInclusive<usize>) -> Vec<Line> {
    let (mut cropped, mut gap) = (Vec::new(), 0);
    for mut line in lines {
        line.crop(strip);
        gap = line.gap.saturating_add(gap).saturating_add(line.row().is_blank().into());
        if !line.row().is_blank() {
            line.gap = std::mem::take(&mut gap);
            cropped.push(line);
        }
    }
    cropped
}

/// The same names, under no title but the table's own or a page's number.
fn is_next_page(table: &Frame, next: &Frame) -> bool {
    let without_digits = |text: &[u8]| text.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect::<Vec<u8>>();
    let is_known = |line: &Line| {
        let row = line.row();
        let is_page = filled(&row).all(|(_, text)| {
            let text = without_digits(text).to_ascii_lowercase();
            ["page", "seite", "pagina", "página"].iter().any(|word| text.trim_ascii().starts_with(word.as_bytes()))
        });
        is_page || table.head.iter().any(|(own, _)| filled(&own.row()).eq(filled(&row)))
    };
    next.head.iter().all(|(line, _)| is_known(line))
}
