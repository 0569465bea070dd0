//! Hive and Spark keep a column's value in a folder's name, as in `region=eu`, and leave it out of the files.

use std::collections::BTreeSet;

use crate::engine::TableContext;
use crate::schema::TableSchema;
use crate::table::TableFile;

/// A warning for each such key whose values reach no column.
pub fn warnings<'a>(
    context: TableContext,
    schema: &TableSchema,
    files: impl Iterator<Item = &'a TableFile>,
) -> Vec<String> {
    let (options, mut seen, mut warnings) = (&schema.options, BTreeSet::new(), Vec::new());
    for file in files.filter(|file| file.file.path().contains('=')) {
        let (path, mut end) = (file.file.path(), 0);
        for folder in path.split_inclusive('/').filter(|segment| segment.ends_with('/')) {
            end += folder.len();
            let Some((key, value)) = folder.trim_end_matches('/').split_once('=') else { continue };
            if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || c == '_') || !seen.insert(key) {
                continue;
            }
            let span = end - 1 - value.len()..end - 1;
            let is_held = schema.columns.find(&options.naming, key).is_some()
                || options.path_columns.as_ref().is_some_and(|columns| columns.captures_within(path, span))
                || context.spec().file_dates.reads_folders() && value.starts_with(|c: char| c.is_ascii_digit())
                || context.table.source == value
                || context.table.source.contains(folder.trim_end_matches('/'));
            if !is_held {
                warnings.push(format!(
                    "no column holds the value of folders such as {folder}; path_columns: \"{key}=(?<{key}>[^/]+)\" adds one"
                ));
            }
        }
    }
    warnings
}
