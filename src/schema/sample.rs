//! Gathers the votes of a span of one file's rows.

use std::ops::ControlFlow;

use foldhash::HashMap;

use super::SchemaOptions;
use crate::base::file_error::{FileError, Position};
use crate::base::finding::Finding;
use crate::format::{FormatName, ReadRequest, Reader, Sheets};
use crate::input::{Blob, Input};
use crate::value::Type;
use crate::value::row::{Header, Kind, Row, RowSink, Skip};
use crate::value::spelling::{Evidence, Question};
use crate::value::votes::Votes;

const MOST_SKIPPED_ROWS: usize = 40;

pub struct SampledColumn {
    pub header: String,
    pub position: usize,
    pub blank: bool,
    pub declared: Option<Type>,
    pub votes: Votes,
    pub description: Option<String>,
    pub has_value: bool,
    /// Some value is a list of objects, as the records of a JSON document are.
    pub lists_objects: bool,
    /// Its format writes a list of one as that one item, and whether some value is a longer list.
    pub has_unmarked_lists: bool,
    pub has_list: bool,
    has_not_finite: bool,
    /// The cell that it was last given to.
    last_cell: usize,
}

impl SampledColumn {
    /// The type that the file gives it, whatever its values vote for.
    pub fn settled_type(&self) -> Option<Type> {
        self.declared.or((self.has_not_finite && self.votes == Votes::NONE).then_some(Type::Number))
    }
}

/// The columns of one sheet, or of a whole file that has no sheets.
#[derive(Default)]
pub struct SampledSheet {
    pub sheet: Option<String>,
    pub delimiter: Option<u8>,
    pub columns: Vec<SampledColumn>,
    by_header: HashMap<String, Vec<usize>>,
}

impl SampledSheet {
    /// A column with a blank name and no value is left out.
    pub fn real_columns(&self) -> impl Iterator<Item = &SampledColumn> {
        self.columns.iter().filter(|column| !column.blank || column.has_value)
    }
}

#[derive(Default)]
pub struct Sample {
    pub sheets: Vec<SampledSheet>,
    pub format: Option<FormatName>,
    pub rows: u64,
    pub findings: Vec<Finding>,
    /// Some grid holds a second table.
    pub has_sections: bool,
    /// The first rows that are no data, for a preview.
    pub skipped: Vec<SkippedRow>,
    /// Why reading stopped early. What was gathered before that still counts.
    pub error: Option<FileError>,
}

pub struct SkippedRow {
    pub position: Position,
    pub why: Skip,
    pub text: String,
}

/// Which rows to look at.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: u64,
    pub rows: u64,
    /// Go on past `rows` until the file answers this.
    pub until: Option<Question>,
}

impl Span {
    pub fn first(rows: u64) -> Self {
        Self { from: 0, rows, until: None }
    }
}

impl Sample {
    pub fn take(blob: &Blob, sheets: &Sheets, options: &SchemaOptions, span: Span) -> Self {
        let mut sampler = Sampler { sample: Self::default(), options, span, slots: Vec::new(), has_header: false };
        let mut blob = blob.clone();
        blob.reads_prefix_only = span.from == 0;
        sampler.sample.error = sampler.read(blob, sheets).err().map(FileError::from);
        sampler.sample
    }

    /// A file that declares its columns is not read for them, and counts as having rows.
    pub fn has_rows(&self) -> bool {
        self.rows > 0
            || self.sheets.iter().flat_map(|sheet_sample| &sheet_sample.columns).any(|column| column.declared.is_some())
    }

    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.sheets.iter().flat_map(SampledSheet::real_columns).map(|column| column.header.as_str())
    }

    /// What its columns lend to each other, and to the table's other files.
    pub fn evidence(&self) -> Evidence {
        let mut evidence = Evidence::NONE;
        for sheet_sample in &self.sheets {
            for column in &sheet_sample.columns {
                evidence |= column.votes.evidence_to_lend(sheet_sample.delimiter);
            }
        }
        evidence
    }

    pub fn evidence_of(&self, sheet: Option<&str>, header: &str) -> Evidence {
        let sheet_sample = self.sheets.iter().find(|sheet_sample| sheet_sample.sheet.as_deref() == sheet);
        let columns = sheet_sample.into_iter().flat_map(|sheet_sample| {
            sheet_sample.by_header.get(header).into_iter().flatten().map(|&index| &sheet_sample.columns[index])
        });
        columns.fold(Evidence::NONE, |evidence, column| evidence | column.votes.evidence)
    }
}

