//! The bytes of a ledger's records.
//!
//! A bookmark's `files` is one or more pieces with `.` between them, and a later piece overrules an earlier one. Each is
//! unpadded base64 of one record a file, and then a four-byte checksum. Hashes are XXH3, and numbers are little-endian.
//!
//! | Bytes | Field | Is there |
//! |---|---|---|
//! | 8, varint | The hash of the path; the flags below | Always |
//! | 6 | The stamp: a hash of the path, the size, and the ETag or times | If its content is known |
//! | 8, 2 varints | The hash of its content, its size and its rows | The same |
//! | varint | The bytes or row groups that were hashed | If it is partly loaded |
//! | 8 | Its id, which starts each `_row_id` | If that is not the hash of the path |
//! | 5 varints | The rows that the table may hold of it; its rejects; its rows that gave no record; the moment by which it is aged; the day on which it went missing | Each where it is needed |
//! | 4, varint | The first `_file_modified` of its rows, and the seconds to the last | Under `--load` |
//! | 4, 4 | Hashes of its name without marks, and of the numbers in its path | If moves, copies or versions are looked for |
//! | 3 varints, bytes | Its modified time; how many bytes its path shares with the one before, how many follow, and those | Where its path is kept |
//! | A [`Sketch`] | For each sheet, the numbers and hashes of the remembered rows, and the earliest dates | For the newest files |

use anyhow::{Context, Result};

use super::file::{Details, Extent, FileId, LoadedFile, PathKey, Role, Stamp};
use super::migrate::Inherited;
use super::packing::{Bytes, seal, unseal, write_varint};
use super::{NameKeys, NumbersKey, Sketch};
use crate::input::Digest;
use crate::value::cut::Tail;

// A record's flags hold three small numbers, each as its place in one of these lists.
const EXTENTS: [Extent; 5] = [
    Extent::Unknown,
    Extent::Part,
    Extent::Whole(Tail::Sealed),
    Extent::Whole(Tail::Closed),
    Extent::Whole(Tail::Open),
];
const EXTENT_BITS: u64 = 7;
/// In the place of an extent: the ledger has no record of this path any more.
const FORGOTTEN: u64 = 7;
const ROLES: [Role; 4] = [Role::Held, Role::Waiting, Role::Copy, Role::Superseded];
const ROLE_SHIFT: u32 = 7;
const INHERITED_SHIFT: u32 = 9;

// The other flags each say that a field follows, or that something is so. The usual ones fit two bytes.
const HAS_OWN_ID: u64 = 1 << 3;
const HAS_DETAILS: u64 = 1 << 4;
const HAS_MOMENT: u64 = 1 << 5;
const HAS_NAMES: u64 = 1 << 6;
const HAS_TIMES: u64 = 1 << 11;
const IS_WRAPPED: u64 = 1 << 12;
const IS_MISSING: u64 = 1 << 13;
const HAS_SKETCH: u64 = 1 << 14;
const HAS_OTHER_PLACES: u64 = 1 << 15;
const HAS_REJECTS: u64 = 1 << 16;
const IS_KNOWN_BY_ROWS: u64 = 1 << 17;
const HAS_STALE_COUNT: u64 = 1 << 18;
const HAS_WAITED: u64 = 1 << 19;
const HAS_EMPTY_PLACES: u64 = 1 << 20;
const IS_PUT_AWAY: u64 = 1 << 21;

/// About the least that a loaded file's record takes.
const USUAL_RECORD_BYTES: usize = 34;

fn place_in<T: PartialEq>(list: &[T], item: T) -> u64 {
    list.iter().take_while(|other| **other != item).count() as u64
}

fn flags_of(key: PathKey, record: &LoadedFile) -> u64 {
    let mut flags = place_in(&EXTENTS, record.extent)
        | place_in(&ROLES, record.role) << ROLE_SHIFT
        | place_in(&Inherited::ALL, record.inherited) << INHERITED_SHIFT;
    for (flag, is_set) in [
        (HAS_OWN_ID, record.id != key.into()),
        (HAS_DETAILS, record.details.is_some()),
        (HAS_SKETCH, record.sketch().is_some()),
        (HAS_NAMES, record.names.is_some()),
        (HAS_TIMES, record.times.is_some()),
        (HAS_REJECTS, record.rejects > 0),
        (HAS_EMPTY_PLACES, record.empty_places > 0),
        (IS_WRAPPED, record.is_wrapped),
        (HAS_MOMENT, record.moment > 0),
        (IS_MISSING, record.missing_since > 0),
        (HAS_OTHER_PLACES, record.places != record.rows),
        (IS_KNOWN_BY_ROWS, record.is_known_by_rows),
        (HAS_STALE_COUNT, record.has_stale_count),
        (HAS_WAITED, record.has_waited),
        (IS_PUT_AWAY, record.is_put_away),
    ] {
        if is_set {
            flags |= flag;
        }
    }
    flags
}

pub struct RecordWriter<'a> {
    out: Vec<u8>,
    /// A path is written without the start that it shares with the one before.
    last_path: &'a str,
}

impl<'a> RecordWriter<'a> {
    pub fn for_records(count: usize) -> Self {
        Self { out: Vec::with_capacity(count * (USUAL_RECORD_BYTES + 12) + 8), last_path: "" }
    }

