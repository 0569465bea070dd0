//! Takes dropped and hashed values out of rows. It fails closed: a value that may be such a one is not passed on.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::nested::{Lead, Rewriter, kind_of_json};
use super::{Action, Transform};
use crate::base::file_error::FileError;
use crate::shape::{Chunk, Shift};
use crate::value::Type;
use crate::value::cut::Rows;
use crate::value::header::{Header, NameSet};
use crate::value::row::{Cell, Flaw, Kind, Row, RowSink, Skip};

/// A writer copies text in whole blocks, if that many bytes follow it.
const PADDING: [u8; 64] = [0; 64];
/// Past this many headers, what is known of their names is forgotten.
const MOST_KNOWN_NAMES: usize = 10_000;

pub fn masked(chunk: Chunk, transform: &Arc<Transform>) -> Chunk {
    chunk.through(|rows| Arc::new(MaskedRows { rows, transform: Arc::clone(transform) }))
}

/// A message quotes the file wherever it has quotes.
pub fn without_excerpts(mut error: FileError) -> FileError {
    let quotes = ['"', '`'];
    if let Some((first, last)) = error.message.find(quotes).zip(error.message.rfind(quotes)) {
        error.message.replace_range(first..=last, "(withheld)");
    }
    error
}

struct MaskedRows {
    rows: Arc<dyn Rows>,
    transform: Arc<Transform>,
}

impl Rows for MaskedRows {
    fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn memory(&self) -> usize {
        self.rows.memory()
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let mut mask = Mask {
            sink,
            rewriter: Rewriter { transform: &self.transform, found: 0, has_withheld: false },
            told: 0,
            known: Default::default(),
            header: Header::default(),
            masked: Vec::new(),
            unnamed: Vec::new(),
            cells: Vec::new(),
            scratch: Vec::new(),
            lacks_header: false,
        };
        self.rows.read(window, &mut mask).map_err(|error| without_excerpts(error.into()))?;
        if mask.lacks_header {
            bail!("it has no header to find the columns of drop_columns and hash_columns by; set field_names");
        }
        Ok(())
    }
}

struct Mask<'a> {
    sink: &'a mut dyn RowSink,
    rewriter: Rewriter<'a>,
    /// The names that the sink knows to have been found.
    told: NameSet,
    known: foldhash::HashMap<String, Vec<Lead>>,
    /// Without the dropped columns.
    header: Header,
    /// The cells that some name leads to or into, in order.
    masked: Vec<(usize, Option<Action>, Vec<Lead>)>,
    unnamed: Vec<usize>,
    cells: Vec<Cell>,
    scratch: Vec<u8>,
    lacks_header: bool,
}

impl Mask<'_> {
    fn leads_into(&mut self, name: &str) -> Vec<Lead> {
        if let Some(known) = self.known.get(name) {
            return known.clone();
        }
        let transform = self.rewriter.transform;
        let mut leads = Vec::new();
        for (place, (_, path)) in
            transform.names.iter().enumerate().filter(|(_, (action, _))| *action != Action::Explode)
        {
            let left = if (transform.is_named)(name, &path.text) { Some(0) } else { path.left_inside(0, name) };
            leads.extend(left.map(|left| (place, left)));
        }
        if self.known.len() >= MOST_KNOWN_NAMES {
            self.known.clear();
        }
        self.known.insert(name.to_owned(), leads.clone());
        leads
    }

    fn tell_found(&mut self) {
        if std::mem::replace(&mut self.told, self.rewriter.found) != self.told {
            self.sink.found(self.told);
        }
    }

    /// Withholds each cell that has no name, or that a masked value may have slid into. Returns whether there was one.
    #[cold]
    fn withhold_strays(&mut self, header: &Header, row: &Row) -> bool {
        let shift = Shift::of(header, row);
        let is_near = |shift: &Shift, index: usize| self.masked.iter().any(|(own, ..)| shift.may_move(*own, index));
        let mut has_withheld = false;
        for (index, cell) in self.cells.iter_mut().enumerate().filter(|(_, cell)| !row.is_empty(**cell)) {
            let is_unnamed = index >= header.len() || self.unnamed.binary_search(&index).is_ok();
            if is_unnamed || shift.as_ref().is_some_and(|shift| is_near(shift, index)) {
                (*cell, has_withheld) = (Cell::default(), true);
            }
        }
        has_withheld
    }

    fn mask_cell(
        rewriter: &mut Rewriter,
        row: &Row,
        cell: Cell,
        leads: &[Lead],
        is_hashed: bool,
        out: &mut Vec<u8>,
    ) -> Cell {
        let (text, start, transform) = (row.text(cell), out.len(), rewriter.transform);
        match cell.kind {
            _ if row.is_empty(cell) => return cell,
            Kind::Object | Kind::Array if !is_hashed || cell.kind == Kind::Array => rewriter.write(text, leads, 0, out),
            _ if is_hashed => {
                let means_null = |value: &String| [text, text.trim_ascii()].contains(&value.as_bytes());
                if transform.null_values.iter().any(means_null) {
                    return Cell::default();
                }
                out.extend_from_slice(&transform.hasher.hex(text));
                return Cell::scratch(Kind::String, start..out.len(), true);
            }
            _ if kind_of_json(text.trim_ascii()).is_none() => return cell,
            _ if rewriter.write_text(text, leads, 0, out) => {}
            _ => {
                rewriter.has_withheld = true;
                return Cell::default();
            }
        }
        Cell::scratch(cell.kind, start..out.len(), false)
    }
}

