//! Gathers a sheet's cells into rows, finds its header, and sends blocks of rows as cuts.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::block::{Block, SheetRows};
use crate::base::file_error::{At, Position};
use crate::base::finding::Finding;
use crate::input::Limits;
use crate::shape::{Cut, Frame, Grid, GridRow, HEAD_ROWS, Line, ShapeOptions};
use crate::value::cut::CutSize;
use crate::value::header::Header;
use crate::value::row::{Cell, Marked};

/// Twice Excel's own width; a column past it is damage.
const WIDEST: u32 = 1 << 15;
/// A block ends at this weight, even the first, whose rows show where the header is.
const HEAVIEST_BLOCK: u64 = 8 << 20;

/// Merged cells. Each corner is a row and a column, from 0.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: (u32, u32),
    pub end: (u32, u32),
}

/// A merged region, with the value of its corner once that has been seen.
struct Merge {
    region: Region,
    value: Option<(Cell, Vec<u8>)>,
}

pub struct Sheet<'a> {
    /// `None` for the one grid of a file that has no sheets.
    pub name: Option<&'a str>,
    /// Its number among the sheets that are read.
    pub index: usize,
    /// The regions to fill with the value of their corner.
    pub merged: Vec<Region>,
    /// The stored size of its file.
    pub file_bytes: u64,
}

pub enum Gathered {
    Cut(Cut),
    Finding(Finding),
}

pub struct SheetGatherer<'a> {
    name: Option<&'a str>,
    index: usize,
    options: &'a ShapeOptions,
    limits: Limits,
    size: CutSize,
    /// Returns false once nobody wants more.
    send: &'a mut dyn FnMut(Gathered) -> bool,
    is_unwanted: bool,
    block: Block,
    frame: Option<Arc<Frame>>,
    /// The whole grid is handed over.
    is_raw: bool,
    /// The row being gathered, and where its cells and text start.
    row: u32,
    row_start: (usize, usize),
    /// Regions not reached yet, the nearest last.
    coming: Vec<Region>,
    /// Regions that cover the current row.
    merges: Vec<Merge>,
    /// Of the rows that have not ended yet.
    marks: BTreeMap<u32, Marked>,
    file_bytes: u64,
    /// What the rows so far come to, with each merged cell spelled out; and those before the block.
    weight: u64,
    weight_before_block: u64,
}

impl<'a> SheetGatherer<'a> {
    pub fn new(
        Sheet { name, index, mut merged, file_bytes }: Sheet<'a>,
        options: &'a ShapeOptions,
        limits: Limits,
        size: CutSize,
        send: &'a mut dyn FnMut(Gathered) -> bool,
    ) -> Self {
        merged.sort_by_key(|region| std::cmp::Reverse(region.start));
        Self {
            name,
            index,
            options,
            limits,
            size,
            send,
            is_unwanted: false,
            block: Block { has_merges: !merged.is_empty(), ..Block::default() },
            frame: None,
            is_raw: options.needs_raw_grid(false),
            row: 0,
            row_start: (0, 0),
            coming: merged,
            merges: Vec::new(),
            marks: BTreeMap::new(),
            file_bytes,
            weight: 0,
            weight_before_block: 0,
        }
    }

