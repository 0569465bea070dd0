//! Reads a table back by binary COPY, which is the form that its records have too.

use std::ops::Range;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::definition::{Definition, Retyping};
use super::footprint::Footprint;
use super::rows::{HEADER, TRAILER};
use super::session::{Session, quoted};
use super::types::sql_type;
use super::{PostgresOptions, ownership, state};
use crate::base::interrupt;
use crate::encode::{Block, EPOCH_MICROS, Encoding, without_path};
use crate::format::json::{inside_quotes, items, key_as_text, members};
use crate::output::reader::{RowDigest, StoredRow, StoredTable, TableReader};
use crate::schema::TableSchema;
use crate::schema::metadata::{FILE_MODIFIED, FILE_PATH, RESCUED_DATA};
use crate::state::TableState;
use crate::store::runtime::block_on;
use crate::value::Type;
use crate::value::number::{Mark, Number};

const ROWS_AT_A_TIME: usize = 2048;

pub struct PostgresReader {
    session: Session,
    footprint: Option<Footprint>,
    definition: Definition,
    fields: Vec<Field>,
}

/// What a column's value counts for.
struct Field {
    kind: Type,
    is_compared: bool,
    role: Role,
}

#[derive(PartialEq)]
enum Role {
    Key,
    Position,
    Rescued,
    Path,
    Modified,
    Other,
}

pub fn open(options: &PostgresOptions, name: &str) -> Result<Option<StoredTable<'static>>> {
    let session = Session::open(options)?;
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
    if !session.has_table(state::STATE_TABLE)? || !ownership::exists_and_can_go_on(&session, name)? {
        return Ok(None);
    }
    let (kept, stored) = state::read_table(&session, name)?;
    let Some(bookmark) = kept.bookmarks.get(name) else { return Ok(None) };
    let definition = Definition::fixed(name, &[], &[]);
    let reader = PostgresReader { session, footprint: stored.footprint, definition, fields: Vec::new() };
    Ok(Some(StoredTable { reader: Box::new(reader), state: TableState::open(Some(bookmark))? }))
}

/// The server drops the zeros at either end of a number, and may keep another count of decimals.
fn hash_of_numeric(bytes: &[u8]) -> u64 {
    let Some(([_, weight, sign, _], groups)) = bytes.as_chunks::<2>().0.split_first_chunk::<4>() else { return 0 };
    let is_digit = |group: &[u8; 2]| *group != [0, 0];
    match groups.iter().position(is_digit).zip(groups.iter().rposition(is_digit)) {
        Some((first, last)) => {
            let weight = i16::from_be_bytes(*weight).wrapping_sub(first as i16) as u16;
            xxh3_64_with_seed(groups[first..=last].as_flattened(), u64::from(weight) << 8 | u64::from(sign[0]))
        }
        // Zero, or NaN.
        None => u64::from(sign[0] >> 7),
    }
}

/// `jsonb` orders keys, keeps the last of two equal ones, and spells strings and numbers in its own way.
fn hash_of_json(value: &[u8]) -> u64 {
    let chain = |so_far: u64, next: u64| xxh3_64_with_seed(&next.to_le_bytes(), so_far);
    if let Some(text) = inside_quotes(value) {
        return xxh3_64_with_seed(key_as_text(text).as_bytes(), 1);
    }
    match (value.first(), Number::parse(value, Mark::Point)) {
        (Some(b'['), _) => items(value).map(hash_of_json).fold(2, chain),
        (Some(b'{'), _) => {
            let members: std::collections::BTreeMap<_, _> =
                members(value).map(|(key, own)| (key_as_text(key), own)).collect();
            members.iter().map(|(key, own)| xxh3_64_with_seed(key.as_bytes(), hash_of_json(own))).fold(3, chain)
        }
        (_, Some(number)) => {
            let digits: String = number.all_digits().map(char::from).collect();
            let power = number.digits().0 - digits.bytes().take_while(|&digit| digit == b'0').count() as i64;
            match digits.trim_matches('0') {
                "" => 4,
                own => xxh3_64_with_seed(own.as_bytes(), (power << 1 | i64::from(number.is_negative())) as u64),
            }
        }
        _ => xxh3_64(value),
    }
}