struct Sampler<'a> {
    sample: Sample,
    options: &'a SchemaOptions,
    span: Span,
    /// For each cell of a row, its column in the last sheet.
    slots: Vec<usize>,
    has_header: bool,
}

impl Sampler<'_> {
    fn read(&mut self, blob: Blob, sheets: &Sheets) -> anyhow::Result<()> {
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
            crate::base::interrupt::check()?;
            let Some(mut chunk) = reader.next()? else { break };
            chunk.start_at(self.span.from);
            if chunk.rows() > 0 || self.span.from == 0 {
                outcome = chunk.read(self).and_then(|()| Ok(self.options.read.limits.check_columns(self.width())?));
            }
        }
        self.sample.findings = reader.findings();
        outcome
    }

    fn width(&self) -> usize {
        self.sample.sheets.last().map_or(0, |sheet_sample| sheet_sample.real_columns().count())
    }

    fn is_done(&self) -> bool {
        self.sample.rows >= self.span.rows
            && self.span.until.is_none_or(|question| self.sample.evidence().answers(question))
    }

    /// Gives the next cell of the rows a column: the first of that header which no other cell has.
    fn add_slot(&mut self, header: &Header, name: &str, blank: bool, declared: Option<Type>) {
        let Some(sheet_sample) = self.sample.sheets.last_mut() else { return };
        let known = sheet_sample.by_header.get(name).map_or(&[][..], Vec::as_slice);
        // They are given out in order.
        let is_given = |index: &usize| self.slots.get(sheet_sample.columns[*index].last_cell) == Some(index);
        let index = known.get(known.partition_point(is_given)).copied().unwrap_or(sheet_sample.columns.len());
        if index == sheet_sample.columns.len() {
            let position = header.position(self.slots.len());
            sheet_sample.columns.push(SampledColumn {
                header: name.to_owned(),
                position,
                blank,
                declared,
                votes: Votes::NONE,
                description: header.units.get(self.slots.len()).filter(|unit| !unit.is_empty()).cloned(),
                has_value: false,
                lists_objects: false,
                has_unmarked_lists: header.has_unmarked_lists,
                has_list: false,
                has_not_finite: false,
                last_cell: 0,
            });
            sheet_sample.by_header.entry(name.to_owned()).or_default().push(index);
        }
        sheet_sample.columns[index].last_cell = self.slots.len();
        self.slots.push(index);
    }
}

impl RowSink for Sampler<'_> {
    fn header(&mut self, header: &Header) {
        if self.sample.sheets.last().is_none_or(|sheet_sample| sheet_sample.sheet != header.sheet) {
            self.sample.sheets.push(SampledSheet {
                sheet: header.sheet.clone(),
                delimiter: header.delimiter,
                ..SampledSheet::default()
            });
        }
        self.has_header = true;
        self.sample.has_sections |= header.section.number > 1 && self.options.read.shape.section.is_none();
        self.slots.clear();
        header.fields().for_each(|field| self.add_slot(header, field.name, field.blank, field.declared));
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
        let vote = if typing.has_basic_types { Votes::of_basic_types } else { Votes::of };
        let Some(sheet_sample) = self.sample.sheets.last_mut() else { return ControlFlow::Break(()) };
        for (&cell, &slot) in row.cells.iter().zip(&self.slots) {
            let (column, text) = (&mut sheet_sample.columns[slot], row.text(cell));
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
        self.sample.rows += 1;
        if self.span.until.is_none() && self.sample.rows >= self.span.rows {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
