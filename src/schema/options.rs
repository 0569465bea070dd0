//! What the config says about a table's columns and their types.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::{Lineage, Naming};
use crate::base::choice::choices;
use crate::format::ReadOptions;
use crate::table::PathColumns;
use crate::value::Type;
use crate::value::date_format::ColumnFormat;
use crate::value::spelling::Given;

choices! {
    NewColumns { Add = "add", Rescue = "rescue", Fail = "fail" }
    TypeChanges { Send = "send", Hold = "hold" }
}

/// What `_row_id` stands for. It is settled when a table first loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowIds {
    #[default]
    None,
    /// A row's place in its file, and the path at which that first loaded.
    OfPath,
    /// The same, and the bytes with which it then began.
    OfContent,
    /// As that, but only rejects have one: the table has a key of its own.
    OfRejects,
    /// A row's values, and how many rows of its file up to it have them.
    OfValues,
}

#[derive(Clone)]
pub struct SchemaOptions {
    pub label: Option<String>,
    pub key_properties: Vec<String>,
    /// The user has given the table a key, here or in the catalog.
    pub has_key: bool,
    pub read: Arc<ReadOptions>,
    pub typing: Typing,
    pub naming: Naming,
    pub path_columns: Option<PathColumns>,
    /// Folders such as `region=eu` give columns.
    pub takes_folder_keys: bool,
    /// `None` leaves those columns out.
    pub lineage: Option<Lineage>,
    pub new_columns: NewColumns,
    pub type_changes: TypeChanges,
    pub row_ids: RowIds,
    /// Records carry `_row_id`, and so do rejects.
    pub has_row_ids: bool,
    pub has_reject_ids: bool,
    /// The destination compares the rows' values itself. `_row_id` then only counts a file's equal rows, and is not stored.
    pub is_merged_by_destination: bool,
    /// Rows can be deleted by tombstones, so records carry `_sdc_deleted_at`.
    pub has_tombstones: bool,
    /// The tap writes the table itself, so a column can widen at any row.
    pub alters_tables: bool,
    /// Its columns hold binary floats as they are, and times only to the microsecond.
    pub has_machine_types: bool,
    pub drop_unnamed: bool,
}

#[derive(Clone)]
pub struct Typing {
    /// Every row of every file votes, up to this many bytes. `None` where the next three say what is sampled.
    pub sample_bytes: Option<u64>,
    /// Rows of a file that a sample spans.
    pub sample_span: u64,
    /// Every Nth of them votes.
    pub sample_step: u64,
    pub sampled_files: usize,
    pub integers_as_numbers: bool,
    pub all_strings: bool,
    /// Columns are integer, number, object or string. Any digits are a number, in a JSON string or with zeros in front.
    pub has_basic_types: bool,
    pub overrides: BTreeMap<String, Override>,
    pub null_values: Vec<Vec<u8>>,
    pub given: Given,
    pub century_start: i32,
    /// A two-digit year that lands after this one may belong to the century before.
    pub last_likely_year: i32,
    pub zone: Tz,
}

#[derive(Clone)]
pub struct Override {
    pub kind: Type,
    pub date_format: Option<ColumnFormat>,
}

impl Typing {
    #[inline]
    pub fn means_null(&self, text: &[u8]) -> bool {
        self.null_values.iter().any(|value| value == text || value == text.trim_ascii())
    }
}

#[cfg(test)]
impl SchemaOptions {
    pub fn for_tests() -> Self {
        let typing = Typing {
            sample_bytes: None,
            sample_span: 1,
            sample_step: 1,
            sampled_files: 1,
            integers_as_numbers: false,
            all_strings: false,
            has_basic_types: false,
            overrides: BTreeMap::new(),
            null_values: Vec::new(),
            given: Given::default(),
            century_start: crate::value::temporal::USUAL_CENTURY_START,
            last_likely_year: i32::MAX,
            zone: Tz::UTC,
        };
        Self {
            label: None,
            key_properties: Vec::new(),
            has_key: false,
            read: Arc::default(),
            typing,
            naming: Naming::new(Default::default(), Lineage::File, BTreeMap::new(), std::iter::empty()).unwrap(),
            path_columns: None,
            takes_folder_keys: false,
            lineage: Some(Lineage::File),
            new_columns: NewColumns::Add,
            type_changes: TypeChanges::Send,
            row_ids: RowIds::None,
            has_row_ids: false,
            has_reject_ids: false,
            is_merged_by_destination: false,
            has_tombstones: false,
            alters_tables: false,
            has_machine_types: false,
            drop_unnamed: false,
        }
    }
}
