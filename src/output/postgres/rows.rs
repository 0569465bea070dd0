//! Copies records into a table, a segment at a time.
//!
//! COPY cannot update a row, and an upsert from a staging table is far slower. So a keyed table is tried with COPY
//! first, and a segment that meets a key is sent again by way of a staging table.

use std::pin::Pin;

use anyhow::Result;
use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::CopyInSink;
use tokio_postgres::error::SqlState;

use super::definition::{Definition, ORDER};
use super::session::{Session, quoted, quoted_list};
use super::{history, merging, types};
use crate::schema::metadata::ROW_ID;
use crate::store::runtime::block_on;

pub const HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = b"\xFF\xFF";
const PIECE_BYTES: usize = 128 << 10;
/// The server reports an error only at the end of a segment, and a keyed table's is kept until then.
const SEGMENT_BYTES: usize = 16 << 20;
/// The first is short, since it is wasted wherever rows are updated.
const FIRST_SEGMENT_BYTES: usize = 1 << 20;

type Sink = Pin<Box<CopyInSink<Bytes>>>;

struct Segment {
    sink: Sink,
    is_staged: bool,
    bytes: usize,
    /// What has been sent, where it may have to be sent again.
    kept: Vec<Bytes>,
}

pub struct RowCopier {
    pub definition: Definition,
    /// The table's types are not those of the records.
    pub needs_casts: bool,
    buffer: Vec<u8>,
    segment: Option<Segment>,
    segment_bytes: usize,
    /// How many segments are still to be staged without a try, and how many after the next conflict.
    to_stage: u32,
    next_to_stage: u32,
}

impl RowCopier {
    pub fn new(definition: Definition, needs_casts: bool) -> Self {
        let segment_bytes = FIRST_SEGMENT_BYTES;
        Self {
            definition,
            needs_casts,
            buffer: Vec::new(),
            segment: None,
            segment_bytes,
            to_stage: 0,
            next_to_stage: 0,
        }
    }

    /// Takes whole records.
    pub fn write(&mut self, session: &Session, records: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(records);
        if self.buffer.len() < PIECE_BYTES {
            return Ok(());
        }
        self.send(session)?;
        if self.segment.as_ref().is_some_and(|segment| segment.bytes >= self.segment_bytes) {
            self.flush(session)
        } else {
            Ok(())
        }
    }

    fn send(&mut self, session: &Session) -> Result<()> {
        let mut segment = match self.segment.take() {
            Some(segment) => segment,
            None => self.open(session, self.must_stage() || self.to_stage > 0)?,
        };
        let piece = Bytes::from(std::mem::take(&mut self.buffer));
        segment.bytes += piece.len();
        if self.may_conflict(&segment) {
            segment.kept.push(piece.clone());
        }
        session.checked(block_on(segment.sink.send(piece)))?;
        self.segment = Some(segment);
        Ok(())
    }

    fn must_stage(&self) -> bool {
        let Definition { merges, positions, keeps_history, .. } = self.definition;
        self.needs_casts || merges || positions > 0 || keeps_history
    }

    fn may_conflict(&self, segment: &Segment) -> bool {
        !segment.is_staged && !self.definition.keys.is_empty()
    }

    /// It lasts for one segment, and no other session ever sees it.
    fn staging_table(session: &Session) -> String {
        session.table(&format!("_lakefiles_staged_{}", session.id))
    }

