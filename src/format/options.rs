//! How a table's files are read: what the config says, and what the caller needs this time.

use std::collections::HashSet;
use std::sync::Arc;

use fancy_regex::Regex;

use super::RecordPaths;
use super::json::JsonPath;
use super::transform::Transform;
use crate::base::choice::choices;
use crate::base::rules::Rule;
use crate::input::{Charset, Keys, Limits};
use crate::shape::ShapeOptions;
use crate::value::cut::CutSize;

choices! {
    FormatName {
        Detect = "detect", Csv = "csv", Tsv = "tsv", Json = "json", Jsonl = "jsonl", Parquet = "parquet", Excel = "excel",
        Xml = "xml", Html = "html", Fixed = "fixed", Avro = "avro", Arrow = "arrow"
    }
}

impl FormatName {
    /// Whether each record names its own fields, so that only its rows show a file's columns.
    pub fn has_free_records(self) -> bool {
        matches!(self, Self::Json | Self::Xml)
    }

    /// Whether the file states its columns' types, so that a sample reads less of it than a load.
    pub fn declares_types(self) -> bool {
        matches!(self, Self::Parquet | Self::Avro | Self::Arrow)
    }

    /// Whether such a file is as often a manifest or an index page beside the data.
    pub fn may_be_unrelated(self) -> bool {
        matches!(self, Self::Xml | Self::Html | Self::Avro | Self::Arrow)
    }
}

/// `None` means "detect" throughout.
#[derive(Clone, Default)]
pub struct ReadOptions {
    pub format: FormatName,
    pub encoding: Option<Charset>,
    pub delimiter: Option<Vec<u8>>,
    pub quote: Option<Option<u8>>,
    pub escape: Option<Option<u8>>,
    /// A lone carriage return is text, and ends no line.
    pub keeps_carriage_returns: bool,
    pub worksheet_name: Option<String>,
    pub worksheet_pattern: Option<Regex>,
    pub json_path: Option<Arc<JsonPath>>,
    pub xml_path: Option<String>,
    /// Those of the table. Without them each file is judged alone.
    pub record_paths: Option<Arc<RecordPaths>>,
    pub widths: Option<Vec<usize>>,
    pub keys: Arc<Keys>,
    pub flatten_depth: usize,
    /// `="01"` is text as it stands, and not a guard around `01`.
    pub keeps_guards: bool,
    /// Rows with one more field than their header do not start with a row name.
    pub ignores_row_names: bool,
    /// Text whose columns line up is fixed width only if its name or the config says so.
    pub ignores_aligned_columns: bool,
    /// Where one sheet of an xls file is read, it is the longest and not the first.
    pub takes_longest_sheet: bool,
    pub transform: Option<Arc<Transform>>,
    pub shape: Arc<ShapeOptions>,
    pub limits: Limits,
}

impl ReadOptions {
    /// The transform, if it drops or hashes anything.
    pub fn masks(&self) -> Option<&Arc<Transform>> {
        self.transform.as_ref().filter(|transform| transform.masks() != 0)
    }

    /// The transform, if it explodes anything.
    pub fn explodes(&self) -> Option<&Arc<Transform>> {
        self.transform.as_ref().filter(|transform| transform.explodes())
    }

    /// Whether one row of a file may give several records.
    pub fn multiplies_rows(&self) -> bool {
        self.shape.unpivot.is_some() || self.explodes().is_some()
    }

    #[inline]
    pub fn follows(&self, rule: Rule) -> bool {
        self.shape.rules.has(rule)
    }
}

/// Which sheets of a workbook a table takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Sheets {
    /// Those that the options name, else the first.
    #[default]
    First,
    /// Those that the options name, else all.
    All,
    Named(Arc<[String]>),
}

/// What the caller needs of a file.
#[derive(Clone)]
pub struct ReadRequest {
    pub size: CutSize,
    pub sheets: Sheets,
    /// Only to infer types, so what the file declares need not be read.
    pub types_only: bool,
    /// Headers whose values will not be used.
    pub unwanted: Arc<HashSet<String>>,
    /// Rows at the start that will not be used.
    pub skip: u64,
    /// From this row on, one that ends inside an open quote is left for later: its writer may not be done.
    pub waits_from_row: Option<u64>,
    /// The reader's digest will be used.
    pub needs_digest: bool,
    /// So will the hash of the file's first bytes.
    pub needs_hash_of_start: bool,
    pub threads: usize,
}

impl ReadRequest {
    /// For the hash of a file of which all but the `unwanted` columns load.
    pub fn for_hash(sheets: Sheets, unwanted: Arc<HashSet<String>>) -> Self {
        Self { unwanted, ..Self::first_rows(sheets) }
    }

    /// As a sample, with the values of every column.
    pub fn first_rows(sheets: Sheets) -> Self {
        Self { types_only: false, ..Self::sample(sheets) }
    }

    pub fn sample(sheets: Sheets) -> Self {
        let size = CutSize { bytes: 128 << 10, rows: 2048 };
        Self {
            size,
            sheets,
            types_only: true,
            unwanted: Arc::default(),
            skip: 0,
            waits_from_row: None,
            needs_digest: false,
            needs_hash_of_start: false,
            threads: 1,
        }
    }
}
