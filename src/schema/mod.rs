//! Columns and their types. A [`sample::Sample`] gathers the votes of each header's values, [`Naming`]
//! and [`Columns`] give each header its column, and a [`TableSchema`] settles each column's type and
//! [`ColumnAction`] from those, the config, the catalog and the state.

mod columns;
mod digits;
pub mod folder_keys;
mod inference;
mod known;
mod lent_headers;
pub mod metadata;
mod naming;
mod options;
pub mod sample;
mod sampler;
mod table;
pub mod transformed;
mod type_changes;

pub use self::columns::{Binding, Column, ColumnAction, Columns};
pub use self::digits::{Digits, Storage};
pub use self::known::{ListedColumn, ListedTable, SavedColumn, SavedSchema};
pub use self::metadata::Lineage;
#[cfg(feature = "postgres")]
pub use self::naming::SYSTEM_COLUMNS;
pub use self::naming::{ColumnNames, NameStyle, Naming};
pub use self::options::{NewColumns, Override, RowIds, SchemaOptions, TypeChanges, Typing};
pub use self::table::TableSchema;
pub use self::type_changes::Room;
