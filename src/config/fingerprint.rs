//! Hashes of an entry's keys. State keeps them, to notice an edit that bears on what has loaded.

use serde_json::Value;

pub const SELECTOR_KEYS: [&str; 9] = [
    "search_prefix",
    "pattern",
    "glob",
    "starts_with",
    "contains",
    "ends_with",
    "extensions",
    "exclude",
    "take_variants",
];

/// A change to any key but these and the selectors changes what a `rebuild` table holds.
pub const NO_BEARING_ON_ROWS: [&str; 21] = [
    "archive_to",
    "hash_key",
    "history",
    "password",
    "pgp_key",
    "pgp_key_path",
    "pgp_signer",
    "expect",
    "ready_marker",
    "index_path",
    "path",
    "storage",
    "name",
    "label",
    "selected",
    "new_tables",
    "approved_tables",
    "per_table",
    "min_age_seconds",
    "invalid_format_action",
    "start_date",
];

/// A change to one of these gives a file other rows, so a count of those that have loaded is of no use.
pub const MOVES_ROWS: [&str; 25] = [
    "explode",
    "skip_rules",
    "xml_path",
    "widths",
    "format",
    "delimiter",
    "quotechar",
    "escapechar",
    "encoding",
    "universal_newlines",
    "header",
    "header_rows",
    "field_names",
    "skip_initial",
    "skip_footer",
    "comment_prefix",
    "worksheet_name",
    "worksheet_pattern",
    "cell_range",
    "fill_merged",
    "json_path",
    "section",
    "stop_at",
    "unpivot",
    "cell_columns",
];

/// With those, the keys whose change gives a file's rows other values.
pub const CHANGES_VALUES: [&str; 16] = [
    "decimal",
    "date_order",
    "century_start",
    "timezone",
    "null_values",
    "schema_overrides",
    "prefer_schema_as_string",
    "rename",
    "column_names",
    "flatten_depth",
    "totals",
    "notes",
    "drop_rows",
    "fill_down",
    "path_columns",
    "file_date_format",
];

/// A hash of the chosen keys of an entry, whatever their order.
pub fn fingerprint(keys: &Value, chosen: impl Fn(&str) -> bool) -> u64 {
    let pairs = keys.as_object().into_iter().flatten().filter(|(key, value)| chosen(key) && !value.is_null());
    let mut picked: Value = pairs.map(|(key, value)| (key.clone(), value.clone())).collect();
    picked.sort_all_objects();
    xxhash_rust::xxh3::xxh3_64(picked.to_string().as_bytes())
}
