//! Reads the loaded files as a load would, and marks each record.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::sorted::{Mark, Origin, Sorter};
use crate::base::file_error::FileError;
use crate::encode::Block;
use crate::engine::TableContext;
use crate::engine::prepare::live_schema::LiveSchema;
use crate::engine::read::{Consumer, EncodedChunk, FileEnd, FileToRead, Job, Resampled, Start, drive};
use crate::output::reader::TableReader;
use crate::plan::FileIndex;
use crate::schema::{Room, TableSchema};
use crate::state::FileId;

struct Marker<'a> {
    context: TableContext<'a>,
    files: &'a Arc<[FileToRead]>,
    live: LiveSchema,
    reader: &'a dyn TableReader,
    sorter: &'a mut Sorter,
    /// The last record, to which more of its parent's children may be added.
    open: Option<Mark>,
    load: usize,
}

pub fn mark_records(
    context: TableContext,
    loaded: &[FileIndex],
    schema: TableSchema,
    reader: &dyn TableReader,
    sorter: &mut Sorter,
) -> Result<()> {
    let to_read = |&index: &FileIndex| FileToRead {
        file: context.table.files[index].clone(),
        id: FileId::default(),
        is_new: false,
        from_row: 0,
        is_unfinished: false,
    };
    let files: &Arc<[FileToRead]> = &loaded.iter().map(to_read).collect();
    drive(files, &mut Marker { context, files, live: LiveSchema::new(schema), reader, sorter, open: None, load: 0 })
}

impl Marker<'_> {
    fn path(&self, load: usize) -> &str {
        self.files[load].file.file.path()
    }
}

impl Consumer for Marker<'_> {
    fn job(&self, start: Start) -> Job {
        self.context.job(&self.live.schema, self.reader.encoding(), self.files, start)
    }

    fn rows(&mut self, load: usize, block: &Block, chunk: EncodedChunk) -> Result<()> {
        let has_key = self.live.schema.options.has_key;
        self.load = load;
        for digest in self.reader.digests(block, chunk.span)? {
            let mark = Mark::of_row(digest, has_key, Origin::Record(load as u32));
            match &mut self.open {
                Some(open) if !digest.starts_parent => open.values = open.values.wrapping_add(mark.values),
                open => open.replace(mark).map_or(Ok(()), |whole| self.sorter.add(whole))?,
            }
        }
        Ok(())
    }

    fn end(&mut self, _: usize, _: FileEnd) -> Result<ControlFlow<()>> {
        self.open.take().map_or(Ok(()), |whole| self.sorter.add(whole)).map(ControlFlow::Continue)
    }

    fn failed(&mut self, load: usize, error: FileError) -> Result<ControlFlow<()>> {
        bail!(error.in_file(self.path(load)))
    }

    /// State keeps no column whose values are only rescued.
    fn resample(&mut self, at: Start) -> Result<Resampled> {
        let columns = self.live.schema.properties();
        let outcome = self.live.resample(self.context, &self.files[at.load].file, at)?;
        match self.live.schema.properties().into_iter().find(|column| !columns.contains(column)) {
            Some((name, _)) => {
                bail!("{}: the table lacks its column {name}; --reload reads it again", self.path(at.load))
            }
            None => Ok(outcome),
        }
    }

    fn widen(&mut self, column: usize, _: Room) -> Result<()> {
        let name = &self.live.schema.columns.list[column].name;
        bail!("{}: the column {name} cannot hold one of its values; --reload reads it again", self.path(self.load))
    }
}
