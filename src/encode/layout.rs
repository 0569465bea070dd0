//! A table's schema in the form that the encoder wants.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::choice::choices;
use crate::schema::metadata::{MetadataColumn, MetadataSource, TABLE_VERSION};
use crate::schema::{Column, ColumnAction, Columns, Digits, SchemaOptions, TableSchema};
use crate::value::Type;
use crate::value::spelling::Evidence;

choices! {
    BadValues { Rescue = "rescue", Fail = "fail" }
}

/// What happens to values and rows that do not fit.
#[derive(Clone, Copy)]
pub struct RescueOptions {
    pub bad_values: BadValues,
    /// Rows that cannot be records go to a stream of their own, and do not end the load.
    pub rejects: bool,
}

/// A source column that is part of each record.
pub struct OutputField {
    pub column: usize,
    pub is_key: bool,
}

pub struct StoredColumn<'a> {
    pub name: &'a str,
    pub kind: Type,
    pub digits: Digits,
}

pub struct Layout {
    pub options: Arc<SchemaOptions>,
    pub rescue: RescueOptions,
    pub columns: Columns,
    pub fields: Vec<OutputField>,
    /// For each column, its place in `fields`.
    pub field_of: Vec<Option<usize>>,
    /// The fields that a folder such as `region=eu` fills in a file that lacks them.
    pub folder_fields: Vec<usize>,
    /// They follow the fields.
    pub metadata: Vec<MetadataColumn>,
    pub keys: Vec<String>,
    /// The entry's path, less any secret.
    pub source: String,
    pub has_sheets: bool,
    pub has_sections: bool,
    pub withholds: bool,
    pub evidence: Evidence,
}

impl Layout {
    pub fn new(schema: &TableSchema, rescue: RescueOptions, source: &str) -> Self {
        let (mut fields, mut field_of) = (Vec::new(), vec![None; schema.columns.list.len()]);
        for (index, column) in schema.columns.list.iter().enumerate() {
            if column.action == ColumnAction::Output {
                field_of[index] = Some(fields.len());
                fields.push(OutputField { column: index, is_key: schema.keys.contains(&column.name) });
            }
        }
        let mut layout = Self {
            options: Arc::clone(&schema.options),
            folder_fields: Vec::new(),
            rescue,
            columns: schema.columns.clone(),
            fields,
            field_of,
            metadata: schema.metadata(),
            keys: schema.keys.clone(),
            source: source.to_owned(),
            has_sheets: schema.has_sheets,
            has_sections: schema.has_sections || schema.options.read.shape.section.is_some(),
            withholds: schema.withholds(),
            evidence: schema.evidence,
        };
        let is_folder_key = |name: &str| schema.folder_keys.iter().any(|key| key.eq_ignore_ascii_case(name));
        layout.folder_fields = (0..layout.fields.len())
            .filter(|&field| is_folder_key(&layout.column_of(&layout.fields[field]).name))
            .collect();
        layout
    }

    pub fn with_keys_first(mut self) -> Self {
        let folder_columns: Vec<usize> = self.folder_fields.iter().map(|&field| self.fields[field].column).collect();
        self.fields.sort_by_key(|field| !field.is_key);
        for (place, field) in self.fields.iter().enumerate() {
            self.field_of[field.column] = Some(place);
        }
        self.folder_fields = folder_columns.into_iter().filter_map(|column| self.field_of[column]).collect();
        self
    }

    /// Every column of a record, in order.
    pub fn stored_columns(&self) -> impl Iterator<Item = StoredColumn<'_>> {
        let fields = self.fields.iter().map(|field| self.column_of(field));
        let fields = fields.map(|column| StoredColumn {
            name: &column.name,
            kind: column.kind,
            digits: column.digits.unwrap_or_default(),
        });
        // A number in a path is not measured, so it stays text.
        let digits = Digits::ANY;
        fields.chain(self.metadata.iter().map(move |column| StoredColumn {
            name: &column.name,
            kind: column.kind,
            digits,
        }))
    }

    /// Rows in batch files carry their version themselves.
    pub fn with_version(mut self, version: Option<u64>) -> Self {
        let column = |version| MetadataColumn {
            name: TABLE_VERSION.to_owned(),
            kind: Type::Integer,
            value: MetadataSource::Version(version),
        };
        self.metadata.extend(version.map(column));
        self
    }

    pub fn column_of(&self, field: &OutputField) -> &Column {
        &self.columns.list[field.column]
    }

    /// The headers whose values go nowhere.
    pub fn unwanted_headers(&self) -> HashSet<String> {
        let is_dropped = |&index: &usize| {
            matches!(self.columns.list[index].action, ColumnAction::Deselected | ColumnAction::LeftOut)
        };
        let headers = self.columns.list.iter().flat_map(|column| &column.headers);
        headers.filter(|header| self.columns.with_header(header).iter().all(is_dropped)).cloned().collect()
    }
}
