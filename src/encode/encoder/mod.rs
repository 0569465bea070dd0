//! Makes a record of each row of a chunk. This file is the way of the usual row; [`misfits`] has the rest.

mod folder_cells;
mod misfits;

use std::ops::ControlFlow;

use anyhow::Result;

use self::folder_cells::FolderCells;
use super::coerce::{Coerced, coerce_cell};
use super::file::PathMisfit;
use super::loss::Loss;
use super::metadata::MetadataValue;
use super::value::Value;
use super::writer::NO_CELL;
use super::{ChunkIds, FileContext, Layout, RecordWriter, RowNumbers, Tally};
use crate::base::file_error::FileError;
use crate::base::json_text::{write_key, write_string};
use crate::schema::metadata::{FILE_PATH, FILE_ROW};
use crate::schema::{Binding, ColumnAction, Room};
use crate::shape::Chunk;
use crate::state::sketch::{ChunkSketch, Gatherer};
use crate::value::Type;
use crate::value::header::Header;
use crate::value::row::{Cell, Flaw, Kind, Row, RowSink, Skip};
use crate::value::spelling::{Question, Spelling};

pub const REJECT_COLUMNS: [(&str, Type); 4] =
    [(FILE_PATH, Type::String), (FILE_ROW, Type::Integer), ("reason", Type::String), ("raw", Type::String)];

/// A row that cannot be a record, for the stream of rejects.
pub struct Reject {
    /// Its place among the records of the block.
    pub at: usize,
    pub path: String,
    pub numbers: RowNumbers,
    pub reason: String,
    /// The row as written, unless that is withheld.
    pub raw: Option<String>,
}

impl Reject {
    pub fn to_json(&self) -> serde_json::Value {
        let [path, number, reason, raw] = REJECT_COLUMNS.map(|(name, _)| name);
        serde_json::json!({path: self.path, number: self.numbers.in_sheet, reason: self.reason, raw: self.raw})
    }
}

/// Why the encoder stopped before the end of its chunk.
pub enum Halt {
    /// The next row holds a header that the schema does not know.
    Unknown,
    /// The next row has a value that this column has no room for.
    Narrow(usize, Room),
    /// The next row cannot be parsed, or the config refuses it.
    Failed(FileError),
}

#[derive(Default)]
pub struct ChunkOutcome {
    /// The rows that were dealt with. The ledger counts these, and the tally counts the records written.
    pub rows_read: u64,
    pub rejects: Vec<Reject>,
    /// The places in the file of the rows that were read and gave no record.
    pub empty_places: Vec<u64>,
    pub tally: Tally,
    pub halt: Option<Halt>,
    /// The columns of the records that no cell belonged to.
    pub absent_columns: Vec<usize>,
    /// The columns with a value that fits only their wider type.
    pub narrow_columns: Vec<usize>,
    pub sketch: Option<ChunkSketch>,
}

/// What only some tables need with a chunk.
#[derive(Default)]
pub struct Extras<'a> {
    /// For each row of the file, whether the target has it already. Rows past its end are sent.
    pub unchanged: &'a [bool],
    /// Where a row's id is not its place.
    pub ids: Option<&'a ChunkIds>,
    pub gatherer: Option<Gatherer>,
}

/// The text of `_rescued_data` up to its last member, which is the file's path.
pub fn without_path(rescued: &[u8]) -> &[u8] {
    let path = memchr::memmem::rfind(rescued, format!("\"{FILE_PATH}\":").as_bytes());
    &rescued[..path.unwrap_or(rescued.len())]
}

/// Why a row makes no record.
enum NoRecord {
    Halt(Halt),
    Reject(String),
}

