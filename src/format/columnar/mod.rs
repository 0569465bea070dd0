//! What Parquet, Arrow and Delta share: from an Arrow schema to a header, and from a batch to rows.

mod cutter;
mod render;
pub mod scalars;
mod weight;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

pub(super) use self::cutter::{BatchCutter, BatchSource};
pub use self::render::Style;
use self::render::{leaves, styles_of};
pub use self::weight::Slices;
use super::{ReadOptions, ReadRequest};
use crate::base::file_error::{At, Position};
use crate::input::Limits;
use crate::value::Type;
use crate::value::cut::Rows;
use crate::value::header::{Header, LITERAL_KEY_MARK};
use crate::value::row::{Cell, Row, RowSink};

pub const DAMAGED: &str = "it is cut off or damaged";
/// A batch is rendered in slices of about this many cells, which stay in the processor's cache.
const SLICE_CELLS: usize = 8192;

/// One cell of each row: a column of the file, or a field lifted out of one.
pub struct Slot {
    pub root: usize,
    /// The fields to follow down from the root.
    pub steps: Vec<usize>,
    /// One for each leaf below it.
    pub styles: Vec<Style>,
    pub is_read: bool,
}

pub struct FileColumns {
    pub header: Header,
    pub slots: Vec<Slot>,
    /// The file's columns that are read, in order.
    pub roots: Vec<usize>,
    pub limits: Limits,
}

impl FileColumns {
    /// For a format whose Arrow schema says all.
    pub fn of(schema: &Schema, options: &ReadOptions, request: &ReadRequest) -> Result<Arc<Self>> {
        let styles: Vec<Style> = schema.fields().iter().flat_map(|field| styles_of(field)).collect();
        let columns = Self::new(schema, &styles, &|_| false, options, request);
        options.limits.check_columns(columns.slots.len())?;
        Ok(Arc::new(columns))
    }

    /// `styles` has one for each leaf of the file. `fits_signed` says whether an unsigned column stays within 63 bits.
    pub fn new(
        schema: &Schema,
        mut styles: &[Style],
        fits_signed: &dyn Fn(usize) -> bool,
        options: &ReadOptions,
        request: &ReadRequest,
    ) -> Self {
        let mut columns =
            Self { header: Header::default(), slots: Vec::new(), roots: Vec::new(), limits: options.limits };
        for (root, field) in schema.fields().iter().enumerate() {
            let mut waiting = vec![(field.name().clone(), field, Vec::new())];
            while let Some((mut name, field, steps)) = waiting.pop() {
                let kind = field.data_type();
                if let (DataType::Struct(fields), true) = (kind, steps.len() < options.flatten_depth) {
                    let lifted = fields.iter().enumerate().rev();
                    waiting.extend(lifted.map(|(index, field)| {
                        (format!("{name}__{}", field.name()), field, [&steps[..], &[index]].concat())
                    }));
                    continue;
                }
                if options.flatten_depth > 0 && field.name().contains("__") {
                    name += LITERAL_KEY_MARK;
                }
                let own = styles.split_off(..leaves(kind)).unwrap_or_default();
                let fits = *kind == DataType::UInt64 && steps.is_empty() && fits_signed(root);
                let declared = if fits { Some(Type::Integer) } else { render::declared_type(kind, own) };
                let is_read = if request.types_only { declared.is_none() } else { !request.unwanted.contains(&name) };
                columns.header.floats.extend(kind.is_floating().then_some(columns.header.len()));
                columns.header.push(&name, declared);
                columns.slots.push(Slot { root, steps, styles: own.to_vec(), is_read });
                if is_read && columns.roots.last() != Some(&root) {
                    columns.roots.push(root);
                }
            }
        }
        columns
    }
}

pub struct BatchRows {
    pub columns: Arc<FileColumns>,
    /// It holds just the columns that are read.
    pub batch: Option<RecordBatch>,
    pub rows_before: u64,
}

impl Rows for BatchRows {
    fn bytes(&self) -> usize {
        self.batch.as_ref().map_or(0, RecordBatch::get_array_memory_size)
    }

    /// Renders a column at a time, which settles each column's type once and not for every cell.
    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let FileColumns { header, slots, roots, limits } = &*self.columns;
        sink.header(header);
        let Some(batch) = self.batch.as_ref().filter(|_| !window.is_empty()) else { return Ok(()) };
        let (width, step) = (slots.len().max(1), (SLICE_CELLS / slots.len().max(1)).max(16));
        let (mut text, mut cells) = (Vec::new(), Vec::new());
        for start in window.clone().step_by(step) {
            let rows = start as usize..(start as usize + step).min(window.end as usize);
            let first = self.rows_before + start + 1;
            text.clear();
            cells.resize(rows.len() * width, Cell::default());
            for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.is_read) {
                let column = batch.column(roots.binary_search(&slot.root).ok().context(DAMAGED)?);
                let rendered = render::column(
                    &column.slice(rows.start, rows.len()),
                    &slot.steps,
                    &slot.styles,
                    &mut text,
                    &mut cells[index..],
                    width,
                );
                rendered.at(|| Position::column(header.field(index).name))?;
            }
            ensure!(u32::try_from(text.len()).is_ok(), limits.row_too_long().at(Position::row(first)));
            for (number, cells) in (first..).zip(cells.chunks(width)) {
                let row = Row { source: &text, cells: &cells[..slots.len()], first_line: number, ..Row::default() };
                if text.len() > limits.row_bytes {
                    limits.check_row(cells.iter().map(|&cell| row.text(cell).len()).sum()).at(|| row.position())?;
                }
                if sink.row(header, &row).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
