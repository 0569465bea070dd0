//! What the config does to a table's rows: `fill_down`, `cell_columns` and `unpivot`.

use anyhow::{Result, ensure};

use super::line::Line;
use super::options::ColumnList;
use super::{ShapeOptions, Shift};
use crate::base::error::some_of;
use crate::base::finding::Finding;
use crate::value::header::Header;
use crate::value::row::{Cell, Flaw, Kind};

const TEXT: Cell = Cell { start: 0, end: 0, kind: Kind::Text, plain: false, in_scratch: false };

type Value = (Cell, Vec<u8>);

#[derive(Default)]
pub struct Reshaper {
    /// Of the rows that it gives.
    pub header: Header,
    source: Header,
    /// The columns to fill, each with the last value that it had.
    fills: Vec<(usize, Option<Value>)>,
    /// The values of `cell_columns`, which go before a row's own.
    constants: Line,
    /// The columns that `unpivot` keeps.
    kept: Option<Vec<usize>>,
    /// The columns that are dropped or hashed later.
    masked: Vec<usize>,
}

fn find(list: &ColumnList, key: &str, header: &Header, findings: &mut Vec<Finding>) -> Vec<usize> {
    let mut columns = Vec::new();
    for name in &list.names {
        match header.fields().position(|field| (list.is_named)(field.name, name)) {
            Some(column) => columns.push(column),
            None => {
                findings.push(Finding::warning(format!("{key} names \"{name}\", which is no column of the file"), None))
            }
        }
    }
    columns
}

impl Reshaper {
    pub fn new(source: &Header, constants: Line, options: &ShapeOptions, findings: &mut Vec<Finding>) -> Result<Self> {
        let fills = options.fill_down.iter().flat_map(|list| find(list, "fill_down", source, findings));
        let fills = fills.map(|column| (column, None)).collect();
        let (mut header, mut kept) = (source.clone(), None);
        if let Some(unpivot) = &options.unpivot {
            let columns = find(&unpivot.keep, "unpivot.keep", source, findings);
            ensure!(
                !columns.is_empty() || unpivot.keep.names.is_empty() || source.len() == 0,
                "it has none of the columns in unpivot.keep; its columns are {}",
                some_of(source.fields().map(|field| field.name), 30)
            );
            header.clear();
            (header.required, header.origin, header.open) = (0, 0, false);
            header.units.clear();
            columns.iter().for_each(|&column| header.push(source.field(column).name, None));
            header.push(&unpivot.name, None);
            header.push(&unpivot.value, None);
            kept = Some(columns);
        }
        header.prepend(options.cell_columns.iter().map(|(name, _)| name.as_str()));
        let is_masked = |column: &usize| {
            let name = source.field(*column).name;
            options.masked.as_ref().is_some_and(|list| list.names.iter().any(|masked| (list.is_named)(name, masked)))
        };
        let masked = (0..source.len()).filter(is_masked).collect();
        Ok(Self { header, source: source.clone(), fills, constants, kept, masked })
    }

    /// `number` is that of the row in its sheet.
    pub fn apply(&mut self, mut line: Line, number: u64, mut give: impl FnMut(Line)) {
        let withheld = self.withhold_strays(&mut line);
        self.fill_down(&mut line, &withheld);
        if self.kept.is_none() && self.constants.cells.is_empty() {
            return give(line);
        }
        let (row, mut start) = (line.row(), line.emptied());
        start.number = number;
        for &cell in &self.constants.cells {
            start.push(cell, self.constants.row().text(cell));
        }
        let Some(kept) = &self.kept else {
            row.cells.iter().for_each(|&cell| start.push(cell, row.text(cell)));
            return give(start);
        };
        for cell in kept.iter().map(|&column| row.cells.get(column).copied().unwrap_or_default()) {
            start.push(cell, row.text(cell));
        }
        for (column, &cell) in row.cells.iter().enumerate() {
            if !kept.contains(&column) && (!row.is_empty(cell) || withheld.contains(&column)) {
                let mut record = start.clone();
                record.push(TEXT, self.source.name_of(column).trim().as_bytes());
                record.push(cell, row.text(cell));
                give(record);
            }
        }
    }

    /// Filling and unpivoting hide that a row was too long or too short, and pass its values on to other records. So the
    /// cells that a masked value may have slid into are emptied first. Returns their columns.
    fn withhold_strays(&self, line: &mut Line) -> Vec<usize> {
        let hides_shifts = self.kept.is_some() || !self.fills.is_empty();
        let row = line.row();
        let Some(shift) = Shift::of(&self.source, &row).filter(|_| hides_shifts) else { return Vec::new() };
        let is_stray = |cell: &usize| {
            !row.is_empty(row.cells[*cell]) && self.masked.iter().any(|&column| shift.may_move(column, *cell))
        };
        let strays: Vec<usize> = (0..row.cells.len()).filter(is_stray).collect();
        for &cell in &strays {
            (line.cells[cell], line.flaw) = (Cell::default(), Flaw::Withheld);
        }
        strays
    }

    fn fill_down(&mut self, line: &mut Line, withheld: &[usize]) {
        for (column, last) in &mut self.fills {
            if withheld.contains(column) {
                *last = None;
            }
            let row = line.row();
            match (row.cells.get(*column).filter(|&&cell| !row.is_empty(cell)), &last) {
                (Some(&cell), _) => *last = Some((cell, row.text(cell).to_vec())),
                (None, Some((cell, text))) => {
                    line.cells.resize(line.cells.len().max(*column + 1), Cell::default());
                    line.cells[*column] = line.store(*cell, text);
                }
                (None, None) => {}
            }
        }
    }
}