pub struct RowEncoder<'a, W> {
    layout: &'a Layout,
    file: &'a FileContext,
    writer: &'a mut W,
    outcome: ChunkOutcome,
    /// The numbers of the last row before the chunk.
    before: RowNumbers,
    extras: Extras<'a>,
    folder_cells: FolderCells,
    /// The fields of the key, where the destination limits its length.
    key_fields: Vec<usize>,
    /// For each field, whether any header has had a cell for it.
    has_had_cell: Vec<bool>,
    has_set_metadata: bool,
    /// The schema lacks `_sheet` or `_section`.
    needs_lineage: bool,
    /// A key among the tap's own columns that has no value in this sheet.
    null_key: Option<&'a str>,
    path_misfits: Vec<PathMisfit>,
    binding: Binding,
    cell_of_field: Vec<usize>,
    /// The cells under the header that fill no field but may need attention.
    loose_cells: Vec<usize>,
    /// The header's cells, and those past it that an open header has columns for.
    width: usize,
    /// For each field, the answers to the questions that it has raised.
    spellings: Vec<[Option<Spelling>; Question::COUNT]>,
    /// The members of `_rescued_data`, each with a comma after it.
    rescued: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'a, W: RecordWriter> RowEncoder<'a, W> {
    /// Adds the chunk's records to the writer's block.
    pub fn encode(
        layout: &'a Layout,
        file: &'a FileContext,
        chunk: &Chunk,
        extras: Extras<'a>,
        writer: &'a mut W,
    ) -> ChunkOutcome {
        let mut encoder = Self {
            layout,
            file,
            writer,
            outcome: ChunkOutcome::default(),
            before: RowNumbers { in_sheet: chunk.first_in_sheet, in_file: chunk.first_row, id: 0 },
            extras,
            folder_cells: FolderCells::default(),
            key_fields: (0..layout.fields.len())
                .filter(|&field| W::LONGEST_KEY.is_some() && layout.fields[field].is_key)
                .collect(),
            has_had_cell: vec![false; layout.fields.len()],
            has_set_metadata: false,
            needs_lineage: false,
            null_key: None,
            path_misfits: Vec::new(),
            binding: Binding::default(),
            cell_of_field: Vec::new(),
            loose_cells: Vec::new(),
            width: 0,
            spellings: vec![[None; _]; layout.fields.len()],
            rescued: Vec::new(),
            scratch: Vec::new(),
        };
        if let Err(error) = chunk.read(&mut encoder) {
            // A panic may have left half a record behind.
            encoder.writer.take_back();
            encoder.outcome.halt = Some(Halt::Failed(error.into()));
        }
        let absent = layout.fields.iter().zip(&encoder.has_had_cell).filter(|(_, has_had_cell)| !**has_had_cell);
        encoder.outcome.absent_columns = absent.map(|(field, _)| field.column).collect();
        encoder.outcome.sketch = encoder.extras.gatherer.map(Gatherer::finish);
        encoder.outcome
    }

    /// A chunk lies within one section of one sheet, so this is done once.
    fn set_metadata(&mut self, header: &Header) {
        let layout = self.layout;
        let values = self.file.metadata(layout, header, &mut self.path_misfits);
        let mut columns = layout.metadata.iter().zip(&values);
        let null_key =
            columns.find(|(column, value)| **value == MetadataValue::Null && layout.keys.contains(&column.name));
        self.null_key = null_key.map(|(column, _)| column.name.as_str());
        self.writer.set_metadata(values);
        self.has_set_metadata = true;
        self.needs_lineage = header.sheet.is_some() && !layout.has_sheets
            || (header.section.number > 1 || header.section.is_group) && !layout.has_sections;
    }

    fn bind(&mut self, header: &Header, width: usize) {
        let layout = self.layout;
        let beyond: Vec<String> = (header.len()..width).map(|cell| header.positional_name(cell)).collect();
        let names = header
            .fields()
            .map(|field| (field.name, field.blank))
            .chain(beyond.iter().map(|name| (name.as_str(), true)));
        layout.columns.bind(names, &mut self.binding);
        self.width = width;
        self.cell_of_field.clear();
        self.cell_of_field.resize(layout.fields.len(), NO_CELL);
        self.loose_cells.clear();
        for (cell, column) in self.binding.column_of.iter().enumerate() {
            match column.map(|column| (layout.field_of[column], layout.columns.list[column].action)) {
                Some((Some(field), _)) => {
                    self.cell_of_field[field] = cell;
                    self.has_had_cell[field] = true;
                }
                Some((None, ColumnAction::Deselected | ColumnAction::LeftOut)) => {}
                _ => self.loose_cells.push(cell),
            }
        }
        self.folder_cells.bind(layout, self.file, width, &mut self.cell_of_field);
        for &field in &layout.folder_fields {
            self.has_had_cell[field] |= self.cell_of_field[field] != NO_CELL;
        }
        self.writer.bind(&self.cell_of_field);
    }

    fn row_numbers(&self, row: &Row) -> RowNumbers {
        let in_chunk = self.outcome.rows_read + 1;
        let in_file = self.before.in_file + in_chunk;
        let id_among = |found: &ChunkIds| found.ids.get((in_file - found.rows_before - 1) as usize).copied();
        RowNumbers {
            in_sheet: if row.number > 0 { row.number } else { self.before.in_sheet + in_chunk },
            in_file,
            id: self.extras.ids.and_then(id_among).unwrap_or(in_file.into()),
        }
    }

    #[inline(always)]
    fn record(&mut self, header: &Header, row: &Row) -> Result<(), NoRecord> {
        let is_ordinary = row.flaw == Flaw::None && (header.required..=self.width).contains(&row.cells.len());
        let is_idle = |&cell: &usize| {
            (cell >= header.len() || header.field(cell).blank)
                && row.cells.get(cell).is_none_or(|&cell| row.is_empty(cell))
        };
        if !is_ordinary || !self.loose_cells.iter().all(is_idle) || self.needs_lineage {
            self.check_row(header, row)?;
        }
        if W::LONGEST_KEY.is_some() && !self.key_fields.is_empty() {
            self.check_length_of_key(row)?;
        }
        self.writer.begin_record();
        if self.folder_cells.is_empty() {
            self.write_fields(header, row)?;
        } else {
            self.write_fields_with_folders(header, row)?;
        }
        if !self.path_misfits.is_empty() {
            self.rescue_path_values(header, row)?;
        }
        if let Some(key) = self.null_key {
            return Err(NoRecord::Reject(format!("the key column {key} has no value")));
        }
        let numbers = self.row_numbers(row);
        if self.rescued.is_empty() {
            self.writer.end_record(None, numbers);
        } else {
            self.close_rescued_data();
            self.writer.end_record(Some(&self.rescued), numbers);
        }
        Ok(())
    }

    #[inline(always)]
    fn write_fields(&mut self, header: &Header, row: &Row) -> Result<(), NoRecord> {
        let mut next = 0;
        while let Some(field) = self.writer.shortcut(next, row) {
            self.coerce_field(header, row, field)?;
            next = field + 1;
        }
        Ok(())
    }

    #[cold]
    fn write_fields_with_folders(&mut self, header: &Header, row: &Row) -> Result<(), NoRecord> {
        let mut folder_cells = std::mem::take(&mut self.folder_cells);
        let outcome = self.write_fields(header, &folder_cells.added_to(row));
        self.folder_cells = folder_cells;
        outcome
    }

    #[inline(never)]
    fn coerce_field(&mut self, header: &Header, row: &Row, index: usize) -> Result<(), NoRecord> {
        let (layout, file, position) = (self.layout, self.file, self.cell_of_field[index]);
        let (field, cell) = (&layout.fields[index], row.cells.get(position).copied().unwrap_or_default());
        let (known, column) = (&mut self.spellings[index], layout.column_of(field));
        let mut spelling = |question: Question| {
            *known[question.index()].get_or_insert_with(|| file.spelling(layout, question, column, header, position))
        };
        if column.may_become_text(&layout.options)
            && misfits::is_zero_padded(row.text(cell))
            && !layout.options.typing.means_null(row.text(cell))
        {
            return Err(NoRecord::Halt(Halt::Narrow(field.column, Room::Text)));
        }
        let list = (header.has_unmarked_lists && column.kind == Type::Array)
            .then(|| misfits::list_of_one(row, cell))
            .flatten();
        let (cell, text) =
            list.as_ref().map_or((cell, row.text(cell)), |list| (Cell::new(Kind::Array, 0..0, false), list));
        let coerced = coerce_cell(column, cell, text, &layout.options, &mut spelling, &mut self.scratch);
        let Coerced { value, loss } = self.writer.as_stored(coerced, field.is_key);
        let is_null_key = field.is_key && matches!(value, Value::Null);
        if let Some(digits) = self.writer.lacks_room(index, value) {
            return Err(NoRecord::Halt(Halt::Narrow(field.column, Room::Digits(digits))));
        }
        self.writer.value(index, value);
        if loss == Some(Loss::Misfit(None)) {
            self.try_wider_type(header, row, index);
            if layout.options.alters_tables && self.outcome.narrow_columns.pop().is_some() {
                return Err(NoRecord::Halt(Halt::Narrow(field.column, Room::WiderType)));
            }
        }
        if is_null_key {
            return Err(misfits::null_key(column, row, row.cells.get(position).copied().unwrap_or_default(), loss));
        }
        match loss {
            Some(loss) => self.rescue_value(header, row, index, loss),
            None => Ok(()),
        }
    }

    #[cold]
    fn close_rescued_data(&mut self) {
        self.outcome.tally.rows_with_rescued += 1;
        self.rescued.insert(0, b'{');
        write_key(&mut self.rescued, FILE_PATH);
        write_string(&mut self.rescued, self.file.path().as_bytes());
        self.rescued.push(b'}');
    }
}

