//! `overlap: merge`: a row is in the table as often as in the file that has it most.

use super::definition::{Definition, ORDER};
use super::session::quoted;
use crate::schema::metadata::FILE_PATH;
use crate::value::Type;

/// A text that is the same for rows with equal values.
fn values_of(definition: &Definition) -> String {
    let mut values = Vec::new();
    for column in definition.columns.iter().filter(|column| column.is_compared) {
        let name = quoted(&column.name);
        values.push(match column.kind {
            Type::Number => format!("trim_scale({name})"),
            _ => column.comparable(&name),
        });
    }
    format!("ROW({})::text", values.join(", "))
}

/// Each staged row's `_row_id` says how many rows of its file up to it have its values.
pub fn insert_missing(definition: &Definition, table: &str, staged: &str) -> String {
    let (values, names) = (values_of(definition), definition.column_names());
    format!(
        "WITH new AS (SELECT *, {values} COLLATE \"C\" AS _lakefiles_values FROM {staged}), \
         held AS (SELECT {values} COLLATE \"C\" AS _lakefiles_values, count(*) AS _lakefiles_count FROM {table} \
         WHERE {values} COLLATE \"C\" IN (SELECT _lakefiles_values FROM new) GROUP BY 1) \
         INSERT INTO {table} ({names}) SELECT {names} FROM (\
         SELECT DISTINCT ON (_lakefiles_values, _row_id) * FROM new LEFT JOIN held USING (_lakefiles_values) \
         WHERE _row_id::bigint > coalesce(_lakefiles_count, 0) ORDER BY _lakefiles_values, _row_id, {ORDER}\
         ) missing ORDER BY {ORDER}"
    )
}

/// For a table that has loaded without merging. Rows with no `_file_path` count as one file's, so none of them goes.
pub fn delete_repeats(definition: &Definition, table: &str) -> String {
    let values = values_of(definition);
    format!(
        "DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT place FROM (\
         SELECT place, row_number() OVER (PARTITION BY row_values, twin ORDER BY place) AS repeat FROM (\
         SELECT ctid AS place, {values} COLLATE \"C\" AS row_values, \
         row_number() OVER (PARTITION BY {values} COLLATE \"C\", {FILE_PATH} ORDER BY ctid) AS twin FROM {table}\
         ) twins) repeats WHERE repeat > 1))"
    )
}
