//! Removes and renames the rows of files, which it finds by `_file_path`. No index serves that, so the changes wait,
//! and one pass over the table serves them all.
//!
//! An earlier file may have had the same path, and its rows must stay. `_file_modified` tells them apart.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::session::Session;
use crate::plan::HeldFile;
use crate::state::{FileId, PathKey};

struct FileChange {
    file: HeldFile,
    action: Action,
}

#[derive(PartialEq)]
enum Action {
    Remove { after_row: u64 },
    Rename { to: String },
}

/// The rows of one path that have one `_file_modified`.
#[derive(Debug, PartialEq)]
struct Batch {
    /// In microseconds since 1970.
    modified: i64,
    rows: u64,
    first_row: i64,
}

const MICROS: &str = "(extract(epoch FROM _file_modified) * 1000000)::bigint";

/// The changes that wait for one table, in order.
#[derive(Default)]
pub struct ByPath {
    changes: Vec<FileChange>,
    /// Where each renamed file stands among them.
    renamed: HashMap<FileId, usize>,
}

impl ByPath {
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

    /// With `tells_files_apart`, it fails rather than touch the rows of an earlier file or miss some of its own.
    pub fn flush(&mut self, session: &Session, name: &str, tells_files_apart: bool) -> Result<()> {
        let (mut changes, table) = (std::mem::take(self).changes, &session.table(name));
        let columns = "SELECT count(*) = $2 FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = ANY ($3)";
        let needed = &["_file_path", "_file_row", "_file_modified"][..if tells_files_apart { 3 } else { 2 }];
        if changes.is_empty() || !session.holds(columns, &[table, &(needed.len() as i64), &needed])? {
            return Ok(());
        }
        session.begin()?;
        find_paths(session, table, &mut changes)?;
        let is_rename = |change: &FileChange| matches!(change.action, Action::Rename { .. });
        for alike in changes.chunk_by(|a, b| is_rename(a) == is_rename(b)) {
            let spans = match tells_files_apart {
                true => own_spans(session, table, alike)?,
                false => vec![Some([0, 0]); alike.len()],
            };
            let (mut paths, mut firsts, mut lasts, mut values) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for (change, span) in alike.iter().zip(spans) {
                let Some((path, [first, last])) = change.file.path.as_deref().zip(span) else { continue };
                paths.push(path);
                firsts.push(first);
                lasts.push(last);
                values.push(match &change.action {
                    Action::Remove { after_row } => after_row.to_string(),
                    Action::Rename { to } => to.clone(),
                });
            }
            let given = "unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[]) AS given(path, first, last, value)";
            let mut is_own = "held._file_path = given.path".to_owned();
            if tells_files_apart {
                is_own += &format!(" AND {MICROS} BETWEEN given.first AND given.last");
            }
            let statement = match is_rename(&alike[0]) {
                true => format!("UPDATE {table} held SET _file_path = given.value FROM {given} WHERE {is_own}"),
                false => {
                    format!("DELETE FROM {table} held USING {given} WHERE {is_own} AND _file_row > given.value::bigint")
                }
            };
            session.query(&statement, &[&paths, &firsts, &lasts, &values])?;
        }
        Ok(())
    }
}

/// State has only a hash of an older file's path.
fn find_paths(session: &Session, table: &str, changes: &mut [FileChange]) -> Result<()> {
    if changes.iter().all(|change| change.file.path.is_some()) {
        return Ok(());
    }
    let rows = session.query(&format!("SELECT DISTINCT _file_path FROM {table} WHERE _file_path IS NOT NULL"), &[])?;
    let paths: HashMap<PathKey, &str> = rows.iter().map(|row| (PathKey::of_path(row.get(0)), row.get(0))).collect();
    for FileChange { file, .. } in changes.iter_mut().filter(|change| change.file.path.is_none()) {
        file.path = paths.get(&file.key).map(|&path| path.into());
    }
    Ok(())
}

/// For each file, the first and the last `_file_modified` of its rows, if it has any.
fn own_spans(session: &Session, table: &str, changes: &[FileChange]) -> Result<Vec<Option<[i64; 2]>>> {
    let paths: Vec<&str> = changes.iter().filter_map(|change| change.file.path.as_deref()).collect();
    let statement = format!(
        "SELECT _file_path, {MICROS}, count(*), min(_file_row) FROM {table} \
         WHERE _file_path = ANY ($1) OR _file_path IS NULL GROUP BY _file_path, _file_modified ORDER BY 2"
    );
    let (mut batches, mut has_nameless_rows) = (HashMap::<String, Vec<Batch>>::new(), false);
    for row in session.query(&statement, &[&paths])? {
        match (row.get(0), row.get(1), row.get(3)) {
            (Some(path), Some(modified), Some(first_row)) => {
                batches.entry(path).or_default().push(Batch { modified, rows: row.get::<_, i64>(2) as u64, first_row });
            }
            _ => has_nameless_rows = true,
        }
    }
    let mut spans = Vec::new();
    for FileChange { file, action } in changes {
        let path = file.path.as_deref().unwrap_or_default();
        let own = own_batches(batches.get(path).map_or(&[], Vec::as_slice), file);
        let rows: u64 = own.iter().map(|batch| batch.rows).sum();
        // An earlier release's `--reload` wrote a file's rows twice.
        let has_others = rows > file.places && (file.times.is_some() || own.len() > 1);
        if matches!(action, Action::Remove { .. }) && (has_others || has_nameless_rows && rows < file.places) {
            bail!(
                "{path}: its old rows would have to go, but _file_path and _file_modified do not tell them from others. \
                 on_change: reload loads it beside them. Or start afresh under a new name, and keep the old table, since no \
                 file may hold its {} old row(s) any more",
                file.places
            );
        }
        spans.push(own.first().zip(own.last()).map(|(first, last)| [first.modified, last.modified]));
    }
    Ok(spans)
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
