//! The types of a table's columns, and the columns that it must have after a commit.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail, ensure};
use chrono_tz::Tz;
use delta_kernel::schema::{DataType, PrimitiveType, StructField, StructType};
use serde::{Deserialize, Serialize};

use crate::output::{VALID_FROM, VALID_TO};
use crate::schema::metadata::{MetadataColumn, MetadataSource};
use crate::schema::{Digits, Storage, TableSchema};
use crate::value::Type;

pub const PRECISION: u8 = 38;
/// Readers refuse these in the name of a column that is not mapped, or take a dot for a step into a struct.
pub const REFUSED_MARKS: [char; 13] = [' ', ',', ';', '{', '}', '(', ')', '=', '.', '`', '\n', '\r', '\t'];
/// A change data feed has columns of these names.
pub const RESERVED: [&str; 3] = ["_change_type", "_commit_version", "_commit_timestamp"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredType {
    Long,
    /// With its scale.
    Decimal(u8),
    Double,
    String,
    Boolean,
    Date,
    Timestamp,
}

impl StoredType {
    fn of(kind: Type, digits: Digits) -> Self {
        match (kind, digits.storage(kind)) {
            (_, Storage::Decimal { scale, .. }) => Self::Decimal(scale as u8),
            (_, Storage::Float) => Self::Double,
            (Type::Integer, _) => Self::Long,
            (Type::Boolean, _) => Self::Boolean,
            (Type::Date, _) => Self::Date,
            (Type::DateTime, _) => Self::Timestamp,
            _ => Self::String,
        }
    }

    /// `None` for a type that the tap does not write.
    pub fn of_held(kind: &DataType) -> Option<Self> {
        if let DataType::Primitive(PrimitiveType::Decimal(decimal)) = kind {
            return (decimal.precision() == PRECISION).then(|| Self::Decimal(decimal.scale()));
        }
        let plain = [Self::Long, Self::Double, Self::String, Self::Boolean, Self::Date, Self::Timestamp];
        plain.into_iter().find(|own| own.in_delta() == *kind)
    }

    pub fn in_delta(self) -> DataType {
        match self {
            Self::Long => DataType::LONG,
            Self::Decimal(scale) => DataType::decimal(PRECISION, scale).expect("a scale is within the precision"),
            Self::Double => DataType::DOUBLE,
            Self::String => DataType::STRING,
            Self::Boolean => DataType::BOOLEAN,
            Self::Date => DataType::DATE,
            Self::Timestamp => DataType::TIMESTAMP,
        }
    }

    /// The narrowest type that may hold the values of both. Their conversion shows whether it does.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Decimal(a), Self::Decimal(b)) => Self::Decimal(a.max(b)),
            (Self::Long, number @ (Self::Decimal(_) | Self::Double)) => number,
            (number @ (Self::Decimal(_) | Self::Double), Self::Long) => number,
            (Self::Decimal(_), Self::Double) | (Self::Double, Self::Decimal(_)) => Self::Double,
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Self::Timestamp,
            _ => Self::String,
        }
    }

    pub fn is_fractional(self) -> bool {
        matches!(self, Self::Decimal(_) | Self::Double)
    }
}

impl fmt::Display for StoredType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.in_delta().fmt(f)
    }
}

#[derive(Clone)]
pub struct WantedColumn {
    pub name: String,
    pub kind: StoredType,
    /// It holds a value of the row, and does not only say where that was found.
    pub is_compared: bool,
    /// The config has given it another type, so the table must follow even if that is a narrower one.
    is_changed: bool,
}

/// A table as the records need it.
#[derive(Clone)]
pub struct Definition {
    pub columns: Vec<WantedColumn>,
    pub keys: Vec<String>,
    /// How many of them, at their end, are positions in lists.
    pub positions: usize,
    /// Records end with a `_row_id` that counts a file's equal rows, and that the table does not store.
    pub merges: bool,
    pub zone: Tz,
}

/// The columns that the tap has written, with the types that it left them with.
pub type OwnColumns = BTreeMap<String, StoredType>;

