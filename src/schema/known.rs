//! What is known of a table's columns before any file is read: from the state, and from the catalog.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Digits;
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
    /// The decimal marks and date orders that its files have shown.
    pub spelling: Evidence,
    /// It first loaded under state version 1, so the values of `path_columns` are not percent-decoded.
    #[serde(default)]
    pub raw_paths: bool,
}

impl SavedSchema {
    /// Marks what has loaded under state version 1, so that it goes on being read in the same way.
    pub fn mark_as_v1(&mut self) {
        for column in self.columns.iter_mut().filter(|column| column.kind.is_some()) {
            column.v1 = true;
            self.raw_paths = true;
        }
    }

    /// The headers of the columns that are deselected, or else of those that are not.
    pub fn headers(&self, deselected: bool) -> HashSet<String> {
        let columns = self.columns.iter().filter(|column| column.deselected == deselected);
        columns.flat_map(|column| column.headers.clone().unwrap_or_else(|| vec![column.name.clone()])).collect()
    }
}

/// `base` and `headers` are left out where they are just the name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedColumn {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) headers: Option<Vec<String>>,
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) v1: bool,
}

/// What a catalog says of a table.
#[derive(Clone, Debug, Default)]
pub struct ListedTable {
    pub columns: Vec<ListedColumn>,
    /// Set only where the user changed them.
    pub keys: Option<Vec<String>>,
}

impl ListedTable {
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
    pub selected: bool,
}