    fn open(&self, session: &Session, is_staged: bool) -> Result<Segment> {
        session.begin()?;
        let (mut table, mut names) = (session.table(&self.definition.name), self.definition.column_names());
        if is_staged {
            table = Self::staging_table(session);
            let mut columns = self.definition.column_list();
            if self.definition.merges {
                columns += &format!(", {ROW_ID} text");
                names += &format!(", {ROW_ID}");
            }
            create_staging(session, &table, &columns)?;
        } else if !self.definition.keys.is_empty() {
            session.run("SAVEPOINT segment")?;
        }
        let statement = format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)");
        let mut sink = Box::pin(session.checked(block_on(session.client.copy_in(&statement)))?);
        session.checked(block_on(sink.send(Bytes::from_static(HEADER))))?;
        Ok(Segment { sink, is_staged, bytes: 0, kept: Vec::new() })
    }

    /// Afterwards every record so far is in the table, and the session is free for other statements.
    pub fn flush(&mut self, session: &Session) -> Result<()> {
        if !self.buffer.is_empty() {
            self.send(session)?;
        }
        let Some(mut segment) = self.segment.take() else { return Ok(()) };
        self.segment_bytes = SEGMENT_BYTES;
        match finish(&mut segment.sink) {
            Err(error) if self.may_conflict(&segment) && error.code() == Some(&SqlState::UNIQUE_VIOLATION) => {
                session.run("ROLLBACK TO segment; RELEASE segment")?;
                let mut staged = self.open(session, true)?;
                for piece in segment.kept {
                    session.checked(block_on(staged.sink.send(piece)))?;
                }
                session.checked(finish(&mut staged.sink))?;
                self.to_stage = self.next_to_stage;
                self.next_to_stage = self.next_to_stage.saturating_mul(2).max(1);
                self.merge(session)
            }
            Err(error) => session.checked(Err(error)),
            Ok(()) if segment.is_staged => {
                self.to_stage = self.to_stage.saturating_sub(1);
                self.merge(session)
            }
            Ok(()) if self.may_conflict(&segment) => {
                self.next_to_stage = 0;
                session.run("RELEASE segment")
            }
            Ok(()) => Ok(()),
        }
    }

    fn merge(&self, session: &Session) -> Result<()> {
        let (table, staged) = (session.table(&self.definition.name), Self::staging_table(session));
        if self.definition.positions > 0 {
            session.run(&drop_earlier_children(&self.definition, &staged))?;
            session.run(&drop_held_children(session, &self.definition, &staged)?)?;
        }
        if self.definition.keeps_history {
            session.run(&history::note_keys(session, &self.definition, &format!("SELECT * FROM {staged}")))?;
        }
        let statement = match self.definition.merges {
            true => format!("ANALYZE {staged}; {}", merging::insert_missing(&self.definition, &table, &staged)),
            false => upsert(&self.definition, &table, &staged),
        };
        session.run(&format!("{statement}; DROP TABLE {staged}"))
    }
}

pub fn create_staging(session: &Session, table: &str, columns: &str) -> Result<()> {
    session.run(&format!(
        "CREATE UNLOGGED TABLE {table} ({columns}, {ORDER} bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000))"
    ))
}

/// It holds for the first record of a parent, with which all its earlier ones are outdated.
fn is_first_child(definition: &Definition) -> String {
    let positions =
        definition.keys[definition.parent_keys().len()..].iter().map(|key| format!("first.{} <= 1", quoted(key)));
    positions.collect::<Vec<_>>().join(" AND ")
}

/// Of a parent that is staged twice, only the later records stay.
pub fn drop_earlier_children(definition: &Definition, staged: &str) -> String {
    let keys = quoted_list(definition.parent_keys());
    format!(
        "DELETE FROM {staged} WHERE {ORDER} IN (SELECT {ORDER} FROM (SELECT {ORDER}, \
         max({ORDER}) FILTER (WHERE {}) OVER (PARTITION BY {keys}) AS start FROM {staged} first) starts WHERE {ORDER} < start); \
         ANALYZE {staged}",
        is_first_child(definition)
    )
}

fn drop_held_children(session: &Session, definition: &Definition, staged: &str) -> Result<String> {
    let (table, types) = (session.table(&definition.name), types::of_table(session, &definition.name)?);
    let same = definition.parent_keys().iter().map(|key| format!("held.{0} = first.{0}::{1}", quoted(key), types[key]));
    let same_parent = same.collect::<Vec<_>>().join(" AND ");
    Ok(format!("DELETE FROM {table} held USING {staged} first WHERE {same_parent} AND {}", is_first_child(definition)))
}

/// Moves staged rows into the table. The last row of a key wins, and is not written if the table has it byte for byte.
pub fn upsert(definition: &Definition, table: &str, staged: &str) -> String {
    let (Definition { columns, keys, .. }, names) = (definition, definition.column_names());
    if keys.is_empty() {
        return format!("INSERT INTO {table} ({names}) SELECT {names} FROM {staged}");
    }
    let updates = columns.iter().filter(|column| !keys.contains(&column.name)).map(|column| quoted(&column.name));
    let updates: Vec<String> = updates.map(|name| format!("{name} = excluded.{name}")).collect();
    let (keys, updates) = (quoted_list(keys), updates.join(", "));
    let [held, new] = ["held", "excluded"].map(|row| {
        columns.iter().map(|column| format!("{row}.{}", quoted(&column.name))).collect::<Vec<_>>().join(", ")
    });
    format!(
        "INSERT INTO {table} AS held ({names}) SELECT DISTINCT ON ({keys}) {names} FROM {staged} ORDER BY {keys}, {ORDER} DESC \
         ON CONFLICT ({keys}) DO UPDATE SET {updates} WHERE record_image_ne(ROW({held}), ROW({new}))"
    )
}

fn finish(sink: &mut Sink) -> Result<(), tokio_postgres::Error> {
    block_on(async {
        sink.send(Bytes::from_static(TRAILER)).await?;
        sink.as_mut().finish().await.map(drop)
    })
}