impl<W: RecordWriter> RowSink for RowEncoder<'_, W> {
    fn header(&mut self, header: &Header) {
        if !self.has_set_metadata {
            self.set_metadata(header);
        }
        self.bind(header, header.len());
        if let Some(gatherer) = &mut self.extras.gatherer {
            gatherer.header(header);
        }
    }

    fn skipped(&mut self, header: &Header, row: &Row, why: Skip, is_counted: bool) {
        self.note_skipped(header, row, why, is_counted);
        self.outcome.rows_read += u64::from(is_counted);
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        if self.extras.unchanged.get((self.before.in_file + self.outcome.rows_read) as usize) == Some(&true) {
            self.outcome.rows_read += 1;
            return ControlFlow::Continue(());
        }
        if header.is_missing && self.before.in_sheet + self.outcome.rows_read == 0 && self.is_known_header(row) {
            self.skipped(header, row, Skip::RepeatedHeader, true);
            return ControlFlow::Continue(());
        }
        let rescued_before = [self.outcome.tally.rescued.count, self.outcome.tally.marks.count];
        self.rescued.clear();
        match self.record(header, row) {
            Ok(()) => self.outcome.tally.records += 1,
            Err(why) => {
                self.writer.take_back();
                self.outcome.tally.rewind_rescued(rescued_before);
                self.outcome.halt = match why {
                    NoRecord::Halt(halt) => Some(halt),
                    NoRecord::Reject(reason) => self.reject(header, row, reason),
                };
                if self.outcome.halt.is_some() {
                    return ControlFlow::Break(());
                }
            }
        }
        self.outcome.rows_read += 1;
        if let Some(gatherer) = &mut self.extras.gatherer {
            gatherer.row(header, row, self.outcome.rows_read);
        }
        ControlFlow::Continue(())
    }
}
