//! The keys of an entry of `tables`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RawStorage, RawText};
use crate::base::choice::choices;
use crate::base::rules::Rule;
use crate::config::compat::Conventions;
use crate::encode::BadValues;
use crate::format::FormatName;
use crate::schema::{ColumnNames, NewColumns, TypeChanges};
use crate::table::{ExcelLayout, Mode};

choices! {
    NewTables { Catalog = "catalog", Allow = "allow", Review = "review" }
    Decimal { Detect = "detect", Point = ".", Comma = "," }
    DateOrder { Detect = "detect", DayFirst = "dmy", MonthFirst = "mdy" }
    FileDateFrom { Name = "name", Path = "path" }
    InvalidFormatAction { Fail = "fail", Ignore = "ignore" }
    SkipOrKeep { Skip = "skip", Keep = "keep" }
    SyncMode {
        Incremental = "incremental",
        FileDate = "file_date",
        Latest = "latest",
        Full = "full",
        Rebuild = "rebuild",
        Snapshot = "snapshot"
    }
    OnChange { Detect = "detect", Reload = "reload", Append = "append", Ignore = "ignore", Replace = "replace" }
    OnMissing { Keep = "keep", Delete = "delete" }
    DuplicateFiles { Detect = "detect", Load = "load", Skip = "skip" }
    WhichVersions { Detect = "detect", Newest = "newest", All = "all" }
    OnOverlap { Detect = "detect", Keep = "keep", Merge = "merge" }
    LateFiles { Detect = "detect", Load = "load" }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "fork.rs moves some keys before they are read")]
pub struct RawEntry {
    /// A folder, a file or a URL.
    pub path: Option<String>,
    /// The table's name. Where the entry makes several tables, it only identifies the entry.
    pub name: Option<String>,
    /// Free text that becomes the schema's title.
    pub label: Option<String>,
    /// Endpoint and credentials for the URL.
    pub storage: Option<RawStorage>,

    /// Narrows the listing to paths that start with this.
    pub search_prefix: Option<String>,
    /// A regular expression searched in each path. A group named `table` names the table.
    pub pattern: Option<String>,
    /// A glob that each path must match.
    pub glob: Option<String>,
    /// The start of each file's name, in any letter case.
    pub starts_with: Option<String>,
    /// A part of each file's name, in any letter case.
    pub contains: Option<String>,
    /// The end of each file's name before its extension, in any letter case.
    pub ends_with: Option<String>,
    /// Extensions to take; `csv` also takes `x.csv.gz`.
    #[schemars(length(min = 1))]
    pub extensions: Option<Vec<String>>,
    /// A regular expression for paths to leave out.
    pub exclude: Option<String>,
    /// Also takes a selected name's copies and versions, such as "a (1).csv" and "done/a_v2.csv.gz".
    pub take_variants: Option<bool>,
    /// A file waits until this exists: a name in its folder such as _SUCCESS, or {file}.done beside it.
    #[schemars(length(min = 1))]
    pub ready_marker: Option<String>,
    /// Under --load, files move to this folder once they have loaded. It is relative to path.
    #[schemars(length(min = 1))]
    pub archive_to: Option<String>,

    /// How files become tables.
    pub mode: Option<Mode>,
    /// How the sheets of workbooks become tables.
    pub excel_layout: Option<ExcelLayout>,
    /// What happens to a table that appears later.
    pub new_tables: Option<NewTables>,
    /// The new tables that `new_tables: review` lets through.
    pub approved_tables: Option<Vec<String>>,
    /// Table name to the keys that differ for that table.
    pub per_table: Option<BTreeMap<String, RawEntry>>,
    /// False leaves the entry's tables out of a sync.
    pub selected: Option<bool>,
    /// The primary key, as in the header or as the columns are named.
    pub key_properties: Option<Vec<String>>,

