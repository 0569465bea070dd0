//! The columns that the tap adds to every record.

use super::Type;
use crate::config::TableSpec;

pub const RESCUED_DATA: &str = "_rescued_data";
pub const FILE_PATH: &str = "_file_path";
pub const SHEET: &str = "_sheet";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Own {
    /// A named group of `path_columns`.
    Captured,
    FileDate,
    Rescued,
    FilePath,
    /// The row's number plus this.
    Row(u64),
    Modified,
    Sheet,
    Source,
}

type Definition = (&'static str, Type, Own);

const ALWAYS: [Definition; 2] =
    [("_file_date", Type::DateTime, Own::FileDate), (RESCUED_DATA, Type::String, Own::Rescued)];
const LINEAGE: [Definition; 4] = [
    (FILE_PATH, Type::String, Own::FilePath),
    ("_file_row", Type::Integer, Own::Row(0)),
    ("_file_modified", Type::DateTime, Own::Modified),
    (SHEET, Type::String, Own::Sheet),
];
const LEGACY_LINEAGE: [Definition; 3] = [
    ("_smart_source_bucket", Type::String, Own::Source),
    ("_smart_source_file", Type::String, Own::FilePath),
    ("_smart_source_lineno", Type::Integer, Own::Row(1)),
];

pub struct OwnColumn {
    pub name: String,
    pub kind: Type,
    pub value: Own,
}

/// No source column may have one of these names, whether or not the table uses it.
pub fn reserved_names(compat: bool) -> impl Iterator<Item = &'static str> {
    ALWAYS.iter().chain(&LINEAGE).chain(LEGACY_LINEAGE.iter().filter(move |_| compat)).map(|(name, ..)| *name)
}

/// `_rescued_data` always comes before the row's number, which the encoder relies on.
pub fn own_columns(spec: &TableSpec, has_sheets: bool) -> Vec<OwnColumn> {
    let lineage: &[Definition] = if spec.compat { &LEGACY_LINEAGE } else { &LINEAGE };
    let lineage = lineage.iter().filter(|(.., value)| spec.lineage && (has_sheets || *value != Own::Sheet));
    let captured =
        spec.path_columns.iter().flat_map(|columns| columns.names()).map(|name| (name, Type::String, Own::Captured));
    let all = captured.chain(ALWAYS.iter().chain(lineage).copied());
    all.map(|(name, kind, value)| OwnColumn { name: name.to_owned(), kind, value }).collect()
}