impl PostgresReader {
    /// Takes one row off the start of `rest`.
    fn take_row<'a>(&self, rest: &mut &'a [u8]) -> Result<StoredRow<'a>> {
        let mut row =
            StoredRow { digest: RowDigest { key: 0, values: 0, starts_parent: true }, path: None, modified: None };
        for place in 0..usize::from(rest.try_get_u16()?) {
            let bytes = match usize::try_from(rest.try_get_i32()?) {
                Ok(len) => Some(rest.split_off(..len).context("a row is cut short")?),
                Err(_) => None,
            };
            // A record may end with a `_row_id` that the table does not store.
            let Some(field) = self.fields.get(place) else { continue };
            let number = || bytes.and_then(|bytes| bytes.try_into().ok()).map(i64::from_be_bytes);
            let hash = |so_far: u64| match (bytes, field.kind) {
                (None, _) => so_far.wrapping_add(1),
                (Some(bytes), Type::Number) => xxh3_64_with_seed(&hash_of_numeric(bytes).to_le_bytes(), so_far),
                (Some([_version, text @ ..]), Type::Object) => {
                    xxh3_64_with_seed(&hash_of_json(text).to_le_bytes(), so_far)
                }
                (Some(text), _) if field.role == Role::Rescued => xxh3_64_with_seed(without_path(text), so_far),
                (Some(bytes), _) => xxh3_64_with_seed(bytes, so_far),
            };
            if field.is_compared {
                row.digest.values = hash(row.digest.values);
            }
            match field.role {
                Role::Key => row.digest.key = hash(row.digest.key),
                Role::Position => row.digest.starts_parent &= number() <= Some(1),
                Role::Path => row.path = bytes.and_then(|path| str::from_utf8(path).ok()),
                Role::Modified => row.modified = number().map(|micros| micros.saturating_add(EPOCH_MICROS)),
                Role::Rescued | Role::Other => {}
            }
        }
        Ok(row)
    }

    /// The server sends each row as a message.
    fn rows_of<'a>(&self, messages: &'a [Bytes]) -> Result<Vec<StoredRow<'a>>> {
        let rows = messages.iter().map(|message| message.strip_prefix(HEADER).unwrap_or(message));
        rows.filter(|row| *row != TRAILER).map(|mut row| self.take_row(&mut row)).collect()
    }
}

impl TableReader for PostgresReader {
    fn define(&mut self, schema: &TableSchema) -> Result<()> {
        let definition = Definition::of(&self.definition.name, schema, self.footprint.as_ref());
        definition.changes(&self.session, Retyping::default())?;
        for column in &definition.columns {
            let role = match column.name.as_str() {
                _ if definition.parent_keys().contains(&column.name) => Role::Key,
                _ if definition.keys.contains(&column.name) => Role::Position,
                RESCUED_DATA => Role::Rescued,
                FILE_PATH => Role::Path,
                FILE_MODIFIED => Role::Modified,
                _ => Role::Other,
            };
            self.fields.push(Field { kind: column.kind, is_compared: column.is_compared, role });
        }
        self.definition = definition;
        Ok(())
    }

    fn encoding(&self) -> Encoding {
        Encoding::Copy
    }

    fn digests(&self, block: &Block, span: Range<usize>) -> Result<Vec<RowDigest>> {
        let Block::Copy(records) = block else { unreachable!("records are asked for as COPY data") };
        let (mut rest, mut digests) = (&records.0[span], Vec::new());
        while !rest.is_empty() {
            digests.push(self.take_row(&mut rest)?.digest);
        }
        Ok(digests)
    }

    fn scan(&self, take: &(dyn Fn(&[StoredRow]) -> Result<()> + Sync)) -> Result<()> {
        let (session, Definition { name, columns, .. }) = (&self.session, &self.definition);
        let values: Vec<String> =
            columns.iter().map(|column| format!("{}::{}", quoted(&column.name), sql_type(column.kind))).collect();
        let statement =
            format!("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT binary)", values.join(", "), session.table(name));
        let mut batches =
            Box::pin(session.checked(block_on(session.client.copy_out(&statement)))?.ready_chunks(ROWS_AT_A_TIME));
        while let Some(batch) = block_on(batches.next()) {
            interrupt::check()?;
            let messages: Vec<Bytes> = session.checked(batch.into_iter().collect())?;
            take(&self.rows_of(&messages)?)?;
        }
        Ok(())
    }
}
