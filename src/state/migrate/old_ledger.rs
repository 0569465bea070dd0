//! Reads the two lists that versions 1 and 2 kept of a table's files, `files` and `paths`, into one ledger.

use anyhow::{Context, Result};

use super::Inherited;
use crate::input::Digest;
use crate::state::packing::{Bytes, unseal};
use crate::state::{Details, Extent, Ledger, LoadedFile, PathKey, Role, Stamp};
use crate::value::cut::Tail;

/// By the two lowest bits of a record's flags.
const EXTENTS: [Extent; 4] =
    [Extent::Whole(Tail::Sealed), Extent::Whole(Tail::Closed), Extent::Whole(Tail::Open), Extent::Part];
const IS_MISSING: u64 = 4;
const HAS_STALE_COUNT: u64 = 8;
const HAS_WAITED: u64 = 16;
const IS_KNOWN_BY_ROWS: u64 = 32;
const IS_DATED: u64 = 64;
const IS_FROM_VERSION_2: u64 = 128;

pub fn read(files: &str, paths: &str) -> Result<Ledger> {
    let (mut ledger, mut bytes) = (Ledger::default(), unseal(files)?);
    while !bytes.is_empty() {
        let (key, mut record) = read_file(&mut bytes).context("its list of files is cut off")?;
        // Where a table kept paths, it kept those of all the files whose rows it holds.
        if !paths.is_empty() && record.role == Role::Held {
            (record.role, record.places) = (Role::Copy, 0);
        }
        ledger.set(key, record);
    }
    if !paths.is_empty() {
        let (mut bytes, mut last_path) = (unseal(paths)?, Vec::new());
        while !bytes.is_empty() {
            add_path(&mut ledger, &mut bytes, &mut last_path).context("its list of paths is cut off")?;
        }
    }
    Ok(ledger)
}

fn read_file(bytes: &mut Bytes) -> Option<(PathKey, LoadedFile)> {
    let key = PathKey(bytes.fixed(8)?);
    let (stamp, hash, flags) = (Stamp(bytes.fixed(Stamp::BYTES)?), bytes.fixed(8)?, bytes.fixed(1)?);
    let has = |flag: u64| flags & flag != 0;
    let (extent, size, rows) = (EXTENTS[flags as usize & 3], bytes.varint()?, bytes.varint()?);
    let content = Digest { len: if extent == Extent::Part { bytes.varint()? } else { size }, hash };
    let missing_since = if has(IS_MISSING) { bytes.varint()?.try_into().ok()? } else { 0 };
    let moment = if has(IS_DATED) { bytes.varint()?.try_into().ok()? } else { 0 };
    let waiting = LoadedFile { missing_since, moment, ..LoadedFile::waiting(key) };
    if extent == Extent::Part && content == Digest::default() {
        return Some((key, LoadedFile { has_waited: true, ..waiting }));
    }
    let record = LoadedFile {
        role: Role::Held,
        extent,
        stamp,
        size,
        content,
        rows,
        places: rows,
        is_known_by_rows: has(IS_KNOWN_BY_ROWS),
        has_stale_count: has(HAS_STALE_COUNT),
        has_waited: has(HAS_WAITED),
        // It is not known, and this has the file opened to find out.
        is_wrapped: true,
        inherited: if has(IS_FROM_VERSION_2) { Inherited::FromVersion2 } else { Inherited::FromVersion1 },
        ..waiting
    };
    Some((key, record))
}

fn add_path(ledger: &mut Ledger, bytes: &mut Bytes, last_path: &mut Vec<u8>) -> Option<()> {
    let (places, modified, moment) = (bytes.varint()?, bytes.varint()? as i64, bytes.varint()? as i64);
    let path = bytes.path(last_path)?;
    let key = PathKey::of_path(&path);
    let known = ledger.by_key(key).cloned().unwrap_or_else(|| LoadedFile::waiting(key));
    let (moment, details) =
        (moment.clamp(0, u32::MAX.into()) as u32, Some(Box::new(Details { path, modified, sketch: None })));
    ledger.set(key, LoadedFile { role: Role::Held, places, moment, details, ..known });
    Some(())
}