    /// Takes the next filled cell, whose text `render` appends. After `Break` it needs no more cells.
    #[inline]
    pub fn add(&mut self, row: u32, column: u32, render: impl FnOnce(&mut Vec<u8>) -> Cell) -> Result<ControlFlow<()>> {
        ensure!(row >= self.row && column < WIDEST, "the workbook is damaged: its cells are out of order");
        self.is_unwanted = self.advance_to(row)?.is_break();
        let cell = render(&mut self.block.text);
        self.block.cells.push((column, cell));
        self.limits.check_row(self.block.text.len() - self.row_start.1)?;
        ensure!(self.block.cells.len() - self.row_start.0 <= WIDEST as usize, "the workbook is damaged: cells repeat");
        let is_done = self.is_unwanted || row > *self.options.cell_range.rows.end();
        Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    pub fn tell(&mut self, finding: Finding) {
        (self.send)(Gathered::Finding(finding));
    }

    /// Comes before the row's end.
    pub fn mark(&mut self, row: u32, marked: Marked) {
        self.marks.insert(row, marked);
    }

    /// Says that another table starts at this row. After `Break` it needs no more cells.
    pub fn start_table(&mut self, row: u32) -> Result<ControlFlow<()>> {
        self.is_unwanted =
            self.advance_to(row)?.is_break() || !self.block.rows.is_empty() && self.flush(true)?.is_break();
        self.row_start = (self.block.cells.len(), self.block.text.len());
        self.block.starts_table = self.frame.is_some();
        Ok(if self.is_unwanted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Sends the last rows. After `Break` nobody wants another sheet.
    pub fn finish(mut self) -> Result<ControlFlow<()>> {
        if self.is_unwanted || self.advance_to(u32::MAX)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        self.flush(true)
    }

    /// Ends the current row, and any that only merged cells fill, up to `row`.
    fn advance_to(&mut self, row: u32) -> Result<ControlFlow<()>> {
        while self.row < row {
            self.fill_merged()?;
            self.end_row()?;
            let is_full = self.block.text.len() >= self.size.bytes || self.block.rows.len() as u64 >= self.size.rows;
            let is_ready = if self.frame.is_some() { is_full } else { self.block.rows.len() >= HEAD_ROWS };
            let is_ready = is_ready || self.weight - self.weight_before_block >= HEAVIEST_BLOCK;
            if is_ready && self.flush(false)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            self.row_start = (self.block.cells.len(), self.block.text.len());
            self.row = if self.merges.is_empty() { row } else { self.row + 1 };
        }
        Ok(ControlFlow::Continue(()))
    }

    fn fill_merged(&mut self) -> Result<()> {
        while let Some(region) = self.coming.pop_if(|region| region.start.0 <= self.row) {
            let corner =
                self.block.cells[self.row_start.0..].iter().find(|(column, _)| (self.row, *column) == region.start);
            self.merges
                .push(Merge { region, value: corner.map(|&(_, cell)| (cell, self.block.view().text(cell).to_vec())) });
        }
        let Block { text, cells, .. } = &mut self.block;
        let (mut filled, mut spelled_out) = (Vec::new(), 0);
        for Merge { region, value } in &self.merges {
            let Some((cell, bytes)) = value else { continue };
            let copy = Cell::new(cell.kind, text.len()..text.len() + bytes.len(), cell.plain);
            let columns = region.start.1..region.end.1.min(WIDEST) + 1;
            spelled_out += columns.len() * (bytes.len() + size_of::<Cell>());
            self.limits.check_row(spelled_out).at(|| Position::row(u64::from(self.row) + 1).in_sheet(self.name))?;
            text.extend_from_slice(bytes);
            filled.extend(columns.map(|column| (column, copy)));
        }
        self.weight += spelled_out as u64;
        if !filled.is_empty() {
            // Before the row's own cells, so that a value hidden under the merge wins.
            cells.splice(self.row_start.0..self.row_start.0, filled);
        }
        self.merges.retain(|merge| {
            merge.value.is_some() && merge.region.end.0 > self.row.max(merge.region.start.0) && self.row < 1 << 20
        });
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        let (options, (first_cell, first_byte)) = (self.options, self.row_start);
        let range = &options.cell_range;
        // A row is read with a cell for each gap.
        let width = self.block.cells[first_cell..].last().map_or(0, |(column, _)| *column as usize);
        self.weight += (self.block.text.len() - first_byte + width.max(self.block.cells.len() - first_cell)) as u64;
        self.limits.check_inflation(self.file_bytes, self.weight)?;
        self.block.marks.extend(self.marks.remove_entry(&self.row));
        if self.is_raw && self.block.cells[first_cell..].iter().any(|(_, cell)| !self.block.view().is_empty(*cell)) {
            self.block.rows.push((self.row, first_cell..self.block.cells.len()));
            return Ok(());
        }
        if range.given {
            let row =
                self.block.cells.split_off(first_cell).into_iter().filter(|(column, _)| range.columns.contains(column));
            self.block.cells.extend(row.map(|(column, cell)| (column - range.columns.start(), cell)));
        }
        let (view, cells) = (self.block.view(), &self.block.cells[first_cell..]);
        let skipped =
            u64::from(*range.rows.start()).saturating_add(options.skip_initial.unwrap_or(0) + options.skip_data_rows);
        let first_text = cells.iter().find(|(_, cell)| !view.is_empty(*cell)).map(|(_, cell)| view.text(*cell));
        let is_data = first_text
            .is_some_and(|text| options.comment_prefix.as_ref().is_none_or(|prefix| !text.starts_with(prefix)));
        if is_data && u64::from(self.row) >= skipped && range.rows.contains(&self.row) {
            self.block.rows.push((self.row, first_cell..self.block.cells.len()));
        } else {
            self.block.cells.truncate(first_cell);
            self.block.text.truncate(first_byte);
        }
        Ok(())
    }

    fn flush(&mut self, is_last: bool) -> Result<ControlFlow<()>> {
        let next = Block {
            text: Vec::with_capacity(self.block.text.len()),
            cells: Vec::with_capacity(self.block.cells.len()),
            rows: Vec::new(),
            next_row: self.block.rows.last().map_or(self.block.next_row, |(row, _)| row.saturating_add(1)),
            has_merges: self.block.has_merges,
            starts_table: false,
            marks: Vec::new(),
        };
        self.weight_before_block = self.weight;
        let mut block = std::mem::replace(&mut self.block, next);
        block.mark_plain_text();
        let (frame, first) = match self.frame.clone() {
            Some(frame) => (frame, 0),
            None => self.find_header(&block, is_last)?,
        };
        let cut = Cut {
            rows: (block.rows.len() - first) as u64,
            sheet: self.index,
            passes_screen: (first..block.rows.len()).all(|index| block.passes(index, &frame.screen)),
            body: Arc::new(SheetRows { header: Arc::clone(&frame.header), block, first }),
            frame: Some(frame),
        };
        Ok(if (self.send)(Gathered::Cut(cut)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn find_header(&mut self, block: &Block, is_whole: bool) -> Result<(Arc<Frame>, usize)> {
        if self.is_raw {
            let mut header = Header::default();
            (header.sheet, header.is_sparse) = (self.name.map(str::to_owned), true);
            return Ok((Arc::clone(self.frame.insert(Arc::new(Frame::raw(header, self.options.cell_range.given)))), 0));
        }
        let mut grid = Grid { source: &block.text, is_whole, ..Grid::default() };
        for index in 0..block.rows.len() {
            let start = grid.cells.len();
            block.spread(index, &mut grid.cells);
            let after_gap = index > 0 && block.rows[index - 1].0 + 1 < block.rows[index].0;
            grid.rows.push(GridRow { cells: start..grid.cells.len(), after_gap, marked: block.row(index, &[]).marked });
        }
        let range_given = self.options.cell_range.given;
        let leftmost = |rows: Range<usize>| {
            let columns = block.rows[rows]
                .iter()
                .flat_map(|(_, cells)| &block.cells[cells.clone()])
                .map(|(column, _)| *column as usize);
            columns.min().filter(|_| !range_given).unwrap_or(0)
        };
        let mut head =
            grid.head(self.options, self.limits, self.options.skip_initial.is_none() && !range_given, leftmost)?;
        head.place_in_sheet(self.name, self.options);
        let taken = head.rows;
        let line = |index| {
            let row = block.row(index, grid.row(index).cells);
            Line::new(&row, row.first_line)
        };
        let (frame, findings) = Frame::new(&grid, head, (0..taken).map(line).collect());
        for finding in findings {
            self.tell(finding);
        }
        Ok((Arc::clone(self.frame.insert(Arc::new(frame))), taken))
    }
}