    /// The files' format. The default is to tell it from their bytes.
    pub format: Option<FormatName>,
    /// What separates CSV fields, or `detect`.
    pub delimiter: Option<String>,
    /// The CSV quote, "" for none, or `detect`.
    pub quotechar: Option<String>,
    /// The CSV escape, "" for none, or `detect`.
    pub escapechar: Option<String>,
    /// The text encoding, or `detect`.
    pub encoding: Option<String>,
    /// False: only a line feed ends a row.
    pub universal_newlines: Option<bool>,
    /// Whether the first row holds the names. The default is to detect it.
    pub header: Option<bool>,
    /// How many rows the header has. The default is 1, unless its shape shows more.
    #[schemars(range(min = 1, max = 100))]
    pub header_rows: Option<usize>,
    /// Column names for files that have no header, or to replace the one they have.
    #[schemars(length(min = 1))]
    pub field_names: Option<Vec<String>>,
    /// Rows to drop above the header, blank ones included.
    pub skip_initial: Option<u64>,
    /// Rows to drop at the end.
    pub skip_footer: Option<u64>,
    /// Rows that start with this are dropped.
    #[schemars(length(min = 1))]
    pub comment_prefix: Option<String>,
    /// The sheet to read.
    pub worksheet_name: Option<String>,
    /// A regular expression for the sheets to read.
    pub worksheet_pattern: Option<String>,
    /// The cells that hold the table, such as `B3:F`.
    pub cell_range: Option<String>,
    /// Repeat a merged cell's value in all the cells that it covers. In HTML that is the default.
    pub fill_merged: Option<bool>,
    /// What happens to rows of totals and subtotals.
    pub totals: Option<SkipOrKeep>,
    /// What happens to notes below the table.
    pub notes: Option<SkipOrKeep>,
    /// The one of several tables in a grid to read: its number from 1, or a regular expression for its title.
    pub section: Option<RawSection>,
    /// A regular expression; rows whose first filled cell it is found in are dropped.
    pub drop_rows: Option<String>,
    /// A regular expression; the table ends before the first row whose first filled cell it is found in.
    pub stop_at: Option<String>,
    /// Columns that repeat the value above where they are empty.
    pub fill_down: Option<Vec<String>>,
    /// Make a record of each filled cell outside some columns.
    pub unpivot: Option<RawUnpivot>,
    /// Column name to a cell such as `B2`, or to a regular expression with one group for the cells above the header.
    pub cell_columns: Option<BTreeMap<String, String>>,
    /// Where the records are: a key, a dotted path or a JSONPath.
    pub json_path: Option<String>,
    /// The XML elements that are the records, by their path below the root, such as `orders/order`.
    #[schemars(length(min = 1))]
    pub xml_path: Option<String>,
    /// The columns of a fixed-width file, each by its number of characters.
    #[schemars(length(min = 1), inner(range(min = 1)))]
    pub widths: Option<Vec<usize>>,
    /// Opens workbooks, archives and OpenPGP files, or unlocks pgp_key.
    pub password: Option<RawText>,
    /// The private OpenPGP key that files are encrypted to.
    pub pgp_key: Option<RawText>,
    /// The path of that key.
    pub pgp_key_path: Option<RawText>,
    /// The public OpenPGP key that must have signed each file, or its path.
    pub pgp_signer: Option<RawText>,
    /// How many levels of nested objects become `a__b` columns.
    pub flatten_depth: Option<usize>,
    /// The rules for exports that are not to apply.
    pub skip_rules: Option<Vec<Rule>>,

    /// Sample every Nth row.
    #[schemars(range(min = 1))]
    pub sample_rate: Option<u64>,
    /// Rows to sample in a file; -1 for all.
    #[schemars(range(min = -1))]
    pub max_sampling_read: Option<i64>,
    /// Files to sample; -1 for all.
    #[schemars(range(min = -1))]
    pub max_sampled_files: Option<i64>,
    /// Type integers as number.
    pub prefer_number_vs_integer: Option<bool>,
    /// Make every column a string, unchanged.
    pub prefer_schema_as_string: Option<bool>,
    /// Column to its type.
    pub schema_overrides: Option<BTreeMap<String, RawOverride>>,
    /// Values that mean null.
    pub null_values: Option<Vec<String>>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of day and month.
    pub date_order: Option<DateOrder>,
    /// The first of the hundred years that two-digit years stand for.
    pub century_start: Option<i32>,
    /// The IANA zone of date-times that have no offset.
    pub timezone: Option<String>,

    /// Columns to leave out: by header, by name, or by a dotted path into objects and their lists.
    pub drop_columns: Option<Vec<String>>,
    /// Columns, named the same way, whose values become their HMAC-SHA256.
    pub hash_columns: Option<Vec<String>>,
    /// The secret key of those hashes.
    pub hash_key: Option<RawText>,
    /// A column of lists, or several, outermost first. Each element gives a record.
    pub explode: Option<OneOrMany>,
    /// Under --load, keep each version of a keyed table's rows in `{table}_history`.
    pub history: Option<bool>,

    /// How headers become column names.
    pub column_names: Option<ColumnNames>,
    /// Header to column name.
    pub rename: Option<BTreeMap<String, String>>,
    /// A regular expression on the path; its named groups become columns. The default is the `key=value` folders, and
    /// false is none.
    pub path_columns: Option<RawPathColumns>,
    /// False gives a new table no `_row_id`, unless on_change is replace.
    pub row_ids: Option<bool>,
    /// False leaves out `_file_path`, `_file_row`, `_file_modified` and `_sheet`.
    pub lineage: Option<bool>,
    /// The format of the date in file names, such as `yyyyMMdd`, or `detect`.
    pub file_date_format: Option<String>,
    /// Where that date is looked for.
    pub file_date_from: Option<FileDateFrom>,

