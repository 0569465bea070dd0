//! Reads rows to make a [`Sample`].

use std::ops::ControlFlow;

use anyhow::Result;
use foldhash::HashMap;

use super::SchemaOptions;
use super::lent_headers::hash_of_texts;
use super::sample::{MOST_SKIPPED_ROWS, Sample, SampledColumn, SampledSheet, SkippedRow, Span};
use crate::base::file_error::FileError;
use crate::base::{interrupt, parallel};
use crate::format::{ReadRequest, Reader, Sheets};
use crate::input::{Blob, Input};
use crate::shape::Chunk;
use crate::value::Type;
use crate::value::header::{Header, NameSet};
use crate::value::row::{Kind, Row, RowSink, Skip};
use crate::value::votes::Votes;

impl Sample {
    pub fn take(blob: &Blob, sheets: &Sheets, options: &SchemaOptions, span: Span) -> Self {
        let (mut sampler, mut blob) = (Sampler::new(options, span), blob.clone());
        blob.reads_prefix_only = span.from == 0 && span.rows < u64::MAX;
        let outcome = sampler.read_file(blob, sheets);
        sampler.finish(outcome)
    }

    /// Of every row in a file's first chunks.
    pub fn of_chunks(chunks: &[&Chunk], options: &SchemaOptions, threads: usize) -> Self {
        let parts: Vec<&[&Chunk]> = chunks.chunks(chunks.len().div_ceil(threads).max(1)).collect();
        let mut samples = parallel::map(&parts, threads, |part| {
            let mut sampler = Sampler::new(options, Span::first(u64::MAX));
            let outcome = part.iter().try_for_each(|chunk| sampler.read(chunk));
            sampler.finish(outcome)
        })
        .into_iter();
        let mut whole = samples.next().unwrap_or_default();
        while let Some(later) = samples.next().filter(|_| whole.error.is_none()) {
            whole.append(later);
        }
        whole
    }
}

struct Sampler<'a> {
    sample: Sample,
    options: &'a SchemaOptions,
    span: Span,
    /// For each cell of a row, its column in the last sheet.
    slots: Vec<usize>,
    /// The columns of that sheet by their headers. It is filled only once the headers change.
    by_header: HashMap<String, Vec<usize>>,
    /// The cell that each of them was last given to.
    last_cells: Vec<usize>,
    has_header: bool,
    is_at_first_row: bool,
    /// For each sheet with no header: its place, and the votes of its first row.
    first_votes: Vec<(usize, Vec<Votes>)>,
}

impl<'a> Sampler<'a> {
    fn new(options: &'a SchemaOptions, span: Span) -> Self {
        let (sample, slots, by_header, last_cells, first_votes) = Default::default();
        Self {
            sample,
            options,
            span,
            slots,
            by_header,
            last_cells,
            has_header: false,
            is_at_first_row: false,
            first_votes,
        }
    }

    fn read_file(&mut self, blob: Blob, sheets: &Sheets) -> Result<()> {
        let request = ReadRequest {
            skip: self.span.from,
            // A row that its writer has not finished must not settle any type.
            waits_from_row: (blob.may_grow && self.span.from == 0).then_some(0),
            types_only: self.span.until.is_none(),
            ..ReadRequest::sample(sheets.clone())
        };
        let input = Input::new(blob.hold_if_small()?, self.options.read.limits);
        let mut reader = Reader::open(input, &self.options.read, &request)?;
        self.sample.format = Some(reader.format);
        let mut outcome = Ok(());
        while outcome.is_ok() && !(self.has_header && self.is_done()) {
            let Some(mut chunk) = reader.next()? else { break };
            chunk.start_at(self.span.from);
            if chunk.rows() > 0 || self.span.from == 0 {
                outcome = self.read(&chunk);
            }
        }
        self.sample.findings = reader.findings();
        outcome
    }

    fn read(&mut self, chunk: &Chunk) -> Result<()> {
        interrupt::check()?;
        self.is_at_first_row = chunk.first_in_sheet == 0;
        chunk.read(self)?;
        let width = self.sample.sheets.last().map_or(0, |sheet_sample| sheet_sample.real_columns().count());
        Ok(self.options.read.limits.check_columns(width)?)
    }

    fn finish(mut self, outcome: Result<()>) -> Sample {
        for column in self.sample.sheets.iter_mut().flat_map(|sheet| &mut sheet.columns) {
            column.later_votes = column.votes;
        }
        for (sheet, votes) in self.first_votes {
            self.sample.sheets[sheet].columns.iter_mut().zip(votes).for_each(|(column, votes)| column.votes |= votes);
        }
        Sample { error: outcome.err().map(FileError::from), ..self.sample }
    }

    fn is_done(&self) -> bool {
        self.sample.rows >= self.span.rows
            && self.span.until.is_none_or(|question| self.sample.evidence().answers(question))
    }

