//! Whether a file that has grown still starts with the rows that it gave before.

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;

use super::{ReadOptions, ReadRequest, Reader, Sheets};
use crate::base::file_error::Position;
use crate::input::{Blob, File, Input, SMALL_FILE};
use crate::store::FileMeta;
use crate::value::header::Header;
use crate::value::row::{Row, RowSink};

/// A short file says little, so more rows can change what is taken for its title, header or
/// delimiter. The count of its loaded rows would then skip others.
pub fn starts_as_before(blob: &Blob, old_size: u64, options: &Arc<ReadOptions>) -> Result<bool> {
    if old_size > SMALL_FILE {
        return Ok(true);
    }
    let mut bytes = Vec::new();
    Input::new(blob.clone(), options.limits).into_stream()?.take(old_size).read_to_end(&mut bytes)?;
    let old = File::new(FileMeta { size: old_size, ..blob.file.meta.clone() });
    let old = Blob::new(&blob.store, &Arc::new(old), &blob.keys).holding(bytes.into());
    Ok(first_row(&old, options)? == first_row(blob, options)?)
}

/// Its position and its number of cells.
#[derive(Default, PartialEq)]
struct FirstRow(Option<(Position, usize)>);

impl RowSink for FirstRow {
    fn header(&mut self, _: &Header) {}

    fn row(&mut self, _: &Header, row: &Row) -> ControlFlow<()> {
        self.0 = Some((row.position(), row.cells.len()));
        ControlFlow::Break(())
    }
}

fn first_row(blob: &Blob, options: &Arc<ReadOptions>) -> Result<FirstRow> {
    let input = Input::new(blob.clone(), options.limits);
    let mut reader = Reader::open(input, options, &ReadRequest::sample(Sheets::default()))?;
    let mut first = FirstRow::default();
    while first.0.is_none()
        && let Some(chunk) = reader.next()?
    {
        chunk.read(&mut first)?;
    }
    Ok(first)
}
