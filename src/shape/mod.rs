//! Finds the table in a grid, whatever format the grid came from.
//!
//! A [`Grid`] holds the first rows. [`titles`] counts those above the table, [`tall`] finds a header of several rows,
//! and a [`Frame`] is the outcome.
//!
//! Below the head, a [`Chunker`] drops the rows that the config counts off. A [`Shaper`] then sends on the chunks
//! that pass the [`Screen`], and has [`body`] judge the others: [`totals`], notes and further tables ([`breaks`]).
//! A row that is skipped keeps its number, so resuming needs only a count.

mod block;
mod body;
mod bounds;
mod breaks;
mod chunks;
mod controls;
mod endings;
mod frame;
mod grid;
mod head;
mod headings;
mod line;
mod options;
mod profile;
mod reshape;
mod screen;
mod sections;
mod shaper;
mod shift;
mod sums;
mod table;
mod tall;
mod titles;
mod totals;
mod trailer;
mod words;

pub use self::chunks::{Chunk, Chunker, Cut};
pub use self::frame::Frame;
pub use self::grid::{Grid, GridRow};
pub use self::head::{HEAD_ROWS, Head};
pub use self::line::Line;
pub use self::options::{CellRange, CellSource, ColumnList, IsNamed, SectionChoice, ShapeOptions, Unpivot};
pub use self::screen::Screen;
pub use self::shaper::{Chunks, RowCounts, Shaper};
pub use self::shift::Shift;
pub use self::trailer::Trailer;
