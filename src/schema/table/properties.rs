//! The columns of a table's records: those from its files, and then the tap's own.

use super::TableSchema;
use crate::schema::metadata::{DELETED_AT, MetadataColumn, RESCUED_DATA, ROW_ID, SECTION, metadata_columns};
use crate::schema::{Column, ColumnAction};
use crate::value::Type;
use crate::value::unit::Unit;
use serde_json::{Map, Value, json};

impl TableSchema {
    pub fn output(&self) -> impl Iterator<Item = &Column> {
        self.columns.list.iter().filter(|column| column.action == ColumnAction::Output)
    }

    pub(super) fn all_metadata(&self) -> Vec<MetadataColumn> {
        let has_sections = self.has_sections && self.columns.list.iter().all(|column| column.name != SECTION);
        let is_in_no_file =
            |name: &&str| !self.columns.list.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        let folder_keys: Vec<&str> = self.folder_keys.iter().map(String::as_str).filter(is_in_no_file).collect();
        metadata_columns(&self.options, &folder_keys, self.has_sheets, has_sections)
    }

    pub fn metadata(&self) -> Vec<MetadataColumn> {
        let mut metadata = self.all_metadata();
        metadata.retain(|column| self.is_automatic(&column.name) || !self.deselected_metadata.contains(&column.name));
        metadata
    }

    pub fn is_automatic(&self, name: &str) -> bool {
        name == RESCUED_DATA
            || name == ROW_ID && self.options.has_row_ids
            || name == DELETED_AT && self.options.has_tombstones
            || self.keys.iter().any(|key| key == name)
    }

    /// Every column of a record, in order.
    pub fn properties(&self) -> Vec<(String, Type)> {
        let metadata = self.metadata().into_iter().map(|column| (column.name, column.kind));
        self.output().map(|column| (column.name.clone(), column.kind)).chain(metadata).collect()
    }

    pub fn to_json_schema(&self) -> Value {
        let described =
            self.properties().into_iter().map(|(name, kind)| (kind.to_json_schema(!self.keys.contains(&name)), name));
        let mut schema = json!({"type": "object", "properties": described.map(|(schema, name)| (name, schema)).collect::<Map<_, _>>()});
        for column in self.output() {
            let described = &mut schema["properties"][&column.name];
            if let Some(description) = column.unit.map(Unit::description).or_else(|| column.description.clone()) {
                described["description"] = description.into();
            }
        }
        if let Some(label) = &self.options.label {
            schema["title"] = label.as_str().into();
        }
        schema
    }
}