/// Its first byte still tells its line.
fn without_text<'a>(row: &Row<'a>) -> Row<'a> {
    Row { raw: row.raw.start..row.raw.end.min(row.raw.start + 1), cells: &[], ..row.clone() }
}

impl RowSink for Mask<'_> {
    fn header(&mut self, header: &Header) {
        self.masked.clear();
        self.unnamed.clear();
        let mut own = header.without_fields();
        // A title may be a row that was taken for none.
        own.section.title = None;
        let mut dropped_of_required = 0;
        for (index, field) in header.fields().enumerate() {
            let leads = self.leads_into(field.name);
            own.beside |= leads.iter().fold(0, |set, (place, _)| set | 1 << place);
            let action = self.rewriter.action(&leads);
            if !leads.is_empty() {
                self.masked.push((index, action, leads));
            } else if field.blank {
                self.unnamed.push(index);
            }
            match action {
                Some(Action::Drop) => {
                    dropped_of_required += usize::from(index < header.required);
                    continue;
                }
                Some(_) if field.declared.is_some_and(|kind| kind != Type::Array) => {
                    own.push(field.name, Some(Type::String))
                }
                _ => own.push_like(field),
            }
            own.units.push(header.units.get(index).filter(|_| action.is_none()).cloned().unwrap_or_default());
            own.floats
                .extend((action.is_none() && header.floats.binary_search(&index).is_ok()).then_some(own.len() - 1));
        }
        own.required -= dropped_of_required;
        // Columns that are named by their places are there to be loaded.
        if header.fields().all(|field| field.blank) {
            self.unnamed.clear();
        }
        self.lacks_header |= header.is_missing && own.beside != self.rewriter.transform.masks();
        self.header = own;
        self.sink.header(&self.header);
        self.tell_found();
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        if self.lacks_header {
            return ControlFlow::Break(());
        }
        self.cells.clear();
        self.cells.extend_from_slice(row.cells);
        self.scratch.clear();
        self.scratch.extend_from_slice(row.scratch);
        let is_ordinary = (header.required..=header.len()).contains(&row.cells.len()) && self.unnamed.is_empty();
        self.rewriter.has_withheld = !is_ordinary && self.withhold_strays(header, row);
        for (index, action, leads) in self.masked.iter().rev().filter(|(index, ..)| *index < row.cells.len()) {
            match action {
                Some(Action::Drop) => drop(self.cells.remove(*index)),
                _ => {
                    let (cell, is_hashed) = (self.cells[*index], action.is_some());
                    self.cells[*index] =
                        Self::mask_cell(&mut self.rewriter, row, cell, leads, is_hashed, &mut self.scratch);
                }
            }
        }
        self.scratch.extend_from_slice(&PADDING);
        self.tell_found();
        let flaw = if self.rewriter.has_withheld { Flaw::Withheld } else { row.flaw };
        self.sink.row(&self.header, &Row { cells: &self.cells, scratch: &self.scratch, flaw, ..without_text(row) })
    }

    fn skipped(&mut self, _: &Header, row: &Row, why: Skip, is_counted: bool) {
        self.sink.skipped(&self.header, &without_text(row), why, is_counted);
    }
}
