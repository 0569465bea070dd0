//! Where some files have a column and others leave it to their folder, as in `region=eu`, the folder fills it.

use crate::encode::writer::NO_CELL;
use crate::encode::{FileContext, Layout};
use crate::schema::folder_keys;
use crate::value::row::{Cell, Kind, Row};

#[derive(Default)]
pub struct FolderCells {
    /// The cells that stand after those of each row, and how many those are.
    values: Vec<String>,
    width: usize,
    cells: Vec<Cell>,
    scratch: Vec<u8>,
}

impl FolderCells {
    /// Gives a cell to each field that has none, and that a folder has a value for.
    pub fn bind(&mut self, layout: &Layout, file: &FileContext, width: usize, cell_of_field: &mut [usize]) {
        self.values.clear();
        self.width = width;
        for &field in &layout.folder_fields {
            let name = &layout.column_of(&layout.fields[field]).name;
            if let Some(value) = folder_keys::value(&layout.options.naming, file.path(), name)
                && cell_of_field[field] == NO_CELL
            {
                cell_of_field[field] = width + self.values.len();
                self.values.push(value);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn added_to<'a>(&'a mut self, row: &Row<'a>) -> Row<'a> {
        row.cells.clone_into(&mut self.cells);
        row.scratch.clone_into(&mut self.scratch);
        self.cells.resize(self.width, Cell::default());
        for value in &self.values {
            let start = self.scratch.len();
            self.scratch.extend_from_slice(value.as_bytes());
            self.cells.push(Cell { in_scratch: true, ..Cell::new(Kind::Text, start..self.scratch.len(), false) });
        }
        Row { cells: &self.cells, scratch: &self.scratch, raw: row.raw.clone(), ..*row }
    }
}