    /// Gives the next cell of the rows a column: the first of that header which no other cell has.
    fn add_slot(&mut self, header: &Header, name: &str, blank: bool, declared: Option<Type>) {
        let (Some(SampledSheet { columns, .. }), cell) = (self.sample.sheets.last_mut(), self.slots.len()) else {
            return;
        };
        let mut index = cell;
        if !self.by_header.is_empty() || columns.get(cell).is_some_and(|column| column.header != name) {
            for (index, column) in columns.iter().enumerate().skip(self.last_cells.len()) {
                self.by_header.entry(column.header.clone()).or_default().push(index);
                // It has its own place, or else was added for the last cell.
                self.last_cells.push(if self.slots.get(index) == Some(&index) {
                    index
                } else {
                    cell.saturating_sub(1)
                });
            }
            // They are given out in order.
            let is_given = |index: &usize| self.slots.get(self.last_cells[*index]) == Some(index);
            let known = self.by_header.get(name).map_or(&[][..], Vec::as_slice);
            index = known.get(known.partition_point(is_given)).copied().unwrap_or(columns.len());
        }
        if index == columns.len() {
            columns.push(SampledColumn {
                header: name.to_owned(),
                position: header.position(cell),
                blank,
                declared,
                is_float: header.floats.binary_search(&cell).is_ok(),
                description: header.units.get(cell).filter(|unit| !unit.is_empty()).cloned(),
                has_unmarked_lists: header.has_unmarked_lists,
                ..SampledColumn::default()
            });
        }
        if let Some(last_cell) = self.last_cells.get_mut(index) {
            *last_cell = cell;
        }
        self.slots.push(index);
    }

    #[cold]
    fn set_first_row_aside(&mut self, row: &Row) {
        let Some((place, sheet)) = self.sample.sheets.iter_mut().enumerate().next_back() else { return };
        sheet.first_row = Some(hash_of_texts(row.cells.iter().map(|&cell| row.text(cell))));
        self.first_votes
            .push((place, sheet.columns.iter_mut().map(|column| std::mem::take(&mut column.votes)).collect()));
    }
}

impl RowSink for Sampler<'_> {
    fn header(&mut self, header: &Header) {
        if self.sample.sheets.last().is_none_or(|sheet_sample| sheet_sample.sheet != header.sheet) {
            self.sample.sheets.push(SampledSheet {
                sheet: header.sheet.clone(),
                delimiter: header.delimiter,
                columns: Vec::with_capacity(header.len()),
                lacks_header: header.is_missing,
                first_row: None,
            });
            self.by_header.clear();
            self.last_cells.clear();
        }
        self.has_header = true;
        self.sample.has_sections |=
            header.section.number > 1 && self.options.read.shape.section.is_none() || header.section.is_group;
        self.slots.clear();
        header.fields().for_each(|field| self.add_slot(header, field.name, field.blank, field.declared));
        if let Some(sheet) = self.sample.sheets.last_mut().filter(|_| header.beside != 0) {
            self.slots.iter().for_each(|&slot| sheet.columns[slot].beside |= header.beside);
        }
    }

    fn found(&mut self, names: NameSet) {
        self.sample.found |= names;
    }

    fn skipped(&mut self, header: &Header, row: &Row, why: Skip, _: bool) {
        if self.sample.skipped.len() < MOST_SKIPPED_ROWS {
            let position = row.position().in_sheet(header.sheet.as_deref());
            self.sample.skipped.push(SkippedRow { position, why, text: row.written() });
        }
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        while header.open && self.slots.len() < row.cells.len() {
            self.add_slot(header, &header.positional_name(self.slots.len()), true, None);
        }
        let typing = &self.options.typing;
        let votes_count = self.span.until.is_some() || self.sample.rows.is_multiple_of(typing.sample_step);
        let passes_over_text = self.span.until.is_none() && typing.overrides.is_empty();
        let vote = if typing.has_basic_types { Votes::of_basic_types } else { Votes::of };
        let Some(sheet_sample) = self.sample.sheets.last_mut() else { return ControlFlow::Break(()) };
        for (&cell, &slot) in row.cells.iter().zip(&self.slots) {
            let (column, text) = (&mut sheet_sample.columns[slot], row.text(cell));
            let is_plain_text = matches!(cell.kind, Kind::Text | Kind::String);
            let is_like_others =
                || !typing.has_basic_types && column.votes.has_seen_the_like(cell.kind, row.onward(cell), text.len());
            if is_plain_text && passes_over_text && column.votes.is_text() || is_like_others() {
                continue;
            }
            if !row.is_empty(cell) && !typing.means_null(text) {
                column.has_value = true;
                column.has_not_finite |= cell.kind == Kind::Error && !text.starts_with(b"#");
                column.has_list |= cell.kind == Kind::Array;
                column.lists_objects |= cell.kind == Kind::Array && text[1..].trim_ascii_start().starts_with(b"{");
                // The evidence of a column that is text already is of use only to a load.
                let is_settled = cell.kind != Kind::Binary && self.span.until.is_none() && column.votes.is_text();
                if votes_count && !is_settled {
                    column.votes |= vote(cell.kind, text);
                } else if votes_count && column.votes.units.first.is_none() && !typing.overrides.is_empty() {
                    column.votes |= Votes::of_unit(text);
                }
            }
        }
        if std::mem::take(&mut self.is_at_first_row) && header.is_missing && self.span.until.is_none() {
            self.set_first_row_aside(row);
        }
        self.sample.rows += 1;
        if self.span.until.is_none() && self.sample.rows >= self.span.rows {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
