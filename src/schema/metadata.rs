//! The columns that the tap adds to every record.

use super::SchemaOptions;
use crate::value::Type;

pub const RESCUED_DATA: &str = "_rescued_data";
pub const FILE_PATH: &str = "_file_path";
pub const FILE_ROW: &str = "_file_row";
pub const FILE_MODIFIED: &str = "_file_modified";
pub const ROW_ID: &str = "_row_id";
pub const DELETED_AT: &str = "_sdc_deleted_at";
pub const TABLE_VERSION: &str = "_sdc_table_version";
pub const SHEET: &str = "_sheet";
/// It is not reserved, so a source column of this name goes first.
pub const SECTION: &str = "_section";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MetadataSource {
    /// A named group of `path_columns`, or a folder such as `region=eu`.
    Captured,
    FileDate,
    Rescued,
    FilePath,
    /// The row's number plus this.
    Row(u64),
    Modified,
    Sheet,
    Section,
    Source,
    RowId,
    /// Null in every live row.
    DeletedAt,
    Version(u64),
}

impl MetadataSource {
    /// Whether it only says where a row was found, so that another value does not make it another row.
    pub fn is_lineage(self) -> bool {
        matches!(self, Self::FileDate | Self::FilePath | Self::Row(_) | Self::Modified | Self::Source)
    }
}

/// Which columns say where a row was found.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lineage {
    #[default]
    File,
    SmartSource,
}

impl Lineage {
    fn columns(self) -> &'static [Definition] {
        match self {
            Self::File => &FILE_LINEAGE,
            Self::SmartSource => &SMART_SOURCE_LINEAGE,
        }
    }
}

type Definition = (&'static str, Type, MetadataSource);

const ALWAYS: [Definition; 2] =
    [("_file_date", Type::DateTime, MetadataSource::FileDate), (RESCUED_DATA, Type::String, MetadataSource::Rescued)];
const FILE_LINEAGE: [Definition; 4] = [
    (FILE_PATH, Type::String, MetadataSource::FilePath),
    (FILE_ROW, Type::Integer, MetadataSource::Row(0)),
    (FILE_MODIFIED, Type::DateTime, MetadataSource::Modified),
    (SHEET, Type::String, MetadataSource::Sheet),
];
const SMART_SOURCE_LINEAGE: [Definition; 3] = [
    ("_smart_source_bucket", Type::String, MetadataSource::Source),
    ("_smart_source_file", Type::String, MetadataSource::FilePath),
    ("_smart_source_lineno", Type::Integer, MetadataSource::Row(1)),
];

pub struct MetadataColumn {
    pub name: String,
    pub kind: Type,
    pub value: MetadataSource,
}

/// No source column may have one of these names, whether or not the table uses it.
pub fn reserved_names(lineage: Lineage) -> impl Iterator<Item = &'static str> {
    ALWAYS.iter().chain(&FILE_LINEAGE).chain(lineage.columns()).map(|(name, ..)| *name)
}

fn captured_type(options: &SchemaOptions, name: &str) -> Type {
    let chosen = options.typing.overrides.get(name).map(|chosen| chosen.kind);
    chosen.filter(|kind| !matches!(kind, Type::Object | Type::Array)).unwrap_or(Type::String)
}

pub fn metadata_columns(
    options: &SchemaOptions,
    folder_keys: &[&str],
    has_sheets: bool,
    has_sections: bool,
) -> Vec<MetadataColumn> {
    let lineage = options.lineage.map_or(&[][..], Lineage::columns);
    let lineage = lineage.iter().filter(|(.., value)| has_sheets || *value != MetadataSource::Sheet);
    let captured = options
        .path_columns
        .iter()
        .flat_map(|columns| columns.names())
        .chain(folder_keys.iter().copied())
        .map(|name| (name, captured_type(options, name), MetadataSource::Captured));
    let mut all: Vec<_> = captured.chain(ALWAYS.iter().chain(lineage).copied()).collect();
    if has_sections && options.lineage.is_some() {
        all.push((SECTION, Type::String, MetadataSource::Section));
    }
    if options.has_row_ids {
        all.push((ROW_ID, Type::String, MetadataSource::RowId));
    }
    if options.has_tombstones {
        all.push((DELETED_AT, Type::DateTime, MetadataSource::DeletedAt));
    }
    all.into_iter().map(|(name, kind, value)| MetadataColumn { name: name.to_owned(), kind, value }).collect()
}