    /// `None` says that the key is forgotten.
    pub fn write(&mut self, key: PathKey, record: Option<&'a LoadedFile>) {
        let out = &mut self.out;
        out.extend_from_slice(&key.0.to_le_bytes());
        let Some(record) = record else { return write_varint(out, FORGOTTEN) };
        let flags = flags_of(key, record);
        write_varint(out, flags);
        if record.extent != Extent::Unknown {
            out.extend_from_slice(&record.stamp.0.to_le_bytes()[..Stamp::BYTES]);
            out.extend_from_slice(&record.content.hash.to_le_bytes());
            write_varint(out, record.size);
            write_varint(out, record.rows);
        }
        if record.extent == Extent::Part {
            write_varint(out, record.content.len);
        }
        if flags & HAS_OWN_ID != 0 {
            out.extend_from_slice(&record.id.0.to_le_bytes());
        }
        for (flag, number) in [
            (HAS_OTHER_PLACES, record.places),
            (HAS_REJECTS, record.rejects.into()),
            (HAS_EMPTY_PLACES, record.empty_places.into()),
            (HAS_MOMENT, record.moment.into()),
            (IS_MISSING, record.missing_since.into()),
        ] {
            if flags & flag != 0 {
                write_varint(out, number);
            }
        }
        if let Some([first, last]) = record.times {
            out.extend_from_slice(&first.to_le_bytes());
            write_varint(out, last.wrapping_sub(first).into());
        }
        if let Some(names) = record.names {
            out.extend_from_slice([names.family, names.numbers.0].map(u32::to_le_bytes).as_flattened());
        }
        if let Some(details) = &record.details {
            self.write_details(details);
        }
    }

    fn write_details(&mut self, details: &'a Details) {
        let path = details.path.as_bytes();
        let shared = path.iter().zip(self.last_path.as_bytes()).take_while(|(own, last)| own == last).count();
        for number in [details.modified as u64, shared as u64, (path.len() - shared) as u64] {
            write_varint(&mut self.out, number);
        }
        self.out.extend_from_slice(&path[shared..]);
        self.last_path = &details.path;
        if let Some(sketch) = &details.sketch {
            sketch.write(&mut self.out);
        }
    }

    pub fn finish(self) -> String {
        seal(self.out)
    }
}

pub struct RecordReader {
    bytes: Bytes,
    last_path: Vec<u8>,
}

impl RecordReader {
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self { bytes: unseal(text)?, last_path: Vec::new() })
    }

    /// Good enough to reserve room by.
    pub fn estimated_records(&self) -> usize {
        self.bytes.len() / USUAL_RECORD_BYTES
    }

    /// A key with its record, or with `None` if it is forgotten.
    pub fn next(&mut self) -> Result<Option<(PathKey, Option<LoadedFile>)>> {
        if self.bytes.is_empty() {
            return Ok(None);
        }
        self.read().map(Some).context("its list of files is cut off")
    }

    fn read(&mut self) -> Option<(PathKey, Option<LoadedFile>)> {
        let bytes = &mut self.bytes;
        let (key, flags) = (PathKey(bytes.fixed(8)?), bytes.varint()?);
        if flags == FORGOTTEN {
            return Some((key, None));
        }
        let has = |flag: u64| flags & flag != 0;
        let mut record = LoadedFile {
            extent: *EXTENTS.get((flags & EXTENT_BITS) as usize)?,
            role: *ROLES.get((flags >> ROLE_SHIFT & 3) as usize)?,
            inherited: *Inherited::ALL.get((flags >> INHERITED_SHIFT & 3) as usize)?,
            is_known_by_rows: has(IS_KNOWN_BY_ROWS),
            has_stale_count: has(HAS_STALE_COUNT),
            has_waited: has(HAS_WAITED),
            is_put_away: has(IS_PUT_AWAY),
            is_wrapped: has(IS_WRAPPED),
            ..LoadedFile::waiting(key)
        };
        if record.extent != Extent::Unknown {
            record.stamp = Stamp(bytes.fixed(Stamp::BYTES)?);
            let hash = bytes.fixed(8)?;
            (record.size, record.rows) = (bytes.varint()?, bytes.varint()?);
            let len = if record.extent == Extent::Part { bytes.varint()? } else { record.size };
            record.content = Digest { len, hash };
        }
        if has(HAS_OWN_ID) {
            record.id = FileId(bytes.fixed(8)?);
        }
        record.places = if has(HAS_OTHER_PLACES) { bytes.varint()? } else { record.rows };
        if has(HAS_REJECTS) {
            record.rejects = bytes.varint()?.try_into().ok()?;
        }
        if has(HAS_EMPTY_PLACES) {
            record.empty_places = bytes.varint()?.try_into().ok()?;
        }
        if has(HAS_MOMENT) {
            record.moment = bytes.varint()?.try_into().ok()?;
        }
        if has(IS_MISSING) {
            record.missing_since = bytes.varint()?.try_into().ok()?;
        }
        if has(HAS_TIMES) {
            let first = bytes.fixed(4)? as u32;
            record.times = Some([first, first.wrapping_add(bytes.varint()?.try_into().ok()?)]);
        }
        if has(HAS_NAMES) {
            record.names =
                Some(NameKeys { family: bytes.fixed(4)? as u32, numbers: NumbersKey(bytes.fixed(4)? as u32) });
        }
        if has(HAS_DETAILS) {
            let (modified, path) = (bytes.varint()? as i64, bytes.path(&mut self.last_path)?);
            let sketch = if has(HAS_SKETCH) { Some(Sketch::read(bytes)?) } else { None };
            record.details = Some(Box::new(Details { path, modified, sketch }));
        }
        Some((key, Some(record)))
    }
}

pub fn encode_stamps(stamps: &[Stamp]) -> String {
    seal(stamps.iter().flat_map(|stamp| stamp.0.to_le_bytes().into_iter().take(Stamp::BYTES)).collect())
}

pub fn decode_stamps(text: &str) -> Result<Vec<Stamp>> {
    let mut bytes = unseal(text)?;
    Ok(std::iter::from_fn(|| bytes.fixed(Stamp::BYTES).map(Stamp)).collect())
}
