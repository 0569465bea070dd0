//! Removals and moves of files, for a destination that finds their rows by `_file_path`. They wait, so that one pass
//! over the table serves them all.
//!
//! An earlier file may have had the same path, and its rows must stay. `_file_modified` tells them apart.

use std::collections::HashMap;

use anyhow::{Result, bail};

use crate::plan::HeldFile;
use crate::state::FileId;

#[derive(Clone)]
pub struct FileChange {
    pub file: HeldFile,
    pub action: Action,
}

#[derive(Clone, PartialEq)]
pub enum Action {
    Remove { after_row: u64 },
    Rename { to: String },
}

/// The rows of one path that have one `_file_modified`.
#[derive(Clone, Copy)]
pub struct Batch {
    /// In microseconds since 1970.
    pub modified: i64,
    pub rows: u64,
    pub first_row: i64,
}

/// The changes that wait for one table, in order.
#[derive(Default)]
pub struct FileChanges {
    pub changes: Vec<FileChange>,
    /// Where each renamed file stands among them.
    renamed: HashMap<FileId, usize>,
}

impl FileChanges {
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn remove(&mut self, file: &HeldFile, after_row: u64) {
        self.changes.push(FileChange { file: file.clone(), action: Action::Remove { after_row } });
    }

    pub fn rename(&mut self, file: &HeldFile, to: &str) {
        let action = Action::Rename { to: to.to_owned() };
        let moves_on = |change: &&mut FileChange| matches!(&change.action, Action::Rename { to } if Some(&**to) == file.path.as_deref());
        if let Some(earlier) = self.renamed.get(&file.id).map(|&place| &mut self.changes[place]).filter(moves_on) {
            earlier.action = action;
            return;
        }
        self.renamed.insert(file.id, self.changes.len());
        self.changes.push(FileChange { file: file.clone(), action });
    }
}

impl FileChange {
    pub fn is_rename(&self) -> bool {
        matches!(self.action, Action::Rename { .. })
    }

    /// The first and the last `_file_modified` of the file's rows, if it has any. `batches` are those of its path, the
    /// oldest first. It fails rather than remove the rows of an earlier file, or miss some of its own.
    pub fn own_span(&self, batches: &[Batch], has_nameless_rows: bool) -> Result<Option<[i64; 2]>> {
        let (file, own) = (&self.file, own_batches(batches, &self.file));
        let rows: u64 = own.iter().map(|batch| batch.rows).sum();
        // Someone may have added or deleted rows, and the user asks for the file's own.
        let is_settled = self.is_rename() || file.is_alone && rows > 0;
        // An earlier release's `--reload` wrote a file's rows twice.
        let has_others = rows > file.places && (file.times.is_some() || own.len() > 1);
        if !is_settled && (has_others || has_nameless_rows && rows < file.places) {
            bail!(
                "{}: its old rows would have to go, but _file_path and _file_modified do not tell them from others. \
                 on_change: reload loads it beside them. Or start afresh under a new name, and keep the old table, since no \
                 file may hold its {} old row(s) any more",
                file.path.as_deref().unwrap_or_default(),
                file.places
            );
        }
        Ok(own.first().zip(own.last()).map(|(first, last)| [first.modified, last.modified]))
    }
}

/// Those within the file's times. If they are too many, or its times are not known, only those since the path last
/// began at its first row.
fn own_batches<'a>(batches: &'a [Batch], file: &HeldFile) -> Vec<&'a Batch> {
    let is_within = |batch: &&Batch| {
        // A time is rounded to the microsecond, which may carry into the next second.
        let seconds =
            [batch.modified, batch.modified - 1].map(|micros| micros.div_euclid(1_000_000).clamp(0, u32::MAX.into()));
        file.times.is_none_or(|[first, last]| seconds[0] >= first.into() && seconds[1] <= last.into())
    };
    let mut own: Vec<&Batch> = batches.iter().filter(is_within).collect();
    if file.times.is_none() || own.iter().map(|batch| batch.rows).sum::<u64>() > file.places {
        let first_row = own.iter().map(|batch| batch.first_row).min();
        own.drain(..own.iter().rposition(|batch| Some(batch.first_row) == first_row).unwrap_or(0));
    }
    own
}
