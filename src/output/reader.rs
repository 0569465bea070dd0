//! How `--verify` sees a destination: the table's rows, and the records that the files give, as hashes that are equal
//! where the values are.

use std::ops::Range;

use anyhow::Result;

use crate::encode::{Block, Encoding};
use crate::schema::TableSchema;
use crate::state::TableState;

pub struct StoredTable<'a> {
    pub reader: Box<dyn TableReader + 'a>,
    pub state: TableState,
}

#[derive(Clone, Copy)]
pub struct RowDigest {
    /// Of the key's columns, less any positions in lists.
    pub key: u64,
    /// Of all columns but those that only say where the row was found.
    pub values: u64,
    /// It is no later element of a list.
    pub starts_parent: bool,
}

pub struct StoredRow<'a> {
    pub digest: RowDigest,
    /// Its `_file_path`, and its `_file_modified` in microseconds since 1970.
    pub path: Option<&'a str>,
    pub modified: Option<i64>,
}

pub trait TableReader {
    /// Comes first. It fails if the table lacks a column of the schema.
    fn define(&mut self, schema: &TableSchema) -> Result<()>;

    fn encoding(&self) -> Encoding;

    fn digests(&self, block: &Block, span: Range<usize>) -> Result<Vec<RowDigest>>;

    /// Gives `take` every row of the table, in any order and on any thread.
    fn scan(&self, take: &(dyn Fn(&[StoredRow]) -> Result<()> + Sync)) -> Result<()>;
}
