//! Writes each row as one line of JSON.

mod misfits;

use std::ops::{ControlFlow, Range};

use super::file::OwnBytes;
use super::quick::{Line, NO_CELL, Step};
use super::{FileContext, Layout, Tally};
use crate::base::json_text::{write_key, write_string};
use crate::schema::own::FILE_PATH;
use crate::schema::{Binding, Fate};
use crate::value::row::{Flaw, Header, Row, RowSink};
use crate::value::votes::Spelling;

/// Why the encoder stopped before a row.
pub enum Halt {
    /// The row holds a header that the schema does not know.
    Unknown,
    /// The config says that this ends the table's load.
    Refused(String),
}

/// The outcome of encoding one chunk.
#[derive(Default)]
pub struct Piece {
    /// Rows dealt with, as records or as rejects.
    pub rows: u64,
    /// The lines in the output that belong to the stream of rejects.
    pub rejects: Vec<Range<usize>>,
    pub tally: Tally,
    pub halt: Option<Halt>,
}

enum Fault {
    Halt(Halt),
    Reject(String),
}

pub struct Encoder<'a> {
    layout: &'a Layout,
    file: &'a FileContext,
    out: &'a mut Vec<u8>,
    pub piece: Piece,
    /// The number of the last row before the chunk, within its sheet.
    rows_before: u64,
    own: Option<OwnBytes>,
    binding: Binding,
    /// One for each output field.
    steps: Vec<Step<'a>>,
    line: Line,
    /// The cells under the header that fill no field but may need attention.
    loose_cells: Vec<usize>,
    /// The header's cells, and those past it that an open header has columns for.
    width: usize,
    spellings: Vec<[Option<Spelling>; 2]>,
    /// The members of `_rescued_data`, each with a comma after it.
    rescued: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(layout: &'a Layout, file: &'a FileContext, rows_before: u64, out: &'a mut Vec<u8>) -> Self {
        Self {
            layout,
            file,
            out,
            piece: Piece::default(),
            rows_before,
            own: None,
            binding: Binding::default(),
            steps: layout
                .fields
                .iter()
                .map(|field| {
                    Step::new(&field.key, &layout.columns.list[field.column], field.is_key, &layout.spec.typing)
                })
                .collect(),
            line: Line::default(),
            loose_cells: Vec::new(),
            width: 0,
            spellings: Vec::new(),
            rescued: Vec::new(),
        }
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
        self.steps.iter_mut().for_each(|step| step.cell = NO_CELL);
        self.loose_cells.clear();
        for (cell, column) in self.binding.column_of.iter().enumerate() {
            match column.map(|column| (layout.field_of[column], layout.columns.list[column].fate)) {
                Some((Some(field), _)) => self.steps[field].cell = cell,
                Some((None, Fate::Deselected | Fate::LeftOut)) => {}
                _ => self.loose_cells.push(cell),
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, header: &Header, row: &Row) -> Result<(), Fault> {
        let layout = self.layout;
        let is_ordinary = row.flaw == Flaw::None && (header.required..=self.width).contains(&row.cells.len());
        let is_idle = |&cell: &usize| {
            (cell >= header.len() || header.field(cell).blank)
                && row.cells.get(cell).is_none_or(|&cell| row.is_empty(cell))
        };
        if !is_ordinary || !self.loose_cells.iter().all(is_idle) || header.sheet.is_some() && !layout.has_sheets {
            self.check_shape(header, row)?;
        }
        self.out.extend_from_slice(&layout.opening);
        let mut next = 0;
        while let Some(index) = self.line.write(self.out, &self.steps, next, row, &layout.spec.typing) {
            self.unusual_value(header, row, index)?;
            next = index + 1;
        }
        let own = self.own.get_or_insert_with(|| self.file.own_bytes(layout, header.sheet.as_deref()));
        if let Some(key) = &own.null_key {
            return Err(Fault::Reject(format!("the key column {key} has no value")));
        }
        if self.rescued.is_empty() {
            self.out.extend_from_slice(&own.with_nothing_rescued);
        } else {
            self.rescued.insert(0, b'{');
            write_key(&mut self.rescued, FILE_PATH);
            write_string(&mut self.rescued, self.file.path().as_bytes());
            self.rescued.push(b'}');
            self.out.extend_from_slice(&own.before_rescued);
            write_string(self.out, &self.rescued);
            self.out.extend_from_slice(&own.after_rescued);
        }
        if let Some((added, rest)) = &own.numbered {
            self.out.extend_from_slice(
                itoa::Buffer::new().format(self.rows_before + self.piece.rows + 1 + added).as_bytes(),
            );
            self.out.extend_from_slice(rest);
        }
        Ok(())
    }
}

impl RowSink for Encoder<'_> {
    fn header(&mut self, header: &Header) {
        self.bind(header, header.len());
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        let (start, rescued_before) = (self.out.len(), self.piece.tally.rescued.count);
        self.rescued.clear();
        match self.record(header, row) {
            Ok(()) => self.piece.tally.records += 1,
            Err(fault) => {
                self.out.truncate(start);
                self.piece.tally.rescued.rewind(rescued_before);
                self.piece.halt = match fault {
                    Fault::Halt(halt) => Some(halt),
                    Fault::Reject(reason) => self.reject(header, row, &reason),
                };
                if self.piece.halt.is_some() {
                    return ControlFlow::Break(());
                }
            }
        }
        self.piece.rows += 1;
        ControlFlow::Continue(())
    }
}
