//! Finds the table in a grid, whatever format the grid came from.
//!
//! A [`Grid`] holds the first rows. [`titles`] counts those above the table, [`tall`] finds a header of
//! several rows, and a [`Head`] is the outcome. Formats that give cells one by one build their grid with a
//! [`SheetGatherer`]. A [`Chunker`] then drops the rows at the table's two ends, and numbers the rest.

mod chunks;
mod grid;
mod head;
mod options;
mod sheet;
mod tall;
mod titles;
mod trailer;

pub use self::chunks::{Chunk, Chunker};
pub use self::grid::{Grid, GridRow};
pub use self::head::{HEAD_ROWS, Head};
pub use self::options::{CellRange, ShapeOptions};
pub use self::sheet::{Gathered, Region, Sheet, SheetGatherer};
pub use self::trailer::Trailer;
