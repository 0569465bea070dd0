//! Removes and renames the rows of files. No index serves `_file_path`, so each kind of change is one pass.

use std::collections::HashMap;

use anyhow::Result;

use super::session::Session;
use crate::output::file_changes::{Action, Batch, FileChange, FileChanges};
use crate::state::PathKey;

const MICROS: &str = "(extract(epoch FROM _file_modified) * 1000000)::bigint";

impl FileChanges {
    /// With `tells_files_apart`, it spares the rows of an earlier file of the same path.
    pub(super) fn flush(&mut self, session: &Session, name: &str, tells_files_apart: bool) -> Result<()> {
        let (mut changes, table) = (std::mem::take(self).changes, &session.table(name));
        let columns = "SELECT count(*) = $2 FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = ANY ($3)";
        let needed = &["_file_path", "_file_row", "_file_modified"][..if tells_files_apart { 3 } else { 2 }];
        if changes.is_empty() || !session.holds(columns, &[table, &(needed.len() as i64), &needed])? {
            return Ok(());
        }
        session.begin()?;
        find_paths(session, table, &mut changes)?;
        for alike in changes.chunk_by(|a, b| a.is_rename() == b.is_rename()) {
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
            let statement = match alike[0].is_rename() {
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
    let of_path = |change: &FileChange| change.file.path.as_deref().and_then(|path| batches.get(path));
    changes
        .iter()
        .map(|change| change.own_span(of_path(change).map_or(&[], Vec::as_slice), has_nameless_rows))
        .collect()
}