    /// What happens to a value or row that does not fit.
    pub bad_values: Option<BadValues>,
    /// What happens to a column that the table has not loaded before.
    pub new_columns: Option<NewColumns>,
    /// Under rebuild and snapshot, whether a loaded column takes a wider type when values need it.
    pub type_changes: Option<TypeChanges>,
    /// Guards that files and runs must pass.
    pub expect: Option<RawExpect>,
    /// What happens to a file that cannot be read.
    pub invalid_format_action: Option<InvalidFormatAction>,
    /// Send rows with no usable key, and unreadable lines, to `{table}_rejects`.
    pub rejects: Option<bool>,
    /// The longest row, in bytes. The default is 32 MiB.
    #[schemars(range(min = 1, max = 1_073_741_824))]
    pub max_row_bytes: Option<usize>,
    /// The most columns. The default is 10,000.
    #[schemars(range(min = 1))]
    pub max_columns: Option<usize>,
    /// The deepest JSON nesting. The default is 128.
    #[schemars(range(min = 1))]
    pub max_json_depth: Option<usize>,
    /// How many times a compressed file may inflate. The default is 1,000.
    #[schemars(range(min = 1))]
    pub max_inflate_ratio: Option<u64>,

    /// Which files a run loads.
    pub sync: Option<SyncMode>,
    /// Files modified at or before this moment are left out.
    pub start_date: Option<String>,
    /// Load some files again, once for each token.
    pub reload: Option<RawReload>,
    /// What happens to a loaded file that changes.
    pub on_change: Option<OnChange>,
    /// What happens to the rows of a file that is gone.
    pub on_missing: Option<OnMissing>,
    /// A folder or bucket for the index with which a keyed rebuild or snapshot sends only differences.
    #[schemars(length(min = 1))]
    pub index_path: Option<String>,
    /// What happens to a file whose content equals that of another.
    pub duplicate_files: Option<DuplicateFiles>,
    /// What happens to files whose names differ only in a mark such as `v2`, `final` or `(1)`.
    pub versions: Option<WhichVersions>,
    /// What happens to rows that several files of a table with no key have.
    pub overlap: Option<OnOverlap>,
    /// In an incremental table with a key, `load` lets a file with an older date in its name overwrite newer rows.
    pub late_files: Option<LateFiles>,
    /// Leave out, and forget, files this much older than the newest one loaded.
    pub lookback_days: Option<u32>,
    /// Leave out files modified less than this long ago.
    pub min_age_seconds: Option<u32>,
    /// Stop a table after this many rows; -1 for no limit.
    #[schemars(range(min = -1))]
    pub max_records_per_run: Option<i64>,

    /// With `compat`: make one table of each folder.
    pub crawl_config: Option<bool>,
    /// With `compat`: leave out the columns that have no name.
    pub ignore_undefined_field_names: Option<bool>,
    /// With `compat`: the same as sync: full.
    pub ignore_state: Option<bool>,
    /// With `compat`: it changes nothing, since empty rows are always skipped.
    pub skip_empty_rows: Option<bool>,
    /// With `compat`: it changes nothing, since a run with state samples only the files that it loads.
    pub state_based_discovery: Option<bool>,

    #[serde(skip)]
    pub conventions: Conventions,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawOverride {
    /// A JSON type, `date` or `date-time`, alone or in a list with `null`.
    #[serde(rename = "type")]
    pub types: OneOrMany,
    /// `date` or `date-time`, for a string.
    pub format: Option<String>,
    /// How the column spells its dates, such as `yyyyMMdd`, `MMM yyyy`, `epoch_millis` or `excel_serial`.
    pub date_format: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RawSection {
    Number(#[schemars(range(min = 1))] usize),
    Title(String),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RawPathColumns {
    Folders(bool),
    Pattern(String),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawUnpivot {
    /// The columns that each record repeats.
    pub keep: Option<Vec<String>>,
    /// The column for a cell's header. The default is `name`.
    #[schemars(length(min = 1))]
    pub name: Option<String>,
    /// The column for its value. The default is `value`.
    #[schemars(length(min = 1))]
    pub value: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawReload {
    /// The paths to load again.
    pub glob: String,
    /// Any text; a new one loads them once more.
    pub token: String,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawExpect {
    /// Columns that every file must have, by header or by name.
    pub columns: Option<Vec<String>>,
    /// The fewest data rows that a file may have.
    pub min_rows: Option<u64>,
    /// The greatest share of a file's rows that may have rescued values.
    #[schemars(range(min = 0, max = 1))]
    pub max_rescued_share: Option<f64>,
    /// A regular expression for each file's last row. Its group, if it has one, is the number of data rows.
    #[schemars(length(min = 1))]
    pub trailer: Option<String>,
    /// The greatest share of its rows by which a run may shrink the table.
    #[schemars(range(min = 0, max = 1))]
    pub max_deleted_share: Option<f64>,
    /// The greatest age of the newest file.
    #[schemars(range(min = 0))]
    pub fresh_hours: Option<f64>,
}
