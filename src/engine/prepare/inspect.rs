//! Reads files as a load would, and sends nothing. It shows what must be known before the first record:
//! whether each file is whole and passes its guards, which columns and types there are, and what has changed.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;

use super::live_schema::LiveSchema;
use crate::base::file_error::FileError;
use crate::encode::{Block, Encoding, Envelope};
use crate::engine::TableContext;
use crate::engine::read::{Consumer, EncodedChunk, FileEnd, FileToRead, Job, Resampled, Start, drive};
use crate::output::RowComparison;
use crate::plan::Load;
use crate::schema::Room;

#[derive(Default)]
pub struct Inspection {
    /// Each file that was read to its end, with its rows.
    pub rows: Vec<(Load, u64)>,
    pub records: u64,
    pub unreadable: Vec<(usize, FileError)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Only to complete the schema. A file's error is left for the load to meet.
    Columns,
    /// Also to find the files that must send no row.
    Verdicts,
}

struct Inspector<'a, 'r, 'w> {
    context: TableContext<'a>,
    live: &'r mut LiveSchema,
    purpose: Purpose,
    loads: &'r [Load],
    files: &'r Arc<[FileToRead]>,
    comparison: &'r mut Option<&'w mut dyn RowComparison>,
    found: Inspection,
    /// The rows that the run may still read.
    rows_left: Option<u64>,
    /// Of the file in hand: the rows read, and those with rescued values.
    read: u64,
    rescued: u64,
    narrow_columns: BTreeSet<usize>,
    has_resampled: bool,
}

/// The schema gains the columns and the wider types that they need.
pub fn inspect(
    context: TableContext,
    loads: &[Load],
    purpose: Purpose,
    live: &mut LiveSchema,
    comparison: &mut Option<&mut dyn RowComparison>,
) -> Result<Inspection> {
    let files = &context.files_to_read(loads.iter());
    loop {
        if !live.schema.columns.list.is_empty() {
            live.schema.settle_keys()?;
        }
        if let Some(comparison) = comparison {
            comparison.restart();
        }
        let mut inspector = Inspector {
            context,
            live,
            purpose,
            loads,
            files,
            comparison,
            found: Inspection::default(),
            rows_left: context.policy().max_records,
            read: 0,
            rescued: 0,
            narrow_columns: BTreeSet::new(),
            has_resampled: false,
        };
        drive(files, &mut inspector)?;
        let Inspector { found, narrow_columns, has_resampled, .. } = inspector;
        // Values that a narrow type has rescued, and hashes under an older schema, would mislead.
        if narrow_columns.is_empty() && !(has_resampled && comparison.is_some()) {
            return Ok(found);
        }
        for column in narrow_columns {
            live.schema.make_room(column, Room::WiderType);
        }
    }
}

impl Consumer for Inspector<'_, '_, '_> {
    fn job(&self, start: Start) -> Job {
        let encoding = if self.comparison.is_some() { Encoding::Digests } else { Encoding::Json(Envelope::bare()) };
        // A verdict needs all of a file, even if the run will stop inside it.
        let most_rows =
            self.rows_left.filter(|_| self.purpose == Purpose::Columns).map(|left| left.saturating_sub(self.read));
        Job { most_rows, ..self.context.job(&self.live.schema, encoding, self.files, start) }
    }

    fn rows(&mut self, _: usize, block: &Block, chunk: EncodedChunk) -> Result<()> {
        let outcome = chunk.outcome;
        self.read += outcome.rows_read;
        self.rescued += outcome.tally.rows_with_rescued;
        self.found.records += outcome.tally.records;
        self.narrow_columns.extend(outcome.narrow_columns);
        if let (Some(comparison), Block::Digests(digests)) = (&mut self.comparison, block) {
            comparison.add(digests, chunk.span)?;
        }
        Ok(())
    }

    fn end(&mut self, load: usize, end: FileEnd) -> Result<ControlFlow<()>> {
        if let Err(error) =
            self.context.spec().expect.check_rows(end.rows.all - end.rows.skipped, self.read, self.rescued)
        {
            return self.failed(load, error);
        }
        if let Some(comparison) = &mut self.comparison {
            comparison.end_file(end.rows.all)?;
        }
        self.found.rows.push((self.loads[load], end.rows.all));
        self.rows_left = self.rows_left.map(|left| left.saturating_sub(self.read));
        self.read = 0;
        self.rescued = 0;
        Ok(if self.rows_left == Some(0) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn failed(&mut self, load: usize, error: FileError) -> Result<ControlFlow<()>> {
        let policy = self.context.policy();
        // One unreadable file is enough to stop a rebuild.
        let goes_on = policy.skips(&error) && !policy.rebuilds();
        if self.purpose == Purpose::Verdicts {
            self.found.unreadable.push((self.loads[load].file, error));
        }
        self.read = 0;
        self.rescued = 0;
        Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn widen(&mut self, column: usize, room: Room) -> Result<()> {
        self.live.schema.make_room(column, room);
        Ok(())
    }

    fn resample(&mut self, at: Start) -> Result<Resampled> {
        self.has_resampled = true;
        self.live.resample(self.context, &self.files[at.load].file, at)
    }
}
