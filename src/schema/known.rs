//! What is known of a table's columns before any file is read: from the state, and from the catalog.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Digits;
use super::metadata::{FILE_MODIFIED, FILE_PATH, FILE_ROW, ROW_ID};
use crate::value::Type;
use crate::value::spelling::Evidence;
use crate::value::unit::Unit;

/// What state remembers of a table's columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedSchema {
    pub columns: Vec<SavedColumn>,
    pub sheets: bool,
    #[serde(default)]
    pub sections: bool,
    /// The columns that folders such as `region=eu` have given.
    #[serde(default)]
    pub folders: Vec<String>,
    /// The names in `drop_columns`, `hash_columns` and `explode` that its files have had, each after its key.
    #[serde(default)]
    pub transformed: Vec<String>,
    /// The decimal marks and date orders that its files have shown.
    pub spelling: Evidence,
}

impl SavedSchema {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn headers(&self) -> HashSet<String> {
        self.columns.iter().flat_map(SavedColumn::headers).cloned().collect()
    }

    /// For a table that loads afresh. It has no types, but what a catalog has deselected stays out.
    pub fn only_choices(&self) -> Self {
        let has_choices = self.columns.iter().any(|column| column.deselected);
        if has_choices { self.without_types() } else { Self::default() }
    }

    pub fn without_types(&self) -> Self {
        let untyped = |column: &SavedColumn| SavedColumn { kind: None, unit: None, digits: None, ..column.clone() };
        Self { columns: self.columns.iter().map(untyped).collect(), ..Self::default() }
    }

    pub fn deselected_headers(&self) -> HashSet<String> {
        self.columns.iter().filter(|column| column.deselected).flat_map(SavedColumn::headers).cloned().collect()
    }
}

/// `base` and `headers` are left out where they are just the name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedColumn {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headers: Option<Vec<String>>,
    /// Null for a column that has never loaded.
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) deselected: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unit: Option<Unit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) digits: Option<Digits>,
}

impl SavedColumn {
    pub fn headers(&self) -> impl Iterator<Item = &String> {
        self.headers.as_deref().unwrap_or(std::slice::from_ref(&self.name)).iter()
    }
}

/// What a catalog says of a table.
#[derive(Clone, Debug, Default)]
pub struct ListedTable {
    pub columns: Vec<ListedColumn>,
    /// Set only where the user changed them.
    pub keys: Option<Vec<String>>,
}

impl ListedTable {
    /// Whether it has a key of the user's choice, if the user has changed that.
    pub fn has_key(&self) -> Option<bool> {
        self.keys.as_ref().map(|keys| keys.iter().any(|key| key != ROW_ID))
    }

    pub fn lacks_lineage(&self) -> bool {
        let lineage = [FILE_PATH, FILE_ROW, FILE_MODIFIED];
        self.columns.iter().any(|column| !column.selected && lineage.contains(&column.name.as_str()))
    }

    /// Stands for what the user has chosen in the catalog; 0 if nothing.
    pub fn choices_hash(&self) -> u64 {
        let chosen = self.columns.iter().filter(|column| column.changed || !column.selected);
        let choices: BTreeMap<_, _> =
            chosen.map(|column| (&column.name, column.kind.filter(|_| column.selected))).collect();
        if choices.is_empty() && self.keys.is_none() {
            return 0;
        }
        xxhash_rust::xxh3::xxh3_64(json!([choices, self.keys]).to_string().as_bytes())
    }
}

#[derive(Clone, Debug)]
pub struct ListedColumn {
    pub name: String,
    pub headers: Vec<String>,
    pub kind: Option<Type>,
    /// The type is not the one that discovery wrote.
    pub changed: bool,
    /// Discovery wrote it as one of the tap's own.
    pub is_metadata: bool,
    pub selected: bool,
}