impl Definition {
    pub fn of(schema: &TableSchema) -> Result<Self> {
        let mut columns = Vec::new();
        for column in schema.output() {
            let before = column.loaded.or(column.before_rebuild);
            columns.push(WantedColumn {
                name: column.name.clone(),
                kind: StoredType::of(column.kind, column.digits.unwrap_or_default()),
                is_compared: true,
                is_changed: before.is_some_and(|before| before.widen(column.kind) != column.kind),
            });
        }
        let merges = schema.options.is_merged_by_destination;
        for MetadataColumn { name, kind, value } in schema.metadata() {
            let is_compared = matches!(value, MetadataSource::Captured | MetadataSource::Rescued);
            if !merges || value != MetadataSource::RowId {
                columns.push(WantedColumn {
                    name,
                    kind: StoredType::of(kind, Digits::ANY),
                    is_compared,
                    is_changed: false,
                });
            }
        }
        for WantedColumn { name, .. } in &columns {
            ensure!(!name.contains(REFUSED_MARKS), "Delta readers refuse the column name {name:?}; rename it");
        }
        Ok(Self {
            columns,
            keys: schema.keys.clone(),
            positions: schema.positions_in_key,
            merges,
            zone: schema.options.typing.zone,
        })
    }

    /// For the tap's own tables.
    pub fn fixed(columns: &[(&str, Type)]) -> Self {
        let column = |&(name, kind): &(&str, Type)| WantedColumn {
            name: name.to_owned(),
            kind: StoredType::of(kind, Digits::default()),
            is_compared: false,
            is_changed: false,
        };
        Self {
            columns: columns.iter().map(column).collect(),
            keys: Vec::new(),
            positions: 0,
            merges: false,
            zone: Tz::UTC,
        }
    }

    /// For the history of a table that has these columns.
    pub fn for_history(table: &StructType) -> Self {
        let mut history = Self::fixed(&[(VALID_FROM, Type::DateTime), (VALID_TO, Type::DateTime)]);
        let column = |field: &StructField| {
            let kind = StoredType::of_held(&field.data_type)?;
            Some(WantedColumn { name: field.name.clone(), kind, is_compared: false, is_changed: false })
        };
        history.columns.splice(..0, table.fields().filter_map(column));
        history
    }

    /// All its keys, unless its rows are the elements of lists.
    pub fn parent_keys(&self) -> &[String] {
        &self.keys[..self.keys.len() - self.positions]
    }

    /// The columns that the table needs, beside the rows that it holds. Another shard may have widened some, and its
    /// owner may have added others.
    pub fn beside_rows(&self, held: &StructType, own: &OwnColumns) -> Result<Vec<StructField>> {
        let mut fields: Vec<StructField> = held.fields().cloned().collect();
        for WantedColumn { name, kind, is_changed, .. } in &self.columns {
            let Some(field) = held.index_of(name).map(|place| &mut fields[place]) else {
                ensure!(
                    !own.contains_key(name),
                    "the loaded column {name} was dropped or renamed, so nothing was loaded. Put it back, or deselect it \
                     in a catalog; --full-refresh would load the table afresh"
                );
                fields.push(StructField::nullable(name, kind.in_delta()));
                continue;
            };
            let left = own.get(name).copied();
            let is_wide_enough = |now: &StoredType| left.is_none_or(|left| now.join(left) == *now);
            let Some(now) = StoredType::of_held(&field.data_type).filter(is_wide_enough) else {
                bail!(
                    "the column {name} was made {}, which cannot hold every {}, so nothing was loaded. Change it back; \
                     --full-refresh would load the table afresh",
                    field.data_type,
                    left.unwrap_or(*kind)
                );
            };
            let must_follow = *is_changed && !(now.is_fractional() && kind.is_fractional());
            field.data_type = if must_follow { *kind } else { now.join(*kind) }.in_delta();
        }
        Ok(fields)
    }

    /// The same where none of its rows stay. A column that no file has any more goes, but not one of its owner's.
    pub fn alone(&self, held: Option<&StructType>, own: &OwnColumns) -> Vec<StructField> {
        let held_as = |name: &str| held.and_then(|held| held.field(name)).cloned();
        let field = |WantedColumn { name, kind, .. }: &WantedColumn| StructField {
            data_type: kind.in_delta(),
            ..held_as(name).unwrap_or_else(|| StructField::nullable(name, kind.in_delta()))
        };
        let wanted: foldhash::HashSet<&String> = self.columns.iter().map(|column| &column.name).collect();
        let others = held.into_iter().flat_map(StructType::fields);
        let others = others.filter(|field| !own.contains_key(&field.name) && !wanted.contains(&field.name));
        self.columns.iter().map(field).chain(others.cloned()).collect()
    }
}
