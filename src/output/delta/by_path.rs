//! Removes and renames the rows of files. Only three small columns are read to find them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch, StringArray};
use foldhash::{HashMap, HashSet};

use super::draft::Part;
use crate::output::file_changes::{Action, Batch, FileChange};
use crate::schema::metadata::{FILE_MODIFIED, FILE_PATH, FILE_ROW};
use crate::state::PathKey;
use crate::store::delta::Folder;

/// The rows of one path and one `_file_modified`, and what becomes of them.
struct Group {
    batch: Batch,
    last_row: i64,
    /// The places of the parts that hold them.
    parts: Vec<usize>,
    path: String,
    /// The rows after this one go.
    kept_until: i64,
}

/// By the path that the rows have now, and then by their time.
#[derive(Default)]
pub struct Fates {
    places: HashMap<String, BTreeMap<i64, usize>>,
    groups: Vec<Group>,
}

/// Each row's path, time and number. Rejects have no time.
fn origins(batch: &RecordBatch) -> Option<impl Iterator<Item = Option<(&str, i64, i64)>>> {
    let paths = batch.column_by_name(FILE_PATH)?.as_string_opt::<i32>()?;
    let numbers = batch.column_by_name(FILE_ROW)?.as_primitive_opt::<Int64Type>()?;
    let times =
        batch.column_by_name(FILE_MODIFIED).and_then(|times| times.as_primitive_opt::<TimestampMicrosecondType>());
    Some((0..batch.num_rows()).map(move |row| {
        let is_named = paths.is_valid(row) && numbers.is_valid(row) && times.is_none_or(|times| times.is_valid(row));
        is_named.then(|| (paths.value(row), times.map_or(0, |times| times.value(row)), numbers.value(row)))
    }))
}

impl Fates {
    /// Marks the parts that hold rows of the changed files. `candidates` are the places of those that may.
    pub fn find(
        folder: &Arc<Folder>,
        parts: &mut [Part],
        candidates: &[usize],
        changes: &[FileChange],
    ) -> Result<Self> {
        let (mut fates, mut has_nameless_rows) = (Self::default(), false);
        let wanted: HashSet<PathKey> = changes.iter().map(|change| change.file.key).collect();
        for &place in candidates {
            for batch in parts[place].read(folder, &[FILE_PATH, FILE_MODIFIED, FILE_ROW])? {
                has_nameless_rows |= fates.count(&batch?, place, &wanted);
            }
        }
        let has_times = parts.first().is_some_and(|part| part.schema.field(FILE_MODIFIED).is_some());
        fates.apply(changes, has_times, has_nameless_rows)?;
        for (path, places) in &fates.places {
            let groups = places.values().map(|&place| &fates.groups[place]);
            for group in groups.filter(|group| group.path != *path || group.kept_until < group.last_row) {
                group.parts.iter().for_each(|&place| parts[place].has_file_changes = true);
            }
        }
        Ok(fates)
    }

    /// Says whether some row is of no known file.
    fn count(&mut self, batch: &RecordBatch, part: usize, wanted: &HashSet<PathKey>) -> bool {
        let (mut last, mut has_nameless_rows) = (None, false);
        for origin in origins(batch).into_iter().flatten() {
            let Some((path, modified, number)) = origin else {
                has_nameless_rows = true;
                continue;
            };
            if last.is_none_or(|(of_last, _)| of_last != (path, modified)) {
                let place = wanted.contains(&PathKey::of_path(path)).then(|| self.place_of(path, modified));
                last = Some(((path, modified), place));
            }
            if let Some((_, Some(place))) = last {
                let group = &mut self.groups[place];
                group.batch.rows += 1;
                (group.batch.first_row, group.last_row) =
                    (group.batch.first_row.min(number), group.last_row.max(number));
                if group.parts.last() != Some(&part) {
                    group.parts.push(part);
                }
            }
        }
        has_nameless_rows
    }

    fn place_of(&mut self, path: &str, modified: i64) -> usize {
        *self.places.entry(path.to_owned()).or_default().entry(modified).or_insert_with(|| {
            let batch = Batch { modified, rows: 0, first_row: i64::MAX };
            self.groups.push(Group {
                batch,
                last_row: 0,
                parts: Vec::new(),
                path: path.to_owned(),
                kept_until: i64::MAX,
            });
            self.groups.len() - 1
        })
    }

    /// Moves that follow each other happen at once, so two files can swap their names.
    fn apply(&mut self, changes: &[FileChange], has_times: bool, has_nameless_rows: bool) -> Result<()> {
        for alike in changes.chunk_by(|a, b| a.is_rename() == b.is_rename()) {
            let mut by_key: HashMap<PathKey, Vec<(usize, Batch)>> = HashMap::default();
            for (place, group) in
                self.groups.iter().enumerate().filter(|(_, group)| group.kept_until >= group.batch.first_row)
            {
                by_key.entry(PathKey::of_path(&group.path)).or_default().push((place, group.batch));
            }
            for change in alike {
                let mut of_path = by_key.get(&change.file.key).cloned().unwrap_or_default();
                of_path.sort_by_key(|(_, batch)| batch.modified);
                let batches: Vec<Batch> = of_path.iter().map(|(_, batch)| *batch).collect();
                let span = if has_times { change.own_span(&batches, has_nameless_rows)? } else { Some([0, 0]) };
                let Some([first, last]) = span else { continue };
                for (place, _) in of_path.iter().filter(|(_, batch)| (first..=last).contains(&batch.modified)) {
                    let group = &mut self.groups[*place];
                    match &change.action {
                        Action::Remove { after_row } => group.kept_until = group.kept_until.min(*after_row as i64),
                        Action::Rename { to } => group.path.clone_from(to),
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives the batch its new paths, and unsets `kept` for each row that goes.
    pub fn carry_out(&self, batch: RecordBatch, kept: &mut [bool]) -> Result<RecordBatch> {
        let (Some(origins), Ok(column)) = (origins(&batch), batch.schema_ref().index_of(FILE_PATH)) else {
            return Ok(batch.clone());
        };
        let mut paths: Vec<Option<&str>> = batch.column(column).as_string::<i32>().iter().collect();
        for (row, origin) in origins.enumerate() {
            let Some((path, modified, number)) = origin else { continue };
            if let Some(&place) = self.places.get(path).and_then(|places| places.get(&modified)) {
                paths[row] = Some(&self.groups[place].path);
                kept[row] &= number <= self.groups[place].kept_until;
            }
        }
        let mut columns = batch.columns().to_vec();
        columns[column] = Arc::new(StringArray::from(paths));
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }
}
